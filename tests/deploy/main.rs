//! Runs the scripts and examples of `deploy/` with the built binary. `bin/` stands in for kubectl, kubeadm and cargo.
#![allow(clippy::unwrap_used)]

mod action;
mod action_install;
mod fleet;
mod gitlab;
mod upgrade;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

const KDOCTOR: &str = env!("CARGO_BIN_EXE_kdoctor");

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn sample(name: &str) -> PathBuf {
    project("testdata/kubeadm").join(name)
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

fn yaml(path: &str) -> serde_yaml::Value {
    serde_yaml::from_str(&read(project(path))).unwrap()
}

/// A repository with a copy of a sample in the folder `name`.
fn repository(of: &str, name: &str) -> TempDir {
    let top = TempDir::new().unwrap();
    std::fs::create_dir(top.path().join(".git")).unwrap();
    assert!(
        Command::new("cp")
            .arg("-R")
            .arg(sample(of))
            .arg(top.path().join(name))
            .status()
            .unwrap()
            .success()
    );
    top
}

/// The sample repository after a commit that renumbers a node in its inventory alone.
fn half_done_change() -> TempDir {
    let top = repository("../repository", "site");
    let script = "commit() { git add -A && git -c user.name=test -c user.email=test@example.test commit -qm \"$1\"; }
        git init -q && commit base && sed -i.old s/40.12/40.32/ site/inventory/hosts.ini && rm site/inventory/*.old &&
        commit change";
    exits(&bash(top.path()).args(["-c", script]).output().unwrap(), 0);
    top
}

/// Bash in `folder`, with the stand-ins and the built kdoctor first on its path.
fn bash(folder: &Path) -> Command {
    let first = [
        project("tests/deploy/bin"),
        Path::new(KDOCTOR).parent().unwrap().into(),
    ];
    let path = std::env::var_os("PATH").unwrap();
    let mut command = Command::new("bash");
    command.current_dir(folder).env_clear();
    command.env(
        "PATH",
        std::env::join_paths(first.into_iter().chain(std::env::split_paths(&path))).unwrap(),
    );
    command
}

/// Checks the exit code, and returns stderr.
#[track_caller]
fn exits(output: &Output, code: i32) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(code), "{stderr}");
    stderr
}
