//! What signing again keeps, and which CA does it.

use std::fs;

use rcgen::{CertificateParams, IsCa, Issuer, KeyPair};
use x509_parser::pem::parse_x509_pem;

use super::scene::{API_MANIFEST, PKI, Scene, issue, make_ca, sans_in};
use crate::repair::RepairError;
use crate::repair::signing::SigningError;

fn is_signed_by(certificate: &str, ca: &str) -> bool {
    let [certificate, ca] =
        [certificate, ca].map(|text| parse_x509_pem(text.as_bytes()).unwrap().1);
    let ca = ca.parse_x509().unwrap();
    certificate
        .parse_x509()
        .unwrap()
        .verify_signature(Some(ca.public_key()))
        .is_ok()
}

#[test]
fn the_key_subject_lifetime_chain_and_other_sans_stay() {
    let scene = Scene::new(&["10.0.0.9"]);
    let (node, path) = (&scene.nodes[0], format!("{PKI}/apiserver.crt"));
    let ca = node.read(&format!("{PKI}/ca.crt"));
    let old = node.read(&path);
    node.write(&path, old.clone() + &ca);
    scene.take(&scene.repair(), 0).unwrap();

    let new = node.read(&path);
    assert_eq!(sans_in(&new), "cp1 extra.example 10.0.0.9");
    assert!(new.ends_with(&ca) && is_signed_by(&new, &ca));
    let [old, new] = [old, new].map(|text| parse_x509_pem(text.as_bytes()).unwrap().1);
    let (old, new) = (old.parse_x509().unwrap(), new.parse_x509().unwrap());
    assert_eq!(
        (new.subject(), new.public_key()),
        (old.subject(), old.public_key())
    );
    assert_eq!(new.validity().not_after, old.validity().not_after);
    assert_ne!(new.serial, old.serial);
}

#[test]
fn the_ca_that_issued_it_signs_whichever_checks_clients() {
    for issuer in ["ca", "clients-ca"] {
        let scene = Scene::new(&["10.0.0.9"]);
        let node = &scene.nodes[0];
        node.edit(
            API_MANIFEST,
            &format!("--client-ca-file={PKI}/ca.crt"),
            &format!("--client-ca-file={PKI}/clients-ca.crt"),
        );
        make_ca(node, "clients-ca");
        issue(node, "apiserver", &["10.0.0.1"], &make_ca(node, issuer));
        scene.take(&scene.repair(), 0).unwrap();
        assert!(is_signed_by(
            &node.read(&format!("{PKI}/apiserver.crt")),
            &node.read(&format!("{PKI}/{issuer}.crt"))
        ));
    }
}

#[test]
fn a_ca_without_a_key_id_signs_again_and_makes_a_deleted_certificate() {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    let (mut params, key) = (
        CertificateParams::default(),
        KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap(),
    );
    params.is_ca = IsCa::NoCa;
    let ca = params.self_signed(&key).unwrap().pem();
    assert!(
        parse_x509_pem(ca.as_bytes())
            .unwrap()
            .1
            .parse_x509()
            .unwrap()
            .extensions()
            .is_empty()
    );
    node.write(&format!("{PKI}/etcd/ca.crt"), &ca);
    node.write(&format!("{PKI}/etcd/ca.key"), key.serialize_pem());
    issue(node, "etcd/peer", &["10.0.0.1"], &Issuer::new(params, key));
    fs::remove_file(node.at(&format!("{PKI}/etcd/server.crt"))).unwrap();
    scene.take(&scene.repair(), 0).unwrap();
    for (stem, sans) in [
        ("peer", "10.0.0.9"),
        ("server", "10.0.0.9 127.0.0.1 ::1 cp1 localhost"),
    ] {
        let certificate = node.read(&format!("{PKI}/etcd/{stem}.crt"));
        assert!(is_signed_by(&certificate, &ca));
        assert_eq!(sans_in(&certificate), sans);
    }
}

#[test]
fn a_trial_signature_fails_before_anything_stops() {
    let scene = Scene::new(&["10.0.0.9"]);
    let (node, repair, key) = (
        &scene.nodes[0],
        &scene.repair(),
        format!("{PKI}/etcd/ca.key"),
    );
    let refusal = || match scene.refusal(repair, 0) {
        RepairError::Signing { source, .. } => source,
        other => panic!("{other}"),
    };
    node.write(&key, KeyPair::generate().unwrap().serialize_pem());
    assert!(matches!(refusal(), SigningError::WrongCaKey { .. }));
    node.write(&key, "not a key");
    assert!(matches!(refusal(), SigningError::UnusableKey(_)));
    fs::remove_file(node.at(&key)).unwrap();
    assert!(matches!(refusal(), SigningError::NoCaKey(_)));
    make_ca(node, "etcd/ca");
    assert!(matches!(refusal(), SigningError::UnknownIssuer(_)));
}
