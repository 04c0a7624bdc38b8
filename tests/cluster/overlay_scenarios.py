"""Real flannel carries the pods' traffic over VXLAN. It is skipped without --flannel."""

from __future__ import annotations

import json

import shapes
from cluster import Cluster, eventually, expect
from kdoctor import Kdoctor
from outcome import expect_repaired
from registry import scenario
from remote import Remote

OBJECTS = """\
{apiVersion: v1, kind: Namespace, metadata: {name: kube-flannel}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: flannel}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default, namespace: kube-flannel}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: kube-flannel}
data: {net-conf.json: '{"Network": "10.244.0.0/16", "Backend": {"Type": "vxlan"}}'}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-flannel-ds, namespace: kube-flannel}
spec:
  selector: {matchLabels: {app: flannel}}
  template:
    metadata: {labels: {app: flannel}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      volumes: [{name: settings, configMap: {name: settings}}]
      containers:
      - name: kube-flannel
        image: lab:latest
        imagePullPolicy: Never
        command: [/opt/lab/libexec/flanneld, --kube-subnet-mgr, --iptables-forward-rules=false]
        securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
        env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
        volumeMounts: [{name: settings, mountPath: /etc/kube-flannel}]
"""

SERVER = """\
---
apiVersion: v1
kind: Pod
metadata: {{name: on-{node}}}
spec:
  nodeName: {node}
  containers:
  - name: server
    image: lab:latest
    imagePullPolicy: Never
    command: [sh, -c, 'printf ".:53 {{\\n health :8080\\n}}\\n" >/dev/shm/c; exec /opt/lab/libexec/coredns -conf /dev/shm/c']
"""


def pods_reach_each_other(cluster: Cluster) -> bool:
    """The lab's own routes between the nodes must not be what carries it."""
    for node in cluster.addresses:
        if "dev eth0" in cluster.run(node, "ip", "route", "show", "root", "10.244.0.0/16"):
            return False
    pods = json.loads(cluster.kubectl("get", "pods", "-o", "json"))["items"]
    urls = [f"http://{pod['status'].get('podIP')}:8080/health" for pod in pods]
    fetch = ["curl", "-fsm3", "--fail-early", *urls]
    return all(cluster.succeeds("cp1", "kubectl", "exec", pod["metadata"]["name"], "--", *fetch) for pod in pods)


@scenario(shapes.two_workers)
def overlay(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A control plane and both workers move with no reboot, and pods reach each other again through flannel."""
    cluster.switch_on()
    cluster.write(
        "cp1", "/root/objects.yaml", OBJECTS + "".join(SERVER.format(node=node) for node in cluster.addresses)
    )
    cluster.kubectl("create", "-f", "/root/objects.yaml")
    eventually("pods reach each other through flannel", lambda: pods_reach_each_other(cluster), 180)

    for node, address in {"cp1": "192.168.64.3", "w1": "192.168.64.21", "w2": "192.168.64.22"}.items():
        cluster.change_address(node, address)
    remote = Remote(kdoctor)
    printed = remote.repair(*remote.through_lab())
    expect(printed.count("which its DaemonSet replaces") == 3, f"not every agent was restarted:\n{printed}")
    eventually("pods reach each other after the move", lambda: pods_reach_each_other(cluster), 20)
    remote.expect_live_yes()
    expect_repaired(kdoctor)
