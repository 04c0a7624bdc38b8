//! Dials servers on loopback, which the tests start.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::{fs, thread};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, date_time_ymd};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection};
use tempfile::TempDir;

use super::dial::dial;
use super::tls::provider;
use super::{Credentials, Probe};
use crate::input::Dialled;

type Authority = CertifiedIssuer<'static, KeyPair>;

fn authority() -> Authority {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn issue(name: &str, last_year: i32, ca: &Authority) -> (rcgen::Certificate, KeyPair) {
    let (mut params, key) = (
        CertificateParams::new([name.to_owned()]).unwrap(),
        KeyPair::generate().unwrap(),
    );
    params.not_after = date_time_ymd(last_year, 1, 1);
    (params.signed_by(&key, ca).unwrap(), key)
}

/// Answers one client that `ca` has signed, and returns its port.
fn serve((certificate, key): (rcgen::Certificate, KeyPair), ca: &Authority) -> u16 {
    let mut roots = RootCertStore::empty();
    roots.add(ca.der().clone()).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider())
        .build()
        .unwrap();
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients)
        .with_single_cert(
            vec![certificate.der().clone()],
            PrivateKeyDer::Pkcs8(key.serialize_der().into()),
        )
        .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        let mut connection = ServerConnection::new(Arc::new(config)).unwrap();
        let mut stream = rustls::Stream::new(&mut connection, &mut socket);
        let _ = stream
            .read(&mut [0; 100])
            .and_then(|_| stream.write_all(b"HTTP/1.0 200 OK\r\n\r\n"));
        // To close with the request unread would reset the connection before the client has the answer.
        let _ = socket.read_to_end(&mut Vec::new());
    });
    port
}

fn outcome(
    ports: &[u16],
    trusted: &Authority,
    (certificate, key): (rcgen::Certificate, KeyPair),
) -> Dialled {
    let folder = TempDir::new().unwrap();
    let save = |name: &str, text: String| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    dial(&Probe {
        name: String::new(),
        targets: ports
            .iter()
            .map(|port| ("127.0.0.1".to_owned(), *port))
            .collect(),
        is_plain: false,
        verifies: true,
        server_name: None,
        credentials: Credentials::Files {
            ca: Some(save("ca", trusted.pem())),
            identity: Some((
                save("certificate", certificate.pem()),
                save("key", key.serialize_pem()),
            )),
        },
        hangs_up_on_strangers: false,
    })
}

#[test]
fn a_handshake_says_which_end_refuses_what() {
    let (ca, other) = (authority(), authority());
    let good = |name| issue(name, 2999, &ca);
    let rejected = |why: &str| Dialled::Rejected(why.to_owned());
    for (server, client, expected) in [
        (good("127.0.0.1"), good("client"), Dialled::Answers),
        (
            good("10.0.0.5"),
            good("client"),
            rejected("the server's certificate does not name 127.0.0.1"),
        ),
        (
            issue("127.0.0.1", 2001, &ca),
            good("client"),
            rejected("the server's certificate has expired"),
        ),
        (
            issue("127.0.0.1", 2999, &other),
            good("client"),
            rejected("the server's certificate is from another authority"),
        ),
        (
            good("127.0.0.1"),
            issue("client", 2001, &ca),
            rejected("the server does not accept the client's certificate"),
        ),
    ] {
        assert_eq!(outcome(&[serve(server, &ca)], &ca, client), expected);
    }
}

#[test]
fn one_of_several_servers_is_enough() {
    // Only root could listen on this one.
    const CLOSED: u16 = 1;
    let ca = authority();
    let good = |name| issue(name, 2999, &ca);
    assert_eq!(
        outcome(&[CLOSED], &ca, good("client")),
        Dialled::Refused("127.0.0.1:1 refuses the connection".to_owned())
    );
    assert_eq!(
        outcome(
            &[CLOSED, serve(good("127.0.0.1"), &ca)],
            &ca,
            good("client")
        ),
        Dialled::Answers
    );
}
