//! The samples against the verdicts recorded beside them, and the reports that a user sees for them.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::sandbox::{Run, Sandbox, kdoctor, testdata, text};

#[derive(Deserialize)]
struct Case {
    #[serde(default)]
    healthy: bool,
    #[serde(default)]
    arguments: Vec<String>,
    #[serde(default)]
    expect: Vec<Expect>,
}

#[derive(Debug, Deserialize)]
struct Expect {
    path: String,
    line: Option<u64>,
    needle: Option<String>,
    state: String,
    when: Option<String>,
    #[serde(default)]
    related: bool,
}

impl Expect {
    fn holds(&self, folder: &Path, findings: &[Value]) -> bool {
        let line = self.line.or_else(|| {
            let (needle, content) = (
                self.needle.as_ref()?,
                std::fs::read_to_string(folder.join(&self.path)).unwrap(),
            );
            Some(
                content
                    .lines()
                    .position(|line| line.contains(needle))
                    .unwrap() as u64
                    + 1,
            )
        });
        let is_here = |place: &Value| {
            text(&place["path"]).ends_with(&format!("/{}", self.path))
                && line.is_none_or(|line| place["line"] == line)
        };
        let has = |finding: &Value, key: &str| finding[key].as_array().unwrap().iter().any(is_here);
        let is_timely = |finding: &Value| {
            self.when.as_ref().is_none_or(|when| {
                finding["when"]
                    .as_array()
                    .unwrap()
                    .contains(&when.as_str().into())
            })
        };
        let located: Vec<&str> = findings
            .iter()
            .filter(|f| has(f, "locations"))
            .map(|f| text(&f["state"]))
            .collect();
        let cited = findings
            .iter()
            .filter(|f| is_timely(f) && (has(f, "locations") || self.related && has(f, "related")));
        let cited: Vec<&str> = cited.map(|finding| text(&finding["state"])).collect();
        match &*self.state {
            "broken" => cited.contains(&"broken"),
            "fragile" => cited.contains(&"fragile") && !located.contains(&"broken"),
            "reported" => cited.iter().any(|state| *state != "unclassified"),
            "not-broken" => !located.contains(&"broken"),
            _ => located.is_empty(),
        }
    }
}

#[test]
fn every_sample_gets_its_recorded_verdicts() {
    let files = walkdir::WalkDir::new(testdata())
        .max_depth(2)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let files: Vec<_> = files
        .filter(|path| {
            path.extension().is_some_and(|end| end == "toml") && path.with_extension("").is_dir()
        })
        .collect();
    assert!(files.len() >= 42);
    for file in files {
        let case: Case = toml::from_str(&std::fs::read_to_string(&file).unwrap()).unwrap();
        let folder = file.with_extension("");
        let run = Run::of(
            kdoctor(&testdata())
                .args(["scan", "--format", "json"])
                .arg(&folder)
                .args(&case.arguments),
        );
        let (findings, broken) = (run.findings(), run.rules("broken"));
        assert_eq!(
            run.code,
            i32::from(!broken.is_empty()),
            "{file:?}: {}",
            run.stderr
        );
        assert!(!case.healthy || broken.is_empty(), "{file:?}: {broken:?}");
        for expect in &case.expect {
            assert!(expect.holds(&folder, &findings), "{file:?}: {expect:?}");
        }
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
fn a_healthy_node_fits_on_a_screen_and_a_cause_is_told_once() {
    assert!(
        Sandbox::with("kubeadm/stock")
            .run("scan node")
            .stdout
            .lines()
            .count()
            <= 80
    );
    let moved = Sandbox::with("kubeadm/stock-moved").run("scan node").stdout;
    assert_eq!(
        moved
            .matches("cp1 was 192.168.64.2 and is now 192.168.64.3")
            .count(),
        1
    );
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
    assert_eq!(
        (
            sandbox.scan("node").code,
            sandbox.scan("node --require-complete").code
        ),
        (0, 2)
    );
}
