//! A verdict does not depend on how many nodes, names or entries come before the one that matters.

use crate::sandbox::{OLD, Sandbox, certificate};

const VIRTUAL_IP: &str = "192.168.64.100";
const KUBERNETES: &str = "root/etc/kubernetes";

fn addresses(ip: &str) -> String {
    format!(r#"[{{"ifname": "eth0", "addr_info": [{{"local": "{ip}", "prefixlen": 16}}]}}]"#)
}

/// Adds workers whose kubelets each dial the host that `server` gives for their number.
fn add_workers(sandbox: &Sandbox, count: usize, server: impl Fn(usize) -> String) {
    let ca = sandbox.read(&format!("fleet/cp/{KUBERNETES}/pki/ca.crt"));
    for number in 0..count {
        // These folders sort before the control plane's.
        let folder = format!("fleet/a{number:03}");
        let kubeconfig = format!(
            "clusters: [{{cluster: {{server: 'https://{}:6443'}}}}]\n",
            server(number)
        );
        let ip = format!("192.168.{}.{}", 70 + number / 200, 1 + number % 200);
        sandbox
            .write(format!("{folder}/ip-addr.json"), addresses(&ip))
            .write(format!("{folder}/root/etc/hostname"), format!("w{number}"))
            .write(format!("{folder}/{KUBERNETES}/pki/ca.crt"), &ca)
            .write(format!("{folder}/{KUBERNETES}/kubelet.conf"), kubeconfig);
    }
}

fn with_control_plane() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy("kubeadm/stock", "fleet/cp");
    sandbox
}

fn issue_certificate(sandbox: &Sandbox, names: &[impl ToString]) {
    let (pem, _) = certificate("kube-apiserver", names);
    sandbox.write(format!("fleet/cp/{KUBERNETES}/pki/apiserver.crt"), pem);
}

#[test]
fn an_undeclared_virtual_ip_is_no_error_with_few_workers_or_many() {
    for workers in [50, 70, 300] {
        let sandbox = with_control_plane();
        issue_certificate(
            &sandbox,
            &[OLD, VIRTUAL_IP, "api.example.test", "10.96.0.1"],
        );
        let manifest = format!("fleet/cp/{KUBERNETES}/manifests/kube-apiserver.yaml");
        sandbox
            .replace(
                &manifest,
                &format!("address={OLD}"),
                &format!("address={VIRTUAL_IP}"),
            )
            .replace(
                &manifest,
                &format!("endpoint: {OLD}"),
                &format!("endpoint: {VIRTUAL_IP}"),
            )
            .replace(
                &format!("fleet/cp/{KUBERNETES}/admin.conf"),
                OLD,
                "api.example.test",
            )
            .write(
                "fleet/cp/root/etc/hosts",
                format!("{VIRTUAL_IP} api.example.test\n"),
            );
        add_workers(&sandbox, workers, |_| OLD.into());
        assert_eq!(
            sandbox.scan("fleet").rules("broken"),
            [""; 0],
            "{workers} workers"
        );
    }
}

#[test]
fn the_hundredth_dialled_name_is_held_to_the_certificate_too() {
    let sandbox = with_control_plane();
    let name = |number| format!("api{number}.example.test");
    let mut names: Vec<String> = (0..99).map(name).collect();
    names.extend([OLD.into(), "10.96.0.1".into()]);
    issue_certificate(&sandbox, &names);
    add_workers(&sandbox, 100, name);
    let mut broken = sandbox.scan("fleet").substance();
    broken.retain(|finding| finding.contains(" broken "));
    assert_eq!(
        broken,
        ["apiserver-certificate broken cp1 api99.example.test"]
    );
}

#[test]
fn a_renamed_node_is_found_among_hundreds() {
    let sandbox = with_control_plane();
    sandbox.remove("fleet/cp/exports");
    let node = |name: &str, ip: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: Node, metadata: {{name: {name}}}, \
             status: {{addresses: [{{type: InternalIP, address: '{ip}'}}]}}}}\n"
        )
    };
    let mut nodes = node("old-name", OLD);
    for number in 0..300 {
        nodes += &node(&format!("w{number}"), &format!("fd00::{}", number + 1));
    }
    sandbox.write("fleet/cp/exports/nodes.yaml", nodes);
    let findings = sandbox.scan("fleet --no-etcd").substance();
    assert!(
        findings.contains(&"kubelet-name-mismatch fragile cp1 old-name".into()),
        "{findings:?}"
    );
}

#[test]
fn a_pool_is_off_the_link_however_many_networks_the_nodes_are_on() {
    let mut objects = String::from(
        "{apiVersion: v1, kind: L2Advertisement, metadata: {name: lan}}\n---\n\
         {apiVersion: v1, kind: IPAddressPool, metadata: {name: lan}, spec: {addresses: [172.30.0.0/28]}}\n",
    );
    for number in 0..300 {
        objects += &format!(
            "---\n{{apiVersion: v1, kind: Node, metadata: {{name: w{number}}}, \
             status: {{addresses: [{{type: InternalIP, address: 10.{}.{}.5}}]}}}}\n",
            number / 200,
            number % 200
        );
    }
    let run = Sandbox::new()
        .write("objects.yaml", objects)
        .scan("objects.yaml");
    assert!(
        run.rules("fragile")
            .contains(&"address-pool-off-link".into())
    );
}

#[test]
fn a_large_export_gives_the_findings_of_a_small_one() {
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    let pod = |name: &str, owner: &str, address: &str| {
        let metadata =
            format!("{{name: {name}, namespace: shop, uid: u-{name}, ownerReferences: [{owner}]}}");
        let spec = format!(
            "{{hostAliases: [{{ip: \"{address}\"}}], containers: [{{args: [--db=10.7.7.7]}}]}}"
        );
        format!("---\napiVersion: v1\nkind: Pod\nmetadata: {metadata}\nspec: {spec}\n")
    };
    let replicas = "{kind: ReplicaSet, name: web-1}";
    let objects = [
        pod("web-1-a", replicas, "10.7.7.8"),
        pod("web-1-b", replicas, "10.7.7.8"),
        pod("alone", "", "10.7.7.9"),
        pod("alone", "", "10.7.7.9"),
        pod("moved", "", "192.168.64.2"),
    ]
    .concat();
    let outputs = |padding: usize| {
        let padding = format!("# {}\n", "-".repeat(padding));
        sandbox.write("node/exports/shop.yaml", objects.clone() + &padding);
        (
            sandbox.scan("node").findings(),
            sandbox.run("plan node").stdout,
        )
    };
    let small = outputs(0);
    let in_shop =
        |finding: &&serde_json::Value| finding["locations"][0]["path"] == "node/exports/shop.yaml";
    assert_eq!(small.0.iter().filter(in_shop).count(), 6);
    assert_eq!(outputs(9 << 20), small);
}
