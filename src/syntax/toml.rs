//! TOML that people write for kdoctor: rules and configuration. A mistake is reported with its line.

use serde::de::DeserializeOwned;

use super::SyntaxError;

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, SyntaxError> {
    toml::from_str(text).map_err(|error: toml::de::Error| {
        let message = error.message().trim();
        SyntaxError::new(
            error.span().map_or(0, |span| span.start),
            unknown_word(message).unwrap_or(message.into()),
        )
    })
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`".
fn unknown_word(message: &str) -> Option<String> {
    let what = if message.starts_with("unknown field") {
        "key"
    } else {
        "value"
    };
    let mut quoted = message
        .strip_prefix("unknown ")?
        .split('`')
        .skip(1)
        .step_by(2);
    Some(unknown(what, quoted.next()?, quoted))
}

/// Says that a word is unknown, and names the nearest one that is known.
pub(crate) fn unknown<'a>(
    what: &str,
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    let nearest = known
        .into_iter()
        .max_by(|a, b| strsim::jaro_winkler(word, a).total_cmp(&strsim::jaro_winkler(word, b)));
    match nearest {
        Some(nearest) => format!("unknown {what} `{word}`; did you mean `{nearest}`?"),
        None => format!("unknown {what} `{word}`"),
    }
}
