//! Files of keywords and braces, as keepalived reads them.
//!
//! A block is a map from each keyword to the list of its occurrences: the rest of the line, or a block whose
//! `arguments` are the words before its brace. Lines that start with an address are listed under `addresses`.

use foldhash::HashMap;

use super::{Scalar, SyntaxError, Tree, lines};
use crate::address::has_address;

const MAX_DEPTH: usize = 64;

#[derive(Default)]
struct Block {
    keyword: Scalar,
    entries: Vec<(Scalar, Vec<Tree>)>,
    positions: HashMap<compact_str::CompactString, usize>,
}

impl Block {
    fn add(&mut self, keyword: Scalar, values: impl IntoIterator<Item = Tree>) {
        let position = *self
            .positions
            .entry(keyword.text.clone())
            .or_insert(self.entries.len());
        if position == self.entries.len() {
            self.entries.push((keyword, Vec::new()));
        }
        self.entries[position].1.extend(values);
    }

    fn add_line(&mut self, words: Vec<Scalar>) {
        let mut words = words.into_iter();
        match words.next() {
            Some(first) if has_address(&first.text) => {
                self.add(Scalar::unplaced("addresses"), [Tree::Scalar(first)])
            }
            Some(keyword) => self.add(keyword, words.map(Tree::Scalar)),
            None => {}
        }
    }

    fn into_tree(self) -> Tree {
        Tree::Map(
            self.entries
                .into_iter()
                .map(|(keyword, values)| (keyword, Tree::List(values)))
                .collect(),
        )
    }
}

pub(crate) fn parse(text: &str) -> Result<Tree, SyntaxError> {
    let (mut block, mut outer) = (Block::default(), Vec::new());
    let mut words: Vec<Scalar> = Vec::new();
    for (offset, line) in lines(text) {
        let tokens = tokens(offset, line);
        // A block's brace may stand on the line after its keyword.
        if tokens.first().is_some_and(|token| token.text != "{") {
            block.add_line(std::mem::take(&mut words));
        }
        for token in tokens {
            let error = |reason| SyntaxError::new(token.span.start as usize, reason);
            match &*token.text {
                "{" if outer.len() >= MAX_DEPTH => {
                    return Err(SyntaxError::too_deep(token.span.start as usize, MAX_DEPTH));
                }
                "{" => {
                    let mut header = std::mem::take(&mut words).into_iter();
                    let mut inner = Block {
                        keyword: header.next().unwrap_or_default(),
                        ..Block::default()
                    };
                    inner.add(Scalar::unplaced("arguments"), header.map(Tree::Scalar));
                    outer.push(std::mem::replace(&mut block, inner));
                }
                "}" => {
                    block.add_line(std::mem::take(&mut words));
                    let parent = outer.pop().ok_or_else(|| error("a `}` closes nothing"))?;
                    let inner = std::mem::replace(&mut block, parent);
                    block.add(inner.keyword.clone(), [inner.into_tree()]);
                }
                _ => words.push(token),
            }
        }
    }
    block.add_line(words);
    if outer.is_empty() {
        Ok(block.into_tree())
    } else {
        Err(SyntaxError::new(text.len(), "a `{` is never closed"))
    }
}

/// A line's words and braces, up to a comment. A quoted string and a `${NAME}` keep their braces.
fn tokens(offset: usize, line: &str) -> Vec<Scalar> {
    let (mut tokens, mut rest) = (Vec::new(), line.trim_start());
    while let Some(first) = rest
        .chars()
        .next()
        .filter(|first| !matches!(first, '#' | '!'))
    {
        let word = rest.split(char::is_whitespace).next().unwrap_or(rest);
        let length = match first {
            '{' | '}' => 1,
            '"' => rest[1..].find('"').map_or(rest.len(), |end| end + 2),
            _ => {
                let mut ends = word.match_indices(['{', '}', '#', '!']).map(|(at, _)| at);
                ends.next()
                    .filter(|at| !word[..*at].ends_with('$'))
                    .unwrap_or(word.len())
            }
        };
        tokens.push(Scalar::at(
            offset + line.len() - rest.len(),
            &rest[..length],
        ));
        rest = rest[length..].trim_start();
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::TreePath;

    fn select(text: &str, path: &str) -> Vec<String> {
        let mut found = Vec::new();
        let path = TreePath::parse(path).unwrap();
        path.select(&parse(text).unwrap(), text, &mut |scalar, _| {
            found.push(text[scalar.span.range()].to_owned())
        });
        found
    }

    #[test]
    fn reads_repeated_blocks_in_any_style() {
        let text = "! one\nvrrp a { ips { 10.0.0.1/24 dev eth0 } }\nvrrp b\n{\n  notify \"a }\" ${X}\n  ips{\n\
                    # 10.0.0.9\n    fd00::2\n  }\n}\n";
        assert_eq!(
            select(text, "vrrp[].ips[].addresses"),
            ["10.0.0.1/24", "fd00::2"]
        );
        assert_eq!(select(text, "vrrp[].arguments"), ["a", "b"]);
    }

    #[test]
    fn unbalanced_braces_are_errors() {
        assert!(parse("a {").is_err() && parse("}").is_err() && parse(&"{".repeat(1000)).is_err());
    }
}
