//! `--kubectl` against the stand-in in `bin/`: what is fetched follows from the rules, and every gap is named.

use crate::sandbox::{Run, Sandbox, text};

/// Each resource's plural, API version and kind.
const SERVED: [(&str, &str, &str); 14] = [
    ("configmaps", "v1", "ConfigMap"),
    ("events", "v1", "Event"),
    ("nodes", "v1", "Node"),
    ("persistentvolumes", "v1", "PersistentVolume"),
    ("pods", "v1", "Pod"),
    ("secrets", "v1", "Secret"),
    ("jobs", "batch/v1", "Job"),
    ("ingresses", "networking.k8s.io/v1", "Ingress"),
    ("bgppeers", "metallb.io/v1beta2", "BGPPeer"),
    ("nodes", "longhorn.io/v1beta2", "Node"),
    ("settings", "longhorn.io/v1beta2", "Setting"),
    ("settings", "management.example.test/v3", "Setting"),
    (
        "vsphereclusters",
        "infrastructure.cluster.x-k8s.io/v1beta1",
        "VSphereCluster",
    ),
    ("widgets", "example.test/v1", "Widget"),
];

const INGRESSES: &str = "ingresses.networking.k8s.io";

/// A healthy node whose own export stays beside it, and a cluster with one pinned Ingress and one BGP peer.
fn cluster() -> Sandbox {
    let sandbox = Sandbox::with("kubeadm/stock");
    let mut table = "NAME SHORTNAMES APIVERSION NAMESPACED KIND\n".to_owned();
    for (name, api_version, kind) in SERVED {
        table += &format!("{name}   {api_version}   true   {kind}\n");
        let full_name = match api_version.split_once('/') {
            Some((group, _)) => format!("{name}.{group}"),
            None => name.into(),
        };
        sandbox.write(format!("cluster/objects/{full_name}"), "");
    }
    sandbox.write("cluster/api-resources", table);
    put(
        &sandbox,
        INGRESSES,
        "Ingress",
        "spec: {rules: [{host: shop.192.168.64.2.nip.io}]}",
    );
    put(
        &sandbox,
        "bgppeers.metallb.io",
        "BGPPeer",
        "spec: {peerAddress: 192.168.64.1}",
    );
    sandbox
}

fn put(sandbox: &Sandbox, resource: &str, kind: &str, body: &str) {
    let object =
        format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: one, uid: {kind}}}, {body}}}\n");
    sandbox.write(format!("cluster/objects/{resource}"), object);
}

fn run(sandbox: &Sandbox, arguments: &str) -> Run {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/bin:/usr/bin:/bin");
    let mut command = sandbox.command();
    command
        .env("PATH", path)
        .env("CLUSTER", sandbox.path("cluster"));
    Run::of(
        command
            .args(["scan", "node", "--kubectl"])
            .args(arguments.split_whitespace()),
    )
}

fn scan(sandbox: &Sandbox) -> Run {
    run(sandbox, "--format json")
}

#[test]
fn a_fetched_object_goes_by_its_name_and_not_by_a_file() {
    for arguments in [
        "--move 192.168.64.2=192.168.64.3 --verbose",
        "--format markdown",
    ] {
        let report = run(&cluster(), arguments).stdout;
        assert!(
            report.contains("ingress/one") && !report.contains("objects.yaml"),
            "{report}"
        );
    }
}

/// The rules that have a finding in what kubectl gave.
fn fetched_findings(run: &Run) -> Vec<String> {
    let mut rules = Vec::new();
    for finding in run.findings() {
        if text(&finding["locations"][0]["path"]) == "kubectl/objects.yaml" {
            rules.push(text(&finding["rule"]).to_owned());
        }
    }
    rules.sort();
    rules
}

fn unread_paths(run: &Run) -> Vec<String> {
    let report = run.json();
    let unread = report["unread"].as_array().unwrap();
    unread
        .iter()
        .map(|file| text(&file["path"]).to_owned())
        .collect()
}

/// Every resource that was asked for.
fn asked_for(sandbox: &Sandbox) -> Vec<String> {
    let calls = sandbox.read("cluster/calls");
    let lists = calls
        .lines()
        .filter_map(|call| call.strip_prefix("get ")?.split(' ').next());
    let mut resources: Vec<String> = lists
        .flat_map(|list| list.split(','))
        .map(String::from)
        .collect();
    resources.sort();
    resources.dedup();
    resources
}

