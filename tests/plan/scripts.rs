//! `plan --scripts`. No script repairs anything here: each runs with an `id` and a `kdoctor` that only stand in.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::nodes::Nodes;
use crate::{MOVE, hostile};

fn install(folder: &Path, name: &str, commands: &str) {
    fs::write(folder.join(name), format!("#!/bin/sh\n{commands}\n")).unwrap();
    fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_script_carries_kdoctor_and_its_turn_and_falls_back_on_an_installed_one() {
    let (folder, names) = hostile::nodes().scripts(&[]);
    assert_eq!(
        [&names[0], &names[1], &names[3], &names[4]],
        ["01-cp1.sh", "02-cp3.sh", "04-cp1.sh", "05-cp3.sh"]
    );
    assert!(
        names[5]
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    );
    let bin = tempfile::tempdir().unwrap();
    let mark = |name: &str| bin.path().join(name).display().to_string();
    install(bin.path(), "id", "echo 0");
    install(
        bin.path(),
        "injected",
        &format!(": >{}", mark("was-injected")),
    );
    // What is unpacked is kept for the test, and in its place comes a program that cannot run here.
    let gzip = format!(
        "PATH=${{PATH#*:}} gzip -d >{}; echo 'exit 126'",
        mark("carried")
    );
    install(bin.path(), "gzip", &gzip);
    install(
        bin.path(),
        "mktemp",
        &format!("mkdir {0} && echo {0}", mark("work")),
    );
    install(
        bin.path(),
        "kdoctor",
        r#"[ "$2" = --help ] || { echo "$1 $2 $3 $5" >&2; cat "$4"; exit 7; }"#,
    );

    let path = format!(
        "{}:{}",
        bin.path().display(),
        std::env::var("PATH").unwrap()
    );
    let output = Command::new("sh")
        .arg(folder.path().join(&names[5]))
        .arg("--undo")
        .env("PATH", path)
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), &output.stderr[..]),
        (Some(7), &b"repair --yes --turn --undo\n"[..])
    );
    let turn: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(
        turn["node"]["site"]["etcd"]["name"]
            .as_str()
            .unwrap()
            .starts_with(hostile::NAME)
    );
    assert!(fs::read(mark("carried")).unwrap() == fs::read(env!("CARGO_BIN_EXE_kdoctor")).unwrap());
    assert!(!Path::new(&mark("was-injected")).exists() && !Path::new(&mark("work")).exists());
}

#[test]
fn another_plans_scripts_are_left_alone() {
    let nodes = Nodes::sample("stock");
    let (folder, _) = nodes.scripts(&["--move", MOVE]);
    let (scripts, script) = (
        folder.path().to_str().unwrap(),
        folder.path().join("01-cp1.sh"),
    );
    let text = fs::read(&script).unwrap();
    assert!(
        nodes
            .plan(&["--move", MOVE, "--scripts", scripts])
            .contains("Wrote 1 script")
    );
    let refusal = nodes.refusal(&["--move", "192.168.64.2=192.168.64.9", "--scripts", scripts]);
    assert!(refusal.contains("not of this plan") && fs::read(&script).unwrap() == text);
}
