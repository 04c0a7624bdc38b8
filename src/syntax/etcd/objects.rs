//! Turns stored Kubernetes objects into the shape that an export has, keeping only what the caller asks for.
//!
//! The API server stores protobuf. The field numbers here are those of `k8s.io/api/core/v1/generated.proto`, and of
//! `ObjectMeta` in `k8s.io/apimachinery`, which never change.

use serde_json::{Map, Value, json};

use super::data::{Obstacle, StoredKind};
use super::protobuf::Message;
use crate::syntax::x509::token_key_id;

/// The type of the only Secrets of which anything is kept.
pub(crate) const SERVICE_ACCOUNT_TOKEN: &str = "kubernetes.io/service-account-token";

/// Says which objects a scan needs. The layouts answer, from the selectors of all rules.
pub(crate) trait Interest {
    /// `None` if nothing reads this object.
    fn in_object(&self, kind: StoredKind, namespace: &str, name: &str) -> Option<EntryFilter<'_>>;
}

/// Whether to keep one key and value of an object. What is not kept cannot reach a bundle.
pub(crate) type EntryFilter<'a> = Box<dyn Fn(Section, &str, &str) -> bool + 'a>;

/// The maps of an object whose keys are the user's to choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Section {
    Labels,
    Annotations,
    Data,
}

impl Section {
    /// The keys that lead to it in an object.
    pub(crate) fn path(self) -> &'static [&'static str] {
        match self {
            Self::Labels => &["metadata", "labels"],
            Self::Annotations => &["metadata", "annotations"],
            Self::Data => &["data"],
        }
    }
}

mod field {
    /// The object itself, in the envelope that says its kind.
    pub(super) const RAW: u64 = 2;
    pub(super) const METADATA: u64 = 1;
    pub(super) const NAME: u64 = 1;
    pub(super) const NAMESPACE: u64 = 3;
    pub(super) const UID: u64 = 5;
    pub(super) const LABELS: u64 = 11;
    pub(super) const ANNOTATIONS: u64 = 12;
    pub(super) const ENTRY_KEY: u64 = 1;
    pub(super) const ENTRY_VALUE: u64 = 2;
    /// Of a ConfigMap and of a Secret.
    pub(super) const DATA: u64 = 2;
    pub(super) const SECRET_TYPE: u64 = 3;
    pub(super) const NODE_SPEC: u64 = 2;
    pub(super) const POD_CIDRS: u64 = 7;
    pub(super) const NODE_STATUS: u64 = 3;
    pub(super) const CONDITIONS: u64 = 4;
    pub(super) const CONDITION_TYPE: u64 = 1;
    pub(super) const CONDITION_STATUS: u64 = 2;
    pub(super) const ADDRESSES: u64 = 5;
    pub(super) const ADDRESS_TYPE: u64 = 1;
    pub(super) const ADDRESS: u64 = 2;
    pub(super) const NODE_INFO: u64 = 7;
    pub(super) const KUBELET_VERSION: u64 = 7;
}

/// A key such as `/registry/configmaps/default/shop`, taken apart.
pub(super) struct ObjectKey<'a> {
    pub(super) prefix: &'a str,
    pub(super) kind: StoredKind,
    pub(super) namespace: &'a str,
    pub(super) name: &'a str,
}

impl<'a> ObjectKey<'a> {
    /// Reads from the end, since the prefix is the API server's to choose. `None` for a key of any other kind.
    pub(super) fn parse(key: &'a [u8]) -> Option<Self> {
        let (rest, name) = std::str::from_utf8(key).ok()?.rsplit_once('/')?;
        let (above, parent) = rest.rsplit_once('/')?;
        let (prefix, kind, namespace) = match above.rsplit_once('/') {
            Some((prefix, "configmaps")) => (prefix, StoredKind::ConfigMap, parent),
            Some((prefix, "secrets")) => (prefix, StoredKind::Secret, parent),
            // Nodes are still stored under their first name.
            _ if parent == "minions" => (above, StoredKind::Node, ""),
            _ => return None,
        };
        Some(Self {
            prefix,
            kind,
            namespace,
            name,
        })
    }
}

