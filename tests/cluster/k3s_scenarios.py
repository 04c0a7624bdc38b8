"""Scenarios on real k3s. They are skipped without --k3s."""

from __future__ import annotations

import json

import k3s_shapes
from cluster import Cluster, eventually, expect
from kdoctor import Kdoctor
from outcome import cut_power_while_writing, expect_data, expect_writes
from registry import scenario
from remote import Remote

ELSEWHERE = {"cp1": "10.20.0.2", "cp2": "10.20.0.3", "cp3": "10.20.0.4"}


def expect_same_data(cluster: Cluster) -> None:
    """Every member is where its node is, and has the same keys at one revision."""
    members = json.loads(cluster.etcdctl("cp1", "member", "list", "-w", "json"))["members"]
    urls = sorted(member["peerURLs"][0] for member in members)
    expect(urls == sorted(f"https://{cluster.addresses[node]}:2380" for node in cluster.control_planes), f"{urls}")

    def agree() -> bool:
        answers = json.loads(cluster.etcdctl("cp1", "endpoint", "hashkv", "--cluster", "-w", "json"))
        return len({(each["HashKV"]["header"]["revision"], each["HashKV"]["hash"]) for each in answers}) == 1

    eventually("etcd's members agree on revision and hash", agree)


def expect_repaired(kdoctor: Kdoctor) -> None:
    cluster, remote = kdoctor.cluster, Remote(kdoctor)
    cluster.wait_until_healthy()
    expect_data(cluster)
    nodes = json.loads(cluster.kubectl("get", "nodes", "-o", "json"))["items"]
    reported = {node["metadata"]["name"]: node["status"]["addresses"][0]["address"] for node in nodes}
    expect(reported == cluster.addresses, f"the nodes report {reported}")
    if cluster.file("cp1", "/var/lib/rancher/k3s/server/db/etcd/member").exists():
        expect_same_data(cluster)
    remote.expect_live_yes()
    plan = remote.run("plan", *remote.through_lab())
    expect("Nothing to repair" in plan, f"after the repair there is still a plan:\n{plan}")
    cluster.switch_on()
    expect_data(cluster)


@scenario(k3s_shapes.k3s_with_sqlite)
def k3s_sqlite(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A k3s server with SQLite and its agent both move. The same command adds a name to the certificate."""
    cluster.reboot(cp1="192.168.64.3", w1="192.168.64.12")
    remote = Remote(kdoctor)
    remote.repair(*remote.through_lab(), "--add-san", "api.lab.test")
    ca = ["--cacert", "/var/lib/rancher/k3s/agent/server-ca.crt"]
    cluster.run("w1", "curl", "-fs", *ca, "--connect-to", "::192.168.64.3:", "https://api.lab.test:6443/ping")
    expect_repaired(kdoctor)


@scenario(k3s_shapes.k3s_with_etcd)
def k3s_lone_etcd(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A lone k3s server with etcd moves under its feet, goes back with --undo, and is repaired as at boot."""
    cluster.switch_on()
    cluster.change_address("cp1", "192.168.64.3")
    expect("Done on cp1." in kdoctor.here(), "the repair was not done")
    cluster.reboot(cp1="192.168.64.2")
    kdoctor.here("--undo")
    expect_same_data(cluster)
    cluster.reboot(cp1="10.20.0.2")
    expect("Done on cp1." in kdoctor.here("--at-boot"), "the repair at boot was not done")
    expect_repaired(kdoctor)


@scenario(k3s_shapes.k3s_with_three_servers)
def k3s_one_of_three(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """The first of three k3s servers moves, and the others joined through its address."""
    cluster.reboot(cp1="192.168.64.12")
    remote = Remote(kdoctor)
    remote.repair(*remote.through_lab())
    expect_repaired(kdoctor)


@scenario(k3s_shapes.k3s_with_three_servers)
def k3s_all_three(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Three k3s servers lose power amid writes, and all move. It fails again during the repair. No write is lost."""
    cluster.switch_on()
    acknowledged = cut_power_while_writing(cluster)
    cluster.reboot(**ELSEWHERE)
    remote = Remote(kdoctor)
    with remote.start("repair", "--yes", *remote.through_lab()) as first:
        said = []
        for line in first.stdout or []:
            said.append(line)
            if "added the new peer URLs" in line:
                cluster.cut_power_at_once()
    expect(any("added the new peer URLs" in line for line in said), "".join(said))
    cluster.reboot()
    remote.repair(*remote.through_lab())
    expect_repaired(kdoctor)
    expect_writes(cluster, acknowledged)


@scenario(k3s_shapes.k3s_with_three_servers)
def k3s_rotated(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Each of three k3s servers takes the next one's address. At their old ones, --undo brings them back."""
    original = dict(cluster.addresses)
    cluster.reboot(cp1=original["cp2"], cp2=original["cp3"], cp3=original["cp1"])
    remote = Remote(kdoctor)
    remote.repair(*remote.through_lab())
    expect_same_data(cluster)
    cluster.reboot(**original)
    remote.run("repair", "--yes", "--undo", "--force", *remote.through_lab())
    expect_repaired(kdoctor)
