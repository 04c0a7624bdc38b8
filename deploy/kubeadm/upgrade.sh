#!/bin/bash
# Runs `kubeadm upgrade ARGUMENT...` on this node, unless kdoctor finds that it would fail or cannot read the node.
# KDOCTOR_FLAGS holds more flags for the scans, such as --kubectl or --require-complete.
set -euo pipefail

stop() {
  echo "kdoctor: $2" >&2
  exit "$1"
}

# An upgrade restarts the control plane and the kubelet, so what breaks a restart breaks it too.
scan() {
  # shellcheck disable=SC2086 # The flags are split into words.
  "${KDOCTOR:-kdoctor}" scan --when restart,upgrade ${KDOCTOR_FLAGS:-}
}

(($#)) || stop 2 "usage: $0 apply VERSION [FLAG...] | node [FLAG...]"
scan || stop $? "the upgrade was not started"
kubeadm upgrade "$@"
# kubeadm writes the manifests anew from what it has recorded, which can bring an old address back.
scan || stop $? "kubeadm succeeded, but the node no longer passes; repair it before upgrading the next one"
