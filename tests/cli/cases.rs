//! The samples against the verdicts recorded beside them, and the reports that a user sees for them.
//!
//! A sample is a folder in `testdata/GROUP/`, and its case file is the TOML file of the same name. A key or a state that
//! is not known here is an error, since a misspelt expectation would otherwise check nothing.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::sandbox::{Run, Sandbox, kdoctor, testdata, text};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    // These three are for the reader: what happened, how the verdicts are known, and where it was reported.
    #[serde(rename = "story")]
    _story: String,
    #[serde(rename = "evidence")]
    _evidence: String,
    #[serde(rename = "source")]
    _source: Option<String>,
    /// Nothing at all may be broken.
    #[serde(default)]
    healthy: bool,
    #[serde(default)]
    arguments: Vec<String>,
    #[serde(default)]
    expect: Vec<Expect>,
}

/// What a scan must say of one place. With no `line` and no `needle`, the place is the whole file.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Expect {
    path: String,
    line: Option<usize>,
    /// The place is the first line that holds this text.
    needle: Option<String>,
    state: ExpectedState,
    when: Option<ExpectedEvent>,
    /// A finding also counts if the place is one of its `related` ones.
    #[serde(default)]
    related: bool,
    why: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ExpectedState {
    Broken,
    /// Fragile, and not broken too.
    Fragile,
    /// Any finding but an unclassified one.
    Reported,
    NotBroken,
    /// No finding.
    Quiet,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum ExpectedEvent {
    Restart,
    Upgrade,
    Join,
}

impl Expect {
    fn holds(&self, folder: &Path, findings: &[Value]) -> bool {
        let line = self.line_number(folder);
        // The states of all findings at the place, and of those that can meet this expectation.
        let mut at_place = Vec::new();
        let mut counting = Vec::new();
        for finding in findings {
            let state = text(&finding["state"]);
            let is_at_place = self.is_among(&finding["locations"], line);
            let is_related = self.related && self.is_among(&finding["related"], line);
            if is_at_place {
                at_place.push(state);
            }
            if (is_at_place || is_related) && self.is_timely(finding) {
                counting.push(state);
            }
        }
        match self.state {
            ExpectedState::Broken => counting.contains(&"broken"),
            ExpectedState::Fragile => {
                counting.contains(&"fragile") && !at_place.contains(&"broken")
            }
            ExpectedState::Reported => counting.iter().any(|state| *state != "unclassified"),
            ExpectedState::NotBroken => !at_place.contains(&"broken"),
            ExpectedState::Quiet => at_place.is_empty(),
        }
    }

    fn line_number(&self, folder: &Path) -> Option<usize> {
        if self.line.is_some() {
            return self.line;
        }
        let needle = self.needle.as_ref()?;
        let content = fs::read_to_string(folder.join(&self.path)).unwrap();
        let index = content.lines().position(|line| line.contains(needle));
        Some(index.expect("the file holds the needle") + 1)
    }

    fn is_among(&self, places: &Value, line: Option<usize>) -> bool {
        let path_end = format!("/{}", self.path);
        places.as_array().unwrap().iter().any(|place| {
            text(&place["path"]).ends_with(&path_end)
                && line.is_none_or(|line| place["line"] == line)
        })
    }

    fn is_timely(&self, finding: &Value) -> bool {
        match &self.when {
            Some(event) => finding["when"].as_array().unwrap().contains(&json!(event)),
            None => true,
        }
    }
}

pub(crate) fn case_files() -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(testdata()).max_depth(2) {
        let path = entry.unwrap().into_path();
        let is_toml = path
            .extension()
            .is_some_and(|extension| extension == "toml");
        if is_toml && path.with_extension("").is_dir() {
            files.push(path);
        }
    }
    files
}

