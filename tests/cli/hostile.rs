//! Hostile or damaged input ends under a memory cap, names the file, and never passes as clean.
//!
//! Each test damages one file of a healthy sample, so any verdict of "yes" would be a claim made without that file.

use std::os::unix::fs::symlink;

use crate::sandbox::{ETCD, Run, Sandbox, testdata};

const DATABASE: &str = "node/root/var/lib/etcd/member/snap/db";

/// The scan may take 400 MB, and aborts if it asks for more.
fn scan_in_little_memory(sandbox: &Sandbox, path: &str) -> Run {
    let script = format!("ulimit -d 400000; exec \"$0\" scan --format json {path}");
    let mut command = assert_cmd::Command::new("sh");
    command
        .current_dir(sandbox.path(""))
        .env("RAYON_NUM_THREADS", "2");
    Run::of(command.args(["-c", &script, env!("CARGO_BIN_EXE_kdoctor")]))
}

/// A scan of `path` exits with 2, names `file` and `reason`, and answers no question with "yes".
#[track_caller]
fn assert_refused(sandbox: &Sandbox, path: &str, file: &str, reason: &str) {
    let run = scan_in_little_memory(sandbox, path);
    assert_eq!(run.code, 2, "{reason}: {}", run.stderr);
    assert!(
        run.stderr.contains(file) && run.stderr.contains(reason),
        "{reason}: {}",
        run.stderr
    );
    for verdict in run.verdicts() {
        assert!(!verdict.contains("yes"), "{reason}");
    }
}

/// Forty lines that expand to 3 to the power of 39 values.
fn alias_bomb() -> String {
    let mut text = "a0: &a0 x\n".to_owned();
    for level in 1..40 {
        let below = level - 1;
        text += &format!("a{level}: &a{level} [*a{below}, *a{below}, *a{below}]\n");
    }
    text
}

fn sound_database() -> Vec<u8> {
    std::fs::read(testdata().join("incidents/s1-api-down/root/var/lib/etcd/member/snap/db"))
        .unwrap()
}

#[test]
fn a_hostile_manifest() {
    for (content, reason) in [
        (alias_bomb().into_bytes(), "aliases expand past the limit"),
        ("[".repeat(200_000).into_bytes(), "limit of 128 levels"),
        ("- ".repeat(200_000).into_bytes(), "limit of 128 levels"),
        ((0..=255).cycle().take(4096).collect(), "binary"),
        (
            format!("a: {}", "10.1.1.1 ".repeat(500_001)).into_bytes(),
            "limit of 500000 addresses",
        ),
        (Vec::new(), "holds no Pod"),
    ] {
        assert_refused(
            Sandbox::with("kubeadm/stock").write(ETCD, content),
            "node",
            ETCD,
            reason,
        );
    }
}

/// A stray file that does not parse is only noted. One past a limit may be sound, so the scan is incomplete.
#[test]
fn a_limit_fails_the_scan_even_in_a_file_that_nothing_needs() {
    let sandbox = Sandbox::new();
    sandbox.write("in/sound.yaml", "{apiVersion: v1, kind: ConfigMap}");
    sandbox.write("in/other.yaml", "a: [");
    assert_eq!(scan_in_little_memory(&sandbox, "in").code, 0);
    for depth in [200, 200_000] {
        sandbox.write("in/other.yaml", "[".repeat(depth) + &"]".repeat(depth));
        assert_refused(&sandbox, "in", "other.yaml", "limit of 128 levels");
    }
}

#[test]
fn what_is_not_a_file_of_a_sane_size_is_never_read() {
    let sandbox = Sandbox::with("kubeadm/stock");
    std::fs::File::create(sandbox.path(ETCD))
        .unwrap()
        .set_len(513 << 20)
        .unwrap();
    assert_refused(&sandbox, "node", ETCD, "limit of 512 MiB");

    sandbox.remove(ETCD);
    assert_cmd::Command::new("mkfifo")
        .arg(sandbox.path(ETCD))
        .assert()
        .success();
    assert_refused(&sandbox, "node", ETCD, "not a regular file");
    assert_refused(&sandbox, ETCD, ETCD, "not a regular file");
    assert_refused(&sandbox, "/dev/zero", "/dev/zero", "not a regular file");
    symlink("etcd.yaml", sandbox.remove(ETCD).path(ETCD)).unwrap();
    assert_refused(&sandbox, "node", ETCD, "loop");
}

#[test]
fn a_link_never_leads_out_of_a_copy() {
    for is_absolute in [true, false] {
        let sandbox = Sandbox::with("kubeadm/stock");
        sandbox.write(
            "outside.yaml",
            sandbox.read(ETCD).replace("192.168.64.2", "10.66.66.66"),
        );
        let target = if is_absolute {
            sandbox.path("outside.yaml")
        } else {
            "../../../../../outside.yaml".into()
        };
        symlink(target, sandbox.remove(ETCD).path(ETCD)).unwrap();
        assert_refused(&sandbox, "node", ETCD, "link");
        assert!(!sandbox.every_report("node").contains("10.66.66.66"));
    }
}

