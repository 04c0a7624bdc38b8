"""Each scenario changes a healthy cluster that holds data, checks the scan's prediction, and repairs it."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Callable
from pathlib import Path

import shapes
from cluster import KUBELAB, Cluster, eventually, expect
from kdoctor import Kdoctor, node_of
from outcome import (
    expect_data,
    expect_etcd_cannot_bind,
    expect_log,
    expect_repaired,
    expect_rerun_changes_nothing,
    fingerprint,
)

Scenario = Callable[[Cluster, Kdoctor], None]
SCENARIOS: dict[str, tuple[shapes.Shape, Scenario]] = {}

OLD, NEW = "192.168.64.2", "192.168.64.3"


def scenario(shape: shapes.Shape) -> Callable[[Scenario], Scenario]:
    def register(function: Scenario) -> Scenario:
        SCENARIOS[function.__name__.replace("_", "-")] = (shape, function)
        return function

    return register


def expect_refusal(kdoctor: Kdoctor, script: Path, node: str, reason: str) -> None:
    cluster = kdoctor.cluster
    before = fingerprint(cluster, node)
    done = cluster.lab("exec", node, *kdoctor.install(script, node), check=False)
    expect(done.returncode != 0 and reason in done.stderr, f"no refusal with {reason!r}: {done.stdout}{done.stderr}")
    expect(fingerprint(cluster, node) == before, "a script that refused changed a file")
    expect(cluster.succeeds(node, "systemctl", "is-active", "kubelet"), "a script that refused stopped the kubelet")


@scenario(shapes.one_node)
def one_node(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """One node gets a new address. The script refuses without the CA key, and can run twice."""
    cluster.reboot(cp1=NEW)
    expect_etcd_cannot_bind(kdoctor, "cp1")
    scripts = kdoctor.scripts()
    (on_node,) = kdoctor.scripts_on_node("cp1")
    expect(on_node.read_text() == scripts[0].read_text(), "the node and its bundle get different scripts")

    key = cluster.file("cp1", "/etc/kubernetes/pki/etcd/ca.key")
    hidden = key.rename(cluster.file("cp1", "/root/ca.key"))
    expect_refusal(kdoctor, scripts[0], "cp1", "ca.key is missing")
    expect("cp1 has no CA key" in kdoctor.plan(), "the plan does not notice that the CA key is missing")
    hidden.rename(key)

    kdoctor.run_scripts(scripts)
    expect_rerun_changes_nothing(kdoctor, scripts)
    expect_repaired(kdoctor)


@scenario(shapes.one_node)
def interrupted(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """The power fails at four points of the repair, and the same script runs again each time."""
    cluster.reboot(cp1=NEW)
    expect_etcd_cannot_bind(kdoctor, "cp1")
    (script,) = kdoctor.scripts()
    for point in (
        "stopped the kubelet",
        "changed /etc/kubernetes/admin.conf",
        "apiserver.crt",
        "kube-proxy is up to date",
    ):
        command = [str(KUBELAB), "exec", "cp1", *kdoctor.install(script, "cp1")]
        with subprocess.Popen(
            command, env=cluster.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as running:
            expect(any(point in line for line in running.stdout or []), f"the script never said {point!r}")
            # Its next line of output ends it, sooner than the power can be cut.
            if running.stdout:
                running.stdout.close()
            cluster.power_off()
        expect(running.returncode != 0, f"the script finished despite the cut at {point!r}")
        cluster.reboot()
    kdoctor.run_scripts([script])
    expect_repaired(kdoctor)


@scenario(shapes.one_older_node)
def upgrade(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A 1.33 node moves, is repaired, and then upgrades to 1.34."""
    cluster.reboot(cp1=NEW)
    expect_etcd_cannot_bind(kdoctor, "cp1")
    kdoctor.repair()
    cluster.wait_until_healthy()
    cluster.lab("use", "cp1", "1.34.3", "kubeadm")
    cluster.run("cp1", "kubeadm", "upgrade", "apply", "v1.34.3", "-y", "--ignore-preflight-errors=all")
    cluster.lab("use", "cp1", "1.34.3")
    expect_repaired(kdoctor)
    expect(json.loads(cluster.kubectl("get", "--raw", "/version"))["gitVersion"] == "v1.34.3", "not upgraded")