fn check_case(file: &Path) {
    let case: Case = toml::from_str(&fs::read_to_string(file).unwrap())
        .unwrap_or_else(|error| panic!("{file:?}: {error}"));
    let folder = file.with_extension("");
    let mut command = kdoctor(&testdata());
    command.args(["scan", "--format", "json"]).arg(&folder);
    let run = Run::of(command.args(&case.arguments));

    let broken = run.rules("broken");
    let expected_code = if broken.is_empty() { 0 } else { 1 };
    assert_eq!(run.code, expected_code, "{file:?}: {}", run.stderr);
    if case.healthy {
        assert!(broken.is_empty(), "{file:?}: {broken:?}");
    }
    let findings = run.findings();
    for expect in &case.expect {
        assert!(
            expect.holds(&folder, &findings),
            "{file:?}: {}\n{expect:?}",
            expect.why
        );
    }
}

#[test]
fn every_sample_gets_its_recorded_verdicts() {
    let files = case_files();
    assert!(files.len() >= 42);
    for file in files {
        check_case(&file);
    }
}

#[test]
fn a_misspelt_case_file_is_rejected() {
    let sound = "story = ''\nevidence = ''\n[[expect]]\npath = ''\nline = 1\nstate = 'quiet'\nwhen = 'join'\nwhy = ''";
    assert!(toml::from_str::<Case>(sound).is_ok());
    for (right, wrong) in [
        ("expect", "expects"),
        ("line", "lien"),
        ("quiet", "quite"),
        ("join", "joins"),
    ] {
        let error = toml::from_str::<Case>(&sound.replace(right, wrong)).unwrap_err();
        assert!(error.message().contains(wrong), "{error}");
    }
}

#[test]
fn the_human_reports() {
    for sample in [
        "kubeadm/stock",
        "kubeadm/stock-moved",
        "kubeadm/repaired-with-sed",
        "kubeadm/backup-in-manifests",
        "kubeadm/worker-node-ip-stale",
        "incidents/s1-after",
        "incidents/s2-snapshot",
        "incidents/s3-local-proxy",
        "incidents/s4-swapped",
        "incidents/s5-host-renamed",
    ] {
        let (group, name) = sample.split_once('/').unwrap();
        insta::assert_snapshot!(
            name,
            Run::of(kdoctor(&testdata().join(group)).args(["scan", name])).stdout
        );
    }
}

#[test]
fn a_verdict_is_unknown_until_its_input_was_read() {
    for (sample, expected) in [
        ("kubeadm/stock", "yes yes no"),
        ("kubeadm/stock-moved", "no no no"),
        ("kubeadm/annotations-stale", "yes no no"),
        ("kubeadm/worker", "unknown unknown no"),
        ("incidents/s4-before", "yes yes no"),
        ("incidents/s4-before/cp2", "unknown unknown no"),
        ("incidents/s2-snapshot", "unknown unknown no"),
    ] {
        assert_eq!(
            Sandbox::with(sample).scan("node").verdicts(),
            [expected],
            "{sample}"
        );
    }
    let sandbox = Sandbox::with("kubeadm/stock");
    assert_eq!(sandbox.scan("node --require-complete").code, 0);
    sandbox.remove("node/exports");
    assert_eq!(sandbox.scan("node").verdicts(), ["unknown unknown no"]);
    assert_eq!(sandbox.scan("node").code, 0);
    assert_eq!(sandbox.scan("node --require-complete").code, 2);
}

#[test]
fn an_excerpt_has_the_line_and_column_of_the_file_however_far_down() {
    for (blank_lines, location, shown) in [
        (120, "╭─[ app.yaml:121:52 ]", " 121 │ … 10.7.7.9}…"),
        (20_000, "  at app.yaml:20001:52", "    … 10.7.7.9}…"),
    ] {
        let object = "{apiVersion: v1, kind: ConfigMap, data: {database: 10.7.7.9}}";
        let sandbox = Sandbox::new();
        sandbox.write("app.yaml", "\n".repeat(blank_lines) + object);
        let report = sandbox.run("scan app.yaml --verbose").stdout;
        assert!(
            report.contains(&format!("{location}\n{shown}\n")),
            "{report}"
        );
    }
}
