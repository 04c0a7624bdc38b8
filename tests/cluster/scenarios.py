"""Scenarios with one control plane. Each changes a healthy cluster, checks the scan's prediction, and repairs it."""

from __future__ import annotations

import json
import subprocess
import time

import shapes
from cluster import KUBELAB, Cluster, eventually, expect
from kdoctor import Kdoctor
from outcome import (
    expect_data,
    expect_etcd_cannot_bind,
    expect_log,
    expect_refusal,
    expect_repaired,
    expect_rerun_changes_nothing,
    fingerprint,
)
from registry import scenario

OLD, NEW = "192.168.64.2", "192.168.64.3"


@scenario(shapes.one_node)
def one_node(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """One node gets a new address. The repair refuses without the CA key, and can run twice."""
    cluster.reboot(cp1=NEW)
    expect_etcd_cannot_bind(kdoctor, "cp1")
    parts = kdoctor.parts()

    key = cluster.file("cp1", "/etc/kubernetes/pki/etcd/ca.key")
    hidden = key.rename(cluster.file("cp1", "/root/ca.key"))
    expect_refusal(kdoctor, "cp1", parts[0].command, "no CA key")
    expect("cp1 has no CA key" in kdoctor.plan(), "the plan does not notice that the CA key is missing")
    hidden.rename(key)

    kdoctor.take(parts)
    expect_rerun_changes_nothing(kdoctor, parts)
    expect_repaired(kdoctor)


@scenario(shapes.one_node)
def interrupted(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """The power fails at four points of the repair, and the same command runs again each time."""
    cluster.reboot(cp1=NEW)
    expect_etcd_cannot_bind(kdoctor, "cp1")
    (part,) = kdoctor.parts()
    for point in (
        "stopped the kubelet",
        "changed /etc/kubernetes/admin.conf",
        "signed /etc/kubernetes/pki/apiserver.crt",
        "kube-proxy is up to date",
    ):
        command = [str(KUBELAB), "exec", "cp1", *part.command]
        with subprocess.Popen(
            command, env=cluster.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as running:
            expect(any(point in line for line in running.stdout or []), f"the repair never said {point!r}")
            cluster.cut_power_at_once()
        expect(running.returncode != 0, f"the repair finished despite the cut at {point!r}")
        cluster.reboot()
    kdoctor.take([part])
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
    parts = kdoctor.repair()
    expect_rerun_changes_nothing(kdoctor, parts)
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
    cluster.switch_on()
    cluster.change_address("cp1", NEW)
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
    """The repair is planned before the move, refuses until then, can be undone, and runs again."""
    cluster.switch_on()
    expect(kdoctor.scan("--move", f"{OLD}={NEW}").restart == "no", "the scan thinks the move harmless")
    parts = kdoctor.parts("--move", f"{OLD}={NEW}")
    expect_refusal(kdoctor, "cp1", parts[0].command, f"does not have {NEW}")
    original = fingerprint(cluster, "cp1")

    cluster.reboot(cp1=NEW)
    expect_etcd_cannot_bind(kdoctor, "cp1")
    kdoctor.take(parts)
    cluster.kubectl("create", "configmap", "before-the-undo")
    expect_refusal(kdoctor, "cp1", [*parts[0].command, "--undo"], "--force")
    kdoctor.take(parts, "--undo", "--force")
    expect(fingerprint(cluster, "cp1") == original, "--undo did not put every file back")
    cluster.reboot(cp1=OLD)
    cluster.wait_until_healthy()
    expect_data(cluster)
    cluster.kubectl("get", "configmap", "before-the-undo")

    cluster.reboot(cp1=NEW)
    kdoctor.take(parts)
    expect_repaired(kdoctor)


@scenario(shapes.one_node)
def by_hand(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """One node moves, and somebody deleted apiserver.crt by hand. The repair makes a new one."""
    cluster.file("cp1", "/etc/kubernetes/pki/apiserver.crt").unlink()
    cluster.reboot(cp1=NEW)
    expect_etcd_cannot_bind(kdoctor, "cp1")
    kdoctor.repair()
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

    parts = kdoctor.parts()
    kdoctor.take(parts)
    expect_rerun_changes_nothing(kdoctor, parts)
    expect_repaired(kdoctor)


@scenario(shapes.two_workers)
def worker_node_ip(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Both workers move. Only the one with --node-ip needs a repair."""
    cluster.switch_on()
    cluster.boot("w1", "192.168.64.21")
    cluster.boot("w2", "192.168.64.22")
    kdoctor.scan().expect_broken("w1", "etc/default/kubelet")
    expect_log(cluster, "w1", "kubelet.log", "not found in the host's network interfaces")
    parts = kdoctor.repair()
    expect([part.node for part in parts] == ["w1"], f"the parts are {parts}")
    expect_repaired(kdoctor)


@scenario(shapes.one_node_with_systemd)
def systemd(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A node with real systemd moves. admin.conf dials a haproxy that binds the node's address, and has failed."""
    cluster.reboot(cp1=NEW)
    # On so slow a node its restarts are too far apart for systemd to give up by itself.
    cluster.write("cp1", "/run/systemd/system/haproxy.service.d/once.conf", "[Service]\nRestart=no\n")
    cluster.run("cp1", "systemctl", "daemon-reload")
    eventually("haproxy fails", lambda: cluster.succeeds("cp1", "systemctl", "is-failed", "haproxy"))
    scan = kdoctor.scan()
    scan.expect_broken("cp1", "manifests/etcd.yaml")
    scan.expect_broken("cp1", "haproxy.cfg")
    kdoctor.repair()
    cluster.run("cp1", "systemctl", "is-active", "haproxy")
    cluster.wait_until_healthy()
    expect(not kdoctor.scan().broken, "the scan still finds something broken")
    # This power cut loses whatever the repair did not sync.
    cluster.switch_on()
    expect_data(cluster)


@scenario(shapes.one_node_with_systemd)
def at_boot(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """With the service, a node comes back by itself on three addresses, and changes nothing without a lease."""

    def log() -> str:
        return cluster.run("cp1", "journalctl", "--boot", "--unit", "kdoctor-repair", "--output", "cat")

    def files() -> str:
        return cluster.run("cp1", "sh", "-c", "find /etc/kubernetes /etc/haproxy -type f | sort | xargs sha256sum")

    cluster.reboot()
    cluster.put("cp1", kdoctor.binary, "/root/kdoctor")
    cluster.run("cp1", "/root/kdoctor", "repair", "--install-service")
    before = files()
    cluster.lab("boot", "cp1", "none")
    eventually("the service says why it waits", lambda: "no address" in log())
    expect(files() == before, "a boot without a lease changed a file")

    for address in (NEW, "10.40.0.9", "192.168.64.4"):
        cluster.reboot(cp1=address)
        deadline = time.monotonic() + 600
        while not log() or cluster.succeeds("cp1", "systemctl", "is-active", "kdoctor-repair"):
            expect(time.monotonic() < deadline, f"the service did not end:\n{log()}")
            time.sleep(5)
        expect("Done on cp1." in log(), f"the service did not repair the move to {address}:\n{log()}")
    cluster.switch_on()
    expect_data(cluster)
    expect("has not moved" in log(), f"the service did not leave an unchanged node alone:\n{log()}")
    waiting = cluster.run("cp1", "systemctl", "show", "kdoctor-repair", "--property=Before,Type")
    expect("kubelet" not in waiting and "Type=simple" in waiting, f"the boot waits for the service: {waiting}")
    cluster.run("cp1", "/root/kdoctor", "repair", "--remove-service")
    expect(not cluster.succeeds("cp1", "systemctl", "cat", "kdoctor-repair"), "the unit is still there")


@scenario(shapes.one_node)
def timing(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Prints the time from the start of a repair to a healthy cluster, against that from a plain reboot."""

    def seconds_until_healthy(started: float) -> float:
        eventually("the cluster is healthy", lambda: not cluster.faults(), 240)
        return time.monotonic() - started

    # The disks were last on long ago, so no lease passes for a fresh one.
    started = time.monotonic()
    cluster.reboot()
    plain = seconds_until_healthy(started)
    cluster.reboot(cp1=NEW)
    expect_etcd_cannot_bind(kdoctor, "cp1")
    time.sleep(16)
    parts = kdoctor.parts()
    started = time.monotonic()
    kdoctor.take(parts)
    repaired = seconds_until_healthy(started)
    expect_data(cluster)
    print(f"repair to healthy / reboot to healthy: {repaired:.0f} s / {plain:.0f} s = {repaired / plain:.2f}")
