//! Signs one serving certificate again, or makes it anew if it was deleted.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::act::{Act, Detail};
use crate::repair::context::Context;
use crate::repair::error::{RepairError, Result};
use crate::repair::node_info::NodeInfo;
use crate::repair::signing::{CaFiles, Issued, Order};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct Reissue {
    pub(in crate::repair) certificate: String,
    pub(in crate::repair) key: String,
    /// The CAs that may have issued it, the likeliest first. The one whose signature it bears signs it again.
    pub(in crate::repair) authorities: Vec<String>,
    pub(in crate::repair) adds: Vec<String>,
    pub(in crate::repair) drops: Vec<IpAddr>,
    pub(in crate::repair) keeps: Vec<String>,
    pub(in crate::repair) is_missing: bool,
    pub(in crate::repair) common_name: String,
    /// etcd's members show their certificates to each other as clients.
    pub(in crate::repair) is_client_too: bool,
}

/// kubeadm keeps ca.key beside ca.crt, and cfssl ca-key.pem beside ca.pem.
pub(in crate::repair) fn ca_key_of(ca: &str) -> String {
    match ca.strip_suffix(".pem") {
        Some(stem) => format!("{stem}-key.pem"),
        None => format!("{}.key", ca.trim_end_matches(".crt")),
    }
}

pub(super) fn read_text(context: &Context, path: &str) -> Result<Option<String>> {
    let bytes = context.disk.read_if_present(path)?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

pub(super) fn read_cas(context: &Context, paths: &[String]) -> Result<Vec<CaFiles>> {
    let mut cas = Vec::new();
    for path in paths {
        let key = ca_key_of(path);
        cas.push(CaFiles {
            certificate: (path.clone(), read_text(context, path)?.unwrap_or_default()),
            key: (key.clone(), read_text(context, &key)?),
        });
    }
    Ok(cas)
}

impl Reissue {
    /// The signed certificate, or `None` if the present one will do.
    fn pending(&self, context: &Context) -> Result<Option<Issued>> {
        let certificate = read_text(context, &self.certificate)?;
        let key = read_text(context, &self.key)?;
        let hosts = match certificate {
            Some(_) => self.adds.clone(),
            None => [&self.keeps[..], &self.adds].concat(),
        };
        let order = Order {
            certificate: certificate.as_deref(),
            key: key.as_deref(),
            adds: &hosts,
            drops: &self.drops,
            common_name: &self.common_name,
            is_client_too: self.is_client_too,
        };
        let issued = match order.is_met() {
            Ok(true) => return Ok(None),
            Ok(false) => order.sign(&read_cas(context, &self.authorities)?),
            Err(error) => Err(error),
        };
        let path = self.certificate.clone();
        issued
            .map(Some)
            .map_err(|source| RepairError::Signing { path, source })
    }
}

impl Act for Reissue {
    fn describe(&self, _: &NodeInfo, _: &str) -> Vec<Detail> {
        let heading = if self.is_missing {
            format!(
                "{} is missing, and is made anew with these SANs:",
                self.certificate
            )
        } else if self.keeps.is_empty() {
            self.certificate.clone()
        } else {
            format!("{} keeps {}", self.certificate, self.keeps.join(", "))
        };
        let mut details = vec![Detail::Note(heading)];
        details.extend(self.drops.iter().map(|ip| Detail::Removed(ip.to_string())));
        details.extend(self.adds.iter().cloned().map(Detail::Added));
        details
    }

    /// Signs once on trial, and keeps nothing.
    fn check(&self, context: &Context) -> Result<()> {
        if self.pending(context)?.is_some() {
            context.disk.require_writable(&self.certificate)?;
        }
        Ok(())
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let Some(issued) = self.pending(context)? else {
            return Ok(());
        };
        // The key goes first. After a power cut between the two, the next run signs for the key that it finds.
        if let Some(key) = &issued.new_key {
            context.backup.replace(&self.key, key.as_bytes())?;
        }
        context
            .backup
            .replace(&self.certificate, issued.certificate.as_bytes())?;
        context.say(&format!("signed {}", self.certificate));
        if self.is_missing {
            context.caution(&format!(
                "{} was missing, and with it any SAN that kubeadm's configuration does not list",
                self.certificate
            ));
        }
        Ok(())
    }

    fn is_in_place(&self, context: &Context) -> Result<bool> {
        Ok(self.pending(context)?.is_none())
    }

    fn files(&self) -> Vec<&str> {
        vec![&self.certificate, &self.key]
    }
}
