//! How systemctl, ctr, etcd's tools and kubectl answer on a stand-in node.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::etcd::{Data, Member};
use super::scene::sans_in;
use super::stand_in::{Machine, StandIn, World};
use crate::address::hosts_in;
use crate::repair::host::system::Call;
use crate::syntax::etcd::{EtcdReply, EtcdRequest, LiveMember, written};

pub(super) const ENDPOINT: &str = "api.example";
pub(super) const FLANNELS_RECORD: &str = "flannel.alpha.coreos.com/public-ip";
pub(super) const KUBELET_CONF: &str = "/etc/kubernetes/kubelet.conf";

pub(super) fn changes_something(call: &Call) -> bool {
    let verbs = [
        "stop",
        "start",
        "kill",
        "update",
        "add",
        "remove",
        "save",
        "patch",
        "delete",
        "reload-or-restart",
    ];
    let is_restore = |word: &String| word.starts_with("--initial-cluster-token");
    call.words
        .iter()
        .any(|word| verbs.contains(&word.as_str()) || is_restore(word))
}

fn flag<'a>(words: &[&'a str], name: &str) -> Option<&'a str> {
    words
        .iter()
        .find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
}

fn yes_if(condition: bool) -> Option<String> {
    condition.then(String::new)
}

fn host_of(url: &str) -> Option<String> {
    Some(hosts_in(url).pop()?.host.to_string())
}

/// What the program prints, or its complaint.
pub(super) fn answer(node: &StandIn, call: &Call) -> Result<String, &'static str> {
    let words: Vec<&str> = call.words.iter().map(String::as_str).collect();
    if let Some(patched) = words.iter().skip_while(|word| **word != "patch").nth(1)
        && patched.starts_with("endpoints/")
    {
        let world = &node.world;
        if world.denied.get() == Some(patched) {
            return Err("admission webhook denied the request");
        }
        if world.webhook_on.get().is_some_and(|host| {
            world
                .api_for(&world.machines[host], KUBELET_CONF, None)
                .is_none()
        }) {
            return Err("failed calling webhook");
        }
    }
    output(node, call, &words).ok_or("it failed")
}

fn output(node: &StandIn, call: &Call, words: &[&str]) -> Option<String> {
    match words[..] {
        ["systemctl", "start", "kubelet"] => node.start_kubelet(),
        ["systemctl", "stop", unit] => node.stop(unit),
        ["systemctl", "is-active" | "is-enabled", unit] => return yes_if(unit == "kubelet"),
        ["systemctl", "is-failed", unit] => {
            return yes_if(
                node.failed_units
                    .borrow()
                    .iter()
                    .any(|failed| failed == unit),
            );
        }
        ["systemctl", "reload-or-restart", unit] => node
            .failed_units
            .borrow_mut()
            .retain(|failed| failed != unit),
        ["systemctl", ..] | ["sync"] => {}
        ["ctr", "--address", socket, _, _, ref rest @ ..] if socket.contains("containerd") => {
            return ctr(node, rest);
        }
        ["crictl", _, _, "ps", _, name, _] => return Some(running_with_label(node, name)),
        ["crictl", _, _, "ps", _] => {}
        ["crictl", _, _, "stop", .., id] => node.stop(id),
        ["etcd" | "etcdctl" | "etcdutl", ..] => {
            return etcd_tool(node, words, call.folder.as_deref());
        }
        ["kubectl", "version", ..] => {}
        ["kubectl", _, kubeconfig, ..] => return kubectl(node, kubeconfig, words, &call.input),
        _ => return None,
    }
    yes_if(true)
}

/// A container's id is its name.
fn running_with_label(node: &StandIn, label: &str) -> String {
    let is_named = |name: &&String| {
        label.contains(&format!("\"{name}\"")) || label.ends_with(&format!("={name}"))
    };
    node.running
        .borrow()
        .iter()
        .filter(is_named)
        .cloned()
        .collect()
}

fn ctr(node: &StandIn, words: &[&str]) -> Option<String> {
    match words {
        ["containers", "ls", _, filter] => Some(running_with_label(node, filter)),
        ["containers", "info", ..] => Some("{}".to_owned()),
        ["tasks", "ls"] => Some(
            node.running
                .borrow()
                .iter()
                .map(|id| format!("{id} 7 RUNNING\n"))
                .collect(),
        ),
        ["tasks", "kill", .., id] => {
            node.stop(id);
            yes_if(true)
        }
        ["run", ..] => {
            let image = words.iter().position(|word| *word == "--")? + 1;
            etcd_tool(node, &words[image + 2..], flag(words, "--cwd"))
        }
        _ => yes_if(true),
    }
}

