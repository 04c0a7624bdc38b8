"""Scenarios on kind's and kubespray's layouts. Each makes them out of a kubeadm cluster's disks."""

from __future__ import annotations

import json
import re
import shutil
import subprocess

import shapes
from cluster import KUBELAB, Cluster, expect
from kdoctor import Kdoctor
from outcome import expect_data, expect_repaired, sans
from registry import scenario
from remote import Remote, write_program

KIND_CONFIG = """\
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {{advertiseAddress: {address}}}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
controlPlaneEndpoint: {endpoint}:6443
apiServer: {{certSANs: {sans}}}
"""

ETCD_CERTIFICATES = "/etc/ssl/etcd/ssl"
ETCD_VARIABLES = """\
ETCD_DATA_DIR=/var/lib/etcd
ETCD_NAME={node}
ETCD_ADVERTISE_CLIENT_URLS=https://{address}:2379
ETCD_INITIAL_ADVERTISE_PEER_URLS=https://{address}:2380
ETCD_INITIAL_CLUSTER_STATE=existing
ETCD_LISTEN_CLIENT_URLS=https://{address}:2379,https://127.0.0.1:2379
ETCD_LISTEN_PEER_URLS=https://{address}:2380
ETCD_INITIAL_CLUSTER={members}
ETCD_TRUSTED_CA_FILE={folder}/ca.pem
ETCD_CERT_FILE={folder}/member-{node}.pem
ETCD_KEY_FILE={folder}/member-{node}-key.pem
ETCD_CLIENT_CERT_AUTH=true
ETCD_PEER_TRUSTED_CA_FILE={folder}/ca.pem
ETCD_PEER_CERT_FILE={folder}/member-{node}.pem
ETCD_PEER_KEY_FILE={folder}/member-{node}-key.pem
ETCD_PEER_CLIENT_CERT_AUTH=True
"""
ETCD_UNIT = "[Service]\nType=notify\nEnvironmentFile=/etc/etcd.env\nExecStart=/usr/local/bin/etcd\nRestart=always\n"
KUBELET_VARIABLES = """\
KUBELET_ADDRESS="--node-ip={address}"
KUBELET_HOSTNAME="--hostname-override={node}"
KUBELET_ARGS="--config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf"
"""


def edit(cluster: Cluster, node: str, path: str, pattern: str, replacement: str) -> None:
    text, count = re.subn(pattern, replacement, cluster.file(node, path).read_text())
    expect(count, f"{path} has no {pattern}")
    cluster.write(node, path, text)


def make_kind(cluster: Cluster) -> None:
    for node, address in cluster.addresses.items():
        script = KUBELAB.with_name("kind-boot.sh").read_text()
        write_program(cluster.file(node, "/usr/local/bin/entrypoint"), script)
        write_program(cluster.file(node, "/etc/lab/at-boot"), "#!/bin/sh\nexec entrypoint\n")
        cluster.write(node, "/kind/version", "v1.34.3\n")
        cluster.write(node, "/kind/old-ipv4", address)
        edit(cluster, node, "/var/lib/kubelet/kubeadm-flags.env", '="', f'="--node-ip={address} ')


def deal_addresses(cluster: Cluster, **addresses: str) -> None:
    """Docker's DNS knows each container's new address before it starts."""
    shapes.name_nodes(cluster, addresses)
    cluster.reboot(**addresses)


