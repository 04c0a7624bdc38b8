//! The addresses in stored Services, volumes, policies, workloads, ConfigMaps and custom resources.
//!
//! A plan needs these while the API is down, and a bundle is made before anybody knows what moved. So each object that
//! holds an address is kept in the shape of an export, with nothing in its values but those addresses. The field
//! numbers are those of `k8s.io/api`, which never change.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Map, Value, json};

use super::data::Obstacle;
use super::protobuf::Message;
use crate::address::{addresses_in, has_address, is_routable};
use crate::syntax::secrets::is_secret_name;

use Shape::{Addresses, Each, Inline, Label, Nested, Pairs, Strings, Unless, Variables};

/// The folders of etcd's keys that hold the kinds in [`fields_of`].
const FOLDERS: [&str; 9] = [
    "configmaps",
    "cronjobs",
    "daemonsets",
    "deployments",
    "endpointslices",
    "networkpolicies",
    "persistentvolumes",
    "services",
    "statefulsets",
];

/// It repeats the whole object as it once was.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The variables by which Calico and kube-vip are told how to come by an address. Their rules need the values.
const SWITCHES: [&str; 4] = [
    "IP",
    "CALICO_NETWORKING_BACKEND",
    "vip_arp",
    "vip_interface",
];

/// A protobuf field's number, its name in an export, and what it holds.
type Fields = &'static [(u64, &'static str, Shape)];

enum Shape {
    /// A string that is cut down to its addresses.
    Addresses,
    /// A list of such strings.
    Strings,
    /// A map of such strings.
    Pairs,
    /// A word that says what the addresses beside it are for.
    Label,
    /// A container's variables: those with an address, and the [`SWITCHES`].
    Variables,
    Nested(Fields),
    Each(Fields),
    /// A message whose fields an export puts into its parent.
    Inline(Fields),
    /// A message that has this field is left out.
    Unless,
}

const METADATA: Fields = &[(12, "annotations", Pairs)];
const NFS: Fields = &[(1, "server", Addresses)];
const ISCSI: Fields = &[(1, "targetPortal", Addresses), (7, "portals", Strings)];
const VARIABLE: Fields = &[(1, "name", Label), (2, "value", Addresses)];
const CONTAINER: Fields = &[
    (1, "name", Label),
    (2, "image", Addresses),
    (3, "command", Strings),
    (4, "args", Strings),
    (7, "env", Variables),
];
const VOLUME: Fields = &[
    (1, "name", Label),
    (
        2,
        "",
        Inline(&[(7, "nfs", Nested(NFS)), (8, "iscsi", Nested(ISCSI))]),
    ),
];
const POD_SPEC: Fields = &[
    (1, "volumes", Each(VOLUME)),
    (2, "containers", Each(CONTAINER)),
    (20, "initContainers", Each(CONTAINER)),
    (23, "hostAliases", Each(&[(1, "ip", Addresses)])),
    (26, "dnsConfig", Nested(&[(1, "nameservers", Strings)])),
];
const POD_TEMPLATE: Shape = Nested(&[(2, "spec", Nested(POD_SPEC))]);
const JOB_TEMPLATE: Shape = Nested(&[(2, "spec", Nested(&[(6, "template", POD_TEMPLATE)]))]);
const SERVICE_SPEC: Fields = &[
    (5, "externalIPs", Strings),
    (8, "loadBalancerIP", Addresses),
    (9, "loadBalancerSourceRanges", Strings),
    (10, "externalName", Addresses),
];
// A target that refers to a Pod or a Node is a controller's, and corrects itself.
const SUBSET: Fields = &[(
    1,
    "addresses",
    Each(&[(1, "ip", Addresses), (2, "targetRef", Unless)]),
)];
const SLICE_ENDPOINT: Fields = &[(1, "addresses", Strings), (4, "targetRef", Unless)];
const VOLUME_SOURCE: Fields = &[
    (5, "nfs", Nested(NFS)),
    (7, "iscsi", Nested(ISCSI)),
    (22, "csi", Nested(&[(5, "volumeAttributes", Pairs)])),
];
const PEERS: Shape = Each(&[(
    3,
    "ipBlock",
    Nested(&[(1, "cidr", Addresses), (2, "except", Strings)]),
)]);
const POLICY_SPEC: Fields = &[
    (2, "ingress", Each(&[(2, "from", PEERS)])),
    (3, "egress", Each(&[(2, "to", PEERS)])),
];

