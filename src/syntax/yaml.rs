//! YAML and JSON. This is the one module that knows the parser; it adds what the parser leaves to its user:
//! aliases, merge keys, duplicate keys, and limits.

use foldhash::{HashMap, HashSet};
use granit_parser::{Event, Options, Parser, ScalarStyle};
use rayon::prelude::*;

use super::{Scalar, SyntaxError, Tree, pieces, simple_yaml};
use crate::input::Span;

const MAX_DEPTH: usize = 128;
/// The most that one object may weigh, aliases expanded: a unit for each value and for each 64 bytes of text.
const MAX_WEIGHT: usize = 2_000_000;

/// Every document of a text.
pub(crate) fn parse(text: &str) -> Result<Vec<Tree>, SyntaxError> {
    simple_yaml::parse(text, 0).map_or_else(|| parse_in_full(text), Ok)
}

/// [`parse`] without the short cut.
pub(crate) fn parse_in_full(text: &str) -> Result<Vec<Tree>, SyntaxError> {
    let mut documents = Vec::new();
    Builder::new(text, 0, false).run(&mut |tree| documents.push(tree))?;
    Ok(documents)
}

/// One quoted string that starts at `base` in its source.
pub(super) fn quoted(text: &str, base: usize) -> Option<Tree> {
    let mut found = None;
    Builder::new(text, base, false)
        .run(&mut |tree| found = Some(tree))
        .ok()
        .and(found)
}

pub(super) fn is_null(plain: &str) -> bool {
    matches!(plain, "" | "~" | "null" | "Null" | "NULL")
}

/// The documents in a string of another document, with spans in that one's source.
pub(crate) fn nested(source: &str, scalar: &Scalar) -> Vec<Tree> {
    let alignment = scalar.alignment(source);
    // kubeadm leaves out the last line break of some, and the short cut needs it.
    let documents =
        simple_yaml::parse(&format!("{}\n", scalar.text), 0).filter(|_| !scalar.text.contains('|'));
    let mut documents = documents
        .or_else(|| parse(&scalar.text).ok())
        .unwrap_or_default();
    documents.retain(|document| document.scalar().is_none());
    for document in &mut documents {
        document.each_scalar_mut(&mut |inner| inner.span = alignment.span(inner.span.range()));
    }
    documents
}

/// Hands `keep` each document, and each item of a list of objects, and holds on to nothing else.
/// What came before an error is still returned.
pub(crate) fn objects<T: Send>(
    text: &str,
    keep: impl Fn(Tree) -> Option<T> + Sync,
) -> (Vec<T>, Option<SyntaxError>) {
    let read_piece = |piece: &pieces::Piece| {
        let mut kept = Vec::new();
        stream(
            &text[piece.range.clone()],
            piece.range.start,
            piece.is_items,
            &mut |tree| kept.extend(keep(tree)),
        )
        .ok()
        .map(|()| kept)
    };
    // A piece may fail only because it was cut off from an anchor, so a failure is judged on the whole text.
    if let Some(pieces) = pieces::split(text)
        && let Some(kept) = pieces
            .par_iter()
            .map(read_piece)
            .collect::<Option<Vec<_>>>()
    {
        return (kept.into_iter().flatten().collect(), None);
    }
    let mut kept = Vec::new();
    let error = stream(text, 0, false, &mut |tree| kept.extend(keep(tree))).err();
    (kept, error)
}

/// `is_items` says that the text is a run of a list's items.
fn stream(
    text: &str,
    base: usize,
    is_items: bool,
    emit: &mut dyn FnMut(Tree),
) -> Result<(), SyntaxError> {
    let Some(documents) = simple_yaml::parse(text, base) else {
        return Builder {
            is_items,
            ..Builder::new(text, base, true)
        }
        .run(emit);
    };
    for mut document in documents {
        if let Some(Tree::List(items)) = if is_items {
            Some(&mut document)
        } else {
            document.get_mut("items")
        } {
            items
                .drain(..)
                .filter(|item| !item.is_null())
                .for_each(&mut *emit);
        }
        if !is_items {
            emit(document);
        }
    }
    Ok(())
}

