//! `kdoctor explain`.

use std::io::Read;

use super::Outcome;
use super::inputs::RuleFolders;
use super::output::print;
use crate::report::reference;
use crate::rules::{Catalogue, Examples};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A rule's id, an error line from a log, or - to read a log from stdin
    #[arg(
        required = true,
        allow_hyphen_values = true,
        value_name = "RULE|ERROR TEXT"
    )]
    words: Vec<String>,
    #[command(flatten)]
    rules: RuleFolders,
}

pub(super) fn run(arguments: &Arguments) -> Result<Outcome, String> {
    // An error may start with a dash, so the parser leaves a flag that follows the text among the words.
    let (words, folders) = match &arguments.words[..] {
        [words @ .., flag, folder] if flag == "--rules" => (words, &[folder.into()][..]),
        words => (words, &arguments.rules.folders[..]),
    };
    let catalogue = Catalogue::load(folders, Examples::Skipped)?;
    let mut text = words.join(" ");
    if text == "-" {
        let mut bytes = Vec::new();
        std::io::stdin()
            .take(16 << 20)
            .read_to_end(&mut bytes)
            .map_err(|error| format!("cannot read stdin: {error}"))?;
        text = String::from_utf8_lossy(&bytes).into_owned();
    }
    let found = catalogue
        .rule(text.trim())
        .map_or_else(|| catalogue.explaining(&text), |rule| vec![rule]);
    let is_id = text.len() < 64
        && text.contains('-')
        && text
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    match &found[..] {
        [first, others @ ..] => print(&reference::explain(first, others)).map(|()| Outcome::Clean),
        [] if is_id => Err(catalogue.unknown(&text)),
        // The text is not repeated, since a pasted line may hold a token.
        [] => {
            Err("no rule knows this error; `kdoctor scan` on the node shows whether an address or a name is its cause"
                .into())
        }
    }
}
