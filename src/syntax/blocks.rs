//! Files of keywords and braces in keepalived's format, where a statement ends with its line.
//!
//! A keyword may repeat, so a block becomes a map from each keyword to a list of what followed it: the words on the
//! rest of its line, or a block. The words before a block's brace are its `arguments`, and lines that start with an
//! address are listed under `addresses`. So `instance a { peers { 10.0.0.1 } }` is read as:
//!
//! ```yaml
//! instance:
//!   - arguments: [a]
//!     peers:
//!       - arguments: []
//!         addresses: [10.0.0.1]
//! ```

use std::mem;

use compact_str::CompactString;
use indexmap::IndexMap;

use super::braces::{BraceDialect, OpenBraces};
use super::{Scalar, SyntaxError, Tree, lines};
use crate::address::has_address;

const DIALECT: BraceDialect = BraceDialect {
    punctuation: &['{', '}'],
    quotes: &['"'],
    comment_marks: &['#', '!'],
    comment_ends_word: true,
};

pub(crate) fn parse(text: &str) -> Result<Tree, SyntaxError> {
    let mut block = KeywordBlock::default();
    let mut outer_blocks = OpenBraces::new();
    // The words that are not yet known to be a statement or the header of a block.
    let mut words: Vec<Scalar> = Vec::new();
    for (offset, line) in lines(text) {
        let mut tokens = DIALECT.tokens(offset, line).peekable();
        // A block's brace may stand on the line after its keyword, so only this line shows what the last one was.
        if tokens.peek().is_some_and(|token| token.text != "{") {
            block.add_statement(mem::take(&mut words));
        }
        for token in tokens {
            match token.text.as_str() {
                "{" => {
                    let inner = KeywordBlock::with_header(mem::take(&mut words));
                    outer_blocks.open(&token, mem::replace(&mut block, inner))?;
                }
                "}" => {
                    block.add_statement(mem::take(&mut words));
                    let inner = mem::replace(&mut block, outer_blocks.close(&token)?);
                    block.add(inner.keyword.clone(), [inner.into_tree()]);
                }
                _ => words.push(token),
            }
        }
    }
    outer_blocks.finish(text)?;
    block.add_statement(words);
    Ok(block.into_tree())
}

#[derive(Default)]
struct KeywordBlock {
    /// Empty for the file as a whole, and for a brace with no word before it.
    keyword: Scalar,
    /// Each keyword as it first stands in the block, with all that followed it.
    entries: IndexMap<CompactString, (Scalar, Vec<Tree>)>,
}

impl KeywordBlock {
    fn with_header(words: Vec<Scalar>) -> Self {
        let mut block = Self::default();
        let mut words = words.into_iter();
        if let Some(keyword) = words.next() {
            block.keyword = keyword;
        }
        block.add(Scalar::unplaced("arguments"), words.map(Tree::Scalar));
        block
    }

    fn add(&mut self, keyword: Scalar, values: impl IntoIterator<Item = Tree>) {
        let entry = self.entries.entry(keyword.text.clone());
        let (_, known_values) = entry.or_insert((keyword, Vec::new()));
        known_values.extend(values);
    }

    fn add_statement(&mut self, words: Vec<Scalar>) {
        let mut words = words.into_iter();
        let Some(first) = words.next() else {
            return;
        };
        if has_address(&first.text) {
            self.add(Scalar::unplaced("addresses"), [Tree::Scalar(first)]);
        } else {
            self.add(first, words.map(Tree::Scalar));
        }
    }

    fn into_tree(self) -> Tree {
        let entries = self.entries.into_values();
        Tree::Map(
            entries
                .map(|(keyword, values)| (keyword, Tree::List(values)))
                .collect(),
        )
    }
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
        assert!(!parse("a {").unwrap_err().is_limit());
        assert!(!parse("}").unwrap_err().is_limit());
        assert!(parse(&"{".repeat(1000)).unwrap_err().is_limit());
    }
}
