//! Configuration, ignores, baselines and a team's own rules.

use crate::sandbox::{ETCD, OLD, Run, Sandbox, certificate, kdoctor, text};

const GATE: &str = "node --fail-on warning";

#[test]
fn a_team_gates_baselines_and_is_stopped_by_one_new_address() {
    let sandbox = Sandbox::with("kubeadm/stock");
    assert_eq!(sandbox.scan(GATE).code, 1);
    assert_eq!(
        sandbox
            .scan(&format!("{GATE} --write-baseline known.json"))
            .code,
        0
    );
    let gate = || sandbox.scan(&format!("{GATE} --baseline known.json"));
    assert_eq!((gate().code, gate().findings().len()), (0, 0));

    sandbox.write(ETCD, format!("# moved down\n\n{}", sandbox.read(ETCD)));
    sandbox.write(
        "node/root/etc/kubernetes/pki/apiserver.crt",
        certificate("kube-apiserver", &["10.96.0.1", OLD]).0,
    );
    assert_eq!((gate().code, gate().findings().len()), (0, 0));

    sandbox.write(
        "node/root/etc/default/kubelet",
        format!("KUBELET_EXTRA_ARGS=--node-ip={OLD}\n"),
    );
    assert_eq!(
        (gate().code, gate().substance()),
        (1, vec![format!("kubelet-node-ip fragile cp1 {OLD}")])
    );
    assert!(
        sandbox
            .run(&format!("scan {GATE} --baseline known.json"))
            .stdout
            .contains("in the baseline")
    );
}

#[test]
fn a_known_finding_that_turns_broken_comes_back() {
    let sandbox = Sandbox::with("kubeadm/stock");
    sandbox.scan("node --write-baseline known.json");
    sandbox.replace("node/ip-addr.json", OLD, "192.168.64.3");
    assert_eq!(
        sandbox.scan("node --baseline known.json").lines("broken"),
        sandbox.scan("node").lines("broken")
    );
}

/// Written by the first release. A change to fingerprints would bring every baselined finding back.
#[test]
fn a_baseline_of_format_1_still_hides_its_findings() {
    let sandbox = Sandbox::with("kubeadm/worker-node-ip-stale");
    let run = sandbox
        .copy("formats/baseline-1.json", "known.json")
        .scan("node --baseline known.json");
    assert_eq!(
        (run.code, run.json()["hidden"]["baselined"].as_u64()),
        (0, Some(2))
    );
    let newer = sandbox
        .replace("known.json", "\"format\": 1", "\"format\": 2")
        .scan("node --baseline known.json");
    assert!(newer.code == 2 && newer.stderr.contains("upgrade kdoctor"));
}

#[test]
fn the_configuration_is_found_above_and_changes_levels() {
    let sandbox = Sandbox::with("kubeadm/stock");
    let from_below = || {
        Run::of(kdoctor(&sandbox.path("node/root")).args(["scan", "..", "--fail-on", "warning"]))
            .code
    };
    assert_eq!(from_below(), 1);
    sandbox.write(
        "kdoctor.toml",
        "[addresses]\nstable = ['192.168.64.0/24']\n",
    );
    assert_eq!(from_below(), 0);
    sandbox.write(
        "kdoctor.toml",
        "[rules]\netcd-listen-address = 'error'\nkubelet-api-address = 'off'\n",
    );
    let run = sandbox.scan("node");
    assert_eq!(
        (run.code, run.json()["hidden"]["ignored"].as_u64()),
        (1, Some(1))
    );
}

#[test]
fn a_declared_virtual_ip_is_not_stale() {
    let sandbox = Sandbox::with("kubeadm/stock-repaired");
    sandbox.replace(
        "node/root/etc/kubernetes/manifests/kube-apiserver.yaml",
        "192.168.64.3",
        "192.168.64.100",
    );
    assert_eq!(sandbox.scan("node").code, 1);
    assert_eq!(
        sandbox
            .write("kdoctor.toml", "addresses.virtual = ['192.168.64.100']")
            .scan("node")
            .code,
        0
    );
}

