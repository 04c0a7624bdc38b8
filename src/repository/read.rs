//! Finds every address in a repository's file, labels it, and sees what it declares.

use std::sync::Arc;

use foldhash::HashSet;

use super::comments::Comments;
use super::declarations::{self, ByLabel};
use super::file::{RepositoryFile, WrittenAddress};
use super::label::Label;
use super::text_labels::{self, line_before};
use super::tree_labels::{self, Labels};
use super::{ansible, spellings, terraform, variables};
use crate::address::{Mention, addresses_in, has_address};
use crate::contents::{Contents, Kind};
use crate::input::{Source, Span, fits_path};
use crate::layout::{FileUse, Layouts, Owner, RepositoryFileSpec, RepositoryLayout};
use crate::read::{has_extension, kind_by_shape};
use crate::syntax::{Tree, inventory, secrets, yaml};

/// A file with more addresses than this is a list of data, such as a blocklist, and declares none of them.
pub(crate) const MAX_LABELLED: usize = 20_000;
/// Whether it is a script or an installer's file that speaks of Kubernetes.
pub(crate) fn is_installer(source: &Source, layouts: &Layouts) -> bool {
    let layout = &layouts.repository;
    layout
        .signs
        .iter()
        .any(|sign| source.text.contains(sign) || source.local.contains(sign))
        && kind_of(source, layout).is_some()
}

/// Whether the objects came from a cluster. In a repository, one that was saved from a cluster may be applied to it
/// again, unless it is of a kind that the cluster makes itself.
pub(crate) fn is_export(contents: &Contents, is_in_repository: bool) -> bool {
    !contents.packed.is_empty()
        || contents.documents.iter().any(|document| {
            document.kind == Kind::Node
                || (!document.uid().is_empty() && (!is_in_repository || document.kind == Kind::Pod))
        })
}

/// `contents` is what the file gave the rules. `None` if it has nothing to add to that.
pub(crate) fn read_written(
    source: &Arc<Source>,
    contents: &Contents,
    layouts: &Layouts,
) -> Option<RepositoryFile> {
    let (layout, text) = (&layouts.repository, &source.text);
    let mut addresses: Vec<WrittenAddress> = addresses_in(text)
        .filter_map(|mention| written(text, &mention))
        .collect();
    let spelled = spellings::in_text(text);
    let may_compute = || {
        variables::may_use_one(source) || terraform::is_one(source) || ansible::may_compute(source)
    };
    if addresses.is_empty() && spelled.is_empty() && !may_compute() {
        return None;
    }
    let file_use = use_of(source, layout);
    if file_use == FileUse::Generated {
        return None;
    }
    // The numbers of a reverse name look like an address, and are that of another.
    let starts: HashSet<usize> = spelled.iter().map(|(_, range)| range.start).collect();
    addresses.retain(|address| !starts.contains(&address.span.range().start));
    addresses.shrink_to_fit();
    let mut file = RepositoryFile {
        source: source.clone(),
        kind: kind_of(source, layout).unwrap_or(Kind::Text.name()).into(),
        file_use,
        is_shared_widely: false,
        is_cluster_file: false,
        is_node_list: false,
        creates_machines: false,
        addresses,
    };
    file.add_computed(
        spelled
            .into_iter()
            .map(|(ip, range)| WrittenAddress::bare(ip.into(), Span::new(range.start, range.end))),
    );

    if !file.addresses.is_empty() {
        let comments = Comments::of(&source.local, text);
        for address in &mut file.addresses {
            address.is_remark =
                file_use == FileUse::Remarks || comments.cover(address.span.range().start);
        }
        if file_use != FileUse::Remarks && file.addresses.len() <= MAX_LABELLED {
            let labels = labels(&file, contents, layouts);
            apply_labels(&mut file, labels, layout);
        }
    }
    if file_use.may_declare() {
        for (place, declaration) in declarations::selected(contents, layout) {
            let object = place
                .object
                .as_deref()
                .filter(|_| declaration.owner == Owner::Service);
            let name = object.and_then(|label| label.rsplit([' ', '/']).next());
            file.declare(place.span, declaration, name.unwrap_or(""));
        }
    }
    if file_use == FileUse::Guesses {
        for declaration in file
            .addresses
            .iter_mut()
            .flat_map(|address| &mut address.declares)
        {
            declaration.is_certain = false;
        }
    }
    let is_among = |kinds: &[String]| kinds.iter().any(|kind| *kind == file.kind);
    file.is_cluster_file = is_among(&layout.cluster_files);
    file.is_node_list = is_among(&layout.node_lists);
    file.creates_machines = is_among(&layout.creators);
    Some(file)
}

