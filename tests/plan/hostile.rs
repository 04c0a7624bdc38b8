//! Names in scanned files stay text, in the commands that a plan prints.
//!
//! They are run by a restricted bash, which cannot write files, and whose PATH has only the program `injected`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use crate::nodes::Nodes;

/// Breaks out of bare text and both kinds of quotes.
pub(crate) const NAME: &str =
    r#"x$(injected)`injected`;injected;'$(injected)'"$(injected)"\'|injected"#;

/// Also breaks out of a comment, and writes to the terminal.
fn lines() -> String {
    format!("{NAME}\ninjected\n\x1b[2J#")
}

/// Three members that all moved, with a hostile name wherever a plan takes one from.
pub(crate) fn nodes() -> Nodes {
    let nodes = Nodes::three_members(["10.0.0.3", "10.0.0.1", "10.0.0.2"]);
    let flag = |text: &str| json!(text).to_string();
    let (etcd, api) = (
        "cp2/root/etc/kubernetes/manifests/etcd.yaml",
        "cp2/root/etc/kubernetes/manifests/kube-apiserver.yaml",
    );
    nodes.edit(etcd, "--name=cp2", &flag(&format!("--name={}", lines())));
    nodes.edit("members.json", r#""cp2""#, &flag(&lines()));
    nodes.edit(
        etcd,
        "--data-dir=/var/lib/etcd",
        &flag(&format!("--data-dir=/{}", lines())),
    );
    let key = "--tls-private-key-file=";
    nodes.edit(
        api,
        &format!("{key}/etc/kubernetes/pki/apiserver.key"),
        &flag(&format!("{key}/{}", lines())),
    );
    nodes.write(
        "cp2/bundle.json",
        &json!({"format": 1, "hostname": lines(), "listed": ["/etc/kubernetes/manifests"]})
            .to_string(),
    );
    nodes.write("cp1/root/etc/hosts", &format!("10.0.0.2 {NAME}\n"));

    let manifest = fs::read_to_string(nodes.path(api)).unwrap();
    nodes.write(&format!("{api}{}", lines()), &manifest);
    let config = "kind: InitConfiguration\napiVersion: kubeadm.k8s.io/v1beta4\nlocalAPIEndpoint: {advertiseAddress: 10.0.0.2}\n";
    nodes.write(&format!("cp2/root/etc/kubernetes/{}.yaml", lines()), config);
    nodes
}

/// What the commands printed, and whether they ran `injected`.
fn run(commands: &str) -> (String, bool) {
    let folder = tempfile::tempdir().unwrap();
    let (bin, mark) = (folder.path().join("bin"), folder.path().join("mark"));
    fs::create_dir(&bin).unwrap();
    fs::write(
        bin.join("injected"),
        format!("#!/bin/sh\n: >'{}'\n", mark.display()),
    )
    .unwrap();
    fs::set_permissions(bin.join("injected"), fs::Permissions::from_mode(0o755)).unwrap();
    let commands = format!(
        "command_not_found_handle() {{ printf '<%s>' \"$@\"; }}\n{commands}\necho reached the end"
    );
    let output = Command::new("/bin/bash")
        .env_clear()
        .env("PATH", bin)
        .current_dir(&folder)
        .args(["-r", "-c", &commands])
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        printed.ends_with("reached the end\n"),
        "{}\n{commands}",
        String::from_utf8_lossy(&output.stderr)
    );
    (printed, mark.exists())
}

#[test]
fn the_names_do_inject_where_nothing_guards_them() {
    for commands in ["echo $(injected)".to_owned(), format!("# {}", lines())] {
        assert!(run(&commands).1, "{commands}");
    }
}

#[test]
fn printed_commands_pass_hostile_names_as_text() {
    for arguments in [&[][..], &["--prevent"]] {
        let plan = nodes().plan(arguments);
        assert!(!plan.contains('\x1b'));
        let commands: Vec<_> = plan
            .lines()
            .filter_map(|line| line.strip_prefix("        "))
            .collect();
        let (printed, is_injected) = run(&commands.join("\n"));
        assert!(!is_injected, "{plan}");
        assert!(printed.contains(&format!("/{}/", lines())), "{printed}");
    }
}
