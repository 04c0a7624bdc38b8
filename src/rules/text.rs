//! A rule's message, risk or fix.

use std::collections::BTreeMap;
use std::fmt;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};

/// One text, or one for each case: `broken`, `fragile`, `harmless`, and `stale` for a stale value that is not broken.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(with = "Written")]
pub(crate) struct Text(Box<[(CompactString, String)]>);

#[derive(JsonSchema)]
#[schemars(untagged, rename = "Text")]
#[expect(dead_code, reason = "it only gives the schema")]
enum Written {
    Always(String),
    ByCase(BTreeMap<String, String>),
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Text {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string, or a table of strings by state")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        Ok(Self(Box::new([(CompactString::default(), text.into())])))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut texts: Box<[_]> =
            std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>()?;
        texts.sort();
        Ok(Self(texts))
    }
}

impl Text {
    /// The text for the first of the cases that has one.
    pub(crate) fn get(&self, cases: &[&str]) -> Option<&str> {
        cases
            .iter()
            .chain(&[""])
            .find_map(|wanted| Some(self.all().find(|(case, _)| case == wanted)?.1))
    }

    /// Each text after its case, which is empty for one that always holds.
    pub(crate) fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(case, text)| (&**case, &**text))
    }

    /// The text for the first of the cases that has one, or else any.
    pub(crate) fn best(&self, cases: &[&str]) -> &str {
        self.get(cases)
            .or_else(|| Some(self.all().next()?.1))
            .unwrap_or_default()
    }
}