fn fields_of(kind: &str) -> Option<Fields> {
    Some(match kind {
        "ConfigMap" => &[(2, "data", Pairs)],
        "CronJob" => &[(2, "spec", Nested(&[(5, "jobTemplate", JOB_TEMPLATE)]))],
        "DaemonSet" => &[(2, "spec", Nested(&[(2, "template", POD_TEMPLATE)]))],
        "Deployment" | "StatefulSet" => &[(2, "spec", Nested(&[(3, "template", POD_TEMPLATE)]))],
        "Endpoints" => &[(2, "subsets", Each(SUBSET))],
        "EndpointSlice" => &[(2, "endpoints", Each(SLICE_ENDPOINT))],
        "NetworkPolicy" => &[(2, "spec", Nested(POLICY_SPEC))],
        "PersistentVolume" => &[(2, "spec", Nested(&[(2, "", Inline(VOLUME_SOURCE))]))],
        "Service" => &[(2, "spec", Nested(SERVICE_SPEC))],
        _ => return None,
    })
}

/// Whether a key may lead to such an object. A custom resource's has its group's dotted name for a folder.
pub(super) fn is_workload_key(key: &str) -> bool {
    let Some((folders, _name)) = key.rsplit_once('/') else {
        return false;
    };
    // The descriptions in a definition give examples of addresses.
    if folders.ends_with("/customresourcedefinitions") {
        return false;
    }
    let mut below_prefix = folders.split('/').skip(2);
    below_prefix.any(|folder| FOLDERS.contains(&folder) || folder.contains('.'))
}

/// The object, or `None` if it holds no address.
pub(super) fn decode(stored: &[u8], revision: u64) -> Result<Option<Value>, Obstacle> {
    if stored.starts_with(b"k8s:enc:") {
        return Err(Obstacle::Encrypted);
    }
    let object = match stored.strip_prefix(b"k8s\0") {
        Some(envelope) => built_in(Message::parse(envelope).ok_or(Obstacle::Undecodable)?),
        None => custom(str::from_utf8(stored).map_err(|_| Obstacle::Undecodable)?)?,
    };
    Ok(object.map(|mut object| {
        object["metadata"]["resourceVersion"] = revision.to_string().into();
        object
    }))
}

#[cfg(any(test, fuzzing))]
pub(crate) fn is_decodable(stored: &[u8]) -> bool {
    decode(stored, 1).is_ok()
}

fn built_in(envelope: Message) -> Option<Value> {
    let (type_name, message) = (envelope.message(1), envelope.message(2));
    let (kind, metadata) = (type_name.text(2), message.message(1));
    let is_endpoints = kind.starts_with("Endpoint");
    let has_owner = metadata.repeated(13).next().is_some();
    // The API servers keep their own Endpoints, and a controller keeps the slices that have an owner.
    if is_endpoints && (has_owner || metadata.bytes(1) == b"kubernetes") {
        return None;
    }
    let body = decode_fields(message, fields_of(&kind)?);
    let annotations = decode_fields(metadata, METADATA);
    if body.is_none() && annotations.is_none() {
        return None;
    }
    let mut object = Value::Object(body.unwrap_or_default());
    object["apiVersion"] = type_name.text(1).into();
    object["kind"] = kind.into();
    object["metadata"] = annotations.unwrap_or_default().into();
    for (number, key) in [(1, "name"), (3, "namespace"), (5, "uid")] {
        object["metadata"][key] = metadata.text(number).into();
    }
    // The formatter panics past the year 9999, which only a damaged value has.
    let made = Duration::from_secs(metadata.message(8).number(1) & u64::from(u32::MAX));
    object["metadata"]["creationTimestamp"] = humantime::format_rfc3339_seconds(UNIX_EPOCH + made)
        .to_string()
        .into();
    if object["kind"] == "PersistentVolume" {
        object["status"] = json!({ "phase": message.message(3).text(1) });
    }
    Some(object)
}

