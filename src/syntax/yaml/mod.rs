//! YAML and JSON, read into a [`Tree`] as Kubernetes would read them.
//!
//! There are two ways in. `fast` reads the plain style that programs write, and gives up at anything else. `general`
//! reads all of YAML, enforces the limits and words every error. Each function here tries the first and falls back on
//! the second, so a caller never sees which one answered. A dump is first cut into `sections`, and a large export into
//! `pieces`, which are read in parallel.

mod fast;
mod fast_block;
mod fast_json;
mod fast_scalars;
mod general;
mod pieces;
#[cfg(test)]
mod properties;
mod sections;
mod values;

use rayon::prelude::*;

use self::general::Streaming;
use self::pieces::TextPiece;
use self::sections::{DumpSection, ListHead};
use super::{Scalar, SyntaxError, Tree};

/// Every document of a text.
pub(crate) fn parse(text: &str) -> Result<Vec<Tree>, SyntaxError> {
    match fast::parse(text, 0) {
        Some(documents) => Ok(documents),
        None => parse_in_full(text),
    }
}

/// [`parse`] with the general parser alone, so that the fuzzer can compare the two.
pub(crate) fn parse_in_full(text: &str) -> Result<Vec<Tree>, SyntaxError> {
    let mut documents = Vec::new();
    general::parse(text, 0, Streaming::Off, &mut |tree| documents.push(tree))?;
    Ok(documents)
}

/// The maps and lists in a string of another document, such as a kubeconfig in a ConfigMap. Their spans point into
/// `source`, the text of that other document.
///
/// Most strings are not YAML, so one that does not parse holds no documents and is no error. A caller that knows that
/// a string must be YAML gets the error from [`parse`].
pub(crate) fn nested(source: &str, scalar: &Scalar) -> Vec<Tree> {
    let Ok(mut documents) = parse_unterminated(&scalar.text) else {
        return Vec::new();
    };
    documents.retain(|document| document.scalar().is_none());
    let alignment = scalar.alignment(source);
    for document in &mut documents {
        document.each_scalar_mut(&mut |inner| inner.span = alignment.span(inner.span.range()));
    }
    documents
}

/// Nested YAML often lacks its last line break, which the fast reader needs. Adding one changes nothing, unless the
/// text ends in a `|` block, whose value would gain it.
fn parse_unterminated(text: &str) -> Result<Vec<Tree>, SyntaxError> {
    if !text.contains('|')
        && let Some(documents) = fast::parse(&format!("{text}\n"), 0)
    {
        return Ok(documents);
    }
    parse(text)
}

/// Hands `keep` each document, and each object in a document's `items` or in an array, and returns what it kept.
///
/// Nothing else is held, so an export of any size is read in little memory. All that could be read is returned with
/// the first error.
pub(crate) fn objects<T: Send>(
    text: &str,
    keep: impl Fn(Tree) -> Option<T> + Sync,
) -> (Vec<T>, Option<SyntaxError>) {
    let by_section: Vec<_> = sections::split(text)
        .into_par_iter()
        .map(|section| objects_of_section(text, section, &keep))
        .collect();
    let mut by_section = by_section.into_iter();
    let (mut kept, mut first_error) = by_section.next().unwrap_or_default();
    for (more, error) in by_section {
        kept.extend(more);
        first_error = first_error.or(error);
    }
    (kept, first_error)
}

fn objects_of_section<T: Send>(
    source: &str,
    section: DumpSection,
    keep: &(impl Fn(Tree) -> Option<T> + Sync),
) -> (Vec<T>, Option<SyntaxError>) {
    let read = |piece: TextPiece| {
        let mut kept = Vec::new();
        let base = section.range.start + piece.range.start;
        let text = &source[base..base + piece.range.len()];
        let outcome = stream(text, base, piece.is_items, &mut |tree| {
            unwrap(tree, section.head, &mut |object| kept.extend(keep(object)));
        });
        (kept, outcome.err())
    };
    // A piece may fail only because it was cut off from an anchor that it uses, so an error counts only when the whole
    // section has it.
    if let Some(pieces) = pieces::split(&source[section.range.clone()]) {
        let by_piece: Vec<_> = pieces.into_par_iter().map(read).collect();
        if by_piece.iter().all(|(_, error)| error.is_none()) {
            let kept = by_piece.into_iter().flat_map(|(kept, _)| kept);
            return (kept.collect(), section.error);
        }
    }
    let (kept, error) = read(TextPiece::documents(0..section.range.len()));
    (kept, section.error.or(error))
}

/// Hands `emit` a value of a section, or the objects in it if it is an array of them or a list within a list.
fn unwrap(mut tree: Tree, head: ListHead, emit: &mut dyn FnMut(Tree)) {
    if tree.items().first().is_some_and(is_object) {
        emit_items(&mut tree, &mut |item| unwrap(item, head, emit));
        return;
    }
    if is_object(&tree) && !tree.get("items").items().is_empty() {
        let mut items = tree.remove("items");
        let inner = ListHead::new(tree.get("kind").text(), tree.get("apiVersion").text());
        emit_items(&mut items, &mut |item| unwrap(item, inner, emit));
    }
    head.give_type(&mut tree);
    emit(tree);
}

fn is_object(tree: &Tree) -> bool {
    !tree.get("kind").is_null() && !tree.get("apiVersion").is_null()
}

/// Hands `emit` the objects of a text that starts at `base` in its source. With `is_items`, the text is a run of a
/// list's items and not whole documents.
fn stream(
    text: &str,
    base: usize,
    is_items: bool,
    emit: &mut dyn FnMut(Tree),
) -> Result<(), SyntaxError> {
    let Some(documents) = fast::parse(text, base) else {
        let streaming = if is_items {
            Streaming::TopLevelList
        } else {
            Streaming::ItemsKey
        };
        return general::parse(text, base, streaming, emit);
    };
    for mut document in documents {
        if is_items {
            emit_items(&mut document, emit);
            continue;
        }
        if let Some(items) = document.get_mut("items") {
            emit_items(items, emit);
        }
        emit(document);
    }
    Ok(())
}

/// Moves the items out of a list, which is left empty.
fn emit_items(list: &mut Tree, emit: &mut dyn FnMut(Tree)) {
    let Tree::List(items) = list else {
        return;
    };
    for item in items.drain(..) {
        if !item.is_null() {
            emit(item);
        }
    }
}
