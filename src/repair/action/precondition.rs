//! What must be so before a planned change, which would otherwise break a cluster that works.

use serde::{Deserialize, Serialize};

use super::act::{Act, Detail};
use crate::repair::context::Context;
use crate::repair::error::{RepairError, Result};
use crate::repair::host::system::Call;
use crate::repair::host::tools::kubectl;
use crate::repair::node_info::NodeInfo;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::repair) enum Precondition {
    Resolves(String),
    /// This cluster's API answers at the URL.
    LeadsToApi(String),
}

impl Precondition {
    fn call(&self) -> Call {
        match self {
            Self::Resolves(name) => Call::new(["getent", "hosts", "--", name]),
            // The certificate does not name the new host yet, but each of kubeadm's has this name.
            Self::LeadsToApi(url) => kubectl::as_kubelet().with([
                &format!("--server={url}"),
                "--tls-server-name=kubernetes",
                "get",
                "--raw",
                "/readyz",
            ]),
        }
    }
}

impl Act for Precondition {
    fn describe(&self, _: &NodeInfo, _: &str) -> Vec<Detail> {
        vec![self.call().into()]
    }

    fn check(&self, context: &Context) -> Result<()> {
        match self {
            Self::Resolves(name) if !self.call().succeeds(context.system) => {
                Err(RepairError::Unresolved(name.clone()))
            }
            Self::Resolves(_) => Ok(()),
            Self::LeadsToApi(url) if kubectl::is_installed(context.system).is_err() => {
                context.caution(&format!(
                    "not checked, as this node has no kubectl: whether it reaches {url}"
                ));
                Ok(())
            }
            Self::LeadsToApi(url) => match self.call().output(context.system) {
                Ok(_) => Ok(()),
                Err(error) => Err(RepairError::EndpointUnserved(url.clone(), Box::new(error))),
            },
        }
    }

    fn apply(&self, _: &Context) -> Result<()> {
        Ok(())
    }
}