impl RepositoryFileSpec {
    fn fits(&self, source: &Source) -> bool {
        let has_path = |pattern: &String| fits_path(pattern, &source.local);
        let has_text = |part: &String| holds(&source.text, part);
        (self.path.is_empty() || self.path.iter().any(has_path))
            && (self.holds.is_empty() || self.holds.iter().any(has_text))
    }
}

/// A line feed in `part` also stands for the start of the text, and for a line end as Windows writes it.
fn holds(text: &str, part: &str) -> bool {
    text.contains(part)
        || part
            .strip_prefix('\n')
            .is_some_and(|start| text.starts_with(start))
        || part
            .strip_suffix('\n')
            .is_some_and(|end| text.contains(&format!("{end}\r\n")))
}

fn kind_of<'a>(source: &Source, layout: &'a RepositoryLayout) -> Option<&'a str> {
    let mut specs = layout.files.iter().filter(|spec| spec.kind.is_some());
    specs.find(|spec| spec.fits(source))?.kind.as_deref()
}

fn use_of(source: &Source, layout: &RepositoryLayout) -> FileUse {
    let mut specs = layout.files.iter().filter(|spec| spec.file_use.is_some());
    specs
        .find(|spec| spec.fits(source))
        .and_then(|spec| spec.file_use)
        .unwrap_or_default()
}

fn written(text: &str, mention: &Mention) -> Option<WrittenAddress> {
    let (before, after) = (&text[..mention.range.start], &text[mention.range.end..]);
    let is_digit = |c: char| c.is_ascii_digit();
    let ends_range = before.strip_suffix('-').is_some_and(|first| {
        first.ends_with(is_digit) && has_address(line_before(first, first.len()))
    });
    let starts_range = after
        .strip_prefix('-')
        .is_some_and(|last| last.starts_with(is_digit));
    Some(WrittenAddress {
        is_bound: starts_range || ends_range,
        ..WrittenAddress::new(mention, Span::new(mention.range.start, mention.range.end))?
    })
}

/// What the file's trees say, if it parses.
pub(super) fn tree_labels(file: &RepositoryFile, layouts: &Layouts) -> Labels {
    let source = &file.source;
    let is_terraform = terraform::is_one(source);
    let mut labels = Labels::default();
    for tree in trees(file) {
        let own_kind = if is_terraform {
            ""
        } else {
            tree.get("kind").text()
        };
        let mut label = Label {
            is_in_object: !own_kind.is_empty(),
            is_in_resource: is_terraform && terraform::is_resource(&tree),
            object: tree.at(&["metadata", "name"]).text().into(),
            ..first_label(file)
        };
        if label.is_in_object {
            label.kind = own_kind.into();
        } else if !is_ansibles(file)
            && !is_terraform
            && let Some(kind) = kind_by_shape(&tree, layouts)
        {
            label.kind = kind.into();
        }
        tree_labels::add(&mut labels, &source.text, &tree, label);
    }
    labels
}

