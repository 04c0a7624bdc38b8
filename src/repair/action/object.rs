//! Changes to the cluster's own objects, once its API is back.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::act::{Act, Detail};
use crate::repair::context::{Context, holds};
use crate::repair::error::{RepairError, Result};
use crate::repair::moves::Moves;
use crate::repair::site::Site;
use crate::repair::system::Call;
use crate::repair::tools::kubectl;

/// Fetches a ConfigMap and scans it, so that only the places which a rule knows are changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct EditConfigMap {
    pub(in crate::repair) namespace: String,
    pub(in crate::repair) name: String,
    pub(in crate::repair) moves: Moves,
}

/// A ConfigMap's data before and after the repair.
#[derive(Serialize, Deserialize)]
struct DataChange {
    before: Map<String, Value>,
    after: Map<String, Value>,
}

impl EditConfigMap {
    fn get(&self, site: &Site) -> Call {
        let words = [
            "-n",
            &self.namespace,
            "get",
            "configmap",
            &self.name,
            "--ignore-not-found",
            "-o",
            "json",
        ];
        kubectl::at_own_server(site).with(words)
    }

    fn replace(site: &Site, object: String) -> Call {
        let mut call =
            kubectl::at_own_server(site).with(["replace", "--validate=false", "-f", "-"]);
        call.input = object;
        call
    }

    fn note(&self, context: &Context) -> String {
        context
            .backup
            .path(&format!("objects/{}.{}.json", self.namespace, self.name))
    }

    fn parse(&self, object: &str) -> Result<Value> {
        serde_json::from_str(object).map_err(|source| RepairError::Damaged {
            what: format!("ConfigMap {}", self.name),
            source,
        })
    }

    fn data_of(&self, object: &str) -> Result<Map<String, Value>> {
        Ok(self.parse(object)?["data"]
            .as_object()
            .cloned()
            .unwrap_or_default())
    }

    /// The object carries its version, so this fails if a controller wrote in between, and is then tried again.
    fn attempt(&self, context: &Context) -> Result<()> {
        let object = self.get(context.site).output(context.system)?;
        if object.trim().is_empty() {
            return Ok(());
        }
        let corrected = context.objects.corrected(&object, &self.moves)?;
        if corrected == object {
            return Ok(());
        }
        let change = DataChange {
            before: self.data_of(&object)?,
            after: self.data_of(&corrected)?,
        };
        context.disk.write_json(&self.note(context), &change)?;
        Self::replace(context.site, corrected)
            .output(context.system)
            .map(drop)
    }
}

impl Act for EditConfigMap {
    fn describe(&self, site: &Site, _: &str) -> Vec<Detail> {
        let mut details = vec![self.get(site).into()];
        for (old, new) in self.moves.iter() {
            details.push(Detail::Removed(old.to_string()));
            details.push(Detail::Added(new.to_string()));
        }
        details.push(Self::replace(site, String::new()).into());
        details
    }

    fn check(&self, context: &Context) -> Result<()> {
        kubectl::require(context.system)
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let fact = format!("ConfigMap {}/{} is up to date", self.namespace, self.name);
        context.wait(&fact, || self.attempt(context))
    }

    /// Only the keys that still hold what the repair wrote go back.
    fn undo_in_cluster(&self, context: &Context) -> Result<()> {
        let note = self.note(context);
        let Some(DataChange { before, after }) = context.disk.read_json(&note)? else {
            return Ok(());
        };
        let mut object = self.parse(&self.get(context.site).output(context.system)?)?;
        for (key, old) in before {
            if let Some(value) = object["data"].get_mut(&key)
                && after.get(&key) == Some(value)
            {
                *value = old;
            }
        }
        Self::replace(context.site, object.to_string()).output(context.system)?;
        context.say(&format!(
            "put back ConfigMap {}/{}",
            self.namespace, self.name
        ));
        context.disk.rename(&note, &format!("{note}.undone"))
    }
}

/// kube-proxy reads its ConfigMap once. A rollout would stall on a worker that is not repaired yet, while a deletion
/// waits for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct RestartKubeProxy;

impl RestartKubeProxy {
    fn on_pods(site: &Site, verb: &str) -> Call {
        kubectl::at_own_server(site).with([
            "-n",
            "kube-system",
            verb,
            "pods",
            "-l",
            "k8s-app=kube-proxy",
        ])
    }

    fn deletion(site: &Site) -> Call {
        Self::on_pods(site, "delete").with(["--wait=false"])
    }

    fn pods_here(context: &Context) -> Result<Vec<Value>> {
        let here = format!("--field-selector=spec.nodeName={}", context.site.name);
        let list: Value = Self::on_pods(context.site, "get")
            .with([&here, "-o", "json"])
            .json(context.system)?;
        Ok(list["items"].as_array().cloned().unwrap_or_default())
    }
}

impl Act for RestartKubeProxy {
    fn describe(&self, site: &Site, _: &str) -> Vec<Detail> {
        vec![Self::deletion(site).into()]
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let was_here = context.wait("kube-proxy's pods are being replaced", || {
            let was_here = !Self::pods_here(context)?.is_empty();
            Self::deletion(context.site).output(context.system)?;
            Ok(was_here)
        })?;
        // Some network add-ons do without kube-proxy.
        if !was_here {
            return Ok(());
        }
        let is_new = |pod: &Value| {
            pod["metadata"]["deletionTimestamp"].is_null() && pod["status"]["phase"] == "Running"
        };
        context.wait("kube-proxy runs on this node", || {
            holds(Self::pods_here(context)?.iter().any(is_new))
        })
    }
}
