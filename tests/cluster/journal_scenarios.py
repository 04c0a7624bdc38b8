"""Scenarios in which a repair stops, runs again or is undone."""

from __future__ import annotations

import subprocess
from collections.abc import Callable

import shapes
from cluster import KUBELAB, Cluster, expect
from kdoctor import Kdoctor
from object_scenarios import create_endpoints, expect_leads_to
from outcome import expect_addresses, expect_data, fingerprint, sans
from registry import scenario
from remote import Remote
from scenarios import NEW, OLD


def repair_until(kdoctor: Kdoctor, point: str, mishap: Callable[[], object], *options: str) -> tuple[int, str]:
    """The mishap comes once the repair has printed `point`. Its process id is in /root/pid."""
    noting_pid = ["sh", "-c", 'echo $$ >/root/pid; exec "$@"', "sh"]
    command = [str(KUBELAB), "exec", "cp1", *noting_pid, *kdoctor.command_here(*options)]
    with subprocess.Popen(
        command, env=kdoctor.cluster.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as running:
        expect(any(point in line for line in running.stdout or []), f"the repair never said {point!r}")
        mishap()
        rest = "".join(running.stdout or [])
    return running.returncode, rest


@scenario(shapes.one_node)
def moves_in_a_chain(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """The power fails after the first patch of a chain of moves. Nothing moves twice, and one undo takes all back."""
    cluster.switch_on()
    create_endpoints(cluster, "db", "192.168.64.50")
    create_endpoints(cluster, "nas", "192.168.64.51")
    chain = ["--move", "192.168.64.50=192.168.64.51", "--move", "192.168.64.51=192.168.64.52"]
    code, _ = repair_until(kdoctor, "endpoints/db is up to date", cluster.cut_power_at_once, *chain)
    expect(code != 0, "the repair finished despite the cut")
    cluster.reboot()
    for _ in range(2):
        kdoctor.here(*chain)
        expect_leads_to(cluster, db="192.168.64.51", nas="192.168.64.52")
    kdoctor.here("--undo")
    expect_leads_to(cluster, db="192.168.64.50", nas="192.168.64.51")


@scenario(shapes.one_node)
def signals(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Ctrl-C ends a repair after its step, and a scan names it. A lost terminal does not end the next run."""

    def send(signal: str) -> Callable[[], object]:
        return lambda: cluster.run("cp1", "sh", "-c", f'kill -{signal} "$(cat /root/pid)"')

    cluster.reboot(cp1=NEW)
    code, printed = repair_until(kdoctor, "stopped the kubelet", send("INT"))
    expect(code == 1 and "cp1 stopped at the step" in printed, f"after Ctrl-C, exit {code}:\n{printed}")
    scan = cluster.lab("exec", "cp1", "/root/kdoctor", "scan", "--verbose", check=False).stdout
    expect("repair-unfinished" in scan, f"the scan does not name the repair:\n{scan}")
    expect("is not finished" in kdoctor.here("--add-san", "more.lab.test", exits=2), "another request was taken")

    code, printed = repair_until(kdoctor, "started the kubelet", send("HUP"))
    expect(code == 0 and "Done on cp1." in printed, f"after a lost terminal, exit {code}:\n{printed}")
    expect_data(cluster)


@scenario(shapes.one_node)
def full_disk(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A second repair cannot begin on a full disk. --undo then leaves the first in place."""
    cluster.reboot(cp1=NEW)
    cluster.run("cp1", "sh", "-ec", "mkdir -p /var/backups; mount -t tmpfs -o size=400m none /var/backups")
    kdoctor.here()
    repaired = fingerprint(cluster, "cp1")
    expect(not cluster.succeeds("cp1", "cp", "/dev/zero", "/var/backups/filler"), "the disk did not fill")
    kdoctor.here("--add-san", "more.lab.test", exits=2)
    cluster.run("cp1", "rm", "/var/backups/filler")
    printed = kdoctor.here("--undo", exits=2)
    expect("an earlier one" in printed and f"from {OLD} to {NEW}" in printed, f"the undo says:\n{printed}")
    expect(fingerprint(cluster, "cp1") == repaired, "the undo changed a file")
    expect_data(cluster)


@scenario(shapes.one_node)
def back_again(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """A repaired node boots at its old address, and --undo takes all of the repair back there."""
    cluster.reboot(cp1=NEW)
    original = fingerprint(cluster, "cp1")
    kdoctor.here()
    cluster.kubectl("create", "configmap", "before-the-undo")
    cluster.reboot(cp1=OLD)
    kdoctor.here("--undo")
    expect(fingerprint(cluster, "cp1") == original, "--undo did not put every file back")
    expect(NEW not in cluster.kubectl("get", "configmaps", "-A", "-o", "yaml"), "a ConfigMap has the new address")
    cluster.kubectl("get", "configmap", "before-the-undo")
    cluster.wait_until_healthy()
    expect_addresses(cluster)


@scenario(shapes.three_members)
def rolling_undo(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Three control planes get a name and lose it again. Each serves before the next stops."""
    cluster.switch_on()
    remote = Remote(kdoctor)
    nodes = remote.through_lab()
    for change in (["--add-san", "more.lab.test"], ["--undo"]):
        with remote.start("repair", "--yes", *nodes, *change) as running:
            printed = ""
            for line in running.stdout or []:
                printed += line
                if "stopped the kubelet" in line:
                    ready = [
                        cluster.succeeds("cp1", "curl", "-fsk", f"https://{address}:6443/readyz")
                        for address in cluster.addresses.values()
                    ]
                    expect(sum(ready) >= 2, f"only these API servers are ready: {ready}\n{printed}")
        expect(running.returncode == 0, f"exit {running.returncode}:\n{printed}")
        expect_data(cluster)
        for node in cluster.addresses:
            has_name = "more.lab.test" in sans(cluster, node, "apiserver")
            expect(has_name == (change != ["--undo"]), f"{node} has the wrong names after {change}")
