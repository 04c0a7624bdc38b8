"""Holds what kdoctor expects of an upgrade to what kubeadm says that it will write."""

from __future__ import annotations

import re

import shapes
from cluster import Cluster, expect
from edits import manifest, replace_in_config_map, set_flag, wait_for_api
from judge import scan
from kdoctor import Kdoctor
from registry import scenario
from remote import Remote

EDITS = [
    ("kube-scheduler", "bind-address", "0.0.0.0"),
    ("kube-scheduler", "profiling", "false"),
    ("kube-controller-manager", "terminated-pod-gc-threshold", "100"),
    ("kube-controller-manager", "controllers", "*,bootstrapsigner"),
    ("kube-apiserver", "enable-admission-plugins", "NodeRestriction,AlwaysPullImages"),
    ("kube-apiserver", "kubelet-preferred-address-types", "InternalIP"),
    ("kube-apiserver", "service-node-port-range", "20000-32767"),
    ("kube-apiserver", "event-ttl", "2h"),
]


def lost_by_kubeadm(cluster: Cluster) -> set[tuple[str, str]]:
    """Each manifest and flag that the diff takes out, and does not put back as it is."""
    lost = set()
    for part in re.split(r"(?m)^--- ", cluster.run("cp1", "kubeadm", "upgrade", "diff", "v1.34.3"))[1:]:
        removed, added = (set(re.findall(rf"(?m)^\{sign} +- (--\S+)", part)) for sign in "-+")
        lost |= {(part.split()[0], flag.split("=")[0]) for flag in removed - added}
    return lost


def lost_by_kdoctor(remote: Remote) -> set[tuple[str, str]]:
    findings = [finding for finding in scan(remote)["findings"] if finding["rule"] == "upgrade-drops-edit"]
    places = [finding["locations"][0] for finding in findings]
    return {(place["path"][place["path"].index("/etc/") :], place["field"]) for place in places}


@scenario(shapes.one_node)
def upgrade_diff(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Flags are edited by hand, and one is stored as advised. The gate and `kubeadm upgrade diff` list the same."""
    cluster.switch_on()
    remote = Remote(kdoctor)
    expect(lost_by_kdoctor(remote) == lost_by_kubeadm(cluster) == set(), "a stock node has an edit")

    stored = '    apiServer:\n      extraArgs:\n      - {name: event-ttl, value: "2h"}\n'
    replace_in_config_map(cluster, "kubeadm-config", "    apiServer:\n", stored)
    for program, name, value in EDITS:
        set_flag(cluster, program, name, value)
    wait_for_api(cluster, "event-ttl")
    expected = {(manifest(program), f"--{name}") for program, name, _ in EDITS if name != "event-ttl"}
    ours, theirs = lost_by_kdoctor(remote), lost_by_kubeadm(cluster)
    expect(ours == theirs == expected, f"kdoctor lists {sorted(ours)}, and kubeadm {sorted(theirs)}")
