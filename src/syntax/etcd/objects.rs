//! Turns stored Kubernetes objects into the shape that an export has, keeping only what rules read.

use serde_json::{Map, Value, json};

use super::protobuf::Message;
use crate::syntax::x509::token_key_id;

const CONFIG_MAPS: [&str; 6] = [
    "kube-system/kube-proxy",
    "kube-system/kubeadm-config",
    "kube-system/kubelet-config",
    "kube-system/coredns",
    "kube-system/cilium-config",
    "kube-public/cluster-info",
];

/// The kind of object under a key, if rules need it.
pub(super) fn wanted(key: &[u8]) -> Option<&'static str> {
    let key = key.strip_prefix(b"/registry/")?;
    if let Some(name) = key.strip_prefix(b"configmaps/") {
        CONFIG_MAPS
            .iter()
            .any(|wanted| wanted.as_bytes() == name)
            .then_some("ConfigMap")
    } else if key.starts_with(b"minions/") {
        Some("Node")
    } else {
        key.starts_with(b"secrets/").then_some("Secret")
    }
}

/// The object, `None` if it is of no interest, or why it cannot be read.
pub(super) fn decode(
    kind: &str,
    stored: &[u8],
    revision: u64,
) -> Result<Option<Value>, &'static str> {
    if stored.starts_with(b"k8s:enc:") {
        return Err("encrypted at rest");
    }
    let envelope = stored.strip_prefix(b"k8s\0").and_then(Message::parse);
    let Some(object) = envelope.and_then(|envelope| Message::parse(envelope.bytes(2))) else {
        return Err("damaged, or stored in an encoding other than protobuf");
    };
    let meta = object.message(1);
    let mut value = json!({
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {
            "name": meta.text(1),
            "namespace": meta.text(3),
            "uid": meta.text(5),
            "resourceVersion": revision.to_string(),
        },
    });
    match kind {
        // The signatures in cluster-info are named after bootstrap tokens.
        "ConfigMap" => value["data"] = strings(object, 2, |key| !key.starts_with("jws-")),
        "Node" => {
            let address = |entry: Message| json!({"type": entry.text(1), "address": entry.text(2)});
            let (spec, status) = (object.message(2), object.message(3));
            value["metadata"]["labels"] = strings(meta, 11, |key| key.contains("kubernetes.io/"));
            value["metadata"]["annotations"] = strings(meta, 12, |key| {
                key.contains("calico") || key.contains("flannel")
            });
            value["spec"] = json!({"podCIDRs": spec.repeated(7).map(String::from_utf8_lossy).collect::<Vec<_>>()});
            value["status"] = json!({
                "addresses": status.messages(5).map(address).collect::<Vec<_>>(),
                "nodeInfo": {"kubeletVersion": status.message(7).text(7)},
            });
        }
        _ => {
            let token = object.messages(2).find(|entry| entry.bytes(1) == b"token");
            let is_token = object.bytes(3) == b"kubernetes.io/service-account-token";
            let Some(id) = token
                .filter(|_| is_token)
                .and_then(|token| token_key_id(token.bytes(2)))
            else {
                return Ok(None);
            };
            value["keyId"] = id.into();
        }
    }
    Ok(Some(value))
}

fn strings(message: Message, number: u64, keep: fn(&str) -> bool) -> Value {
    let entries = message
        .messages(number)
        .map(|entry| (entry.text(1), entry.text(2).into()));
    Value::Object(entries.filter(|(key, _)| keep(key)).collect::<Map<_, _>>())
}
