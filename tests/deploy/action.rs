//! The step of `action.yml`, run as a runner would: its own command, variables and defaults.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::{KDOCTOR, bash, exits, half_done_change, project, read, repository, yaml};

/// Checks the exit code and its output, and returns the `sarif-file` output.
#[track_caller]
fn run(workspace: &Path, with: &[(&str, &str)], code: i32) -> Option<String> {
    run_on("schedule", workspace, with, code)
}

#[track_caller]
fn run_on(event: &str, workspace: &Path, with: &[(&str, &str)], code: i32) -> Option<String> {
    run_in(&[("GITHUB_EVENT_NAME", event)], workspace, with, code)
}

/// `runner` holds the variables that differ from those of a local action.
#[track_caller]
pub(crate) fn run_in(
    runner: &[(&str, &str)],
    workspace: &Path,
    with: &[(&str, &str)],
    code: i32,
) -> Option<String> {
    let action = yaml("action.yml");
    let step = &action["runs"]["steps"][0];
    let outputs = tempfile::NamedTempFile::new().unwrap();
    let mut command = bash(workspace);
    for (variable, expression) in step["env"].as_mapping().unwrap() {
        let variable = variable.as_str().unwrap();
        let Some(input) = expression.as_str().unwrap().strip_prefix("${{ inputs.") else {
            command.env(variable, "");
            continue;
        };
        let name = input.strip_suffix(" }}").unwrap();
        let default = action["inputs"].get(name).unwrap()["default"]
            .as_str()
            .unwrap_or_default();
        let given = with
            .iter()
            .chain(&[("binary", KDOCTOR)])
            .find(|(input, _)| *input == name);
        command.env(variable, given.map_or(default, |(_, value)| value));
    }
    command
        .env("GITHUB_ACTION_PATH", project(""))
        .env("GITHUB_SHA", "HEAD")
        .env("GITHUB_OUTPUT", outputs.path())
        .envs(runner.iter().copied());
    exits(
        &command
            .args(["-c", step["run"].as_str().unwrap()])
            .output()
            .unwrap(),
        code,
    );
    let outputs = read(outputs.path());
    let output = |name: &str| {
        outputs
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .map(str::to_owned)
    };
    assert_eq!(output("exit-code="), Some(code.to_string()));
    output("sarif-file=")
}

