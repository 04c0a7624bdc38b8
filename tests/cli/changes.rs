//! `--since` follows things from one revision to the next. Each test is a change, and what it leaves behind.

use crate::repositories::{commit, git};
use crate::sandbox::{Sandbox, text};

const HOSTS: (&str, &str) = (
    "hosts.ini",
    "[masters]\ncp1 ansible_host=10.0.0.5\n[workers]\nw1 ansible_host=10.0.0.6\nw2 ansible_host=10.0.0.7\n",
);
const PROBE: (&str, &str) = ("probe.sh", "ping 10.0.0.6\n");
const PASSES: [&str; 0] = [];

pub(crate) fn repository(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (path, content) in files {
        sandbox.write(path, content);
    }
    commit(&sandbox);
    sandbox
}

/// The paths of the errors, if the gate fails.
pub(crate) fn left_behind(sandbox: &Sandbox) -> Vec<String> {
    let run = sandbox.scan(". --since HEAD");
    assert!(run.code < 2, "{}{}", run.stdout, run.stderr);
    let mut findings = run.findings();
    findings.retain(|finding| run.code == 1 && finding["level"] == "error");
    let path = |finding: &serde_json::Value| text(&finding["locations"][0]["path"]).to_owned();
    findings.iter().map(path).collect()
}

fn service(name: &str, address: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Service\nmetadata: {{name: {name}}}\nspec:\n  type: LoadBalancer\n  loadBalancerIP: {address}\n  ports: [{{port: 80}}]\n"
    )
}

#[test]
fn mending_a_clash_passes_and_is_not_fixed_back() {
    let clash = HOSTS.1.replace("10.0.0.7", "10.0.0.6");
    let sandbox = repository(&[(HOSTS.0, &clash), PROBE]);
    sandbox.write(HOSTS.0, HOSTS.1);
    assert_eq!(left_behind(&sandbox), PASSES);
    sandbox.run("fix --since HEAD");
    assert_eq!(sandbox.read(HOSTS.0), HOSTS.1);
    assert_eq!(sandbox.read(PROBE.0), PROBE.1);
}

#[test]
fn a_service_that_leaves_a_shared_address_takes_nothing_along() {
    let template = "apiVersion: v1\nkind: Service\nmetadata:\n  name: {{ .Release.Name }}-dns\n  annotations:\n    lbipam.cilium.io/ips: 10.0.0.50\n";
    let values = "service:\n  annotations:\n    lbipam.cilium.io/ips: 10.0.0.50\n";
    let sandbox = repository(&[
        ("dns/templates/service.yaml", template),
        ("web/values.yaml", values),
    ]);
    sandbox.replace("web/values.yaml", ".50", ".51");
    assert_eq!(left_behind(&sandbox), PASSES);
}

#[test]
fn a_service_may_not_take_another_ones_address() {
    let sandbox = repository(&[("a.yaml", &service("a", "10.0.0.50"))]);
    sandbox.write("b.yaml", service("b", "10.0.0.50"));
    assert_eq!(left_behind(&sandbox), ["b.yaml"]);
}

#[test]
fn a_variable_that_points_at_another_machine_moves_none() {
    let hosts = format!("{}[all:vars]\nmain_node_ip=10.0.0.6\n", HOSTS.1);
    let sandbox = repository(&[(HOSTS.0, &hosts), PROBE]);
    sandbox
        .replace(HOSTS.0, "ip=10.0.0.6", "ip=10.0.0.8")
        .replace(HOSTS.0, "[all", "w3 ansible_host=10.0.0.8\n[all");
    assert_eq!(left_behind(&sandbox), PASSES);
}

#[test]
fn a_record_or_a_virtual_ip_that_leaves_a_machines_address_moves_no_machine() {
    let variables =
        "records:\n  vault: {hostname: vault, ip: 10.0.0.6}\nkube_vip_address: 10.0.0.6\n";
    let sandbox = repository(&[HOSTS, ("group_vars/all.yml", variables), PROBE]);
    sandbox
        .replace("group_vars/all.yml", "ip: 10.0.0.6", "ip: 10.0.0.7")
        .replace(
            "group_vars/all.yml",
            "address: 10.0.0.6",
            "address: 10.0.0.10",
        );
    assert_eq!(left_behind(&sandbox), PASSES);
}

