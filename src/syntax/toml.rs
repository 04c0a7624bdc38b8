//! TOML that people write for kdoctor: rules, layouts and configuration.
//!
//! These are read into structs and not into a tree. Since a person wrote the file, an error has its place, and a
//! misspelt word comes with the nearest one that is known.

use serde::de::DeserializeOwned;

use super::SyntaxError;

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, SyntaxError> {
    toml::from_str(text).map_err(|error: toml::de::Error| {
        let offset = error.span().map_or(0, |span| span.start);
        let message = error.message().trim();
        let reworded = with_suggestion(message);
        SyntaxError::new(offset, reworded.as_deref().unwrap_or(message))
    })
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`", whose list can fill a screen. `None` for any other
/// message.
fn with_suggestion(message: &str) -> Option<String> {
    let (what, rest) = match message.strip_prefix("unknown field ") {
        Some(rest) => ("key", rest),
        None => ("value", message.strip_prefix("unknown variant ")?),
    };
    // Every second part lies between backticks: first the unknown word, then the known ones.
    let mut words = rest.split('`').skip(1).step_by(2);
    let word = words.next()?;
    Some(unknown(what, word, words))
}

/// Says that a word is unknown, and names the nearest one that is known.
pub(crate) fn unknown<'a>(
    what: &str,
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    let lower_case = word.to_lowercase();
    let likeness = |other: &str| strsim::jaro_winkler(&lower_case, other);
    let nearest = known
        .into_iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest {
        Some(nearest) => format!("unknown {what} `{word}`; did you mean `{nearest}`?"),
        None => format!("unknown {what} `{word}`"),
    }
}
