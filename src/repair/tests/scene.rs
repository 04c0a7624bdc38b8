//! Clusters of stand-in nodes, made from a captured node with new certificates.

use std::collections::BTreeMap;
use std::fs;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::etcd::{Data, Member, OLD_CLUSTER};
use super::programs::{ENDPOINT, KUBELET_CONF};
use super::stand_in::{ETCD_MANIFEST, StandIn, World, copy_of, fast_folder};
use crate::audit::{Audit, Config};
use crate::cluster::GivenMove;
use crate::input::Inputs;
use crate::repair::error::{RepairError, Result};
use crate::repair::{
    Ending, Executor, HANDOFF, NodePart, Plan, Repair, Request, Scanner, Surroundings, survey,
};
use crate::rules::{Catalogue, Examples};
use crate::syntax::x509;

pub(super) const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/kubeadm/stock/root");
pub(super) const PKI: &str = "/etc/kubernetes/pki";
pub(super) const API_MANIFEST: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";
pub(super) const IN_PLACE: [&str; 3] = ["10.0.0.1", "10.0.0.2", "10.0.0.3"];
pub(super) const MOVED: [&str; 3] = ["10.0.1.1", "10.0.1.2", "10.0.1.3"];

static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| Catalogue::load(&[], Examples::Skipped).unwrap());

static CONFIG: LazyLock<Config> = LazyLock::new(Config::default);

/// cp1 was 10.0.0.1, cp2 was 10.0.0.2, and so on. The Endpoints `db` lead to 10.0.0.50, and `nas` to 10.0.0.51.
pub(super) struct Scene {
    pub(super) nodes: Vec<StandIn>,
    pub(super) world: Rc<World>,
}

pub(super) fn make_ca(node: &StandIn, stem: &str) -> Issuer<'static, KeyPair> {
    let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    node.write(
        &format!("{PKI}/{stem}.crt"),
        params.self_signed(&key).unwrap().pem(),
    );
    node.write(&format!("{PKI}/{stem}.key"), key.serialize_pem());
    Issuer::new(params, key)
}

pub(super) fn issue(node: &StandIn, stem: &str, sans: &[&str], ca: &Issuer<KeyPair>) {
    let sans: Vec<String> = sans.iter().map(|san| (*san).to_owned()).collect();
    let (mut params, key) = (
        CertificateParams::new(sans).unwrap(),
        KeyPair::generate().unwrap(),
    );
    params
        .distinguished_name
        .push(DnType::OrganizationName, "kept");
    node.write(
        &format!("{PKI}/{stem}.crt"),
        params.signed_by(&key, ca).unwrap().pem(),
    );
    node.write(&format!("{PKI}/{stem}.key"), key.serialize_pem());
}

pub(super) fn sans_in(pem: &str) -> String {
    let certificate = x509::certificates(pem).unwrap().remove(0);
    certificate
        .names
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(" ")
}

/// The certificate and key of the cluster's CA, and of etcd's.
struct Cas([(String, String); 2]);

impl Cas {
    const STEMS: [&str; 2] = ["ca", "etcd/ca"];

    fn made_on(node: &StandIn) -> Self {
        Self(Self::STEMS.map(|stem| {
            make_ca(node, stem);
            (
                node.read(&format!("{PKI}/{stem}.crt")),
                node.read(&format!("{PKI}/{stem}.key")),
            )
        }))
    }

    fn install(&self, node: &StandIn, which: usize) -> Issuer<'static, KeyPair> {
        let (stem, (certificate, key)) = (Self::STEMS[which], &self.0[which]);
        node.write(&format!("{PKI}/{stem}.crt"), certificate);
        node.write(&format!("{PKI}/{stem}.key"), key);
        Issuer::new(
            CertificateParams::default(),
            KeyPair::from_pem(key).unwrap(),
        )
    }
}

