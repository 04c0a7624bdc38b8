"""Scenarios with three control planes, in which etcd's data is at stake."""

from __future__ import annotations

import subprocess

import shapes
from cluster import Cluster, eventually, expect
from kdoctor import Kdoctor
from outcome import (
    cut_power_while_writing,
    expect_data,
    expect_etcd_cannot_bind,
    expect_refusal,
    expect_repaired,
    expect_rerun_changes_nothing,
    expect_writes,
)
from registry import scenario

ETCD_MANIFEST = "/etc/kubernetes/manifests/etcd.yaml"
ELSEWHERE = {"cp1": "172.19.0.2", "cp2": "172.19.0.3", "cp3": "172.19.0.4"}


@scenario(shapes.three_members)
def one_member(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """One of three control planes moves, and /etc/hosts still has its old address on every node."""
    cluster.switch_on()
    members = cluster.etcdctl("cp1", "member", "list")
    cluster.boot("cp3", "172.18.0.14")
    expect_etcd_cannot_bind(kdoctor, "cp3")
    kdoctor.repair()
    now = cluster.etcdctl("cp1", "member", "list")
    expect(now == members.replace("172.18.0.4", "172.18.0.14"), f"the members did not keep their IDs: {now}")
    for node in cluster.addresses:
        expect("172.18.0.4" not in cluster.file(node, "/etc/hosts").read_text(), f"/etc/hosts on {node} is stale")
    expect_repaired(kdoctor)


@scenario(shapes.three_members)
def all_members(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """All three move to another network, /etc/hosts is stale, and the first member missed the last write."""
    cluster.switch_on()
    cluster.lab("off", "cp1")
    write = ["kubectl", "--server=https://172.18.0.3:6443", "--request-timeout=5s", "create", "configmap", "last-write"]
    eventually("two members accept a write", lambda: cluster.succeeds("cp2", *write))
    cluster.reboot(**ELSEWHERE)
    expect_etcd_cannot_bind(kdoctor, "cp1", "cp2", "cp3")

    parts = kdoctor.parts()
    expect_refusal(kdoctor, "cp2", parts[1].command, "nothing from cp1")
    kdoctor.take(parts[:3])
    # As if cp1's restore had been cut off just after it moved the old data aside.
    cluster.run("cp1", "mv", "/var/lib/etcd/member", "/var/lib/etcd/member.before.cut")
    kdoctor.take(parts[3:], after=parts[2])
    expect_repaired(kdoctor)
    cluster.kubectl("get", "configmap", "last-write")


@scenario(shapes.three_members)
def swapped_members(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Two of three swap addresses. Running every part again does not swap them back or lose a write."""
    cluster.reboot(cp2="172.18.0.4", cp3="172.18.0.3")
    expect_etcd_cannot_bind(kdoctor, "cp2", "cp3")
    parts = kdoctor.repair()
    expect_rerun_changes_nothing(kdoctor, parts)
    expect_repaired(kdoctor)


@scenario(shapes.three_members)
def half_restored(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """All three move. The repair is abandoned after one member is restored, and a new plan finishes the repair."""
    cluster.reboot(**ELSEWHERE)
    expect_etcd_cannot_bind(kdoctor, "cp1", "cp2", "cp3")
    kdoctor.take(kdoctor.parts()[:4])
    for node in cluster.addresses:
        cluster.run(node, *kdoctor.stock_shell(node), "/root/kdoctor", "repair", "--yes", "--abandon")
    kdoctor.repair()
    expect_repaired(kdoctor)


@scenario(shapes.three_members)
def stale_peer_urls(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A swap was repaired but for etcd's member list. The cluster still serves, so nothing is restored."""
    cluster.switch_on()
    members = cluster.etcdctl("cp1", "member", "list")
    ids = {line.split(", ")[2]: line.split(", ")[0] for line in members.splitlines()}
    # The two can no longer dial each other, so the member that both can dial has to lead.
    all_members = ",".join(f"https://{address}:2379" for address in cluster.addresses.values())
    cluster.etcdctl("cp1", f"--endpoints={all_members}", "move-leader", ids["cp1"])
    for node, address in (("cp2", "172.18.0.99"), ("cp3", "172.18.0.3"), ("cp2", "172.18.0.4")):
        cluster.etcdctl("cp1", "member", "update", ids[node], f"--peer-urls=https://{address}:2380")
    kdoctor.repair()
    expect(cluster.etcdctl("cp1", "member", "list") == members, "the members are not as they were")
    expect_repaired(kdoctor)


@scenario(shapes.three_members)
def prevention(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """After `repair --prevent`, every node moves and only /etc/hosts follows."""
    shapes.name_nodes(cluster, cluster.addresses)
    # Pods copy /etc/hosts when they start, and the members that are not converted yet must resolve those that are.
    cluster.switch_on()
    kdoctor.repair("--prevent")

    moved = {"cp1": "172.19.0.12", "cp2": "172.19.0.13", "cp3": "172.19.0.14"}
    shapes.name_nodes(cluster, moved)
    cluster.reboot(**moved)
    cluster.wait_until_healthy()
    expect_data(cluster)
    expect(kdoctor.scan().restart != "no", "the scan says that a cluster which restarted will not")


@scenario(shapes.three_members)
def other_folders(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """All three move. One's volume leads to another folder, one has --wal-dir, and one has no etcdutl."""
    abandoned = cluster.file("cp1", "/var/lib/etcd")
    subprocess.run(["cp", "-a", abandoned, cluster.file("cp1", "/var/lib/etcd-restored")], check=True)
    manifest = cluster.file("cp1", ETCD_MANIFEST)
    manifest.write_text(manifest.read_text().replace(" path: /var/lib/etcd", " path: /var/lib/etcd-restored"))
    cluster.file("cp2", "/var/lib/etcd/member/wal").rename(cluster.file("cp2", "/var/lib/etcd/log"))
    manifest = cluster.file("cp2", ETCD_MANIFEST)
    manifest.write_text(manifest.read_text().replace("- etcd\n", "- etcd\n    - --wal-dir=/var/lib/etcd/log\n"))
    # Without these an upgrade would drop both edits, which is an error of its own.
    patches = {
        "cp1": "{op: replace, path: /spec/volumes/1/hostPath/path, value: /var/lib/etcd-restored}",
        "cp2": "{op: add, path: /spec/containers/0/command/-, value: --wal-dir=/var/lib/etcd/log}",
    }
    for node, patch in patches.items():
        cluster.file(node, "/etc/kubernetes/patches").mkdir(exist_ok=True)
        cluster.file(node, "/etc/kubernetes/patches/etcd+json.yaml").write_text(f"- {patch}\n")
    untouched = (abandoned / "member/snap/db").read_bytes()
    cluster.switch_on()
    cluster.kubectl("create", "configmap", "only-in-the-live-folder")
    cluster.etcdctl("cp2", "put", "written-once", "yes")

    cluster.reboot(**ELSEWHERE)
    cluster.run("cp3", "mount", "--bind", "/usr/bin/false", "/opt/lab/bin/etcdutl")
    kdoctor.repair()
    expect((abandoned / "member/snap/db").read_bytes() == untouched, "the repair touched the abandoned folder")
    for node in ("cp1", "cp2"):
        logs = cluster.file(node, "/var/backups").glob("kdoctor-*/etcd/member/wal/*.wal")
        is_whole = any(b"only-in-the-live-folder" in log.read_bytes() for log in logs)
        expect(is_whole, f"the backup on {node} is not of the live data")
    expect_repaired(kdoctor)
    cluster.kubectl("get", "configmap", "only-in-the-live-folder")
    for node in cluster.control_planes:
        fields = cluster.etcdctl(node, "get", "written-once", "--consistency=s", "-w", "fields")
        expect('"Version" : 1\n' in fields, f"{node} applied a write twice: {fields}")


@scenario(shapes.three_members)
def restored_member(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """One member was restored by hand, to a higher revision, and the other two kept serving. It joins them again."""
    cluster.switch_on()
    peers = ",".join(f"{node}=https://{address}:2380" for node, address in cluster.addresses.items())
    cluster.etcdctl("cp1", "snapshot", "save", "/root/snapshot.db")
    restore = f"etcdutl snapshot restore /root/snapshot.db --data-dir=/root/data --name=cp1 --initial-cluster={peers}"
    options = "--initial-advertise-peer-urls=https://172.18.0.2:2380 --bump-revision=1000000000 --mark-compacted"
    cluster.run("cp1", *restore.split(), *options.split())
    cluster.lab("off", "cp1")
    cluster.file("cp1", "/var/lib/etcd/member").rename(cluster.file("cp1", "/root/member"))
    cluster.file("cp1", "/root/data/member").rename(cluster.file("cp1", "/var/lib/etcd/member"))
    cluster.boot("cp1", cluster.addresses["cp1"])
    write = ["kubectl", "--server=https://172.18.0.3:6443", "--request-timeout=5s", "create", "configmap", "later"]
    eventually("two members accept a write", lambda: cluster.succeeds("cp2", *write))

    others = [line for line in cluster.etcdctl("cp2", "member", "list").splitlines() if "cp1" not in line]
    parts = kdoctor.repair()
    expect([part.node for part in parts] == ["cp1"], f"the parts are {parts}")
    members = cluster.etcdctl("cp1", "member", "list")
    expect(all(line in members for line in others), f"the two members that served were changed: {members}")
    expect_repaired(kdoctor)
    cluster.kubectl("get", "configmap", "later")


@scenario(shapes.three_members)
def cut_while_writing(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """The power fails on all three in the middle of writes, and all move. No acknowledged write is lost."""
    cluster.switch_on()
    acknowledged = cut_power_while_writing(cluster)
    databases = [cluster.file(node, "/var/lib/etcd/member/snap/db").read_bytes() for node in cluster.addresses]
    only_logged = [name for name in acknowledged if all(name.encode() not in database for database in databases)]
    print(f"of {len(acknowledged)} acknowledged writes, {len(only_logged)} are in no member's database", flush=True)

    cluster.reboot(**ELSEWHERE)
    kdoctor.repair()
    expect_repaired(kdoctor)
    expect_writes(cluster, acknowledged)
