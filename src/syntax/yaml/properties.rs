//! Property tests of the YAML readers, with serde_yaml as the oracle.
//!
//! Each test makes up a value and writes it in four ways, which between them reach both fast readers and the general
//! parser.

use std::net::IpAddr;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::address::{addresses_in, parse_ip};
use crate::syntax::{Tree, TreePath, yaml};

/// A map with the one key `top`, and below it strings full of addresses and of characters that YAML must quote.
fn value() -> impl Strategy<Value = Value> {
    let word = prop_oneof![
        any::<IpAddr>().prop_map(|ip| ip.to_string()),
        "[a-zé😀\"'\\\\:#{}&*|>%@ \n\t-]{0,8}",
        Just("https://10.0.0.5:2379,https://[fd00::5]:2379".to_owned()),
    ];
    let leaf = prop_oneof![
        4 => prop::collection::vec(word, 0..6).prop_map(|words| json!(words.join(" "))),
        1 => any::<i32>().prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
    ];
    let nested = leaf.prop_recursive(4, 40, 5, |inner| {
        let map = prop::collection::btree_map("[a-h.]{1,4}", inner.clone(), 0..5)
            .prop_map(|entries| json!(entries));
        prop_oneof![
            prop::collection::vec(inner, 0..5).prop_map(Value::from),
            map
        ]
    });
    nested.prop_map(|value| json!({ "top": value }))
}

/// Block YAML with each kind of line ending, and JSON on one line and on many.
fn spellings(value: &Value) -> [String; 4] {
    let block = serde_yaml::to_string(value).unwrap();
    [
        block.replace('\n', "\r\n"),
        block,
        value.to_string(),
        format!("{value:#}"),
    ]
}

fn without_spans(mut tree: Tree) -> Tree {
    tree.each_scalar_mut(&mut |scalar| scalar.span = Default::default());
    tree
}

/// The two parsers differ on whether a block's span takes in its last line break.
fn without_span_ends(mut tree: Tree) -> Tree {
    tree.each_scalar_mut(&mut |scalar| scalar.span.end = 0);
    tree
}

/// A list whose items are each large enough to be a piece of their own.
fn large_list(items: &[Value]) -> Value {
    let padding = "x".repeat(9000);
    let items: Vec<Value> = items
        .iter()
        .map(|item| json!({"item": item, "padding": padding}))
        .collect();
    json!({"apiVersion": "v1", "items": items, "kind": "List"})
}

/// Whether each address that the path leads to is what its span cuts out of the text.
fn spans_hold(text: &str, path: &str) -> bool {
    let mut holds = true;
    let path = TreePath::parse(path).unwrap();
    let documents = yaml::parse(text).unwrap();
    path.select(&documents[0], text, &mut |scalar, _| {
        for mention in addresses_in(&scalar.text) {
            let span = scalar.alignment(text).span(mention.range);
            holds &= text.get(span.range()).and_then(parse_ip) == mention.host.ip();
        }
    });
    holds
}

proptest! {
    #![proptest_config(crate::seeded::config(256))]

    #[test]
    fn the_tree_agrees_with_serde_yaml(value in value()) {
        for text in spellings(&value) {
            let expected = Tree::from_json(&serde_yaml::from_str(&text).unwrap());
            prop_assert_eq!(without_spans(yaml::parse(&text).unwrap().remove(0)), expected, "{}", text);
        }
    }

    #[test]
    fn a_span_cuts_out_its_address_even_in_yaml_nested_in_a_string(value in value()) {
        for inner in spellings(&value) {
            prop_assert!(spans_hold(&inner, "top"), "{}", inner);
            for outer in spellings(&json!({ "data": inner })) {
                prop_assert!(spans_hold(&outer, "data.top"), "{}", outer);
            }
        }
    }

    #[test]
    fn a_list_read_in_pieces_has_the_items_of_the_whole(items in prop::collection::vec(value(), 1..4)) {
        for text in spellings(&large_list(&items)) {
            let (mut found, error) = yaml::objects(&text, Some);
            prop_assert_eq!(error, None);
            // The list's own keys are handed on too, and only its items have padding.
            found.retain(|tree| !tree.get("padding").is_null());
            let whole = yaml::parse(&text).unwrap()[0].get("items").clone();
            prop_assert_eq!(without_span_ends(Tree::List(found)), without_span_ends(whole));
        }
    }
}
