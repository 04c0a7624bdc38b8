//! A repository as a whole: its clusters, and the gate on a change.

use std::process::Command;

use crate::sandbox::{Sandbox, text};

const INVENTORY: &str = "inventory/hosts.ini";
const OLD: &str = "192.168.40.12";
const NEW: &str = "192.168.40.32";

pub(crate) fn git(sandbox: &Sandbox, arguments: &str) {
    let status = Command::new("git")
        .args(["-c", "user.name=test", "-c", "user.email=test@example.test"])
        .args(arguments.split(' '))
        .current_dir(sandbox.path(""))
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .output()
        .unwrap();
    assert!(
        status.status.success(),
        "git {arguments}: {}",
        String::from_utf8_lossy(&status.stderr)
    );
}

pub(crate) fn commit(sandbox: &Sandbox) {
    for arguments in ["init -q", "add -Af", "commit -qm base"] {
        git(sandbox, arguments);
    }
}

/// The sample, committed at `to`.
fn committed(to: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy("repository", to);
    commit(&sandbox);
    sandbox
}

/// `rule path` of each finding of this level.
fn at_level(sandbox: &Sandbox, arguments: &str, level: &str) -> Vec<String> {
    let findings = sandbox.scan(arguments).findings();
    let of_level = findings.iter().filter(|finding| finding["level"] == level);
    of_level
        .map(|finding| {
            format!(
                "{} {}",
                text(&finding["rule"]),
                text(&finding["locations"][0]["path"])
            )
        })
        .collect()
}

fn clusters(sandbox: &Sandbox) -> Vec<String> {
    let report = sandbox.scan(".").json();
    let verdicts = report["verdicts"].as_array().unwrap();
    verdicts
        .iter()
        .map(|verdict| text(&verdict["cluster"]).to_owned())
        .collect()
}

#[test]
fn a_sound_repository_is_one_cluster_with_only_notes_and_none_unclassified() {
    let sandbox = committed("");
    let run = sandbox.scan(". --fail-on warning");
    assert_eq!((run.code, run.verdicts().len()), (0, 1));
    assert_eq!(run.lines("unclassified"), [""; 0]);
    let report = sandbox.run("scan . --verbose").stdout;
    let section = "note: 192.168.40.12 (control plane cp2) is in 4 files.\n  declared in inventory/hosts.ini:3\n  \
                   repeated in .tasks/backup.yaml:3\n";
    assert!(report.contains(section), "{report}");
}

#[test]
fn a_half_done_change_fails_and_fix_makes_it_whole() {
    let sandbox = committed("");
    sandbox.replace(INVENTORY, OLD, NEW);
    assert_eq!(
        at_level(&sandbox, ". --since HEAD", "error"),
        [
            ".tasks/backup.yaml",
            "apps/monitoring/release.yaml",
            "dns/home.zone"
        ]
        .map(|path| format!("address-left-behind {path}"))
    );
    assert_eq!(sandbox.scan(". --since HEAD").code, 1);

    assert_eq!(sandbox.run("fix --since HEAD").code, 0);
    assert!(
        sandbox
            .read("dns/home.zone")
            .contains(&format!("cp2     IN A {NEW}\n"))
    );
    assert_eq!(sandbox.scan(". --since HEAD --fail-on warning").code, 0);
}

#[test]
fn the_manual_shows_the_gates_real_output() {
    let sandbox = committed("testdata/repository");
    sandbox.replace(&format!("testdata/repository/{INVENTORY}"), OLD, NEW);
    let report = sandbox.run("scan testdata/repository --since HEAD").stdout;
    for page in [
        include_str!("../../README.md"),
        include_str!("../../docs/ci.md"),
    ] {
        let (_, after) = page.split_once("--since HEAD").unwrap();
        let shown = after
            .split("```text\n")
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap();
        for part in shown.split("…\n") {
            assert!(report.contains(part), "{part}\n{report}");
        }
    }
}

#[test]
fn an_error_that_was_there_before_does_not_fail_another_change() {
    let sandbox = Sandbox::new();
    sandbox
        .copy("repository", "")
        .replace(INVENTORY, "192.168.40.21", "192.168.40.205");
    commit(&sandbox);
    assert_eq!(sandbox.scan(".").code, 1);
    assert_eq!(sandbox.scan(". --since HEAD").code, 0);
    sandbox.replace(
        "inventory/group_vars/all.yml",
        "192.168.40.10",
        "192.168.40.11",
    );
    assert_eq!(sandbox.scan(". --since HEAD").code, 1);
}

