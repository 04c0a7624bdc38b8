//! Private keys, in the forms that kubeadm, openssl and cfssl write.

use ring::rand::SystemRandom;
use ring::signature::{
    self, EcdsaKeyPair, EcdsaSigningAlgorithm, Ed25519KeyPair, KeyPair, RsaKeyPair,
};
use x509_cert::der::asn1::{Any, BitString, ObjectIdentifier};
use x509_cert::der::oid::db::{rfc5912, rfc8410};
use x509_cert::der::{Decode, pem};
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};

use super::error::SigningError;
use crate::syntax::x509;

pub(super) enum PrivateKey {
    Rsa(RsaKeyPair),
    Ecdsa(EcdsaKeyPair, &'static Curve),
    Ed25519(Ed25519KeyPair),
}

pub(super) struct Curve {
    name: ObjectIdentifier,
    signature: ObjectIdentifier,
    algorithm: &'static EcdsaSigningAlgorithm,
}

static CURVES: [Curve; 2] = [
    Curve {
        name: rfc5912::SECP_256_R_1,
        signature: rfc5912::ECDSA_WITH_SHA_256,
        algorithm: &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
    },
    Curve {
        name: rfc5912::SECP_384_R_1,
        signature: rfc5912::ECDSA_WITH_SHA_384,
        algorithm: &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
    },
];

impl PrivateKey {
    /// The first key in PEM text. `None` if there is none, or it is encrypted or of a kind that ring lacks.
    pub(super) fn parse(text: &str) -> Option<Self> {
        x509::blocks(text).find_map(|block| {
            let der = x509::decode_base64(block.body)?;
            match block.label {
                "RSA PRIVATE KEY" => RsaKeyPair::from_der(&der).ok().map(Self::Rsa),
                "EC PRIVATE KEY" => Self::from_sec1(&der),
                "PRIVATE KEY" => Self::from_pkcs8(&der),
                _ => None,
            }
        })
    }

    fn from_sec1(der: &[u8]) -> Option<Self> {
        let key = sec1::EcPrivateKey::from_der(der).ok()?;
        CURVES.iter().find_map(|curve| {
            let (private, public) = (key.private_key, key.public_key?);
            let pair = EcdsaKeyPair::from_private_key_and_public_key(
                curve.algorithm,
                private,
                public,
                &SystemRandom::new(),
            );
            Some(Self::Ecdsa(pair.ok()?, curve))
        })
    }

    fn from_pkcs8(der: &[u8]) -> Option<Self> {
        if let Ok(pair) = RsaKeyPair::from_pkcs8(der) {
            return Some(Self::Rsa(pair));
        }
        if let Ok(pair) = Ed25519KeyPair::from_pkcs8_maybe_unchecked(der) {
            return Some(Self::Ed25519(pair));
        }
        CURVES.iter().find_map(|curve| {
            let pair = EcdsaKeyPair::from_pkcs8(curve.algorithm, der, &SystemRandom::new());
            Some(Self::Ecdsa(pair.ok()?, curve))
        })
    }

    /// A new P-256 key, as PEM text.
    pub(super) fn generate() -> Result<String, SigningError> {
        let der = EcdsaKeyPair::generate_pkcs8(CURVES[0].algorithm, &SystemRandom::new())?;
        let text = pem::encode_string("PRIVATE KEY", pem::LineEnding::LF, der.as_ref());
        Ok(text.map_err(x509_cert::der::Error::from)?)
    }

    pub(super) fn public_key(&self) -> Result<SubjectPublicKeyInfoOwned, SigningError> {
        let (oid, parameters, bytes) = match self {
            Self::Rsa(pair) => (
                rfc5912::RSA_ENCRYPTION,
                Some(Any::null()),
                pair.public_key().as_ref(),
            ),
            Self::Ecdsa(pair, curve) => (
                rfc5912::ID_EC_PUBLIC_KEY,
                Some(Any::encode_from(&curve.name)?),
                pair.public_key().as_ref(),
            ),
            Self::Ed25519(pair) => (rfc8410::ID_ED_25519, None, pair.public_key().as_ref()),
        };
        Ok(SubjectPublicKeyInfoOwned {
            algorithm: AlgorithmIdentifierOwned { oid, parameters },
            subject_public_key: BitString::from_bytes(bytes)?,
        })
    }

    pub(super) fn signature_algorithm(&self) -> AlgorithmIdentifierOwned {
        let (oid, parameters) = match self {
            Self::Rsa(_) => (rfc5912::SHA_256_WITH_RSA_ENCRYPTION, Some(Any::null())),
            Self::Ecdsa(_, curve) => (curve.signature, None),
            Self::Ed25519(_) => (rfc8410::ID_ED_25519, None),
        };
        AlgorithmIdentifierOwned { oid, parameters }
    }

    pub(super) fn sign(&self, message: &[u8]) -> Result<Vec<u8>, SigningError> {
        let random = SystemRandom::new();
        match self {
            Self::Rsa(pair) => {
                let mut signature = vec![0; pair.public().modulus_len()];
                pair.sign(
                    &signature::RSA_PKCS1_SHA256,
                    &random,
                    message,
                    &mut signature,
                )?;
                Ok(signature)
            }
            Self::Ecdsa(pair, _) => Ok(pair.sign(&random, message)?.as_ref().to_vec()),
            Self::Ed25519(pair) => Ok(pair.sign(message).as_ref().to_vec()),
        }
    }
}