/// One label for each of the file's addresses.
fn labels(file: &RepositoryFile, contents: &Contents, layouts: &Layouts) -> Vec<Label> {
    let source = &file.source;
    let mut from_trees = tree_labels(file, layouts);
    variables::relabel(&mut from_trees, contents, &layouts.repository);

    // A template of an object does not parse, and is an object all the same.
    let start = Label {
        is_in_object: file.kind == Kind::Text && source.text.contains("apiVersion:"),
        ..first_label(file)
    };
    let ranges: Vec<_> = file
        .addresses
        .iter()
        .map(|address| address.span.range())
        .collect();
    let from_text = text_labels::of(&source.text, &ranges, &start);
    let mut labels = Vec::with_capacity(from_text.len());
    for (address, in_text) in file.addresses.iter().zip(from_text) {
        let in_tree = from_trees.written.remove(&address.span.start);
        labels.push(better_label(in_tree, in_text, &layouts.repository));
    }
    labels
}

pub(super) fn is_ansibles(file: &RepositoryFile) -> bool {
    file.kind == Kind::Inventory || file.kind == Kind::InventoryVariables
}

fn better_label(in_tree: Option<Label>, in_text: Label, layout: &RepositoryLayout) -> Label {
    match in_tree {
        Some(label) if !label.is_in_text || is_dead(&label, layout) => label,
        Some(mut label) => {
            if label.name.is_empty() {
                label.name = in_text.name;
            }
            label.keys = in_text.keys;
            label.near.splice(..0, in_text.near);
            label
        }
        None => in_text,
    }
}

fn is_dead(label: &Label, layout: &RepositoryLayout) -> bool {
    layout
        .remarks
        .iter()
        .any(|keys| label.key() == keys || (keys.contains('.') && label.is_below(keys)))
}

/// Ansible names a file of variables after its host or its group.
fn first_label(file: &RepositoryFile) -> Label {
    let mut label = Label {
        kind: file.kind.clone(),
        ..Label::default()
    };
    let mut parts = file
        .source
        .local
        .split('/')
        .skip_while(|part| !part.ends_with("_vars"));
    if let (Some(folder), Some(file)) = (parts.next(), parts.next()) {
        let name = file.split_once('.').map_or(file, |(name, _)| name);
        label.near.push(name.into());
        if folder == "host_vars" {
            label.name = name.into();
        }
    }
    label
}

pub(super) fn trees(file: &RepositoryFile) -> Vec<Tree> {
    let source = &file.source;
    let is_named_as_yaml = has_extension(&source.local, &["yaml", "yml", "json"]);
    if terraform::is_one(source) {
        return terraform::trees(&source.text);
    }
    if !is_named_as_yaml && !is_ansibles(file) && !source.text.contains("apiVersion:") {
        return Vec::new();
    }
    let trees = yaml::parse(&source.text).unwrap_or_default();
    // As Ansible does, this takes an inventory for INI unless it is a map of groups in YAML.
    let has_groups = |tree: &Tree| {
        tree.entries()
            .iter()
            .any(|(_, group)| !group.entries().is_empty())
    };
    if file.kind == Kind::Inventory && !is_named_as_yaml && !trees.iter().any(has_groups) {
        return vec![inventory::parse(&source.text)];
    }
    trees
}

fn apply_labels(file: &mut RepositoryFile, labels: Vec<Label>, layout: &RepositoryLayout) {
    let by_label = ByLabel::for_text(&file.source.text, layout);
    if let Some(label) = labels.first() {
        file.kind = label.kind.clone();
    }
    let may_hold_clusters = terraform::is_one(&file.source);
    for (address, label) in file.addresses.iter_mut().zip(labels) {
        address.key = label.key().into();
        address.is_remark |= is_dead(&label, layout);
        // A password that looks like an address must not become a finding.
        if file.file_use.may_declare() && !secrets::is_secret_name(label.key()) {
            address.declares = by_label.declaration(address, &label);
        }
        if may_hold_clusters {
            address.cluster_key = label.cluster_key().into();
        }
        address.name = if address.owner() == Some(Owner::Service) {
            label.object
        } else {
            label.name
        };
    }
}
