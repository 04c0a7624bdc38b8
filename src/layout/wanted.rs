//! Which of a cluster's objects a scan needs, worked out from the selectors of all rules and layouts.
//!
//! Both ways of getting objects ask here: `--kubectl`, for the kinds to fetch, and the reader of etcd's data, for the
//! ConfigMaps, labels and annotations to keep. So a new rule gets its objects without a change in Rust.

use super::layouts::Layouts;
use super::spec::ResourceSpec;
use crate::address::has_address;
use crate::contents::{Document, Kind};
use crate::input::{KindsToFetch, Resource, Subset};
use crate::select::Selector;
use crate::syntax::etcd::{EntryFilter, Interest, Section, StoredKind};
use crate::syntax::{Scalar, Tree};

pub(crate) struct WantedObjects<'a> {
    layouts: &'a Layouts,
    selectors: Vec<(&'a Selector, Asker)>,
    /// Those that go through all of a cluster's objects for themselves, as a check's and a layout's do.
    searching: Vec<&'a Selector>,
}

/// Whose selector it is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Asker {
    Layout,
    BuiltInRule,
    UsersRule,
}

impl<'a> WantedObjects<'a> {
    /// `quiet` and `managed` say what does not matter, so their selectors ask for nothing.
    pub(crate) fn by_layouts(layouts: &'a Layouts) -> Self {
        let mut selectors: Vec<&Selector> = Vec::new();
        selectors.extend(&layouts.wanted);
        selectors.extend(&layouts.keep);
        selectors.extend(&layouts.nested);
        for (_, selector) in &layouts.facts {
            selectors.push(selector);
            selectors.extend(selector.vetoes());
        }
        let mut wanted = Self {
            layouts,
            selectors: Vec::new(),
            searching: Vec::new(),
        };
        wanted.add_searching(
            layouts
                .selectors()
                .chain(&layouts.keep)
                .chain(&layouts.nested),
        );
        wanted.add(selectors, Asker::Layout);
        wanted
    }

    pub(crate) fn add_built_in_rule(&mut self, selectors: impl IntoIterator<Item = &'a Selector>) {
        self.add(selectors, Asker::BuiltInRule);
    }

    pub(crate) fn add_users_rule(&mut self, selectors: impl IntoIterator<Item = &'a Selector>) {
        self.add(selectors, Asker::UsersRule);
    }

    pub(crate) fn add_searching(&mut self, selectors: impl IntoIterator<Item = &'a Selector>) {
        let of_objects = selectors
            .into_iter()
            .filter(|selector| !selector.selects_settings());
        self.searching.extend(of_objects);
    }

    /// Whether it says nothing of the cluster, and is compared with nothing, so that it can be judged alone.
    pub(crate) fn stands_alone(&self, object: &Document) -> bool {
        let read_in_rust = [Kind::Service, Kind::DaemonSet, Kind::Secret];
        let is_searched_for = |selector: &&Selector| {
            selector.finds_in(object) || (selector.has_keys() && selector.applies_to(object))
        };
        !matches!(&*object.namespace, "" | "kube-system" | "kube-public")
            && !object.uid().is_empty()
            && object.tree.get("kind").text() == object.kind
            && object.program.is_empty()
            && object.cas.is_empty()
            && !object.is_mirror_pod()
            && !read_in_rust.iter().any(|kind| object.kind == *kind)
            && !self.searching.iter().any(is_searched_for)
    }

    fn add(&mut self, selectors: impl IntoIterator<Item = &'a Selector>, asker: Asker) {
        for selector in selectors {
            if selector.may_select_objects() {
                self.selectors.push((selector, asker));
            }
        }
    }

    /// Whether a selector means this resource, and not another thing whose kind has the same name.
    fn is_meant(&self, selector: &Selector, asker: Asker, resource: &Resource) -> bool {
        if !selector.allows_type(&resource.kind, &resource.api_version) {
            return false;
        }
        if selector.names_api_version() {
            return true;
        }
        let is_standard = self.standard(resource).is_some();
        if !selector.names_kind() {
            return is_standard;
        }
        // A storage add-on's `Node` is not the cluster's, and a layout's `Proxy` is nginx's file.
        let mut standard = self.layouts.resources.iter();
        let is_core_kind =
            standard.any(|spec| spec.kind == resource.kind && spec.resource().group().is_none());
        let is_file_kind = asker != Asker::UsersRule && self.is_kind_of_files(&resource.kind);
        is_standard || !(is_core_kind || is_file_kind)
    }

