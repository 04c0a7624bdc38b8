//! Writes the certificate for an example that gives only its names.
//!
//! It has neither a key nor a signature, since a scan checks neither. That keeps it the same at each run.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::address::parse_ip;

const COMMON_NAME_OID: &[u8] = b"\x06\x03\x55\x04\x03";
const ALTERNATIVE_NAMES_OID: &[u8] = b"\x06\x03\x55\x1d\x11";
const ED25519_OID: &[u8] = b"\x06\x03\x2b\x65\x70";
const VERSION_3_AND_SERIAL_1: &[u8] = b"\xa0\x03\x02\x01\x02\x02\x01\x01";
const NO_BITS: &[u8] = b"\x03\x01\x00";

/// The DER tags in use.
#[derive(Clone, Copy)]
enum DerTag {
    OctetString = 0x04,
    Utf8String = 0x0c,
    UtcTime = 0x17,
    Sequence = 0x30,
    Set = 0x31,
    DnsName = 0x82,
    IpAddress = 0x87,
    Extensions = 0xa3,
}

/// A certificate in PEM. A name that starts with `CN=` is its common name, and the others are its SANs.
pub(super) fn unsigned(names: &[String]) -> String {
    let mut common_name = "example";
    let mut sans = Vec::new();
    for name in names {
        match (name.strip_prefix("CN="), parse_ip(name)) {
            (Some(name), _) => common_name = name,
            (None, Some(IpAddr::V4(ip))) => sans.extend(der(DerTag::IpAddress, &ip.octets())),
            (None, Some(IpAddr::V6(ip))) => sans.extend(der(DerTag::IpAddress, &ip.octets())),
            (None, None) => sans.extend(der(DerTag::DnsName, name.as_bytes())),
        }
    }
    let common_name = sequence(&[
        COMMON_NAME_OID,
        &der(DerTag::Utf8String, common_name.as_bytes()),
    ]);
    let subject = sequence(&[&der(DerTag::Set, &common_name)]);
    let sans = sequence(&[
        ALTERNATIVE_NAMES_OID,
        &der(DerTag::OctetString, &sequence(&[&sans])),
    ]);
    let extensions = der(DerTag::Extensions, &sequence(&[&sans]));
    let algorithm = sequence(&[ED25519_OID]);
    let time = der(DerTag::UtcTime, b"200101000000Z");
    let validity = sequence(&[&time, &time]);
    let key = sequence(&[&algorithm, NO_BITS]);

    let body = sequence(&[
        VERSION_3_AND_SERIAL_1,
        &algorithm,
        &subject,
        &validity,
        &subject,
        &key,
        &extensions,
    ]);
    let encoded = STANDARD.encode(sequence(&[&body, &algorithm, NO_BITS]));
    format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n")
}

fn sequence(parts: &[&[u8]]) -> Vec<u8> {
    der(DerTag::Sequence, &parts.concat())
}

fn der(tag: DerTag, body: &[u8]) -> Vec<u8> {
    let mut bytes = vec![tag as u8];
    if body.len() < 0x80 {
        bytes.push(body.len() as u8);
    } else {
        // A longer length is written as the number of its bytes, with the top bit set, and then those bytes.
        let length: Vec<u8> = body
            .len()
            .to_be_bytes()
            .into_iter()
            .skip_while(|byte| *byte == 0)
            .collect();
        bytes.push(0x80 | length.len() as u8);
        bytes.extend(length);
    }
    bytes.extend(body);
    bytes
}
