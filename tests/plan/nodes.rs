//! Copies of captured nodes, which a test changes and then plans for.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;

use serde_json::json;
use tempfile::TempDir;

pub(crate) const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/kubeadm");

/// A folder of bundles.
pub(crate) struct Nodes(TempDir);

impl Nodes {
    pub(crate) fn in_folder(folder: TempDir) -> Self {
        Self(folder)
    }

    /// One bundle, called `node`.
    pub(crate) fn sample(name: &str) -> Self {
        let nodes = Self(tempfile::tempdir().unwrap());
        nodes.copy(name, "node", |_, text| Some(text));
        nodes
    }

    /// cp1 to cp3, built on 10.0.0.1 to 10.0.0.3, with the addresses that they have now.
    pub(crate) fn three_members(now: [&str; 3]) -> Self {
        let nodes = Self(tempfile::tempdir().unwrap());
        let mut members = Vec::new();
        for (number, address) in (1..).zip(now) {
            let (name, old) = (format!("cp{number}"), format!("10.0.0.{number}"));
            nodes.copy("stock", &name, |path, text| {
                let is_cp1s = [
                    ".pem",
                    "apiserver.crt",
                    "server.crt",
                    "peer.crt",
                    "cluster.yaml",
                    "kubeadm-config.yaml",
                ];
                let is_endpoint = ["admin.conf", ".kube/config"]
                    .iter()
                    .any(|end| path.ends_with(end));
                let text = text.replace(
                    "192.168.64.2",
                    if is_endpoint { "api.example" } else { &old },
                );
                let text = if path.ends_with(".yaml") || path.ends_with("hostname") {
                    text.replace("cp1", &name)
                } else {
                    text
                };
                (!is_cp1s.iter().any(|end| path.ends_with(end))).then_some(text)
            });
            nodes.give(&name, &[address]);
            nodes.write(
                &format!("{name}/bundle.json"),
                r#"{"format": 1, "listed": ["/etc/kubernetes/manifests"]}"#,
            );
            members.push(
                json!({"ID": number, "name": name, "peerURLs": [format!("https://{old}:2380")]}),
            );
        }
        nodes.write(
            "members.json",
            &json!({"header": {"cluster_id": 1}, "members": members}).to_string(),
        );
        nodes
    }

    fn copy(&self, sample: &str, bundle: &str, change: impl Fn(&str, String) -> Option<String>) {
        let top = Path::new(SAMPLES).join(sample);
        for entry in walkdir::WalkDir::new(&top)
            .into_iter()
            .map(Result::unwrap)
            .filter(|entry| entry.path().is_file())
        {
            let path = entry.path().strip_prefix(&top).unwrap().to_str().unwrap();
            if let Some(text) = change(path, fs::read_to_string(entry.path()).unwrap()) {
                self.write(&format!("{bundle}/{path}"), &text);
            }
        }
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub(crate) fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    pub(crate) fn edit(&self, path: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.path(path)).unwrap();
        assert!(text.contains(from), "{path} has no {from}");
        self.write(path, &text.replace(from, to));
    }

    pub(crate) fn give(&self, bundle: &str, addresses: &[&str]) {
        let entry = |address| json!({"family": "inet", "local": address, "prefixlen": 24, "scope": "global"});
        let entries: Vec<_> = addresses.iter().map(entry).collect();
        self.write(
            &format!("{bundle}/ip-addr.json"),
            &json!([{"ifname": "eth0", "addr_info": entries}]).to_string(),
        );
    }

    fn run(&self, arguments: &[&str], code: i32) -> Output {
        let mut command = assert_cmd::cargo::cargo_bin_cmd!("kdoctor");
        command
            .current_dir(&self.0)
            .env("NO_COLOR", "1")
            .args(["plan", "."])
            .args(arguments);
        command.assert().code(code).get_output().clone()
    }

    pub(crate) fn plan(&self, arguments: &[&str]) -> String {
        String::from_utf8(self.run(arguments, 0).stdout).unwrap()
    }

    pub(crate) fn refusal(&self, arguments: &[&str]) -> String {
        String::from_utf8(self.run(arguments, 2).stderr).unwrap()
    }

    /// The nodes that have a turn, in order.
    pub(crate) fn order(&self, arguments: &[&str]) -> Vec<String> {
        let plan = self.plan(arguments);
        let nodes = plan
            .lines()
            .filter_map(|line| line.strip_prefix("On ")?.strip_suffix(", as root:"));
        nodes.map(str::to_owned).collect()
    }

    /// Whether the plan has steps that `kdoctor repair` would run.
    pub(crate) fn is_repairable(&self) -> bool {
        let plan = self.plan(&[]);
        plan.contains("`sudo kdoctor repair") || plan.contains("`kdoctor repair` does only")
    }

    /// Gives a node of `three_members` the data of an etcd cluster that has these members, in place of members.json.
    pub(crate) fn give_data(&self, number: u64, cluster: u64, members: &[u64], revision: u64) {
        fs::remove_file(self.path("members.json")).ok();
        let member = |id: &u64| json!({"ID": id, "name": format!("cp{id}"), "peerURLs": [format!("https://10.0.0.{id}:2380")]});
        let data = json!({
            "revision": revision, "members": members.iter().map(member).collect::<Vec<_>>(), "exact": true,
            "own_id": number, "cluster_id": cluster, "objects": [], "unreadable": [],
        });
        self.write(
            &format!("cp{number}/root/var/lib/etcd/member/snap/db.kdoctor.json"),
            &data.to_string(),
        );
    }

    /// The JSON report of a scan, or its SARIF.
    pub(crate) fn scan(&self, format: &str, arguments: &[&str]) -> serde_json::Value {
        let mut command = assert_cmd::cargo::cargo_bin_cmd!("kdoctor");
        command
            .current_dir(&self.0)
            .args(["scan", ".", "--format", format])
            .args(arguments);
        serde_json::from_slice(&command.output().unwrap().stdout).unwrap()
    }
}
