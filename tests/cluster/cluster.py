"""A lab cluster as a scenario sees it: nodes to boot, commands to run on them, files to read."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

KUBELAB = Path(__file__).resolve().parent / "lab/kubelab"
VMLAB = KUBELAB.with_name("vmlab")
# A machine that some shapes have beside the cluster. It is no node, and is never scanned.
OUTSIDER, OUTSIDERS_ADDRESS = "outsider", "192.168.64.53"
TOOLS = Path(os.environ.get("KUBELAB_TOOLS", Path.home() / ".cache/kubelab"))


class Failure(Exception):
    """The cluster, or kdoctor, did not do what the scenario expects."""


def expect(holds: object, complaint: str) -> None:
    if not holds:
        raise Failure(complaint)


def eventually(what: str, holds: Callable[[], object], seconds: float = 90) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        expect(time.monotonic() < deadline, f"timed out waiting until {what}")
        time.sleep(1)


def with_prefix(address: str) -> str:
    return f"{address}/64" if ":" in address else f"{address}/24"


class Cluster:
    """The nodes whose disks are in one folder. Control planes are called cpN and workers wN."""

    program = KUBELAB
    kubectl_command: tuple[str, ...] = ("kubectl",)

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.addresses: dict[str, str] = {}
        self.environment = {**os.environ, "KUBELAB_DIR": str(folder)}

    @property
    def control_planes(self) -> list[str]:
        return [node for node in self.addresses if node.startswith("cp")]

    @property
    def first(self) -> str:
        """The control plane that is asked about the cluster."""
        return self.control_planes[0]

    def lab(self, *words: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [str(self.program), *words],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        expect(not check or done.returncode == 0, f"kubelab {' '.join(words)}:\n{done.stdout}{done.stderr}")
        return done

    def boot(self, node: str, address: str, *options: str) -> None:
        self.addresses[node] = address
        self.lab("boot", node, with_prefix(address), *options)

    def power_off(self) -> None:
        for node in (*self.addresses, OUTSIDER):
            self.lab("off", node)

    def cut_power_at_once(self) -> None:
        """`power_off` takes the nodes in turn, which gives the others time to write out what they hold."""
        pids = [int((self.folder / f"{node}.pid").read_text().split()[0]) for node in self.addresses]
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
        self.power_off()

    def reboot(self, **moved: str) -> None:
        """A power cut for the whole cluster, after which the named nodes have new addresses."""
        self.power_off()
        if (self.folder / OUTSIDER).exists():
            self.lab("boot", OUTSIDER, with_prefix(OUTSIDERS_ADDRESS))
        for node, address in {**self.addresses, **moved}.items():
            self.boot(node, address)

    def switch_on(self) -> None:
        self.reboot()
        self.wait_until_healthy()

    def run(self, node: str, *command: str) -> str:
        return self.lab("exec", node, *command).stdout

    def succeeds(self, node: str, *command: str) -> bool:
        return self.lab("exec", node, *command, check=False).returncode == 0

    def kubectl(self, *words: str) -> str:
        return self.run(self.first, *self.kubectl_command, "--request-timeout=20s", *words)

    def etcdctl(self, node: str, *words: str) -> str:
        pki = "/etc/kubernetes/pki/etcd"
        credentials = [f"--cacert={pki}/ca.crt", f"--cert={pki}/server.crt", f"--key={pki}/server.key"]
        return self.run(node, "etcdctl", "--endpoints=https://localhost:2379", *credentials, *words)

    def change_address(self, node: str, address: str) -> None:
        """Under the running node, and within its network."""
        route = self.run(node, "ip", "route", "show", "default").split()
        self.run(node, "ip", "address", "del", with_prefix(self.addresses[node]), "dev", "eth0")
        self.run(node, "ip", "address", "add", with_prefix(address), "dev", "eth0")
        self.run(node, "ip", "route", "replace", *route)
        self.addresses[node] = address

    def file(self, node: str, path: str) -> Path:
        return self.folder / node / path.lstrip("/")

    def write(self, node: str, path: str, text: str) -> None:
        self.file(node, path).parent.mkdir(parents=True, exist_ok=True)
        self.file(node, path).write_text(text)

    def write_program(self, node: str, path: str, commands: str) -> None:
        self.write(node, path, f"#!/bin/sh\n{commands}\n")
        self.file(node, path).chmod(0o755)

    def from_now_on(self, node: str, command: str) -> None:
        """Runs a command now, and again at each boot."""
        script = self.file(node, "/etc/lab/at-boot")
        self.write_program(node, "/etc/lab/at-boot", (script.read_text() if script.exists() else "") + command)
        self.run(node, "sh", "-c", command)

    def put(self, node: str, source: Path, path: str) -> None:
        self.file(node, path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, self.file(node, path))

    def get(self, node: str, path: str, target: Path) -> None:
        shutil.move(self.file(node, path), target)

    def faults(self) -> str:
        done = self.lab("health", self.first, check=False)
        return done.stdout + done.stderr if done.returncode else ""

    def wait_until_healthy(self) -> None:
        # For a while after a boot, statuses and leases are still those from before it.
        time.sleep(16)
        for node in self.control_planes:
            self.lab("health", node, "--wait", "240")


class K3sCluster(Cluster):
    """Servers are called cpN here too."""

    kubectl_command = ("k3s", "kubectl", "--kubeconfig=/etc/rancher/k3s/k3s.yaml")

    def etcdctl(self, node: str, *words: str) -> str:
        tls = "/var/lib/rancher/k3s/server/tls/etcd"
        credentials = [f"--cacert={tls}/server-ca.crt", f"--cert={tls}/client.crt", f"--key={tls}/client.key"]
        return self.run(node, "etcdctl", "--endpoints=https://127.0.0.1:2379", *credentials, *words)


class VirtualCluster(Cluster):
    """Nodes with their own kernel and systemd. Their disks are images, so files go through the folder /lab."""

    program = VMLAB

    def put(self, node: str, source: Path, path: str) -> None:
        shutil.copy(source, self.folder / node / "share/passing")
        self.run(node, "install", "-D", "/lab/passing", path)

    def get(self, node: str, path: str, target: Path) -> None:
        self.run(node, "cp", path, "/lab/passing")
        shutil.move(self.folder / node / "share/passing", target)

    def write(self, node: str, path: str, text: str) -> None:
        (self.folder / node / "share/passing").write_text(text)
        self.run(node, "install", "-D", "-m", "644", "/lab/passing", path)