fn etcd_tool(node: &StandIn, words: &[&str], folder: Option<&str>) -> Option<String> {
    yes_if(node.has(words[0]))?;
    let plain: Vec<&str> = words[1..]
        .iter()
        .copied()
        .filter(|word| !word.starts_with('-'))
        .collect();
    match plain[..] {
        [] | ["version"] | [_, "get", "health"] => yes_if(true),
        ["snapshot", "restore"] => {
            yes_if(node.has("--bump-revision") || flag(words, "--bump-revision").is_none())
        }
        [_, "snapshot", "save", file] => {
            let folder = node.at(folder?);
            let mut data: Data =
                serde_json::from_slice(&fs::read(folder.join("member/snap/db")).ok()?).ok()?;
            data.index = written::committed(&folder.join("member/wal"));
            fs::write(folder.join(file), json!(data).to_string()).ok()?;
            yes_if(true)
        }
        ["snapshot", "restore", snapshot] => restore(node, snapshot, words),
        _ => None,
    }
}

/// `None` if no member answers there, or it refuses.
pub(super) fn ask_etcd(node: &StandIn, endpoint: &str, request: EtcdRequest) -> Option<EtcdReply> {
    let host = host_of(endpoint)?;
    let is_local = host == "127.0.0.1";
    let machine = if is_local {
        node
    } else {
        node.world.machine_at(&host)?
    };
    machine
        .etcd_address()
        .filter(|address| is_local || *address == host)?;
    ask_member(&node.world, machine, request)
}

fn restore(node: &StandIn, snapshot: &str, words: &[&str]) -> Option<String> {
    let mut data: Data = serde_json::from_str(&node.read(snapshot)).unwrap();
    let mut hasher = DefaultHasher::new();
    (
        flag(words, "--initial-cluster-token"),
        flag(words, "--initial-cluster"),
    )
        .hash(&mut hasher);
    (data.cluster, data.term) = (hasher.finish() >> 16, 1);
    data.members.clear();
    for (id, entry) in (data.cluster..).zip(flag(words, "--initial-cluster")?.split(',')) {
        let (name, url) = entry.split_once('=')?;
        data.members.insert(
            id,
            Member {
                name: name.into(),
                peer_url: url.into(),
                client_url: String::new(),
                is_learner: false,
            },
        );
        if Some(name) == flag(words, "--name") {
            data.own_id = id;
        }
    }
    let member = format!("{}/member", flag(words, "--data-dir")?);
    let log = flag(words, "--wal-dir").map_or(format!("{member}/wal"), str::to_owned);
    node.write(&format!("{member}/snap/db"), json!(data).to_string());
    node.write(
        &format!("{log}/0-0.wal"),
        written::log(data.cluster, &vec![1; data.index as usize]),
    );
    yes_if(true)
}

fn is_learner(machine: &Machine) -> Option<bool> {
    let data = machine.data()?;
    Some(
        data.members
            .get(&data.own_id)
            .is_some_and(|member| member.is_learner),
    )
}

fn ask_member(world: &World, machine: &Machine, request: EtcdRequest) -> Option<EtcdReply> {
    let require_free = |data: &Data, url: &String| {
        let mut members = data.members.values();
        members.all(|member| member.peer_url != *url).then_some(())
    };
    let mut reply = EtcdReply::default();
    match request {
        EtcdRequest::Status => {
            world.let_members_meet();
            (reply.member_id, reply.is_learner) = (machine.data()?.own_id, is_learner(machine)?);
        }
        EtcdRequest::Read | EtcdRequest::Members => {
            let served = world.served_at(machine)?;
            (reply.cluster_id, reply.revision) = (served.cluster, served.index);
            reply
                .members
                .extend(served.members.into_iter().map(|(id, member)| LiveMember {
                    id,
                    name: member.name,
                    peer_urls: vec![member.peer_url],
                    client_urls: vec![member.client_url],
                    is_learner: member.is_learner,
                }));
        }
        EtcdRequest::Update { id, peer_urls } => world.commit(machine, |data| {
            data.members.get_mut(&id)?.peer_url.clear();
            require_free(data, &peer_urls[0])?;
            data.members
                .get_mut(&id)?
                .peer_url
                .clone_from(&peer_urls[0]);
            Some(())
        })?,
        EtcdRequest::Remove { id } => {
            world.commit(machine, |data| data.members.remove(&id).map(drop))?
        }
        EtcdRequest::Add {
            peer_urls,
            is_learner,
        } => world.commit(machine, |data| {
            require_free(data, &peer_urls[0])?;
            let member = Member {
                name: String::new(),
                peer_url: peer_urls[0].clone(),
                client_url: String::new(),
                is_learner,
            };
            data.members.insert(1000 + data.index, member);
            Some(())
        })?,
    }
    Some(reply)
}