/// `None` if no field holds an address.
fn decode_fields(message: Message, fields: Fields) -> Option<Map<String, Value>> {
    let mut labels = Map::new();
    let mut found = Map::new();
    for &(number, name, ref shape) in fields {
        let value = match shape {
            Addresses => only_addresses(&message.text(number)),
            Strings => list(
                message
                    .repeated(number)
                    .map(|text| only_addresses(&String::from_utf8_lossy(text))),
            ),
            Pairs => map(message
                .messages(number)
                .map(|pair| (pair.text(1), only_addresses(&pair.text(2))))),
            Variables => list(message.messages(number).map(variable)),
            Nested(inner) => decode_fields(message.message(number), inner).map(Value::Object),
            Each(inner) => list(
                message
                    .messages(number)
                    .map(|item| decode_fields(item, inner).map(Value::Object)),
            ),
            Inline(inner) => {
                found.extend(decode_fields(message.message(number), inner).unwrap_or_default());
                None
            }
            Label => labels.insert(name.to_owned(), message.text(number).into()),
            Unless if message.repeated(number).next().is_some() => return None,
            Unless => None,
        };
        found.extend(value.map(|value| (name.to_owned(), value)));
    }
    let is_secret = found.contains_key("value")
        && labels
            .values()
            .filter_map(Value::as_str)
            .any(is_secret_name);
    if found.is_empty() || is_secret {
        return None;
    }
    found.extend(labels);
    Some(found)
}

fn variable(message: Message) -> Option<Value> {
    let (name, value) = (message.text(1), message.text(2));
    let of_switch = || {
        let is_from_elsewhere = message.repeated(3).next().is_some();
        let value = if is_from_elsewhere {
            "valueFrom"
        } else {
            &value
        };
        (SWITCHES.contains(&name.as_str()) && is_word(value))
            .then(|| json!({ "name": name, "value": value }))
    };
    decode_fields(message, VARIABLE)
        .map(Value::Object)
        .or_else(of_switch)
}

/// No longer than an interface's name can be.
fn is_word(text: &str) -> bool {
    text.len() < 16 && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '.')
}

/// A custom resource is stored as JSON. Its `status` is its controller's to rewrite.
fn custom(text: &str) -> Result<Option<Value>, Obstacle> {
    // Other programs keep plain text in the same etcd, under keys that look like a custom resource's.
    if !text.starts_with('{') || !has_address(text) {
        return Ok(None);
    }
    let stored: Value = serde_json::from_str(text).map_err(|_| Obstacle::Undecodable)?;
    let Some(spec) = cut_down(&stored["spec"]) else {
        return Ok(None);
    };
    let metadata = &stored["metadata"];
    Ok(Some(json!({
        "apiVersion": stored["apiVersion"].as_str(),
        "kind": stored["kind"].as_str(),
        "metadata": {
            "name": metadata["name"].as_str(),
            "namespace": metadata["namespace"].as_str(),
            "uid": metadata["uid"].as_str(),
            "creationTimestamp": metadata["creationTimestamp"].as_str(),
        },
        "spec": spec,
    })))
}

fn cut_down(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) => only_addresses(text),
        Value::Array(items) => list(items.iter().map(cut_down)),
        Value::Object(entries) => {
            let mut kept = map(entries
                .iter()
                .map(|(key, value)| (key.clone(), cut_down(value))))?;
            // It says what the address beside it is, as `InternalIP` does.
            if let Some(label) = value["type"].as_str().filter(|label| is_word(label)) {
                kept["type"] = label.into();
            }
            Some(kept)
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => None,
    }
}

fn list(items: impl Iterator<Item = Option<Value>>) -> Option<Value> {
    let items: Vec<Value> = items.flatten().collect();
    (!items.is_empty()).then_some(items.into())
}

fn map(entries: impl Iterator<Item = (String, Option<Value>)>) -> Option<Value> {
    let mut kept = Map::new();
    for (key, value) in entries {
        if let Some(value) = value
            && key != LAST_APPLIED
            && !is_secret_name(&key)
        {
            kept.insert(key, value);
        }
    }
    (!kept.is_empty()).then_some(kept.into())
}

