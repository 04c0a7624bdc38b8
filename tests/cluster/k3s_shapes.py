"""Clusters of k3s, with the files that its installer writes. They use the lab's containerd in place of k3s's own."""

from __future__ import annotations

import shutil

from cluster import Cluster, eventually

TOKEN = "lab-token"

UNIT = """\
[Unit]
Description=Lightweight Kubernetes

[Service]
Type=notify
EnvironmentFile=-/etc/systemd/system/{unit}.service.env
KillMode=process
ExecStart=/usr/local/bin/k3s {arguments}
"""

# A release's launcher starts kubectl by that name. A build from source has no launcher.
LAUNCHER = """\
if [ "$1" = kubectl ]; then shift; exec bash -c 'exec -a kubectl /opt/lab/libexec/k3s "$@"' - "$@"; fi
exec /opt/lab/libexec/k3s "$@"\
"""

# The lab's systemctl reads no unit files, so this does.
RUN_UNIT = """\
ctr -n k8s.io images tag --force "$(ctr -n k8s.io images ls -q | grep -m1 k8s.io/coredns)" \\
  docker.io/rancher/coredns-coredns:1.8.3
set -a; . /etc/systemd/system/{unit}.service.env; PATH=$PATH:/opt/lab/cni; unset KUBECONFIG
eval "exec $(sed -n 's/^ExecStart=//p' /etc/systemd/system/{unit}.service)"
"""

# A lab node can change neither cgroups nor the kernel's settings.
FOR_THE_LAB = """\
container-runtime-endpoint: /run/containerd/containerd.sock
kubelet-arg: ["feature-gates=CSIMigration=false,CSIMigrationOpenStack=false", cgroups-per-qos=false,
  enforce-node-allocatable=, eviction-hard=, eviction-minimum-reclaim=, image-gc-high-threshold=100, oom-score-adj=0,
  kubelet-cgroups=, runtime-cgroups=]
kube-proxy-arg: [conntrack-max-per-core=0, oom-score-adj=0]
"""


def install(cluster: Cluster, node: str, address: str, arguments: str, variables: str = "", config: str = "") -> None:
    unit = "k3s" if arguments.startswith("server") else "k3s-agent"
    cluster.boot(node, address)
    cluster.run(node, "systemctl", "stop", "kubelet")
    for folder in ("/etc/kubernetes", "/var/lib/kubelet"):
        shutil.rmtree(cluster.file(node, folder), ignore_errors=True)
    for program in cluster.file(node, "/usr/local/bin").iterdir():
        program.unlink()
    cluster.write_program(node, "/usr/local/bin/k3s", LAUNCHER)
    cluster.write(node, f"/etc/systemd/system/{unit}.service", UNIT.format(unit=unit, arguments=arguments))
    cluster.write(node, f"/etc/systemd/system/{unit}.service.env", f"K3S_TOKEN={TOKEN}\n{variables}")
    extras = "disable: [traefik, servicelb, metrics-server, local-storage]\n" if unit == "k3s" else ""
    cluster.write(node, "/etc/rancher/k3s/config.yaml", FOR_THE_LAB + extras + config)
    cluster.write_program(node, f"/etc/lab/{unit}", RUN_UNIT.format(unit=unit))
    cluster.write(node, "/etc/lab/enabled", unit)
    cluster.run(node, "systemctl", "start", unit)
    ready = [*cluster.kubectl_command, "wait", "--for=condition=Ready", f"node/{node}"]
    eventually(f"{node} is ready", lambda: cluster.succeeds("cp1", *ready), 400)


def k3s_with_sqlite(cluster: Cluster) -> None:
    """The server and its agent both have node-ip."""
    install(cluster, "cp1", "192.168.64.2", "server", config="node-ip: 192.168.64.2\n")
    install(cluster, "w1", "192.168.64.11", "agent --node-ip 192.168.64.11", "K3S_URL=https://192.168.64.2:6443\n")


def k3s_with_etcd(cluster: Cluster) -> None:
    """No file of its operator's has its address."""
    install(cluster, "cp1", "192.168.64.2", "server --cluster-init")


def k3s_with_three_servers(cluster: Cluster) -> None:
    k3s_with_etcd(cluster)
    install(cluster, "cp2", "192.168.64.3", "server --server https://192.168.64.2:6443")
    config = "server: https://192.168.64.2:6443\nnode-ip: 192.168.64.4\n"
    install(cluster, "cp3", "192.168.64.4", "server", config=config)
