//! Terraform and OpenTofu.
//!
//! `trees` gives a file's literal values the same tree as YAML has, so that their keys label them. `machines` then runs
//! each module as far as its files allow, since only a resource says for certain that an address is a machine's.

mod evaluate;
mod functions;
mod machines;
mod value;

use hcl_edit::Span as _;
use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{Block, Body, Structure};

pub(super) use self::machines::declare_machines;
use crate::input::{Source, Unread, UnreadCause};
use crate::read::has_extension;
use crate::syntax::{Scalar, Tree};

/// The parser calls itself for each bracket and each operator, and a thread's stack is small.
const DEEPEST: usize = 40;
const MOST_OPERATORS_ON_A_LINE: usize = 200;

pub(crate) fn is_one(source: &Source) -> bool {
    has_extension(&source.local, &["tf", "tofu", "tfvars"])
}

/// What to report of a file that the parser refuses.
pub(crate) fn fault(source: &Source) -> Option<Unread> {
    let error = parse(&source.text).err()??;
    // Terraform itself takes the last of two keys in a map.
    let (cause, reason) = if error.message().contains("redefined object key") {
        (
            UnreadCause::Undecoded,
            "has a key twice, so it was searched as text",
        )
    } else {
        (
            UnreadCause::Malformed,
            "does not parse, so it was searched as text",
        )
    };
    Some(Unread {
        line: Some(error.location().line() as u32),
        ..Unread::new(&*source.path, cause, reason, false)
    })
}

/// There is no error of the parser's if the text is beyond the limits, and may be sound.
fn parse(text: &str) -> Result<Body, Option<hcl_edit::parser::Error>> {
    let (mut depth, mut operators) = (0usize, 0);
    for byte in text.bytes() {
        match byte {
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' => depth = depth.saturating_sub(1),
            b'!' | b'?' | b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'<' | b'>' | b'=' => {
                operators += 1
            }
            b'\n' | b',' => operators = 0,
            _ => {}
        }
        if depth > DEEPEST || operators > MOST_OPERATORS_ON_A_LINE {
            return Err(None);
        }
    }
    hcl_edit::parser::parse_body(text).map_err(Some)
}

/// One for each block, and one for the attributes at the top. There are none if the text does not parse.
pub(super) fn trees(text: &str) -> Vec<Tree> {
    let Ok(body) = parse(text) else {
        return Vec::new();
    };
    let (mut trees, mut attributes) = (Vec::new(), Vec::new());
    for structure in body.iter() {
        let entry = entry_of(structure, text);
        if structure.is_block() {
            trees.push(Tree::Map(vec![entry]));
        } else {
            attributes.push(entry);
        }
    }
    trees.push(Tree::Map(attributes));
    trees
}

/// Whether it is the tree of a block that uses addresses, whatever its keys are called.
pub(super) fn is_resource(tree: &Tree) -> bool {
    ["resource", "data", "provider", "output"]
        .iter()
        .any(|word| !tree.get(word).entries().is_empty())
}

fn entry_of(structure: &Structure, text: &str) -> (Scalar, Tree) {
    let (key, tree) = match structure {
        Structure::Attribute(attribute) => {
            (attribute.key.as_str(), tree_of(&attribute.value, text))
        }
        Structure::Block(block) => (block.ident.as_str(), tree_of_block(block, text)),
    };
    (Scalar::unplaced(key), tree)
}

fn tree_of_block(block: &Block, text: &str) -> Tree {
    let entries = block.body.iter().map(|structure| entry_of(structure, text));
    let mut tree = Tree::Map(entries.collect());
    for label in block.labels.iter().rev() {
        tree = Tree::map([(label.as_str(), tree)]);
    }
    tree
}

fn tree_of(expression: &Expression, text: &str) -> Tree {
    let list = |parts: &mut dyn Iterator<Item = &Expression>| {
        Tree::List(parts.map(|part| tree_of(part, text)).collect())
    };
    match expression {
        Expression::Array(items) => list(&mut items.iter()),
        Expression::FuncCall(call) => list(&mut call.args.iter()),
        Expression::Conditional(choice) => {
            list(&mut [&choice.true_expr, &choice.false_expr].into_iter())
        }
        Expression::ForExpr(each) => {
            list(&mut [&each.intro.collection_expr, &each.value_expr].into_iter())
        }
        Expression::Parenthesis(inner) => tree_of(inner.inner(), text),
        Expression::Object(entries) => {
            let mut map = Vec::new();
            for (key, value) in entries.iter() {
                let key = match key {
                    ObjectKey::Ident(name) => Scalar::unplaced(name.as_str()),
                    ObjectKey::Expression(key) => as_written(key, text),
                };
                map.push((key, tree_of(value.expr(), text)));
            }
            Tree::Map(map)
        }
        _ => Tree::Scalar(as_written(expression, text)),
    }
}

/// Without its quotes.
fn as_written(expression: &Expression, text: &str) -> Scalar {
    let span = expression.span().unwrap_or_default();
    let written = text.get(span.clone()).unwrap_or("");
    match written
        .strip_prefix('"')
        .and_then(|inner| inner.strip_suffix('"'))
    {
        Some(inner) => Scalar::at(span.start + 1, inner),
        None => Scalar::at(span.start, written),
    }
}
