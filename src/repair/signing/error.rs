//! Why a certificate cannot be signed. No message holds any part of a key.

#[derive(Debug, thiserror::Error)]
pub(crate) enum SigningError {
    #[error(
        "{0} is missing. With an external CA, have it sign the certificate; `kdoctor plan` prints the steps"
    )]
    NoCaKey(String),
    #[error(
        "{0} is encrypted, or is not an RSA key of 2048 to 4096 bits, a P-256, a P-384 or an Ed25519 key"
    )]
    UnusableKey(String),
    #[error("{key} is not the key of {ca}")]
    WrongCaKey { key: String, ca: String },
    #[error("it was issued by none of {0}")]
    UnknownIssuer(String),
    #[error("the CA in {0} has expired")]
    ExpiredCa(String),
    #[error("a certificate is damaged: {0}")]
    Encoding(#[from] x509_cert::der::Error),
    #[error("the signature could not be made")]
    Crypto(#[from] ring::error::Unspecified),
}
