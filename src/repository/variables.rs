//! Follows `${NAME}`, as Flux and `envsubst` fill it in, from where it is used to where it is defined.
//!
//! The use says what the address is for, and the definition is the place to change. So each object that uses a
//! variable is given to the rules once more, as if its values stood at their definitions.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;
use indexmap::IndexMap;

use super::declarations;
use super::file::RepositoryFile;
use super::tree_labels::Labels;
use crate::address::has_address;
use crate::contents::{Contents, Selected};
use crate::input::{Source, Span};
use crate::layout::{Layouts, RepositoryLayout};
use crate::read::{has_extension, objects};
use crate::syntax::{Scalar, Tree, yaml};

/// The kind that declarations know a variable's definition by.
const VARIABLE: &str = "Variable";

/// The variables that one file defines, and that hold an address.
struct Definitions {
    source: Arc<Source>,
    values: HashMap<CompactString, Scalar>,
}

pub(super) fn may_use_one(source: &Source) -> bool {
    has_extension(&source.local, &["yaml", "yml"]) && used_names(&source.text).next().is_some()
}

/// The `NAME` of each `${NAME}` and `${NAME:=default}`.
fn used_names(text: &str) -> impl Iterator<Item = &str> {
    memchr::memmem::find_iter(text.as_bytes(), "${").filter_map(|at| {
        let rest = &text[at + 2..];
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
        (end > 0).then(|| &rest[..end])
    })
}

fn each_definition(
    contents: &Contents,
    layout: &RepositoryLayout,
    visit: &mut dyn FnMut(&str, &Selected),
) {
    for selector in &layout.variables {
        selector.each(contents, &mut |value| {
            let name = value.field.rsplit('.').next().unwrap_or("");
            let is_name = name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if is_name && !value.scalar.text.contains('\n') && has_address(&value.scalar.text) {
                visit(name, &value);
            }
        });
    }
}

/// A variable's name is a person's own word for the address, like a key in a file that is no object.
pub(super) fn relabel(labels: &mut Labels, contents: &Contents, layout: &RepositoryLayout) {
    each_definition(contents, layout, &mut |name, value| {
        let is_upper_case = !name.bytes().any(|byte| byte.is_ascii_lowercase());
        for (_, place) in value.addresses() {
            if is_upper_case && let Some(label) = labels.written.get_mut(&place.span.start) {
                label.kind = VARIABLE.into();
                label.is_in_object = false;
            }
        }
    });
}

/// Adds to `shared` the objects that use a variable, and to `files` what those objects declare with it.
pub(super) fn substitute(files: &mut [RepositoryFile], shared: &mut Contents, layouts: &Layouts) {
    if !files.iter().any(|file| may_use_one(&file.source)) {
        return;
    }
    let mut by_file: IndexMap<String, Definitions> = IndexMap::new();
    each_definition(shared, &layouts.repository, &mut |name, value| {
        let definitions = by_file
            .entry(value.source.path.clone())
            .or_insert_with(|| Definitions {
                source: value.source.clone(),
                values: HashMap::default(),
            });
        definitions.values.insert(name.into(), value.scalar.clone());
    });
    for definitions in by_file.values() {
        let mut users = Contents::default();
        for file in files.iter().filter(|file| may_use_one(&file.source)) {
            users
                .documents
                .extend(definitions.users_in(&file.source, layouts).documents);
        }
        if let Some(file) = files
            .iter_mut()
            .find(|file| file.source.id == definitions.source.id)
        {
            for (place, declaration) in declarations::selected(&users, &layouts.repository) {
                file.declare(place.span, declaration, "");
            }
        }
        shared.absorb(users);
    }
}

impl Definitions {
    fn users_in(&self, source: &Source, layouts: &Layouts) -> Contents {
        let mut users = Contents::default();
        if !used_names(&source.text).any(|name| self.values.contains_key(name)) {
            return users;
        }
        for mut tree in yaml::parse(&source.text).unwrap_or_default() {
            if self.fill_in(&mut tree) {
                users.absorb(objects::take(&self.source, tree, None, layouts).contents);
            }
        }
        users
    }

    /// Returns whether it used one of the variables. The object's own addresses go, as they are judged where they are.
    fn fill_in(&self, object: &mut Tree) -> bool {
        let mut is_used = false;
        object.each_scalar_mut(&mut |scalar| {
            let value = used_names(&scalar.text).find_map(|name| self.values.get(name));
            if let Some(value) = value {
                *scalar = value.clone();
                is_used = true;
            } else if has_address(&scalar.text) {
                *scalar = Scalar::default();
            } else {
                scalar.span = Span::default();
            }
        });
        is_used
    }
}