#[test]
fn an_entry_that_only_looks_like_a_machine_fails_nothing() {
    let records = "records:\n  search: {hostname: search, ip: 10.0.0.101}\n";
    let user = ("probe.sh", "ping 10.0.0.101\n");
    let sandbox = repository(&[HOSTS, ("host_vars/router.yml", records), user]);
    sandbox.replace("host_vars/router.yml", "10.0.0.101", "10.0.0.100");
    assert_eq!(left_behind(&sandbox), PASSES);
}

#[test]
fn a_file_that_many_clusters_share_is_left_behind_by_any_of_them() {
    let sandbox = repository(&[("base/probe.sh", "ping 10.0.7.5\n")]);
    for site in 0..12 {
        let hosts = format!("[masters]\ncp ansible_host=10.0.{site}.5\n");
        sandbox.write(format!("sites/s{site}/hosts.ini"), hosts);
    }
    commit(&sandbox);
    sandbox.replace("sites/s7/hosts.ini", "10.0.7.5", "10.9.7.5");
    assert_eq!(left_behind(&sandbox), ["base/probe.sh"]);
}

#[test]
fn a_dropped_inventory_and_a_renamed_folder_pass() {
    let sandbox = repository(&[("old/hosts.ini", HOSTS.1), PROBE]);
    git(&sandbox, "mv old new");
    assert_eq!(left_behind(&sandbox), PASSES);
    sandbox.remove("new/hosts.ini");
    assert_eq!(left_behind(&sandbox), PASSES);
}

#[test]
fn a_machine_is_gone_when_it_leaves_terraform_and_not_when_it_leaves_the_inventory() {
    let nodes = "nodes = {\n  w1 = { ip = \"10.0.0.6\" }\n  w2 = { ip = \"10.0.0.7\" }\n}\n";
    let files = [HOSTS, ("nodes.auto.tfvars", nodes)];
    let sandbox = repository(&files);
    sandbox.replace(files[1].0, "  w2 = { ip = \"10.0.0.7\" }\n", "");
    assert_eq!(left_behind(&sandbox), ["hosts.ini"]);

    let module = |name: &str, address: &str| {
        format!("module \"{name}\" {{\n  name = \"{name}\"\n  ip_address = \"{address}\"\n}}\n")
    };
    let sandbox = repository(&[
        HOSTS,
        (
            "main.tf",
            &(module("w1", "10.0.0.6") + &module("w2", "10.0.0.7")),
        ),
    ]);
    sandbox.write("main.tf", module("w1", "10.0.0.6"));
    assert_eq!(left_behind(&sandbox), ["hosts.ini"]);

    let sandbox = repository(&[
        HOSTS,
        ("vms/w2.yaml", "name: w2\nipconfig0: ip=10.0.0.7/24\n"),
    ]);
    sandbox.replace(HOSTS.0, "w2 ansible_host=10.0.0.7\n", "");
    assert_eq!(left_behind(&sandbox), PASSES);
}

#[test]
fn a_worker_that_takes_the_control_planes_address_leaves_its_clients_behind() {
    let sandbox = repository(&[
        HOSTS,
        ("join.sh", "curl https://10.0.0.5:6443\n"),
        ("ping.sh", "ping 10.0.0.5\n"),
    ]);
    sandbox.write(
        HOSTS.0,
        HOSTS.1.replace(".5\n", ".9\n").replace(".6\n", ".5\n"),
    );
    assert_eq!(left_behind(&sandbox), ["join.sh"]);
}

#[test]
fn a_pool_may_not_stay_on_the_network_that_every_node_left() {
    let pool = "apiVersion: metallb.io/v1beta1\nkind: IPAddressPool\nmetadata: {name: lan}\nspec:\n  addresses: [10.0.0.200-10.0.0.210]\n";
    let sandbox = repository(&[HOSTS, ("pool.yaml", pool)]);
    sandbox.write(HOSTS.0, HOSTS.1.replace("10.0.0.", "10.0.9."));
    assert_eq!(left_behind(&sandbox), ["pool.yaml"]);
    sandbox.write("pool.yaml", pool.replace("10.0.0.", "10.0.9."));
    assert_eq!(left_behind(&sandbox), PASSES);
}

