//! The scripts' own functions for editing files, run on a temporary folder.

use std::fs;
use std::net::Ipv6Addr;
use std::process::Command;

use proptest::prelude::*;

use crate::hostile::NAME;

/// The text of `$FILE` after these commands, which get the arguments as `$1` and so on.
fn edited(text: &str, commands: &str, arguments: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("etcd.yaml");
    fs::write(&file, text).unwrap();
    let prelude = r#"
        PLAN=test
        for part in script backup files addresses; do . "$SHELL_FOLDER/$part.sh"; done
        MANIFESTS=$PWD BACKUP=$PWD/backup SCRATCH=$PWD
        mkdir "$BACKUP""#;
    let output = Command::new("bash")
        .args(["-c", &format!("{prelude}\n{commands}"), "bash"])
        .args(arguments)
        .env(
            "SHELL_FOLDER",
            concat!(env!("CARGO_MANIFEST_DIR"), "/src/plan/shell"),
        )
        .env("FILE", &file)
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    fs::read_to_string(file).unwrap()
}

fn rewritten(text: &str, change: &str) -> String {
    edited(text, r#"rewrite "$FILE" "$1""#, &[change])
}

#[test]
fn only_whole_addresses_change() {
    let others = "10.0.0.20 110.0.0.2 10.0.0.2.5 v10.0.0.2 10.0.0.2.nip.io 10a0b0c2\n";
    let text = |ip: &str| {
        format!("{others}{ip} a=https://{ip}:2380,b=https://{ip}:1 \"{ip}\" {ip}/32 at {ip}.\n")
    };
    assert_eq!(
        rewritten(&text("10.0.0.2"), "10.0.0.2=10.0.0.3"),
        text("10.0.0.3")
    );

    let text = |ip: &str| format!("fd00::20 fd00::2:1 1:fd00::2\nhttps://[{ip}]:6443 host: {ip}\n");
    assert_eq!(
        rewritten(&text("fd00::2"), "fd00::2=fd00::3"),
        text("fd00::3")
    );
}

#[test]
fn a_token_issuer_and_an_image_keep_their_address() {
    let text =
        "- --service-account-issuer=https://10.0.0.2:6443\n  image: 10.0.0.2:5000/etcd:3.5\n";
    assert_eq!(rewritten(text, "10.0.0.2=10.0.0.3"), text);
}

#[test]
fn the_backup_keeps_the_first_version() {
    let commands = r#"rewrite "$FILE" 10.0.0.2=10.0.0.3; rewrite "$FILE" 10.0.0.3=10.0.0.4; cat "$BACKUP/files$FILE" >>"$FILE""#;
    assert_eq!(edited("10.0.0.2\n", commands, &[]), "10.0.0.4\n10.0.0.2\n");
}

#[test]
fn hostile_names_are_matched_as_text() {
    let hosts = |ip: &str| format!("{ip} {NAME}\n10.0.0.2 other\n");
    assert_eq!(
        edited(
            &hosts("10.0.0.2"),
            r#"rewrite_named "$FILE" "$1" 10.0.0.2=10.0.0.3"#,
            &[NAME]
        ),
        hosts("10.0.0.3")
    );

    let flag = |ip: &str| {
        format!("    - --initial-cluster=a=https://10.0.0.1:2380,{NAME}=https://{ip}:2380\n")
    };
    let member = format!("{NAME}=https://10.0.0.3:2380");
    assert_eq!(
        edited(&flag("10.0.0.2"), r#"set_initial_cluster "$1""#, &[&member]),
        flag("10.0.0.3")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_ipv6_address_is_found_in_any_spelling(groups in prop::array::uniform8(prop_oneof![Just(0), any::<u16>()])) {
        let address = Ipv6Addr::from(groups);
        let full = groups.map(|group| format!("{group:04X}")).join(":");
        let text = format!("https://[{address}]:6443 https://[{full}]:6443\n");
        prop_assert_eq!(rewritten(&text, &format!("{address}=fd00::1")), "https://[fd00::1]:6443 https://[fd00::1]:6443\n");
    }
}
