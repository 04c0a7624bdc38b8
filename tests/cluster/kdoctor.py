"""Uses kdoctor as an operator would: collects a bundle on each node, scans and plans on them, and repairs."""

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

# A stock node has neither etcdctl nor etcdutl, so a repair sees only these of the lab's programs.
STOCK_PROGRAMS = ["ctr", "systemctl"]
STOCK_PATH = "PATH=/usr/local/bin:/opt/stock:/usr/sbin:/usr/bin"
# A proxy that nothing listens on, and settings for an older etcdctl. Neither may get in a repair's way.
ROOTS_VARIABLES = ["HTTPS_PROXY=http://127.0.0.1:9", "ETCDCTL_API=2", "ETCDCTL_ENDPOINTS=https://127.0.0.1:9"]


@dataclass
class Part:
    """One node's part of a repair: a run of `kdoctor repair`."""

    node: str
    command: list[str]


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
        self.seconds_in_repair = 0.0

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="_kdoctor-", dir=self.cluster.folder))

    def run(self, *words: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [str(word) for word in (self.binary, *words)], capture_output=True, text=True, check=False
        )

    def collect(self) -> Path:
        bundles = self.folder()
        for node in self.cluster.addresses:
            self.cluster.put(node, self.binary, "/root/kdoctor")
            self.cluster.run(node, "/root/kdoctor", "collect", "/root/bundle.tar.gz")
            self.cluster.get(node, "/root/bundle.tar.gz", bundles / f"{node}.tar.gz")
        return bundles

    def scan(self, *options: str) -> Scan:
        done = self.run("scan", *sorted(self.collect().iterdir()), "--format", "json", *options)
        expect(done.returncode in (0, 1), f"kdoctor scan exited with {done.returncode}: {done.stderr}")
        report = json.loads(done.stdout)
        (verdict,) = report["verdicts"]
        findings = [finding for finding in report["findings"] if finding["state"] == "broken"]
        broken = {(finding.get("node") or "", place["path"]) for finding in findings for place in finding["locations"]}
        return Scan(verdict["restart"], verdict["upgrade"], sorted(broken))

    def plan(self, *options: object) -> str:
        return self.planned(*sorted(self.collect().iterdir()), *options)

    def planned(self, *arguments: object) -> str:
        done = self.run("plan", *arguments)
        expect(done.returncode == 0, f"kdoctor plan exited with {done.returncode}: {done.stdout}{done.stderr}")
        return done.stdout

    def parts(self, *options: str) -> list[Part]:
        """Plans from every node's bundle, and returns what to run on each node, in order."""
        bundles = self.collect()
        arguments = [*sorted(bundles.iterdir()), *options]
        nodes = re.findall(r"(?m)^On (\S+), as root:", self.planned(*arguments))
        parts = [self.repair_part(node, bundles, *options) for node in nodes]
        expect(parts, "kdoctor plan has nothing to repair")
        return parts

    def repair_part(self, node: str, bundles: Path, *options: str) -> Part:
        """A lone node is repaired with no bundle."""
        paths = []
        if len(self.cluster.addresses) > 1:
            for bundle in sorted(bundles.iterdir()):
                paths.append(f"/root/{bundles.name}/{bundle.name}")
                self.cluster.put(node, bundle, paths[-1])
        return Part(node, [*self.stock_shell(node), "/root/kdoctor", "repair", "--yes", *paths, *options])

    def command_here(self, *options: str) -> list[str]:
        """A repair of the first control plane alone, from its own files."""
        self.cluster.put(self.cluster.first, self.binary, "/root/kdoctor")
        return [*self.stock_shell(self.cluster.first), "/root/kdoctor", "repair", "--yes", *options]

    def here(self, *options: str, exits: int = 0) -> str:
        """Runs that, and returns what it printed, without the line breaks."""
        done = self.cluster.lab("exec", self.cluster.first, *self.command_here(*options), check=False)
        printed = done.stdout + done.stderr
        expect(
            done.returncode == exits, f"kdoctor repair {' '.join(options)} exited with {done.returncode}:\n{printed}"
        )
        return " ".join(printed.split())

    def stock_shell(self, node: str) -> list[str]:
        """The start of a command that runs as in root's shell on a stock node."""
        links = "; ".join(f'ln -sf "$(command -v {program})" /opt/stock/' for program in STOCK_PROGRAMS)
        self.cluster.run(node, "sh", "-ec", f"mkdir -p /opt/stock; {links}")
        return ["env", "-u", "KUBECONFIG", STOCK_PATH, *ROOTS_VARIABLES]

    def take(self, parts: list[Part], *arguments: str, after: Part | None = None) -> str:
        """Runs each to its end, carries the handoff folder from one to the next, and returns what they printed."""
        previous = after.node if after else None
        started = time.monotonic()
        printed = ""
        for part in parts:
            if previous and previous != part.node and (handoff := self.cluster.file(previous, HANDOFF)).exists():
                shutil.copytree(handoff, self.cluster.file(part.node, HANDOFF), dirs_exist_ok=True)
            printed += self.cluster.run(part.node, *part.command, *arguments)
            previous = part.node
        if after or not self.seconds_in_repair:
            self.seconds_in_repair += time.monotonic() - started
        return printed

    def repair(self, *options: str) -> list[Part]:
        parts = self.parts(*options)
        printed = self.take(parts)
        expect(f"Done on {parts[-1].node}." in printed, f"the repair did not say that it was done:\n{printed}")
        return parts
