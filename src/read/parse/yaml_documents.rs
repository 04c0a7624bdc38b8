//! Reads the documents of a YAML or JSON file, which may be an export of a whole cluster.
//!
//! The parser hands over one object at a time, from several threads. Each is cut down at once, so the memory that is
//! held follows the number of addresses and not the size of the file.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::text::{MAX_ADDRESSES, count_addresses, too_many_addresses};
use super::{FileToRead, ParsedFile};
use crate::address::parse_ip;
use crate::contents::{Contents, Kind, PackedObject};
use crate::input::{Unread, UnreadCause};
use crate::layout::FileFormat;
use crate::read::lookalike::Lookalike;
use crate::read::{kubeconfig, objects};
use crate::syntax::{SyntaxError, Tree, yaml};

/// In a smaller file, packing its objects saves too little to be worth its time.
const LARGE_EXPORT: usize = 8 << 20;

enum Kept {
    Whole(Box<Contents>),
    Packed(PackedObject),
}

impl FileToRead<'_> {
    pub(super) fn yaml_documents(&self, parsed: &mut ParsedFile) -> Result<(), SyntaxError> {
        let source = parsed.source.clone();
        let recognised = AtomicBool::new(false);
        let shortfall = OnceLock::new();
        let budget = AddressBudget::for_text(&source.text);
        let is_large = source.text.len() > LARGE_EXPORT && !source.is_on_node();
        let (kept, error) = yaml::objects(&source.text, |tree| {
            if budget.is_spent() {
                return None;
            }
            if self.needed
                && self.format == FileFormat::Auto
                && let Some(reason) = why_no_object(&tree)
            {
                shortfall.get_or_init(|| reason);
            }
            let mut taken = objects::take(&source, tree, self.kind, self.reading.layouts);
            // Reading first keeps the threads from all writing to one cache line.
            if taken.recognised && !recognised.load(Ordering::Relaxed) {
                recognised.store(true, Ordering::Relaxed);
            }
            budget.charge(&mut taken.contents);
            match &taken.contents.documents[..] {
                [] => None,
                [object] if is_large && self.reading.wanted.stands_alone(object) => {
                    Some(Kept::Packed(PackedObject::of(object)))
                }
                _ => {
                    taken.contents.documents.shrink_to_fit();
                    Some(Kept::Whole(Box::new(taken.contents)))
                }
            }
        });
        if budget.is_spent() {
            return Err(too_many_addresses());
        }
        for object in kept {
            match object {
                Kept::Packed(object) => parsed.contents.packed.push(object),
                Kept::Whole(contents) => parsed.contents.absorb(*contents),
            }
        }
        self.check_nested_yaml(parsed);
        self.check_redaction(parsed);
        let recognised = recognised.into_inner();
        parsed.recognised |= recognised;
        let end = source.text.len();
        let mut shortfall = shortfall
            .into_inner()
            .map(|reason| SyntaxError::incomplete(end, reason));
        // A kubeconfig may have any name, and without its end it no longer says what it is.
        if kubeconfig::is_cut_short(&source.text) {
            let reason = "it is cut short: it ends before its user's credentials do";
            shortfall = Some(SyntaxError::incomplete(end, reason));
        }
        match error.or(shortfall) {
            Some(error) => Err(error),
            None if recognised => Ok(()),
            None => self.check_unrecognised(parsed),
        }
    }

    /// Almost any text is sound YAML, so a file that parses and holds no object may still be a mistake.
    fn check_unrecognised(&self, parsed: &mut ParsedFile) -> Result<(), SyntaxError> {
        let text = &parsed.source.text;
        if let Some(lookalike) = Lookalike::of(text)
            && lookalike != Lookalike::Template
        {
            parsed.contents = Contents::default();
            return Err(SyntaxError::new(0, lookalike.to_string()));
        }
        Ok(())
    }

    /// The API accepts only an address as a Node's `InternalIP`, so anything else was put there afterwards.
    fn check_redaction(&self, parsed: &mut ParsedFile) {
        let mut is_redacted = false;
        for node in parsed.contents.of_kind(Kind::Node) {
            for entry in node.tree.at(&["status", "addresses"]).items() {
                let is_internal = entry.get("type").text() == "InternalIP";
                is_redacted |= is_internal && parse_ip(entry.get("address").text()).is_none();
            }
        }
        if is_redacted {
            let reason = "its addresses are redacted, so they cannot be judged; gather it again without redaction";
            let unread = Unread::new(&*self.path, UnreadCause::Redacted, reason, self.needed);
            parsed.unread.push(unread);
        }
    }

    /// A path finds nothing in nested YAML that does not parse, which must not pass for finding nothing wrong.
    pub(super) fn check_nested_yaml(&self, parsed: &mut ParsedFile) {
        for selector in &self.reading.layouts.nested {
            selector.each(&parsed.contents, &mut |value| {
                let Err(error) = yaml::parse(&value.scalar.text) else {
                    return;
                };
                let alignment = value.scalar.alignment(&value.source.text);
                let offset = alignment.span(error.offset..error.offset).start;
                let reason = format!("the YAML in {} does not parse: {error}", value.field);
                parsed.unread.push(Unread {
                    line: Some(value.source.position(offset).line),
                    ..Unread::new(&*self.path, UnreadCause::Malformed, reason, self.needed)
                });
            });
        }
    }
}

/// Why a document that starts as an object does stands in for objects that are missing, if it does.
fn why_no_object(tree: &Tree) -> Option<&'static str> {
    let kind = tree.get("kind").text();
    if kind == "Status" && tree.get("status").text() == "Failure" {
        return Some("it holds an error from the API in place of objects");
    }
    // kubectl sorts keys, so an object that is cut within its `data` has no `kind` yet.
    let has_data_only = matches!(tree.entries(), [(first, _), (second, _)]
        if first.text == "apiVersion" && matches!(&*second.text, "data" | "binaryData"));
    has_data_only.then_some("it is cut short: an object in it ends before its `kind`")
}

/// Counts the addresses that are kept of one file against [`MAX_ADDRESSES`].
struct AddressBudget {
    /// A file with fewer bytes than the limit cannot pass it, and is not counted.
    is_counted: bool,
    spent: AtomicUsize,
}

impl AddressBudget {
    fn for_text(text: &str) -> Self {
        Self {
            is_counted: text.len() > MAX_ADDRESSES,
            spent: AtomicUsize::new(0),
        }
    }

    fn charge(&self, contents: &mut Contents) {
        if !self.is_counted {
            return;
        }
        for document in &mut contents.documents {
            let mut count = 0;
            document
                .tree
                .each_scalar_mut(&mut |scalar| count += count_addresses(&scalar.text));
            // An object takes memory even if it holds no address.
            self.spent.fetch_add(count.max(1), Ordering::Relaxed);
        }
    }

    fn is_spent(&self) -> bool {
        self.spent.load(Ordering::Relaxed) > MAX_ADDRESSES
    }
}
