//! An object of a large export, as it waits to be judged.
//!
//! No address can be judged before every input is read, and a tree takes several times the room of its text. So an object
//! that only rules will look at is held as the places of its keys and values, in about a tenth of that. It is a tree again
//! for as long as it is judged, and then only its findings remain.

use std::sync::Arc;

use super::document::Document;
use crate::input::{Source, Span};
use crate::syntax::{Scalar, Tree};

const NULL: i64 = 0;
const SCALAR: i64 = 1;
const LIST: i64 = 2;
const MAP: i64 = 3;
/// In place of a text's length: the text is what the source has at its place.
const AS_WRITTEN: i64 = -1;

#[derive(Clone, Debug)]
pub(crate) struct PackedObject {
    pub(crate) source: Arc<Source>,
    bytes: Box<[u8]>,
}

impl PackedObject {
    /// Only the tree is kept, so the object must say its own kind, and run no program.
    pub(crate) fn of(object: &Document) -> Self {
        let mut writer = Writer {
            text: &object.source.text,
            bytes: Vec::with_capacity(256),
            offset: 0,
        };
        writer.tree(&object.tree);
        Self {
            source: object.source.clone(),
            bytes: writer.bytes.as_slice().into(),
        }
    }

    pub(crate) fn unpack(&self) -> Document {
        let mut reader = Reader {
            text: &self.source.text,
            bytes: &self.bytes,
            offset: 0,
        };
        Document::new(&self.source, reader.tree(), "")
    }
}

struct Writer<'a> {
    text: &'a str,
    bytes: Vec<u8>,
    /// Where the last scalar started. The distance from there mostly fits into one byte.
    offset: i64,
}

impl Writer<'_> {
    fn number(&mut self, number: i64) {
        // Writing to memory cannot fail.
        leb128::write::signed(&mut self.bytes, number).ok();
    }

    fn tree(&mut self, tree: &Tree) {
        match tree {
            Tree::Null => self.number(NULL),
            Tree::Scalar(scalar) => {
                self.number(SCALAR);
                self.scalar(scalar);
            }
            Tree::List(items) => {
                self.number(LIST);
                self.number(items.len() as i64);
                items.iter().for_each(|item| self.tree(item));
            }
            Tree::Map(entries) => {
                self.number(MAP);
                self.number(entries.len() as i64);
                for (key, value) in entries {
                    self.scalar(key);
                    self.tree(value);
                }
            }
        }
    }

    fn scalar(&mut self, Scalar { text, span }: &Scalar) {
        let (start, end) = (i64::from(span.start), i64::from(span.end));
        self.number(start - self.offset);
        self.number(end - start);
        self.offset = start;
        if self.text.get(span.range()) == Some(text) {
            self.number(AS_WRITTEN);
        } else {
            self.number(text.len() as i64);
            self.bytes.extend(text.as_bytes());
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    bytes: &'a [u8],
    offset: i64,
}

impl Reader<'_> {
    fn number(&mut self) -> i64 {
        leb128::read::signed(&mut self.bytes).unwrap_or(NULL)
    }

    fn tree(&mut self) -> Tree {
        match self.number() {
            SCALAR => Tree::Scalar(self.scalar()),
            LIST => Tree::List((0..self.number()).map(|_| self.tree()).collect()),
            MAP => Tree::Map(
                (0..self.number())
                    .map(|_| (self.scalar(), self.tree()))
                    .collect(),
            ),
            _ => Tree::Null,
        }
    }

    fn scalar(&mut self) -> Scalar {
        self.offset += self.number();
        let span = Span::new(self.offset as usize, (self.offset + self.number()) as usize);
        let text = match self.number() {
            AS_WRITTEN => self.text[span.range()].into(),
            length => {
                let (text, rest) = self.bytes.split_at(length as usize);
                self.bytes = rest;
                String::from_utf8_lossy(text).into()
            }
        };
        Scalar { text, span }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::SourceForm;
    use crate::syntax::yaml;

    #[test]
    fn an_object_comes_back_with_every_text_and_place() {
        let text = "kind: Pod\nspec:\n  a: &x \"é\\n10.0.0.1\"\n  b: [*x, ~, {}, '']\n  c: |\n    one\n    two\n";
        let source = Source::new(String::new(), String::new(), SourceForm::Text, text.into());
        let object = Document::new(&source, yaml::parse(text).unwrap().remove(0), "");
        assert_eq!(PackedObject::of(&object).unpack().tree, object.tree);
    }
}
