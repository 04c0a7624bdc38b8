//! Reads any YAML, by building a tree from the events of `granit_parser`.
//!
//! This is the one module that knows that crate. It adds what the crate leaves to its user: aliases, merge keys,
//! duplicate keys, and limits. The limits matter because input is not trusted: forty lines of aliases can expand to
//! more values than any machine holds. So the builder keeps count of a tree's *weight*, which is one for each value
//! and one more for each 64 bytes of text.

use std::ops::Range;

use foldhash::HashMap;
use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError};

use super::values::{self, MERGE_KEY};
use crate::input::Span;
use crate::syntax::{Scalar, SyntaxError, Tree};

const MAX_DEPTH: usize = 128;
/// The most that one object may weigh, with its aliases expanded.
const MAX_WEIGHT: usize = 2_000_000;
const BYTES_PER_WEIGHT: usize = 64;
/// The parser's id for the anchor of a value that has none.
const NO_ANCHOR: usize = 0;

/// Which list, if any, has its items handed on one by one, so that it is never held whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Streaming {
    Off,
    /// The list under a document's `items` key. The document follows its items, with that list empty.
    ItemsKey,
    /// The text is itself a run of a list's items.
    TopLevelList,
}

/// Hands `emit` each document of a text that starts at `base` in its source.
pub(super) fn parse(
    text: &str,
    base: usize,
    streaming: Streaming,
    emit: &mut dyn FnMut(Tree),
) -> Result<(), SyntaxError> {
    let mut options = Options::default();
    // Kubernetes reads YAML with libyaml's rules, which are laxer about indentation.
    options.strict_indentation = false;
    let mut builder = TreeBuilder::new(text.len(), streaming, emit);
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| syntax_error(&error, base))?;
        // The parser knows every byte offset of a text in memory; only a stream would lack them.
        let range = span.byte_range().unwrap_or(0..0);
        builder.take(event, base + range.start..base + range.end)?;
    }
    Ok(())
}

/// A list or map whose end has not come yet.
struct OpenCollection {
    /// Where its children start in [`TreeBuilder::children`].
    first_child: usize,
    anchor: usize,
    weight_before: usize,
    is_map: bool,
    is_streamed: bool,
}

/// A value that an alias may copy.
struct Anchored {
    tree: Tree,
    weight: usize,
    depth: usize,
}

struct TreeBuilder<'a> {
    streaming: Streaming,
    emit: &'a mut dyn FnMut(Tree),
    /// The outermost first.
    open: Vec<OpenCollection>,
    /// The finished children of all open collections. Those of a map alternate between key and value.
    children: Vec<Tree>,
    anchors: HashMap<usize, Anchored>,
    /// The weight of what is held now. It falls again when an object is handed on.
    weight: usize,
    /// The weight of all copies made for anchors and aliases. It never falls.
    copied: usize,
    max_copied: usize,
}

impl<'a> TreeBuilder<'a> {
    fn new(text_length: usize, streaming: Streaming, emit: &'a mut dyn FnMut(Tree)) -> Self {
        Self {
            streaming,
            emit,
            open: Vec::new(),
            children: Vec::new(),
            anchors: HashMap::default(),
            weight: 0,
            copied: 0,
            // This grows with the text, or many small files could each come just under a fixed limit.
            max_copied: (10_000 + 4 * text_length).min(MAX_WEIGHT / 2),
        }
    }

    fn take(&mut self, event: Event, range: Range<usize>) -> Result<(), SyntaxError> {
        let at = range.start;
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => {
                let weight_before = self.weight;
                self.weight += 1 + value.len() / BYTES_PER_WEIGHT;
                self.finish(scalar(&value, style, range), anchor_id, weight_before, at)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                let is_map = matches!(event, Event::MappingStart { .. });
                self.open_collection(is_map, anchor_id, at)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close_collection(at),
            Event::Alias { anchor_id, .. } => self.copy_anchored(anchor_id, at),
            _ => Ok(()),
        }
    }

    fn open_collection(
        &mut self,
        is_map: bool,
        anchor: usize,
        at: usize,
    ) -> Result<(), SyntaxError> {
        if self.open.len() >= MAX_DEPTH {
            return Err(SyntaxError::too_deep(at, MAX_DEPTH));
        }
        // A list with an anchor is held whole, since an alias may ask for it later.
        let is_streamed = !is_map && anchor == NO_ANCHOR && self.is_at_streamed_list();
        self.open.push(OpenCollection {
            first_child: self.children.len(),
            anchor,
            weight_before: self.weight,
            is_map,
            is_streamed,
        });
        self.weight += 1;
        Ok(())
    }

    /// Whether a list that starts now is the one that [`Streaming`] names.
    fn is_at_streamed_list(&self) -> bool {
        match &self.open[..] {
            [] => self.streaming == Streaming::TopLevelList,
            [document] if document.is_map && self.streaming != Streaming::Off => {
                let awaits_value = self.children.len() % 2 == 1;
                awaits_value
                    && self
                        .children
                        .last()
                        .is_some_and(|key| key.text() == "items")
            }
            _ => false,
        }
    }

    fn close_collection(&mut self, at: usize) -> Result<(), SyntaxError> {
        let Some(collection) = self.open.pop() else {
            return Ok(());
        };
        let children = self.children.drain(collection.first_child..);
        let tree = if collection.is_map {
            map(children, at)?
        } else {
            Tree::List(children.collect())
        };
        self.finish(tree, collection.anchor, collection.weight_before, at)
    }

