"""Scenarios about the cluster's objects: which of them a repair patches, when, and how."""

from __future__ import annotations

import shutil
import subprocess

import shapes
from cluster import Cluster, eventually, expect
from kdoctor import Kdoctor
from outcome import expect_data, sans
from registry import scenario
from remote import Remote

NAS, MOVED_NAS = "192.168.64.50", "192.168.64.60"

DEPLOYMENT = """\
{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{selector: {{matchLabels: {{app: {name}}}}},
 template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{hostAliases: [{{ip: {address}, hostnames: [nas]}}],
 nodeSelector: {{none: such}}, containers: [{{name: app, image: "lab:latest"}}]}}}}}}}}
"""

# At its start, the controller manager deletes Endpoints that have no Service.
ENDPOINTS = """\
{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{ports: [{{port: 80}}]}}}}
---
{{apiVersion: v1, kind: Endpoints, metadata: {{name: {name}, labels: {{guarded: "yes"}}}},
 subsets: [{{addresses: [{{ip: {address}}}], ports: [{{port: 80}}]}}]}}
"""

WEBHOOK_SERVER = """\
import http.server, json, ssl
class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["response"] = {"uid": review.pop("request")["uid"], "allowed": True}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)
server = http.server.HTTPServer(("", 9443), Hook)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/hook/tls.crt", "/hook/tls.key")
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""

WEBHOOK = """\
{{apiVersion: v1, kind: Pod, metadata: {{name: hook}}, spec: {{nodeName: w1, hostNetwork: true,
 volumes: [{{name: hook, hostPath: {{path: /root/hook}}}}, {{name: python, hostPath: {{path: /usr/lib/python3.11}}}}],
 containers: [{{name: hook, image: "lab:latest", imagePullPolicy: Never, command: [python3, /hook/server.py],
  volumeMounts: [{{name: hook, mountPath: /hook}}, {{name: python, mountPath: /usr/lib/python3.11}}]}}]}}}}
---
{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: hook}},
 webhooks: [{{name: hook.lab.test, failurePolicy: Fail, sideEffects: None, admissionReviewVersions: [v1],
  clientConfig: {{url: "https://192.168.64.11:9443", caBundle: {ca}}}, objectSelector: {{matchLabels: {{guarded: "yes"}}}},
  rules: [{{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [endpoints]}}]}}]}}
"""


def apply(cluster: Cluster, text: str, *options: str) -> None:
    cluster.write("cp1", "/root/objects.yaml", text)
    cluster.kubectl("apply", "-f", "/root/objects.yaml", *options)


def create_endpoints(cluster: Cluster, name: str, address: str) -> None:
    apply(cluster, ENDPOINTS.format(name=name, address=address))


def expect_leads_to(cluster: Cluster, **wanted: str) -> None:
    path = "jsonpath={.subsets[0].addresses[0].ip}"
    found = {name: cluster.kubectl("get", "endpoints", name, "-o", path) for name in wanted}
    expect(found == wanted, f"the Endpoints lead to {found}")


@scenario(shapes.one_node)
def applied_objects(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """After a repair has patched them, objects can still be applied, on the client's side and on the server's."""
    cluster.switch_on()
    sides = {"client": "--server-side=false", "server": "--server-side"}
    for name, side in sides.items():
        apply(cluster, DEPLOYMENT.format(name=name, address=NAS), side)
        cluster.kubectl("scale", "deployment", name, "--replicas=6")
        apply(cluster, ENDPOINTS.format(name=name, address=NAS), side)
    kdoctor.here("--move", f"{NAS}={MOVED_NAS}")
    expect_leads_to(cluster, client=MOVED_NAS, server=MOVED_NAS)

    path = "jsonpath={.spec.replicas} {.spec.template.spec.hostAliases[*].ip}"
    for name, side in sides.items():
        expect(cluster.kubectl("get", "deployment", name, "-o", path) == f"6 {MOVED_NAS}", f"{name} is not patched")
        for address in (MOVED_NAS, "192.168.64.70"):
            apply(cluster, DEPLOYMENT.format(name=name, address=address), side)
            apply(cluster, ENDPOINTS.format(name=name, address=address), side)
            found = cluster.kubectl("get", "deployment", name, "-o", path)
            expect(found == f"6 {address}", f"after an apply, {name} has {found}")


@scenario(shapes.two_workers)
def webhook_on_worker(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A webhook that must admit the patch runs on a worker, which starts no pod until it is repaired."""
    cluster.switch_on()
    cluster.write("w1", "/root/hook/server.py", WEBHOOK_SERVER)
    # A node has the host's programs, but not Python's library.
    shutil.copytree("/usr/lib/python3.11", cluster.file("w1", "/usr/lib/python3.11"), symlinks=True)
    issue = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=hook -addext subjectAltName=IP:192.168.64.11"
    files = ["-keyout=tls.key", "-out=tls.crt"]
    subprocess.run([*issue.split(), *files], cwd=cluster.file("w1", "/root/hook"), check=True, capture_output=True)
    create_endpoints(cluster, "nas", NAS)
    apply(cluster, WEBHOOK.format(ca=cluster.run("w1", "base64", "-w0", "/root/hook/tls.crt")))
    probe = ["kubectl", "annotate", "--overwrite", "endpoints", "nas", "probe=1"]
    eventually("the webhook admits a change", lambda: cluster.succeeds("cp1", *probe))

    cluster.reboot(cp1="192.168.64.3")
    remote = Remote(kdoctor)
    remote.repair(*remote.through_lab(), "--move", f"{NAS}={MOVED_NAS}")
    expect_leads_to(cluster, nas=MOVED_NAS)
    cluster.lab("off", "w1")
    expect(not cluster.succeeds("cp1", *probe[:-1], "probe=2"), "the webhook had no say")


@scenario(shapes.one_node)
def service_range(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A range that takes in the Service range moves, and the `kubernetes` Service stays in the certificate."""
    cluster.switch_on()
    create_endpoints(cluster, "nas", "10.1.0.5")
    printed = kdoctor.here("--move", "10.0.0.0/9=10.128.0.0/9")
    expect("10.96.0.0/12" in printed, f"the plan does not say what it leaves out:\n{printed}")
    expect_leads_to(cluster, nas="10.129.0.5")
    expect("10.96.0.1" in sans(cluster, "cp1", "apiserver"), "the Service's address is not in the certificate")
    cluster.kubectl("--server=https://10.96.0.1", "get", "--raw", "/readyz")


@scenario(shapes.one_node)
def passing_leases(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """At boot no workload changes: not one whose address a lease passed through, nor one made for an old address."""
    cluster.switch_on()
    create_endpoints(cluster, "nas", NAS)
    cluster.reboot(cp1=NAS)
    kdoctor.here("--at-boot")
    create_endpoints(cluster, "db", "192.168.64.2")
    cluster.reboot(cp1="192.168.64.45")
    # Nothing shows whether `nas` meant the node, so it is left for a person.
    printed = kdoctor.here("--at-boot", exits=1)
    expect("default/nas" in printed and "default/db" not in printed, f"the wrong objects are listed: {printed}")
    expect_leads_to(cluster, nas=NAS, db="192.168.64.2")
    expect_data(cluster)
