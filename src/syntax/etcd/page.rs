//! The two kinds of bbolt page that hold keys: a branch, which points to other pages, and a leaf, which holds values.
//!
//! A page is a header, a table of elements of one size, and then the keys and values that the elements point to.
//! Numbers are little-endian. Every accessor returns `None` for what lies outside the page.

const HEADER_SIZE: usize = 16;
const ELEMENT_SIZE: usize = 16;

/// Offsets in a page's header.
const ID_AT: usize = 0;
const FLAGS_AT: usize = 8;
const COUNT_AT: usize = 10;
const OVERFLOW_AT: usize = 12;

const BRANCH: u16 = 1;
const LEAF: u16 = 2;

pub(super) struct BoltPage {
    /// Where it was read from, for the report of any damage.
    pub(super) id: u64,
    pub(super) bytes: Vec<u8>,
}

pub(super) struct Element<'a> {
    pub(super) key: &'a [u8],
    pub(super) payload: Payload<'a>,
}

pub(super) enum Payload<'a> {
    /// The id of the page whose first key is this element's.
    Child(u64),
    Value(&'a [u8]),
}

impl BoltPage {
    /// The id that its header gives, which differs from [`Self::id`] once the page has been reused.
    pub(super) fn stored_id(&self) -> Option<u64> {
        u64_at(&self.bytes, ID_AT)
    }

    /// How many of the following pages of the file are part of this one.
    pub(super) fn overflow(&self) -> Option<u32> {
        u32_at(&self.bytes, OVERFLOW_AT)
    }

    pub(super) fn is_leaf(&self) -> bool {
        u16_at(&self.bytes, FLAGS_AT) == Some(LEAF)
    }

    /// `None` unless all are in order, and together no larger than the page, as overlapping ones could be.
    pub(super) fn elements(&self) -> Option<Vec<Element<'_>>> {
        if !matches!(u16_at(&self.bytes, FLAGS_AT)?, BRANCH | LEAF) {
            return None;
        }
        let mut elements = Vec::new();
        let mut bytes_used = 0;
        for index in 0..self.count()? {
            let element = self.element(index)?;
            bytes_used += element.key.len();
            if let Payload::Value(value) = element.payload {
                bytes_used += value.len();
            }
            elements.push(element);
        }
        let is_in_order = elements.is_sorted_by(|a, b| a.key < b.key);
        (is_in_order && bytes_used <= self.bytes.len()).then_some(elements)
    }

    /// Its first and its last key.
    pub(super) fn key_range(&self) -> Option<(&[u8], &[u8])> {
        let last = self.count()?.checked_sub(1)?;
        Some((self.element(0)?.key, self.element(last)?.key))
    }

    fn count(&self) -> Option<usize> {
        u16_at(&self.bytes, COUNT_AT).map(usize::from)
    }

    fn element(&self, index: usize) -> Option<Element<'_>> {
        // An element gives its key's position as an offset from the element itself.
        let from_element = self.bytes.get(HEADER_SIZE + index * ELEMENT_SIZE..)?;
        match u16_at(&self.bytes, FLAGS_AT)? {
            BRANCH => branch_element(from_element),
            LEAF => leaf_element(from_element),
            _ => None,
        }
    }
}

fn branch_element(bytes: &[u8]) -> Option<Element<'_>> {
    let key_offset = u32_at(bytes, 0)? as usize;
    let key_length = u32_at(bytes, 4)? as usize;
    Some(Element {
        key: bytes.get(key_offset..)?.get(..key_length)?,
        payload: Payload::Child(u64_at(bytes, 8)?),
    })
}

fn leaf_element(bytes: &[u8]) -> Option<Element<'_>> {
    let key_offset = u32_at(bytes, 4)? as usize;
    let key_length = u32_at(bytes, 8)? as usize;
    let value_length = u32_at(bytes, 12)? as usize;
    let (key, rest) = bytes.get(key_offset..)?.split_at_checked(key_length)?;
    Some(Element {
        key,
        payload: Payload::Value(rest.get(..value_length)?),
    })
}

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

pub(super) fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

pub(super) fn u64_at(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}
