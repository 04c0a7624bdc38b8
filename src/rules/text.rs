//! A rule's message, risk or fix: one string, or a table with a string for each case.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};

use strum::VariantArray;

use super::Case;
use crate::syntax::toml::unknown;

/// One text, or one for each case: `broken`, `fragile`, `harmless`, and `stale` for a stale value that is not broken.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "TextSchema")]
pub(crate) struct Text(Box<[(Case, String)]>);

#[derive(JsonSchema)]
#[schemars(untagged, rename = "Text")]
#[expect(dead_code, reason = "it only gives the schema")]
enum TextSchema {
    Always(String),
    ByCase(BTreeMap<String, String>),
}

impl Text {
    /// The text for the first of the cases that has one, or the one that always holds.
    pub(super) fn get(&self, cases: &[Case]) -> Option<&str> {
        let mut wanted = cases.iter().chain(&[Case::Usual]);
        wanted.find_map(|case| self.exactly(*case))
    }

    pub(super) fn exactly(&self, wanted: Case) -> Option<&str> {
        let (_, text) = self.all().find(|(case, _)| *case == wanted)?;
        Some(text)
    }

    /// Like [`Self::get`], but any text is better than none.
    pub(super) fn best(&self, cases: &[Case]) -> &str {
        let any = self.all().next().map_or("", |(_, text)| text);
        self.get(cases).unwrap_or(any)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (Case, &str)> {
        self.0.iter().map(|(case, text)| (*case, text.as_str()))
    }
}

// An untagged enum would be shorter, but serde then says only that no variant fits, and not which key is wrong.
impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor)
    }
}

struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Text;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string, or a table of strings by state")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Text, E> {
        Ok(Text(Box::new([(Case::Usual, text.into())])))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Text, A::Error> {
        let mut texts = Vec::new();
        while let Some((CaseKey(case), text)) = entries.next_entry()? {
            texts.push((case, text));
        }
        texts.sort();
        Ok(Text(texts.into()))
    }
}

/// A case as a key. It is read by hand so that a mistake says "unknown case", where serde would say "variant".
struct CaseKey(Case);

impl<'de> Deserialize<'de> for CaseKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let mut cases = Case::VARIANTS.iter().filter(|case| **case != Case::Usual);
        let names = cases.clone().map(|case| case.name());
        match cases.find(|case| case.name() == name) {
            Some(case) => Ok(Self(*case)),
            None => Err(D::Error::custom(unknown("case", &name, names))),
        }
    }
}
