//! Runs a rule's examples: each becomes a bundle in memory, and goes through a whole scan.

use base64::Engine;

use super::{Config, Options, examine};
use crate::address::parse_ip;
use crate::input::{Inputs, Interface};
use crate::rules::{Catalogue, Example, Rule};

/// Why each of the rule's examples fails, after its number.
pub(crate) fn failures(rule: &Rule, catalogue: &Catalogue) -> Vec<(usize, String)> {
    (1..)
        .zip(&rule.examples)
        .filter_map(|(number, example)| Some((number, run(rule, example, catalogue).err()?)))
        .collect()
}

fn run(rule: &Rule, example: &Example, catalogue: &Catalogue) -> Result<(), String> {
    let texts = example
        .files
        .iter()
        .map(|(path, text)| (path, text.clone()));
    let certificates = example
        .certificates
        .iter()
        .map(|(path, names)| (path, certificate(names)));
    let mut files: Vec<(String, Vec<u8>)> = Vec::new();
    for (path, text) in texts.chain(certificates) {
        let path = path.trim_start_matches('/');
        let is_beside =
            path.starts_with("exports/") || matches!(path, "bundle.json" | "ip-addr.json");
        files.push((
            if is_beside {
                path.into()
            } else {
                format!("root/{path}")
            },
            text.into_bytes(),
        ));
    }
    if files.iter().any(|(path, _)| path.starts_with("root/"))
        && !example.files.contains_key("bundle.json")
    {
        files.push(("bundle.json".into(), b"{}".into()));
    }
    let options = Options {
        addresses: example
            .addresses
            .iter()
            .map(|text| Interface::parse(text))
            .collect::<Result<_, _>>()?,
        moves: example
            .moves
            .iter()
            .map(|text| text.parse())
            .collect::<Result<_, _>>()?,
        hostname: example.hostname.clone(),
        ..Options::default()
    };
    let audit = examine(
        Inputs::in_memory("example", files),
        &options,
        catalogue,
        &Config::default(),
    )?;
    if let Some(unread) = audit.unread.iter().find(|unread| unread.needed) {
        return Err(format!("{}: {}", unread.path, unread.reason));
    }
    let found = audit
        .findings()
        .filter(|(_, finding)| finding.rule.id == rule.id)
        .map(|(_, finding)| finding.state)
        .min();
    let name = |state: Option<crate::rules::State>| state.map_or("quiet", |state| state.name());
    let expected = example.expect.state();
    if found == expected {
        Ok(())
    } else {
        Err(format!(
            "expected {}, found {}",
            name(expected),
            name(found)
        ))
    }
}

/// An unsigned certificate. A scan checks no signature, so an example needs no key.
fn certificate(names: &[String]) -> String {
    fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
        let body = parts.concat();
        let [high, low] = (body.len() as u16).to_be_bytes();
        [
            &if body.len() < 128 {
                vec![tag, low]
            } else {
                vec![tag, 0x82, high, low]
            },
            &body[..],
        ]
        .concat()
    }
    let sequence = |parts: &[&[u8]]| der(0x30, parts);
    let common_name = names
        .iter()
        .find_map(|name| name.strip_prefix("CN="))
        .unwrap_or("example");
    let subject = sequence(&[&der(
        0x31,
        &[&sequence(&[
            b"\x06\x03\x55\x04\x03",
            &der(0x0c, &[common_name.as_bytes()]),
        ])],
    )]);
    let alternative = |name: &String| match parse_ip(name) {
        Some(std::net::IpAddr::V4(ip)) => der(0x87, &[&ip.octets()]),
        Some(std::net::IpAddr::V6(ip)) => der(0x87, &[&ip.octets()]),
        None => der(0x82, &[name.as_bytes()]),
    };
    let alternatives: Vec<u8> = names
        .iter()
        .filter(|name| !name.starts_with("CN="))
        .flat_map(alternative)
        .collect();
    let extension = sequence(&[
        b"\x06\x03\x55\x1d\x11",
        &der(0x04, &[&sequence(&[&alternatives])]),
    ]);
    let (algorithm, no_bits, time) = (
        sequence(&[b"\x06\x03\x2b\x65\x70"]),
        b"\x03\x01\x00",
        der(0x17, &[b"200101000000Z"]),
    );
    let version_and_serial = b"\xa0\x03\x02\x01\x02\x02\x01\x01";
    let (validity, key, extensions) = (
        sequence(&[&time, &time]),
        sequence(&[&algorithm, no_bits]),
        der(0xa3, &[&sequence(&[&extension])]),
    );
    let body = sequence(&[
        version_and_serial,
        &algorithm,
        &subject,
        &validity,
        &subject,
        &key,
        &extensions,
    ]);
    let encoded =
        base64::engine::general_purpose::STANDARD.encode(sequence(&[&body, &algorithm, no_bits]));
    format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n")
}