#[test]
fn a_revision_that_git_lacks_is_no_pass() {
    let run = committed("").scan(". --since=--output=x");
    assert_eq!(run.code, 2);
    assert!(
        run.stderr.contains("does not know the revision"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_file_that_git_tracks_is_read_although_it_is_ignored() {
    let sandbox = Sandbox::new();
    sandbox
        .copy("repository", "")
        .write(".gitignore", "out/\n")
        .write("out/kept.txt", OLD);
    commit(&sandbox);
    sandbox.write("out/built.txt", OLD);
    let report = sandbox.scan(".").stdout;
    assert!(report.contains("out/kept.txt") && !report.contains("out/built.txt"));
}

#[test]
fn two_inventories_are_two_clusters_that_share_the_rest() {
    let sandbox = Sandbox::new();
    sandbox
        .write("prod/hosts.ini", "[masters]\ncp1 ansible_host=10.1.0.5\n")
        .write(
            "staging/hosts.ini",
            "[masters]\ncp1 ansible_host=10.2.0.5\n",
        )
        .write(
            "apps/staging/pool.yaml",
            "{kind: IPAddressPool, spec: {addresses: [10.1.0.1-10.1.0.9]}}",
        )
        .write("shared/ping.sh", "ping 10.1.0.5; ping 10.2.0.5");
    assert_eq!(clusters(&sandbox), ["staging", "prod"]);
    assert_eq!(at_level(&sandbox, ".", "error"), [""; 0]);
    let notes = at_level(&sandbox, ".", "note");
    assert_eq!(
        notes
            .iter()
            .filter(|note| *note == "repeated-address shared/ping.sh")
            .count(),
        2
    );

    let config = "[[cluster]]\nname = 'live'\npaths = ['prod', 'apps']\n[[cluster]]\nname = 'trial'\npaths = ['staging/*.ini']\n";
    sandbox.write("kdoctor.toml", config);
    assert_eq!(clusters(&sandbox), ["live", "trial"]);
    assert_eq!(
        at_level(&sandbox, ".", "error"),
        ["declared-pool-overlap apps/staging/pool.yaml"]
    );
}

#[test]
fn unclassified_notes_become_alerts_only_on_request() {
    let sandbox = committed("");
    sandbox.write(
        "app.yaml",
        "{apiVersion: v1, kind: ConfigMap, data: {db: 'db://172.20.0.9:5432'}}",
    );
    for format in ["sarif", "gitlab"] {
        let report = |flag| {
            sandbox
                .run(&format!("scan . --format {format} {flag}"))
                .stdout
        };
        assert!(!report("").contains("172.20.0.9") && report("--verbose").contains("172.20.0.9"));
    }
}

#[test]
fn a_patch_and_a_chart_are_read_as_what_they_wrap() {
    let sandbox = Sandbox::new();
    let patch = "kind: Kustomization\npatches:\n- patch: |\n    kind: Service\n    spec: {loadBalancerIP: 10.0.0.7}\n";
    let argo = "kind: Application\nspec:\n  source:\n    helm:\n      values: |\n        nfs: {server: 10.0.0.8}\n";
    sandbox
        .write("kustomization.yaml", patch)
        .write("app.yaml", argo);
    assert_eq!(
        sandbox.scan(".").lines("fragile"),
        ["service-external-address:5", "storage-source-address:6"]
    );
}

#[test]
fn many_files_are_told_apart_and_too_many_clusters_are_named_as_a_limit() {
    let sandbox = Sandbox::new();
    let write_inventory = |file: usize, cluster: usize| {
        let network = format!("10.{}.{}", cluster / 250, cluster % 250);
        let hosts = format!("cp1 ansible_host={network}.1\ncp2 ansible_host={network}.2\n");
        sandbox.write(
            format!("lab{file}/hosts.ini"),
            format!("[kube_control_plane]\n{hosts}"),
        );
    };
    for file in 0..2100 {
        write_inventory(file, file % 2);
    }
    assert_eq!(sandbox.scan(".").verdicts().len(), 2);

    for file in 0..2100 {
        write_inventory(file, file);
    }
    let run = sandbox.scan(".");
    assert_eq!((run.code, run.findings().len()), (2, 0));
    assert!(run.stdout.contains("2000 clusters, which is the limit"));
}

#[test]
fn a_file_that_is_taken_for_data_is_named_and_fails_nothing() {
    let sandbox = Sandbox::new();
    sandbox.copy("repository", ".");
    let before = sandbox.scan(".");
    let addresses = (0..20_001).map(|n| format!("10.200.{}.{}\n", n / 250, n % 250 + 1));
    sandbox.write("blocked.sh", addresses.collect::<String>());
    sandbox.write("long.sh", "true\n".repeat(2 << 20));
    sandbox.write("firmware.dat", vec![0; 9 << 20]);

    let after = sandbox.scan(".");
    assert_eq!(
        (after.code, after.verdicts()),
        (before.code, before.verdicts())
    );
    let unread = after.json()["unread"].to_string();
    assert!(
        unread.contains("blocked.sh") && unread.contains("long.sh"),
        "{unread}"
    );
    assert!(!unread.contains("firmware"), "{unread}");
}