/// A list or map whose end has not come yet.
struct Open {
    /// Where its children start on the builder's stack. A map's alternate between key and value.
    first: usize,
    anchor: usize,
    weight_before: usize,
    is_map: bool,
    /// Its children are handed on one by one.
    is_streamed: bool,
}

struct Builder<'a> {
    text: &'a str,
    base: usize,
    streams: bool,
    /// The text is a run of a list's items, so its top-level sequence is streamed.
    is_items: bool,
    open: Vec<Open>,
    stack: Vec<Tree>,
    /// Each anchor's value, weight and depth.
    anchors: HashMap<usize, (Tree, usize, usize)>,
    weight: usize,
    /// The weight of all copies made for anchors and aliases, which is never given back.
    copied: usize,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str, base: usize, streams: bool) -> Self {
        let (open, stack, anchors) = Default::default();
        Self {
            text,
            base,
            streams,
            is_items: false,
            open,
            stack,
            anchors,
            weight: 0,
            copied: 0,
        }
    }

    fn run(mut self, emit: &mut dyn FnMut(Tree)) -> Result<(), SyntaxError> {
        let mut options = Options::default();
        // Kubernetes reads YAML with libyaml's rules, which are laxer about indentation.
        options.strict_indentation = false;
        for event in Parser::new_from_str_with_options(self.text, options) {
            let (event, span) = event.map_err(|error| {
                let offset = error.marker().byte_offset().unwrap_or(0);
                SyntaxError::new(self.base + offset, without_quotes(&error.info()))
            })?;
            let range = span.byte_range().unwrap_or_default();
            let at = self.base + range.start;
            let (tree, anchor, weight_before) = match event {
                Event::Scalar {
                    value,
                    style,
                    anchor_id,
                    ..
                } => {
                    let weight_before = self.weight;
                    self.weight += 1 + value.len() / 64;
                    let is_plain = matches!(style, ScalarStyle::Plain { .. });
                    let tree = if is_plain && is_null(&value) {
                        Tree::Null
                    } else {
                        let is_quoted = matches!(
                            style,
                            ScalarStyle::SingleQuoted { .. } | ScalarStyle::DoubleQuoted { .. }
                        );
                        let quote = usize::from(is_quoted && range.len() >= 2);
                        let span = Span::new(at + quote, self.base + range.end - quote);
                        Tree::Scalar(Scalar {
                            text: value.as_ref().into(),
                            span,
                        })
                    };
                    (tree, anchor_id, weight_before)
                }
                Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                    if self.open.len() >= MAX_DEPTH {
                        return Err(SyntaxError::too_deep(at, MAX_DEPTH));
                    }
                    let is_map = matches!(event, Event::MappingStart { .. });
                    let is_streamed = !is_map && anchor_id == 0 && self.is_at_items();
                    let (first, weight_before) = (self.stack.len(), self.weight);
                    self.open.push(Open {
                        first,
                        anchor: anchor_id,
                        weight_before,
                        is_map,
                        is_streamed,
                    });
                    self.weight += 1;
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let Some(open) = self.open.pop() else {
                        continue;
                    };
                    let children = self.stack.drain(open.first..);
                    let tree = if open.is_map {
                        map(children, at)?
                    } else {
                        Tree::List(children.collect())
                    };
                    (tree, open.anchor, open.weight_before)
                }
                Event::Alias { anchor_id, .. } => {
                    let (tree, weight, depth) = self.anchors.get(&anchor_id).ok_or_else(|| {
                        SyntaxError::new(at, "an alias refers to the value that contains it")
                    })?;
                    if self.open.len() + depth > MAX_DEPTH {
                        return Err(SyntaxError::too_deep(at, MAX_DEPTH));
                    }
                    self.copied += weight;
                    self.weight += weight;
                    self.check_weight(at)?;
                    (tree.clone(), 0, self.weight - weight)
                }
                _ => continue,
            };
            self.check_weight(at)?;
            if anchor != 0 {
                self.copied += self.weight - weight_before;
                self.anchors.insert(
                    anchor,
                    (tree.clone(), self.weight - weight_before, depth(&tree)),
                );
            }
            if self.open.last().is_some_and(|open| !open.is_streamed) {
                self.stack.push(tree);
            } else {
                self.weight = weight_before;
                let is_emptied_list =
                    self.is_items && self.open.is_empty() && matches!(tree, Tree::List(_));
                if !tree.is_null() && !is_emptied_list {
                    emit(tree);
                }
            }
        }
        Ok(())
    }

    /// Whether a sequence that starts now holds a list's items.
    fn is_at_items(&self) -> bool {
        match &self.open[..] {
            [] => self.is_items,
            [top] if self.streams && top.is_map => {
                self.stack.len() % 2 == 1
                    && self.stack.last().is_some_and(|key| key.text() == "items")
            }
            _ => false,
        }
    }

    fn check_weight(&self, at: usize) -> Result<(), SyntaxError> {
        // In proportion to the text, or many small documents could each come just under a fixed limit.
        if self.copied > (MAX_WEIGHT / 2).min(10_000 + 4 * self.text.len()) {
            Err(SyntaxError::limit(at, "its aliases expand past the limit"))
        } else if self.weight > MAX_WEIGHT {
            Err(SyntaxError::limit(
                at,
                format!("one object holds more than the limit of {MAX_WEIGHT} values"),
            ))
        } else {
            Ok(())
        }
    }
}

