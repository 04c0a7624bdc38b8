//! Runs the real binary on a healthy and a moved sample of each distribution, in `testdata/distributions/`.
//!
//! These samples have no case files. What each must report is written here, as `rule file:line`.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("testdata/distributions")
        .join(name)
}

struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

/// The arguments are split at spaces.
fn kdoctor(folder: &Path, arguments: &str) -> Outcome {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_kdoctor"));
    command
        .current_dir(folder)
        .args(arguments.split_whitespace());
    let output = command.output().unwrap();
    Outcome {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// Collects the folder `root` into the folder `bundle` beside it.
#[track_caller]
fn collect(node: &Path, facts: &str) {
    let outcome = kdoctor(node, &format!("collect bundle --root root {facts}"));
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
}

/// The JSON report of a scan.
struct Report(Value);

impl Report {
    /// Also checks that the exit code agrees with the findings.
    fn of(folder: &Path, arguments: &str) -> Self {
        let outcome = kdoctor(folder, &format!("scan --format json {arguments}"));
        let report = Self(serde_json::from_str(&outcome.stdout).expect(&outcome.stderr));
        let has_errors = !report.with("level", "error").is_empty();
        assert_eq!(outcome.code, i32::from(has_errors), "{}", outcome.stderr);
        report
    }

    fn findings(&self) -> &[Value] {
        self.0["findings"].as_array().unwrap()
    }

    /// `rule file:line` of each finding that has this value, sorted.
    fn with(&self, key: &str, value: &str) -> Vec<String> {
        let mut found = Vec::new();
        for finding in self.findings() {
            if finding[key] == value {
                let rule = finding["rule"].as_str().unwrap();
                let place = &finding["locations"][0];
                let file = place["path"].as_str().unwrap().rsplit('/').next().unwrap();
                found.push(format!("{rule} {file}:{}", place["line"]));
            }
        }
        found.sort();
        found
    }

    fn restart(&self) -> &str {
        self.0["verdicts"][0]["restart"].as_str().unwrap()
    }
}

fn write(folder: &Path, path: &str, text: &str) {
    fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
    fs::write(folder.join(path), text).unwrap();
}

fn copy(name: &str) -> TempDir {
    let from = sample(name);
    let to = TempDir::new().unwrap();
    for entry in walkdir::WalkDir::new(&from).into_iter().map(Result::unwrap) {
        let target = to.path().join(entry.path().strip_prefix(&from).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir_all(target).unwrap();
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
    to
}

/// The healthy sample has no error and no address that rules do not know; the moved one has exactly these errors.
#[track_caller]
fn check(distribution: &str, errors: &[&str]) -> Report {
    let healthy = Report::of(&sample(&format!("{distribution}-healthy")), ".");
    assert_eq!(healthy.with("level", "error"), [""; 0]);
    assert_eq!(healthy.with("state", "unclassified"), [""; 0]);
    assert!(!healthy.with("state", "fragile").is_empty());
    let moved = Report::of(&sample(&format!("{distribution}-moved")), ".");
    assert_eq!(moved.with("level", "error"), errors);
    moved
}

#[test]
fn k3s() {
    let errors = [
        "etcd-listen-address 50-network.yaml:5",
        "k3s-advertise-address k3s.service:9",
        "k3s-etcd-peer-url db:1",
        "k3s-node-ip 50-network.yaml:1",
    ];
    let harmless = check("k3s", &errors).with("state", "harmless");
    assert!(
        harmless.contains(&"kubelet-serving-certificate serving-kubelet.crt:1".into()),
        "{harmless:?}"
    );
}

#[test]
fn rke2() {
    check("rke2", &["k3s-agent-server-address config.yaml:1"]);
}

#[test]
fn minikube() {
    let errors = [
        "apiserver-advertise-address kube-apiserver.yaml:13",
        "etcd-listen-address etcd.yaml:14",
        "etcd-listen-address etcd.yaml:15",
        "hosts-entry-address hosts:4",
        "kubelet-node-ip 10-kubeadm.conf:3",
    ];
    for finding in check("minikube", &errors).findings() {
        if finding["level"] == "error" {
            let fix = finding["fix"].as_str().unwrap();
            assert!(fix.contains("minikube start"), "{finding}");
        }
    }
}

#[test]
fn microk8s() {
    let errors = [
        "dqlite-listen-address info.yaml:1",
        "dqlite-member-address cluster.yaml:1",
        "kubelet-node-ip kubelet:4",
    ];
    check("microk8s", &errors);
}

#[test]
fn k0s() {
    let errors = [
        "k0s-api-address k0s.yaml:7",
        "k0s-etcd-peer-address k0s.yaml:24",
        "kubelet-node-ip k0scontroller.service:2",
    ];
    check("k0s", &errors);
}

#[test]
fn talos() {
    check(
        "talos",
        &[
            "talos-subnet-filter controlplane.yaml:29",
            "talos-subnet-filter controlplane.yaml:9",
        ],
    );
}

#[test]
fn cluster_api() {
    let errors = [
        "cluster-api-etcd-endpoints cluster.yaml:31",
        "cluster-api-etcd-endpoints cluster.yaml:32",
        "cluster-api-etcd-endpoints cluster.yaml:33",
    ];
    check("cluster-api", &errors);
}

#[test]
fn keepalived_and_haproxy() {
    check(
        "keepalived",
        &[
            "balancer-listen-address haproxy.cfg:13",
            "keepalived-source-address keepalived.conf:6",
        ],
    );
}

#[test]
fn add_ons() {
    let warnings = check("add-ons", &["volume-node-name objects.yaml:73"]).with("level", "warning");
    let expected = [
        "address-pool-covers-node objects.yaml:23",
        "calico-node-address-kept nodes.yaml:28",
        "volume-server-address objects.yaml:56",
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn a_verdict_is_yes_only_when_the_unit_and_the_datastore_were_read() {
    assert_eq!(Report::of(&sample("k3s-healthy"), ".").restart(), "yes");
    for lost in [
        "etc/systemd/system/k3s.service",
        "var/lib/rancher/k3s/server/db/etcd/member/snap/db",
    ] {
        let node = copy("k3s-healthy");
        fs::remove_file(node.path().join("root").join(lost)).unwrap();
        assert_eq!(Report::of(node.path(), ".").restart(), "unknown", "{lost}");
    }
    for name in ["rke2", "microk8s", "k0s", "talos", "cluster-api"] {
        assert_eq!(
            Report::of(&sample(&format!("{name}-healthy")), ".").restart(),
            "unknown",
            "{name}"
        );
    }
}

#[test]
fn a_lone_file_is_judged_as_its_nodes() {
    for (file, error) in [
        (
            "k3s-moved/root/etc/rancher/k3s/config.yaml",
            "k3s-node-ip config.yaml:2",
        ),
        (
            "k3s-moved/root/etc/systemd/system/k3s.service",
            "k3s-advertise-address k3s.service:9",
        ),
        (
            "k0s-moved/root/etc/k0s/k0s.yaml",
            "k0s-etcd-peer-address k0s.yaml:24",
        ),
        (
            "keepalived-moved/root/etc/keepalived/keepalived.conf",
            "keepalived-source-address keepalived.conf:6",
        ),
        (
            "keepalived-moved/root/etc/haproxy/haproxy.cfg",
            "balancer-listen-address haproxy.cfg:13",
        ),
        (
            "talos-moved/exports/controlplane.yaml",
            "talos-subnet-filter controlplane.yaml:9",
        ),
        (
            "microk8s-moved/root/var/snap/microk8s/current/var/kubernetes/backend/info.yaml",
            "dqlite-listen-address info.yaml:1",
        ),
    ] {
        let alone = Report::of(&sample(""), file);
        assert!(
            alone.with("state", "fragile").contains(&error.into()),
            "{file}"
        );
        assert_eq!(alone.restart(), "unknown", "{file}");
        let moved = Report::of(&sample(""), &format!("{file} --address 192.168.20.57/24"));
        assert!(
            moved.with("level", "error").contains(&error.into()),
            "{file}"
        );
    }
}

/// Files of a k3s node, by their path below its root. Every secret in them is the word HUSH.
const FILES_WITH_SECRETS: &[(&str, &str)] = &[
    (
        "etc/rancher/k3s/config.yaml.d/90-secrets.yaml",
        "token: HUSH\ndatastore-endpoint: mysql://a:HUSH@tcp(10.9.0.1:3306)/k\n",
    ),
    (
        "etc/systemd/system/k3s.service.env",
        "K3S_TOKEN='HUSH'\nHTTPS_PROXY=http://a:HUSH@10.9.0.2:3128\n",
    ),
    (
        "etc/rancher/k3s/registries.yaml",
        "mirrors: {a: {endpoint: ['http://10.9.0.3']}}\nconfigs: {a: {auth: {password: HUSH}}}\n",
    ),
    (
        "etc/keepalived/keepalived.conf",
        "vrrp_instance a { authentication { auth_pass HUSH } unicast_peer { 10.9.0.4 } }\n",
    ),
    (
        "etc/environment",
        "ANYTHING=HUSH\nhttps_proxy=http://10.9.0.2:3128\n",
    ),
    (
        "etc/fstab",
        "//nas/a /a cifs user=a,x=HUSH 0 0\n10.9.0.5:/b /b nfs defaults 0 0\n",
    ),
    (
        "etc/containerd/certs.d/a/hosts.toml",
        "[host.\"http://10.9.0.3\".header]\nauthorization = [\"Basic HUSH\"]\n",
    ),
    (
        "var/lib/rancher/k3s/server/manifests/a.yaml",
        "kind: Secret\nstringData: {a: HUSH}\n",
    ),
    ("var/lib/rancher/k3s/server/token", "HUSH\n"),
    ("etc/rancher/node/password", "HUSH\n"),
];

const NODE_FACTS: &str = "--address 10.0.0.9/24 --hostname node";

#[track_caller]
fn collect_and_compare_findings(node: &Path) {
    collect(node, NODE_FACTS);
    let root = Report::of(node, &format!("root {NODE_FACTS}"));
    let bundle = Report::of(node, "bundle");
    assert!(!root.findings().is_empty());
    for state in ["broken", "fragile", "harmless", "unclassified"] {
        assert_eq!(root.with("state", state), bundle.with("state", state));
    }
}

#[test]
fn a_bundle_has_the_nodes_findings() {
    for name in ["k3s", "rke2", "minikube", "microk8s", "k0s", "keepalived"] {
        collect_and_compare_findings(copy(&format!("{name}-moved")).path());
    }
}

#[test]
fn no_bundle_or_report_has_the_nodes_secrets() {
    let node = copy("k3s-moved");
    for (path, text) in FILES_WITH_SECRETS {
        write(&node.path().join("root"), path, text);
    }
    collect_and_compare_findings(node.path());
    for entry in walkdir::WalkDir::new(node.path().join("bundle")) {
        let path = entry.unwrap().into_path();
        if path.is_file() {
            let bytes = fs::read(&path).unwrap();
            assert!(
                !String::from_utf8_lossy(&bytes).contains("HUSH"),
                "{path:?}"
            );
        }
    }
    for format in ["human --verbose", "json", "sarif"] {
        let outcome = kdoctor(
            node.path(),
            &format!("scan root {NODE_FACTS} --format {format}"),
        );
        let output = outcome.stdout + &outcome.stderr;
        assert!(!output.contains("HUSH"), "{output}");
    }
}

#[cfg(unix)]
#[test]
fn of_two_installed_units_the_enabled_one_counts() {
    let node = copy("rke2-moved");
    let root = node.path().join("root");
    for role in ["server", "agent"] {
        let unit = format!("[Service]\nExecStart=/usr/local/bin/rke2 {role}\n");
        write(
            &root,
            &format!("usr/local/lib/systemd/system/rke2-{role}.service"),
            &unit,
        );
    }
    let wants = root.join("etc/systemd/system/multi-user.target.wants");
    fs::create_dir_all(&wants).unwrap();
    std::os::unix::fs::symlink(
        "/usr/local/lib/systemd/system/rke2-agent.service",
        wants.join("rke2-agent.service"),
    )
    .unwrap();
    collect(node.path(), "--address 10.30.0.21/24");
    for input in ["root", "bundle"] {
        let report = Report::of(
            node.path(),
            &format!("{input} --move 10.30.0.11=10.30.0.64"),
        );
        assert_eq!(
            report.with("level", "error"),
            ["k3s-agent-server-address config.yaml:1"],
            "{input}"
        );
    }
}

/// One application's objects, with `NUMBER` where each application differs.
const APPLICATION: &str = "
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: aNUMBER}, data: {db: '10.7.0.NUMBER:5432'}}
---
{apiVersion: v1, kind: Endpoints, metadata: {name: aNUMBER}, subsets: [{addresses: [{ip: 10.7.0.NUMBER}]}]}
---
{apiVersion: v1, kind: Service, metadata: {name: aNUMBER}, status: {loadBalancer: {ingress: [{ip: 10.8.0.NUMBER}]}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: aNUMBER}
spec: {egress: [{to: [{ipBlock: {cidr: 10.7.0.NUMBER/32}}]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: aNUMBER}
spec: {template: {spec: {containers: [{env: [{name: HTTPS_PROXY, value: 'http://10.7.1.1:3128'}]}]}}}
";

#[test]
fn an_applications_own_addresses_are_notes_at_most() {
    let folder = TempDir::new().unwrap();
    let objects: String = (1..=50)
        .map(|number| APPLICATION.replace("NUMBER", &number.to_string()))
        .collect();
    write(folder.path(), "all.yaml", &objects);
    fs::copy(
        sample("add-ons-healthy/exports/nodes.yaml"),
        folder.path().join("nodes.yaml"),
    )
    .unwrap();
    let report = Report::of(folder.path(), ".");
    assert_eq!(report.with("level", "note").len(), 200);
    assert_eq!(report.findings().len(), 200);
}

/// What `ip -json address` prints on a node with this one address.
fn ip_addr_json(ip: &str) -> String {
    format!(r#"[{{"ifname": "eth0", "addr_info": [{{"local": "{ip}", "prefixlen": 24}}]}}]"#)
}

#[test]
fn a_scanned_server_shows_that_its_agents_dial_an_old_address() {
    let cluster = TempDir::new().unwrap();
    let folder = cluster.path();
    write(folder, "server/ip-addr.json", &ip_addr_json("10.0.0.9"));
    write(
        folder,
        "server/root/etc/systemd/system/k3s.service",
        "[Service]\nExecStart=k3s server\n",
    );
    write(folder, "agent/ip-addr.json", &ip_addr_json("10.0.0.20"));
    write(
        folder,
        "agent/root/etc/rancher/k3s/config.yaml",
        "server: https://10.0.0.5:6443\n",
    );
    for (cached, errors) in [
        ("'10.0.0.5:6443'", 1),
        ("'10.0.0.9:6443'", 0),
        ("'10.0.0.5:6443', '10.0.0.6:6443'", 0),
    ] {
        let cache = "agent/root/var/lib/rancher/k3s/agent/etc/k3s-agent-load-balancer.json";
        write(folder, cache, &format!("ServerAddresses: [{cached}]\n"));
        assert_eq!(
            Report::of(folder, ".").with("level", "error").len(),
            errors,
            "{cached}"
        );
    }
}

#[test]
fn a_plan_for_k3s_knows_its_member_and_does_not_refer_to_itself() {
    let sample = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/testdata/distributions/k3s-moved"
    );
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_kdoctor"))
        .args(["plan", sample])
        .output()
        .unwrap();
    let plan = String::from_utf8_lossy(&output.stdout);
    assert!(
        plan.contains("--peer-urls=https://192.168.20.57:2380")
            && !plan.contains("no files from")
            && !plan.contains("`kdoctor plan`"),
        "{plan}"
    );
}
