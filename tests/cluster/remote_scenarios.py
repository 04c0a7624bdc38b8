"""Scenarios in which one command from outside repairs every node, or makes a planned change."""

from __future__ import annotations

import json
import re
import tempfile
from pathlib import Path

import shapes
from cluster import Cluster, eventually, expect
from kdoctor import Kdoctor
from outcome import expect_data, expect_repaired, fingerprint, sans
from registry import scenario
from remote import Remote

WORKLOADS = """\
{apiVersion: v1, kind: Service, metadata: {name: nas}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Endpoints, metadata: {name: nas},
 subsets: [{addresses: [{ip: 192.168.64.50}], ports: [{port: 80}]}]}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, externalIPs: [192.168.64.11],
 loadBalancerSourceRanges: [192.168.64.0/25, 192.168.0.0/16], ports: [{port: 81}]}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: office},
 spec: {podSelector: {}, ingress: [{from: [{ipBlock: {cidr: 192.168.64.0/24}}]}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {url: "postgres://app:hunter2@192.168.64.50/shop"}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: nas}, spec: {capacity: {storage: 1Gi},
 accessModes: [ReadWriteMany], nfs: {server: 192.168.64.50, path: /export}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: nas},
 spec: {accessModes: [ReadWriteMany], volumeName: nas, resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
 template: {metadata: {labels: {app: web}}, spec: {hostAliases: [{ip: 192.168.64.2, hostnames: [git.office]}],
 containers: [{name: web, image: "lab:latest", imagePullPolicy: Never, command: [/pause]}]}}}}
"""


def field(cluster: Cluster, name: str, path: str) -> str:
    return cluster.kubectl("get", name, "-o", f"jsonpath={{{path}}}")