/// The object, or `None` if it holds nothing of interest.
pub(super) fn decode(
    kind: StoredKind,
    stored: &[u8],
    revision: u64,
    filter: &EntryFilter,
) -> Result<Option<Value>, Obstacle> {
    if stored.starts_with(b"k8s:enc:") {
        return Err(Obstacle::Encrypted);
    }
    let message = unwrap_envelope(stored).ok_or(Obstacle::Undecodable)?;
    let metadata = message.message(field::METADATA);
    let mut object = json!({
        "apiVersion": "v1",
        "kind": kind.name(),
        "metadata": {
            "name": metadata.text(field::NAME),
            "namespace": metadata.text(field::NAMESPACE),
            "uid": metadata.text(field::UID),
            "resourceVersion": revision.to_string(),
        },
    });
    if kind == StoredKind::Secret {
        // Whatever the filter says, nothing else of a Secret is kept.
        let Some(id) = key_id_of_token(message) else {
            return Ok(None);
        };
        object["keyId"] = id.into();
        return Ok(Some(object));
    }
    let labels = kept_entries(message, Section::Labels, filter);
    let annotations = kept_entries(message, Section::Annotations, filter);
    if kind == StoredKind::Node {
        add_node_fields(&mut object, message);
    } else {
        let data = kept_entries(message, Section::Data, filter);
        if data.is_empty() && annotations.is_empty() && labels.is_empty() {
            return Ok(None);
        }
        object["data"] = data.into();
    }
    object["metadata"]["labels"] = labels.into();
    object["metadata"]["annotations"] = annotations.into();
    Ok(Some(object))
}

fn unwrap_envelope(stored: &[u8]) -> Option<Message<'_>> {
    let envelope = Message::parse(stored.strip_prefix(b"k8s\0")?)?;
    Message::parse(envelope.bytes(field::RAW))
}

fn kept_entries(object: Message, section: Section, filter: &EntryFilter) -> Map<String, Value> {
    let entries = match section {
        Section::Labels => object.message(field::METADATA).messages(field::LABELS),
        Section::Annotations => object.message(field::METADATA).messages(field::ANNOTATIONS),
        Section::Data => object.messages(field::DATA),
    };
    let mut kept = Map::new();
    for entry in entries {
        let (key, value) = (entry.text(field::ENTRY_KEY), entry.text(field::ENTRY_VALUE));
        if filter(section, &key, &value) {
            kept.insert(key, value.into());
        }
    }
    kept
}

fn add_node_fields(object: &mut Value, node: Message) {
    let ranges = node.message(field::NODE_SPEC).repeated(field::POD_CIDRS);
    let ranges: Vec<_> = ranges.map(String::from_utf8_lossy).collect();
    object["spec"] = json!({ "podCIDRs": ranges });

    let status = node.message(field::NODE_STATUS);
    let mut addresses = Vec::new();
    for entry in status.messages(field::ADDRESSES) {
        let (purpose, address) = (entry.text(field::ADDRESS_TYPE), entry.text(field::ADDRESS));
        addresses.push(json!({ "type": purpose, "address": address }));
    }
    let version = status
        .message(field::NODE_INFO)
        .text(field::KUBELET_VERSION);
    object["status"] = json!({ "addresses": addresses, "nodeInfo": { "kubeletVersion": version } });
    for condition in status.messages(field::CONDITIONS) {
        if condition.text(field::CONDITION_TYPE) == "Ready" {
            let is_ready = condition.text(field::CONDITION_STATUS);
            object["status"]["conditions"] = json!([{ "type": "Ready", "status": is_ready }]);
        }
    }
}

/// The id of the key that signed a service account's token; `None` for any other Secret.
fn key_id_of_token(secret: Message) -> Option<String> {
    if secret.bytes(field::SECRET_TYPE) != SERVICE_ACCOUNT_TOKEN.as_bytes() {
        return None;
    }
    let mut entries = secret.messages(field::DATA);
    let token = entries.find(|entry| entry.bytes(field::ENTRY_KEY) == b"token")?;
    token_key_id(token.bytes(field::ENTRY_VALUE))
}
