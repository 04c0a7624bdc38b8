//! Signs a certificate again, with other SANs or only for another year.
//!
//! `kubeadm certs renew` keeps the old SANs, and `kubeadm init phase certs` drops those that its configuration
//! lacks. Here the key, the subject, the chain and every other extension stay as they are.

mod error;
mod key;

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use ring::rand::SystemRandom;
use x509_cert::der::asn1::{BitString, GeneralizedTime, Ia5String, OctetString, UtcTime};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc5280::{ID_KP_CLIENT_AUTH, ID_KP_SERVER_AUTH};
use x509_cert::der::pem::LineEnding;
use x509_cert::der::{self, Decode, Encode, EncodePem};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{self, KeyUsages};
use x509_cert::serial_number::SerialNumber;
use x509_cert::time::{Time, Validity};
use x509_cert::{Certificate as X509, TbsCertificate, Version};
use x509_parser::prelude::{FromDer, X509Certificate};

pub(crate) use self::error::SigningError;
use self::key::PrivateKey;
use crate::syntax::x509;

type Signed<T> = Result<T, SigningError>;

const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
const MONTH: Duration = Duration::from_secs(30 * 24 * 3600);
/// A client whose clock is a little behind must accept the certificate at once.
const CLOCK_SKEW: Duration = Duration::from_secs(3600);

/// A CA's two files, each as its path and its text.
pub(super) struct CaFiles {
    pub(super) certificate: (String, String),
    pub(super) key: (String, Option<String>),
}

/// What a certificate is to become.
#[derive(Default)]
pub(super) struct Order<'a> {
    /// The PEM text of the certificate and its key, where they exist.
    pub(super) certificate: Option<&'a str>,
    pub(super) key: Option<&'a str>,
    pub(super) adds: &'a [String],
    pub(super) drops: &'a [IpAddr],
    /// These two matter only if there is no certificate to take them from.
    pub(super) common_name: &'a str,
    pub(super) is_client_too: bool,
}

/// PEM text.
pub(super) struct Issued {
    pub(super) certificate: String,
    /// Only if there was no key.
    pub(super) new_key: Option<String>,
}

/// The text with its first certificate signed again as it is. `None` if that lasts for another month.
pub(super) fn renewed(text: &str, candidates: &[CaFiles]) -> Signed<Option<String>> {
    let order = Order {
        certificate: Some(text),
        ..Order::default()
    };
    let ends_soon = |old: &X509| {
        old.tbs_certificate.validity.not_after.to_system_time() < SystemTime::now() + MONTH
    };
    let Some(old) = order.old()?.filter(ends_soon) else {
        return Ok(None);
    };
    let (_, ca_key) = order.choose_ca(candidates)?;
    order.signed(old.tbs_certificate, &ca_key).map(Some)
}

/// Whether the first certificates of two texts are for one subject and one key.
pub(super) fn have_one_holder(one: &str, other: &str) -> bool {
    let holder = |text| {
        let body = first_in(text)?.tbs_certificate;
        Some((body.subject, body.subject_public_key_info))
    };
    holder(one).is_some() && holder(one) == holder(other)
}

/// The first certificate of a text, without the key that may lie beside it.
pub(super) fn public_part(text: &str) -> Option<String> {
    first_in(text)?.to_pem(LineEnding::LF).ok()
}

/// The file may hold a chain after the certificate, or a key before it.
pub(super) fn in_place_of_first(text: &str, new: &str) -> String {
    let parts = text
        .split_once("-----BEGIN CERTIFICATE-----")
        .and_then(|(before, rest)| Some((before, rest.split_once("-----END CERTIFICATE-----")?.1)));
    match parts {
        Some((before, after)) => format!("{before}{}{after}", new.trim_end()),
        None => new.to_owned(),
    }
}

