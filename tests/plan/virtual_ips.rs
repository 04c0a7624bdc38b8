//! Three control planes behind keepalived, whose virtual IP was 10.0.0.100.

use crate::nodes::Nodes;

const SUBNET: [&str; 2] = ["--move", "10.0.0.0/24=10.8.0.0/24"];

fn behind_keepalived() -> Nodes {
    let nodes = Nodes::three_members(["10.8.0.1", "10.8.0.2", "10.8.0.3"]);
    for name in ["cp1", "cp2", "cp3"] {
        for config in [
            "etc/kubernetes/admin.conf",
            "etc/kubernetes/super-admin.conf",
            "root/.kube/config",
        ] {
            nodes.edit(
                &format!("{name}/root/{config}"),
                "api.example",
                "10.0.0.100",
            );
        }
        nodes.write(
            &format!("{name}/root/etc/keepalived/keepalived.conf"),
            "vrrp_script api {\n script \"/opt/check\"\n}\nvrrp_instance api {\n virtual_ipaddress {\n 10.0.0.100/24\n }\n}\n",
        );
        nodes.write(
            &format!("{name}/root/opt/check"),
            "#!/bin/sh\ncurl -H 'X: hunter2' https://10.0.0.100:6443\n",
        );
    }
    nodes
}

#[test]
fn one_that_is_left_on_the_old_network_is_asked_for() {
    let nodes = behind_keepalived();
    let refusal = nodes.refusal(&[]);
    assert!(refusal.contains("--move 10.0.0.100=NEW"), "{refusal}");
    assert!(
        !nodes
            .plan(&["--endpoint", "10.0.0.100"])
            .contains("keepalived.conf")
    );
}

#[test]
fn keepalived_and_its_script_are_corrected_and_it_is_restarted() {
    let plan = behind_keepalived().plan(&SUBNET);
    for part in [
        "/etc/keepalived/keepalived.conf\n",
        "/opt/check\n",
        "systemctl restart keepalived\n",
    ] {
        assert_eq!(plan.matches(part).count(), 3, "{part} in {plan}");
    }
    assert!(
        !plan.contains("hunter2") && !plan.contains("yourself"),
        "{plan}"
    );
}

#[test]
fn with_both_addresses_all_sign_first_and_the_old_one_is_held_until_the_worker_has_left_it() {
    let nodes = behind_keepalived();
    for number in 1..=3 {
        nodes.give(
            &format!("cp{number}"),
            &[&format!("10.0.0.{number}"), &format!("10.8.0.{number}")],
        );
    }
    nodes.give("cp1", &["10.0.0.1", "10.8.0.1", "10.0.0.100"]);
    let kubeconfig =
        std::fs::read_to_string(nodes.path("cp1/root/etc/kubernetes/kubelet.conf")).unwrap();
    nodes.write(
        "w1/root/etc/kubernetes/kubelet.conf",
        &kubeconfig.replace("10.0.0.1:", "10.0.0.100:"),
    );
    nodes.write("w1/root/etc/hostname", "w1");
    nodes.give("w1", &["10.0.0.20", "10.8.0.20"]);

    assert_eq!(
        nodes.order(&SUBNET),
        ["cp1", "cp2", "cp3", "cp1", "cp2", "w1", "cp3"]
    );
    let plan = nodes
        .plan(&SUBNET)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let position = |part| {
        plan.find(part)
            .unwrap_or_else(|| panic!("{part} is not in {plan}"))
    };
    assert!(position("--server=https://10.8.0.100:6443") < position("Stop the control plane"));
    assert!(position("remove 10.0.0.1 from cp1") < position("On cp1"));
    assert_eq!(
        plan.matches("/etc/kubernetes/admin.conf - ").count(),
        3,
        "{plan}"
    );
    assert!(!plan.contains("explain an outage"), "{plan}");
    assert!(
        !plan.contains("Restore etcd") && !plan.contains("Sign the certificates again"),
        "{plan}"
    );
}
