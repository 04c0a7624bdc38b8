# shellcheck shell=bash
# Checks that run before any change.

require_tools() {
  local tool
  for tool in awk sed grep cmp sha256sum systemctl "$@"; do
    have "$tool" || fail "$tool is not on PATH"
  done
}

# Two things identify a node: its host name, and the name in the kubelet's certificate, which survives a rename.
require_node() {
  local host certificate=/var/lib/kubelet/pki/kubelet-client-current.pem subject
  host=$(uname -n | tr '[:upper:]' '[:lower:]')
  [[ -z $HOST || ${host%%.*} == "${HOST%%.*}" ]] || fail "this script is for host $HOST, and this is $host"
  [[ -f /etc/kubernetes/kubelet.conf ]] || fail "this is not a kubeadm node: /etc/kubernetes/kubelet.conf is missing"
  if [[ -f $certificate ]] && have openssl; then
    subject=$(openssl x509 -in "$certificate" -noout -subject -nameopt multiline | sed -n 's/.*= system:node://p')
    [[ -z $subject || $subject == "$NODE" ]] || fail "this script is for node $NODE, and this is $subject"
  fi
}

require_address() {
  local address present
  require_tools ip
  present=$(ip -o address | awk '{ sub(/\/.*/, "", $4); print $4 }' | canonical)
  for address; do
    grep -qxF -- "$(canonical <<<"$address")" <<<"$present" ||
      fail "this node does not have $address. Give it the address first, or make a new plan"
  done
}