#[test]
fn a_renamed_node_leaves_its_selectors_behind() {
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: db}\nspec:\n  nodeSelector:\n    kubernetes.io/hostname: w1\n";
    let values = "db:\n  nodeSelector:\n    kubernetes.io/hostname: w1\n";
    let sandbox = repository(&[HOSTS, ("pod.yaml", pod), ("values.yaml", values)]);
    let planned = sandbox.scan(". --move w1=big1");
    assert!(
        planned.stdout.contains("pod.yaml") && planned.stdout.contains("big1"),
        "{}",
        planned.stdout
    );
    sandbox.replace(HOSTS.0, "w1 ", "big1 ");
    assert_eq!(left_behind(&sandbox), ["pod.yaml", "values.yaml"]);
}

#[test]
fn terraform_is_worked_out() {
    let main = r#"
variable "subnet" { default = "10.0.0.0/24" }
locals {
  machines = { cp1 = { number = 5 }, w1 = { number = 6 } }
}
resource "proxmox_vm_qemu" "node" {
  for_each  = local.machines
  name      = each.key
  ipconfig0 = "ip=${cidrhost(var.subnet, each.value.number)}/24,gw=${cidrhost(var.subnet, 1)}"
}
"#;
    let sandbox = repository(&[("main.tf", main), PROBE]);
    sandbox.replace("main.tf", "number = 6", "number = 16");
    assert_eq!(left_behind(&sandbox), ["probe.sh"]);
    assert_eq!(sandbox.run("fix --since HEAD").code, 0);
    assert_eq!(sandbox.read(PROBE.0), "ping 10.0.0.16\n");
}

#[test]
fn a_map_of_clusters_is_several_and_a_pools_bounds_are_no_machines() {
    let cluster = |name: &str, network: u8| {
        format!(
            "  {name} = {{\n    ip_range_start = \"10.0.{network}.50\"\n    nodes = {{\n      \
             cp1 = {{ role = \"controlplane\", ip = \"10.0.{network}.5\" }}\n      \
             cp2 = {{ role = \"controlplane\", ip = \"10.0.{network}.6\" }}\n    }}\n  }}\n"
        )
    };
    let clusters = format!(
        "clusters = {{\n{}{}}}\n",
        cluster("north", 1),
        cluster("south", 2)
    );
    let sandbox = repository(&[("a.tfvars", &clusters), ("probe.sh", "ping 10.0.1.50\n")]);
    assert_eq!(sandbox.scan(".").verdicts().len(), 2);
    sandbox.replace("a.tfvars", "1.50", "1.60");
    assert_eq!(left_behind(&sandbox), PASSES);
}

#[test]
fn an_old_error_that_grows_fails() {
    let clash = HOSTS.1.replace("10.0.0.7", "10.0.0.6");
    let sandbox = repository(&[(HOSTS.0, &clash)]);
    assert_eq!(left_behind(&sandbox), PASSES);
    sandbox.write(HOSTS.0, clash + "w3 ansible_host=10.0.0.6\n");
    assert_ne!(left_behind(&sandbox), PASSES);
}

#[test]
fn what_terraform_accepts_fails_nothing() {
    let nodes = "nodes = {\n  w1 = { ip = \"10.0.0.6\" }\n}\n";
    for added in [
        "w1 = { ip = \"10.0.0.6\" }",
        "w2 = { enabled = false, ip = \"10.0.0.6\" }",
    ] {
        let sandbox = repository(&[("a.tfvars", nodes)]);
        sandbox.replace("a.tfvars", "}\n}", &format!("}}\n  {added}\n}}"));
        assert_eq!(left_behind(&sandbox), PASSES, "{added}");
    }
}

