//! Finds every address in a repository's file, labels it, and sees what it declares.

use std::sync::Arc;

use super::declarations::{self, ByLabel};
use super::file::{RepositoryFile, WrittenAddress};
use super::label::Label;
use super::tree_labels::{self, Labels};
use super::{text_labels, variables};
use crate::address::{Mention, addresses_in, is_routable};
use crate::contents::{Contents, Kind};
use crate::input::{Source, Span, fits_path};
use crate::layout::{FileUse, Layouts, RepositoryFileSpec, RepositoryLayout};
use crate::read::{has_extension, kind_by_shape};
use crate::syntax::{Tree, inventory, secrets, yaml};

/// A file with more addresses than this is a list of data, such as a blocklist, and declares none of them.
pub(crate) const MAX_LABELLED: usize = 20_000;
/// Keys whose values are prose.
const PROSE_KEYS: [&str; 4] = ["description", "summary", "help", "example"];

/// Whether it is a script or an installer's file that speaks of Kubernetes.
pub(crate) fn is_installer(source: &Source, layouts: &Layouts) -> bool {
    let layout = &layouts.repository;
    layout
        .signs
        .iter()
        .any(|sign| source.text.contains(sign) || source.local.contains(sign))
        && kind_of(source, layout).is_some()
}

/// Whether the objects came from a cluster, and were not written by a person.
pub(crate) fn is_export(contents: &Contents) -> bool {
    let mut documents = contents.documents.iter();
    documents.any(|document| document.kind == Kind::Node || !document.uid().is_empty())
}

