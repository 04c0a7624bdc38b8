//! Certificates and public keys, in PEM or DER. A private key beside them is skipped, never decoded.

use std::net::IpAddr;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};
use x509_cert::der::Decode;
use x509_cert::ext::pkix::{AuthorityKeyIdentifier, SubjectKeyIdentifier};
use x509_parser::certificate::X509CertificateParser;
use x509_parser::nom::Parser;
use x509_parser::oid_registry::{
    OID_X509_EXT_AUTHORITY_KEY_IDENTIFIER, OID_X509_EXT_SUBJECT_ALT_NAME,
    OID_X509_EXT_SUBJECT_KEY_IDENTIFIER,
};
use x509_parser::prelude::*;

use super::SyntaxError;
use crate::address::Host;
use crate::input::Span;

/// More than a TLS handshake can carry. A certificate with more is reported as damaged.
const MAX_NAMES: usize = 10_000;

const BEGIN: &str = "-----BEGIN ";

/// Tells one certificate from another.
pub(crate) type Thumbprint = [u8; 32];
pub(crate) type KeyId = Vec<u8>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Certificate {
    /// Its `BEGIN` line.
    pub(crate) span: Span,
    pub(crate) common_name: String,
    pub(crate) names: Vec<Host>,
    pub(crate) thumbprint: Thumbprint,
    /// When it starts and ends, in seconds since 1970.
    pub(crate) validity: Range<i64>,
    /// The ids of its own key and of the key that signed it. Either is optional.
    pub(crate) key_id: Option<KeyId>,
    pub(crate) issuer_key_id: Option<KeyId>,
}

impl Certificate {
    pub(crate) fn covers(&self, host: &Host) -> bool {
        self.names.iter().any(|name| name.is_san_for(host))
    }

    pub(crate) fn from_der(der: &[u8], span: Span) -> Option<Self> {
        let (_, parsed) = X509CertificateParser::new()
            .with_deep_parse_extensions(false)
            .parse(der)
            .ok()?;
        let mut names = Vec::new();
        let (mut key_id, mut issuer_key_id) = (None, None);
        for extension in parsed.extensions() {
            if extension.oid == OID_X509_EXT_SUBJECT_ALT_NAME {
                names.extend(hosts_in_sans(extension.value)?);
            } else if extension.oid == OID_X509_EXT_SUBJECT_KEY_IDENTIFIER {
                let id = SubjectKeyIdentifier::from_der(extension.value).ok();
                key_id = id.map(|id| id.0.into_bytes());
            } else if extension.oid == OID_X509_EXT_AUTHORITY_KEY_IDENTIFIER {
                let issuer = AuthorityKeyIdentifier::from_der(extension.value).ok();
                issuer_key_id = issuer.and_then(|issuer| Some(issuer.key_identifier?.into_bytes()));
            }
        }
        if names.len() > MAX_NAMES {
            return None;
        }
        let common_name = parsed
            .subject()
            .iter_common_name()
            .find_map(|name| name.as_str().ok())
            .unwrap_or_default()
            .into();
        Some(Self {
            span,
            common_name,
            names,
            thumbprint: Sha256::digest(der).into(),
            validity: parsed.validity().not_before.timestamp()
                ..parsed.validity().not_after.timestamp(),
            key_id,
            issuer_key_id,
        })
    }
}

/// The names and addresses in a SAN extension. `None` if it is damaged.
fn hosts_in_sans(extension: &[u8]) -> Option<Vec<Host>> {
    let (_, sans) = SubjectAlternativeName::from_der(extension).ok()?;
    let mut hosts = Vec::new();
    for name in sans.general_names {
        match name {
            GeneralName::DNSName(name) => hosts.push(Host::name(name.trim_end_matches('.'))),
            GeneralName::IPAddress(bytes) => hosts.push(Host::Ip(address_from(bytes)?)),
            _ => {}
        }
    }
    Some(hosts)
}

fn address_from(bytes: &[u8]) -> Option<IpAddr> {
    match <[u8; 4]>::try_from(bytes) {
        Ok(four) => Some(four.into()),
        Err(_) => Some(IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical()),
    }
}

/// A PEM block, however it is indented.
pub(crate) struct PemBlock<'a> {
    pub(crate) label: &'a str,
    pub(crate) begin: Span,
    pub(crate) body: &'a str,
    /// Whether its `END` line is there.
    pub(crate) is_whole: bool,
}

impl PemBlock<'_> {
    fn der(&self) -> Option<Vec<u8>> {
        if !self.is_whole {
            return None;
        }
        decode_base64(self.body)
    }
}

pub(crate) fn blocks(text: &str) -> impl Iterator<Item = PemBlock<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + text[at..].find(BEGIN)?;
        let (label, rest) = text[start + BEGIN.len()..].split_once("-----")?;
        let body = &rest[..rest.find("-----").unwrap_or(rest.len())];
        at = text.len() - rest.len() + body.len();
        Some(PemBlock {
            label,
            begin: Span::new(start, text.len() - rest.len()),
            body,
            is_whole: text[at..].starts_with("-----END"),
        })
    })
}

pub(crate) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    if let Ok(bytes) = STANDARD.decode(text) {
        return Some(bytes);
    }
    let mut packed = String::with_capacity(text.len());
    packed.extend(text.split_ascii_whitespace());
    STANDARD_NO_PAD.decode(packed.trim_end_matches('=')).ok()
}

pub(crate) fn certificates(text: &str) -> Result<Vec<Certificate>, SyntaxError> {
    let read = |block: PemBlock| {
        let certificate = block
            .der()
            .and_then(|der| Certificate::from_der(&der, block.begin));
        certificate.ok_or_else(|| {
            SyntaxError::new(block.begin.start as usize, "the certificate is damaged")
        })
    };
    blocks(text)
        .filter(|block| block.label == "CERTIFICATE")
        .map(read)
        .collect()
}

/// The thumbprints of a bundle of CAs, without the cost of parsing them.
pub(crate) fn thumbprints(text: &str) -> Vec<Thumbprint> {
    blocks(text)
        .filter(|block| block.label == "CERTIFICATE")
        .filter_map(|block| block.der())
        .map(|der| Sha256::digest(der).into())
        .collect()
}

/// The id that a token's header gives for each public key. `None` stands for a key whose id is not worked out.
pub(crate) fn key_ids(text: &str) -> Vec<Option<String>> {
    let id = |block: PemBlock| {
        let public_key = match block.label {
            "PUBLIC KEY" => block
                .der()
                .filter(|der| SubjectPublicKeyInfo::from_der(der).is_ok())?,
            "CERTIFICATE" => X509Certificate::from_der(&block.der()?)
                .ok()?
                .1
                .public_key()
                .raw
                .to_vec(),
            _ => return None,
        };
        Some(URL_SAFE_NO_PAD.encode(Sha256::digest(public_key)))
    };
    blocks(text).map(id).collect()
}

/// The id of the key that signed a token: empty if its header names none, `None` if it is no token.
pub(crate) fn token_key_id(token: &[u8]) -> Option<String> {
    let header = URL_SAFE_NO_PAD
        .decode(token.split(|byte| *byte == b'.').next()?)
        .ok()?;
    let header: serde_json::Value = serde_json::from_slice(&header).ok()?;
    let is_id = |id: &&str| id.len() == 43 && URL_SAFE_NO_PAD.decode(id).is_ok();
    let id = header["kid"].as_str().filter(is_id);
    Some(id.unwrap_or_default().into())
}
