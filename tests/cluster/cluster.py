"""A lab cluster as a scenario sees it: nodes to boot, commands to run on them, files to read."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

KUBELAB = Path(__file__).resolve().parent / "lab/kubelab"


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

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.addresses: dict[str, str] = {}
        self.environment = {**os.environ, "KUBELAB_DIR": str(folder)}

    @property
    def control_planes(self) -> list[str]:
        return [node for node in self.addresses if node.startswith("cp")]

    def lab(self, *words: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [str(KUBELAB), *words],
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
        for node in self.addresses:
            self.lab("off", node)

    def reboot(self, **moved: str) -> None:
        """A power cut for the whole cluster, after which the named nodes have new addresses."""
        self.power_off()
        for node, address in {**self.addresses, **moved}.items():
            self.boot(node, address)

    def run(self, node: str, *command: str) -> str:
        return self.lab("exec", node, *command).stdout

    def succeeds(self, node: str, *command: str) -> bool:
        return self.lab("exec", node, *command, check=False).returncode == 0

    def kubectl(self, *words: str) -> str:
        return self.run("cp1", "kubectl", "--request-timeout=20s", *words)

    def etcdctl(self, node: str, *words: str) -> str:
        pki = "/etc/kubernetes/pki/etcd"
        credentials = [f"--cacert={pki}/ca.crt", f"--cert={pki}/server.crt", f"--key={pki}/server.key"]
        return self.run(node, "etcdctl", "--endpoints=https://localhost:2379", *credentials, *words)

    def file(self, node: str, path: str) -> Path:
        return self.folder / node / path.lstrip("/")

    def write(self, node: str, path: str, text: str) -> None:
        self.file(node, path).parent.mkdir(parents=True, exist_ok=True)
        self.file(node, path).write_text(text)

    def faults(self) -> str:
        done = self.lab("health", "cp1", check=False)
        return done.stdout + done.stderr if done.returncode else ""

    def wait_until_healthy(self) -> None:
        # For a while after a boot, statuses and leases are still those from before it.
        time.sleep(16)
        for node in self.control_planes:
            self.lab("health", node, "--wait", "240")
