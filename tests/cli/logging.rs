//! `KDOCTOR_LOG` says on stderr what a scan did, and changes nothing else.

use crate::sandbox::{Run, Sandbox};

fn scan(sandbox: &Sandbox, level: &str) -> Run {
    let mut command = sandbox.command();
    Run::of(
        command
            .env("KDOCTOR_LOG", level)
            .args(["scan", ".", "--no-etcd"]),
    )
}

#[test]
fn the_log_says_what_was_read_and_what_was_skipped() {
    let sandbox = Sandbox::with("kubeadm/stock");
    sandbox.write("logo.png", "").write("odd\u{1b}[2J\n.md", "");
    sandbox.write(
        "secret.yaml",
        "{kind: Secret, stringData: {password: HUSH}}\n---\npassword: [HUSH",
    );
    let logged = scan(&sandbox, "debug");
    let expected = [
        ["detected layouts", "kubeadm"],
        ["read path=", "node/root/etc/kubernetes/admin.conf"],
        ["found a program", "\"etcd\""],
        ["judged a cluster", "restart: "],
        ["skipped: a layout says", "logo.png"],
        ["skipped: --no-etcd", "member/snap/db"],
        ["not read: does not parse", "secret.yaml"],
    ];
    for parts in expected {
        let mut lines = logged.stderr.lines();
        assert!(
            lines.any(|line| parts.iter().all(|part| line.contains(part))),
            "{parts:?}"
        );
    }
    assert!(logged.stderr.lines().all(|line| line.starts_with("DEBUG ")));
    assert!(!logged.stderr.contains('\u{1b}') && !logged.stderr.contains("HUSH"));

    let quiet = scan(&sandbox, "");
    assert_eq!(quiet.stderr, "");
    assert_eq!((quiet.code, quiet.stdout), (logged.code, logged.stdout));
}

#[test]
fn a_wrong_level_is_said_and_the_scan_goes_on() {
    let run = scan(&Sandbox::with("kubeadm/stock"), "loud");
    assert_eq!(run.code, 0);
    assert!(
        run.stderr.starts_with("kdoctor: KDOCTOR_LOG is ignored"),
        "{}",
        run.stderr
    );
}
