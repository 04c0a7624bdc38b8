//! The JSON report. Its fields are a contract: they may be added to, never changed.

use std::io::{self, Write};

use rayon::prelude::*;
use serde::Serialize;

use super::addresses::rows;
use crate::audit::{Audit, Verdict};
use crate::cluster::Cluster;
use crate::input::{Interface, Place};
use crate::rules::{Finding, Level, MissingInput, State, When};

const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct ClusterVerdict<'a> {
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
    addresses: Option<Vec<std::net::IpAddr>>,
}

#[derive(Serialize)]
struct Location<'a> {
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
    current: Option<std::net::IpAddr>,
    cause: String,
    message: String,
    risk: String,
    fix: String,
    fingerprint: &'a str,
    locations: Vec<Location<'a>>,
    related: Vec<Location<'a>>,
}

#[derive(Serialize)]
struct Unchecked<'a> {
    rule: &'a str,
    cluster: &'a str,
    input: MissingInput,
    needs: &'a str,
    hint: &'a str,
}

fn location(place: &Place) -> Location<'_> {
    let at = place.start();
    Location {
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
        locations: finding.locations.iter().map(location).collect(),
        related: finding.related.iter().map(location).collect(),
    }
}

/// Writes `"name": [...]` with an item on each line. Batches are worded in parallel and never all held at once.
fn array<T: Sync, S: Serialize>(
    out: &mut dyn Write,
    name: &str,
    items: &[T],
    row: impl Fn(&T) -> S + Sync,
) -> io::Result<()> {
    let word = |items: &[T]| {
        let mut bytes = Vec::new();
        for item in items {
            bytes.extend(b",\n    ");
            serde_json::to_writer(&mut bytes, &row(item))?;
        }
        Ok(bytes)
    };
    write!(out, ",\n  \"{name}\": [")?;
    let mut skipped = 1;
    for batch in items.chunks(4096) {
        for bytes in batch
            .par_chunks(256)
            .map(word)
            .collect::<io::Result<Vec<_>>>()?
        {
            out.write_all(&bytes[std::mem::take(&mut skipped)..])?;
        }
    }
    out.write_all(if items.is_empty() { b"]" } else { b"\n  ]" })
}

pub(crate) fn write(out: &mut dyn Write, audit: &Audit) -> io::Result<()> {
    write!(out, "{{\n  \"schema\": {SCHEMA}")?;
    let clusters: Vec<_> = audit.clusters.iter().collect();
    array(out, "verdicts", &clusters, |judged| ClusterVerdict {
        cluster: &judged.cluster.name,
        verdict: judged.verdict,
    })?;
    let nodes = clusters.iter().flat_map(|judged| {
        judged
            .cluster
            .nodes
            .iter()
            .map(|node| (&judged.cluster, node))
    });
    let nodes: Vec<_> = nodes
        .filter_map(|(cluster, node)| Some((cluster, node, node.machine.as_ref()?)))
        .collect();
    array(out, "nodes", &nodes, |&(cluster, node, machine)| NodeRow {
        name: &node.name,
        cluster: &cluster.name,
        path: &machine.path,
        distribution: machine.layouts.first().map(String::as_str),
        version: node.version(),
        control_plane: node.is_control_plane,
        addresses: node.is_complete.then(|| {
            node.own_addresses()
                .map(|address: &Interface| address.ip)
                .collect()
        }),
    })?;
    array(
        out,
        "findings",
        &audit.findings().collect::<Vec<_>>(),
        |&(cluster, finding)| finding_row(cluster, finding),
    )?;
    let addresses: Vec<_> = audit.clusters.par_iter().flat_map_iter(rows).collect();
    array(
        out,
        "addresses",
        &addresses.iter().collect::<Vec<_>>(),
        |row| *row,
    )?;
    array(
        out,
        "unread",
        &audit.unread.iter().collect::<Vec<_>>(),
        |unread| *unread,
    )?;
    let unchecked: Vec<_> = clusters
        .iter()
        .flat_map(|judged| judged.unchecked.iter().map(|gap| (&judged.cluster, *gap)))
        .collect();
    array(out, "unchecked", &unchecked, |&(cluster, (rule, input))| {
        Unchecked {
            rule: &rule.id,
            cluster: &cluster.name,
            input,
            needs: &input.text().needs,
            hint: &input.text().hint,
        }
    })?;
    array(out, "notices", &audit.notices, Clone::clone)?;
    writeln!(
        out,
        ",\n  \"hidden\": {}\n}}",
        serde_json::to_string(&audit.hidden)?
    )
}
