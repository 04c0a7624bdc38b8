//! A property of whole scans: a file that is cut short never turns a broken cluster into one that passes.
//!
//! It is tested here and not through the binary, since it takes thousands of scans.

use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::Strategy;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde::Deserialize;
use serde_yaml::Value;

use super::{Audit, Config, Options, examine};
use crate::input::Inputs;
use crate::rules::{Catalogue, Examples};

/// A cut matters most in a file that a broken finding rests on.
const CUTS_IN_EVIDENCE: usize = 12;
const CUTS_ELSEWHERE: usize = 3;

type Files = BTreeMap<String, Vec<u8>>;

fn files_of(sample: &Path) -> Files {
    let mut files = Files::new();
    for entry in walkdir::WalkDir::new(sample) {
        let path = entry.unwrap().into_path();
        if path.is_file() {
            let below = path.strip_prefix(sample).unwrap().display().to_string();
            files.insert(below, std::fs::read(&path).unwrap());
        }
    }
    files
}

fn scan(files: Files, catalogue: &Catalogue) -> Audit<'_> {
    let inputs = Inputs::in_memory("sample", files);
    examine(inputs, &Options::default(), catalogue, &Config::default()).unwrap()
}

/// As `scan --require-complete` decides it.
fn passes(audit: &Audit) -> bool {
    !audit.has_failed()
        && audit.has_every_verdict()
        && !audit.findings().any(|(_, finding)| finding.is_broken())
}

fn is_evidence(path: &str, audit: &Audit) -> bool {
    let broken = audit.findings().filter(|(_, finding)| finding.is_broken());
    let mut places =
        broken.flat_map(|(_, finding)| finding.locations.iter().chain(&finding.related));
    places.any(|place| place.source.path.ends_with(path))
}

fn documents(bytes: &[u8]) -> Option<Vec<Value>> {
    let documents = serde_yaml::Deserializer::from_slice(bytes);
    documents
        .map(|document| Value::deserialize(document).ok())
        .collect()
}

/// Whether nothing in what is left shows that it was ever longer, as another YAML parser judges it.
fn is_whole_file(left: &[u8], whole: &[u8]) -> bool {
    if whole.contains(&0) || whole.starts_with(b"-----BEGIN") {
        return left.trim_ascii_end().ends_with(b"-----");
    }
    let Some(Value::Mapping(last)) = documents(whole).and_then(|mut all| all.pop()) else {
        // Any start of a file of lines is a file of lines.
        return true;
    };
    let Some(left) = documents(left) else {
        return false;
    };
    let keeps = |key: &str| {
        !last.contains_key(key) || left.iter().any(|document| document.get(key).is_some())
    };
    keeps("kind") && keeps("users")
}

#[test]
fn no_cut_turns_a_broken_sample_into_a_pass() {
    let catalogue = Catalogue::load(&[], Examples::Skipped).unwrap();
    let mut runner = TestRunner::new(crate::seeded::config(1));
    let testdata = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata");
    let samples = walkdir::WalkDir::new(testdata)
        .min_depth(2)
        .max_depth(2)
        .sort_by_file_name();
    let mut cuts = Vec::new();
    for sample in samples {
        let sample = sample.unwrap().into_path();
        if !sample.is_dir() {
            continue;
        }
        let files = files_of(&sample);
        let audit = scan(files.clone(), &catalogue);
        if !audit.findings().any(|(_, finding)| finding.is_broken()) {
            continue;
        }
        for (path, whole) in files.iter().filter(|(_, whole)| !whole.is_empty()) {
            let count = if is_evidence(path, &audit) {
                CUTS_IN_EVIDENCE
            } else {
                CUTS_ELSEWHERE
            };
            for _ in 0..count {
                let length = (0..whole.len()).new_tree(&mut runner).unwrap().current();
                cuts.push((sample.clone(), path.clone(), length));
            }
        }
    }
    assert!(cuts.len() > 1000, "{}", cuts.len());

    cuts.retain(|(sample, path, length)| {
        let mut files = files_of(sample);
        let whole = files[path].clone();
        let left = &whole[..*length];
        files.insert(path.clone(), left.into());
        passes(&scan(files, &catalogue)) && !is_whole_file(left, &whole)
    });
    assert_eq!(cuts, []);
}
