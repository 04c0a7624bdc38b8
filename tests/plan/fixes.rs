//! The plan and SARIF read one fix, so they edit the same places and leave the same ones to a person.

use crate::nodes::Nodes;

const API_MANIFEST: &str = "node/root/etc/kubernetes/manifests/kube-apiserver.yaml";

fn sarif_offers_a_fix(nodes: &Nodes, rule: &str, arguments: &[&str]) -> bool {
    let log = nodes.scan("sarif", arguments);
    let results = log["runs"][0]["results"].as_array().unwrap();
    !results
        .iter()
        .find(|result| result["ruleId"] == rule)
        .unwrap()["fixes"]
        .is_null()
}

#[test]
fn a_token_issuer_and_an_image_are_left_with_their_advice() {
    let nodes = Nodes::sample("stock-moved");
    nodes.edit(
        API_MANIFEST,
        "https://kubernetes.default.svc.cluster.local",
        "https://192.168.64.2:6443",
    );
    nodes.edit(
        API_MANIFEST,
        "image: registry.k8s.io",
        "image: 192.168.64.2:5000",
    );
    let plan = nodes.plan(&[]);
    let (steps, left) = plan.split_once("Left for you").unwrap();
    assert!(!steps.contains("issuer=") && !steps.contains("image:"));
    assert_eq!(left.matches("kube-apiserver.yaml:").count(), 2, "{left}");
    assert!(!sarif_offers_a_fix(
        &nodes,
        "service-account-issuer-address",
        &[]
    ));
    assert!(!sarif_offers_a_fix(&nodes, "image-registry-address", &[]));
    assert!(sarif_offers_a_fix(
        &nodes,
        "apiserver-advertise-address",
        &[]
    ));
}

#[test]
fn a_users_rule_gets_an_edit_only_if_it_asks_for_one() {
    for (key, is_edited) in [
        ("", false),
        ("repair = 'by-hand'", false),
        ("repair = 'replace'", true),
    ] {
        let (nodes, rules) = (Nodes::sample("stock-moved"), tempfile::tempdir().unwrap());
        nodes.write("node/root/etc/myapp/app.yaml", "server: 192.168.64.2\n");
        let rule = format!(
            "id = 'myapp'\ntitle = 'myapp dials a node'\nrole = 'dial'\nwhen = ['restart']\n{key}\nrisk = 'It stops.'\n\
             fix = 'DO NOT EDIT; run myctl readdress.'\n[[match]]\nfile = '/etc/myapp/app.yaml'\npath = 'server'\n"
        );
        std::fs::write(rules.path().join("myapp.toml"), rule).unwrap();
        let arguments = ["--rules", rules.path().to_str().unwrap()];
        let plan = nodes.plan(&arguments);
        assert_eq!(
            plan.contains("1: server: 192.168.64.3"),
            is_edited,
            "{plan}"
        );
        assert_eq!(plan.contains("myctl"), !is_edited, "{plan}");
        assert_eq!(sarif_offers_a_fix(&nodes, "myapp", &arguments), is_edited);
    }
}

#[test]
fn a_diff_shows_no_secret() {
    let nodes = Nodes::sample("stock-moved");
    let flag = "- --advertise-address=192.168.64.2";
    nodes.edit(
        API_MANIFEST,
        flag,
        &format!("{flag} # https://user:hunter2@example.test"),
    );
    let plan = nodes.plan(&[]);
    assert!(plan.contains(flag) && !plan.contains("hunter2"), "{plan}");
}

#[test]
fn printed_commands_sign_with_the_serving_ca() {
    let nodes = Nodes::sample("stock-moved");
    // With etcd elsewhere, the steps are only printed.
    std::fs::remove_file(nodes.path("node/root/etc/kubernetes/manifests/etcd.yaml")).unwrap();
    nodes.edit(
        API_MANIFEST,
        "- --client-ca-file=/etc/kubernetes/pki/ca.crt",
        "- --client-ca-file=/etc/kubernetes/pki/clients.crt",
    );
    let plan = nodes.plan(&[]);
    assert!(
        plan.contains("-CA /etc/kubernetes/pki/ca.crt -CAkey /etc/kubernetes/pki/ca.key")
            && !plan.contains("-CA /etc/kubernetes/pki/clients.crt")
    );
}

#[test]
fn files_that_a_distribution_writes_are_left_to_it() {
    let plan = Nodes::sample("../distributions/minikube-moved").plan(&[]);
    assert!(
        plan.contains("minikube start") && !plan.contains("as root") && !plan.contains("openssl"),
        "{plan}"
    );
}

#[test]
fn the_plan_backs_up_the_folder_that_etcds_volume_leads_to() {
    let nodes = Nodes::sample("stock-moved");
    nodes.edit(
        "node/root/etc/kubernetes/manifests/etcd.yaml",
        " path: /var/lib/etcd",
        " path: /var/lib/etcd-restore",
    );
    let plan = nodes.plan(&[]);
    assert!(plan.contains("/var/lib/etcd-restore/member") && !plan.contains("/var/lib/etcd/"));
}
