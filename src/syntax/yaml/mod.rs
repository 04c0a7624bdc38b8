//! YAML and JSON, read into a [`Tree`] as Kubernetes would read them.
//!
//! There are two ways in. `fast` reads the plain style that programs write, and gives up at anything else. `general`
//! reads all of YAML, enforces the limits and words every error. Each function here tries the first and falls back on
//! the second, so a caller never sees which one answered. A large export is also cut into `pieces`, which are read in
//! parallel.

mod fast;
mod fast_block;
mod fast_json;
mod fast_scalars;
mod general;
mod pieces;
#[cfg(test)]
mod properties;
mod values;

use rayon::prelude::*;

use self::general::Streaming;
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

/// Hands `keep` each document, and each object in a document's `items`, and returns what it kept.
///
/// Nothing else is held, so an export of any size is read in little memory. What came before an error is returned
/// with it.
pub(crate) fn objects<T: Send>(
    text: &str,
    keep: impl Fn(Tree) -> Option<T> + Sync,
) -> (Vec<T>, Option<SyntaxError>) {
    if let Some(kept) = objects_in_parallel(text, &keep) {
        return (kept, None);
    }
    let mut kept = Vec::new();
    let outcome = stream(text, 0, false, &mut |tree| kept.extend(keep(tree)));
    (kept, outcome.err())
}

/// `None` if the text cannot be cut, or a piece does not parse. A piece may fail only because it was cut off from an
/// anchor that it uses, so an error counts only when the whole text has it.
fn objects_in_parallel<T: Send>(
    text: &str,
    keep: &(impl Fn(Tree) -> Option<T> + Sync),
) -> Option<Vec<T>> {
    let kept_by_piece: Result<Vec<Vec<T>>, SyntaxError> = pieces::split(text)?
        .into_par_iter()
        .map(|piece| {
            let base = piece.range.start;
            let mut kept = Vec::new();
            stream(&text[piece.range], base, piece.is_items, &mut |tree| {
                kept.extend(keep(tree));
            })?;
            Ok(kept)
        })
        .collect();
    Some(kept_by_piece.ok()?.into_iter().flatten().collect())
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
