//! One value that a selector picked, and the addresses and names in it, each with its exact place.

use std::ops::Range;
use std::sync::Arc;

use super::document::Document;
use super::members::ListedMember;
use crate::address::{Host, Mention, addresses_in, hosts_in};
use crate::input::{Place, Source};
use crate::syntax::{Scalar, Tree, TreePath, end_of_line};

pub(crate) struct Selected<'a> {
    pub(crate) scalar: &'a Scalar,
    pub(crate) source: &'a Arc<Source>,
    pub(crate) object: Option<&'a Arc<str>>,
    pub(crate) field: &'a str,
    /// `None` for a program's setting.
    pub(crate) document: Option<&'a Document>,
}

impl Selected<'_> {
    pub(crate) fn place(&self) -> Place {
        Place {
            source: self.source.clone(),
            span: self.scalar.span,
            object: self.object.cloned(),
            field: self.field.into(),
        }
    }

    /// The addresses and names in a value that lists hosts or URLs.
    pub(crate) fn hosts(&self) -> Vec<(Mention, Place)> {
        self.locate(hosts_in(&self.scalar.text))
    }

    /// The addresses anywhere in the value, outside comments.
    pub(crate) fn addresses(&self) -> Vec<(Mention, Place)> {
        let mut comments = CommentTracker::new(&self.scalar.text);
        let mut mentions = Vec::new();
        for mention in addresses_in(&self.scalar.text) {
            if !comments.covers(mention.range.start) {
                mentions.push(mention);
            }
        }
        self.locate(mentions)
    }

    fn locate(&self, mentions: Vec<Mention>) -> Vec<(Mention, Place)> {
        // Aligning a value with its source is costly, and most values hold no address.
        if mentions.is_empty() {
            return Vec::new();
        }
        let alignment = self.scalar.alignment(&self.source.text);
        let mut located = Vec::with_capacity(mentions.len());
        for mention in mentions {
            let span = alignment.span(mention.range.clone());
            located.push((
                mention,
                Place {
                    span,
                    ..self.place()
                },
            ));
        }
        located
    }
}

impl Document {
    /// A scalar of this document's tree as a selected value.
    pub(crate) fn value<'a>(&'a self, tree: &'a Tree, field: &'a str) -> Option<Selected<'a>> {
        Some(self.selected(tree.scalar()?, field))
    }

    fn selected<'a>(&'a self, scalar: &'a Scalar, field: &'a str) -> Selected<'a> {
        Selected {
            scalar,
            source: &self.source,
            object: self.label.as_ref(),
            field,
            document: Some(self),
        }
    }

    /// The host in each peer URL of one of this document's [`Self::member_list`], with its place.
    pub(crate) fn peer_hosts(&self, member: &ListedMember) -> Vec<(Host, Place)> {
        let mut hosts = Vec::new();
        for url in &member.peer_urls {
            for (mention, place) in self.selected(url, "peerURLs").hosts() {
                hosts.push((mention.host, place));
            }
        }
        hosts
    }

    /// Visits each value at or below the path.
    pub(crate) fn select(&self, path: &TreePath, visit: &mut dyn FnMut(Selected)) {
        path.select(&self.tree, &self.source.text, &mut |scalar, field| {
            visit(self.selected(scalar, field));
        });
    }

    /// [`Self::select`] for a path written in Rust, where a mistake fails the tests.
    pub(crate) fn each(&self, path: &str, visit: &mut dyn FnMut(Selected)) {
        let parsed = TreePath::parse(path);
        debug_assert!(parsed.is_ok(), "{path} is no path");
        if let Ok(path) = parsed {
            self.select(&path, visit);
        }
    }
}

/// Tells which offsets lie in a `#` comment. It is asked in ascending order, and so reads the text only once.
struct CommentTracker<'a> {
    text: &'a str,
    searched_to: usize,
    last_comment: Range<usize>,
}

impl<'a> CommentTracker<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text,
            searched_to: 0,
            last_comment: 0..0,
        }
    }

    fn covers(&mut self, offset: usize) -> bool {
        let text = self.text;
        for (found, _) in text[self.searched_to..offset].match_indices('#') {
            let start = self.searched_to + found;
            // Inside a word, as in a URL, `#` starts no comment.
            let starts_word = start == 0 || text.as_bytes()[start - 1].is_ascii_whitespace();
            if starts_word && start >= self.last_comment.end {
                self.last_comment = start..end_of_line(text, start);
            }
        }
        self.searched_to = offset;
        self.last_comment.contains(&offset)
    }
}