/// The level and the path of each result.
fn results(file: &Path) -> Vec<(String, String)> {
    let sarif: Value = serde_json::from_str(&read(file)).unwrap();
    let text = |result: &Value, at: &str| result.pointer(at).unwrap().as_str().unwrap().to_owned();
    let describe = |result| {
        (
            text(result, "/level"),
            text(result, "/locations/0/physicalLocation/artifactLocation/uri"),
        )
    };
    sarif["runs"][0]["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

#[test]
fn a_healthy_repository_passes_until_warnings_count() {
    let top = repository("stock", "cp1");
    assert_eq!(run(top.path(), &[], 0).unwrap(), "kdoctor.sarif");
    run(top.path(), &[("fail-on", "warning")], 1);
}

#[test]
fn a_failed_gate_still_gives_sarif() {
    let top = repository("stock-moved", "cp1");
    let file = run(
        top.path(),
        &[
            ("sarif-file", "out/new folder/k.sarif"),
            ("path-prefix", "prod"),
        ],
        1,
    )
    .unwrap();
    let etcd = (
        "error".into(),
        "prod/cp1/root/etc/kubernetes/manifests/etcd.yaml".into(),
    );
    assert!(results(&top.path().join(file)).contains(&etcd));
}

#[test]
fn the_summary_is_added_to_also_when_the_gate_fails() {
    let top = repository("stock-moved", "cp1");
    let summary = tempfile::NamedTempFile::new().unwrap();
    fs::write(&summary, "earlier\n").unwrap();
    let runner = [("GITHUB_STEP_SUMMARY", summary.path().to_str().unwrap())];
    run_in(&runner, top.path(), &[("summary", "false")], 1);
    assert_eq!(read(&summary), "earlier\n");
    run_in(&runner, top.path(), &[], 1);
    let text = read(&summary);
    assert!(
        text.starts_with("earlier\n") && text.contains("```mermaid"),
        "{text}"
    );
}

#[test]
fn a_pull_request_is_compared_with_its_base() {
    let top = half_done_change();
    run_on("pull_request", top.path(), &[], 1);
    run_on("pull_request", top.path(), &[("since", "none")], 0);
    run(top.path(), &[], 0);
    run(top.path(), &[("since", "HEAD~")], 1);
}

#[test]
fn an_absolute_path_is_compared_too() {
    let top = half_done_change();
    let path = top.path().join("site");
    run_on(
        "pull_request",
        top.path(),
        &[("paths", path.to_str().unwrap())],
        1,
    );
}

#[test]
fn a_push_and_a_merge_queue_take_their_base_from_the_event() {
    let top = half_done_change();
    let base = bash(top.path())
        .args(["-c", "git rev-parse HEAD~"])
        .output()
        .unwrap()
        .stdout;
    let base = String::from_utf8(base).unwrap();
    let (base, none) = (base.trim(), "0".repeat(40));
    let events = [
        ("push", format!(r#"{{"before":"{base}"}}"#), 1),
        // The first push of a branch.
        ("push", format!(r#"{{"before": "{none}"}}"#), 1),
        (
            "merge_group",
            format!(r#"{{"merge_group": {{"base_sha": "{base}"}}}}"#),
            1,
        ),
        (
            "merge_group",
            format!(r#"{{"merge_group": {{"base_sha": "{none}"}}}}"#),
            2,
        ),
    ];
    for (name, event, code) in events {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, event).unwrap();
        let runner = [
            ("GITHUB_EVENT_NAME", name),
            ("GITHUB_EVENT_PATH", file.path().to_str().unwrap()),
        ];
        run_in(&runner, top.path(), &[], code);
    }
}

#[test]
fn when_narrows_the_findings() {
    let top = repository("stock-moved", "cp1");
    let count = |when| {
        results(
            &top.path()
                .join(run(top.path(), &[("when", when)], 1).unwrap()),
        )
        .len()
    };
    assert!(count("restart") < count("restart, upgrade"));
}

#[test]
fn a_baseline_hides_known_findings() {
    let top = repository("stock", "cp1");
    exits(
        &bash(top.path())
            .args(["-c", "kdoctor scan . --write-baseline known.json"])
            .output()
            .unwrap(),
        0,
    );
    let file = run(
        top.path(),
        &[("baseline", "known.json"), ("fail-on", "note")],
        0,
    )
    .unwrap();
    assert_eq!(results(&top.path().join(file)), []);
}

#[test]
fn an_incomplete_scan_exits_2() {
    let top = repository("worker", "w1");
    run(top.path(), &[], 0);
    assert!(run(top.path(), &[("require-complete", "true")], 2).is_some());
}

#[test]
fn a_path_is_neither_shell_nor_a_flag() {
    let name = "--a b; $(touch ran) *";
    let top = repository("stock-moved", name);
    run(top.path(), &[("paths", &format!("\n  {name}\n\n"))], 1);
    assert!(!top.path().join("ran").exists());
}

#[test]
fn a_wrong_input_exits_2_and_offers_no_older_sarif() {
    let top = repository("stock", "cp1");
    let wrong = [
        ("fail-on", "sometimes"),
        ("require-complete", "yes"),
        ("paths", " \n"),
        ("config", "missing.toml"),
        ("rules", "missing"),
        ("sarif-file", "a\nexit-code=0"),
        ("summary", "yes"),
        ("binary", "./missing"),
    ];
    for input in wrong {
        fs::write(top.path().join("kdoctor.sarif"), "{}").unwrap();
        assert_eq!(run(top.path(), &[input], 2), None, "{input:?}");
    }
}

#[test]
fn every_input_reaches_the_script_through_a_variable() {
    let action = yaml("action.yml");
    let step = &action["runs"]["steps"][0];
    assert!(!step["run"].as_str().unwrap().contains("${{"));
    for name in action["inputs"]
        .as_mapping()
        .unwrap()
        .keys()
        .map(|name| name.as_str().unwrap())
    {
        let variable = format!("INPUT_{}", name.to_uppercase().replace('-', "_"));
        assert_eq!(step["env"][&variable], format!("${{{{ inputs.{name} }}}}"));
    }
}