/// A healthy sample and one more entry, whose name is written past the checks of the `tar` crate and whose stated size
/// need not be true.
fn archive(name: &str, size: u64, content: &[u8]) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_size(size);
    header.set_cksum();
    let mut builder = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::fast(),
    ));
    builder
        .append_dir_all("", testdata().join("kubeadm/stock"))
        .unwrap();
    builder.append(&header, content).unwrap();
    builder.into_inner().unwrap().finish().unwrap()
}

#[test]
fn a_hostile_archive() {
    let sandbox = Sandbox::new();
    let sound = archive("note.txt", 1, b"a");
    assert_eq!(
        scan_in_little_memory(sandbox.write("in/b.tar.gz", &sound), "in/b.tar.gz").verdicts(),
        ["yes yes no"]
    );
    for (content, reason) in [
        (
            archive("../escaped.yaml", 1, b"a"),
            "leads out of the archive",
        ),
        (archive("big.yaml", 600 << 20, &[b'a'; 1 << 16]), "limit"),
        (sound[..sound.len() / 2].to_vec(), "truncated"),
    ] {
        assert_refused(
            sandbox.write("in/b.tar.gz", content),
            "in/b.tar.gz",
            "b.tar.gz",
            reason,
        );
        assert!(!sandbox.path("escaped.yaml").exists());
    }
}

#[test]
fn a_damaged_certificate() {
    let sandbox = Sandbox::with("kubeadm/stock");
    let path = "node/root/etc/kubernetes/pki/apiserver.crt";
    let pem = sandbox.read(path);
    for content in [
        &pem[..pem.len() / 2],
        &pem.replacen("MII", "AAA", 1),
        "hello",
    ] {
        assert_refused(sandbox.write(path, content), "node", path, "certificate");
    }
}

#[test]
fn damaged_etcd_data() {
    let sandbox = Sandbox::with("kubeadm/stock");
    let whole = sound_database();
    let third = whole.len() / 3;
    let mut torn = whole.clone();
    torn[third..2 * third].fill(0);
    let encrypted: Vec<u8> = whole.iter().map(|byte| byte ^ 0x5a).collect();
    for (content, reason) in [
        (&whole[..whole.len() / 2], "truncated"),
        (&torn, "torn"),
        (&encrypted, "encrypted"),
    ] {
        assert_refused(sandbox.write(DATABASE, content), "node", DATABASE, reason);
        assert_refused(
            sandbox.write("backups/snapshot.db", content),
            "backups/snapshot.db",
            "snapshot.db",
            reason,
        );
    }
}

#[test]
fn objects_encrypted_at_rest_leave_the_verdict_unknown() {
    let sandbox = Sandbox::with("kubeadm/stock");
    let mut data = sound_database();
    for at in memchr::memmem::find_iter(&data.clone(), b"k8s\0\n") {
        data[at..at + 8].copy_from_slice(b"k8s:enc:");
    }
    let run = sandbox
        .remove("node/exports")
        .write(DATABASE, data)
        .scan("node");
    assert!(
        run.json()["unread"][0]["reason"]
            .to_string()
            .contains("encrypted at rest")
    );
    assert_eq!(run.code, 0);
    assert_eq!(run.verdicts(), ["unknown unknown no"]);
}

#[test]
fn text_from_input_stays_text() {
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    sandbox.remove("node/root/var/lib/kubelet/pki").write(
        "node/root/etc/hostname",
        "a\u{1b}[2J[link](7){0}<b>\u{202e}",
    );
    sandbox.replace(
        ETCD,
        "  name: etcd\n  namespace",
        "  name: \"e\\e]0;x\\a\\nerror[fake]\"\n  namespace",
    );
    sandbox.write(
        "node/exports/a\u{1b}[31m.yaml",
        "kind: ConfigMap\napiVersion: v1\ndata: {a: \"\\e[1m 10.5.5.5\"}",
    );
    let human = sandbox.run("scan node --verbose").stdout + &sandbox.run("scan node").stdout;
    assert!(!human.contains(['\u{1b}', '\u{7}', '\u{202e}']) && !human.contains("\nerror[fake]"));
    assert!(human.contains("a\\u{1b}[2j"));
    let sarif = sandbox.run("scan node --format sarif").json();
    let messages: String = sarif["runs"][0]["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|r| r["message"]["text"].as_str().unwrap())
        .collect();
    assert!(
        messages.contains(r"\[link\](7){{0}}\<b>") && !messages.contains('\u{1b}'),
        "{messages}"
    );
}
