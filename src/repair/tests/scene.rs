//! Clusters of stand-in nodes, made from a captured node with new certificates, and an operator who repairs them.

use std::cell::RefCell;
use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::programs::{OLD_CLUSTER, World};
use super::stand_in::{StandIn, fast_folder};
use crate::audit::{self, Config, Options};
use crate::repair::context::Surroundings;
use crate::repair::error::{RepairError, Result};
use crate::repair::execute::executor::Executor;
use crate::repair::execute::rescan::Scanner;
use crate::repair::execute::run::Ending;
use crate::repair::host::disk::Disk;
use crate::repair::{Answers, HANDOFF, NodePart, Plan, RepairInput, survey};
use crate::rules::{Catalogue, Examples};
use crate::syntax::etcd::written;
use crate::syntax::x509;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/kubeadm/stock/root");
pub(super) const PKI: &str = "/etc/kubernetes/pki";
pub(super) const DATABASE: &str = "/var/lib/etcd/member/snap/db";
pub(super) const LOG: &str = "/var/lib/etcd/member/wal/0-0.wal";

static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| Catalogue::load(&[], Examples::Skipped).unwrap());

static CONFIG: LazyLock<Config> = LazyLock::new(Config::default);

/// cp1 was 10.0.0.1, cp2 was 10.0.0.2, and so on.
pub(super) struct Scene {
    folder: TempDir,
    pub(super) nodes: Vec<StandIn>,
    pub(super) world: Rc<RefCell<World>>,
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

fn install(node: &StandIn, name: &str, old: &str, endpoint: &str) {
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
            node.write(&path, text.replace("=cp1", &format!("={name}")));
        }
    }
    node.write("/etc/hostname", name);
    node.write(
        &format!("{PKI}/sa.pub"),
        fs::read(format!("{SAMPLE}{PKI}/sa.pub")).unwrap(),
    );
    fs::write(
        node.folder.join("bundle.json"),
        json!({"format": 1, "listed": [PKI]}).to_string(),
    )
    .unwrap();
    issue(
        node,
        "apiserver",
        &[name, "extra.example", endpoint, old],
        &make_ca(node, "ca"),
    );
    let ca = make_ca(node, "etcd/ca");
    for stem in ["etcd/server", "etcd/peer"] {
        issue(node, stem, &[name, "127.0.0.1", old], &ca);
    }
    node.write(DATABASE, format!("the database of {name}"));
    node.write(LOG, written::log(OLD_CLUSTER, &[1, 1]));
}

fn configmap(namespace: &str, name: &str, key: &str, text: String) -> (String, Value) {
    let metadata = json!({"namespace": namespace, "name": name, "uid": name});
    (
        name.to_owned(),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {key: text}}),
    )
}

impl Scene {
    /// A control plane for each address, which it has now.
    pub(super) fn new(addresses: &[&str]) -> Self {
        let folder = fast_folder();
        let endpoint = if addresses.len() == 1 {
            "10.0.0.1"
        } else {
            "api.example"
        };
        let kubeconfig =
            format!("kind: Config\nclusters:\n- cluster:\n    server: https://{endpoint}:6443\n");
        let settings = format!(
            "kind: ClusterConfiguration\ncontrolPlaneEndpoint: {endpoint}:6443\napiServer:\n  extraArgs:\n  \
             - {{name: service-account-issuer, value: 'https://{endpoint}:6443'}}\n"
        );
        let configmaps = [
            configmap(
                "kube-system",
                "kube-proxy",
                "kubeconfig.conf",
                kubeconfig.clone(),
            ),
            configmap("kube-public", "cluster-info", "kubeconfig", kubeconfig),
            configmap(
                "kube-system",
                "kubeadm-config",
                "ClusterConfiguration",
                settings,
            ),
        ];
        let world = Rc::new(RefCell::new(World {
            configmaps: configmaps.into(),
            ..World::default()
        }));
        let mut nodes = Vec::new();
        for (id, address) in (1..).zip(addresses) {
            let (name, old) = (format!("cp{id}"), format!("10.0.0.{id}"));
            let node = StandIn::new(folder.path().join(&name), address, world.clone());
            install(
                &node,
                &name,
                &old,
                if addresses.len() == 1 { &old } else { endpoint },
            );
            node.boot();
            nodes.push(node);
            world
                .borrow_mut()
                .members
                .insert(id, (name, format!("https://{old}:2380")));
        }
        Self {
            folder,
            nodes,
            world,
        }
    }

