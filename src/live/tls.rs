//! The handshake, with the authority and the certificate that the client itself would use.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, OnceLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    AlertDescription, CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct,
    RootCertStore, SignatureScheme,
};

use super::{Credentials, Probe};
use crate::input::Dialled;
use crate::read::kubeconfig_credentials;

/// The texts of the authorities, and of the client's certificate and key. Each is empty where there is none.
#[derive(Default)]
struct Pems {
    ca: Vec<u8>,
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl Pems {
    /// A file that cannot be read is the files' finding, and the rest of the link can still be tested.
    fn read(credentials: &Credentials) -> Self {
        let read = |path: &String| fs::read(path).unwrap_or_default();
        match credentials {
            Credentials::Kubeconfig(path) => {
                let [ca, certificate, key] = kubeconfig_credentials(path.as_ref());
                Self {
                    ca,
                    certificate,
                    key,
                }
            }
            Credentials::Files { ca, identity } => Self {
                ca: ca.as_ref().map(read).unwrap_or_default(),
                certificate: identity
                    .as_ref()
                    .map(|(certificate, _)| read(certificate))
                    .unwrap_or_default(),
                key: identity
                    .as_ref()
                    .map(|(_, key)| read(key))
                    .unwrap_or_default(),
            },
        }
    }

    fn identity(&self, provider: &CryptoProvider) -> Option<CertifiedKey> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(&self.certificate)
            .flatten()
            .collect();
        let key = provider
            .key_provider
            .load_private_key(PrivateKeyDer::from_pem_slice(&self.key).ok()?)
            .ok()?;
        (!chain.is_empty()).then(|| CertifiedKey::new(chain, key))
    }
}

#[allow(
    deprecated,
    reason = "the other provider needs a C++ toolchain, and nothing secret is sent"
)]
pub(super) fn provider() -> Arc<CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

/// For a repair that calls etcd. The paths are those of PEM files.
pub(crate) fn client(ca: &str, certificate: &str, key: &str) -> Option<ClientConfig> {
    let pems = Pems::read(&Credentials::Files {
        ca: Some(ca.into()),
        identity: Some((certificate.into(), key.into())),
    });
    config(Verifier::new(&pems, true), pems.identity(&provider()))
}

pub(super) fn shake_hands(probe: &Probe, host: &str, mut socket: TcpStream) -> Dialled {
    let pems = Pems::read(&probe.credentials);
    let verifier = Verifier::new(&pems, probe.verifies);
    let identity = pems.identity(&provider());
    let has_identity = identity.is_some();

    let name = probe.server_name.as_deref().unwrap_or(host);
    let connection = config(verifier.clone(), identity)
        .zip(ServerName::try_from(name.to_owned()).ok())
        .and_then(|(config, name)| ClientConnection::new(config.into(), name).ok());
    let Some(mut connection) = connection else {
        return Dialled::Silent(format!("{name} is no name that TLS takes"));
    };
    let handshake = connection.complete_io(&mut socket);
    if let Some(objection) = verifier.objection.get() {
        return Dialled::Rejected(format!("the server's certificate {objection}"));
    }
    let is_past_handshake = handshake.is_ok();
    let reply =
        handshake.and_then(|_| first_bytes(rustls::Stream::new(&mut connection, &mut socket)));
    let refusal =
        || Dialled::Rejected("the server does not accept the client's certificate".to_owned());
    match reply {
        Ok(start) if has_identity && start.ends_with(b" 401") => refusal(),
        Ok(_) => Dialled::Answers,
        Err(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::AlertReceived(alert))
                if has_identity && is_about_certificate(*alert) =>
            {
                refusal()
            }
            Some(rustls::Error::InvalidMessage(_)) => {
                Dialled::Rejected("what answers there speaks no TLS".to_owned())
            }
            // Go's TLS takes more than this one does, and a server is there.
            Some(_) => Dialled::Answers,
            None if !is_past_handshake => {
                Dialled::Silent("the connection opens, and no server shakes hands".to_owned())
            }
            None if has_identity
                && probe.hangs_up_on_strangers
                && error.kind() != ErrorKind::WouldBlock =>
            {
                refusal()
            }
            None => Dialled::Answers,
        },
    }
}

fn config(verifier: Arc<Verifier>, identity: Option<CertifiedKey>) -> Option<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .ok()?;
    let builder = builder
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    Some(match identity {
        Some(identity) => {
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        }
        None => builder.with_no_client_auth(),
    })
}

/// A server says whether it takes the client's certificate only once it is asked for something. A kubelet looks at
/// it only for a path that it serves.
fn first_bytes(mut stream: impl Read + Write) -> io::Result<[u8; 12]> {
    stream.write_all(b"GET /healthz/ping HTTP/1.0\r\nUser-Agent: kdoctor\r\n\r\n")?;
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start)?;
    Ok(start)
}

fn is_about_certificate(alert: AlertDescription) -> bool {
    use AlertDescription::{
        BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown, UnknownCA,
    };
    matches!(
        alert,
        BadCertificate | CertificateExpired | CertificateRequired | CertificateUnknown | UnknownCA
    )
}

/// Objects only where Kubernetes' programs would too. This library refuses some certificates that Go takes.
#[derive(Debug)]
struct Verifier {
    by_authority: Option<Arc<WebPkiServerVerifier>>,
    provider: Arc<CryptoProvider>,
    objection: OnceLock<String>,
}

impl Verifier {
    fn new(pems: &Pems, verifies: bool) -> Arc<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&pems.ca).flatten());
        let by_authority =
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build();
        Arc::new(Self {
            by_authority: by_authority.ok().filter(|_| verifies),
            provider: provider(),
            objection: OnceLock::new(),
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verdict = self
            .by_authority
            .as_ref()
            .map(|verifier| verifier.verify_server_cert(certificate, chain, name, ocsp, now));
        let Some(Err(rustls::Error::InvalidCertificate(error))) = verdict else {
            return Ok(ServerCertVerified::assertion());
        };
        let objection = match &error {
            CertificateError::NotValidForNameContext { .. } => {
                format!("does not name {}", name.to_str())
            }
            CertificateError::ExpiredContext { .. } => "has expired".to_owned(),
            CertificateError::NotValidYetContext { .. } => {
                "is not valid yet, by this node's clock".to_owned()
            }
            CertificateError::UnknownIssuer | CertificateError::BadSignature => {
                "is from another authority".to_owned()
            }
            _ => return Ok(ServerCertVerified::assertion()),
        };
        self.objection.get_or_init(|| objection);
        Err(error.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider
            .signature_verification_algorithms
            .supported_schemes()
    }
}
