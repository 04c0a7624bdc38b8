//! Splits a line of a file with `keyword { … }` blocks into words and punctuation.
//!
//! `blocks` and the nginx parser both read such files. They differ only in which characters quote, end a statement or
//! start a comment, and a [`BraceDialect`] says that. The errors for unbalanced braces are shared too.

use super::{Scalar, SyntaxError};

const MAX_DEPTH: usize = 64;

pub(super) struct BraceDialect {
    /// Each is a token of its own, even with no space around it.
    pub(super) punctuation: &'static [char],
    pub(super) quotes: &'static [char],
    /// Each starts a comment that runs to the end of the line.
    pub(super) comment_marks: &'static [char],
    /// Whether `a#b` is the word `a` and a comment, and not one word.
    pub(super) comment_ends_word: bool,
}

impl BraceDialect {
    /// The tokens of a line that starts at `offset`, up to a comment. A quoted string is one token, with its quotes.
    pub(super) fn tokens(&self, offset: usize, line: &str) -> impl Iterator<Item = Scalar> {
        let mut rest = line;
        std::iter::from_fn(move || {
            rest = rest.trim_start();
            let start = offset + line.len() - rest.len();
            let (token, after) = rest.split_at(self.token_length(rest)?);
            rest = after;
            Some(Scalar::at(start, token))
        })
    }

    /// The length of the token that `text` starts with. `None` at a comment or the end of the line.
    fn token_length(&self, text: &str) -> Option<usize> {
        let first = text.chars().next()?;
        if self.comment_marks.contains(&first) {
            None
        } else if self.punctuation.contains(&first) {
            Some(1)
        } else if self.quotes.contains(&first) {
            match text[1..].find(first) {
                Some(content_length) => Some(content_length + 2),
                None => Some(text.len()),
            }
        } else {
            Some(self.word_length(text))
        }
    }

    /// The braces of a variable, as in `${NAME}`, are part of the word.
    fn word_length(&self, text: &str) -> usize {
        let mut is_in_variable = false;
        for (at, character) in text.char_indices() {
            if character == '{' && text[..at].ends_with('$') {
                is_in_variable = true;
            } else if character == '}' && is_in_variable {
                is_in_variable = false;
            } else if self.ends_word(character) {
                return at;
            }
        }
        text.len()
    }

    fn ends_word(&self, character: char) -> bool {
        character.is_whitespace()
            || self.punctuation.contains(&character)
            || (self.comment_ends_word && self.comment_marks.contains(&character))
    }
}

/// What a parser remembers of each block that is open, the innermost last. It checks that braces balance.
pub(super) struct OpenBraces<T>(Vec<T>);

impl<T> OpenBraces<T> {
    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) fn open(&mut self, brace: &Scalar, remembered: T) -> Result<(), SyntaxError> {
        if self.0.len() >= MAX_DEPTH {
            return Err(SyntaxError::too_deep(brace.span.start as usize, MAX_DEPTH));
        }
        self.0.push(remembered);
        Ok(())
    }

    /// Returns what was remembered at the matching `{`.
    pub(super) fn close(&mut self, brace: &Scalar) -> Result<T, SyntaxError> {
        self.0
            .pop()
            .ok_or_else(|| SyntaxError::new(brace.span.start as usize, "a `}` closes nothing"))
    }

    pub(super) fn innermost(&self) -> Option<&T> {
        self.0.last()
    }

    /// Checks that no block is open at the end of `text`.
    pub(super) fn finish(self, text: &str) -> Result<(), SyntaxError> {
        if self.0.is_empty() {
            Ok(())
        } else {
            Err(SyntaxError::new(text.len(), "a `{` is never closed"))
        }
    }
}
