//! An output appears whole or not at all, replaces no input, and gives no orders to a CI runner.

use std::os::unix::fs::PermissionsExt;

use crate::sandbox::{ETCD, Run, Sandbox, files_in};

#[test]
fn no_output_replaces_an_input() {
    let sandbox = Sandbox::with("kubeadm/stock");
    let manifest = sandbox.read(ETCD);
    sandbox
        .write("a.yaml", &manifest)
        .write("kdoctor.toml", "format = 1");
    assert_eq!(sandbox.run("scan node --write-baseline known.json").code, 0);
    let contents = || {
        Vec::from_iter(
            files_in(&sandbox.path(""))
                .iter()
                .map(|file| std::fs::read(file).unwrap()),
        )
    };
    let before = contents();
    for arguments in [
        "--write-baseline a.yaml node",
        "--write-baseline kdoctor.toml node",
        "-o a.yaml node",
        "-o ./a.yaml a.yaml",
        "-o node/root/etc/hosts node",
        "-o kdoctor.toml node",
        "-o known.json --baseline known.json node",
    ] {
        let run = sandbox.run(&format!("scan {arguments}"));
        assert!(
            run.code == 2 && run.stderr.contains("not replaced"),
            "{arguments}"
        );
    }
    assert!(contents() == before);
}

#[test]
fn an_earlier_output_is_replaced_even_in_the_scanned_folder() {
    let sandbox = Sandbox::with("kubeadm/stock");
    for format in ["human", "json", "sarif", "gitlab", "human"] {
        let run = sandbox.run(&format!(
            "scan node --format {format} -o node/report --write-baseline known.json"
        ));
        assert_eq!(run.code, 0, "{format}: {}", run.stderr);
    }
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_nothing_else() {
    let sandbox = Sandbox::with("kubeadm/stock");
    for (arguments, file) in [
        (
            "scan node --write-baseline out/known.json",
            "out/known.json",
        ),
        ("scan node -o out/report.txt", "out/report.txt"),
        (
            "collect out/node.tar.gz --root node/root",
            "out/node.tar.gz",
        ),
    ] {
        sandbox.write(file, "");
        assert_eq!(sandbox.run(arguments).code, 0);
        let old = std::fs::read(sandbox.path(file)).unwrap();
        // With the signal ignored, the limit on a file's size acts as a full disk does.
        let script = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {arguments}");
        let mut shell = assert_cmd::Command::new("sh");
        let run = Run::of(shell.current_dir(sandbox.path("")).args([
            "-c",
            &script,
            env!("CARGO_BIN_EXE_kdoctor"),
        ]));
        assert!(
            run.code == 2 && run.stderr.contains("cannot write"),
            "{}",
            run.stderr
        );
        assert!(std::fs::read(sandbox.path(file)).unwrap() == old);
        assert_eq!(files_in(&sandbox.path("out")).len(), 1);
        sandbox.remove(file);
    }
}

#[test]
fn a_bundle_is_its_owners_alone() {
    let sandbox = Sandbox::with("kubeadm/stock");
    for (arguments, path, mode) in [
        ("a", "a", 0o700),
        ("b", "b/root/etc/hosts", 0o600),
        ("c.tgz", "c.tgz", 0o600),
        ("d.tgz --group-readable", "d.tgz", 0o640),
    ] {
        sandbox.run(&format!("collect {arguments} --root node/root"));
        let permissions = sandbox.path(path).metadata().unwrap().permissions();
        assert_eq!(permissions.mode() & 0o777, mode, "{path}");
    }
}

#[test]
fn a_format_given_as_the_file_is_pointed_out() {
    let run = Sandbox::with("kubeadm/stock").run("scan node -o json");
    assert!(run.stderr.contains("a file named `json`") && run.stderr.contains("--format"));
}

#[test]
fn no_name_becomes_a_runners_command() {
    let sandbox = Sandbox::new();
    sandbox
        .copy("kubeadm/stock-moved", "::error::a")
        .write("::error::a/root/etc/hostname", "::error::b\n")
        .write("::error::c ##[error].yaml", "a: [");
    for arguments in ["scan .", "scan . --verbose"] {
        let run = sandbox.run(arguments);
        let output = run.stdout + &run.stderr;
        assert!(output.contains("::error::") && !output.contains("##["));
        assert_eq!(
            output
                .lines()
                .find(|line| line.trim_start().starts_with("::")),
            None
        );
    }
}
