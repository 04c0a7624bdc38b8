//! What must be so before a change that would otherwise break a cluster that works.

use serde::{Deserialize, Serialize};

use super::act::{Act, Detail};
use super::member::ELECTION;
use crate::repair::context::{Context, retry};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::system::Call;
use crate::repair::host::tools::kubectl;
use crate::repair::node_info::NodeInfo;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::repair) enum Precondition {
    Resolves(String),
    /// This cluster's API answers at the URL.
    LeadsToApi(String),
    /// If etcd serves, it goes on serving while this member is stopped.
    QuorumWithout {
        /// Each other voter's name, and the client URLs that it may have by then.
        others: Vec<(String, Vec<String>)>,
        majority: usize,
    },
}

fn lookup(name: &str) -> Call {
    Call::new(["getent", "hosts", "--", name])
}

/// The certificate does not name the new host yet, but each of kubeadm's has this name.
fn ask_api(info: &NodeInfo, url: &str) -> Call {
    kubectl::as_kubelet(info).with([
        &format!("--server={url}"),
        "--tls-server-name=kubernetes",
        "get",
        "--raw",
        "/readyz",
    ])
}

fn require_quorum_without(
    context: &Context,
    others: &[(String, Vec<String>)],
    majority: usize,
) -> Result<()> {
    let etcd = context.members()?;
    // A member that does not serve is no loss.
    if etcd.read(&context.info.require_etcd()?.client_url).is_err() {
        return Ok(());
    }
    retry(ELECTION.min(context.patience), || {
        let silent = others
            .iter()
            .filter(|(_, urls)| etcd.first_serving(urls).is_none());
        let silent: Vec<&str> = silent.map(|(name, _)| name.as_str()).collect();
        if others.len() - silent.len() < majority {
            return Err(RepairError::QuorumNeeded(silent.join(" and ")));
        }
        Ok(())
    })
}

impl Act for Precondition {
    fn describe(&self, info: &NodeInfo, _: &str) -> Vec<Detail> {
        vec![match self {
            Self::Resolves(name) => lookup(name).into(),
            Self::LeadsToApi(url) => ask_api(info, url).into(),
            Self::QuorumWithout { majority, .. } => Detail::Note(format!(
                "If this member of etcd serves, {majority} others must serve too."
            )),
        }]
    }

    fn check(&self, context: &Context) -> Result<()> {
        match self {
            Self::Resolves(name) if !lookup(name).succeeds(context.system) => {
                Err(RepairError::Unresolved(name.clone()))
            }
            Self::Resolves(_) => Ok(()),
            Self::LeadsToApi(url)
                if kubectl::is_installed(context.system, context.info).is_err() =>
            {
                context.caution(&format!(
                    "not checked, as this node has no kubectl: whether it reaches {url}"
                ));
                Ok(())
            }
            Self::LeadsToApi(url) => match ask_api(context.info, url).output(context.system) {
                Ok(_) => Ok(()),
                Err(error) => Err(RepairError::EndpointUnserved(url.clone(), Box::new(error))),
            },
            Self::QuorumWithout { others, majority } => {
                require_quorum_without(context, others, *majority)
            }
        }
    }

    fn apply(&self, _: &Context) -> Result<()> {
        Ok(())
    }
}
