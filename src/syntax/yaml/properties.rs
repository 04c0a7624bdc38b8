//! Seeded property tests of the YAML tree, with serde_yaml as the oracle.

use std::net::IpAddr;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::address::{addresses_in, parse_ip};
use crate::syntax::{Tree, TreePath, yaml};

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

/// Whether each address that the path leads to is what its span cuts out of the text.
fn spans_hold(text: &str, path: &str) -> bool {
    let mut holds = true;
    TreePath::parse(path).unwrap().select(
        &yaml::parse(text).unwrap()[0],
        text,
        &mut |scalar, _| {
            for mention in addresses_in(&scalar.text) {
                let span = scalar.alignment(text).span(mention.range);
                holds &= text.get(span.range()).and_then(parse_ip) == mention.host.ip();
            }
        },
    );
    holds
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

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
        let padded = items.iter().map(|item| json!({"item": item, "padding": "x".repeat(9000)}));
        for text in spellings(&json!({"apiVersion": "v1", "items": padded.collect::<Vec<_>>(), "kind": "List"})) {
            let (found, error) = yaml::objects(&text, |tree| (!tree.get("padding").is_null()).then_some(tree));
            prop_assert_eq!(error, None);
            let whole = yaml::parse(&text).unwrap();
            // The two parsers differ on whether a block's span takes in its last line break.
            let starts = |mut tree: Tree| {
                tree.each_scalar_mut(&mut |scalar| scalar.span.end = 0);
                tree
            };
            prop_assert_eq!(starts(Tree::List(found)), starts(whole[0].get("items").clone()));
        }
    }
}
