//! A file's bytes, the text that the parsers see in them, and changes to both.

use std::ops::Range;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Text that takes the place of a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Splice {
    pub(crate) range: Range<usize>,
    pub(crate) text: String,
}

impl Splice {
    pub(super) fn new(range: Range<usize>, text: impl Into<String>) -> Self {
        Self {
            range,
            text: text.into(),
        }
    }

    pub(super) fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::new(at..at, text)
    }
}

#[derive(Clone)]
pub(crate) struct Editor {
    has_byte_order_mark: bool,
    /// Without that mark.
    bytes: Vec<u8>,
    /// As long as `bytes`, so that an offset means the same in both.
    text: String,
}

impl Editor {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        let unmarked = bytes.strip_prefix(BYTE_ORDER_MARK);
        Self::of(unmarked.unwrap_or(bytes).to_vec(), unmarked.is_some())
    }

    fn of(bytes: Vec<u8>, has_byte_order_mark: bool) -> Self {
        // A comment in Latin-1 must come through as it is, so the parsers get a question mark for each such byte.
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            text.push_str(&"?".repeat(chunk.invalid().len()));
        }
        if !text.contains('\n') {
            text = text.replace('\r', "\n");
        }
        Self {
            has_byte_order_mark,
            bytes,
            text,
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        if self.has_byte_order_mark {
            [BYTE_ORDER_MARK, &self.bytes].concat()
        } else {
            self.bytes
        }
    }

    /// What a new line is to end with.
    pub(super) fn line_end(&self) -> &'static str {
        if self.text.contains("\r\n") {
            "\r\n"
        } else if self.bytes.contains(&b'\r') {
            "\r"
        } else {
            "\n"
        }
    }

    /// The splices are in order, and do not overlap.
    pub(super) fn spliced(&self, splices: &[Splice]) -> Self {
        let (mut bytes, mut copied_to) = (Vec::with_capacity(self.bytes.len()), 0);
        for splice in splices {
            bytes.extend(&self.bytes[copied_to..splice.range.start]);
            bytes.extend(splice.text.bytes());
            copied_to = splice.range.end;
        }
        bytes.extend(&self.bytes[copied_to..]);
        Self::of(bytes, self.has_byte_order_mark)
    }
}
