//! What must hold for any input, however damaged: no panic, no span outside its text, and nothing unprintable.
//!
//! Each public function is one target of the fuzzer in `fuzz/`. An input that once broke a target is kept in
//! `testdata/fuzz/`, and a test runs every target on it.

use std::sync::{Arc, LazyLock};

use serde::de::IgnoredAny;

use crate::address::{addresses_in, hosts_in, parse_ip};
use crate::audit::{Audit, Config, Options, examine};
use crate::bundle::BundleFilter;
use crate::explain::{Knowledge, troubles_in};
use crate::input::{Content, Inputs, NodeInput, Span, decode};
use crate::next_step::{Invocation, next_step};
use crate::read::{ReadFile, Reading, read_machine};
use crate::report::human::{self, HumanOptions};
use crate::report::{diagnosis, gitlab, json, markdown, prometheus, sarif};
use crate::rules::{Catalogue, Examples, Rule};
use crate::syntax::mask::Mask;
use crate::syntax::{
    Scalar, Tree, TreePath, blocks, env, etcd, hosts, inventory, proxy, secrets, toml, unit, words,
    x509, yaml,
};

static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| Catalogue::load(&[], Examples::Skipped).expect("the built-in rules load"));

/// Every parser of text.
pub fn text(bytes: &[u8]) {
    let Ok(text) = decode(bytes.to_vec()) else {
        return;
    };
    check_address_search(&text);
    check_flags(&text);
    check_yaml_parsers_agree(&text);
    for tree in trees_in_every_format(&text) {
        check_spans(&tree, &text);
    }
    assert_eq!(secrets::redact(&text).lines().count(), text.lines().count());
    assert!(Mask::new(&text).into_text().lines().count() == text.lines().count());
    // These may give any answer, as long as they give one.
    let _ = toml::parse::<IgnoredAny>(&text);
    let _ = x509::certificates(&text);
    let _ = x509::key_ids(&text);
    let _ = x509::token_key_id(bytes);
}

fn check_address_search(text: &str) {
    for mention in addresses_in(text) {
        assert_eq!(parse_ip(&text[mention.range]), mention.host.ip());
    }
    for mention in hosts_in(text) {
        assert!(text.get(mention.range).is_some());
    }
}

fn check_flags(text: &str) {
    let command = words::split(text, &Scalar::at(0, text));
    let texts: Vec<&str> = command.iter().map(|word| word.text.as_str()).collect();
    for flag in words::flags(&texts) {
        assert!(texts[flag.word].get(flag.value).is_some());
    }
}

/// Spans are left out, as the two parsers differ on whether a block takes in its last line break.
fn check_yaml_parsers_agree(text: &str) {
    assert_eq!(
        yaml::parse(text).map(without_spans),
        yaml::parse_in_full(text).map(without_spans)
    );
}

fn without_spans(mut documents: Vec<Tree>) -> Vec<Tree> {
    for document in &mut documents {
        document.each_scalar_mut(&mut |scalar| scalar.span = Span::default());
    }
    documents
}

/// A parser that rejects the text adds no tree.
fn trees_in_every_format(text: &str) -> Vec<Tree> {
    let (mut trees, _error) = yaml::objects(text, Some);
    trees.push(env::parse(text));
    trees.push(unit::parse(text));
    trees.push(hosts::parse(text));
    trees.push(proxy::haproxy(text));
    trees.push(Tree::list(words::split(text, &Scalar::at(0, text))));
    trees.extend(proxy::nginx(text));
    trees.extend(blocks::parse(text));
    trees.push(inventory::parse(text));
    trees
}

/// Every address that a path finds must map to a span in the text. The text's first line is tried as a path too, so
/// that the fuzzer can write paths.
fn check_spans(tree: &Tree, text: &str) {
    for path in ["", "*.*.*"].into_iter().chain(text.lines().next()) {
        let Ok(path) = TreePath::parse(path) else {
            continue;
        };
        path.select(tree, text, &mut |scalar, _label| {
            let alignment = scalar.alignment(text);
            for mention in addresses_in(&scalar.text) {
                let span = alignment.span(mention.range);
                assert!(span.start <= span.end && span.end as usize <= text.len());
            }
        });
    }
}

/// Every parser of binary data: etcd's database, snapshot and log, a certificate, and an archive. Each may give any
/// answer, as long as it gives one.
pub fn binary(bytes: &[u8]) {
    let content = Content::Memory(Arc::from(bytes));
    let named = [("0-0.wal".to_owned(), content.clone())];
    let _ = etcd::read(&content, &CATALOGUE.wanted(), Default::default());
    let _ = etcd::Membership::read(&[], &named);
    let _ = etcd::Membership::read(&named, &named);
    etcd::is_decodable(bytes);
    let _ = x509::Certificate::from_der(bytes, Span::default());
    let _ = Inputs::archive(content);
}