fn install(node: &StandIn, name: &str, old: &str, endpoint: &str, cas: &Cas) {
    for entry in walkdir::WalkDir::new(SAMPLE)
        .into_iter()
        .map(std::result::Result::unwrap)
    {
        let path = format!("/{}", entry.path().strip_prefix(SAMPLE).unwrap().display());
        if entry.file_type().is_file()
            && !path.contains("/pki/")
            && !path.ends_with("kubeadm-config.yaml")
        {
            let dials_endpoint = path.ends_with("admin.conf") || path.ends_with(".kube/config");
            let text = fs::read_to_string(entry.path()).unwrap();
            let text = text.replace("192.168.64.2", if dials_endpoint { endpoint } else { old });
            // The sample's client certificates are from its own authority.
            let text = text.replace("client-certificate-data", "token-file");
            node.write(&path, text.replace("=cp1", &format!("={name}")));
        }
    }
    node.write("/etc/hostname", name);
    node.write(
        &format!("{PKI}/sa.pub"),
        fs::read(format!("{SAMPLE}{PKI}/sa.pub")).unwrap(),
    );
    node.write(&format!("{PKI}/sa.key"), "");
    let ca = cas.install(node, 0);
    issue(node, "apiserver-kubelet-client", &[], &ca);
    issue(
        node,
        "apiserver",
        &Vec::from_iter(indexmap::IndexSet::from([
            name,
            "extra.example",
            endpoint,
            old,
        ])),
        &ca,
    );
    let ca = cas.install(node, 1);
    issue(node, "apiserver-etcd-client", &[], &ca);
    for stem in ["etcd/server", "etcd/peer"] {
        issue(node, stem, &[name, "127.0.0.1", old], &ca);
    }
}

fn object(kind: &str, namespace: &str, name: &str, mut body: Value) -> (String, Value) {
    (body["apiVersion"], body["kind"]) = ("v1".into(), kind.into());
    body["metadata"] = json!({
        "namespace": namespace, "name": name, "uid": name, "creationTimestamp": "2020-01-01T00:00:00Z",
        "managedFields": [{"manager": "helm"}],
    });
    (format!("{}/{name}", kind.to_lowercase()), body)
}

fn endpoints(name: &str, address: &str) -> (String, Value) {
    object(
        "Endpoints",
        "default",
        name,
        json!({"subsets": [{"addresses": [{"ip": address}]}]}),
    )
}

fn objects(endpoint: &str) -> BTreeMap<String, Value> {
    let kubeconfig =
        format!("kind: Config\nclusters:\n- cluster:\n    server: https://{endpoint}:6443\n");
    let settings = format!(
        "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\ncontrolPlaneEndpoint: {endpoint}:6443\napiServer:\n  \
         extraArgs:\n  - {{name: service-account-issuer, value: 'https://{endpoint}:6443'}}\n"
    );
    BTreeMap::from([
        object(
            "ConfigMap",
            "kube-system",
            "kube-proxy",
            json!({"data": {"kubeconfig.conf": kubeconfig}}),
        ),
        object(
            "ConfigMap",
            "kube-public",
            "cluster-info",
            json!({"data": {"kubeconfig": kubeconfig}}),
        ),
        object(
            "ConfigMap",
            "kube-system",
            "kubeadm-config",
            json!({"data": {"ClusterConfiguration": settings}}),
        ),
        endpoints("db", "10.0.0.50"),
        endpoints("nas", "10.0.0.51"),
    ])
}

impl Scene {
    fn in_folder(folder: TempDir, addresses: &[&str]) -> Self {
        let world = Rc::new(World::new(folder, addresses));
        let nodes = world.machines.iter().map(|machine| StandIn {
            machine: machine.clone(),
            world: world.clone(),
        });
        Self {
            nodes: nodes.collect(),
            world,
        }
    }

    /// A control plane for each address, which it has now.
    pub(super) fn new(addresses: &[&str]) -> Self {
        Self::with_others(addresses, &[])
    }

