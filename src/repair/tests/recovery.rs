//! What `--recover` plans and refuses. kubeadm has no stand-in, so only `tests/cluster` carries one out.

use std::fs;

use super::scene::{IN_PLACE, Scene, with_executor};
use super::stand_in::StandIn;
use crate::repair::Request;
use crate::report;

const SNAPSHOT: &str = "/root/saved/etcd/snapshot.db";

/// The last machine is called dr1, and has only a copy of the first control plane's files, in /root/saved.
fn another_site(control_planes: usize) -> Scene {
    let scene = Scene::with_others(&IN_PLACE[..control_planes], &["10.9.0.5"]);
    let bare = &scene.nodes[control_planes];
    for (path, (_, content)) in scene.nodes[0].files() {
        if let Some(below) = path.strip_prefix("/etc/") {
            bare.write(&format!("/root/saved/{below}"), content);
        }
    }
    for name in [
        "front-proxy-ca.crt",
        "front-proxy-client.crt",
        "front-proxy-client.key",
    ] {
        bare.write(&format!("/root/saved/kubernetes/pki/{name}"), "");
    }
    bare.write(SNAPSHOT, include_bytes!("../../../testdata/etcd/db"));
    bare.write("/etc/hostname", "dr1");
    for top in ["/etc", "/root/saved"] {
        bare.write(&format!("{top}/kubernetes/manifests/.kubelet-keep"), "");
    }
    scene
}

/// The plan or the refusal, with single spaces.
fn planned(node: &StandIn, endpoint: Option<&str>) -> String {
    let request = Request {
        recover: Some("/root/saved".into()),
        endpoint: endpoint.map(|host| host.parse().unwrap()),
        ..Request::default()
    };
    let plan = with_executor(node, |executor| executor.plan_recovery(&request));
    let text = plan.map_or_else(|error| error.to_string(), |plan| report::plan::whole(&plan));
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[track_caller]
fn expect(text: &str, parts: &[&str]) {
    let positions = parts.iter().map(|part| {
        text.find(part)
            .unwrap_or_else(|| panic!("{part} is not in {text}"))
    });
    assert!(positions.is_sorted(), "{text}");
}

#[test]
fn the_member_takes_the_new_name_and_the_api_starts_only_after_the_restore() {
    let scene = another_site(1);
    expect(
        &planned(&scene.nodes[1], None),
        &[
            "dr1 at 10.9.0.5 takes the place of cp1",
            "a copy of etcd's own file",
            "server: https://10.9.0.5:6443",
            "--initial-cluster=dr1=https://10.9.0.5:2380",
            "held-by-kdoctor",
            "kubelet-start",
            "snapshot restore",
            "Put /etc/kubernetes/manifests/kube-apiserver.yaml back",
            "mark-control-plane",
        ],
    );
}

#[test]
fn the_member_keeps_a_peer_port_of_its_own() {
    let scene = another_site(1);
    let (bare, manifest) = (
        &scene.nodes[1],
        "/root/saved/kubernetes/manifests/etcd.yaml",
    );
    bare.write(manifest, bare.read(manifest).replace(":2380", ":12380"));
    expect(
        &planned(bare, None),
        &["--initial-cluster=dr1=https://10.9.0.5:12380"],
    );
}

#[test]
fn a_name_that_may_lead_to_the_old_site_is_asked_about() {
    let scene = another_site(3);
    expect(
        &planned(&scene.nodes[3], None),
        &["clients dial api.example", "--endpoint"],
    );
    expect(
        &planned(&scene.nodes[3], Some("10.9.0.5")),
        &["controlPlaneEndpoint: 10.9.0.5:6443"],
    );
}

#[test]
fn an_unfit_backup_or_machine_is_refused_by_name() {
    type Change = fn(&StandIn);
    let cases: [(Change, &str); 5] = [
        (
            |node| fs::remove_file(node.at(SNAPSHOT)).unwrap(),
            "it has no snapshot of etcd",
        ),
        (
            |node| node.write("/root/saved/b.db", fs::read(node.at(SNAPSHOT)).unwrap()),
            "more than one snapshot",
        ),
        (
            |node| fs::remove_file(node.at("/root/saved/kubernetes/pki/sa.key")).unwrap(),
            "needs /etc/kubernetes/pki/sa.key",
        ),
        (
            |node| node.write("/var/lib/etcd/member/snap/db", ""),
            "has /var/lib/etcd/member, so a cluster is here",
        ),
        (
            |node| node.write("/etc/kubernetes/kubelet.conf", ""),
            "a cluster is here",
        ),
    ];
    for (change, reason) in cases {
        let scene = another_site(1);
        change(&scene.nodes[1]);
        expect(&planned(&scene.nodes[1], None), &[reason]);
    }
}
