"""The clusters that scenarios start from. Each is built once with kubeadm, and a scenario gets a copy of its disks."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

from cluster import OUTSIDER, OUTSIDERS_ADDRESS, Cluster, K3sCluster, VirtualCluster, with_prefix

Shape = Callable[[Cluster], None]

DATA = "written before the change"
ENDPOINT = "api.lab.test"
EXTRA_SANS = ["extra.lab.test", "203.0.113.7", "localhost", "127.0.0.1"]

PROXY_CONFIG = """\
load_module /opt/lab/libexec/ngx_stream_module.so;
error_log stderr;
pid /dev/shm/nginx.pid;
master_process off;
user root;
events {}
stream {
  upstream kube_apiserver {
    server 192.168.64.2:6443;
  }
  server {
    listen 127.0.0.1:6443;
    proxy_pass kube_apiserver;
  }
}
"""

PROXY_POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: nginx-proxy
  namespace: kube-system
spec:
  hostNetwork: true
  containers:
  - name: nginx-proxy
    image: lab:latest
    imagePullPolicy: Never
    command: [nginx, -e, stderr, -c, /etc/nginx/nginx.conf, -g, "daemon off;"]
    volumeMounts:
    - {name: etc-nginx, mountPath: /etc/nginx, readOnly: true}
  volumes:
  - name: etc-nginx
    hostPath: {path: /etc/nginx}
"""

BALANCER_CONFIG = """\
defaults
  mode tcp
  timeout connect 5s
  timeout client 1h
  timeout server 1h
listen api
  bind 192.168.64.2:8443
  server cp1 192.168.64.2:6443
"""


def init(cluster: Cluster, *options: str) -> None:
    """Initialises cp1 with extra SANs, and leaves no kubeadm file that would remember them."""
    cluster.lab("init", "cp1", "--config", "/root/init.yaml", *(f"--san={san}" for san in EXTRA_SANS), *options)
    cluster.file("cp1", "/root/init.yaml").unlink()
    cluster.write("cp1", "/root/.kube/config", cluster.file("cp1", "/etc/kubernetes/admin.conf").read_text())


def name_endpoint(cluster: Cluster, addresses: list[str]) -> None:
    """Does DNS's job: on every node, the endpoint's name resolves to these addresses."""
    lines = ["127.0.0.1 localhost", "::1 localhost", *(f"{address} {ENDPOINT}" for address in addresses)]
    for node in cluster.addresses:
        cluster.write(node, "/etc/hosts", "\n".join(lines) + "\n")


def name_nodes(cluster: Cluster, addresses: dict[str, str], endpoint: list[str] | None = None) -> None:
    """The same, and each node's name resolves too. The endpoint is all of them unless it is given."""
    name_endpoint(cluster, endpoint or list(addresses.values()))
    for node in cluster.addresses:
        with cluster.file(node, "/etc/hosts").open("a") as hosts:
            hosts.writelines(f"{address} {name}\n" for name, address in addresses.items())


def one_node(cluster: Cluster) -> None:
    cluster.boot("cp1", "192.168.64.2")
    init(cluster)


def one_older_node(cluster: Cluster) -> None:
    cluster.boot("cp1", "192.168.64.2", "--version", "1.33.4")
    init(cluster)


def one_ipv6_node(cluster: Cluster) -> None:
    cluster.boot("cp1", "fd00:64::2")
    init(cluster)


def one_node_with_systemd(cluster: Cluster) -> None:
    """The endpoint is a haproxy on the node itself."""
    cluster.boot("cp1", "192.168.64.2")
    cluster.write("cp1", "/etc/haproxy/haproxy.cfg", BALANCER_CONFIG)
    cluster.run("cp1", "systemctl", "enable", "--now", "haproxy")
    cluster.lab("init", "cp1", "--endpoint", "192.168.64.2:8443")