/// `kdoctor explain`, on an error line or a log.
pub fn explain(bytes: &[u8]) {
    static KNOWLEDGE: LazyLock<Knowledge> = LazyLock::new(|| Knowledge::load(&CATALOGUE));
    let text = String::from_utf8_lossy(bytes);
    let troubles = troubles_in(&text, &KNOWLEDGE);
    if !troubles.is_empty() {
        assert_printable(&diagnosis::render(&troubles, text.lines().count(), None));
    }
}

/// Returns the text without its styles.
fn assert_printable(styled: &str) -> String {
    let plain = anstream::adapter::strip_str(styled).to_string();
    assert!(!plain.contains(|c: char| c.is_control() && c != '\n'));
    plain
}

/// A whole scan and its reports. The input is a bundle: each file is a form feed, its path, a line break and its text.
pub fn scan(bytes: &[u8]) {
    const FORM_FEED: u8 = 0x0c;
    let files = bytes
        .split(|byte| *byte == FORM_FEED)
        .filter_map(path_and_content);
    let inputs = Inputs::in_memory("node", files);
    for node in &inputs.nodes {
        check_bundle(node);
    }
    // To refuse an input is a sound answer, and leaves no report to check.
    if let Ok(audit) = examine(inputs, &Options::default(), &CATALOGUE, &Config::default()) {
        // The length of the input gives the fuzzer a way to choose.
        let is_verbose = bytes.len().is_multiple_of(2);
        check_reports(&audit, is_verbose);
    }
}

/// Cutting a file down for a bundle moves no line.
fn check_bundle(node: &NodeInput) {
    let reading = Reading {
        layouts: &CATALOGUE.layouts,
        wanted: &CATALOGUE.wanted(),
        etcd: true,
        keeps_files: true,
        excluded: Default::default(),
        progress: Default::default(),
    };
    let (machine, contents, _unread) = read_machine(node, &reading);
    let of_rules = CATALOGUE.rules.iter().flat_map(Rule::all_selectors);
    let needs = BundleFilter::new(&CATALOGUE.layouts, of_rules, &contents);
    for file in &machine.files {
        if let ReadFile::Text(file) = file {
            assert_eq!(
                needs.text_of(file).lines().count(),
                file.source.text.lines().count()
            );
        }
    }
}

/// `None` for a path that an archive could not hold either.
fn path_and_content(file: &[u8]) -> Option<(String, Vec<u8>)> {
    let line_end = memchr::memchr(b'\n', file)?;
    let path = str::from_utf8(&file[..line_end]).ok()?;
    if path.len() >= 200 || path.contains("..") {
        return None;
    }
    Some((path.to_owned(), file[line_end + 1..].to_vec()))
}

fn check_reports(audit: &Audit, is_verbose: bool) {
    let next_step = next_step(audit, &Invocation::default());
    let options = HumanOptions {
        is_verbose,
        next_step: next_step.as_deref(),
        config: None,
    };
    let plain = assert_printable(&human::render(audit, &options));
    assert!(is_verbose || plain.lines().count() <= human::line_limit(audit));

    let mut written = Vec::new();
    json::write(&mut written, audit).expect("the JSON report is written");
    serde_json::from_slice::<IgnoredAny>(&written).expect("the JSON report parses");

    let mut written = Vec::new();
    markdown::write(&mut written, audit, next_step.as_deref(), is_verbose)
        .expect("the Markdown report is written");
    check_markdown(&String::from_utf8_lossy(&written));

    let mut written = Vec::new();
    prometheus::write(&mut written, audit).expect("the metrics are written");
    for line in String::from_utf8_lossy(&written).lines() {
        let has_count = line
            .rsplit(' ')
            .next()
            .is_some_and(|value| value.parse::<usize>().is_ok());
        assert!(line.starts_with("# ") || (line.starts_with("kdoctor_") && has_count));
    }

    let mut nowhere = std::io::sink();
    sarif::write(&mut nowhere, audit, &CATALOGUE, "").expect("the SARIF report is written");
    gitlab::write(&mut nowhere, audit, "").expect("the GitLab report is written");
}

/// Scanned text neither ends a diagram's label nor opens a block of code.
fn check_markdown(report: &str) {
    assert!(!report.contains(|c: char| c.is_control() && c != '\n'));
    let mut is_in_diagram = false;
    for line in report.lines() {
        if line.starts_with("```") {
            assert_eq!(line, if is_in_diagram { "```" } else { "```mermaid" });
            is_in_diagram = !is_in_diagram;
        } else if is_in_diagram {
            assert!(matches!(line.matches('"').count(), 0 | 2));
        }
    }
    assert!(!is_in_diagram);
}

#[test]
fn the_kept_inputs_hold() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/fuzz");
    let files: Vec<_> = std::fs::read_dir(folder).unwrap().collect();
    assert!(!files.is_empty());
    for file in files {
        let input = std::fs::read(file.unwrap().path()).unwrap();
        text(&input);
        binary(&input);
        scan(&input);
        explain(&input);
    }
}