impl Order<'_> {
    /// Whether the certificate is already as ordered.
    pub(super) fn is_met(&self) -> Signed<bool> {
        let (Some(old), Some(key)) = (self.old()?, self.key) else {
            return Ok(false);
        };
        let old = old.tbs_certificate;
        let is_pair = match PrivateKey::parse(key) {
            Some(key) => key.public_key()? == old.subject_public_key_info,
            None => true,
        };
        Ok(is_pair && self.names(&old)? == sans_of(&old)?)
    }

    /// Signs with the first of the CAs that issued the old certificate, or with the first of all if that is gone.
    pub(super) fn sign(&self, candidates: &[CaFiles]) -> Signed<Issued> {
        let (ca, ca_key) = self.choose_ca(candidates)?;
        let new_key = match self.key {
            Some(_) => None,
            None => Some(PrivateKey::generate()?),
        };
        let key = self.key.or(new_key.as_deref()).and_then(PrivateKey::parse);
        let mut body = match (self.old()?, &key) {
            (Some(old), _) => old.tbs_certificate,
            (None, Some(_)) => self.first_of_its_kind(&ca)?,
            (None, None) => return Err(SigningError::UnusableKey("its key".to_owned())),
        };
        if let Some(key) = key {
            body.subject_public_key_info = key.public_key()?;
        }
        Ok(Issued {
            certificate: self.signed(body, &ca_key)?,
            new_key,
        })
    }

    fn signed(&self, mut body: TbsCertificate, ca_key: &PrivateKey) -> Signed<String> {
        let names = extension(&pkix::SubjectAltName(self.names(&body)?), false)?;
        let extensions = body.extensions.get_or_insert_default();
        match extensions
            .iter_mut()
            .find(|old| old.extn_id == names.extn_id)
        {
            Some(old) => old.extn_value = names.extn_value,
            // A client's certificate has no SANs.
            None if self.adds.is_empty() => {}
            None => extensions.push(names),
        }
        body.version = Version::V3;
        body.serial_number = random_serial()?;
        body.signature = ca_key.signature_algorithm();
        body.validity = validity(body.validity.not_after.to_system_time())?;

        let signed = X509 {
            signature: BitString::from_bytes(&ca_key.sign(&body.to_der()?)?)?,
            signature_algorithm: body.signature.clone(),
            tbs_certificate: body,
        };
        Ok(in_place_of_first(
            self.certificate.unwrap_or_default(),
            &signed.to_pem(LineEnding::LF)?,
        ))
    }

    fn old_der(&self) -> Option<Vec<u8>> {
        certificates_in(self.certificate?).next()
    }

    fn old(&self) -> Signed<Option<X509>> {
        Ok(self.old_der().map(|der| X509::from_der(&der)).transpose()?)
    }

    fn names(&self, old: &TbsCertificate) -> Signed<Vec<GeneralName>> {
        let mut names = sans_of(old)?;
        names.retain(|name| !self.drops.iter().any(|ip| *name == GeneralName::from(*ip)));
        for host in self.adds {
            let name = match host.parse::<IpAddr>() {
                Ok(ip) => GeneralName::from(ip),
                Err(_) => GeneralName::DnsName(Ia5String::new(host)?),
            };
            if !names.contains(&name) {
                names.push(name);
            }
        }
        Ok(names)
    }

    fn choose_ca(&self, candidates: &[CaFiles]) -> Signed<(TbsCertificate, PrivateKey)> {
        let old = self.old_der();
        for files in candidates {
            let issuer = certificates_in(&files.certificate.1)
                .find(|ca| old.as_ref().is_none_or(|old| has_issued(ca, old)));
            if let Some(issuer) = issuer {
                let ca = X509::from_der(&issuer)?.tbs_certificate;
                let key = files.key_of(&ca)?;
                return Ok((ca, key));
            }
        }
        let paths: Vec<&str> = candidates
            .iter()
            .map(|files| &*files.certificate.0)
            .collect();
        Err(SigningError::UnknownIssuer(paths.join(", ")))
    }

    /// As kubeadm would make it, but for the key and the SANs.
    fn first_of_its_kind(&self, ca: &TbsCertificate) -> Signed<TbsCertificate> {
        let mut purposes = vec![ID_KP_SERVER_AUTH];
        if self.is_client_too {
            purposes.push(ID_KP_CLIENT_AUTH);
        }
        let usage = pkix::KeyUsage(KeyUsages::DigitalSignature | KeyUsages::KeyEncipherment);
        let no_ca = pkix::BasicConstraints {
            ca: false,
            path_len_constraint: None,
        };
        let mut extensions = vec![
            extension(&usage, true)?,
            extension(&pkix::ExtendedKeyUsage(purposes), false)?,
            extension(&no_ca, true)?,
        ];
        // The CAs of kubeadm 1.18 and older have no key id.
        if let Some((_, id)) = ca.get::<pkix::SubjectKeyIdentifier>()? {
            let authority = pkix::AuthorityKeyIdentifier {
                key_identifier: Some(id.0),
                ..Default::default()
            };
            extensions.push(extension(&authority, false)?);
        }
        Ok(TbsCertificate {
            issuer: ca.subject.clone(),
            subject: format!("CN={}", self.common_name).parse()?,
            validity: validity(SystemTime::now())?,
            extensions: Some(extensions),
            ..ca.clone()
        })
    }
}