def two_workers(cluster: Cluster) -> None:
    """w1 dials the control plane's address and has --node-ip; w2 dials a proxy on its own loopback."""
    one_node(cluster)
    cluster.boot("w1", "192.168.64.11")
    cluster.write("w1", "/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--node-ip=192.168.64.11\n")
    cluster.lab("join", "w1", "cp1")

    cluster.boot("w2", "192.168.64.12")
    cluster.lab("join", "w2", "cp1")
    cluster.write("w2", "/etc/nginx/nginx.conf", PROXY_CONFIG)
    cluster.write("w2", "/etc/kubernetes/manifests/nginx-proxy.yml", PROXY_POD)
    kubeconfig = cluster.file("w2", "/etc/kubernetes/kubelet.conf")
    kubeconfig.write_text(re.sub(r"server: .*", "server: https://127.0.0.1:6443", kubeconfig.read_text()))
    cluster.run("w2", "systemctl", "restart", "kubelet")


def three_members(cluster: Cluster) -> None:
    """Three control planes behind a name that /etc/hosts gives to all of them."""
    for number in (1, 2, 3):
        cluster.boot(f"cp{number}", f"172.18.0.{number + 1}")
    name_endpoint(cluster, ["172.18.0.2"])
    init(cluster, "--endpoint", f"{ENDPOINT}:6443")
    for node in ("cp2", "cp3"):
        cluster.lab("join", node, "cp1", "--control-plane")
    name_endpoint(cluster, list(cluster.addresses.values()))


def set_dns_record(cluster: Cluster, address: str) -> None:
    cluster.write(OUTSIDER, "/etc/Corefile", f". {{\n  hosts /dev/null {{\n    {address} {ENDPOINT}\n  }}\n}}\n")


def behind_balancer(cluster: Cluster) -> None:
    """cp1 and w1 know the endpoint only from DNS, and it leads to a balancer on a machine outside the cluster."""
    cluster.lab("boot", OUTSIDER, with_prefix(OUTSIDERS_ADDRESS))
    set_dns_record(cluster, OUTSIDERS_ADDRESS)
    cluster.write(OUTSIDER, "/etc/nginx.conf", PROXY_CONFIG.replace("127.0.0.1:6443", "6443"))
    cluster.write_program(OUTSIDER, "/etc/lab/dns", "exec /opt/lab/libexec/coredns -conf /etc/Corefile")
    cluster.write_program(OUTSIDER, "/etc/lab/balancer", "exec nginx -e stderr -c /etc/nginx.conf -g 'daemon off;'")
    cluster.write_program(OUTSIDER, "/etc/lab/kubelet", "exec sleep infinity")
    cluster.from_now_on(OUTSIDER, "systemctl restart kubelet; systemctl start dns; systemctl start balancer")
    for node, address in (("cp1", "192.168.64.2"), ("w1", "192.168.64.11")):
        cluster.boot(node, address)
        cluster.write(node, "/etc/nsswitch.conf", "hosts: files dns\n")
        cluster.from_now_on(node, f"echo nameserver {OUTSIDERS_ADDRESS} >/etc/resolv.conf")
    init(cluster, "--endpoint", f"{ENDPOINT}:6443")
    cluster.lab("join", "w1", "cp1")


def needs_k3s(shape: Shape) -> bool:
    return shape.__name__.startswith("k3s")


def cluster_for(shape: Shape, folder: Path) -> Cluster:
    if needs_k3s(shape):
        return K3sCluster(folder)
    return VirtualCluster(folder) if shape is one_node_with_systemd else Cluster(folder)


def build(shape: Shape, built: Path) -> None:
    """Makes the disks of a healthy cluster of this shape, with data, in `built`, unless they are there."""
    original = cluster_for(shape, built / shape.__name__)
    addresses = built / f"{shape.__name__}.json"
    if addresses.exists():
        return
    original.lab("down")
    try:
        shape(original)
        original.lab("health", "cp1", "--wait", "400")
        original.kubectl("create", "configmap", "keepsake", f"--from-literal=text={DATA}")
        if isinstance(original, VirtualCluster):
            original.run("cp1", "sync")
    finally:
        original.power_off()
        original.lab("off", "_switch")
    addresses.write_text(json.dumps(original.addresses))


def start(shape: Shape, built: Path, cluster: Cluster) -> None:
    """Copies the disks that `build` made. The nodes are off, as after a power cut."""
    cluster.addresses = json.loads((built / f"{shape.__name__}.json").read_text())
    subprocess.run(["cp", "-a", built / shape.__name__, cluster.folder], check=True)
