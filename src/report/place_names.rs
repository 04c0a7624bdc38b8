//! What a report calls a place, so that the reader can open it.
//!
//! A place in a file is `path:line`. An object that kubectl gave, or that lies in etcd's data, has no file to open, so
//! it goes by the words that `kubectl get` takes, such as `configmap/kube-proxy -n kube-system`.

use crate::input::Place;
use crate::rules::Finding;

const LINES_PER_FILE: usize = 6;

pub(super) fn is_from_kubectl(place: &Place) -> bool {
    place.source.has_whole_lists() && place.object.is_some()
}

/// `None` if the place is in no object, or in one without a name.
pub(super) fn object_name(place: &Place) -> Option<String> {
    let label = place.object.as_deref()?;
    let (kind, name) = label.split_once(' ')?;
    // What is no object of the API, such as `etcd member cp1`, has no capital letter.
    if !kind.starts_with(char::is_uppercase) {
        return Some(label.into());
    }
    let kind = kind.to_lowercase();
    Some(match name.split_once('/') {
        Some((namespace, name)) => format!("{kind}/{name} -n {namespace}"),
        None => format!("{kind}/{name}"),
    })
}

/// One place, with its column or with the binary file that holds it.
pub(super) fn in_full(place: &Place) -> String {
    let path = &place.source.path;
    match object_name(place) {
        Some(object) if is_from_kubectl(place) => object,
        Some(object) if !place.source.has_text() => format!("{object}, in {path}"),
        _ if !place.source.has_text() => path.clone(),
        _ => format!("{path}:{}:{}", place.start().line, place.start().column),
    }
}

/// The first places of some findings, by name.
#[derive(Default)]
pub(super) struct PlaceList {
    pub(super) names: Vec<String>,
    /// How many of the findings those names stand for.
    pub(super) named: usize,
}

impl PlaceList {
    /// Takes names while they fit in `width` characters, and at least one. Neighbours in a file share a name.
    pub(super) fn of(findings: &[&Finding], width: usize) -> Self {
        let mut list = Self::default();
        let mut used = 0;
        let runs = findings.chunk_by(|a, b| is_same_holder(a.place(), b.place()));
        for neighbours in runs.flat_map(|run| run.chunks(LINES_PER_FILE)) {
            let name = shared_name(neighbours);
            if list.names.last() != Some(&name) {
                used += name.chars().count() + ", ".len();
                if used > width && !list.names.is_empty() {
                    break;
                }
                list.names.push(name);
            }
            list.named += neighbours.len();
        }
        list
    }
}

fn is_same_holder(a: &Place, b: &Place) -> bool {
    a.source.path == b.source.path && a.object == b.object
}

/// Such as `etcd.yaml:23,25`, for findings in one file and one object.
fn shared_name(findings: &[&Finding]) -> String {
    let first = findings[0].place();
    let (source, object) = (&first.source, object_name(first));
    if is_from_kubectl(first) || !source.has_text() {
        return object.unwrap_or_else(|| source.path.clone());
    }
    let mut lines = Vec::new();
    for finding in findings {
        lines.push(finding.place().start().line.to_string());
    }
    lines.dedup();
    let name = format!("{}:{}", source.path, lines.join(","));
    match object {
        // A node's manifest holds one object, and an export may hold thousands.
        Some(object) if !source.is_on_node() => format!("{name} ({object})"),
        _ => name,
    }
}