/// The addresses outside a text's comments, each with its prefix length. `FIRST-LAST` stays one range.
fn only_addresses(text: &str) -> Option<Value> {
    let mut kept = String::new();
    for line in text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
    {
        let (code, _comment) = line.split_once(" #").unwrap_or((line, ""));
        let mut last_end = None;
        for mention in
            addresses_in(code).filter(|mention| mention.host.ip().is_none_or(is_routable))
        {
            let ends_range =
                last_end.is_some_and(|end| code[end..mention.range.start].trim() == "-");
            kept.push(if ends_range { '-' } else { ' ' });
            kept += &mention
                .network()
                .map_or(mention.host.to_string(), |network| network.to_string());
            last_end = Some(mention.range.end);
        }
    }
    (!kept.is_empty()).then(|| kept.trim_start().into())
}

#[cfg(test)]
mod tests {
    use super::super::protobuf::encode::bytes;
    use super::*;

    fn stored(kind: &str, body: &[u8]) -> Vec<u8> {
        let object = [&bytes(1, &bytes(1, b"shop")), body].concat();
        [
            &b"k8s\0"[..],
            &bytes(1, &bytes(2, kind.as_bytes())),
            &bytes(2, &object),
        ]
        .concat()
    }

    fn pair(key: &str, value: &str) -> Vec<u8> {
        [bytes(1, key.as_bytes()), bytes(2, value.as_bytes())].concat()
    }

    #[test]
    fn of_a_workload_only_the_addresses_and_their_labels_are_kept() {
        let container = [
            bytes(1, b"web"),
            bytes(7, &pair("DB", "postgres://app:hunter2@10.0.0.5:5432/shop")),
            bytes(7, &pair("DB_PASSWORD", "10.0.0.6")),
            bytes(7, &pair("MODE", "hunter2")),
        ];
        let body = bytes(2, &bytes(3, &bytes(2, &bytes(2, &container.concat()))));
        let object = decode(&stored("Deployment", &body), 7).unwrap().unwrap();
        assert_eq!(
            object["spec"]["template"]["spec"],
            json!({"containers": [{"name": "web", "env": [{"name": "DB", "value": "10.0.0.5"}]}]})
        );
    }

    #[test]
    fn what_an_add_ons_rule_needs_is_kept_without_an_address() {
        let container = [
            bytes(1, b"calico-node"),
            bytes(7, &pair("IP", "autodetect")),
            bytes(7, &pair("MODE", "hunter2")),
        ];
        let body = bytes(2, &bytes(2, &bytes(2, &bytes(2, &container.concat()))));
        let object = decode(&stored("DaemonSet", &body), 7).unwrap().unwrap();
        assert_eq!(
            object["spec"]["template"]["spec"]["containers"][0]["env"],
            json!([{"name": "IP", "value": "autodetect"}])
        );

        let node = br#"{"kind": "CiliumNode", "spec": {"addresses": [{"type": "InternalIP", "ip": "10.0.0.5"}], "eni": {"type": "a"}}}"#;
        let spec = json!({"addresses": [{"ip": "10.0.0.5", "type": "InternalIP"}]});
        assert_eq!(decode(node, 7).unwrap().unwrap()["spec"], spec);
    }

    #[test]
    fn a_target_that_a_controller_keeps_is_left_out() {
        let endpoints = |address: &[u8]| stored("Endpoints", &bytes(2, &bytes(1, address)));
        assert!(
            decode(&endpoints(&bytes(1, b"10.0.0.5")), 7)
                .unwrap()
                .is_some()
        );
        assert_eq!(decode(&endpoints(&pair("10.0.0.5", "a pod")), 7), Ok(None));
    }

    #[test]
    fn another_programs_text_is_no_damaged_object() {
        assert_eq!(decode(b"10.0.0.5", 7), Ok(None));
        assert_eq!(
            decode(br#"{"spec": "10.0.0.5"#, 7),
            Err(Obstacle::Undecodable)
        );
    }

    #[test]
    fn a_custom_resource_keeps_the_ranges_in_its_spec() {
        let pool = br#"{"kind": "Pool", "metadata": {"name": "a"}, "status": {"ip": "10.0.0.9"},
            "spec": {"addresses": ["10.0.0.0/28", "10.0.1.1-10.0.1.9"], "note": "hunter2"}}"#;
        let object = decode(pool, 7).unwrap().unwrap();
        assert_eq!(
            object["spec"],
            json!({"addresses": ["10.0.0.0/28", "10.0.1.1-10.0.1.9"]})
        );
        assert!(object["status"].is_null());
    }
}