fn depth(tree: &Tree) -> usize {
    let below = tree
        .items()
        .iter()
        .chain(tree.entries().iter().map(|(_, value)| value));
    1 + below.map(depth).max().unwrap_or(0)
}

/// `children` alternate between key and value.
fn map(mut children: impl ExactSizeIterator<Item = Tree>, at: usize) -> Result<Tree, SyntaxError> {
    let (mut entries, mut merged) = (Vec::with_capacity(children.len() / 2), Vec::new());
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        match key {
            Tree::Scalar(key) if key.text == "<<" => match value {
                Tree::List(maps) => merged.extend(maps),
                map => merged.push(map),
            },
            Tree::Scalar(key) => entries.push((key, value)),
            Tree::Null => entries.push((Scalar::unplaced("null"), value)),
            _ => return Err(SyntaxError::new(at, "a list or map is used as a key")),
        }
    }
    Ok(distinct(entries, merged))
}

/// Builds a map as Kubernetes reads one: the last of two equal keys wins, and a merged key yields to a written one.
pub(super) fn distinct(mut entries: Vec<(Scalar, Tree)>, merged: Vec<Tree>) -> Tree {
    // kubectl sorts keys, which proves them distinct at no cost.
    if !merged.is_empty() || !entries.is_sorted_by(|a, b| a.0.text < b.0.text) {
        let mut seen = HashSet::default();
        entries.reverse();
        entries.retain(|(key, _)| seen.insert(key.text.clone()));
        entries.reverse();
        for other in merged {
            let Tree::Map(other) = other else { continue };
            entries.extend(
                other
                    .into_iter()
                    .filter(|(key, _)| seen.insert(key.text.clone())),
            );
        }
    }
    Tree::Map(entries)
}

/// The parser's message, up to where it would quote the input.
fn without_quotes(message: &str) -> String {
    let mut plain = String::new();
    for (index, part) in message.split(['\'', '`', '"']).enumerate() {
        match (index % 2, part.chars().all(|c| c.is_ascii_punctuation())) {
            (0, _) => plain.push_str(part),
            (_, true) => plain.push_str(&format!("'{part}'")),
            (_, false) => plain.push('…'),
        }
    }
    plain
}