#[test]
fn each_form_of_an_inventory_declares() {
    let forms = [
        "[workers]\n10.0.0.[5:6]\n",
        "[workers]\n10.0.0.6:2222\n",
        "[workers]\nw1 ansible_host=\"{{ net }}.6\"\n[all:vars]\nnet=10.0.0\n",
        "# hosts: all of them\r\n[workers]\r\nw1 ansible_host=10.0.0.6\r\n",
    ];
    for form in forms {
        let sandbox = repository(&[(HOSTS.0, form), PROBE]);
        sandbox.write(HOSTS.0, form.replace("10.0.0", "10.0.1"));
        assert_eq!(left_behind(&sandbox), ["probe.sh"], "{form}");
    }
}

#[test]
fn a_change_that_makes_the_inventory_unreadable_does_not_pass() {
    let hosts = "workers:\n  hosts:\n    w1: {ansible_host: 10.0.0.6}\n";
    let sandbox = repository(&[("inventory/hosts.yml", hosts), PROBE]);
    sandbox.replace("inventory/hosts.yml", "10.0.0.6}", "10.0.0.9");
    assert_ne!(sandbox.scan(". --since HEAD").code, 0);
}

#[test]
fn live_text_fails_and_dead_text_does_not() {
    let live = [
        ("archive/run.sh", "ping 10.0.0.6\n"),
        ("etc/fstab", "//10.0.0.6/share /mnt cifs\n"),
        ("exports/unbound.conf", "forward-addr: 10.0.0.6@5353\n"),
        ("root/e2e/run.sh", "echo 'a # b' | nc 10.0.0.6 80\n"),
    ];
    let dead = [
        ("a.sh", "true # was 10.0.0.6\n"),
        ("b.tf", "/*\n  x = \"10.0.0.6\"\n*/\n"),
        (
            "board.json",
            r#"{"templating": {"list": [{"current": {"text": "10.0.0.6:9100"}}]}}"#,
        ),
        ("netdocs/before-2026-04-18/dhcp", "option ip '10.0.0.6'\n"),
    ];
    let sandbox = repository(&[&[HOSTS][..], &live, &dead].concat());
    sandbox.replace(HOSTS.0, "10.0.0.6", "10.0.0.9");
    assert_eq!(left_behind(&sandbox), live.map(|(path, _)| path));
}

#[test]
fn an_ignore_holds_in_any_text_and_for_fix() {
    let kept = "ping 10.0.0.6 # kdoctor: ignore[address-left-behind]\n";
    let sandbox = repository(&[HOSTS, (PROBE.0, kept)]);
    sandbox.replace(HOSTS.0, "10.0.0.6", "10.0.0.9");
    assert_eq!(left_behind(&sandbox), PASSES);
    sandbox.run("fix --since HEAD");
    assert_eq!(sandbox.read(PROBE.0), kept);
}

#[test]
fn a_baseline_survives_a_rename() {
    let sandbox = repository(&[
        ("old/a.yaml", &service("a", "10.0.0.50")),
        ("old/b.yaml", &service("b", "10.0.0.50")),
    ]);
    assert_eq!(sandbox.scan(".").code, 1);
    sandbox.run("scan . --write-baseline known.json");
    git(&sandbox, "mv old new");
    assert_eq!(sandbox.scan(". --baseline known.json").code, 0);
}

#[test]
fn the_report_speaks_to_a_reviewer() {
    let sandbox = repository(&[HOSTS, PROBE]);
    let report = sandbox.run("scan . --since HEAD").stdout;
    assert!(
        report.contains("The change passes") && !report.contains("collect"),
        "{report}"
    );
    assert!(
        !sandbox
            .run("scan . --format sarif")
            .stdout
            .contains("10.0.0.6")
    );

    let run = repository(&[("README.md", "Nothing yet\n")]).run("scan . --since HEAD");
    assert_eq!(run.code, 0);
    assert!(
        run.stdout.to_lowercase().contains("nothing to check"),
        "{}",
        run.stdout
    );
}

#[test]
fn a_reverse_name_is_its_address_and_no_other() {
    let records = "ptr-record=6.0.0.10.in-addr.arpa,w1\nptr-record=1.6.0.0.10.in-addr.arpa,odd\n";
    let sandbox = repository(&[HOSTS, ("dnsmasq.conf", records)]);
    sandbox.replace("hosts.ini", "10.0.0.6", "10.0.0.8");
    assert_eq!(left_behind(&sandbox)[0], "dnsmasq.conf");
}