#[test]
fn ignores_are_counted_and_idle_ones_are_named() {
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    let all = sandbox.scan("node").findings().len();
    sandbox.copy("formats/kdoctor-1.toml", "kdoctor.toml");
    sandbox.replace(
        ETCD,
        "    - --listen-peer",
        "    # kdoctor: ignore[etcd-listen-address]\n    - --listen-peer",
    );
    sandbox.replace(
        ETCD,
        "--name=cp1",
        "--name=cp1 # kdoctor: ignore[etcd-listen-address]",
    );
    let run = sandbox.scan("node");
    let hidden = &run.json()["hidden"];
    assert_eq!(hidden["ignored"], 6);
    assert_eq!(
        run.findings().len(),
        all - 7,
        "one more is in the excluded file"
    );
    assert_eq!(
        hidden["unused_ignores"].to_string(),
        format!(r#"["kdoctor.toml:20: 10.9.0.0/16","{ETCD}:27: etcd-listen-address"]"#)
    );
    assert_eq!(run.verdicts(), ["no no no"]);
}

#[test]
fn a_mistake_in_the_configuration_names_its_line_and_the_nearest_word() {
    for (content, expected) in [
        (
            "\n[addresses]\nstabel = []",
            "kdoctor.toml:3: unknown key `stabel`; did you mean `stable`?",
        ),
        (
            "exlude = []",
            "kdoctor.toml:1: unknown key `exlude`; did you mean `exclude`?",
        ),
        (
            "[rules]\netcd-listen-adress = 'off'",
            "kdoctor.toml:2: unknown rule `etcd-listen-adress`; did you mean `etcd-listen-address`?",
        ),
        (
            "[rules]\netcd-listen-address = 'warn'",
            "kdoctor.toml:2: unknown value `warn`; did you mean `warning`?",
        ),
        (
            "\n[[ignore]]\nrule = 'etcd-listen-address'",
            "kdoctor.toml:2: missing field `reason`",
        ),
        (
            "addresses.stable = ['10.0.0']",
            "kdoctor.toml:1: `10.0.0` is not an address or a range",
        ),
    ] {
        let run = Sandbox::with("kubeadm/worker")
            .write("kdoctor.toml", content)
            .scan("node");
        assert_eq!(
            (run.code, run.stderr.trim()),
            (2, &*format!("kdoctor: {expected}"))
        );
    }
}

#[test]
fn a_repository_scan_honours_gitignore_and_locates_from_the_top() {
    let sandbox = Sandbox::new();
    let pinned = "kind: ClusterConfiguration\napiVersion: kubeadm.k8s.io/v1beta4\ncontrolPlaneEndpoint: 10.0.0.5\n";
    sandbox
        .write(".git/HEAD", "")
        .write(".gitignore", "rendered/\n");
    sandbox
        .write("infra/my prod/kubeadm.yaml", pinned)
        .write("infra/rendered/kubeadm.yaml", pinned);
    sandbox.scan(". --write-baseline known.json");
    for (folder, path) in [
        ("", "."),
        ("infra", "."),
        ("infra/my prod", "kubeadm.yaml"),
        ("infra/rendered", "../my prod"),
    ] {
        let scan = |arguments: &[&str]| {
            Run::of(
                kdoctor(&sandbox.path(folder))
                    .args(["scan", path, "--verbose", "--format"])
                    .args(arguments),
            )
        };
        let results = scan(&["sarif"]).json()["runs"][0]["results"].clone();
        assert_eq!(results.as_array().unwrap().len(), 1, "{folder}");
        assert_eq!(
            results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
            "infra/my%20prod/kubeadm.yaml"
        );
        assert_eq!(
            text(&scan(&["gitlab"]).json()[0]["location"]["path"]),
            "infra/my prod/kubeadm.yaml"
        );
        assert!(
            scan(&[
                "json",
                "--baseline",
                sandbox.path("known.json").to_str().unwrap()
            ])
            .findings()
            .is_empty(),
            "{folder}"
        );
    }
}

#[test]
fn a_repository_that_looks_like_a_node_is_still_scanned_whole() {
    for node_file in [
        "etc/kubernetes/manifests/kube-apiserver.yaml",
        "manifests/kube-apiserver.yaml",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(".git/HEAD", "").copy(
            "kubeadm/stock/root/etc/kubernetes/manifests/kube-apiserver.yaml",
            node_file,
        );
        sandbox.write(
            "apps/shop.yaml",
            "apiVersion: v1\nkind: ConfigMap\ndata: {host: 10.4.0.7}\n",
        );
        assert_eq!(
            sandbox.scan(".").lines("unclassified"),
            ["unclassified-address:3"],
            "{node_file}"
        );
    }
}