impl World {
    /// The control plane that answers a client on `machine`. The endpoint's name leads to any that serves.
    pub(super) fn api_for<'w>(
        &'w self,
        machine: &Machine,
        kubeconfig: &str,
        server: Option<&str>,
    ) -> Option<&'w Machine> {
        let text = fs::read_to_string(machine.at(kubeconfig)).ok()?;
        let host = host_of(server.or(text.lines().find(|line| line.contains("server:")))?)?;
        self.machines.iter().map(|machine| &**machine).find(|api| {
            let is_dialled = host == ENDPOINT || api.addresses.borrow().contains(&host);
            let certificate = fs::read_to_string(api.at("/etc/kubernetes/pki/apiserver.crt"));
            is_dialled
                && api.runs("kube-apiserver")
                && certificate.is_ok_and(|pem| sans_in(&pem).split(' ').any(|san| san == host))
                && self.served_at(api).is_some()
        })
    }
}

fn kubectl(node: &StandIn, kubeconfig: &str, words: &[&str], input: &str) -> Option<String> {
    let (world, server) = (&node.world, flag(words, "--server"));
    yes_if(server.is_some() || node.has("the endpoint"))?;
    let api = world.api_for(node, kubeconfig, server)?;
    let objects = world.served_at(api)?.objects;
    let verb = words
        .iter()
        .position(|word| ["get", "patch", "delete", "api-resources"].contains(word))?;
    let own_node = format!("node/{}", node.read("/etc/hostname"));
    match words[verb..] {
        ["api-resources", ..] => {
            Some("endpoints ep v1 true Endpoints\npods po v1 true Pod\n".to_owned())
        }
        ["get", "endpoints", ..] => {
            let items = Vec::from_iter(
                objects
                    .values()
                    .filter(|object| object["kind"] == "Endpoints"),
            );
            Some(format!(
                "{:#}",
                json!({"apiVersion": "v1", "kind": "List", "items": items})
            ))
        }
        ["get", name, ..] if words.contains(&"--ignore-not-found") => {
            Some(objects.get(name).map_or(String::new(), Value::to_string))
        }
        ["patch", name, ..] => {
            let patched = patched(
                objects.get(name)?.clone(),
                &serde_json::from_str(input).unwrap(),
            )?;
            world.commit(api, |data| {
                data.objects
                    .insert(name.to_owned(), patched.clone())
                    .map(drop)
            })?;
            Some(patched.to_string())
        }
        ["get", "pods", "--all-namespaces", ..] => Some(
            json!({"items": Vec::from_iter(objects.get(&own_node).and_then(flannel_pod))})
                .to_string(),
        ),
        ["delete", "pod/flannel", ..] if node.has("flannel") => {
            world.commit(api, |data| {
                data.objects.get_mut(&own_node)?["metadata"]["annotations"][FLANNELS_RECORD] =
                    node.address().into();
                Some(())
            })?;
            yes_if(true)
        }
        ["get", name, ..] if name.starts_with("node/") => {
            Some(objects.get(name).unwrap_or(&Value::Null).to_string())
        }
        ["get", "pods", ..] => {
            Some(json!({"items": [{"status": {"phase": "Running"}}]}).to_string())
        }
        ["get", name, ..] if name.starts_with("lease/") => Some(format!(
            "{:?}",
            node.runs("kubelet").then(std::time::Instant::now)
        )),
        ["get", name, ..] if name.starts_with("pod/") => {
            let (pod, _node) = name["pod/".len()..].rsplit_once('-')?;
            let manifest =
                fs::read(node.at(&format!("/etc/kubernetes/manifests/{pod}.yaml"))).ok()?;
            Some(
                serde_yaml::from_slice::<Value>(&manifest)
                    .unwrap()
                    .to_string(),
            )
        }
        _ => yes_if(true),
    }
}

/// A Node with flannel's record has its pod, and each new pod makes a new record.
fn flannel_pod(node: &Value) -> Option<Value> {
    let record = node["metadata"]["annotations"].get(FLANNELS_RECORD)?;
    Some(json!({
        "metadata": {"name": "flannel", "uid": record, "ownerReferences": [{"kind": "DaemonSet"}]},
        "spec": {"containers": [{"name": "kube-flannel"}]},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    }))
}

/// As the API does, this makes the writer an owner of what it has changed.
fn patched(mut object: Value, patch: &Value) -> Option<Value> {
    for operation in patch.as_array()? {
        let field = object.pointer_mut(operation["path"].as_str()?)?;
        if operation["op"] == "test" {
            yes_if(*field == operation["value"])?;
        } else {
            *field = operation["value"].clone();
        }
    }
    if patch[0]["op"] == "test" {
        object["metadata"]["managedFields"]
            .as_array_mut()?
            .push(json!({"manager": "kdoctor"}));
    }
    Some(object)
}
