//! What must hold for any input. The fuzzers in `fuzz/` call these, and so does a test, with the inputs in
//! `testdata/fuzz/`.

use std::sync::{Arc, LazyLock};

use crate::address::{addresses_in, hosts_in, parse_ip};
use crate::audit::{Config, Options, examine};
use crate::input::{Content, Inputs, decode};
use crate::report::{human, json, sarif};
use crate::rules::{Catalogue, Examples};
use crate::syntax::{
    Scalar, Tree, TreePath, env, etcd, hosts, proxy, secrets, unit, words, x509, yaml,
};

/// Every parser of text: no panic, and every address's span lies in the text.
pub fn text(bytes: &[u8]) {
    let Ok(text) = decode(bytes.to_vec()) else {
        return;
    };
    for mention in addresses_in(&text) {
        assert_eq!(parse_ip(&text[mention.range]), mention.host.ip());
    }
    assert!(
        hosts_in(&text)
            .into_iter()
            .all(|mention| text.get(mention.range).is_some())
    );
    let command = words::split(&text, &Scalar::at(0, &text));
    let texts: Vec<&str> = command.iter().map(|word| &*word.text).collect();
    assert!(
        words::flags(&texts)
            .into_iter()
            .all(|flag| texts[flag.word].get(flag.value).is_some())
    );

    let bare = |mut documents: Vec<Tree>| {
        documents
            .iter_mut()
            .for_each(|tree| tree.each_scalar_mut(&mut |scalar| scalar.span = Default::default()));
        documents
    };
    assert_eq!(
        yaml::parse(&text).map(bare),
        yaml::parse_in_full(&text).map(bare)
    );

    let mut trees = yaml::objects(&text, Some).0;
    trees.extend([
        env::parse(&text),
        unit::parse(&text),
        hosts::parse(&text),
        proxy::haproxy(&text),
        Tree::list(command),
    ]);
    trees.extend(proxy::nginx(&text));
    let paths = ["", "*.*.*", text.lines().next().unwrap_or_default()]
        .map(|path| TreePath::parse(path).unwrap_or_default());
    for (tree, path) in trees
        .iter()
        .flat_map(|tree| paths.iter().map(move |path| (tree, path)))
    {
        path.select(tree, &text, &mut |scalar, _| {
            let alignment = scalar.alignment(&text);
            for span in addresses_in(&scalar.text).map(|mention| alignment.span(mention.range)) {
                assert!(span.start <= span.end && span.end as usize <= text.len());
            }
        });
    }
    drop((
        x509::certificates(&text),
        x509::key_ids(&text),
        x509::token_key_id(bytes),
    ));
    assert_eq!(secrets::redact(&text).lines().count(), text.lines().count());
}

/// Every parser of binary data: etcd's database, snapshot and log, a certificate, and an archive.
pub fn binary(bytes: &[u8]) {
    let content = Content::Memory(Arc::from(bytes));
    let named = [("0-0.wal".to_owned(), content.clone())];
    drop((
        etcd::read(&content),
        etcd::Membership::read(&[], &named),
        etcd::Membership::read(&named, &named),
    ));
    drop((
        x509::Certificate::from_der(bytes, Default::default()),
        Inputs::archive(content),
    ));
}

/// A whole scan and its reports. The input is a bundle: each file is a form feed, its path, a line break and its text.
pub fn scan(bytes: &[u8]) {
    static CATALOGUE: LazyLock<Catalogue> =
        LazyLock::new(|| Catalogue::load(&[], Examples::Skipped).unwrap_or_default());
    let file = |part: &[u8]| {
        let (path, content) = part.split_at(part.iter().position(|byte| *byte == b'\n')?);
        let path = std::str::from_utf8(path)
            .ok()
            .filter(|path| path.len() < 200 && !path.contains(".."))?;
        Some((path.to_owned(), content[1..].to_vec()))
    };
    let inputs = Inputs::in_memory("node", bytes.split(|byte| *byte == 0x0c).filter_map(file));
    let Ok(audit) = examine(inputs, &Options::default(), &CATALOGUE, &Config::default()) else {
        return;
    };
    let report = human::render(
        &audit,
        &human::HumanOptions {
            is_verbose: bytes.len().is_multiple_of(2),
            arguments: "",
            config: None,
        },
    );
    assert!(
        !anstream::adapter::strip_str(&report)
            .to_string()
            .contains(|c: char| c.is_control() && c != '\n')
    );
    let mut out = Vec::new();
    assert!(
        json::write(&mut out, &audit).is_ok()
            && serde_json::from_slice::<serde::de::IgnoredAny>(&out).is_ok()
    );
    assert!(sarif::write(&mut std::io::sink(), &audit, &Catalogue::default(), "").is_ok());
}

#[test]
fn the_kept_inputs_hold() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/fuzz")).unwrap();
    let inputs: Vec<Vec<u8>> = files
        .map(|file| std::fs::read(file.unwrap().path()).unwrap())
        .collect();
    assert!(!inputs.is_empty());
    for input in inputs {
        [text, binary, scan].iter().for_each(|check| check(&input));
    }
}
