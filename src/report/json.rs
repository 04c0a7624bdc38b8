//! The JSON report. Its fields are a contract: they may be added to, never changed.
//!
//! The report is one object of arrays, with each item on a line of its own, so that `grep` and `diff` work on it. A
//! large fleet has hundreds of thousands of findings, so the outer object is written by hand, and the items are worded
//! in parallel and in batches that are never all held at once.

use std::io::{self, Write};
use std::net::IpAddr;

use rayon::prelude::*;
use serde::Serialize;

use super::{addresses, links};
use crate::audit::{Audit, Verdict};
use crate::cluster::Cluster;
use crate::input::Place;
use crate::rules::{Finding, Level, MissingInput, State, When};

const SCHEMA: u32 = 1;
/// How many items are held as text at once, and how many of those one thread words at a time.
const BATCH: usize = 2048;
const CHUNK: usize = 64;

#[derive(Serialize)]
struct VerdictRow<'a> {
    cluster: &'a str,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Serialize)]
struct NodeRow<'a> {
    name: &'a str,
    cluster: &'a str,
    path: &'a str,
    distribution: Option<&'a str>,
    version: Option<&'a str>,
    control_plane: bool,
    /// Null if the node's addresses are not all known.
    addresses: Option<Vec<IpAddr>>,
}

#[derive(Serialize)]
struct LocationRow<'a> {
    path: &'a str,
    line: u32,
    column: u32,
    object: Option<&'a str>,
    field: &'a str,
}

#[derive(Serialize)]
struct FindingRow<'a> {
    rule: &'a str,
    state: State,
    level: Level,
    when: &'a [When],
    cluster: &'a str,
    node: Option<&'a str>,
    value: Option<String>,
    /// What should stand in the value's place.
    current: Option<IpAddr>,
    cause: String,
    message: String,
    risk: String,
    fix: String,
    fingerprint: &'a str,
    locations: Vec<LocationRow<'a>>,
    related: Vec<LocationRow<'a>>,
}

#[derive(Serialize)]
struct UncheckedRow<'a> {
    rule: &'a str,
    cluster: &'a str,
    input: MissingInput,
    needs: &'a str,
    hint: &'a str,
}

pub(crate) fn write(out: &mut dyn Write, audit: &Audit) -> io::Result<()> {
    write!(out, "{{\n  \"schema\": {SCHEMA}")?;
    write_array(out, "verdicts", &verdict_rows(audit))?;
    write_array(out, "nodes", &node_rows(audit))?;
    write_array_with(out, "findings", audit.findings(), |&(cluster, finding)| {
        finding_row(cluster, finding)
    })?;
    let pins = audit.clusters.iter().flat_map(|judged| {
        let pins = addresses::pins(judged).into_iter();
        pins.map(|pins| (&judged.cluster, pins))
    });
    write_array_with(out, "addresses", pins, |&(cluster, pins)| {
        addresses::row(cluster, pins)
    })?;
    let links: Vec<_> = audit
        .clusters
        .par_iter()
        .flat_map_iter(links::rows)
        .collect();
    write_array(out, "links", &links)?;
    write_array(out, "unread", &audit.unread)?;
    write_array(out, "unchecked", &unchecked_rows(audit))?;
    write_array(out, "notices", &audit.notices)?;
    let hidden = serde_json::to_string(&audit.hidden)?;
    writeln!(out, ",\n  \"hidden\": {hidden}\n}}")
}

fn verdict_rows<'a>(audit: &'a Audit) -> Vec<VerdictRow<'a>> {
    let rows = audit.clusters.iter().map(|judged| VerdictRow {
        cluster: &judged.cluster.name,
        verdict: judged.verdict,
    });
    rows.collect()
}

/// The nodes whose own files were scanned, and not those that an export only names.
fn node_rows<'a>(audit: &'a Audit) -> Vec<NodeRow<'a>> {
    let mut rows = Vec::new();
    for judged in &audit.clusters {
        for node in &judged.cluster.nodes {
            let Some(machine) = &node.machine else {
                continue;
            };
            let addresses = if node.is_complete {
                Some(node.own_addresses().map(|address| address.ip).collect())
            } else {
                None
            };
            rows.push(NodeRow {
                name: &node.name,
                cluster: &judged.cluster.name,
                path: &machine.path,
                distribution: machine.layouts.first().map(String::as_str),
                version: node.version(),
                control_plane: node.is_control_plane,
                addresses,
            });
        }
    }
    rows
}

fn unchecked_rows<'a>(audit: &'a Audit) -> Vec<UncheckedRow<'a>> {
    let mut rows = Vec::new();
    for judged in &audit.clusters {
        for &(rule, input) in &judged.unchecked {
            rows.push(UncheckedRow {
                rule: &rule.id,
                cluster: &judged.cluster.name,
                input,
                needs: &input.text().needs,
                hint: &input.text().hint,
            });
        }
    }
    rows
}

fn location_row(place: &Place) -> LocationRow<'_> {
    let at = place.start();
    LocationRow {
        path: &place.source.path,
        line: at.line,
        column: at.column,
        object: place.object.as_deref(),
        field: &place.field,
    }
}

fn finding_row<'a>(cluster: &'a Cluster, finding: &'a Finding) -> FindingRow<'a> {
    FindingRow {
        rule: &finding.rule.id,
        state: finding.state,
        level: finding.level,
        when: finding.when,
        cluster: &cluster.name,
        node: finding.node.map(|id| &*cluster.node(id).name),
        value: finding.value.as_ref().map(ToString::to_string),
        current: finding.current(),
        cause: finding.cause(cluster),
        message: finding.message(cluster),
        risk: finding.risk(cluster),
        fix: finding.fix(cluster),
        fingerprint: &finding.fingerprint,
        locations: finding.locations.iter().map(location_row).collect(),
        related: finding.related.iter().map(location_row).collect(),
    }
}

fn write_array<T: Serialize + Sync>(out: &mut dyn Write, name: &str, rows: &[T]) -> io::Result<()> {
    write_array_with(out, name, rows.iter(), |row| *row)
}

/// Writes a comma and `"name": [...]`, making each item's row only when its turn comes.
fn write_array_with<T: Sync, Row: Serialize>(
    out: &mut dyn Write,
    name: &str,
    items: impl Iterator<Item = T>,
    to_row: impl Fn(&T) -> Row + Sync,
) -> io::Result<()> {
    let mut items = items.peekable();
    let Some(first) = items.next() else {
        return write!(out, ",\n  \"{name}\": []");
    };
    write!(out, ",\n  \"{name}\": [\n    ")?;
    serde_json::to_writer(&mut *out, &to_row(&first))?;
    while items.peek().is_some() {
        let batch: Vec<T> = items.by_ref().take(BATCH).collect();
        let texts: io::Result<Vec<Vec<u8>>> = batch
            .par_chunks(CHUNK)
            .map(|chunk| further_lines(chunk.iter().map(&to_row)))
            .collect();
        for text in texts? {
            out.write_all(&text)?;
        }
    }
    write!(out, "\n  ]")
}

/// Each row on a new line, after the comma that ends the line before.
fn further_lines(rows: impl Iterator<Item = impl Serialize>) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    for row in rows {
        text.extend(b",\n    ");
        serde_json::to_writer(&mut text, &row)?;
    }
    Ok(text)
}
