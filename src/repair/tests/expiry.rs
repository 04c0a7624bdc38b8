//! Nodes that were off until their certificates had expired.

use rcgen::{CertificateParams, DnType, Issuer, KeyPair, date_time_ymd};

use super::scene::{IN_PLACE, PKI, Scene, sans_in};
use super::stand_in::StandIn;
use crate::repair::signing::have_one_holder;
use crate::syntax::x509;

const KUBELETS: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";

/// A certificate that one of the signer's CAs issued, and its key.
fn expired(signer: &StandIn, ca: &str, name: &str, sans: &[&str]) -> (String, String) {
    let ca_key = KeyPair::from_pem(&signer.read(&format!("{PKI}/{ca}.key"))).unwrap();
    let mut params =
        CertificateParams::new(Vec::from_iter(sans.iter().map(|san| (*san).to_owned()))).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_after = date_time_ymd(2020, 1, 1);
    let key = KeyPair::generate().unwrap();
    let certificate = params
        .signed_by(&key, &Issuer::new(CertificateParams::default(), ca_key))
        .unwrap();
    (certificate.pem(), key.serialize_pem())
}

fn expire(node: &StandIn, stem: &str, ca: &str, sans: &[&str]) -> String {
    let (certificate, key) = expired(node, ca, stem, sans);
    node.write(&format!("{PKI}/{stem}.crt"), &certificate);
    node.write(&format!("{PKI}/{stem}.key"), key);
    certificate
}

fn is_renewal_of(old: &str, new: &str) -> bool {
    let end = |text| x509::certificates(text).unwrap()[0].validity.end;
    have_one_holder(old, new)
        && sans_in(old) == sans_in(new)
        && end(new) > end(old) + 6 * 365 * 24 * 3600
}

#[test]
fn a_node_that_has_not_moved_renews_what_the_scan_saw_and_what_no_link_uses() {
    let scene = Scene::new(&IN_PLACE[..1]);
    let node = &scene.nodes[0];
    let old = [
        (
            "etcd/server",
            expire(node, "etcd/server", "etcd/ca", &["127.0.0.1", "10.0.0.1"]),
        ),
        (
            "etcd/healthcheck-client",
            expire(node, "etcd/healthcheck-client", "etcd/ca", &[]),
        ),
    ];
    let valid = node.read(&format!("{PKI}/apiserver.crt"));
    scene.on(0, "").expect(0, "Done on cp1.");
    for (stem, old) in old {
        assert!(
            is_renewal_of(&old, &node.read(&format!("{PKI}/{stem}.crt"))),
            "{stem}"
        );
    }
    assert_eq!(node.read(&format!("{PKI}/apiserver.crt")), valid);
}

#[test]
fn a_worker_gets_its_certificate_from_the_control_plane_and_keeps_its_key() {
    let scene = Scene::with_worker();
    let (old, key) = expired(&scene.nodes[0], "ca", "system:node:w1", &[]);
    scene.nodes[1].write(KUBELETS, format!("{old}{key}"));
    scene
        .on(1, "--move 10.0.0.1=10.0.0.9")
        .expect(2, "only a control plane can sign it");
    scene.on_all("").expect(0, "signed the certificate of w1");
    let new = scene.nodes[1].read(KUBELETS);
    assert!(is_renewal_of(&old, &new) && new.ends_with(&key));
}

#[test]
fn a_worker_cannot_have_anybody_elses_certificate_renewed() {
    let scene = Scene::with_worker();
    let (old, _) = expired(&scene.nodes[0], "ca", "kubernetes-admin", &[]);
    scene.nodes[1].write(KUBELETS, &old);
    scene.on_all("").expect(1, "expired on 2020-01-01");
    assert_eq!(scene.nodes[1].read(KUBELETS), old);
}

#[test]
fn an_expired_ca_is_refused_before_any_change() {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    let mut params = CertificateParams::default();
    params.not_after = date_time_ymd(2020, 1, 1);
    let key = KeyPair::from_pem(&node.read(&format!("{PKI}/etcd/ca.key"))).unwrap();
    node.write(
        &format!("{PKI}/etcd/ca.crt"),
        params.self_signed(&key).unwrap().pem(),
    );
    let before = node.files();
    scene.on(0, "").expect(2, "That is a certificate authority");
    assert!(node.files() == before);
}
