"""What must hold after every repair, checked against the cluster itself and not against kdoctor's account of it."""

from __future__ import annotations

import hashlib
import ipaddress
import json
import re
import subprocess
from urllib.parse import urlsplit

from cluster import KUBELAB, Cluster, eventually, expect
from kdoctor import Kdoctor, Part
from shapes import DATA, EXTRA_SANS


def expect_data(cluster: Cluster) -> None:
    expect(cluster.kubectl("get", "configmap", "keepsake", "-o", "jsonpath={.data.text}") == DATA, "the data changed")
    cluster.kubectl("create", "configmap", "proof-of-writing")
    cluster.kubectl("delete", "configmap", "proof-of-writing")


def sans(cluster: Cluster, node: str, name: str) -> set[str]:
    text = cluster.run(
        node, "openssl", "x509", "-in", f"/etc/kubernetes/pki/{name}.crt", "-noout", "-ext", "subjectAltName"
    )
    addresses = {str(ipaddress.ip_address(each)) for each in re.findall(r"IP Address:([^,\s]+)", text)}
    return addresses | set(re.findall(r"DNS:([^,\s]+)", text))


def expect_addresses(cluster: Cluster) -> None:
    """The places that a healthy cluster can still have wrong."""
    members = json.loads(cluster.etcdctl(cluster.first, "member", "list", "-w", "json"))["members"]
    stored = {member["name"]: urlsplit(member["peerURLs"][0]).hostname for member in members}
    expect(stored == {node: cluster.addresses[node] for node in cluster.control_planes}, f"etcd's members are {stored}")
    cluster.etcdctl(cluster.first, "endpoint", "health", "--cluster")

    expect(set(EXTRA_SANS) <= sans(cluster, cluster.first, "apiserver"), "an extra SAN is gone")
    for node in cluster.control_planes:
        for name in ("apiserver", "etcd/server", "etcd/peer"):
            expect(cluster.addresses[node] in sans(cluster, node, name), f"{name}.crt on {node} lacks its address")

    nodes = json.loads(cluster.kubectl("get", "nodes", "-o", "json"))["items"]
    reported = {node["metadata"]["name"]: node["status"]["addresses"][0]["address"] for node in nodes}
    expect(reported == cluster.addresses, f"the nodes report {reported}")

    info = cluster.kubectl("-n", "kube-public", "get", "configmap", "cluster-info", "-o", "jsonpath={.data.kubeconfig}")
    (server,) = re.findall(r"server: (\S+)", info)
    cluster.kubectl("--server", server, "get", "--raw", "/readyz")
    cluster.kubectl("--kubeconfig", "/root/.kube/config", "get", "--raw", "/readyz")


def expect_repaired(kdoctor: Kdoctor) -> None:
    cluster = kdoctor.cluster
    cluster.wait_until_healthy()
    expect_data(cluster)
    expect_addresses(cluster)
    scan = kdoctor.scan()
    expect(not scan.broken and scan.restart != "no", f"after the repair the scan still finds {scan.broken}")
    plan = kdoctor.plan()
    expect("Nothing to repair" in plan, f"after the repair there is still a plan:\n{plan}")

    cluster.reboot()
    cluster.wait_until_healthy()
    expect_data(cluster)


def expect_log(cluster: Cluster, node: str, pattern: str, text: str) -> None:
    """Waits for a failure to show in the log files, below /var/log, that match the pattern."""
    logs = cluster.file(node, "/var/log")
    eventually(
        f"{node} logs {text!r}", lambda: any(text in log.read_text(errors="replace") for log in logs.glob(pattern))
    )


def expect_etcd_cannot_bind(kdoctor: Kdoctor, *nodes: str) -> None:
    """The scan predicts that these nodes' etcd will not start, and it does not."""
    scan = kdoctor.scan()
    expect(scan.restart == "no", f"the scan's verdict on a restart is {scan.restart}")
    for node in kdoctor.cluster.control_planes:
        if node in nodes:
            scan.expect_broken(node, "manifests/etcd.yaml")
            expect_log(kdoctor.cluster, node, "pods/*/etcd/*.log", "bind: cannot assign requested address")
        else:
            blamed = any(owner == node and path.endswith("etcd.yaml") for owner, path in scan.broken)
            expect(not blamed, f"the scan blames the etcd manifest of {node}, which did not move")


def fingerprint(cluster: Cluster, node: str) -> str:
    """A digest of the node's configuration, to show that something left it alone."""
    files = sorted(path for path in cluster.file(node, "/etc").rglob("*") if path.is_file() and not path.is_symlink())
    return hashlib.sha256(b"".join(bytes(path) + path.read_bytes() for path in files)).hexdigest()


def expect_rerun_changes_nothing(kdoctor: Kdoctor, parts: list[Part]) -> None:
    cluster = kdoctor.cluster

    def state() -> list[str]:
        members = cluster.etcdctl(cluster.first, "member", "list")
        return [members, *(fingerprint(cluster, node) for node in cluster.addresses)]

    before = state()
    cluster.kubectl("create", "configmap", "between-runs")
    kdoctor.take(parts)
    expect(state() == before, "a second run changed a file or a member")
    cluster.kubectl("delete", "configmap", "between-runs")


def expect_refusal(kdoctor: Kdoctor, node: str, command: list[str], reason: str) -> None:
    cluster = kdoctor.cluster
    before = fingerprint(cluster, node)
    done = cluster.lab("exec", node, *command, check=False)
    expect(done.returncode == 2 and reason in done.stderr, f"no refusal with {reason!r}: {done.stdout}{done.stderr}")
    expect(fingerprint(cluster, node) == before, "a repair that refused changed a file")
    expect(cluster.succeeds(node, "systemctl", "is-active", "kubelet"), "a repair that refused stopped the kubelet")


def cut_power_while_writing(cluster: Cluster) -> list[str]:
    """Returns the names of the ConfigMaps whose creation was acknowledged."""
    template = "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: write-{:05}}}}}\n"
    cluster.write("cp1", "/root/writes.yaml", "".join(template.format(number) for number in range(5000)))
    command = [str(KUBELAB), "exec", "cp1", *cluster.kubectl_command, "create", "-o", "name", "-f", "/root/writes.yaml"]
    acknowledged = []
    with subprocess.Popen(command, env=cluster.environment, stdout=subprocess.PIPE, text=True) as writing:
        for line in writing.stdout or []:
            acknowledged += re.findall(r"write-\d{5}", line)
            if len(acknowledged) == 200:
                cluster.cut_power_at_once()
    expect(200 <= len(acknowledged) < 5000, f"the cut came after {len(acknowledged)} writes")
    return acknowledged


def expect_writes(cluster: Cluster, acknowledged: list[str]) -> None:
    stored = cluster.kubectl("get", "configmaps", "-o", "name")
    lost = [name for name in acknowledged if name not in stored]
    expect(not lost, f"these acknowledged writes are lost: {lost}")
