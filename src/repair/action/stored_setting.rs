//! A setting that one of kubeadm's ConfigMaps is to have. An upgrade and a join write a node's files anew from these,
//! so a planned change lasts only if it is here too.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::edit::{Editor, WantedSetting};
use crate::repair::error::{RepairError, Result};

const CONFIGURATION: &str = "ClusterConfiguration";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::repair) enum StoredSetting {
    /// In the kubeconfig that the ConfigMap holds, as [`WantedSetting::Server`] does in a file.
    Server {
        hosts: Vec<String>,
        url: String,
    },
    Endpoint(String),
    San(String),
    ApiServerFlag {
        name: String,
        value: String,
    },
    EtcdFlag {
        name: String,
        value: String,
    },
}

impl StoredSetting {
    /// Changes a ConfigMap, unless it has the setting.
    pub(super) fn set_in(&self, map: &mut Value) -> Result<()> {
        for (key, value) in map["data"].as_object_mut().into_iter().flatten() {
            if let Some(edited) = self.applied_to(key, value.as_str().unwrap_or_default())? {
                *value = edited.into();
            }
        }
        Ok(())
    }

    /// The new text for one of a ConfigMap's keys, or `None` if it stays.
    pub(in crate::repair) fn applied_to(&self, key: &str, text: &str) -> Result<Option<String>> {
        if let Self::Server { hosts, url } = self {
            let server = WantedSetting::Server {
                hosts: hosts.clone(),
                url: url.clone(),
            };
            // A ConfigMap's other keys may hold any text.
            let mut editor = Editor::new(text.as_bytes());
            let is_changed = editor.set(&server).is_ok() && editor.text() != text;
            return Ok(is_changed.then(|| editor.text().to_owned()));
        }
        if key != CONFIGURATION {
            return Ok(None);
        }
        // The parser's own words would quote the text.
        let before: Value =
            serde_saphyr::from_str(text).map_err(|_| RepairError::OddKubeadmConfig)?;
        let mut after = before.clone();
        self.configure(&mut after)
            .ok_or(RepairError::OddKubeadmConfig)?;
        if after == before {
            return Ok(None);
        }
        serde_saphyr::to_string(&after)
            .map(Some)
            .map_err(|_| RepairError::OddKubeadmConfig)
    }

    /// `None` if the configuration has another shape than kubeadm gives it.
    fn configure(&self, config: &mut Value) -> Option<()> {
        let has_flag_maps = config["apiVersion"].as_str()?.ends_with("v1beta3");
        match self {
            Self::Server { .. } => {}
            Self::Endpoint(endpoint) => {
                *reach(config, &["controlPlaneEndpoint"])? = endpoint.as_str().into()
            }
            Self::San(san) => {
                let sans = list(reach(config, &["apiServer", "certSANs"])?)?;
                if !sans.iter().any(|known| known == san) {
                    sans.push(san.as_str().into());
                }
            }
            Self::ApiServerFlag { name, value } => {
                let flags = reach(config, &["apiServer", "extraArgs"])?;
                set_flag(flags, name, value, has_flag_maps)?;
            }
            Self::EtcdFlag { name, value } => {
                let flags = reach(config, &["etcd", "local", "extraArgs"])?;
                set_flag(flags, name, value, has_flag_maps)?;
            }
        }
        Some(())
    }
}

/// The value below some keys. Those that are missing are added.
fn reach<'a>(mut value: &'a mut Value, keys: &[&str]) -> Option<&'a mut Value> {
    for key in keys {
        if value.is_null() {
            *value = json!({});
        }
        value = value.as_object_mut()?.entry(*key).or_insert(Value::Null);
    }
    Some(value)
}

fn list(value: &mut Value) -> Option<&mut Vec<Value>> {
    if value.is_null() {
        *value = json!([]);
    }
    value.as_array_mut()
}

/// Before kubeadm 1.31 the flags are a map, and from then on a list.
fn set_flag(flags: &mut Value, name: &str, value: &str, is_map: bool) -> Option<()> {
    if is_map {
        *reach(flags, &[name])? = value.into();
        return Some(());
    }
    let (flags, wanted) = (list(flags)?, json!({"name": name, "value": value}));
    match flags.iter_mut().rfind(|flag| flag["name"] == name) {
        Some(flag) => *flag = wanted,
        None => flags.push(wanted),
    }
    Some(())
}

impl fmt::Display for StoredSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server { url, .. } => write!(f, "server: {url}"),
            Self::Endpoint(endpoint) => write!(f, "controlPlaneEndpoint: {endpoint}"),
            Self::San(san) => write!(f, "apiServer.certSANs: {san}"),
            Self::ApiServerFlag { name, value } => write!(f, "apiServer.extraArgs: {name}={value}"),
            Self::EtcdFlag { name, value } => write!(f, "etcd.local.extraArgs: {name}={value}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn configured(setting: &StoredSetting, text: &str) -> Value {
        let edited = setting.applied_to(CONFIGURATION, text).unwrap().unwrap();
        assert_eq!(setting.applied_to(CONFIGURATION, &edited).unwrap(), None);
        serde_yaml::from_str(&edited).unwrap()
    }

    #[test]
    fn a_flag_takes_the_form_that_the_configurations_version_has() {
        let flag = StoredSetting::ApiServerFlag {
            name: "a".into(),
            value: "0.0.0.0".into(),
        };
        let old = configured(&flag, "apiVersion: kubeadm.k8s.io/v1beta3\napiServer: {}\n");
        assert_eq!(old["apiServer"]["extraArgs"], json!({"a": "0.0.0.0"}));
        let new = configured(&flag, "apiVersion: kubeadm.k8s.io/v1beta4\n");
        assert_eq!(
            new["apiServer"]["extraArgs"],
            json!([{"name": "a", "value": "0.0.0.0"}])
        );
    }

    #[test]
    fn every_other_value_keeps_its_type() {
        let text = "apiVersion: v1beta4\napiServer:\n  certSANs: [a]\n  extraArgs:\n  - {name: x, value: \"true\"}\n  \
                    - {name: v, value: \"2\"}\n  - {name: w, value: \"on\"}\nproxy:\n  disabled: true\ndns: {}\n";
        let mut expected: Value = serde_yaml::from_str(text).unwrap();
        expected["apiServer"]["certSANs"] = json!(["a", "*.example"]);
        assert_eq!(
            configured(&StoredSetting::San("*.example".into()), text),
            expected
        );
    }
}
