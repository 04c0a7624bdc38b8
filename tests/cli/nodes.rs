//! `--node`, `--via` and `--kind`, against shells on this machine. Repairs through them are in `tests/cluster`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::sandbox::{Run, Sandbox};

/// It is the node's own kdoctor, and answers a request for a bundle with the one in `$NODE.tar.gz`.
const INSTALLED_AGENT: &str = r#"echo; echo 'kdoctor agent 4'
read -r settings; printf %s "$settings" >settings.json; read -r request
echo "{\"Answer\": $(wc -c <"$NODE.tar.gz")}"; cat "$NODE.tar.gz"; read -r end"#;

fn program(sandbox: &Sandbox, name: &str, text: &str) {
    let path = format!("bin/{name}");
    sandbox.write(&path, format!("#!/bin/sh\n{text}\n"));
    fs::set_permissions(sandbox.path(path), fs::Permissions::from_mode(0o755)).unwrap();
}

/// The stand-ins, and then the system's programs but for any kdoctor that is installed.
fn search_path(sandbox: &Sandbox) -> String {
    let system = std::env::var("PATH").unwrap();
    let folders = system
        .split(':')
        .filter(|folder| !Path::new(folder).join("kdoctor").exists());
    format!(
        "{}:{}",
        sandbox.path("bin").display(),
        Vec::from_iter(folders).join(":")
    )
}

fn run(sandbox: &Sandbox, arguments: &[&str]) -> Run {
    Run::of(
        sandbox
            .command()
            .env("PATH", search_path(sandbox))
            .args(arguments),
    )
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

/// A program that can be sent, and serves as [`INSTALLED_AGENT`] does.
fn write_agent(sandbox: &Sandbox, path: &str) {
    let text = format!("#!/bin/sh\n[ \"$1\" = agent ] || exit 0\n{INSTALLED_AGENT}\n");
    sandbox.write(path, text);
}

#[test]
fn a_node_that_cannot_run_this_kdoctor_gets_the_one_that_is_named() {
    let sandbox = foreign_node();
    fs::remove_file(sandbox.path("bin/kdoctor")).unwrap();
    let refusal = run(&sandbox, &["scan", "--node", "cp1"]).stderr;
    let advice = "(Linux s390x): none at hand is built for it. Name a static Linux build for it with --agent";
    assert!(refusal.contains(advice), "{refusal}");

    write_agent(&sandbox, "agent");
    let plan = run(&sandbox, &["plan", "--node", "cp1", "--agent", "agent"]);
    assert!(
        plan.stdout
            .contains("`kdoctor repair --node cp1 --agent agent`"),
        "{}",
        plan.stderr
    );
}

#[test]
fn the_loaders_words_are_passed_on() {
    let sandbox = foreign_node();
    fs::remove_file(sandbox.path("bin/kdoctor")).unwrap();
    sandbox.write(
        "agent",
        "#!/bin/sh\necho 'version GLIBC_2.39 not found' >&2; exit 1\n",
    );
    let refusal = run(&sandbox, &["scan", "--node", "cp1", "--agent", "agent"]).stderr;
    assert!(
        refusal.contains(": version GLIBC_2.39 not found. Name"),
        "{refusal}"
    );
}

#[test]
fn the_builds_that_came_with_the_program_are_found_unasked() {
    for folder in ["own/bin/agents", "own/share/kdoctor/agents"] {
        let sandbox = foreign_node();
        fs::remove_file(sandbox.path("bin/kdoctor")).unwrap();
        program(&sandbox, "uname", "echo Linux aarch64");
        write_agent(&sandbox, &format!("{folder}/kdoctor-aarch64-linux"));
        fs::create_dir_all(sandbox.path("own/bin")).unwrap();
        // Another process copies it, since a file that this one had open for writing may be refused as busy.
        let script = format!(
            "cp '{}' own/bin && own/bin/kdoctor scan --node cp1",
            env!("CARGO_BIN_EXE_kdoctor")
        );
        let mut shell = Command::new("sh");
        shell
            .current_dir(sandbox.path(""))
            .env("PATH", search_path(&sandbox));
        assert_eq!(
            shell.args(["-c", &script]).output().unwrap().status.code(),
            Some(1)
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn logins_come_one_at_a_time_on_a_terminal() {
    let sandbox = foreign_node();
    let ssh = "mkdir asking || echo >clash; sleep 0.3; rmdir asking; NODE=cp1 exec sh";
    program(&sandbox, "ssh", ssh);
    let scan = format!(
        "'{}' scan --node a --node b --node c",
        env!("CARGO_BIN_EXE_kdoctor")
    );
    let mut terminal = Command::new("script");
    terminal
        .current_dir(sandbox.path(""))
        .env("PATH", search_path(&sandbox));
    let output = terminal
        .args(["-qec", &scan, "/dev/null"])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(!sandbox.path("clash").exists());
}

/// A cluster of kind under podman, whose balancer's files lie in `envoy/`.
fn kind_with_balancer(is_running: bool) -> Sandbox {
    let sandbox = foreign_node();
    program(&sandbox, "docker", "echo podman version 5.4");
    let podman = format!(
        r#"case "$1 $2" in
-v*) echo podman version 5.4 ;;
ps*) printf '%s\n' a-control-plane a-external-load-balancer ;;
inspect*) echo {is_running} ;;
'exec -i') NODE=cp1 exec sh ;;
exec*) shift 2; for word; do shift; set -- "$@" "${{word#/home/}}"; done; "$@" ;;
esac"#
    );
    program(&sandbox, "podman", &podman);
    sandbox.write("envoy/lds.yaml", "resources: []");
    sandbox
}

#[test]
fn a_stopped_balancer_is_named_with_the_provider_that_kind_would_take() {
    let sandbox = kind_with_balancer(false);
    for command in [&["scan"][..], &["repair", "--yes"]] {
        let run = run(&sandbox, &[command, &["--kind", "a"]].concat());
        let cure = "`podman start a-external-load-balancer`";
        assert!(run.code == 2 && run.stderr.contains(cure), "{}", run.stderr);
    }
}

#[test]
fn an_emptied_balancer_is_named_by_a_scan_and_filled_by_a_repair() {
    let sandbox = kind_with_balancer(true);
    let is_named = || {
        run(&sandbox, &["scan", "--kind", "a"])
            .stderr
            .contains("has lost its listener")
    };
    assert!(is_named());
    run(&sandbox, &["repair", "--kind", "a"]);
    assert!(is_named(), "nothing may change without a yes");
    run(&sandbox, &["repair", "--kind", "a", "--yes"]);
    assert!(!is_named());
    let backends = fs::read_to_string(sandbox.path("envoy/cds.yaml")).unwrap();
    assert!(
        backends.contains(r#""address":"a-control-plane""#),
        "{backends}"
    );
}