    /// As from every node's bundle. `clusters` has the etcd cluster whose data each node holds.
    pub(super) fn input(&self, clusters: &[u64]) -> RepairInput {
        let bundles = tempfile::tempdir_in(self.folder.path()).unwrap();
        let world = self.world.borrow();
        let members = world
            .members
            .iter()
            .map(|(id, (name, url))| json!({"ID": id, "name": name, "peerURLs": [url]}));
        let members: Vec<Value> = members.collect();
        for ((id, node), cluster) in (1..).zip(&self.nodes).zip(clusters) {
            let bundle = StandIn::new(
                bundles.path().join(format!("cp{id}")),
                &node.address.borrow(),
                self.world.clone(),
            );
            fs::copy(
                node.folder.join("bundle.json"),
                bundle.folder.join("bundle.json"),
            )
            .unwrap();
            for (path, (_, content)) in node.files() {
                if path.ends_with("/member/snap/db") {
                    let data = json!({
                        "revision": cluster * 1000, "members": members, "exact": true, "own_id": id,
                        "cluster_id": cluster, "objects": [], "unreadable": [],
                    });
                    bundle.write(&format!("{path}.kdoctor.json"), data.to_string());
                } else if !path.starts_with(HANDOFF) {
                    bundle.write(&path, content);
                }
            }
        }
        let options = Options {
            paths: vec![bundles.path().into()],
            ..Options::default()
        };
        let audit = audit::run(&options, &CATALOGUE, &Config::default()).unwrap();
        assert_eq!(audit.clusters.len(), 1);
        survey(&audit.clusters[0], &Answers::default())
    }

    /// Each as it would travel to its node.
    pub(super) fn parts_with(&self, clusters: &[u64]) -> Vec<NodePart> {
        let plan = Plan::repair(&self.input(clusters), None).unwrap();
        assert_eq!(plan.unproven, None);
        plan.parts
            .iter()
            .map(|part| serde_json::from_slice(&serde_json::to_vec(part).unwrap()).unwrap())
            .collect()
    }

    pub(super) fn parts(&self) -> Vec<NodePart> {
        self.parts_with(&[OLD_CLUSTER; 3])
    }

    pub(super) fn node_of(&self, part: &NodePart) -> &StandIn {
        self.nodes
            .iter()
            .find(|node| node.folder.ends_with(&part.node.info.name))
            .unwrap()
    }

    /// Takes a part, and carries the handoff folder to the next node.
    pub(super) fn take(&self, part: &NodePart) -> Result<Ending> {
        let node = self.node_of(part);
        let ending = with_executor(node, |executor| executor.run(executor.prepare(part)?))?;
        assert_eq!(ending.broken, []);
        let next = self.nodes.iter().filter(|next| {
            part.position
                .next
                .as_ref()
                .is_some_and(|name| next.folder.ends_with(name))
        });
        for next in next {
            for (path, (_, content)) in node
                .files()
                .iter()
                .filter(|(path, _)| Path::new(path).starts_with(HANDOFF))
            {
                Disk(next).write(path, content).unwrap();
            }
        }
        Ok(ending)
    }

    /// The reason for which a part is refused, with proof that nothing was changed.
    pub(super) fn refusal(&self, part: &NodePart) -> RepairError {
        let node = self.node_of(part);
        let (files, changes) = (node.files(), node.changes.get());
        let refusal = with_executor(node, |executor| executor.prepare(part).map(drop)).unwrap_err();
        assert!(
            node.files() == files && node.changes.get() == changes,
            "{refusal}"
        );
        refusal
    }
}

pub(super) fn surroundings(node: &StandIn) -> Surroundings<'_> {
    Surroundings {
        system: node,
        patience: Duration::ZERO,
        progress: &|_| {},
    }
}

pub(super) fn scanner() -> Scanner<'static> {
    Scanner {
        catalogue: &CATALOGUE,
        config: &CONFIG,
        skips_etcd: true,
    }
}

pub(super) fn with_executor<T>(
    node: &StandIn,
    work: impl FnOnce(&Executor) -> Result<T>,
) -> Result<T> {
    work(&Executor::new(surroundings(node), scanner())?)
}

pub(super) fn undo(node: &StandIn) -> Result<()> {
    with_executor(node, |executor| executor.undo(executor.prepare_undo()?))
}
