//! Which moves apply to which file of a node.
//!
//! The same address means different things in different files: after a worker and a control plane swap, the worker's
//! `--node-ip` and its `kubelet.conf` need opposite edits. So each file gets the moves of whoever it names.

use super::action::{Action, Edit};
use super::moves::Moves;
use super::situation::{Machine, Situation};

pub(crate) const HOSTS: &str = "/etc/hosts";

const MANIFESTS: [&str; 4] = [
    "/etc/kubernetes/manifests/etcd.yaml",
    "/etc/kubernetes/manifests/kube-apiserver.yaml",
    "/etc/kubernetes/manifests/kube-controller-manager.yaml",
    "/etc/kubernetes/manifests/kube-scheduler.yaml",
];

const KUBELET_CONF: &str = "/etc/kubernetes/kubelet.conf";

/// On a control plane these dial its own API server, or the endpoint, depending on kubeadm's version.
const LOCAL_CLIENTS: [&str; 3] = [
    KUBELET_CONF,
    "/etc/kubernetes/controller-manager.conf",
    "/etc/kubernetes/scheduler.conf",
];

const ENDPOINT_CLIENTS: [&str; 3] = [
    "/etc/kubernetes/admin.conf",
    "/etc/kubernetes/super-admin.conf",
    "/etc/kubernetes/bootstrap-kubelet.conf",
];

const KUBELET_SETTINGS: [&str; 4] = [
    "/var/lib/kubelet/kubeadm-flags.env",
    "/var/lib/kubelet/config.yaml",
    "/etc/default/kubelet",
    "/etc/sysconfig/kubelet",
];

const KUBEADM_FILES: [&str; 2] = ["/etc/kubernetes/kubeadm-config.yaml", "/kind/kubeadm.conf"];

pub(crate) fn is_kubeadm_manifest(path: &str) -> bool {
    MANIFESTS.contains(&path)
}

/// Whether a change to this file reaches the control plane only through a restart.
pub(crate) fn is_read_by_control_plane(path: &str) -> bool {
    MANIFESTS.contains(&path) || LOCAL_CLIENTS.contains(&path)
}

/// Whether the address in this file is the API endpoint, rather than a node's own.
pub(crate) fn holds_endpoint(path: &str, control_plane: bool) -> bool {
    ENDPOINT_CLIENTS.contains(&path) || (path == KUBELET_CONF && !control_plane)
}

fn is_user_kubeconfig(path: &str) -> bool {
    path.ends_with("/.kube/config")
}

fn has_fixed_place(path: &str) -> bool {
    let lists = [
        &MANIFESTS[..],
        &LOCAL_CLIENTS,
        &ENDPOINT_CLIENTS,
        &KUBELET_SETTINGS,
        &KUBEADM_FILES,
        &[HOSTS],
    ];
    lists.iter().any(|list| list.contains(&path)) || is_user_kubeconfig(path)
}

/// Stale files that a program other than the kubelet or the control plane reads, such as a proxy.
pub(crate) fn of_other_programs(machine: &Machine) -> Vec<String> {
    let others = machine
        .files
        .iter()
        .filter(|(path, file)| file.matters && !has_fixed_place(path));
    let is_kubelets =
        |path: &str| path.starts_with("/etc/kubernetes/manifests/") || path.contains("kubelet");
    others
        .map(|(path, _)| path.clone())
        .filter(|path| !is_kubelets(path))
        .collect()
}

