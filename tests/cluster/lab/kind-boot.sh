#!/bin/bash
# Stands in for the entrypoint of kind's node image, as far as that deals with a new IPv4 address.
set -euo pipefail
files_to_update=(
  /etc/kubernetes/manifests/etcd.yaml
  /etc/kubernetes/manifests/kube-apiserver.yaml
  /etc/kubernetes/manifests/kube-controller-manager.yaml
  /etc/kubernetes/manifests/kube-scheduler.yaml
  /etc/kubernetes/controller-manager.conf
  /etc/kubernetes/scheduler.conf
  /etc/kubernetes/kubelet.conf
  /kind/kubeadm.conf
  /var/lib/kubelet/kubeadm-flags.env
)
read -r now _ < <(getent ahostsv4 "$(hostname)")
before=$(cat /kind/old-ipv4)
[[ $now != "$before" ]] || exit 0

for file in "${files_to_update[@]}"; do
  [[ ! -f $file ]] || sed -i "s/\b${before//./\\.}\b/$now/g" "$file"
done
printf %s "$now" >/kind/old-ipv4
pair=(/etc/kubernetes/pki/apiserver.{crt,key})
if [[ -f ${pair[0]} && -f ${pair[1]} ]]; then
  rm "${pair[@]}"
  kubeadm init phase certs apiserver --config /kind/kubeadm.conf
fi
