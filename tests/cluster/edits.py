"""The ways in which people change a node by hand, for the faults and the scenarios that need them."""

from __future__ import annotations

import base64
import re

from cluster import Cluster, eventually, expect
from outcome import sans

PKI = "/etc/kubernetes/pki"


def manifest(program: str) -> str:
    return f"/etc/kubernetes/manifests/{program}.yaml"


def replace(cluster: Cluster, node: str, path: str, pattern: str, new: str) -> None:
    text, count = re.subn(pattern, new, cluster.file(node, path).read_text(), count=1)
    expect(count, f"{path} on {node} has no {pattern}")
    cluster.write(node, path, text)


def set_flag(cluster: Cluster, program: str, name: str, value: str) -> None:
    if f"- --{name}=" in cluster.file("cp1", manifest(program)).read_text():
        replace(cluster, "cp1", manifest(program), f"- --{name}=.*", f"- --{name}={value}")
    else:
        replace(cluster, "cp1", manifest(program), f"    - {program}\n", f"    - {program}\n    - --{name}={value}\n")


def replace_in_config_map(cluster: Cluster, name: str, pattern: str, new: str) -> None:
    cluster.write("cp1", "/root/map.yaml", cluster.kubectl("-n", "kube-system", "get", "configmap", name, "-o", "yaml"))
    replace(cluster, "cp1", "/root/map.yaml", pattern, new)
    cluster.kubectl("replace", "-f", "/root/map.yaml")
    cluster.file("cp1", "/root/map.yaml").unlink()


def wait_for_api(cluster: Cluster, flag: str) -> None:
    """Waits until the API server that runs is one with this flag."""
    ask = ["kubectl", "--request-timeout=3s", "get", "--raw", "/readyz"]
    has_flag = ["sh", "-c", f"cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n' | grep -q '^--{flag}'"]
    eventually(f"the API has {flag}", lambda: cluster.succeeds("cp1", *has_flag) and cluster.succeeds("cp1", *ask), 180)


def signed_again(cluster: Cluster, pem: str, authority: str, days: int, names: set[str] | None = None) -> str:
    """The same subject and key from one of cp1's authorities. With -1 days it ended yesterday."""
    extensions = "extendedKeyUsage=serverAuth,clientAuth\nauthorityKeyIdentifier=keyid\n"
    if names:
        typed = (f"IP:{name}" if re.fullmatch(r"[\d.]+|.*:.*", name) else f"DNS:{name}" for name in sorted(names))
        extensions += f"subjectAltName={','.join(typed)}\n"
    cluster.write("cp1", "/root/old.pem", pem)
    cluster.write("cp1", "/root/extensions", extensions)
    old = ["openssl", "x509", "-in", "/root/old.pem", "-noout"]
    cluster.write("cp1", "/root/old.pub", cluster.run("cp1", *old, "-pubkey"))
    subject = cluster.run("cp1", *old, "-subject", "-nameopt", "compat").strip().removeprefix("subject=")
    new = [
        "openssl",
        "x509",
        "-new",
        "-subj",
        subject,
        "-force_pubkey",
        "/root/old.pub",
        "-extfile",
        "/root/extensions",
    ]
    signer = ["-CA", f"{authority}.crt", "-CAkey", f"{authority}.key", "-set_serial", "7"]
    return cluster.run("cp1", *new, *signer, "-days", str(days))


def reissue(
    cluster: Cluster, name: str, days: int = 300, without: str = "", authority: str = "", node: str = "cp1"
) -> None:
    file = cluster.file(node, f"{PKI}/{name}.crt")
    own_authority = f"{PKI}/etcd/ca" if "etcd" in name else f"{PKI}/ca"
    names = sans(cluster, node, name) - {without}
    file.write_text(signed_again(cluster, file.read_text(), authority or own_authority, days, names))


def expire_kubelets_certificate(cluster: Cluster, node: str) -> None:
    (file,) = cluster.file(node, "/var/lib/kubelet/pki").glob("kubelet-client-2*.pem")
    certificate, key = re.split(r"(?=-----BEGIN \w* ?PRIVATE)", file.read_text())
    file.write_text(signed_again(cluster, certificate, f"{PKI}/ca", -1) + key)


def expire_kubeconfig(cluster: Cluster, name: str, node: str = "cp1") -> None:
    path = f"/etc/kubernetes/{name}.conf"
    (old,) = re.findall(r"client-certificate-data: (\S+)", cluster.file(node, path).read_text())
    new = signed_again(cluster, base64.b64decode(old).decode(), f"{PKI}/ca", -1)
    replace(cluster, node, path, re.escape(old), base64.b64encode(new.encode()).decode())


def drop_port(cluster: Cluster, node: str, port: int) -> None:
    """As iptables-persistent would keep it."""
    rule = f"-A INPUT -i eth0 -p tcp -m tcp --dport {port} -j DROP"
    saved = cluster.file(node, "/etc/iptables/rules.v4")
    rules = re.findall(r"(?m)^-A .*", saved.read_text()) if saved.exists() else []
    cluster.write(node, "/etc/iptables/rules.v4", "\n".join(["*filter", *rules, rule, "COMMIT", ""]))
    cluster.from_now_on(node, f"iptables {rule}")


def add_hosts_line(cluster: Cluster, node: str, line: str) -> None:
    with cluster.file(node, "/etc/hosts").open("a") as hosts:
        hosts.write(f"{line}\n")