    fn standard(&self, resource: &Resource) -> Option<&ResourceSpec> {
        let mut standard = self.layouts.resources.iter();
        standard.find(|spec| spec.resource().is(resource))
    }

    fn is_kind_of_files(&self, kind: &str) -> bool {
        Kind::FROM_READERS.iter().any(|known| known.name() == kind)
            || self
                .layouts
                .files()
                .any(|file| file.kind.as_deref() == Some(kind))
            || self.layouts.shapes.iter().any(|shape| shape.kind == kind)
    }

    /// Whether every object of the kind is dropped as it is read, as Events are.
    fn is_all_managed(&self, resource: &Resource) -> bool {
        let mut managed = self.layouts.managed.iter();
        managed.any(|selector| {
            selector.takes_whole_kinds()
                && selector.allows_type(&resource.kind, &resource.api_version)
        })
    }
}

impl ResourceSpec {
    fn resource(&self) -> Resource {
        Resource {
            name: self.name.clone(),
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
        }
    }
}

impl KindsToFetch for WantedObjects<'_> {
    fn standard_resources(&self) -> Vec<Resource> {
        self.layouts
            .resources
            .iter()
            .map(ResourceSpec::resource)
            .collect()
    }

    fn subsets(&self, resource: &Resource) -> Vec<Subset> {
        let mut is_wanted = false;
        let mut is_named_by_user = false;
        for &(selector, asker) in &self.selectors {
            if self.is_meant(selector, asker, resource) {
                is_wanted = true;
                is_named_by_user |= asker == Asker::UsersRule && selector.names_kind();
            }
        }
        if !is_wanted || self.is_all_managed(resource) {
            return Vec::new();
        }
        let mut subsets = match self.standard(resource) {
            Some(spec) => spec.subsets.clone(),
            None => Vec::new(),
        };
        // Only tokens' key ids are kept of Secrets, so no rule is a reason to fetch more of them.
        if resource.kind == Kind::Secret.name() {
            return subsets;
        }
        // A layout's subsets are cut to what the built-in rules need, and a user's rule may need any object.
        let needs_all = subsets.is_empty() || is_named_by_user;
        if needs_all && !subsets.iter().any(Subset::is_whole) {
            subsets.push(Subset::everything());
        }
        subsets
    }
}

impl Interest for WantedObjects<'_> {
    fn in_object(&self, kind: StoredKind, namespace: &str, name: &str) -> Option<EntryFilter<'_>> {
        let applies = |selector: &Selector| {
            selector.allows_type(kind.name(), "v1") && selector.allows_name(namespace, name)
        };
        let mut readers = Vec::new();
        for &(selector, asker) in &self.selectors {
            if applies(selector) {
                readers.push((selector, asker));
            }
        }
        if readers.is_empty() {
            return None;
        }
        let mut managed: Vec<&Selector> = self.layouts.managed.iter().collect();
        managed.retain(|selector| applies(selector) && !selector.has_conditions());

        Some(Box::new(move |section, key, value| {
            let is_role_label = kind == StoredKind::Node
                && section == Section::Labels
                && self.layouts.conventions.is_control_plane_label(key);
            let entry = lone_entry(section, key, value);
            let is_read = readers.iter().any(|&(selector, asker)| {
                selector.looks_into(&entry) || takes_unasked(selector, asker, section, value)
            });
            is_role_label
                || (is_read && !managed.iter().any(|selector| selector.looks_into(&entry)))
        }))
    }
}

/// Whether a selector without a path, which stands for every value, is reason enough to keep this one.
fn takes_unasked(selector: &Selector, asker: Asker, section: Section, value: &str) -> bool {
    if !selector.paths.is_empty() {
        return false;
    }
    // What is kept goes into bundles, so only a ConfigMap that is asked for by name is kept in full.
    let is_named_map = section == Section::Data && selector.names_objects();
    is_named_map || (asker != Asker::Layout && has_address(value))
}

/// An object that has nothing but this entry, to try a selector's paths on.
fn lone_entry(section: Section, key: &str, value: &str) -> Tree {
    let mut tree = Tree::map([(key, Tree::Scalar(Scalar::unplaced(value)))]);
    for outer_key in section.path().iter().rev() {
        tree = Tree::map([(*outer_key, tree)]);
    }
    tree
}
