"""Scenarios in which nothing moves, and an address or a name is wrong all the same.

Each shows the failure, checks the scan's verdict, and then follows the advice of the finding.
"""

from __future__ import annotations

import json
import re
import shutil
from typing import Any

import shapes
from cluster import Cluster, Failure, eventually, expect
from kdoctor import Kdoctor
from outcome import expect_data
from registry import scenario

CONTROL_PLANE, SECOND, THIRD = "192.168.64.2", "192.168.64.11", "192.168.64.12"
NAT = "10.0.2.15"
PATIENCE = 240


def findings(kdoctor: Kdoctor) -> list[dict[str, Any]]:
    done = kdoctor.run("scan", *sorted(kdoctor.collect().iterdir()), "--format", "json")
    found: list[dict[str, Any]] = json.loads(done.stdout)["findings"]
    return found


def advice(kdoctor: Kdoctor, rule: str, pattern: str) -> list[str]:
    """The words of the command that a finding of the rule gives."""
    found = findings(kdoctor)
    for finding in found:
        if (finding["rule"], finding["state"]) == (rule, "broken") and (command := re.search(pattern, finding["fix"])):
            return command[1].split()
    others = [(finding["state"], finding["fix"]) for finding in found if finding["rule"] == rule]
    raise Failure(f"no broken finding of {rule} advises /{pattern}/, only {others}")


def expect_clean(kdoctor: Kdoctor) -> None:
    scan = kdoctor.scan()
    expect((scan.restart, scan.upgrade, scan.broken) == ("yes", "yes", []), f"the scan is not clean: {scan}")


def internal_ip(cluster: Cluster, node: str) -> str:
    path = "jsonpath={.status.addresses[?(@.type=='InternalIP')].address}"
    return cluster.lab("exec", "cp1", "kubectl", "get", "node", node, "-o", path, check=False).stdout


def add_nat_adapter(cluster: Cluster, node: str) -> None:
    """As Vagrant does: the same address on every machine, with the default route, and no way to the others."""
    commands = [
        "ip link add nat0 type veth peer nat1",
        "ip link set nat0 up",
        "ip link set nat1 up",
        f"ip address add {NAT}/24 dev nat0",
        "ip route replace default via 10.0.2.2 dev nat0",
    ]
    cluster.run(node, "sh", "-ec", "; ".join(commands))
    cluster.run(node, "systemctl", "restart", "kubelet")


