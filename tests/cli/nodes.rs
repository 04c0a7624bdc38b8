//! `--node`, `--via` and `--kind`, against shells on this machine. Repairs through them are in `tests/cluster`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::sandbox::{Run, Sandbox};

/// It is the node's own kdoctor, and answers a request for a bundle with the one in `$NODE.tar.gz`.
const INSTALLED_AGENT: &str = r#"echo; echo 'kdoctor agent 3'
read -r settings; printf %s "$settings" >settings.json; read -r request
echo "{\"Answer\": $(wc -c <"$NODE.tar.gz")}"; cat "$NODE.tar.gz"; read -r end"#;

fn program(sandbox: &Sandbox, name: &str, text: &str) {
    let path = format!("bin/{name}");
    sandbox.write(&path, format!("#!/bin/sh\n{text}\n"));
    fs::set_permissions(sandbox.path(path), fs::Permissions::from_mode(0o755)).unwrap();
}

fn run(sandbox: &Sandbox, arguments: &[&str]) -> Run {
    let path = format!(
        "{}:{}",
        sandbox.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    Run::of(sandbox.command().env("PATH", path).args(arguments))
}

/// A node called cp1 that has another processor, and greets each login.
fn foreign_node() -> Sandbox {
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    let packing = Command::new("tar")
        .current_dir(sandbox.path(""))
        .args(["-C", "node", "-czf", "cp1.tar.gz", "."])
        .status();
    assert!(packing.unwrap().success());
    program(&sandbox, "uname", "echo Linux s390x");
    program(&sandbox, "kdoctor", INSTALLED_AGENT);
    program(&sandbox, "sudo", r#"shift; exec "$@""#);
    program(
        &sandbox,
        "ssh",
        r#"[ "$*" = 'cp1 sh' ] || { echo "no route to $1" >&2; exit 255; }; printf Welcome; NODE=$1 exec sh"#,
    );
    sandbox
}

#[test]
fn a_scan_through_ssh_finds_what_the_nodes_bundle_shows() {
    let sandbox = foreign_node();
    let remote = run(&sandbox, &["scan", "--node", "cp1", "--format", "json"]);
    assert_eq!(remote.code, 1, "{}", remote.stderr);
    assert_eq!(remote.substance(), sandbox.scan("node").substance());
    assert!(
        run(&sandbox, &["plan", "--node", "cp1"])
            .stdout
            .contains("`kdoctor repair --node cp1`")
    );
}

#[test]
fn a_node_that_cannot_be_reached_is_named_and_stops_a_repair() {
    let sandbox = foreign_node();
    for command in [&["scan"][..], &["plan"], &["repair", "--yes"]] {
        let run = run(
            &sandbox,
            &[command, &["--node", "cp1", "--node", "w1"]].concat(),
        );
        assert_eq!(run.code, 2);
        assert!(
            run.stderr.contains("cannot reach w1: no route to w1"),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn a_repair_gives_each_node_the_operators_configuration() {
    let sandbox = foreign_node();
    let config = "[addresses]\nvirtual = [\"192.168.64.100\"]\n";
    sandbox.write("kdoctor.toml", config);
    run(&sandbox, &["repair", "--yes", "--node", "cp1"]);
    let settings: serde_json::Value =
        serde_json::from_str(&fs::read_to_string(sandbox.path("settings.json")).unwrap()).unwrap();
    assert_eq!(settings["config"], config);
}

#[test]
fn kinds_nodes_are_its_containers_but_for_the_balancer() {
    let sandbox = foreign_node();
    let docker = r#"case $1 in ps) printf '%s\n' cp1 a-external-load-balancer ;; exec) NODE=$3 exec sh ;; esac"#;
    program(&sandbox, "docker", docker);
    let run = run(&sandbox, &["scan", "--kind", "a", "--format", "json"]);
    assert_eq!(
        (run.code, run.json()["nodes"].as_array().unwrap().len()),
        (1, 1),
        "{}",
        run.stderr
    );
}

#[test]
#[cfg(target_os = "linux")]
fn kdoctor_brings_itself_uses_sudo_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("tmp")).unwrap();
    program(&sandbox, "id", "echo 1000");
    program(
        &sandbox,
        "sudo",
        r#"echo "sudo ran $("$2" --version) $3" >&2"#,
    );
    let via = format!("env NODE={{node}} TMPDIR={}", sandbox.path("tmp").display());
    let run = run(&sandbox, &["scan", "--node", "cp1", "--via", &via]);
    assert!(
        run.stderr.contains(concat!(
            "sudo ran kdoctor ",
            env!("CARGO_PKG_VERSION"),
            " agent"
        )),
        "{}",
        run.stderr
    );
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
}