    /// The machines with the `others` addresses come last, and have no files yet.
    pub(super) fn with_others(addresses: &[&str], others: &[&str]) -> Self {
        let scene = Self::in_folder(fast_folder(), &[addresses, others].concat());
        let endpoint = if addresses.len() == 1 {
            IN_PLACE[0]
        } else {
            ENDPOINT
        };
        let mut data = Data {
            cluster: OLD_CLUSTER,
            term: 2,
            index: 2,
            objects: objects(endpoint),
            ..Data::default()
        };
        let cas = Cas::made_on(&scene.nodes[0]);
        for (id, node) in (1..).zip(&scene.nodes[..addresses.len()]) {
            let (name, old) = (format!("cp{id}"), format!("10.0.0.{id}"));
            install(node, &name, &old, endpoint, &cas);
            let (peer_url, client_url) =
                (format!("https://{old}:2380"), format!("https://{old}:2379"));
            data.members.insert(
                id,
                Member {
                    name,
                    peer_url,
                    client_url,
                    is_learner: false,
                },
            );
        }
        for (own_id, node) in (1..).zip(&scene.nodes[..addresses.len()]) {
            node.store(&Data {
                own_id,
                ..data.clone()
            });
        }
        scene.boot();
        scene
    }

    /// One control plane, which has moved to 10.0.0.9, and the worker w1, which still dials its old address.
    pub(super) fn with_worker() -> Self {
        let scene = Self::with_others(&["10.0.0.9"], &["10.0.0.20"]);
        let (control_plane, worker) = (&scene.nodes[0], &scene.nodes[1]);
        worker.write("/etc/hostname", "w1");
        for path in [KUBELET_CONF, "/etc/kubernetes/pki/ca.crt"] {
            worker.write(path, control_plane.read(path));
        }
        let mut data = control_plane.data().unwrap();
        data.objects
            .extend(["cp1", "w1"].map(|name| object("Node", "", name, json!({}))));
        control_plane.store(&data);
        scene
    }

    /// The power comes back on all nodes.
    pub(super) fn boot(&self) {
        self.world.changes_left.set(None);
        for node in &self.nodes {
            node.boot();
        }
        self.world.let_members_meet();
    }

    /// A copy of the disks that a power cut left, once the power is back.
    pub(super) fn after_cut(&self, disks: &TempDir) -> Self {
        let addresses: Vec<String> = self.nodes.iter().map(|node| node.address()).collect();
        let scene = Self::in_folder(
            copy_of(disks.path()),
            &Vec::from_iter(addresses.iter().map(String::as_str)),
        );
        scene.boot();
        for node in scene
            .nodes
            .iter()
            .filter(|node| node.at(ETCD_MANIFEST).exists() && !node.is_told_to_join())
        {
            assert!(
                node.data().is_some() && node.log().exists(),
                "etcd would found an empty cluster"
            );
        }
        scene
    }

    /// Does some work, and returns what a power cut would have left before each of its changes, and after the last.
    pub(super) fn cuts_during(&self, work: impl FnOnce()) -> Vec<TempDir> {
        self.world.cuts.replace(Some(Vec::new()));
        work();
        let mut cuts = self.world.cuts.take().unwrap();
        cuts.push(copy_of(self.world.folder.path()));
        cuts
    }

    pub(super) fn all(&self) -> Vec<usize> {
        (0..self.nodes.len()).collect()
    }

    /// Whether every node's kubelet runs and gets through to the API.
    pub(super) fn serves(&self) -> bool {
        self.nodes.iter().all(|node| {
            node.runs("kubelet") && self.world.api_for(node, KUBELET_CONF, None).is_some()
        })
    }

