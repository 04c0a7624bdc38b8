//! Runs a rule's examples. Each becomes a bundle in memory and goes through a whole scan, so an example tests the
//! layouts and the other rules too.

mod certificate;

use super::{Audit, Config, Options, examine, examine_since};
use crate::input::{Inputs, Interface, Place};
use crate::rules::{Catalogue, Example, Expectation, Finding, Rule, State};

/// What reports call the bundle.
const BUNDLE: &str = "example";
/// What a path starts with if it is on another node of the same cluster.
const SECOND_NODE: &str = "second-node/";

/// Why a rule's examples do not hold.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RuleFailure {
    #[error("FAILED {rule}, example {number}: {why}")]
    Example {
        rule: String,
        number: usize,
        why: ExampleFailure,
    },
    #[error("FAILED {0}: it has no example that fires")]
    NeverFires(String),
    #[error("FAILED {0}: it has no quiet example")]
    NeverQuiet(String),
    /// Such a rule still loads, since it finds what it should.
    #[error(
        "FAILED {rule}: nothing fills its {{{placeholder}}}; `kdoctor rules checks` says which checks do"
    )]
    Unfilled { rule: String, placeholder: String },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ExampleFailure {
    /// Its `addresses` or `moves` are not valid, or do not fit its files.
    #[error("{0}")]
    Invalid(#[from] Box<dyn std::error::Error + Send + Sync>),
    #[error("its certificate cannot have these names: {0}")]
    Certificate(#[from] x509_cert::der::Error),
    #[error("{path}: {reason}")]
    Unread { path: String, reason: String },
    #[error("expected {expected}, found {found}")]
    Differs { expected: String, found: String },
}

pub(crate) fn failures(rule: &Rule, catalogue: &Catalogue) -> Vec<RuleFailure> {
    let mut failures = Vec::new();
    for (number, example) in (1..).zip(&rule.examples) {
        if let Err(why) = run(rule, example, catalogue) {
            failures.push(RuleFailure::Example {
                rule: rule.id.clone(),
                number,
                why,
            });
        }
    }
    if let Some(placeholder) = rule.unfilled_placeholder() {
        failures.push(RuleFailure::Unfilled {
            rule: rule.id.clone(),
            placeholder: placeholder.to_owned(),
        });
    }
    let is_quiet = |example: &Example| example.expect == Expectation::Quiet;
    let is_built_in = rule.component.is_some();
    if rule.examples.iter().all(is_quiet) {
        failures.push(RuleFailure::NeverFires(rule.id.clone()));
    } else if is_built_in && !rule.examples.iter().any(is_quiet) {
        failures.push(RuleFailure::NeverQuiet(rule.id.clone()));
    }
    failures
}

fn run(rule: &Rule, example: &Example, catalogue: &Catalogue) -> Result<(), ExampleFailure> {
    let audit = scan(example, catalogue)?;
    if let Some(file) = audit.unread.iter().find(|file| file.needed) {
        return Err(ExampleFailure::Unread {
            path: file.path.clone(),
            reason: file.reason.to_string(),
        });
    }
    let all = audit.findings().map(|(_, finding)| finding);
    let mut findings: Vec<&Finding> = all.filter(|finding| finding.rule.id == rule.id).collect();

    let gravest = findings.iter().map(|finding| finding.state).min();
    if gravest != example.expect.state() {
        let name = |state: Option<State>| state.map_or("quiet", State::name).to_owned();
        return Err(ExampleFailure::Differs {
            expected: name(example.expect.state()),
            found: name(gravest),
        });
    }
    findings.retain(|finding| Some(finding.state) == gravest);

    if let Some(expected) = &example.place {
        let found = listed(findings.iter().map(|finding| position(finding.place())));
        findings.retain(|finding| finding.locations.iter().any(|place| is_at(place, expected)));
        if findings.is_empty() {
            return Err(ExampleFailure::Differs {
                expected: format!("the place {expected}"),
                found,
            });
        }
    }
    if let Some(expected) = example.replacement
        && !findings
            .iter()
            .any(|finding| finding.current() == Some(expected))
    {
        let found = listed(findings.iter().filter_map(|finding| finding.current()));
        return Err(ExampleFailure::Differs {
            expected: format!("the replacement {expected}"),
            found,
        });
    }
    Ok(())
}

fn scan<'r>(
    example: &Example,
    catalogue: &'r Catalogue,
) -> Result<Audit<'r>, Box<dyn std::error::Error + Send + Sync>> {
    let mut options = Options {
        hostname: example.hostname.clone(),
        ..Options::default()
    };
    for address in &example.addresses {
        options.addresses.push(Interface::parse(address)?);
    }
    for change in &example.moves {
        options.moves.push(change.parse()?);
    }
    let inputs = Inputs::in_memory(BUNDLE, bundle(example)?);
    let config = Config::default();
    if example.before.is_empty() {
        return Ok(examine(inputs, &options, catalogue, &config)?);
    }
    let mut earlier = example.clone();
    earlier.files.extend(example.before.clone());
    let earlier = Inputs::in_memory(BUNDLE, bundle(&earlier)?);
    let before = examine(earlier, &options, catalogue, &config)?;
    let audit = examine_since(Some(&before), None, inputs, &options, catalogue, &config)?;
    Ok(audit)
}

/// The example's files by their path in the bundle.
fn bundle(example: &Example) -> Result<Vec<(String, Vec<u8>)>, x509_cert::der::Error> {
    let mut files = Vec::new();
    for (path, text) in &example.files {
        files.push((in_bundle(path), text.clone().into_bytes()));
    }
    for (path, names) in &example.certificates {
        files.push((in_bundle(path), certificate::unsigned(names)?.into_bytes()));
    }
    // This file is what tells a scan that `root/` is a node's, however few files that has.
    let has_node = files.iter().any(|(path, _)| path.starts_with("root/"));
    if has_node && !example.files.contains_key("bundle.json") {
        files.push(("bundle.json".into(), b"{}".into()));
    }
    if files.iter().any(|(path, _)| path.starts_with(SECOND_NODE)) {
        for (path, _) in &mut files {
            if !path.starts_with(SECOND_NODE) {
                path.insert_str(0, "first-node/");
            }
        }
    }
    Ok(files)
}

fn in_bundle(path: &str) -> String {
    let path = path.trim_start_matches('/');
    if let Some(on_second) = path.strip_prefix(SECOND_NODE) {
        return format!("{SECOND_NODE}{}", in_bundle(on_second));
    }
    let is_beside_root = path.starts_with("exports/")
        || path.starts_with("repository/")
        || matches!(path, "bundle.json" | "ip-addr.json");
    if is_beside_root {
        path.into()
    } else {
        format!("root/{path}")
    }
}

/// `PATH:LINE:COLUMN`, with the path as the example writes it.
fn position(place: &Place) -> String {
    let start = place.start();
    format!("{}:{}:{}", place.source.local, start.line, start.column)
}

/// `expected` may leave out the column, the line too, and the first slash of a path on the node.
fn is_at(place: &Place, expected: &str) -> bool {
    let found = format!("{}:", position(place).trim_start_matches('/'));
    found.starts_with(&format!("{}:", expected.trim_start_matches('/')))
}

fn listed(items: impl Iterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.map(|item| item.to_string()).collect();
    if items.is_empty() {
        "none".into()
    } else {
        items.join(", ")
    }
}
