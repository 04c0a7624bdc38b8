"""Uses kdoctor as an operator would: collects a bundle on each node, scans and plans on them, runs the scripts."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from cluster import Cluster, expect

HANDOFF = "/var/lib/kdoctor/handoff"

# A stock node has neither etcdctl nor etcdutl, so scripts see only these of the lab's programs.
STOCK_PROGRAMS = ["ctr", "systemctl"]
STOCK_PATH = "PATH=/usr/local/bin:/opt/stock:/usr/sbin:/usr/bin"


@dataclass
class Scan:
    restart: str
    upgrade: str
    broken: list[tuple[str, str]]
    """The node and the file of each place with a broken finding."""

    def expect_broken(self, node: str, name: str) -> None:
        found = any(owner == node and path.endswith(name) for owner, path in self.broken)
        expect(found, f"the scan has no broken finding in {name} on {node}, only {self.broken}")


class Kdoctor:
    def __init__(self, binary: Path, cluster: Cluster) -> None:
        self.binary = binary
        self.cluster = cluster
        self.seconds_in_scripts = 0.0

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="_kdoctor-", dir=self.cluster.folder))

    def run(self, *words: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [str(word) for word in (self.binary, *words)], capture_output=True, text=True, check=False
        )

    def collect(self, *nodes: str) -> Path:
        bundles = self.folder()
        for node in nodes or self.cluster.addresses:
            shutil.copy(self.binary, self.cluster.file(node, "/root/kdoctor"))
            self.cluster.run(node, "/root/kdoctor", "collect", "/root/bundle.tar.gz")
            shutil.move(self.cluster.file(node, "/root/bundle.tar.gz"), bundles / f"{node}.tar.gz")
        return bundles

    def scan(self, *options: str) -> Scan:
        done = self.run("scan", *sorted(self.collect().iterdir()), "--format", "json", *options)
        expect(done.returncode in (0, 1), f"kdoctor scan exited with {done.returncode}: {done.stderr}")
        report = json.loads(done.stdout)
        (verdict,) = report["verdicts"]
        findings = [finding for finding in report["findings"] if finding["state"] == "broken"]
        broken = {(finding.get("node") or "", place["path"]) for finding in findings for place in finding["locations"]}
        return Scan(verdict["restart"], verdict["upgrade"], sorted(broken))

    def plan(self, *options: object, nodes: tuple[str, ...] = ()) -> str:
        done = self.run("plan", *sorted(self.collect(*nodes).iterdir()), *options)
        expect(done.returncode == 0, f"kdoctor plan exited with {done.returncode}: {done.stdout}{done.stderr}")
        return done.stdout

    def scripts(self, *options: str, nodes: tuple[str, ...] = ()) -> list[Path]:
        folder = self.folder()
        self.plan("--scripts", folder, *options, nodes=nodes)
        scripts = sorted(folder.iterdir())
        expect(scripts, "kdoctor plan wrote no script")
        return scripts

    def scripts_on_node(self, node: str) -> list[Path]:
        """Plans on the node itself, with no bundle."""
        shutil.copy(self.binary, self.cluster.file(node, "/root/kdoctor"))
        self.cluster.run(node, "/root/kdoctor", "plan", "--scripts", "/root/repair")
        return sorted(self.cluster.file(node, "/root/repair").iterdir())

    def install(self, script: Path, node: str) -> list[str]:
        """Puts a script on a node, and returns the command that runs it there."""
        shutil.copy(script, self.cluster.file(node, f"/root/{script.name}"))
        stock = self.cluster.file(node, "/opt/stock")
        shutil.rmtree(stock, ignore_errors=True)
        stock.mkdir()
        for program in STOCK_PROGRAMS:
            (stock / program).symlink_to(f"/opt/lab/bin/{program}")
        return ["env", "-u", "KUBECONFIG", STOCK_PATH, "bash", f"/root/{script.name}"]

    def run_scripts(self, scripts: list[Path], *arguments: str, after: Path | None = None) -> None:
        """Runs each to its end on the node that it names, and carries the handoff folder from one to the next."""
        previous = node_of(after) if after else None
        started = time.monotonic()
        for script in scripts:
            node = node_of(script)
            if previous not in (None, node) and (handoff := self.cluster.file(str(previous), HANDOFF)).exists():
                shutil.copytree(handoff, self.cluster.file(node, HANDOFF), dirs_exist_ok=True)
            self.cluster.run(node, *self.install(script, node), *arguments)
            previous = node
        if after or not self.seconds_in_scripts:
            self.seconds_in_scripts += time.monotonic() - started

    def repair(self) -> list[Path]:
        scripts = self.scripts()
        self.run_scripts(scripts)
        return scripts

    def type_commands(self, plan: str) -> None:
        """Runs the commands that a plan prints, as if pasted into a shell on each node."""
        for node, text in re.findall(r"(?ms)^On ([^\s,]+)[^\n]*(.*?)(?=^\S|\Z)", plan):
            commands = "\n".join(re.findall(r"(?m)^ {8}(.*)$", text))
            self.cluster.run(node, "timeout", "400", "bash", "-euc", commands)


def node_of(script: Path) -> str:
    return script.stem.partition("-")[2]