#[test]
fn the_kinds_that_rules_select_are_fetched_and_no_others() {
    let sandbox = cluster();
    let run = scan(&sandbox);
    assert_eq!(
        fetched_findings(&run),
        ["ingress-host-address", "network-peer-address"]
    );
    assert_eq!(unread_paths(&run), [""; 0]);
    assert_eq!(run.verdicts(), ["yes yes no"]);
    let expected = [
        "bgppeers.metallb.io",
        "configmaps",
        INGRESSES,
        "jobs.batch",
        "nodes",
        "persistentvolumes",
        "pods",
        "secrets",
        "settings.longhorn.io",
        "vsphereclusters.infrastructure.cluster.x-k8s.io",
    ];
    assert_eq!(asked_for(&sandbox), expected);
}

#[test]
fn a_users_rule_gets_its_kinds_but_never_other_secrets() {
    let sandbox = cluster();
    let rule = "id = 'widget-address'\ntitle = 't'\nrole = 'dial'\nwhen = ['restart']\nrisk = 'r'\nfix = 'f'\n\
                match = [{ kind = ['Widget', 'Secret', 'Pod'] }]";
    sandbox.write("own/widget.toml", rule);
    put(
        &sandbox,
        "widgets.example.test",
        "Widget",
        "spec: {server: 10.4.0.7}",
    );
    put(
        &sandbox,
        "secrets",
        "Secret",
        "stringData: {server: HUSH@10.4.0.8}",
    );
    let run = run(&sandbox, "--format json --rules own");
    assert!(fetched_findings(&run).contains(&"widget-address".into()));
    assert!(!run.stdout.contains("HUSH") && !run.stdout.contains("10.4.0.8"));
    let calls = sandbox.read("cluster/calls");
    assert!(calls.lines().any(|call| call.contains(",pods,")), "{calls}");
    for call in calls.lines().filter(|call| call.contains("secrets")) {
        assert!(
            call.contains("type=kubernetes.io/service-account-token"),
            "{call}"
        );
    }
}

#[test]
fn a_kind_that_is_forbidden_or_fails_is_named_and_the_others_count() {
    for list in ["cluster/forbidden", "cluster/failing"] {
        let sandbox = cluster();
        sandbox.write(list, format!("{INGRESSES}\n"));
        let json = scan(&sandbox);
        assert_eq!(fetched_findings(&json), ["network-peer-address"], "{list}");
        assert_eq!(unread_paths(&json), [format!("kubectl/{INGRESSES}")]);
        assert_eq!(
            (json.code, json.verdicts()),
            (0, vec!["unknown unknown no".into()])
        );
        let human = run(&sandbox, "");
        assert!(
            human.stdout.contains("Ingress objects were not checked"),
            "{}",
            human.stdout
        );
        for output in [json.stdout, json.stderr, human.stdout, human.stderr] {
            assert!(!output.contains("HUSH"), "{output}");
        }
    }
}

#[test]
fn only_a_whole_list_of_nodes_proves_that_one_is_gone() {
    let sandbox = cluster();
    let affinity = "spec: {nodeAffinity: {required: {nodeSelectorTerms: \
                    [{matchExpressions: [{key: kubernetes.io/hostname, values: [gone]}]}]}}}";
    put(&sandbox, "persistentvolumes", "PersistentVolume", affinity);
    put(&sandbox, "nodes", "Node", "spec: {}");
    sandbox.write("cluster/failing", format!("{INGRESSES}\n"));
    assert!(
        scan(&sandbox)
            .rules("broken")
            .contains(&"volume-node-name".into())
    );
    sandbox.write("cluster/forbidden", "nodes\n");
    assert!(
        !scan(&sandbox)
            .rules("broken")
            .contains(&"volume-node-name".into())
    );
}

#[test]
fn without_discovery_the_standard_kinds_are_still_fetched() {
    let sandbox = cluster();
    let run = scan(sandbox.remove("cluster/api-resources"));
    assert_eq!(fetched_findings(&run), ["ingress-host-address"]);
    assert_eq!(unread_paths(&run), ["kubectl/api-resources"]);
    assert_eq!(run.verdicts(), ["unknown unknown no"]);
}

#[test]
fn when_nothing_can_be_fetched_the_scan_fails() {
    let sandbox = cluster();
    scan(&sandbox);
    sandbox.write("cluster/forbidden", asked_for(&sandbox).join("\n"));
    let run = scan(&sandbox);
    assert_eq!(run.code, 2);
    assert!(run.stderr.contains("forbidden to list"), "{}", run.stderr);
}