    fn copy_anchored(&mut self, anchor: usize, at: usize) -> Result<(), SyntaxError> {
        // The parser rejects an unknown anchor, so one that is missing here belongs to a value that is still open.
        let Some(anchored) = self.anchors.get(&anchor) else {
            let reason = "an alias refers to the value that contains it";
            return Err(SyntaxError::new(at, reason));
        };
        if self.open.len() + anchored.depth > MAX_DEPTH {
            return Err(SyntaxError::too_deep(at, MAX_DEPTH));
        }
        let weight_before = self.weight;
        self.weight += anchored.weight;
        self.copied += anchored.weight;
        // The limit is checked before the copy is made, as the copy is what takes the memory.
        self.check_weight(at)?;
        self.finish(anchored.tree.clone(), NO_ANCHOR, weight_before, at)
    }

    /// Gives a finished value to the collection around it, or hands it on if it is a whole object.
    fn finish(
        &mut self,
        tree: Tree,
        anchor: usize,
        weight_before: usize,
        at: usize,
    ) -> Result<(), SyntaxError> {
        self.check_weight(at)?;
        if anchor != NO_ANCHOR {
            let anchored = Anchored {
                tree: tree.clone(),
                weight: self.weight - weight_before,
                depth: depth(&tree),
            };
            self.copied += anchored.weight;
            self.anchors.insert(anchor, anchored);
        }
        if self.open.last().is_some_and(|parent| !parent.is_streamed) {
            self.children.push(tree);
            return Ok(());
        }
        self.weight = weight_before;
        let is_emptied_list = self.streaming == Streaming::TopLevelList
            && self.open.is_empty()
            && matches!(tree, Tree::List(_));
        if !tree.is_null() && !is_emptied_list {
            (self.emit)(tree);
        }
        Ok(())
    }

    fn check_weight(&self, at: usize) -> Result<(), SyntaxError> {
        if self.copied > self.max_copied {
            return Err(SyntaxError::limit(at, "its aliases expand past the limit"));
        }
        if self.weight > MAX_WEIGHT {
            let reason = format!("one object holds more than the limit of {MAX_WEIGHT} values");
            return Err(SyntaxError::limit(at, reason));
        }
        Ok(())
    }
}

/// A scalar's span leaves out its quotes, so that it covers the value alone.
fn scalar(text: &str, style: ScalarStyle, range: Range<usize>) -> Tree {
    let span = match style {
        ScalarStyle::Plain { .. } if values::is_null(text) => return Tree::Null,
        ScalarStyle::SingleQuoted { .. } | ScalarStyle::DoubleQuoted { .. } if range.len() >= 2 => {
            Span::new(range.start + 1, range.end - 1)
        }
        _ => Span::new(range.start, range.end),
    };
    Tree::Scalar(Scalar {
        text: text.into(),
        span,
    })
}

/// `children` alternate between key and value.
fn map(mut children: impl ExactSizeIterator<Item = Tree>, at: usize) -> Result<Tree, SyntaxError> {
    let mut entries = Vec::with_capacity(children.len() / 2);
    let mut merged = Vec::new();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        match key {
            Tree::Scalar(key) if key.text == MERGE_KEY => match value {
                Tree::List(maps) => merged.extend(maps),
                map => merged.push(map),
            },
            Tree::Scalar(key) => entries.push((key, value)),
            Tree::Null => entries.push((Scalar::unplaced("null"), value)),
            _ => return Err(SyntaxError::new(at, "a list or map is used as a key")),
        }
    }
    let mut map = Tree::map_where_last_wins(entries);
    if !merged.is_empty() {
        values::merge_into(&mut map, merged);
    }
    Ok(map)
}

fn depth(tree: &Tree) -> usize {
    let values = tree.entries().iter().map(|(_, value)| value);
    let children = tree.items().iter().chain(values);
    1 + children.map(depth).max().unwrap_or(0)
}

/// The parser has limits of its own, and may reach one before the builder sees any event, as with 300 `[` in a row.
fn syntax_error(error: &ScanError, base: usize) -> SyntaxError {
    let offset = base + error.marker().byte_offset().unwrap_or(0);
    let reason = without_quoted_input(&error.info());
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => SyntaxError::too_deep(offset, MAX_DEPTH),
        ErrorKind::AnchorCountOverflow
        | ErrorKind::InputByteLimitExceeded { .. }
        | ErrorKind::DirectiveByteLimitExceeded { .. }
        | ErrorKind::TooManyReservedDirectiveParams { .. } => SyntaxError::limit(offset, reason),
        _ => SyntaxError::new(offset, reason),
    }
}

/// The parser's message without the input that it quotes, which may be a secret. Quoted punctuation stays, as in
/// "expected ':'".
fn without_quoted_input(message: &str) -> String {
    let mut safe = String::new();
    for (index, part) in message.split(['\'', '`', '"']).enumerate() {
        let is_quoted = index % 2 == 1;
        if !is_quoted {
            safe.push_str(part);
        } else if part.chars().all(|c| c.is_ascii_punctuation()) {
            safe.extend(["'", part, "'"]);
        } else {
            safe.push('…');
        }
    }
    safe
}
