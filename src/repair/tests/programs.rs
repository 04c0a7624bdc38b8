//! How systemctl, ctr, etcd's tools and kubectl answer on a stand-in node. `None` is a failure.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::repair::host::system::Call;
use crate::syntax::etcd::written;

pub(super) const OLD_CLUSTER: u64 = 1;
pub(super) const RESTORED_CLUSTER: u64 = 2;

/// What the nodes share.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct World {
    /// Each member's name and peer URL, by its id.
    pub(super) members: BTreeMap<u64, (String, String)>,
    /// The etcd cluster that has a majority without the node that asks, if any does.
    pub(super) serving: Option<u64>,
    pub(super) configmaps: BTreeMap<String, Value>,
}

pub(super) trait FakeNode {
    fn path(&self, path: &str) -> PathBuf;
    fn running(&self) -> Vec<String>;
    fn start_kubelet(&self);
    fn stop(&self, container: &str);
    /// Whether its etcd runs, on an address that the node has.
    fn can_serve(&self) -> bool;
    fn has(&self, program: &str) -> bool;
    fn failed_units(&self) -> &RefCell<Vec<String>>;
}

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

pub(super) fn answer(node: &dyn FakeNode, world: &mut World, call: &Call) -> Option<String> {
    let words: Vec<&str> = call.words.iter().map(String::as_str).collect();
    match words[..] {
        ["systemctl", "start", "kubelet"] => node.start_kubelet(),
        ["systemctl", "is-active" | "is-enabled", unit] => return yes_if(unit == "kubelet"),
        ["systemctl", "is-failed", unit] => {
            return yes_if(
                node.failed_units()
                    .borrow()
                    .iter()
                    .any(|failed| failed == unit),
            );
        }
        ["systemctl", "reload-or-restart", unit] => node
            .failed_units()
            .borrow_mut()
            .retain(|failed| failed != unit),
        ["systemctl", ..] | ["sync"] => {}
        ["ctr", "--address", socket, _, _, ref rest @ ..] if socket.contains("containerd") => {
            return ctr(node, world, rest);
        }
        ["crictl", _, _, "ps", _, name, _] => return Some(running_with_label(node, name)),
        ["crictl", _, _, "ps", _] => {}
        ["crictl", _, _, "stop", .., id] => node.stop(id),
        ["etcd" | "etcdctl" | "etcdutl", ..] => {
            return etcd_tool(node, world, &words, call.folder.as_deref());
        }
        ["kubectl", "version", ..] => {}
        ["kubectl", ..] => return kubectl(node, world, &words, &call.input),
        _ => return None,
    }
    yes_if(true)
}

/// A container's id is its name.
fn running_with_label(node: &dyn FakeNode, label: &str) -> String {
    let is_named = |name: &String| {
        label.contains(&format!("\"{name}\"")) || label.ends_with(&format!("={name}"))
    };
    node.running().into_iter().filter(is_named).collect()
}

fn ctr(node: &dyn FakeNode, world: &mut World, words: &[&str]) -> Option<String> {
    match words {
        ["containers", "ls", _, filter] => Some(running_with_label(node, filter)),
        ["containers", "info", ..] => Some("{}".to_owned()),
        ["tasks", "ls"] => Some(
            node.running()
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
            etcd_tool(node, world, &words[image + 2..], flag(words, "--cwd"))
        }
        _ => yes_if(true),
    }
}

fn etcd_tool(
    node: &dyn FakeNode,
    world: &mut World,
    words: &[&str],
    folder: Option<&str>,
) -> Option<String> {
    yes_if(node.has(words[0]))?;
    let plain: Vec<&str> = words[1..]
        .iter()
        .copied()
        .filter(|word| !word.starts_with('-'))
        .collect();
    let is_local = flag(words, "--endpoints").is_some_and(|urls| urls.contains("127.0.0.1"));
    let cluster = match world.serving {
        _ if is_local && !node.can_serve() => None,
        None if is_local && world.members.len() == 1 => Some(OLD_CLUSTER),
        serving => serving,
    };
    let id = |hex| u64::from_str_radix(hex, 16).unwrap();
    match plain[..] {
        [] | ["version"] | [_, "get", "health"] => {}
        ["snapshot", "restore"] => {
            return yes_if(node.has("--bump-revision") || flag(words, "--bump-revision").is_none());
        }
        [_, "snapshot", "save", file] => {
            let folder = node.path(folder?);
            let entries = written::committed(&folder.join("member/wal"));
            fs::write(folder.join(file), format!("{entries} writes")).unwrap();
        }
        ["snapshot", "restore", snapshot] => {
            let member = node.path(flag(words, "--data-dir")?).join("member");
            let log =
                flag(words, "--wal-dir").map_or(member.join("wal"), |folder| node.path(folder));
            for folder in [member.join("snap"), log.clone()] {
                fs::create_dir_all(folder).unwrap();
            }
            fs::copy(node.path(snapshot), member.join("snap/db")).unwrap();
            fs::write(log.join("0-0.wal"), written::log(RESTORED_CLUSTER, &[1])).unwrap();
        }
        _ if cluster.is_none() => return None,
        ["get", "health"] => return Some(json!({"header": {"cluster_id": cluster}}).to_string()),
        ["member", "list"] => {
            let members = world
                .members
                .iter()
                .map(|(id, (name, url))| json!({"ID": id, "name": name, "peerURLs": [url]}));
            return Some(json!({"members": members.collect::<Vec<_>>()}).to_string());
        }
        ["member", "update", member] => {
            world.members.get_mut(&id(member))?.1 = flag(words, "--peer-urls")?.to_owned()
        }
        ["member", "remove", member] => drop(world.members.remove(&id(member))?),
        ["member", "add", _] => drop(
            world
                .members
                .insert(99, (String::new(), flag(words, "--peer-urls")?.to_owned())),
        ),
        _ => return None,
    }
    yes_if(true)
}

fn kubectl(node: &dyn FakeNode, world: &mut World, words: &[&str], input: &str) -> Option<String> {
    yes_if(
        node.can_serve()
            && node.has(flag(words, "--server").map_or("the endpoint", |_| "its own server")),
    )?;
    let verb = words
        .iter()
        .position(|word| ["get", "replace", "delete"].contains(word))?;
    match words[verb..] {
        ["get", object, .., "--ignore-not-found", _, _] => Some(
            world
                .configmaps
                .get(object.split_once('/')?.1)
                .map_or(String::new(), |map| format!("{map:#}")),
        ),
        ["replace", ..] => {
            let map: Value = serde_json::from_str(input).unwrap();
            world
                .configmaps
                .insert(map["metadata"]["name"].as_str()?.to_owned(), map);
            yes_if(true)
        }
        ["get", "pods", ..] => {
            Some(json!({"items": [{"status": {"phase": "Running"}}]}).to_string())
        }
        ["get", object, ..] if object.starts_with("lease/") => {
            Some(format!("{:?}", std::time::Instant::now()))
        }
        ["get", object, ..] if object.starts_with("pod/") => {
            let (pod, _node) = object["pod/".len()..].rsplit_once('-')?;
            let manifest =
                fs::read(node.path(&format!("/etc/kubernetes/manifests/{pod}.yaml"))).ok()?;
            Some(
                serde_yaml::from_slice::<Value>(&manifest)
                    .unwrap()
                    .to_string(),
            )
        }
        _ => yes_if(true),
    }
}