@scenario(shapes.two_workers)
def subnet_move(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """An office moves with its workloads. One command over ssh repairs it, and the nodes remember the move."""
    cluster.switch_on()
    cluster.write("cp1", "/root/workloads.yaml", WORKLOADS)
    cluster.kubectl("apply", "-f", "/root/workloads.yaml")
    eventually("the claim is bound", lambda: field(cluster, "pvc/nas", ".status.phase") == "Bound")
    cluster.reboot(cp1="10.20.0.2", w1="10.20.0.11", w2="10.20.0.12")

    remote = Remote(kdoctor)
    nodes = remote.through_ssh()
    move = [*nodes, "--move", "192.168.64.0/24=10.20.0.0/24"]
    before = fingerprint(cluster, "cp1")
    expect("cannot reach gone" in remote.repair(*move, "--node=gone", exits=2), "a missing node was not named")
    expect(fingerprint(cluster, "cp1") == before, "a repair that could not reach a node changed a file")

    printed = remote.repair(*move, exits=1)
    expect("hunter2" not in printed and "edit configmap/app" in printed, f"the ConfigMap is not left:\n{printed}")
    for name, path, wanted in [
        ("endpoints/nas", ".subsets[0].addresses[0].ip", "10.20.0.50"),
        ("service/web", ".spec.externalIPs[0]", "10.20.0.11"),
        ("service/web", ".spec.loadBalancerSourceRanges", '["10.20.0.0/25","192.168.0.0/16"]'),
        ("networkpolicy/office", ".spec.ingress[0].from[0].ipBlock.cidr", "10.20.0.0/24"),
        ("deployment/web", ".spec.template.spec.hostAliases[0].ip", "10.20.0.2"),
    ]:
        expect(field(cluster, name, path) == wanted, f"{name} has {field(cluster, name, path)}")

    expect("PersistentVolume nas" in remote.run("plan", *nodes), "without --move, the volume is forgotten")
    commands = re.findall(r"(?m)^ {8}(.*)$", printed.partition("still finds this broken")[2])
    cluster.run("cp1", "bash", "-ec", "\n".join(["cd /root", *commands]))
    eventually("the volume is bound again", lambda: field(cluster, "pv/nas", ".status.phase") == "Bound")
    eventually("the claim is bound again", lambda: field(cluster, "pvc/nas", ".status.phase") == "Bound")
    expect(field(cluster, "pv/nas", ".spec.nfs.server") == "10.20.0.50", "the volume has the old server")
    cluster.kubectl("delete", "configmap", "app")
    remote.expect_tidy()
    expect_repaired(kdoctor)


@scenario(shapes.three_members)
def rotated(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Each of three takes the next one's address. kdoctor is killed during the restore, and a second run finishes."""
    cluster.reboot(cp1="172.18.0.3", cp2="172.18.0.4", cp3="172.18.0.2")
    remote = Remote(kdoctor)
    nodes = remote.through_lab()
    with remote.start("repair", "--yes", *nodes) as first:
        expect(any("restored etcd's data" in line for line in first.stdout or []), "nothing was restored")
        first.kill()
    expect("An earlier run began" in remote.repair(*nodes), "the second run did not resume the first")
    expect_repaired(kdoctor)


@scenario(shapes.three_members)
def swapped_by_name(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Two of three swap while their names resolve. Nothing is restored."""
    moved = {**cluster.addresses, "cp2": "172.18.0.4", "cp3": "172.18.0.3"}
    shapes.name_nodes(cluster, moved)
    cluster.reboot(**moved)
    remote = Remote(kdoctor)
    remote.repair(*remote.through_lab())
    for node in cluster.addresses:
        expect(not list(cluster.file(node, "/var/lib/etcd").glob("member.before.*")), f"{node} was restored")
    expect_repaired(kdoctor)


def upgrade_and_join(cluster: Cluster, *options: str) -> None:
    cluster.lab("use", "cp1", "1.34.3", "kubeadm")
    cluster.run("cp1", "kubeadm", "upgrade", "apply", "v1.34.3", "-y", "--ignore-preflight-errors=all", *options)
    cluster.lab("use", "cp1", "1.34.3")
    cluster.run("cp1", "systemctl", "restart", "kubelet")
    # The new kubelet may start the API server again.
    cluster.wait_until_healthy()
    expect(json.loads(cluster.kubectl("get", "--raw", "/version"))["gitVersion"] == "v1.34.3", "not upgraded")
    cluster.boot("cp2", "192.168.64.4")
    shapes.name_nodes(cluster, cluster.addresses, endpoint=["192.168.64.2"])
    cluster.lab("join", "cp2", "cp1", "--control-plane")


@scenario(shapes.one_older_node)
def new_endpoint(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A cluster with no endpoint gets a name and a public address. Both last through an upgrade and a join."""
    cluster.switch_on()
    remote = Remote(kdoctor)
    change = [*remote.through_lab(), "--endpoint", shapes.ENDPOINT, "--add-san", "198.51.100.9"]
    expect("does not resolve" in remote.repair(*change, exits=2), "an unknown name was not refused")
    shapes.name_endpoint(cluster, ["192.168.64.2"])
    remote.repair(*change)
    expect("Nothing to repair" in remote.run("plan", *change), "the change is planned again")

    upgrade_and_join(cluster)
    for node in cluster.control_planes:
        expect({shapes.ENDPOINT, "198.51.100.9"} <= sans(cluster, node, "apiserver"), f"{node} lacks a SAN")
        expect(shapes.ENDPOINT in cluster.file(node, "/etc/kubernetes/admin.conf").read_text(), f"{node} dials OLD")
    proxy = cluster.kubectl("-n", "kube-system", "get", "configmap", "kube-proxy", "-o", "yaml")
    expect(f"https://{shapes.ENDPOINT}:6443" in proxy, "the upgrade took the endpoint from kube-proxy")
    cluster.switch_on()
    expect_data(cluster)


@scenario(shapes.one_older_node)
def lasting_prevention(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """After --prevent, an upgrade and a join, both control planes move and need no repair."""
    shapes.name_nodes(cluster, cluster.addresses)
    cluster.switch_on()
    remote = Remote(kdoctor)
    remote.repair(*remote.through_lab(), "--prevent")

    upgrade_and_join(cluster, "--patches", "/etc/kubernetes/patches")
    cluster.wait_until_healthy()
    printed = remote.repair(*remote.through_lab(), "--prevent")
    expect("On cp1" not in printed, f"the upgrade undid some of it:\n{printed}")

    moved = {"cp1": "10.30.0.7", "cp2": "10.30.0.8"}
    shapes.name_nodes(cluster, moved)
    cluster.reboot(**moved)
    cluster.wait_until_healthy()
    expect_data(cluster)


@scenario(shapes.one_node)
def other_agent(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A kdoctor that cannot run on the node, for lack of its C library's loader, repairs it through --agent."""
    cluster.reboot(cp1="192.168.64.3")
    usual = b"/lib64/ld-linux-x86-64.so.2"
    # A node has a /tmp of its own. The path must be as long as the one that it replaces.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        loader = Path(f"{folder}/".ljust(len(usual), "l"))
        loader.symlink_to(usual.decode())
        foreign = kdoctor.folder() / "kdoctor"
        foreign.write_bytes(kdoctor.binary.read_bytes().replace(usual, bytes(loader), 1))
        foreign.chmod(0o755)
        remote = Remote(Kdoctor(foreign, cluster))
        refusal = remote.repair(*remote.through_lab(), exits=2)
        expect("--agent" in refusal and "not found" in refusal, f"the refusal gives no cause or cure:\n{refusal}")
        remote.repair(*remote.through_lab(), "--agent", str(kdoctor.binary))
    expect_repaired(kdoctor)
