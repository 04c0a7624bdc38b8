//! `kdoctor explain` on error lines and logs from real clusters.

use crate::sandbox::{NEW, OLD, Run, Sandbox};

/// The journal of a node that came back with a new address.
fn journal() -> String {
    let mut lines = vec!["Jan 05 03:00:00 cp1 systemd[1]: Started kubelet.service.".to_string()];
    for second in 10..50 {
        let start = format!("Jan 05 03:00:{second} cp1");
        let dial = format!("dial tcp {OLD}:6443: connect: no route to host");
        lines.extend([
            format!(r#"{start} kubelet[7]: "Unable to register node with API server" err="{dial}""#),
            format!(r#"{start} kubelet[7]: "Error getting node" err="node \"cp1\" not found""#),
            format!("{start} kube-apiserver[9]: error creating storage factory: context deadline exceeded"),
            format!("{start} sshd[3]: Accepted publickey for HUSH"),
        ]);
    }
    lines.push(format!(
        "Jan 05 03:01:00 cp1 etcd[8]: listen tcp {OLD}:2380: bind: cannot assign requested address"
    ));
    lines.push("Jan 05 03:01:01 cp1 kubelet[7]: mount.nfs: Connection timed out".into());
    lines.join("\n")
}

fn explain(sandbox: &Sandbox, arguments: &[&str]) -> Run {
    Run::of(sandbox.command().arg("explain").args(arguments))
}

#[test]
fn several_causes_come_by_likelihood_with_their_cures() {
    let sandbox = Sandbox::new();
    let error = "x509: certificate is valid for 10.96.0.1, 10.0.0.4, not 203.0.113.25";
    insta::assert_snapshot!(explain(&sandbox, &[error]).stdout);
    let of_k3s = explain(&sandbox, &[&error.replace("10.96.", "10.43.")]).stdout;
    assert!(
        of_k3s.contains("tls-san") && !of_k3s.contains("certSANs"),
        "{of_k3s}"
    );
}

#[test]
fn the_findings_choose() {
    let error = format!("The connection to the server {NEW}:6443 was refused");
    let moved = explain(&Sandbox::with("kubeadm/stock-moved"), &[&error, "node"]);
    assert_eq!(moved.code, 0);
    insta::assert_snapshot!(moved.stdout);

    let healthy = explain(&Sandbox::with("kubeadm/stock"), &[&error, "node"]).stdout;
    assert!(
        healthy.contains("The scan proves none of these causes"),
        "{healthy}"
    );
    assert!(
        healthy.contains(&format!("no scanned node has or had {NEW}")),
        "{healthy}"
    );
}

#[test]
fn a_warning_comes_first_and_is_not_called_proof() {
    let sandbox = Sandbox::with("kubeadm/stock");
    let error = "unable to add a new control plane instance to a cluster that doesn't have a stable controlPlaneEndpoint";
    let answer = explain(&sandbox, &[error, "node"]).stdout;
    assert!(
        answer.contains("The scan warns") && !answer.contains("The scan finds"),
        "{answer}"
    );
    assert_eq!(
        answer.matches("[control-plane-endpoint-unset]").count(),
        1,
        "{answer}"
    );
}

#[test]
fn a_fault_of_another_kind_is_not_given_as_the_cause() {
    let answer = explain(
        &Sandbox::with("kubeadm/stock-moved"),
        &["mount.nfs: Connection timed out", "node"],
    )
    .stdout;
    assert!(
        !answer.contains("The scan finds") && answer.contains("errors of other kinds"),
        "{answer}"
    );
}

#[test]
fn the_scans_flags_may_follow_and_are_repeated() {
    let sandbox = Sandbox::with("kubeadm/stock");
    let error = format!("listen tcp {OLD}:2380: bind: cannot assign requested address");
    let answer = explain(&sandbox, &[&error, "node", "--address", NEW]).stdout;
    assert!(
        answer.contains(&format!("`kdoctor plan node --address {NEW}`")),
        "{answer}"
    );
    let mistyped = explain(&sandbox, &[&error, "nod"]);
    assert!(
        mistyped.code == 2 && mistyped.stderr.contains("nod"),
        "{}",
        mistyped.stderr
    );
}

#[test]
fn a_journal_gives_its_causes_and_not_its_lines() {
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    let alone = Run::of(
        sandbox
            .command()
            .args(["explain", "-"])
            .write_stdin(journal()),
    );
    insta::assert_snapshot!(alone.stdout);
    let scanned = Run::of(
        sandbox
            .command()
            .args(["explain", "-", "node"])
            .write_stdin(journal()),
    );
    assert_eq!(
        scanned.stdout.matches("cp1 was").count(),
        1,
        "{}",
        scanned.stdout
    );
}

#[test]
fn an_error_may_be_unquoted_or_wrapped() {
    let sandbox = Sandbox::new();
    let error = "--initial-cluster has cp1=https://10.0.0.9:2380 but missing from --initial-advertise-peer-urls=x";
    let quoted = explain(&sandbox, &[error]).stdout;
    assert!(quoted.contains("[etcd-bootstrap-address]"));
    assert_eq!(sandbox.run(&format!("explain {error}")).stdout, quoted);
    assert_eq!(
        explain(&sandbox, &[&error.replace(" but ", "\n  but ")]).stdout,
        quoted
    );
}

#[test]
fn a_users_rule_comes_before_the_known_causes() {
    let sandbox = Sandbox::new();
    let rule = r#"
        id = "shop-database"
        title = "The shop has a fixed database"
        role = "dial"
        when = ["restart"]
        symptom = "shop: * no route"
        risk = "No orders."
        fix = "Call the shop."
        match = [{ kind = "ConfigMap", name = "shop", path = "data.DB" }]"#;
    sandbox.write("mine/shop.toml", rule);
    let error = "shop: dial tcp 10.0.0.30:5432: connect: no route to host";
    for arguments in [["--rules", "mine", error], [error, "--rules", "mine"]] {
        let answer = explain(&sandbox, &arguments).stdout;
        assert!(
            answer.starts_with("shop-database: ") && answer.contains("Call the shop."),
            "{answer}"
        );
    }
}

#[test]
fn nothing_but_a_host_and_a_port_is_repeated() {
    let error = "Get \"https://me:HUSH@10.0.0.5:6443/api?token=HUSH\": \x1b[31mdial tcp 10.0.0.5:6443: i/o timeout";
    let answer = explain(&Sandbox::new(), &[error]).stdout.to_lowercase();
    assert!(
        answer.contains("10.0.0.5:6443") && !answer.contains("hush") && !answer.contains('\x1b')
    );
}

#[test]
fn a_rules_page_and_what_is_not_known() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(sandbox.run("explain etcd-listen-address").stdout);
    assert!(
        sandbox
            .run("explain etcd-listen-adress")
            .stderr
            .contains("did you mean `etcd-listen-address`")
    );
    let unknown = sandbox.run("explain disk is full HUSH");
    assert!(unknown.code == 2 && !unknown.stderr.contains("HUSH"));
}