/// `contents` is what the file gave the rules. `None` if it has nothing to add to that.
pub(crate) fn read_written(
    source: &Arc<Source>,
    contents: &Contents,
    layouts: &Layouts,
) -> Option<RepositoryFile> {
    let layout = &layouts.repository;
    let found =
        addresses_in(&source.text).filter(|mention| mention.host.ip().is_some_and(is_routable));
    let mut found = found.peekable();
    let mut file = RepositoryFile {
        source: source.clone(),
        kind: Kind::Text.name().into(),
        is_cluster_file: false,
        is_node_list: false,
        addresses: Vec::new(),
    };
    if found.peek().is_none() {
        return variables::may_use_one(source).then_some(file);
    }
    let file_use = use_of(source, layout);
    if file_use == FileUse::Generated || is_export(contents) {
        return None;
    }
    let mentions: Vec<Mention> = found.collect();
    if let Some(kind) = kind_of(source, layout) {
        file.kind = kind.into();
    }
    file.addresses.extend(
        mentions
            .iter()
            .filter_map(|mention| written(&source.text, mention, file_use)),
    );
    if file_use != FileUse::Remarks && file.addresses.len() <= MAX_LABELLED {
        let labels = labels(&file, contents, layouts);
        apply_labels(&mut file, labels, file_use, layout);
    }
    if file_use.may_declare() {
        for (place, declaration) in declarations::selected(contents, layout) {
            file.declare(&place, declaration);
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
    file.is_cluster_file = layout.cluster_files.iter().any(|kind| *kind == file.kind);
    file.is_node_list = layout.node_lists.iter().any(|kind| *kind == file.kind);
    Some(file)
}

impl RepositoryFileSpec {
    fn fits(&self, source: &Source) -> bool {
        (self.path.is_empty()
            || self
                .path
                .iter()
                .any(|pattern| fits_path(pattern, &source.local)))
            && (self.holds.is_empty() || self.holds.iter().any(|part| source.text.contains(part)))
    }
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

fn written(text: &str, mention: &Mention, file_use: FileUse) -> Option<WrittenAddress> {
    Some(WrittenAddress {
        ip: mention.host.ip()?,
        span: Span::new(mention.range.start, mention.range.end),
        port: mention.port,
        prefix: mention.prefix,
        is_range: mention.is_range(),
        is_remark: file_use == FileUse::Remarks || is_in_comment(text, mention.range.start),
        key: "".into(),
        name: "".into(),
        declares: None,
    })
}

fn is_in_comment(text: &str, offset: usize) -> bool {
    let line = text_labels::line_before(text, offset).trim_start();
    // `//10.0.0.5/share` is a mount, and `#{…}` a value in Ruby.
    let starts_comment =
        |rest: &str| rest.starts_with("// ") || (rest.starts_with('#') && !rest.starts_with("#{"));
    let mut word_starts = line
        .match_indices([' ', '\t'])
        .map(|(at, _)| &line[at + 1..]);
    starts_comment(line)
        || line.starts_with([';', '*']) && !line.starts_with("*.") && !line.starts_with("*/")
        || line.starts_with("//") && line.len() > 2
        || word_starts.any(starts_comment)
}

/// One label for each of the file's addresses.
fn labels(file: &RepositoryFile, contents: &Contents, layouts: &Layouts) -> Vec<Label> {
    let source = &file.source;
    let start = Label {
        kind: file.kind.clone(),
        ..label_from_path(source)
    };
    let mut from_trees = Labels::default();
    for tree in trees(file) {
        let own_kind = tree.get("kind").text();
        let mut label = Label {
            is_in_object: !own_kind.is_empty(),
            ..start.clone()
        };
        if label.is_in_object {
            label.kind = own_kind.into();
        } else if let Some(kind) = kind_by_shape(&tree, layouts).filter(|_| !is_ansibles(file)) {
            label.kind = kind.into();
        }
        tree_labels::add(&mut from_trees, &source.text, &tree, label);
    }
    variables::relabel(&mut from_trees, contents, &layouts.repository);

    // A template of an object does not parse, and is an object all the same.
    let start = Label {
        is_in_object: file.kind == Kind::Text && source.text.contains("apiVersion:"),
        ..start
    };
    let ranges: Vec<_> = file
        .addresses
        .iter()
        .map(|address| address.span.range())
        .collect();
    let from_text = text_labels::of(&source.text, &ranges, &start);
    let pairs = file.addresses.iter().zip(from_text);
    pairs
        .map(|(address, in_text)| better_label(from_trees.remove(&address.span.start), in_text))
        .collect()
}

fn is_ansibles(file: &RepositoryFile) -> bool {
    file.kind == Kind::Inventory || file.kind == Kind::InventoryVariables
}

fn better_label(in_tree: Option<Label>, in_text: Label) -> Label {
    match in_tree {
        Some(label) if !label.is_in_text || PROSE_KEYS.contains(&label.key()) => label,
        Some(label) => Label {
            kind: label.kind,
            is_in_object: label.is_in_object,
            is_in_text: true,
            ..in_text
        },
        None => in_text,
    }
}

/// Ansible names a file of variables after its host or its group.
fn label_from_path(source: &Source) -> Label {
    let mut label = Label::default();
    let mut parts = source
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

fn trees(file: &RepositoryFile) -> Vec<Tree> {
    let source = &file.source;
    let is_named_as_yaml = has_extension(&source.local, &["yaml", "yml", "json"]);
    if file.kind == Kind::Inventory && !is_named_as_yaml && !source.text.contains("hosts:") {
        vec![inventory::parse(&source.text)]
    } else if is_named_as_yaml || is_ansibles(file) || source.text.contains("apiVersion:") {
        yaml::parse(&source.text).unwrap_or_default()
    } else {
        Vec::new()
    }
}

fn apply_labels(
    file: &mut RepositoryFile,
    labels: Vec<Label>,
    file_use: FileUse,
    layout: &RepositoryLayout,
) {
    let by_label = ByLabel::for_text(&file.source.text, layout);
    if let Some(label) = labels.first() {
        file.kind = label.kind.clone();
    }
    for (address, label) in file.addresses.iter_mut().zip(labels) {
        address.key = label.key().into();
        address.is_remark |= PROSE_KEYS.contains(&label.key());
        // A password that looks like an address must not become a finding.
        if file_use.may_declare() && !secrets::is_secret_name(label.key()) {
            address.declares = by_label.declaration(address, &label);
        }
        address.name = label.name;
    }
}