@scenario(shapes.one_node)
def shared_nat(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Both kubelets take a NAT address that both machines have, so the API server reaches its own for the worker."""
    cluster.switch_on()
    cluster.boot("w1", SECOND)
    for node in cluster.addresses:
        add_nat_adapter(cluster, node)
    cluster.lab("join", "w1", "cp1")
    eventually("both Nodes have the NAT address", lambda: internal_ip(cluster, "cp1") == NAT, PATIENCE)
    expect(internal_ip(cluster, "w1") == NAT, "the worker did not take the NAT address")

    def answering_kubelet() -> set[str]:
        pods = json.loads(cluster.kubectl("get", "--raw", "/api/v1/nodes/w1/proxy/pods"))["items"] or []
        return {pod["spec"]["nodeName"] for pod in pods}

    expect(answering_kubelet() == {"cp1"}, "a request for w1 did not end at cp1's kubelet")
    expect(kdoctor.scan().restart == "no", "the scan does not call the shared address broken")

    for finding in findings(kdoctor):
        if finding["rule"] == "node-picked-address" and (flag := re.search(r"--node-ip=[\d.]+", finding["fix"])):
            cluster.write(finding["node"], "/etc/default/kubelet", f"KUBELET_EXTRA_ARGS={flag[0]}\n")
            cluster.run(finding["node"], "systemctl", "restart", "kubelet")
    eventually("cp1 has its own address", lambda: internal_ip(cluster, "cp1") == CONTROL_PLANE, PATIENCE)
    eventually("w1's kubelet answers for w1", lambda: answering_kubelet() == {"w1"}, PATIENCE)
    expect_clean(kdoctor)


@scenario(shapes.one_node)
def loopback_peer(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """etcd stores the peer URL that a plain restore gives it. It serves, and a control plane's join fails."""
    cluster.switch_on()

    def members() -> list[dict[str, Any]]:
        listed: list[dict[str, Any]] = json.loads(cluster.etcdctl("cp1", "member", "list", "-w", "json"))["members"]
        return listed

    stored = cluster.kubectl("-n", "kube-system", "get", "configmap", "kubeadm-config", "-o", "json")
    endpoint = f"controlPlaneEndpoint: {CONTROL_PLANE}:6443\\nclusterName:"
    cluster.write("cp1", "/root/kubeadm-config.json", stored.replace("clusterName:", endpoint))
    cluster.kubectl("replace", "-f", "/root/kubeadm-config.json")
    cluster.etcdctl("cp1", "member", "update", f"{members()[0]['ID']:x}", "--peer-urls=http://localhost:2380")
    scan = kdoctor.scan()
    expect((scan.restart, scan.upgrade) == ("yes", "no"), f"the scan does not single out the join: {scan}")
    cure = advice(kdoctor, "etcd-stored-peer-url", r"`etcdctl (member update [^`]+)`")

    cluster.boot("cp2", SECOND)
    expect(cluster.lab("join", "cp2", "cp1", "--control-plane", check=False).returncode, "the join succeeded")
    learners = [member for member in members() if member.get("isLearner")]
    expect(learners, "the failed join left no learner")

    cluster.lab("off", "cp2")
    shutil.rmtree(cluster.folder / "cp2")
    cluster.kubectl("delete", "node", "cp2", "--ignore-not-found")
    cluster.etcdctl("cp1", "member", "remove", f"{learners[0]['ID']:x}")
    cluster.etcdctl("cp1", *cure)
    cluster.boot("cp2", SECOND)
    cluster.lab("join", "cp2", "cp1", "--control-plane")
    expect([member.get("isLearner") for member in members()] == [None, None], "etcd lacks two voting members")
    # The scan rightly gives no yes until the new node is Ready and its API server listens.
    cluster.wait_until_healthy()
    expect_data(cluster)
    expect_clean(kdoctor)


@scenario(shapes.one_node)
def cloned_worker(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A worker's disk is copied and the copy keeps its name with --hostname-override. The Node flaps between them."""
    cluster.switch_on()
    cluster.boot("w1", SECOND)
    cluster.lab("join", "w1", "cp1")
    cluster.boot("w2", THIRD)
    for folder in ("etc/kubernetes", "var/lib/kubelet/pki"):
        shutil.copytree(cluster.file("w1", folder), cluster.file("w2", folder), symlinks=True, dirs_exist_ok=True)
    for name in ("config.yaml", "instance-config.yaml", "kubeadm-flags.env"):
        cluster.put("w2", cluster.file("w1", f"var/lib/kubelet/{name}"), f"/var/lib/kubelet/{name}")
    cluster.write("w2", "/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--hostname-override=w1\n")
    cluster.run("w2", "systemctl", "restart", "kubelet")
    eventually("the Node has the clone's address", lambda: internal_ip(cluster, "w1") == THIRD, PATIENCE)
    eventually("it has the original's again", lambda: internal_ip(cluster, "w1") == SECOND, PATIENCE)
    expect(kdoctor.scan().restart == "no", "the scan does not call the clone broken")
    reset = advice(kdoctor, "node-cloned", r"`(kubeadm reset)`")

    cluster.run("w2", "systemctl", "stop", "kubelet")
    cluster.run("w2", *reset, "--force")
    cluster.write("w2", "/etc/default/kubelet", "")
    cluster.lab("join", "w2", "cp1")
    expect(internal_ip(cluster, "w2") == THIRD, "the clone did not join under its own name")
    eventually("the Node is the original's", lambda: internal_ip(cluster, "w1") == SECOND, PATIENCE)
    expect_clean(kdoctor)


@scenario(shapes.one_node)
def new_machine(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Certificates and a snapshot are restored onto a machine with another name and address."""
    cluster.switch_on()
    cluster.etcdctl("cp1", "snapshot", "save", "/root/snapshot.db")
    cluster.lab("off", "cp1")
    del cluster.addresses["cp1"]
    cluster.boot("cp2", SECOND)
    pki = cluster.file("cp2", "/etc/kubernetes/pki")
    shutil.copytree(cluster.file("cp1", "/etc/kubernetes/pki"), pki, dirs_exist_ok=True)
    cluster.put("cp2", cluster.file("cp1", "/root/snapshot.db"), "/root/snapshot.db")
    peer = f"https://{SECOND}:2380"
    member = ["--name=cp2", f"--initial-cluster=cp2={peer}", f"--initial-advertise-peer-urls={peer}"]
    shutil.rmtree(cluster.file("cp2", "/var/lib/etcd"), ignore_errors=True)
    cluster.run("cp2", "etcdutl", "snapshot", "restore", "/root/snapshot.db", "--data-dir=/var/lib/etcd", *member)

    # `kubeadm init` would keep these, and time out on them after four minutes.
    verify = ["openssl", "verify", "-CAfile", "/etc/kubernetes/pki/ca.crt", "-verify_ip", SECOND]
    expect(not cluster.succeeds("cp2", *verify, "/etc/kubernetes/pki/apiserver.crt"), "the old certificate is valid")
    scan = kdoctor.scan()
    for name in ("apiserver.crt", "etcd/server.crt"):
        scan.expect_broken("cp2", name)
    for name in ("apiserver", "etcd/server", "etcd/peer"):
        for ending in (".crt", ".key"):
            (pki / f"{name}{ending}").unlink()
    cluster.lab("init", "cp2")

    def kubectl(*words: str) -> str:
        return cluster.run("cp2", "kubectl", *words)

    eventually("the old Node is down", lambda: "NotReady" in kubectl("get", "node", "cp1"), PATIENCE)
    refusal = cluster.lab("exec", "cp2", "kubeadm", "upgrade", "plan", "v1.34.3", check=False)
    expect("NotReady control-planes" in refusal.stdout + refusal.stderr, "kubeadm does not mind the old Node")
    expect(kdoctor.scan().upgrade == "no", "the scan does not mind the old Node")
    cluster.run("cp2", *advice(kdoctor, "control-plane-left-over", r"`(kubectl delete node cp1)`"))
    cluster.lab("health", "cp2", "--wait", str(PATIENCE))
    expect(shapes.DATA in kubectl("get", "configmap", "keepsake", "-o", "yaml"), "the data changed")
    expect_clean(kdoctor)