    /// Makes the Endpoints `name` through a node's member of etcd, and says whether that was acknowledged.
    pub(super) fn create(&self, node: usize, name: &str, address: &str) -> bool {
        let (key, mut object) = endpoints(name, address);
        self.world.clock.set(self.world.clock.get() + 1);
        object["metadata"]["creationTimestamp"] =
            humantime::format_rfc3339_seconds(self.world.now())
                .to_string()
                .into();
        let written = self.world.commit(&self.nodes[node], |data| {
            data.objects.insert(key, object);
            Some(())
        });
        written.is_some()
    }

    /// Where these Endpoints lead in a node's data. Empty if it lacks them.
    pub(super) fn leads_to(&self, node: usize, name: &str) -> String {
        let objects = self.nodes[node].data().unwrap_or_default().objects;
        let address = objects
            .get(&format!("endpoints/{name}"))
            .and_then(|object| object["subsets"][0]["addresses"][0]["ip"].as_str());
        address.unwrap_or_default().to_owned()
    }

    pub(super) fn audit(&self, nodes: &[usize], moves: &[GivenMove]) -> Audit<'static> {
        let mut files = Vec::new();
        for node in nodes {
            files.extend(
                self.nodes[*node]
                    .bundle()
                    .into_iter()
                    .map(|(path, bytes)| (format!("m{node}/{path}"), bytes)),
            );
        }
        scanner()
            .examine(Inputs::in_memory("nodes", files), moves.to_vec())
            .unwrap()
    }

    /// As from every node's bundle, without asking etcd.
    pub(super) fn plan(&self, request: &Request) -> Plan {
        let audit = self.audit(&self.all(), &request.moves);
        assert_eq!(audit.clusters.len(), 1);
        Plan::repair(&survey(&audit.clusters[0], request), None).unwrap()
    }

    pub(super) fn repair(&self) -> Repair {
        let (request, plan) = (Request::default(), self.plan(&Request::default()));
        assert_eq!(plan.unproven, None);
        Repair::new(&request, &plan, self.world.now())
    }

    pub(super) fn node_of(&self, part: &NodePart) -> &StandIn {
        self.nodes
            .iter()
            .find(|node| node.read("/etc/hostname") == part.node_name())
            .unwrap_or(&self.nodes[0])
    }

    /// Does one part on its node alone, and carries the handoff folder to the next.
    pub(super) fn take(&self, repair: &Repair, index: usize) -> Result<Ending> {
        let part = &repair.parts[index];
        let node = self.node_of(part);
        let ending = with_executor(node, |executor| {
            if executor
                .status()?
                .last
                .is_none_or(|last| last.repair.plan != repair.plan)
            {
                executor.begin(part.node_name(), repair.clone(), true)?;
            }
            executor.run(part, false)
        })?;
        assert_eq!(ending.broken, []);
        if part.position.hands_off {
            for (path, (_, content)) in node
                .files()
                .iter()
                .filter(|(path, _)| path.starts_with(HANDOFF))
            {
                self.node_of(&repair.parts[index + 1]).write(path, content);
            }
        }
        Ok(ending)
    }

    /// The reason for which a part is refused, with proof that nothing was changed.
    pub(super) fn refusal(&self, repair: &Repair, index: usize) -> RepairError {
        let part = &repair.parts[index];
        let node = self.node_of(part);
        let changes = node.changes.get();
        let rehearsal = with_executor(node, |executor| {
            executor.rehearse(std::slice::from_ref(part), part.position.number, 0)
        });
        assert_eq!(node.changes.get(), changes);
        rehearsal.unwrap_err()
    }
}

pub(super) fn scanner() -> Scanner<'static> {
    Scanner {
        catalogue: &CATALOGUE,
        config: &CONFIG,
        skips_etcd: false,
    }
}

pub(super) fn with_executor<T>(
    node: &StandIn,
    work: impl FnOnce(&Executor) -> Result<T>,
) -> Result<T> {
    let around = Surroundings {
        system: node,
        patience: Duration::ZERO,
        progress: &|_| {},
        is_interrupted: &|| false,
    };
    work(&Executor::new(around, scanner())?)
}
