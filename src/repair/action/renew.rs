//! Gives expired certificates another year. Each keeps its key, so no secret is made, and none travels.
//!
//! `kubeadm certs renew all` leaves out the kubelets' own, and a kubelet renews that only while it is valid.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::act::{Act, Detail};
use super::certificate::{read_cas, read_text};
use super::file::is_a_users_link;
use super::handoff::{HANDOFF, Handoff};
use crate::quote::file_name;
use crate::repair::context::Context;
use crate::repair::error::{RepairError, Result};
use crate::repair::node_info::NodeInfo;
use crate::repair::signing;
use crate::syntax::{x509, yaml};

/// A certificate's own file, or a kubeconfig that holds one in base64.
struct Holder {
    text: String,
    encoded: Option<String>,
    pem: String,
}

impl Holder {
    fn read(context: &Context, path: &str) -> Result<Option<Self>> {
        let Some(text) = read_text(context, path)? else {
            return Ok(None);
        };
        let configs = yaml::parse(&text).unwrap_or_default();
        let mut users = configs
            .iter()
            .flat_map(|config| config.get("users").items());
        let data = users.find_map(|user| user.at(&["user", "client-certificate-data"]).scalar());
        let encoded = data.map(|data| data.text.to_string());
        let pem = match encoded.as_deref().and_then(x509::decode_base64) {
            Some(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            None => text.clone(),
        };
        Ok(Some(Self { text, encoded, pem }))
    }

    fn with(&self, pem: &str) -> String {
        match &self.encoded {
            Some(old) => self.text.replace(old, &STANDARD.encode(pem)),
            None => pem.to_owned(),
        }
    }
}

fn renewed(
    context: &Context,
    authorities: &[String],
    pem: &str,
    path: &str,
) -> Result<Option<String>> {
    signing::renewed(pem, &read_cas(context, authorities)?).map_err(|source| RepairError::Signing {
        path: path.to_owned(),
        source,
    })
}

/// A control plane's own certificates.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::repair) struct Renew {
    /// The files that the scan found expired.
    pub(in crate::repair) expired: Vec<String>,
    /// Those that were issued on the same day, as a rule. Each is renewed if it ends within a month.
    pub(in crate::repair) others: Vec<String>,
    /// People's kubeconfigs. Only a copy of the administrator's is renewed, as any other may be meant to end.
    pub(in crate::repair) copies: Vec<String>,
    pub(in crate::repair) authorities: Vec<String>,
}

impl Renew {
    /// The file's new text, or `None` if it stays.
    fn pending(&self, context: &Context, path: &String) -> Result<Option<String>> {
        let Some(holder) = Holder::read(context, path)? else {
            return Ok(None);
        };
        if self.copies.contains(path) {
            let admin = Holder::read(context, &context.info.recipe.admin_kubeconfig)?;
            if is_a_users_link(context, path)
                || !admin.is_some_and(|admin| signing::have_one_holder(&admin.pem, &holder.pem))
            {
                return Ok(None);
            }
        }
        Ok(renewed(context, &self.authorities, &holder.pem, path)?.map(|pem| holder.with(&pem)))
    }

    fn all(&self) -> impl Iterator<Item = &String> {
        self.expired.iter().chain(&self.others).chain(&self.copies)
    }
}

impl Act for Renew {
    fn describe(&self, _: &NodeInfo, _: &str) -> Vec<Detail> {
        let certain = self.expired.iter().chain(&self.copies);
        let mut details: Vec<Detail> = certain.cloned().map(Detail::Note).collect();
        details.push(Detail::Note(format!(
            "And each of these that ends within a month: {}.",
            self.others.join(", ")
        )));
        details
    }

    /// Signs once on trial, and keeps nothing.
    fn check(&self, context: &Context) -> Result<()> {
        for path in &self.expired {
            if self.pending(context, path)?.is_some() {
                context.disk.require_writable(path)?;
            }
        }
        Ok(())
    }

    fn apply(&self, context: &Context) -> Result<()> {
        for path in self.all() {
            match self.pending(context, path) {
                Ok(None) => {}
                Ok(Some(text)) => {
                    context.backup.replace(path, text.as_bytes())?;
                    context.say(&format!("renewed {path}"));
                }
                Err(error) if self.expired.contains(path) => return Err(error),
                // Such as one from an outside CA.
                Err(error) => context.caution(&error.to_string()),
            }
        }
        Ok(())
    }

    fn files(&self) -> Vec<&str> {
        self.all().map(String::as_str).collect()
    }
}

fn in_handoff(context: &Context, node: &str) -> String {
    format!(
        "{}/kubelet-{}.crt",
        Handoff(context).folder(),
        file_name(node)
    )
}

/// The workers have no CA key, so a control plane signs for them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct RenewForWorkers {
    /// Each kubelet's expired certificate, by its node.
    pub(in crate::repair) certificates: BTreeMap<String, String>,
    pub(in crate::repair) authorities: Vec<String>,
}

impl RenewForWorkers {
    fn sign(&self, context: &Context, node: &str, pem: &str) -> Result<String> {
        let what = format!("the certificate of {node}");
        let new = renewed(context, &self.authorities, pem, &what)?;
        Ok(new.unwrap_or_else(|| pem.to_owned()))
    }
}

impl Act for RenewForWorkers {
    fn describe(&self, _: &NodeInfo, plan: &str) -> Vec<Detail> {
        let nodes = Vec::from_iter(self.certificates.keys().map(String::as_str)).join(", ");
        vec![Detail::Note(format!(
            "Put a renewed certificate for each of these into {HANDOFF}/{plan}: {nodes}."
        ))]
    }

    fn check(&self, context: &Context) -> Result<()> {
        self.certificates
            .iter()
            .try_for_each(|(node, pem)| self.sign(context, node, pem).map(drop))
    }

    fn apply(&self, context: &Context) -> Result<()> {
        // A restore may have left its database there, which is not for the workers.
        context.disk.remove(&Handoff(context).folder())?;
        for (node, pem) in &self.certificates {
            let (path, signed) = (in_handoff(context, node), self.sign(context, node, pem)?);
            context.disk.write(&path, signed.as_bytes())?;
            context.say(&format!("signed the certificate of {node}"));
        }
        Ok(())
    }
}

/// Puts what the control plane has signed into this file of a worker's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct TakeRenewed(pub(in crate::repair) String);

impl TakeRenewed {
    fn new_text(&self, context: &Context) -> Result<String> {
        let signed =
            read_text(context, &in_handoff(context, &context.info.name))?.unwrap_or_default();
        match Holder::read(context, &self.0)? {
            Some(holder) if signing::have_one_holder(&holder.pem, &signed) => {
                Ok(holder.with(&signing::in_place_of_first(&holder.pem, &signed)))
            }
            _ => Err(RepairError::NotRenewed(Handoff(context).folder())),
        }
    }
}

impl Act for TakeRenewed {
    fn describe(&self, _: &NodeInfo, plan: &str) -> Vec<Detail> {
        vec![Detail::Note(format!(
            "Put this node's certificate from {HANDOFF}/{plan} into {}.",
            self.0
        ))]
    }

    fn check(&self, context: &Context) -> Result<()> {
        self.new_text(context).map(drop)
    }

    fn apply(&self, context: &Context) -> Result<()> {
        context
            .backup
            .replace(&self.0, self.new_text(context)?.as_bytes())?;
        context.say(&format!("renewed {}", self.0));
        Ok(())
    }

    fn files(&self) -> Vec<&str> {
        vec![&self.0]
    }
}