impl CaFiles {
    fn key_of(&self, ca: &TbsCertificate) -> Signed<PrivateKey> {
        let ((ca_path, _), (key_path, text)) = (&self.certificate, &self.key);
        let text = text
            .as_ref()
            .ok_or_else(|| SigningError::NoCaKey(key_path.clone()))?;
        let key =
            PrivateKey::parse(text).ok_or_else(|| SigningError::UnusableKey(key_path.clone()))?;
        if key.public_key()?.subject_public_key != ca.subject_public_key_info.subject_public_key {
            return Err(SigningError::WrongCaKey {
                key: key_path.clone(),
                ca: ca_path.clone(),
            });
        }
        if ca.validity.not_after.to_system_time() < SystemTime::now() {
            return Err(SigningError::ExpiredCa(ca_path.clone()));
        }
        Ok(key)
    }
}

fn certificates_in(text: &str) -> impl Iterator<Item = Vec<u8>> {
    x509::blocks(text)
        .filter(|block| block.label == "CERTIFICATE")
        .filter_map(|block| x509::decode_base64(block.body))
}

fn first_in(text: &str) -> Option<X509> {
    X509::from_der(&certificates_in(text).next()?).ok()
}

/// Names prove nothing here: every kubeadm cluster's CA is called "kubernetes".
fn has_issued(ca: &[u8], certificate: &[u8]) -> bool {
    match (
        X509Certificate::from_der(ca),
        X509Certificate::from_der(certificate),
    ) {
        (Ok((_, ca)), Ok((_, certificate))) => {
            certificate.verify_signature(Some(ca.public_key())).is_ok()
        }
        _ => false,
    }
}

fn sans_of(certificate: &TbsCertificate) -> Signed<Vec<GeneralName>> {
    let found = certificate.get::<pkix::SubjectAltName>()?;
    Ok(found.map_or_else(Vec::new, |(_, names)| names.0))
}

fn extension<T: AssociatedOid + Encode>(value: &T, critical: bool) -> der::Result<Extension> {
    Ok(Extension {
        extn_id: T::OID,
        critical,
        extn_value: OctetString::new(value.to_der()?)?,
    })
}

fn random_serial() -> Signed<SerialNumber> {
    let bytes: [u8; 16] = ring::rand::generate(&SystemRandom::new())?.expose();
    Ok(SerialNumber::new(&bytes)?)
}

/// For a year, or for as long as the old one had left if that is longer.
fn validity(old_end: SystemTime) -> der::Result<Validity> {
    let now = SystemTime::now();
    Ok(Validity {
        not_before: time(now - CLOCK_SKEW)?,
        not_after: time(old_end.max(now + YEAR))?,
    })
}

/// X.509 wants the short form for the years that it can hold, which end with 2049.
fn time(at: SystemTime) -> der::Result<Time> {
    match UtcTime::from_system_time(at) {
        Ok(short) => Ok(short.into()),
        Err(_) => Ok(GeneralizedTime::from_system_time(at)?.into()),
    }
}