@scenario(shapes.one_node)
def kind_one(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """kind's boot script deletes the certificate and cannot issue it again. After the repair it can."""
    make_kind(cluster)
    deal_addresses(cluster, cp1="192.168.64.3")
    expect(not cluster.file("cp1", "/etc/kubernetes/pki/apiserver.crt").exists(), "the certificate is still there")
    remote = Remote(kdoctor)
    remote.repair(*remote.through_docker())
    expect_repaired(kdoctor)

    deal_addresses(cluster, cp1="192.168.64.4")
    wanted = {"192.168.64.4", *shapes.EXTRA_SANS}
    expect(wanted <= sans(cluster, "cp1", "apiserver"), "the boot script issued a poorer certificate")


@scenario(shapes.three_members)
def kind_three(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Docker deals three control planes' addresses anew, and each boot script repairs only its own manifests."""
    make_kind(cluster)
    for node, address in cluster.addresses.items():
        text = KIND_CONFIG.format(address=address, endpoint=shapes.ENDPOINT, sans=json.dumps(shapes.EXTRA_SANS))
        cluster.write(node, "/kind/kubeadm.conf", text)
    deal_addresses(cluster, cp1="172.18.0.4", cp2="172.18.0.5", cp3="172.18.0.2")
    remote = Remote(kdoctor)
    remote.repair(*remote.through_docker())
    expect_repaired(kdoctor)


def move_etcd_to_host(cluster: Cluster, node: str) -> None:
    """One certificate names every member, and serves both clients and peers."""
    members = {name: cluster.addresses[name] for name in cluster.control_planes}
    folder = cluster.file(node, ETCD_CERTIFICATES)
    folder.mkdir(parents=True)
    authority = cluster.file(node, "/etc/kubernetes/pki/etcd")
    shutil.copy(authority / "ca.crt", folder / "ca.pem")
    shutil.copy(authority / "ca.key", folder / "ca-key.pem")
    shutil.rmtree(authority)
    names = [*(f"DNS:{name}" for name in ("localhost", *members)), *(f"IP:{ip}" for ip in members.values())]
    issue = f"openssl req -x509 -newkey rsa:2048 -nodes -CA ca.pem -CAkey ca-key.pem -subj /CN=etcd-member-{node}"
    extensions = [f"subjectAltName={','.join(names)},IP:127.0.0.1", "basicConstraints=CA:FALSE"]
    options = [f"-keyout=member-{node}-key.pem", f"-out=member-{node}.pem", *(f"-addext={one}" for one in extensions)]
    subprocess.run([*issue.split(), *options], cwd=folder, check=True, capture_output=True)

    peers = ",".join(f"{name}=https://{address}:2380" for name, address in members.items())
    variables = ETCD_VARIABLES.format(node=node, address=members[node], members=peers, folder=ETCD_CERTIFICATES)
    cluster.write(node, "/etc/etcd.env", variables)
    cluster.write(node, "/etc/systemd/system/etcd.service", ETCD_UNIT)
    write_program(cluster.file(node, "/etc/lab/etcd"), "#!/bin/sh\nset -a\n. /etc/etcd.env\nexec etcd\n")
    write_program(cluster.file(node, "/etc/lab/at-boot"), "#!/bin/sh\nexec systemctl start etcd\n")
    for program in ("etcd", "etcdctl", "etcdutl"):
        cluster.file(node, f"/usr/local/bin/{program}").symlink_to(f"/opt/lab/bin/{program}")
    cluster.file(node, "/etc/kubernetes/manifests/etcd.yaml").unlink()
    shutil.copy(folder / "ca.pem", cluster.file(node, "/etc/kubernetes/pki/etcd-ca.crt"))
    manifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
    edit(cluster, node, manifest, "pki/etcd/ca.crt", "pki/etcd-ca.crt")
    servers = ",".join(f"https://{address}:2379" for address in members.values())
    edit(cluster, node, manifest, "--etcd-servers=.*", f"--etcd-servers={servers}")


def make_kubespray(cluster: Cluster) -> None:
    for node, address in cluster.addresses.items():
        cluster.file(node, "/etc/default/kubelet").unlink(missing_ok=True)
        cluster.write(node, "/etc/kubernetes/kubelet.env", KUBELET_VARIABLES.format(node=node, address=address))
        if node in cluster.control_planes:
            move_etcd_to_host(cluster, node)
            edit(cluster, node, "/etc/kubernetes/manifests/kube-apiserver.yaml", "kubernetes/pki", "kubernetes/ssl")
        cluster.file(node, "/etc/kubernetes/pki").rename(cluster.file(node, "/etc/kubernetes/ssl"))
        cluster.file(node, "/etc/kubernetes/pki").symlink_to("/etc/kubernetes/ssl")


def repair_kubespray(cluster: Cluster, kdoctor: Kdoctor, **moved: str) -> None:
    make_kubespray(cluster)
    cluster.reboot(**moved)
    remote = Remote(kdoctor)
    printed = remote.repair(*remote.through_lab())
    for node, address in moved.items():
        line = f"{node} ansible_host={address} ip={address} access_ip={address}"
        expect(line in printed.rpartition("Done. ")[2], f"the repair does not end with {line}:\n{printed}")
    cluster.switch_on()
    expect_data(cluster)
    expect("Nothing to repair" in kdoctor.plan(), "after the repair there is still a plan")

    client = [f"--cacert={ETCD_CERTIFICATES}/ca.pem", f"--cert={ETCD_CERTIFICATES}/member-cp1.pem"]
    client.append(f"--key={ETCD_CERTIFICATES}/member-cp1-key.pem")
    members = cluster.run("cp1", "etcdctl", "--endpoints=https://localhost:2379", *client, "member", "list")
    for node in cluster.control_planes:
        expect(f"{node}, https://{cluster.addresses[node]}:2380" in members, f"etcd's members are {members}")


@scenario(shapes.two_workers)
def kubespray(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A control plane with etcd on its host moves, and so does the worker that dials it through a local nginx."""
    repair_kubespray(cluster, kdoctor, cp1="192.168.64.3", w2="192.168.64.22")


@scenario(shapes.three_members)
def kubespray_members(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Three control planes with etcd on their hosts all move."""
    repair_kubespray(cluster, kdoctor, cp1="172.19.0.2", cp2="172.19.0.3", cp3="172.19.0.4")
