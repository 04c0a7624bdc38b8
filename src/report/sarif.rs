//! SARIF 2.1.0, in the form that GitHub's code scanning accepts.

use std::fmt::Write as _;
use std::io::{self, Write};

use rayon::prelude::*;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::result_hashes::result_hashes;
use super::{printable, reference};
use crate::audit::Audit;
use crate::cluster::Cluster;
use crate::edit::address_splice;
use crate::input::{Place, Span};
use crate::rules::{Catalogue, Finding, Fix, Level, Rule, State};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// GitHub's limits.
const MAX_RESULTS: usize = 25_000;
const MAX_DESCRIPTION: usize = 1024;
const MAX_RELATED: usize = 10;

/// More of these would crowd the results out of the size that GitHub accepts.
const MAX_UNREAD_FILES: usize = 1000;

/// How many results are held at once.
const BATCH: usize = 512;

#[derive(Serialize)]
struct SarifLog<'a> {
    #[serde(rename = "$schema")]
    schema: &'a str,
    runs: [SarifRun<'a>; 1],
    version: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SarifRun<'a> {
    column_kind: &'a str,
    invocations: Value,
    results: Results<'a>,
    tool: Value,
}

/// The results, which are worded only as they are written.
struct Results<'a> {
    audit: &'a Audit<'a>,
    catalogue: &'a Catalogue,
    prefix: &'a str,
    findings: Vec<(&'a Cluster, &'a Finding<'a>)>,
}

impl Serialize for Results<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let findings: Vec<&Finding> = self.findings.iter().map(|(_, finding)| *finding).collect();
        let hashes = result_hashes(&findings);
        let batches = self.findings.chunks(BATCH).zip(hashes.chunks(BATCH));
        serializer.collect_seq(batches.flat_map(|(batch, hashes)| {
            let with_hashes = batch.par_iter().zip(hashes);
            let results =
                with_hashes.map(|((cluster, finding), hash)| self.result(cluster, finding, hash));
            results.collect::<Vec<Value>>()
        }))
    }
}

pub(crate) fn write(
    out: &mut dyn Write,
    audit: &Audit,
    catalogue: &Catalogue,
    prefix: &str,
) -> io::Result<()> {
    let mut findings: Vec<_> = audit.findings().collect();
    findings.sort_by_key(|(_, finding)| finding.level);
    let cut = findings.len().saturating_sub(MAX_RESULTS);
    findings.truncate(MAX_RESULTS);

    let run = SarifRun {
        column_kind: "unicodeCodePoints",
        invocations: json!([{"executionSuccessful": !audit.has_failed(), "toolExecutionNotifications": notifications(audit, cut)}]),
        results: Results {
            audit,
            catalogue,
            prefix,
            findings,
        },
        tool: json!({"driver": {
            "name": "kdoctor",
            "fullName": concat!("kdoctor ", env!("CARGO_PKG_VERSION")),
            "version": env!("CARGO_PKG_VERSION"),
            "semanticVersion": env!("CARGO_PKG_VERSION"),
            "rules": catalogue.rules.iter().map(descriptor).collect::<Vec<_>>(),
        }}),
    };
    let log = SarifLog {
        schema: SCHEMA,
        runs: [run],
        version: "2.1.0",
    };
    serde_json::to_writer_pretty(&mut *out, &log)?;
    writeln!(out)
}

/// What the results do not show. `cut` is the number of results that were left out.
fn notifications(audit: &Audit, cut: usize) -> Vec<Value> {
    let mut notifications = Vec::new();
    let mut add = |level: &str, text: &str| {
        notifications.push(json!({"level": level, "message": {"text": plain(text)}}));
    };
    let mut unread: Vec<_> = audit.unread.iter().collect();
    unread.sort_by_key(|file| !file.needed);
    for file in unread.iter().take(MAX_UNREAD_FILES) {
        let level = if file.needed { "error" } else { "warning" };
        let path = audit.repository.locate(&file.path);
        add(level, &format!("{path} was not read: {}.", file.reason));
    }
    if unread.len() > MAX_UNREAD_FILES {
        let more = unread.len() - MAX_UNREAD_FILES;
        let text = format!("More files were not read: {more}. The JSON report names them all.");
        add("warning", &text);
    }
    for input in audit.needs() {
        let (needs, hint) = (&input.text().needs, &input.text().hint);
        add(
            "note",
            &format!("Not checked, for lack of: {needs}. {hint}"),
        );
    }
    if !audit.is_recognised {
        add("error", "Nothing in the input was recognised.");
    }
    if cut > 0 {
        let text = format!("The {cut} least severe results are left out.");
        add("warning", &text);
    }
    notifications
}

