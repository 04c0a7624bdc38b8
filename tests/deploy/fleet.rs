//! The fleet's script against a stand-in kubectl, and the limits of its manifest.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::{KDOCTOR, bash, exits, project, read, sample, yaml};

const READY: &str = "true||";
/// The control plane that the sample worker joined.
const HEALTHY: &str = "stock-repaired";

struct Cluster(TempDir);

impl Cluster {
    /// The control plane `cp1` gives this sample. The worker `w1` has a pod in this state, or none.
    fn new(control_plane: &str, worker: Option<&str>) -> Self {
        let cluster = Self(TempDir::new().unwrap());
        let worker = worker.map_or(String::new(), |state| format!("w1|pod-w1|{state}\n"));
        fs::write(cluster.file("nodes"), "cp1\nw1\n").unwrap();
        fs::write(
            cluster.file("pods"),
            format!("cp1|pod-cp1|{READY}\n{worker}"),
        )
        .unwrap();
        for (pod, of) in [("pod-cp1", control_plane), ("pod-w1", "worker")] {
            let mut tar = Command::new("tar");
            assert!(
                tar.arg("-czf")
                    .arg(cluster.file(pod))
                    .arg("-C")
                    .arg(sample(of))
                    .arg(".")
                    .status()
                    .unwrap()
                    .success()
            );
        }
        cluster
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn scan(&self, flags: &[&str]) -> Output {
        let mut command = bash(self.0.path());
        command
            .env("CLUSTER", self.0.path())
            .env("KDOCTOR", KDOCTOR);
        // Only a node that never gets ready needs a short wait; elsewhere it could cut a slow transfer.
        if !read(self.file("pods")).contains("w1") {
            command.env("KDOCTOR_FLEET_TIMEOUT", "5");
        }
        command
            .arg(project("deploy/fleet/scan.sh"))
            .args(["registry.example/k:1", "bundles"])
            .args(flags);
        command.output().unwrap()
    }

    fn was_cleaned_up(&self) -> bool {
        read(self.file("calls"))
            .matches("delete namespace kdoctor-test")
            .count()
            == 1
    }
}

#[test]
fn every_bundle_is_scanned_even_where_git_ignores_it() {
    let cluster = Cluster::new(HEALTHY, Some(READY));
    fs::create_dir(cluster.file(".git")).unwrap();
    fs::write(cluster.file(".gitignore"), "*.tar.gz\n").unwrap();
    let output = cluster.scan(&["--format", "json"]);
    assert!(exits(&output, 0).contains("2 of 2 nodes gave a bundle"));

    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    for node in ["cp1", "w1"] {
        assert!(
            report["findings"]
                .as_array()
                .unwrap()
                .iter()
                .any(|finding| finding["node"] == node),
            "{node}"
        );
    }
    assert_eq!(
        read(cluster.file("created"))
            .matches("image: \"registry.example/k:1\"")
            .count(),
        2
    );
    assert!(cluster.was_cleaned_up());
}

#[test]
fn findings_exit_1() {
    exits(&Cluster::new("stock-moved", Some(READY)).scan(&[]), 1);
}

#[test]
fn a_node_without_a_bundle_is_named_and_the_rest_is_scanned() {
    let cases = [
        (None, "no pod"),
        (
            Some("false|Error|CrashLoopBackOff"),
            "collect failed: kdoctor: not read",
        ),
    ];
    for (state, reason) in cases {
        let cluster = Cluster::new(HEALTHY, state);
        let output = cluster.scan(&["--fail-on", "never"]);
        let stderr = exits(&output, 2);
        assert!(
            stderr.contains("no bundle from w1: ") && stderr.contains(reason),
            "{stderr}"
        );
        assert!(String::from_utf8_lossy(&output.stdout).contains("cp1"));
        assert!(cluster.was_cleaned_up());
    }
}

#[test]
fn a_stream_that_is_cut_short_is_no_bundle() {
    for kept in [0, 100] {
        let cluster = Cluster::new(HEALTHY, Some(READY));
        fs::File::options()
            .write(true)
            .open(cluster.file("pod-w1"))
            .unwrap()
            .set_len(kept)
            .unwrap();
        assert!(exits(&cluster.scan(&[]), 2).contains("no bundle from w1: the transfer failed"));
        assert_eq!(fs::read_dir(cluster.file("bundles")).unwrap().count(), 1);
    }
}

#[test]
fn a_refused_daemonset_leaves_no_namespace() {
    let cluster = Cluster::new(HEALTHY, Some(READY));
    fs::write(cluster.file("forbidden"), "").unwrap();
    assert!(exits(&cluster.scan(&[]), 2).contains("cannot create the DaemonSet"));
    assert!(cluster.was_cleaned_up());
}

#[test]
fn an_earlier_run_is_not_mixed_in() {
    let cluster = Cluster::new(HEALTHY, Some(READY));
    exits(&cluster.scan(&[]), 0);
    assert!(exits(&cluster.scan(&[]), 2).contains("bundles is not empty"));
}

#[test]
fn only_the_collector_sees_the_host_and_only_to_read() {
    let pod = &yaml("deploy/fleet/daemonset.yaml")["spec"]["template"]["spec"];
    let (collect, hold) = (&pod["initContainers"][0], &pod["containers"][0]);
    let host = |container: &serde_yaml::Value| {
        container["volumeMounts"]
            .as_sequence()
            .unwrap()
            .iter()
            .find(|mount| mount["name"] == "host")
            .cloned()
    };
    assert_eq!(host(collect).unwrap()["readOnly"], true);
    assert_eq!(host(hold), None);
    let capabilities = |container: &serde_yaml::Value| {
        serde_json::to_string(&container["securityContext"]["capabilities"]).unwrap()
    };
    assert_eq!(
        capabilities(collect),
        r#"{"drop":["ALL"],"add":["DAC_READ_SEARCH"]}"#
    );
    assert_eq!(capabilities(hold), r#"{"drop":["ALL"]}"#);
    assert_eq!(pod["automountServiceAccountToken"], false);
}
