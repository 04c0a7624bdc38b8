//! Loads the TOML rules, finds the pins that they select, and judges each.
//!
//! A rule says where addresses are, what a stale one stops, and in which words. Rust decides whether one is stale.
//! Most rules need only `matcher`, which finds their pins, and `freshness`, which judges one by its role. A rule that
//! compares two sources, such as a certificate with the hosts that clients dial, names one of the general `checks`
//! instead, or is `coded` in Rust.

mod case;
mod catalogue;
pub(crate) mod check;
pub(crate) mod checks;
pub(crate) mod coded;
mod compile;
mod example;
mod faults;
mod finding;
mod fix;
mod freshness;
mod index;
mod matcher;
mod missing_inputs;
mod mistakes;
mod phrasing;
mod pin;
mod reach;
mod records;
mod registry;
mod rule;
mod selectors;
mod sink;
mod spec;
mod text;
mod unclassified;
mod users_files;
mod validation;
mod wording;

use rayon::prelude::*;

pub(crate) use crate::layout::When;
pub(crate) use case::Case;
pub(crate) use catalogue::{Catalogue, Examples};
pub(crate) use example::{Example, Expectation};
pub(crate) use finding::{Finding, Level};
pub(crate) use fix::Fix;
pub(crate) use freshness::Why;
pub(crate) use missing_inputs::MissingInput;
pub(crate) use rule::Rule;
pub(crate) use spec::{Role, RuleSpec, State, Subject};
pub(crate) use users_files::{LoadError, files_in};

use self::check::Run;
use self::pin::Claims;
use self::registry::run_of;
use self::sink::FindingSink;
use crate::cluster::{Cluster, NodeId};
use crate::contents::{Contents, Document, PackedObject};
use crate::links::Links;
use crate::upgrade::Edit;

/// Fewer documents than this cost more to hand to another thread than to judge.
const DOCUMENTS_PER_TASK: usize = 256;
const PACKED_AT_ONCE: usize = 16 * DOCUMENTS_PER_TASK;
const NODES_PER_TASK: usize = 8;

/// What the rules make of one cluster: its findings, and for each rule the input that it lacked. A link
/// learns here of the findings at its place.
pub(crate) fn judge<'r>(
    cluster: &Cluster,
    packed: Vec<PackedObject>,
    catalogue: &'r Catalogue,
    links: &mut Links<'r>,
    edits: &[Edit],
) -> (Vec<Finding<'r>>, Vec<(&'r Rule, MissingInput)>) {
    let mut sink = FindingSink::new(cluster);
    for rule in &catalogue.rules {
        for input in &rule.needs {
            if input.is_missing_from(cluster) {
                sink.lacks(rule, *input);
            }
        }
        if let Some(Run::OnCluster(check)) = run_of(rule)
            && cluster
                .contents()
                .any(|(_, contents)| rule.is_given(contents))
        {
            check(&mut sink, rule);
        }
    }

    let all_contents: Vec<_> = cluster.contents().collect();
    let parts: Vec<FindingSink> = all_contents
        .into_par_iter()
        .with_min_len(NODES_PER_TASK)
        .map(|(node_id, contents)| judge_contents(&sink, catalogue, node_id, contents))
        .collect();
    for part in parts {
        sink.absorb(part);
    }
    judge_packed(&mut sink, catalogue, packed);
    records::drop_overridden(cluster, &mut sink.findings);

    let faults = faults::without_findings(&sink.findings, links, edits);
    for rule in &catalogue.rules {
        if let Some(Run::OnLinks(check)) = run_of(rule) {
            check(&mut sink, rule, &faults);
        }
    }
    if !cluster.roster.files.is_empty() {
        for rule in &catalogue.rules {
            if let Some(Run::OnRepository(check)) = run_of(rule) {
                check(&mut sink, rule);
            }
        }
        sink.drop_repeats();
    }
    sink.finish()
}

/// Each object is freed once it is judged, and few findings wait to be gathered, so the two never take their room at once.
fn judge_packed<'r>(
    sink: &mut FindingSink<'_, 'r>,
    catalogue: &'r Catalogue,
    mut packed: Vec<PackedObject>,
) {
    // A list that grows by doubling would be held twice for a moment. Room that is never written costs nothing.
    sink.findings.reserve(2 * packed.len());
    while !packed.is_empty() {
        let batch = packed.split_off(packed.len().saturating_sub(PACKED_AT_ONCE));
        let judge_chunk = |objects: &[PackedObject]| {
            let documents: Vec<Document> = objects.iter().map(PackedObject::unpack).collect();
            judge_documents(sink.cluster, catalogue, None, &documents, &[&sink.claims])
        };
        let parts: Vec<FindingSink> = batch
            .par_chunks(DOCUMENTS_PER_TASK)
            .map(judge_chunk)
            .collect();
        for part in parts {
            sink.absorb(part);
        }
    }
}

/// Judges one node's contents, or without a node the shared ones. `whole` holds what the cluster's checks found.
fn judge_contents<'c, 'r>(
    whole: &FindingSink<'c, 'r>,
    catalogue: &'r Catalogue,
    node_id: Option<NodeId>,
    contents: &Contents,
) -> FindingSink<'c, 'r> {
    let cluster = whole.cluster;
    let node = node_id.map(|id| cluster.node(id));
    let mut sink = FindingSink::new(cluster);
    for rule in &catalogue.rules {
        if let (Some(Run::OnEachNode(check)), Some(id)) = (run_of(rule), node_id)
            && rule.concerns(node)
            && rule.is_given(contents)
        {
            check(&mut sink, rule, id);
        }
    }
    for rule in catalogue.for_settings().filter(|rule| rule.concerns(node)) {
        matcher::in_settings(&mut sink, rule, node_id, contents, &[&whole.claims]);
    }

    let earlier = [&whole.claims, &sink.claims];
    let judge_chunk = |documents| judge_documents(cluster, catalogue, node_id, documents, &earlier);
    let parts: Vec<FindingSink> = if contents.documents.len() <= DOCUMENTS_PER_TASK {
        vec![judge_chunk(&contents.documents)]
    } else {
        contents
            .documents
            .par_chunks(DOCUMENTS_PER_TASK)
            .map(judge_chunk)
            .collect()
    };
    for part in parts {
        sink.absorb(part);
    }

    if let Some(rule) = catalogue.catch_all() {
        unclassified::in_certificates(&mut sink, rule, node_id, contents, &[&whole.claims]);
    }
    // Nothing asks for these again, and a fleet's would otherwise all be held until the end.
    sink.claims = Claims::default();
    sink
}

fn judge_documents<'c, 'r>(
    cluster: &'c Cluster,
    catalogue: &'r Catalogue,
    node_id: Option<NodeId>,
    documents: &[Document],
    earlier: &[&Claims],
) -> FindingSink<'c, 'r> {
    let node = node_id.map(|id| cluster.node(id));
    let mut sink = FindingSink::new(cluster);
    for document in documents {
        // A Node object is among the shared documents, but what it holds is about its node.
        let node_id = node_id.or_else(|| cluster.node_of(document));
        for rule in catalogue
            .for_kind(&document.kind)
            .filter(|rule| rule.concerns(node))
        {
            matcher::in_document(&mut sink, rule, node_id, document, earlier);
        }
        if let Some(rule) = catalogue.catch_all() {
            unclassified::in_document(
                &mut sink,
                rule,
                node_id,
                document,
                &catalogue.layouts,
                earlier,
            );
        }
        sink.claims.clear();
    }
    sink
}
