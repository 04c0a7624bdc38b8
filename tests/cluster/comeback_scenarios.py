"""Clusters that need more than a new address: one that was off for over a year, and one whose machines are gone."""

from __future__ import annotations

import shutil

import shapes
from cluster import Cluster, expect
from edits import PKI, expire_kubeconfig, expire_kubelets_certificate, reissue
from kdoctor import Kdoctor
from outcome import expect_refusal, expect_repaired
from registry import scenario
from remote import Remote

CERTIFICATES = [
    "apiserver",
    "apiserver-etcd-client",
    "apiserver-kubelet-client",
    "etcd/server",
    "etcd/peer",
    "etcd/healthcheck-client",
]


def let_a_year_pass(cluster: Cluster) -> None:
    """A lab node cannot have a clock of its own, so each certificate is signed again to have ended yesterday."""
    cluster.reboot()
    for node in cluster.addresses:
        cluster.run(node, "systemctl", "stop", "kubelet")
        expire_kubelets_certificate(cluster, node)
    for node in cluster.control_planes:
        for name in CERTIFICATES:
            reissue(cluster, name, days=-1, node=node)
        reissue(cluster, "front-proxy-client", days=-1, authority=f"{PKI}/front-proxy-ca", node=node)
        for name in ("admin", "super-admin", "scheduler", "controller-manager"):
            if cluster.file(node, f"/etc/kubernetes/{name}.conf").exists():
                expire_kubeconfig(cluster, name, node)
    shutil.copy(cluster.file("cp1", "/etc/kubernetes/admin.conf"), cluster.file("cp1", "/root/.kube/config"))


def expect_renewed(kdoctor: Kdoctor) -> None:
    cluster = kdoctor.cluster
    for node in cluster.control_planes:
        listing = cluster.run(node, "kubeadm", "certs", "check-expiration")
        expect("<invalid>" not in listing, f"something on {node} is still expired:\n{listing}")
    Remote(kdoctor).expect_live_yes()
    expect_repaired(kdoctor)


@scenario(shapes.two_workers)
def forgotten(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Every certificate of a control plane and two workers has expired, and two of them have moved."""
    let_a_year_pass(cluster)
    cluster.reboot(cp1="192.168.64.3", w1="192.168.64.21")
    remote = Remote(kdoctor)
    remote.repair(*remote.through_lab())
    expect_renewed(kdoctor)


@scenario(shapes.three_members)
def forgotten_members(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Three control planes are where they were, and refuse each other's expired certificates."""
    let_a_year_pass(cluster)
    cluster.reboot()
    remote = Remote(kdoctor)
    remote.repair(*remote.through_lab())
    expect_renewed(kdoctor)


@scenario(shapes.one_node)
def another_site(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A saved cluster comes up on a machine with another name and network, and a worker joins it."""
    cluster.switch_on()
    cluster.etcdctl("cp1", "snapshot", "save", "/root/snapshot.db")
    cluster.run("cp1", "tar", "czf", "/root/saved.tar.gz", "-C", "/", "etc/kubernetes", "root/snapshot.db")
    recover = ["--recover", "/root/saved.tar.gz"]
    expect_refusal(kdoctor, "cp1", kdoctor.command_here(*recover), "a cluster is here already")
    cluster.power_off()
    cluster.addresses.clear()

    cluster.boot("cp-new", "10.30.0.5")
    cluster.put("cp-new", cluster.file("cp1", "/root/saved.tar.gz"), "/root/saved.tar.gz")
    printed = kdoctor.here(*recover)
    expect("Done on cp-new." in printed and "--print-join-command" in printed, printed)
    kdoctor.here("--undo", "--force")
    expect("Done on cp-new." in kdoctor.here(*recover), "after an undo, the same recovery was not done")

    cluster.write("cp-new", "/root/.kube/config", cluster.file("cp-new", "/etc/kubernetes/admin.conf").read_text())
    cluster.boot("w1", "10.30.0.6")
    cluster.lab("join", "w1", "cp-new")
    cluster.wait_until_healthy()
    Remote(kdoctor).expect_live_yes()
    cluster.run("cp-new", "kubeadm", "upgrade", "node", "--dry-run", "--ignore-preflight-errors=all")
    expect_repaired(kdoctor)
