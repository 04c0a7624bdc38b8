"""Uses kdoctor from outside the nodes, as with --node and --kind."""

from __future__ import annotations

import json
import shlex
import subprocess
import time
from pathlib import Path

from cluster import KUBELAB, Cluster, expect
from kdoctor import STOCK_PATH, Kdoctor

SSHD_CONFIG = f"""\
HostKey /root/sshd/host
AuthorizedKeysFile /root/sshd/authorized
PermitRootLogin prohibit-password
StrictModes no
UsePAM no
SetEnv {STOCK_PATH}
"""


def write_program(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


class Remote:
    def __init__(self, kdoctor: Kdoctor) -> None:
        self.kdoctor = kdoctor
        self.cluster: Cluster = kdoctor.cluster
        self.programs = kdoctor.folder()

    def stock_shell(self) -> str:
        """What follows a node's name in `kubelab exec`."""
        shells = [self.kdoctor.stock_shell(node) for node in self.cluster.addresses]
        return shlex.join(shells[0])

    def nodes(self) -> list[str]:
        return [f"--node={node}" for node in self.cluster.addresses]

    def through_lab(self) -> list[str]:
        return [*self.nodes(), "--via", f"{KUBELAB} exec {{node}} {self.stock_shell()}"]

    def through_ssh(self) -> list[str]:
        """Starts sshd on each node, and gives kdoctor an ssh that knows them. It runs beside the lab's switch."""
        self.stock_shell()
        key = self.programs / "key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        config = ""
        for node, address in self.cluster.addresses.items():
            self.cluster.write(node, "/root/sshd/config", SSHD_CONFIG)
            self.cluster.write(node, "/root/sshd/authorized", key.with_suffix(".pub").read_text())
            with self.cluster.file(node, "/etc/passwd").open("a") as accounts:
                accounts.write("sshd:x:100:65534::/run/sshd:/bin/false\n")
            self.cluster.run(node, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "/root/sshd/host")
            self.cluster.run(node, "sh", "-c", "mkdir -p /run/sshd; /opt/lab/libexec/sshd -f /root/sshd/config")
            config += f"Host {node}\n  HostName {address}\n"
        config += f"Host *\n  User root\n  IdentityFile {key}\n  BatchMode yes\n"
        config += f"  StrictHostKeyChecking accept-new\n  UserKnownHostsFile {self.programs}/known\n"
        (self.programs / "config").write_text(config)
        switch = (self.cluster.folder / "_switch.pid").read_text().split()[0]
        ssh = f'exec nsenter -t {switch} --net /usr/bin/ssh -F {self.programs}/config "$@"'
        write_program(self.programs / "ssh", f"#!/bin/sh\n{ssh}\n")
        return self.nodes()

    def through_docker(self) -> list[str]:
        """The lab has no Docker. This stand-in lists the nodes as a kind cluster's containers, and enters them."""
        names = " ".join([*self.cluster.addresses, "lab-external-load-balancer"])
        write_program(
            self.programs / "docker",
            '#!/bin/sh\ncase "$*" in\n'
            f"'ps -a --filter label=io.x-k8s.kind.cluster=lab --format {{{{.Names}}}}') printf '%s\\n' {names} ;;\n"
            f'"exec -i "*" sh") exec {KUBELAB} exec "$3" {self.stock_shell()} sh ;;\n'
            "*) exit 1 ;;\nesac\n",
        )
        return ["--kind", "lab"]

    def start(self, *words: str) -> subprocess.Popen[str]:
        environment = {**self.cluster.environment, "PATH": f"{self.programs}:{self.cluster.environment['PATH']}"}
        return subprocess.Popen(
            [str(self.kdoctor.binary), *words],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *words: str, exits: int = 0) -> str:
        process = self.start(*words)
        printed, _ = process.communicate()
        expect(process.returncode == exits, f"kdoctor {words[0]} exited with {process.returncode}:\n{printed}")
        return printed

    def repair(self, *options: str, exits: int = 0) -> str:
        started = time.monotonic()
        printed = self.run("repair", "--yes", *options, exits=exits)
        if exits != 2:
            self.kdoctor.seconds_in_repair = self.kdoctor.seconds_in_repair or time.monotonic() - started
        expect(exits or "Done. " in printed, f"the repair did not say that it was done:\n{printed}")
        if exits == 0:
            self.expect_tidy()
        return printed

    def expect_live_yes(self) -> None:
        report = self.run("scan", "--live", "--format=json", *self.through_lab())
        unproven = [link for link in json.loads(report)["links"] if link["state"] != "proven"]
        expect(json.loads(report)["verdicts"][0]["restart"] == "yes", f"a live scan does not say yes: {unproven}")

    def expect_tidy(self) -> None:
        for node in self.cluster.addresses:
            left = self.cluster.run(node, "sh", "-c", "find /tmp /var/lib/kdoctor -path '*kdoctor[./]*' || true")
            names = set(left.split()) - {"/var/lib/kdoctor/moves", "/var/lib/kdoctor/handoff"}
            expect(not names, f"the repair left {names} on {node}")
