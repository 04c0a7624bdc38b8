"""Scenarios in which etcd's members have a past: a fork, a clone, a member that is gone."""

from __future__ import annotations

import shutil
import subprocess

import shapes
from cluster import Cluster, Failure, eventually, expect
from kdoctor import Kdoctor
from member_scenarios import ELSEWHERE, ETCD_MANIFEST
from outcome import expect_addresses, expect_data, expect_refusal, fingerprint
from registry import scenario
from remote import Remote


def put(cluster: Cluster, node: str, key: str) -> None:
    def is_acknowledged() -> bool:
        try:
            return "OK" in cluster.etcdctl(node, "put", key, "acknowledged")
        except Failure:
            return False

    eventually(f"{node} takes a write", is_acknowledged)


def expect_on_every_member(cluster: Cluster, key: str) -> None:
    for node in cluster.control_planes:
        expect("acknowledged" in cluster.etcdctl(node, "get", key), f"{node} lacks the write {key}")


def expect_serving(cluster: Cluster) -> None:
    cluster.wait_until_healthy()
    expect_data(cluster)
    expect_addresses(cluster)


def fork(cluster: Cluster) -> None:
    """cp1 moves, and somebody revives its etcd alone. Each side then takes a write."""
    cluster.reboot()
    put(cluster, "cp1", "shared")
    cluster.lab("off", "cp1")
    manifest = cluster.file("cp1", ETCD_MANIFEST)
    moved = manifest.read_text().replace("172.18.0.2", "172.18.0.12")
    manifest.write_text(moved.replace("- etcd\n", "- etcd\n    - --force-new-cluster\n"))
    cluster.boot("cp1", "172.18.0.12")
    put(cluster, "cp1", "of-the-fork")
    cluster.lab("off", "cp1")
    manifest.write_text(moved)
    cluster.boot("cp1", "172.18.0.12")
    put(cluster, "cp1", "of-the-fork")
    put(cluster, "cp2", "of-the-majority")


def keep_the_majority(cluster: Cluster, kdoctor: Kdoctor) -> None:
    remote = Remote(kdoctor)
    nodes = remote.through_lab()
    before = [fingerprint(cluster, node) for node in cluster.addresses]
    expect("--etcd-from" in remote.repair(*nodes, exits=2), "the repair does not ask whose data to keep")
    expect([fingerprint(cluster, node) for node in cluster.addresses] == before, "a question changed a file")
    remote.repair(*nodes, "--etcd-from", "cp2")
    expect_serving(cluster)
    expect_on_every_member(cluster, "of-the-majority")


@scenario(shapes.three_members)
def forked_member(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """One member was revived with --force-new-cluster. The repair asks, and the two that serve never fail."""
    fork(cluster)
    keep_the_majority(cluster, kdoctor)
    for node in ("cp2", "cp3"):
        logs = cluster.file(node, "/var/log/pods").glob("*/etcd/*.log")
        expect(not any("panic" in log.read_text(errors="replace") for log in logs), f"etcd on {node} crashed")


@scenario(shapes.three_members)
def forked_and_moved(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """After such a fork all three move. The fork has the higher term, and the majority's write is kept."""
    fork(cluster)
    cluster.reboot(**ELSEWHERE)
    keep_the_majority(cluster, kdoctor)


@scenario(shapes.three_members)
def cloned_control_plane(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A copy of cp2 boots with another lease. The boot service leaves the running original its member."""
    subprocess.run(["cp", "-a", cluster.folder / "cp2", cluster.folder / "clone"], check=True)
    cluster.switch_on()
    members = cluster.etcdctl("cp1", "member", "list")
    cluster.boot("clone", "172.18.0.33", "--hostname", "cp2")
    cluster.put("clone", kdoctor.binary, "/root/kdoctor")
    command = [*kdoctor.stock_shell("clone"), "/root/kdoctor", "repair", "--at-boot", "--wait", "30"]
    expect_refusal(kdoctor, "clone", command, "still answers")
    expect(cluster.etcdctl("cp1", "member", "list") == members, "the clone changed the member list")


def give_up_cp3(cluster: Cluster, kdoctor: Kdoctor) -> None:
    remote = Remote(kdoctor)
    nodes = remote.through_lab()
    expect("--without" in remote.repair(*nodes, exits=2), "the refusal names no way on")
    remote.repair(*nodes, "--without", "cp3")
    expect_on_every_member(cluster, "before-the-move")
    expect_data(cluster)
    members = cluster.etcdctl("cp1", "member", "list").splitlines()
    expect(len(members) == len(cluster.addresses), f"etcd's members are {members}")
    cluster.etcdctl("cp1", "endpoint", "health", "--cluster")


def write_and_cut(cluster: Cluster) -> None:
    cluster.reboot()
    put(cluster, "cp3", "before-the-move")
    cluster.cut_power_at_once()


@scenario(shapes.three_members)
def member_gone(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """All three were to move, and one never comes back. --without restores the two."""
    write_and_cut(cluster)
    del cluster.addresses["cp3"]
    cluster.reboot(cp1=ELSEWHERE["cp1"], cp2=ELSEWHERE["cp2"])
    give_up_cp3(cluster, kdoctor)


@scenario(shapes.three_members)
def member_data_gone(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """All three move, and one has lost its data. --without restores all three from the two."""
    write_and_cut(cluster)
    shutil.rmtree(cluster.file("cp3", "/var/lib/etcd/member"))
    cluster.reboot(**ELSEWHERE)
    give_up_cp3(cluster, kdoctor)
