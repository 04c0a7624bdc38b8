//! Writes the certificate for an example that gives only its names.
//!
//! It has neither a key nor a signature, since a scan checks neither. That keeps it the same at each run.

use std::net::IpAddr;
use std::time::Duration;

use x509_cert::der::asn1::{BitString, Ia5String, OctetString, UtcTime};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc8410::ID_ED_25519;
use x509_cert::der::pem::LineEnding;
use x509_cert::der::{DateTime, Encode, EncodePem, Result};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{AuthorityKeyIdentifier, SubjectAltName, SubjectKeyIdentifier};
use x509_cert::name::Name;
use x509_cert::spki::{AlgorithmIdentifier, SubjectPublicKeyInfo};
use x509_cert::time::{Time, Validity};
use x509_cert::{Certificate, TbsCertificate, Version};

/// A certificate in PEM. `CN=…` is its common name, `ENDS=2030-01-31` its last day, `KEY=…` and `ISSUER=…` the ids of
/// its key and of the one that signed it. The others are its SANs.
pub(super) fn unsigned(names: &[String]) -> Result<String> {
    let mut subject: Name = "CN=example".parse()?;
    let (mut sans, mut extensions) = (Vec::new(), Vec::new());
    let mut end = Time::INFINITY;
    for name in names {
        if name.starts_with("CN=") {
            subject = name.parse()?;
        } else if let Some(day) = name.strip_prefix("ENDS=") {
            end = Time::GeneralTime(format!("{day}T00:00:00Z").parse::<DateTime>()?.into());
        } else if let Some(id) = name.strip_prefix("KEY=") {
            extensions.push(extension(SubjectKeyIdentifier(OctetString::new(id)?))?);
        } else if let Some(id) = name.strip_prefix("ISSUER=") {
            extensions.push(extension(AuthorityKeyIdentifier {
                key_identifier: Some(OctetString::new(id)?),
                ..AuthorityKeyIdentifier::default()
            })?);
        } else if let Ok(ip) = name.parse::<IpAddr>() {
            sans.push(GeneralName::from(ip));
        } else {
            sans.push(GeneralName::DnsName(Ia5String::new(name)?));
        }
    }
    extensions.push(extension(SubjectAltName(sans))?);
    let algorithm = AlgorithmIdentifier {
        oid: ID_ED_25519,
        parameters: None,
    };
    let time = UtcTime::from_unix_duration(Duration::ZERO)?.into();
    let no_bits = BitString::from_bytes(&[])?;
    let body = TbsCertificate {
        version: Version::V3,
        serial_number: 1u8.into(),
        signature: algorithm.clone(),
        issuer: subject.clone(),
        validity: Validity {
            not_before: time,
            not_after: end,
        },
        subject,
        subject_public_key_info: SubjectPublicKeyInfo {
            algorithm: algorithm.clone(),
            subject_public_key: no_bits.clone(),
        },
        issuer_unique_id: None,
        subject_unique_id: None,
        extensions: Some(extensions),
    };
    Certificate {
        tbs_certificate: body,
        signature_algorithm: algorithm,
        signature: no_bits,
    }
    .to_pem(LineEnding::LF)
}

fn extension<T: AssociatedOid + Encode>(value: T) -> Result<Extension> {
    Ok(Extension {
        extn_id: T::OID,
        critical: false,
        extn_value: OctetString::new(value.to_der()?)?,
    })
}