/// Without `control_plane`, the files of a running control plane stay as they are.
pub(crate) fn for_machine(
    situation: &Situation,
    machine: &Machine,
    control_plane: bool,
) -> Vec<Action> {
    let (own, api) = (&machine.moves, situation.api_moves());
    let abandoned = situation.all_moves().abandoned();
    let mut edits = Edits {
        machine,
        actions: Vec::new(),
    };

    if control_plane {
        edits.as_found(&MANIFESTS, &own.and(&abandoned));
        edits.as_found(&LOCAL_CLIENTS, &own.and(&api));
    } else if !machine.control_plane {
        edits.as_found(&[KUBELET_CONF], &api);
    }
    edits.as_found(&ENDPOINT_CLIENTS, &api);
    for path in machine.files.keys().filter(|path| is_user_kubeconfig(path)) {
        edits.as_found(&[path], &api);
    }
    edits.as_found(&KUBELET_SETTINGS, own);
    edits.as_found(&KUBEADM_FILES, &own.and(&abandoned));

    edits.shared(situation, HOSTS);
    edits.named_as_found(HOSTS);
    for path in machine.files.keys().filter(|path| !has_fixed_place(path)) {
        if path.contains("kubelet") || path.starts_with("/etc/kubernetes/patches/") {
            edits.as_found(&[path], own);
        } else {
            edits.shared(situation, path);
        }
    }
    if !api.is_empty() {
        edits.actions.push(Action::RewriteUserKubeconfigs(api));
    }
    edits.actions
}

/// Only what the scan saw, for a layout whose files have no known meaning here.
pub(crate) fn as_seen(machine: &Machine) -> Vec<Action> {
    let mut edits = Edits {
        machine,
        actions: Vec::new(),
    };
    for path in machine.files.keys() {
        edits.as_found(&[path], &Moves::default());
        edits.named_as_found(path);
    }
    edits.actions
}

struct Edits<'a> {
    machine: &'a Machine,
    actions: Vec<Action>,
}

impl Edits<'_> {
    fn push(&mut self, path: &str, moves: Moves, only_with: Option<&str>) {
        let file = self.machine.files.get(path);
        let is_same = |edit: &Edit| {
            edit.path == path && edit.moves == moves && edit.only_with.as_deref() == only_with
        };
        let is_known = self
            .actions
            .iter()
            .any(|action| matches!(action, Action::Rewrite(edit) if is_same(edit)));
        if !moves.is_empty() && !is_known {
            self.actions.push(Action::Rewrite(Edit {
                path: path.to_owned(),
                moves,
                only_with: only_with.map(str::to_owned),
                spellings: file.map(|file| file.spellings.clone()).unwrap_or_default(),
                seen: file.is_some(),
            }));
        }
    }

    /// Files about one subject: its moves, and whatever else the scan found stale there.
    fn as_found(&mut self, paths: &[&str], moves: &Moves) {
        for path in paths {
            let found = self
                .machine
                .files
                .get(*path)
                .map(|file| file.moves.clone())
                .unwrap_or_default();
            self.push(path, moves.and(&found), None);
        }
    }

    fn named_as_found(&mut self, path: &str) {
        for (name, moves) in self
            .machine
            .files
            .get(path)
            .iter()
            .flat_map(|file| &file.named)
        {
            self.push(path, moves.and(&Moves::default()), Some(name));
        }
    }

    /// A file about several nodes. Where addresses changed hands, a line that names a node follows that node, and
    /// any other address is taken for one of a pool of API servers.
    fn shared(&mut self, situation: &Situation, path: &str) {
        let all = situation.all_moves();
        let found = self
            .machine
            .files
            .get(path)
            .map(|file| file.moves.clone())
            .unwrap_or_default();
        if !all.reuses_an_address() {
            return self.push(path, all.and(&found), None);
        }
        self.named(situation, path, true);
        if path == HOSTS {
            if let Some(endpoint) = &situation.endpoint {
                self.push(path, situation.pool_moves(), Some(endpoint));
            }
            self.push(path, all.abandoned(), None);
        } else {
            self.push(path, situation.pool_moves().and(&all.abandoned()), None);
        }
        // Last, because the pool's moves would undo a worker's line if it now has a control plane's old address.
        self.named(situation, path, false);
    }

    fn named(&mut self, situation: &Situation, path: &str, control_planes: bool) {
        for other in situation
            .machines
            .iter()
            .filter(|other| other.control_plane == control_planes)
        {
            for name in std::iter::once(&other.name)
                .chain(other.host.iter().filter(|host| **host != other.name))
            {
                self.push(path, other.moves.and(&Moves::default()), Some(name));
            }
        }
    }
}
