//! Finds secrets by where they stand in a YAML or JSON document.
//!
//! This catches what no pattern on one line can: everything in a Secret's `data`, the `value` beside
//! `name: DB_PASSWORD`, the list item after `--token`, and all of these again in YAML that is nested in a string.

use std::ops::Range;

use super::names::{could_be_secret, is_secret_name};
use super::patterns;
use crate::syntax::{Scalar, Tree, yaml};

/// How many levels of YAML in a string are searched. Each level may expand its own aliases, so there must be a limit.
/// A string that may hold yet another level is blanked whole.
const MAX_NESTING: usize = 3;
/// A value under the name `key` is key material from this length on. A shorter one is a label's or a selector's key.
const SHORTEST_KEY: usize = 32;

/// Adds the ranges of `text` that hold secrets to `found`.
pub(super) fn find(text: &str, found: &mut Vec<Range<usize>>) {
    // A file of another format has no documents, and is left to the patterns. In a damaged one, the objects before
    // the damage are still searched.
    let documents = match yaml::parse(text) {
        Ok(documents) => documents,
        Err(_) => yaml::objects(text, Some).0,
    };
    let mut search = SecretSearch {
        source: text,
        nesting: 0,
        found,
    };
    for document in &documents {
        search.tree(document, false);
    }
}

struct SecretSearch<'a> {
    source: &'a str,
    /// How many strings the current document lies inside.
    nesting: usize,
    found: &'a mut Vec<Range<usize>>,
}

impl SecretSearch<'_> {
    /// `is_secret` says that a key above this tree marks all of it as secret.
    fn tree(&mut self, tree: &Tree, is_secret: bool) {
        match tree {
            Tree::Null => {}
            Tree::Scalar(scalar) if is_secret && could_be_secret(&scalar.text) => {
                self.found.push(scalar.span.range());
            }
            Tree::Scalar(scalar) => {
                self.nested_documents(scalar);
                self.decoded_text(scalar);
            }
            Tree::List(items) => {
                let mut follows_secret_flag = false;
                for item in items {
                    let is_flags_value = follows_secret_flag && !item.text().starts_with('-');
                    self.tree(item, is_secret || is_flags_value);
                    follows_secret_flag = is_secret_flag_without_value(item.text());
                }
            }
            Tree::Map(entries) => {
                for (key, value) in entries {
                    self.tree(value, is_secret || is_secret_entry(tree, &key.text, value));
                }
            }
        }
    }

    fn nested_documents(&mut self, scalar: &Scalar) {
        if !scalar.text.contains(['\n', '{']) {
            return;
        }
        if self.nesting == MAX_NESTING {
            if scalar.text.contains(':') {
                self.found.push(scalar.span.range());
            }
            return;
        }
        self.nesting += 1;
        for document in yaml::nested(self.source, scalar) {
            self.tree(&document, false);
        }
        self.nesting -= 1;
    }

    /// The patterns also run on the raw file, but escapes and folded lines can hide a secret from them there.
    fn decoded_text(&mut self, scalar: &Scalar) {
        let mut in_decoded = Vec::new();
        patterns::find(&scalar.text, &mut in_decoded);
        if in_decoded.is_empty() {
            return;
        }
        let alignment = scalar.alignment(self.source);
        for range in in_decoded {
            self.found.push(alignment.span(range).range());
        }
    }
}

/// Such as `--token`, whose value is then the next item of the list.
fn is_secret_flag_without_value(word: &str) -> bool {
    word.starts_with("--") && !word.contains('=') && is_secret_name(word)
}

/// Whether everything in `value`, which `map` has under `key`, is secret.
fn is_secret_entry(map: &Tree, key: &str, value: &Tree) -> bool {
    match key {
        // A Secret's annotations may hold a copy of its data, as `kubectl apply` leaves one.
        "data" | "stringData" | "annotations" => map.get("kind").text() == "Secret",
        // An environment variable, written as `{name: DB_PASSWORD, value: …}`.
        "value" => is_secret_name(map.get("name").text()),
        // A long key with a dot is a label, such as `node-role.kubernetes.io/control-plane`.
        "key" => value.text().len() >= SHORTEST_KEY && !value.text().contains('.'),
        // A kubeconfig's login settings, and cloud-init's host keys and passwords.
        "auth-provider" | "ssh_keys" | "chpasswd" => true,
        // A map under a secret's name, such as a volume's `secret`, is settings. Each of its keys is judged by itself.
        name => is_secret_name(name) && value.entries().is_empty(),
    }
}