fn descriptor(rule: &Rule) -> Value {
    let short = |text: &str| text.chars().take(MAX_DESCRIPTION).collect::<String>();
    let braces = |text: &str| text.replace('{', "{{").replace('}', "}}");
    let (risk, fix) = (rule.general_risk(), rule.general_fix());
    let level = if rule.if_stale.is_some_and(|state| state > State::Fragile) {
        Level::Note
    } else {
        Level::Warning
    };
    let capitalised = |word: &str| {
        word.chars()
            .take(1)
            .flat_map(char::to_uppercase)
            .chain(word.chars().skip(1))
            .collect::<String>()
    };
    json!({
        "id": rule.id,
        "name": rule.id.split('-').map(capitalised).collect::<String>(),
        "shortDescription": {"text": short(&braces(&rule.title))},
        "fullDescription": {"text": short(&braces(&risk))},
        "help": {"text": braces(&format!("{risk} {fix}")), "markdown": braces(&reference::section(rule))},
        "defaultConfiguration": {"level": level},
        "properties": {"tags": rule.component.into_iter().chain(rule.when.iter().map(|when| when.name())).collect::<Vec<_>>()},
    })
}

/// A message is a format string, and may hold links and, on GitHub, HTML. Text from an input must become none of these.
fn plain(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in printable(text).chars() {
        match character {
            '{' | '}' => escaped.extend([character; 2]),
            '[' | ']' | '\\' | '<' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    escaped
}

impl Results<'_> {
    fn result(&self, cluster: &Cluster, finding: &Finding, line_hash: &str) -> Value {
        let rule_index = self
            .catalogue
            .rules
            .partition_point(|other| other.id < finding.rule.id);
        let place = finding.place();
        let (message, risk) = (finding.message(cluster), finding.risk(cluster));
        let mut text = plain(&format!("{message} {risk} {}", finding.fix(cluster)));
        let mut related = Vec::new();
        let others = finding.locations[1..].iter().chain(&finding.related);
        for (id, other) in (1..).zip(others.take(MAX_RELATED)) {
            let name = plain(other.source.file_name());
            write!(text, " See [{name}]({id}).").ok();
            related.push(json!({"id": id, "physicalLocation": self.physical(other), "message": {"text": name}}));
        }
        let mut result = json!({
            "ruleId": finding.rule.id,
            "ruleIndex": rule_index,
            "level": finding.level,
            "message": {"text": text},
            "locations": [{"physicalLocation": self.physical(place)}],
            "partialFingerprints": {"primaryLocationLineHash": line_hash, "kdoctor/v1": finding.fingerprint},
            "properties": {"state": finding.state, "when": finding.when},
        });
        if !related.is_empty() {
            result["relatedLocations"] = related.into();
        }
        if let Fix::Replace(current) | Fix::Suggest(current) = finding.repair(cluster, place)
            && let Ok(splice) = address_splice(&place.source.text, place.span.range(), current)
        {
            let deleted = Place {
                span: Span::new(splice.range.start, splice.range.end),
                ..place.clone()
            };
            let replacement = json!({"deletedRegion": region(&deleted), "insertedContent": {"text": splice.text}});
            result["fixes"] = json!([{
                "description": {"text": format!("Replace it with {current}.")},
                "artifactChanges": [{"artifactLocation": {"uri": self.uri(place)}, "replacements": [replacement]}],
            }]);
        }
        result
    }

    fn physical(&self, place: &Place) -> Value {
        json!({"artifactLocation": {"uri": self.uri(place)}, "region": region(place)})
    }

    fn uri(&self, place: &Place) -> String {
        let located = self.audit.repository.locate(&place.source.path);
        let path = format!("{}{located}", self.prefix);
        let encode = |byte: u8| match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'.' | b'_' | b'~' | b'/' => {
                char::from(byte).to_string()
            }
            _ => format!("%{byte:02X}"),
        };
        path.bytes().map(encode).collect()
    }
}

fn region(place: &Place) -> Value {
    let (start, end) = (place.start(), place.source.position(place.span.end));
    let end_column = if end == start {
        start.column + 1
    } else {
        end.column
    };
    json!({"startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end_column})
}