@scenario(shapes.one_ipv6_node)
def ipv6(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """An IPv6 node moves, with its address written out in full in one file."""
    kubeconfig = cluster.file("cp1", "/etc/kubernetes/scheduler.conf")
    kubeconfig.write_text(kubeconfig.read_text().replace("fd00:64::2", "FD00:0064:0:0:0:0:0:2"))
    cluster.reboot(cp1="fd00:64::2:3")
    expect_etcd_cannot_bind(kdoctor, "cp1")
    scripts = kdoctor.repair()
    expect_rerun_changes_nothing(kdoctor, scripts)
    expect_repaired(kdoctor)


@scenario(shapes.one_node)
def half_done(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Somebody ran `sed -i.bak` over the manifests and kubeconfigs, and deleted one of etcd's certificates."""
    cluster.reboot(cp1=NEW)
    cluster.run(
        "cp1",
        "bash",
        "-c",
        f"cd /etc/kubernetes; sed -i.bak s/{OLD}/{NEW}/g manifests/kube-apiserver.yaml; "
        f"sed -i s/{OLD}/{NEW}/g manifests/etcd.yaml *.conf",
    )
    cluster.reboot()
    kdoctor.scan().expect_broken("cp1", "pki/apiserver.crt")
    expect_log(cluster, "cp1", "kubelet.log", f"not {NEW}")
    cluster.run("cp1", "bash", "-c", "rm /etc/kubernetes/pki/etcd/server.{crt,key}")
    kdoctor.repair()
    expect_repaired(kdoctor)


@scenario(shapes.one_node)
def without_reboot(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """The address changes under a running node."""
    cluster.run("cp1", "ip", "address", "del", f"{OLD}/24", "dev", "eth0")
    cluster.run("cp1", "ip", "address", "add", f"{NEW}/24", "dev", "eth0")
    cluster.run("cp1", "ip", "route", "replace", "default", "via", "192.168.64.1")
    cluster.addresses["cp1"] = NEW
    kdoctor.scan().expect_broken("cp1", "admin.conf")
    expect(cluster.faults(), "the cluster did not notice the change")
    kdoctor.repair()
    expect_repaired(kdoctor)


@scenario(shapes.one_node)
def renamed_host(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """The host gets another name."""
    cluster.boot("cp1", OLD, "--hostname", "renamed")
    expect(kdoctor.scan().restart == "no", "the scan misses the rename")
    expect_log(cluster, "cp1", "kubelet.log", "node 'cp1' cannot read 'renamed'")
    kdoctor.repair()
    expect_repaired(kdoctor)


@scenario(shapes.one_node)
def planned_move(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """The script is written before the move, refuses until then, can be undone, and runs again."""
    expect(kdoctor.scan("--move", f"{OLD}={NEW}").restart == "no", "the scan thinks the move harmless")
    scripts = kdoctor.scripts("--move", f"{OLD}={NEW}")
    expect_refusal(kdoctor, scripts[0], "cp1", f"does not have {NEW}")
    original = fingerprint(cluster, "cp1")

    cluster.reboot(cp1=NEW)
    expect_etcd_cannot_bind(kdoctor, "cp1")
    kdoctor.run_scripts(scripts)
    kdoctor.run_scripts(scripts, "--undo")
    expect(fingerprint(cluster, "cp1") == original, "--undo did not put every file back")
    cluster.reboot(cp1=OLD)
    cluster.wait_until_healthy()
    expect_data(cluster)

    cluster.reboot(cp1=NEW)
    kdoctor.run_scripts(scripts)
    expect_repaired(kdoctor)


@scenario(shapes.one_node)
def by_hand(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """One node moves and has lost apiserver.crt. The operator types the commands that the plan prints."""
    cluster.file("cp1", "/etc/kubernetes/pki/apiserver.crt").unlink()
    cluster.reboot(cp1=NEW)
    expect_etcd_cannot_bind(kdoctor, "cp1")
    kdoctor.type_commands(kdoctor.plan())
    expect_repaired(kdoctor)


@scenario(shapes.two_workers)
def workers(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """The control plane swaps addresses with a worker that has --node-ip. Another worker has a local proxy."""
    cluster.reboot(cp1="192.168.64.11", w1=OLD)
    expect_etcd_cannot_bind(kdoctor, "cp1")
    scan = kdoctor.scan()
    scan.expect_broken("w1", "kubelet.conf")
    expect_log(cluster, "w1", "kubelet.log", f"dial tcp {OLD}:6443: connect: connection refused")
    scan.expect_broken("w2", "nginx.conf")
    expect_log(cluster, "w2", "pods/*/nginx-proxy/*.log", "while connecting to upstream")

    scripts = kdoctor.scripts()
    expect_refusal(kdoctor, scripts[0], "w1", "this script is for")
    kdoctor.run_scripts(scripts)
    expect_rerun_changes_nothing(kdoctor, scripts)
    expect_repaired(kdoctor)


@scenario(shapes.two_workers)
def worker_node_ip(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Both workers move. Only the one with --node-ip needs a repair."""
    cluster.boot("w1", "192.168.64.21")
    cluster.boot("w2", "192.168.64.22")
    kdoctor.scan().expect_broken("w1", "etc/default/kubelet")
    expect_log(cluster, "w1", "kubelet.log", "not found in the host's network interfaces")
    scripts = kdoctor.repair()
    expect([node_of(script) for script in scripts] == ["w1"], f"the scripts are {scripts}")
    expect_repaired(kdoctor)


@scenario(shapes.three_members)
def one_member(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """One of three control planes moves, and /etc/hosts still has its old address on every node."""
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
    cluster.lab("off", "cp1")
    write = ["kubectl", "--server=https://172.18.0.3:6443", "--request-timeout=5s", "create", "configmap", "last-write"]
    eventually("two members accept a write", lambda: cluster.succeeds("cp2", *write))
    database = cluster.file("cp2", "/var/lib/etcd/member/snap/db")
    eventually("it is on disk", lambda: b"last-write" in database.read_bytes())
    cluster.reboot(cp1="172.19.0.2", cp2="172.19.0.3", cp3="172.19.0.4")
    expect_etcd_cannot_bind(kdoctor, "cp1", "cp2", "cp3")

    scripts = kdoctor.scripts()
    expect_refusal(kdoctor, scripts[3], node_of(scripts[3]), "Run the scripts in order")
    kdoctor.run_scripts(scripts[:3])
    # As if cp1's restore had been cut off just after it moved the old data aside.
    cluster.run("cp1", "mv", "/var/lib/etcd/member", "/var/lib/etcd/member.before.cut")
    kdoctor.run_scripts(scripts[3:], after=scripts[2])
    expect_repaired(kdoctor)
    cluster.kubectl("get", "configmap", "last-write")


@scenario(shapes.three_members)
def swapped_members(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Two of three swap addresses. Running every script again does not swap them back or lose a write."""
    cluster.reboot(cp2="172.18.0.4", cp3="172.18.0.3")
    expect_etcd_cannot_bind(kdoctor, "cp2", "cp3")
    scripts = kdoctor.repair()
    expect_rerun_changes_nothing(kdoctor, scripts)
    expect_repaired(kdoctor)


@scenario(shapes.three_members)
def half_restored(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """All three move. The scripts are lost after one member is restored, and a new plan finishes the repair."""
    cluster.reboot(cp1="172.19.0.2", cp2="172.19.0.3", cp3="172.19.0.4")
    expect_etcd_cannot_bind(kdoctor, "cp1", "cp2", "cp3")
    kdoctor.run_scripts(kdoctor.scripts()[:4])
    kdoctor.repair()
    expect_repaired(kdoctor)


@scenario(shapes.three_members)
def stale_peer_urls(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A swap was repaired but for etcd's member list. The cluster still serves, so nothing is restored."""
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
    """After the commands of `plan --prevent`, every node moves and only /etc/hosts follows."""

    def publish(addresses: dict[str, str]) -> None:
        shapes.name_endpoint(cluster, list(addresses.values()))
        for node in addresses:
            with cluster.file(node, "/etc/hosts").open("a") as hosts:
                hosts.writelines(f"{address} {name}\n" for name, address in addresses.items())

    publish(cluster.addresses)
    # Pods copy /etc/hosts when they start, and the members that are not converted yet must resolve those that are.
    cluster.reboot()
    cluster.wait_until_healthy()
    kdoctor.type_commands(kdoctor.plan("--prevent"))
    cluster.wait_until_healthy()

    moved = {"cp1": "172.19.0.12", "cp2": "172.19.0.13", "cp3": "172.19.0.14"}
    publish(moved)
    cluster.reboot(**moved)
    cluster.wait_until_healthy()
    expect_data(cluster)
    expect(kdoctor.scan().restart != "no", "the scan says that a cluster which restarted will not")
