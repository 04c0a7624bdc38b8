//! The gate in each state of a checkout. What it cannot compare, it names.

use crate::changes::{left_behind, repository};
use crate::repositories::git;
use crate::sandbox::{Run, Sandbox};

const HOSTS: &str = "[masters]\ncp1 ansible_host=10.0.0.5\n";

fn with_probe() -> Sandbox {
    repository(&[("hosts.ini", HOSTS), ("probe.sh", "ping 10.0.0.5\n")])
}

#[test]
fn a_submodule_is_compared_with_its_own_earlier_commit() {
    let inner = repository(&[("hosts.ini", HOSTS)]);
    let sandbox = repository(&[("probe.sh", "ping 10.0.0.5\n")]);
    let from = inner.path("");
    git(
        &sandbox,
        &format!(
            "-c protocol.file.allow=always submodule add -q {} lab",
            from.display()
        ),
    );
    git(&sandbox, "commit -qm lab");
    sandbox.replace("lab/hosts.ini", "10.0.0.5", "10.0.0.9");
    assert_eq!(left_behind(&sandbox), ["probe.sh"]);

    git(&sandbox, "submodule --quiet deinit -f lab");
    let report = sandbox.run("scan . --since HEAD").stdout;
    assert!(report.contains("not checked out"), "{report}");
}

#[test]
fn a_filtered_file_is_compared_as_it_is_checked_out() {
    let sandbox = with_probe();
    git(&sandbox, "config filter.coded.clean base64");
    git(&sandbox, "config filter.coded.smudge base64\t-d");
    sandbox.write(".gitattributes", "hosts.ini filter=coded\n");
    git(&sandbox, "add -A --renormalize");
    git(&sandbox, "add -A");
    git(&sandbox, "commit -qm coded");
    sandbox.replace("hosts.ini", "10.0.0.5", "10.0.0.9");
    assert_eq!(left_behind(&sandbox), ["probe.sh"]);
}

#[test]
fn an_encrypted_file_that_changes_is_named() {
    let sandbox = repository(&[
        ("hosts.ini", HOSTS),
        ("vars.yaml", "node: ENC[AES256_GCM,data:one]\n"),
    ]);
    assert!(
        !sandbox
            .run("scan . --since HEAD")
            .stdout
            .contains("vars.yaml")
    );
    sandbox.replace("vars.yaml", "one", "two");
    assert!(
        sandbox
            .run("scan . --since HEAD")
            .stdout
            .contains("vars.yaml")
    );
}

#[test]
fn the_hook_works_on_a_first_commit_and_reads_only_what_git_tracks() {
    let sandbox = Sandbox::new();
    sandbox.write("hosts.ini", HOSTS);
    git(&sandbox, "init -q");
    git(&sandbox, "add -A");
    assert_eq!(sandbox.scan(". --tracked --since HEAD").code, 0);

    git(&sandbox, "commit -qm first");
    sandbox
        .write("scratch.sh", "ping 10.0.0.5\n")
        .replace("hosts.ini", "10.0.0.5", "10.0.0.9");
    assert_eq!(sandbox.scan(". --tracked --since HEAD").code, 0);
}

#[test]
fn the_hook_works_in_a_linked_worktree() {
    let sandbox = with_probe();
    git(&sandbox, "worktree add -q linked");
    sandbox.replace("linked/hosts.ini", "10.0.0.5", "10.0.0.9");
    let mut hook = sandbox.command();
    hook.current_dir(sandbox.path("linked"))
        .env("GIT_DIR", sandbox.path(".git/worktrees/linked"))
        .args(["scan", ".", "--tracked", "--since", "HEAD"]);
    let run = Run::of(&mut hook);
    assert!(
        run.code == 1 && run.stdout.contains("probe.sh"),
        "{}{}",
        run.stdout,
        run.stderr
    );
}
