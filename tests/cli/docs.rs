//! The catalogue tests itself, and what is generated from it is current.

use std::path::Path;

use crate::sandbox::{Run, Sandbox, kdoctor};

fn run(arguments: &str) -> Run {
    Run::of(kdoctor(Path::new(env!("CARGO_MANIFEST_DIR"))).args(arguments.split(' ')))
}

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

#[test]
fn every_rule_has_examples_that_fire_and_that_do_not_and_they_hold() {
    let run = run("rules test");
    assert!(
        run.code == 0 && run.stdout.ends_with(" 0 failed\n"),
        "{}{}",
        run.stdout,
        run.stderr
    );
}

#[test]
fn generated_files_are_current() {
    let mut to_run = String::new();
    for (path, command) in [
        ("docs/checks.md", "rules checks"),
        ("docs/rules.md", "rules list --format markdown"),
        ("docs/schema/kdoctor.schema.json", "schema config"),
        ("docs/schema/rule.schema.json", "schema rule"),
        ("docs/schema/layout.schema.json", "schema layout"),
    ] {
        if read(path) != run(command).stdout {
            to_run += &format!("cargo run -- {command} > {path}\n");
        }
    }
    assert!(to_run.is_empty(), "run:\n{to_run}");
}

#[test]
fn the_readme_shows_real_output() {
    let readme = read("README.md");
    for (command, fence) in [
        (
            "scan testdata/incidents/s3-control-plane-moves --move 172.18.0.2=172.18.0.50 --format markdown",
            "```mermaid\n",
        ),
        ("scan testdata/kubeadm/stock-moved", "```text\n"),
        (
            "scan testdata/kubeadm/annotations-stale --when upgrade",
            "```text\n",
        ),
    ] {
        let (_, after_command) = readme.split_once(command).unwrap();
        let (_, block) = after_command.split_once(fence).unwrap();
        let (shown, _) = block.split_once("```").unwrap();
        let report = run(command).stdout;
        assert!(shown.lines().count() > 3);
        for part in shown.split("…\n") {
            assert!(report.contains(part), "{part}\n{report}");
        }
    }
}

#[test]
fn the_rules_in_the_manual_load_and_their_examples_hold() {
    let page = read("docs/own-rules.md");
    let blocks = page.split("```toml\n").skip(1);
    let rules = blocks.filter_map(|block| Some(block.split_once("```")?.0));
    let sandbox = Sandbox::new();
    for (number, rule) in rules.filter(|rule| rule.starts_with("id = ")).enumerate() {
        sandbox.write(format!("rules/{number}.toml"), rule);
    }
    let run = sandbox.run("rules test rules");
    assert_eq!(
        run.stdout, "2 rules, 2 examples, 0 failed\n",
        "{}",
        run.stderr
    );
}
