//! The plan for `--recover`. The saved files are scanned as if they were this machine's already, so a move's findings
//! say what must change in them. What is particular here is the node's new name, the kubelet, and the one member.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::input::{NodeSetup, NodeState, RepairInput};
use super::procedure::{PlanPosition, Step};
use super::task::{EtcdStop, EtcdWork, Finish, Task};
use super::{Plan, changes, kubeadm_file, order, steps, survey};
use crate::address::hosts_in;
use crate::audit::Judged;
use crate::cluster::Node;
use crate::contents::{Program, ProgramName};
use crate::edit::WantedSetting;
use crate::repair::Request;
use crate::repair::action::{
    Action, EditObject, Precondition, ReleaseApiServer, Restore, SetUpKubelet, TakeOver, Unpack,
    require_no_cluster,
};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::disk::Disk;
use crate::repair::saved_cluster::{SavedCluster, has_hash};

/// The runtimes that kubeadm looks for, in its order.
const SOCKETS: [&str; 3] = [
    "/run/containerd/containerd.sock",
    "/run/crio/crio.sock",
    "/run/cri-dockerd.sock",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Recovery {
    /// For kubeadm.
    configuration: String,
    peer_url: String,
    objects: Vec<EditObject>,
}

impl Plan {
    pub(in crate::repair) fn recovery(
        judged: &Judged,
        saved: &SavedCluster,
        request: &Request,
        disk: Disk,
    ) -> Result<Self> {
        let from = request.recover.clone().unwrap_or_default();
        let unusable = |reason: String| RepairError::UnusableBackup(from.clone(), reason);
        let mut input = survey(judged, request);
        let Some(source) = Source::of(judged, &input) else {
            return Err(unusable(
                "it is not of a plain kubeadm control plane with an etcd of its own".to_owned(),
            ));
        };
        let data_dir = source.etcd.host_path(source.etcd.text("data-dir"));
        let member_dir = format!("{data_dir}/member");
        require_no_cluster(
            disk,
            saved.files.keys().chain([&member_dir]).map(String::as_str),
        )?;
        if let Some(path) = source
            .needed_files()
            .find(|path| !saved.files.contains_key(path) && !disk.exists(path))
        {
            return Err(unusable(format!(
                "the control plane needs {path}, which is neither in it nor on this machine"
            )));
        }
        ask_for_endpoint(request, &mut input);
        input.require_answers()?;

        let advertised = hosts_in(source.etcd.text("initial-advertise-peer-urls")).pop();
        let peer_port = advertised.and_then(|url| url.port).unwrap_or(2380);
        let peer_url = format!("https://{}", SocketAddr::new(source.address, peer_port));
        rename(&mut input.nodes[0], &peer_url);
        if let Some(socket) = SOCKETS.iter().find(|socket| disk.exists(socket)) {
            input.nodes[0].info.runtime_endpoint = format!("unix://{socket}");
        }
        let node = &input.nodes[0];
        let recovery = Recovery {
            configuration: source
                .configuration(node)
                .ok_or_else(|| unusable("its manifests name no version".to_owned()))?,
            peer_url,
            objects: order::object_edits(&input),
        };
        let unpack = Unpack {
            from: from.clone(),
            files: saved.files.keys().cloned().collect(),
            snapshot_bytes: saved.snapshot_bytes,
            data_dir,
            version: source.version.clone(),
        };
        let mut tasks = vec![
            (node, Task::Unpack(unpack)),
            (node, Task::Recover(recovery)),
        ];
        let workloads = order::add_workloads(&input, &mut tasks);
        let parts = super::parts(&input, &tasks, workloads);
        let mut notes = vec![
            "The cluster comes back as it was at the snapshot, with this machine as its one control plane. Keep the old \
             control planes switched off: their Nodes are deleted."
                .to_owned(),
        ];
        notes.extend((!has_hash(saved.snapshot_bytes)).then(|| {
            "The snapshot is a copy of etcd's own file. Nothing shows that it is whole, and it may lack the last moment's writes."
                .to_owned()
        }));
        Ok(Self {
            cluster: from,
            changes: vec![format!(
                "{} at {} takes the place of {}.",
                node.info.name,
                source.address,
                source.etcd.text("name")
            )],
            notes,
            procedures: parts
                .iter()
                .map(super::NodePart::planned_procedure)
                .collect::<Result<_>>()?,
            parts,
            new_endpoint: input.changed_endpoint(),
            ..Self::default()
        })
    }
}

/// The control plane that the backup is of.
struct Source<'a> {
    node: &'a Node,
    api: &'a Program,
    etcd: &'a Program,
    version: String,
    /// This machine's.
    address: std::net::IpAddr,
}

impl<'a> Source<'a> {
    fn of(judged: &'a Judged, input: &RepairInput) -> Option<Self> {
        let node = judged
            .cluster
            .nodes
            .iter()
            .find(|node| node.machine.is_some())?;
        let state = input
            .nodes
            .first()
            .filter(|state| state.distribution == NodeSetup::Kubeadm)?;
        state.info.etcd.as_ref()?;
        Some(Self {
            node,
            api: node.contents.program(ProgramName::ApiServer)?,
            etcd: node.contents.program(ProgramName::Etcd)?,
            version: node.version()?.to_string(),
            address: state.address?,
        })
    }

