"""Holds kdoctor's verdicts to what a real cluster does: one fault, then a restart or an upgrade."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass, field
from random import Random
from typing import Any

from cluster import Cluster, Failure, expect
from faults import FAULTS, HARMLESS
from kdoctor import Kdoctor
from registry import Scenario
from remote import Remote

# A cluster is healthy some 45 s after a boot. One that was promised to be gets longer, for a busy host's sake.
PATIENCE, PATIENCE_AFTER_YES = 100, 300
MOMENTS = ["files before", "live before", "files after", "live after"]


@dataclass
class Trial:
    name: str
    works: bool = False
    verdicts: dict[str, str] = field(default_factory=dict)
    errors: dict[str, list[str]] = field(default_factory=dict)
    longest_live_scan: float = 0

    def row(self) -> str:
        cells = [self.verdicts.get(moment, "") for moment in MOMENTS]
        outcome = "works" if self.works else "fails"
        return f"| {self.name} | {outcome} | {' | '.join(cells)} | {self.longest_live_scan:.0f} |"

    def mistakes(self) -> list[str]:
        truth = "yes" if self.works else "no"
        wrong = [moment for moment, verdict in self.verdicts.items() if verdict != truth]
        return [moment for moment in wrong if self.verdicts[moment] != "unknown" or moment.startswith("live")]


TRIALS: list[Trial] = []


def scan(remote: Remote, *options: str) -> dict[str, Any]:
    report = remote.programs / "report.json"
    process = remote.start("scan", *remote.through_lab(), "--format", "json", "--output", str(report), *options)
    printed, _ = process.communicate()
    expect(process.returncode in (0, 1), f"kdoctor scan exited with {process.returncode}:\n{printed}")
    return dict(json.loads(report.read_text()))


def ask(remote: Remote, trial: Trial, event: str, moment: str) -> None:
    for way, options in (("files", []), ("live", ["--live"])):
        started = time.monotonic()
        report = scan(remote, *options)
        if options:
            trial.longest_live_scan = max(trial.longest_live_scan, time.monotonic() - started)
        (verdict,) = report["verdicts"]
        trial.verdicts[f"{way} {moment}"] = verdict[event]
        errors = [finding["message"] for finding in report["findings"] if finding["state"] == "broken"]
        unproven = [
            f"{link['from']} to {link['to']}: {link['why']}" for link in report["links"] if link["state"] != "proven"
        ]
        trial.errors[f"{way} {moment}"] = errors + unproven + [json.dumps(lack) for lack in report["unchecked"]]


def is_healthy(cluster: Cluster, seconds: float) -> bool:
    """Beyond the lab's own test, every node must get through the `kubernetes` Service."""
    service = ["curl", "-fsm3", "--cacert", "/etc/kubernetes/pki/ca.crt", "https://10.96.0.1/livez"]
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if not cluster.faults() and all(cluster.succeeds(node, *service) for node in cluster.addresses):
            return True
        time.sleep(5)
    return False


def comes_back(cluster: Cluster, seconds: float) -> bool:
    cluster.reboot()
    # For a while after a boot, statuses and leases are still those from before it.
    time.sleep(16)
    return is_healthy(cluster, seconds)


def upgrades(cluster: Cluster, seconds: float) -> bool:
    """It has worked if kubeadm ends well, and after a restart the cluster has what was written last."""
    cluster.kubectl("create", "secret", "generic", "latest", "--from-literal=text=kept")
    cluster.lab("use", "cp1", "1.34.3", "kubeadm")
    upgrade = ["kubeadm", "upgrade", "apply", "v1.34.3", "-y", "--ignore-preflight-errors=all"]
    has_ended_well = cluster.succeeds("cp1", "timeout", str(seconds + 200), *upgrade)
    cluster.lab("use", "cp1", "1.34.3")
    is_back = comes_back(cluster, seconds)
    return has_ended_well and is_back and cluster.succeeds("cp1", "kubectl", "get", "secret", "latest")


def scenario_for(name: str, seed: int) -> Scenario:
    def judge(cluster: Cluster, kdoctor: Kdoctor) -> None:
        fault, random, trial = FAULTS[name], Random(f"{seed} {name}"), Trial(name)
        cluster.reboot()
        expect(
            is_healthy(cluster, PATIENCE_AFTER_YES), f"the cluster was not healthy to begin with: {cluster.faults()}"
        )
        for edit in random.sample(HARMLESS, random.randrange(3)):
            edit(cluster, random)
        fault.change(cluster, random)

        remote = Remote(kdoctor)
        if not fault.comes_with_boot:
            ask(remote, trial, fault.event, "before")
        is_promised = trial.verdicts.get("live before", "yes") == "yes" and not fault.comes_with_boot
        seconds = PATIENCE_AFTER_YES if is_promised else PATIENCE
        if fault.event == "upgrade":
            trial.works = upgrades(cluster, seconds)
        else:
            trial.works = comes_back(cluster, seconds)
            ask(remote, trial, fault.event, "after")

        TRIALS.append(trial)
        if mistakes := trial.mistakes():
            reasons = [f"{moment}: {line}" for moment in mistakes for line in trial.errors[moment]]
            raise Failure("\n".join([trial.row(), *reasons, cluster.faults()]))

    return judge


def table() -> str:
    header = ["Fault", "The cluster", *(moment.capitalize() for moment in MOMENTS), "Longest `--live`, s"]
    lines = [f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
    lines += [trial.row() for trial in sorted(TRIALS, key=lambda trial: list(FAULTS).index(trial.name))]
    for moment in MOMENTS:
        verdicts = [trial.verdicts[moment] for trial in TRIALS if moment in trial.verdicts]
        lines.append(f"{moment.capitalize()}: {verdicts.count('unknown')} of {len(verdicts)} unknown.")
    return "\n".join(lines)
