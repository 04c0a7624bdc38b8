//! Just enough protobuf to pick numbers, strings and messages out of a message by field number.

#[derive(Clone, Copy, Default)]
pub(super) struct Message<'a>(&'a [u8]);

impl<'a> Message<'a> {
    /// `None` unless the bytes are a whole number of fields.
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut rest = bytes;
        while !rest.is_empty() {
            field(&mut rest)?;
        }
        Some(Self(bytes))
    }

    pub(super) fn repeated(self, number: u64) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = self.0;
        std::iter::from_fn(move || field(&mut rest))
            .filter(move |(found, _)| *found == number)
            .map(|(_, bytes)| bytes)
    }

    /// Empty if the field is not there, as protobuf defines it.
    pub(super) fn bytes(self, number: u64) -> &'a [u8] {
        self.repeated(number).next().unwrap_or_default()
    }

    pub(super) fn number(self, number: u64) -> u64 {
        varint(&mut self.bytes(number)).unwrap_or(0)
    }

    pub(super) fn text(self, number: u64) -> String {
        String::from_utf8_lossy(self.bytes(number)).into_owned()
    }

    pub(super) fn message(self, number: u64) -> Self {
        Self(self.bytes(number))
    }

    pub(super) fn messages(self, number: u64) -> impl Iterator<Item = Self> {
        self.repeated(number).map(Self)
    }
}

/// Takes the next field off the front: its number, and its bytes.
fn field<'a>(rest: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    const VARINT: u64 = 0;
    const FIXED_64: u64 = 1;
    const WITH_LENGTH: u64 = 2;
    const FIXED_32: u64 = 5;
    const MAX_VARINT_LENGTH: usize = 10;

    let tag = varint(rest)?;
    let (number, wire_type) = (tag >> 3, tag & 7);
    if number == 0 {
        return None;
    }
    let length = match wire_type {
        VARINT => {
            rest.iter()
                .take(MAX_VARINT_LENGTH)
                .position(|byte| *byte < 0x80)?
                + 1
        }
        FIXED_64 => 8,
        WITH_LENGTH => usize::try_from(varint(rest)?).ok()?,
        FIXED_32 => 4,
        _ => return None,
    };
    Some((number, rest.split_off(..length)?))
}

/// Takes a number off the front. Each byte gives seven bits, and its top bit says that another follows.
fn varint(rest: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *rest.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

pub(super) mod encode {
    fn varint(value: u64) -> Vec<u8> {
        if value < 0x80 {
            vec![value as u8]
        } else {
            [vec![value as u8 | 0x80], varint(value >> 7)].concat()
        }
    }

    pub(crate) fn number(field: u64, value: u64) -> Vec<u8> {
        [varint(field << 3), varint(value)].concat()
    }

    pub(crate) fn bytes(field: u64, value: &[u8]) -> Vec<u8> {
        [
            varint(field << 3 | 2),
            varint(value.len() as u64),
            value.to_vec(),
        ]
        .concat()
    }
}