    /// Such as the key with which Secrets are encrypted, which may lie outside /etc/kubernetes.
    fn needed_files(&self) -> impl Iterator<Item = String> {
        let programs = self
            .node
            .contents
            .programs
            .iter()
            .filter(|program| program.pod.is_some());
        let named = programs.flat_map(|program| {
            let names_file = |name: &str| {
                ["file", "-config", "-certificate", "-key"]
                    .iter()
                    .any(|end| name.ends_with(end))
            };
            let settings = program.settings.iter().filter(move |setting| {
                names_file(&setting.name) && setting.value.text.starts_with('/')
            });
            settings.map(|setting| program.host_path(&setting.value.text))
        });
        named.chain(
            ["admin.conf", "pki/ca.key", "pki/etcd/ca.key"]
                .map(|name| format!("/etc/kubernetes/{name}")),
        )
    }

    fn configuration(&self, node: &NodeState) -> Option<String> {
        let port: u16 = self.api.text("secure-port").parse().unwrap_or(6443);
        let init = json!({
            "localAPIEndpoint": {"advertiseAddress": self.address, "bindPort": port},
            "nodeRegistration": {"name": node.info.name, "criSocket": node.info.runtime_endpoint},
        });
        let cluster =
            json!({"networking": {"serviceSubnet": self.api.text("service-cluster-ip-range")}});
        kubeadm_file::text(&self.version, init, cluster)
    }
}

/// A name or a balancer may still lead to the old site, and nothing here can tell.
fn ask_for_endpoint(request: &Request, input: &mut RepairInput) {
    let leads_here =
        input.is_endpoint_virtual || input.endpoint_address() == input.nodes[0].address;
    if let Some(endpoint) = input
        .endpoint
        .as_ref()
        .filter(|_| !leads_here && request.endpoint.is_none())
    {
        input.questions.insert(format!(
            "The saved cluster's clients dial {endpoint}. Say with --endpoint HOST[:PORT] what is to lead to this machine: \
             the same, once it does, or this machine's own address."
        ));
    }
}

/// The member and the certificates take the name of this machine.
fn rename(node: &mut NodeState, peer_url: &str) {
    let name = node.info.name.clone();
    node.requested
        .preconditions
        .retain(|needed| !matches!(needed, Precondition::LeadsToApi(_)));
    for certificate in node.certificates.values_mut() {
        certificate.needs.push(name.clone());
    }
    if let Some(etcd) = &mut node.info.etcd {
        let flags = [
            ("name", name.clone()),
            ("initial-cluster", format!("{name}={peer_url}")),
            ("initial-cluster-state", "new".into()),
        ];
        let settings = flags.map(|(name, value)| WantedSetting::InManifest {
            name: name.into(),
            value,
        });
        node.requested
            .settings
            .entry(etcd.manifest.clone())
            .or_default()
            .extend(settings);
        etcd.name = name;
    }
}

pub(super) fn unpack(unpack: &Unpack) -> Step {
    let reason = "Nothing runs from them yet, as the kubelet has no configuration.";
    let actions = vec![
        Action::Stop(steps::stop_all()),
        Action::Unpack(unpack.clone()),
    ];
    Step::new("Put the saved files in place", reason, actions)
}

pub(super) fn steps(
    recovery: &Recovery,
    position: &PlanPosition,
    node: &NodeState,
) -> Result<Vec<Step>> {
    let api_manifest = node
        .manifests
        .get(ProgramName::ApiServer.name())
        .cloned()
        .unwrap_or_default();
    let configuration = recovery.configuration.clone();
    let restore = Restore {
        comparison: None,
        peer_urls: recovery.peer_url.clone(),
        cluster: format!("{}={}", node.info.name, recovery.peer_url),
    };
    let edits = changes::file_edits(node, changes::Scope::Everything, &[])?;
    let stop = EtcdStop {
        quorum: None,
        is_data_given_up: true,
    };
    let mut all = vec![
        steps::correct_files(node, edits),
        steps::sign(changes::reissues(node, &position.moves)),
        steps::renew(node),
        Step::new(
            "Set up the kubelet",
            "The backup has neither its config.yaml nor a certificate for this name. It then fetches etcd's image, which has \
             the tools for the restore.",
            vec![Action::SetUpKubelet(SetUpKubelet {
                configuration: configuration.clone(),
                api_manifest: api_manifest.clone(),
            })],
        ),
        steps::stop_control_plane(node, Some(&stop)),
        Step::new(
            "Restore etcd",
            "The snapshot becomes a cluster of one member, under this machine's name.",
            vec![
                Action::Restore(restore),
                Action::ReleaseApiServer(ReleaseApiServer(api_manifest)),
            ],
        ),
        steps::start(node),
        steps::remember(position),
    ];
    let finish = Finish::Whole(recovery.objects.clone());
    let mut back = steps::bring_back(node, &EtcdWork::None, &finish);
    let reason = "The snapshot still has the old control planes' Nodes, and the kubelet's configuration that every node is to have.";
    let actions = vec![Action::TakeOver(TakeOver { configuration })];
    let take_over = Step::new("Take the old control planes' place", reason, actions);
    back.insert(1, take_over);
    all.append(&mut back);
    Ok(all)
}
