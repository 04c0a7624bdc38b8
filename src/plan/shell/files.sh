# shellcheck shell=bash
# Edits to a node's files. The plan never gives one edit a move whose new address is another's old one, so an edit
# can run twice without swapping back.

# rewrite FILE OLD=NEW...: a file that is not there is nothing to repair.
rewrite() {
  local file=$1 status=0
  shift
  [[ -f $file ]] || return 0
  watch_file "$file"
  move_addresses "$@" <"$file" >"$SCRATCH/edited" || status=$?
  case $status in
    0) replace_file "$SCRATCH/edited" "$file" ;;
    10) ;;
    *) fail "cannot read $file" ;;
  esac
}

# rewrite_named FILE NAME OLD=NEW...: only on the lines that hold NAME as a word.
rewrite_named() { ONLY_WITH=$2 rewrite "$1" "${@:3}"; }

# rewrite_user_kubeconfigs OLD=NEW...: only the copies that trust this cluster's CA, and never through a link, since
# their owners choose where that leads.
rewrite_user_kubeconfigs() {
  local file authority
  authority=$(base64 -w 0 /etc/kubernetes/pki/ca.crt 2>/dev/null) || return 0
  for file in /root/.kube/config /home/*/.kube/config; do
    [[ -f $file && $(readlink -f -- "$file") == "$(readlink -f -- "${file%/.kube/config}")/.kube/config" ]] || continue
    if grep -qF -e "$authority" -e /etc/kubernetes/pki/ca.crt -- "$file"; then rewrite "$file" "$@"; fi
  done
}

# The kubelet reads every file in manifests/, and kube-apiserver.yaml.bak wins over kube-apiserver.yaml.
set_aside_manifest_copies() {
  local pod file
  for pod in etcd kube-apiserver kube-controller-manager kube-scheduler; do
    [[ -f $MANIFESTS/$pod.yaml ]] || continue
    for file in "$MANIFESTS"/*; do
      [[ -f $file && $file != "$MANIFESTS/$pod.yaml" ]] || continue
      grep -qxE "  name: $pod" -- "$file" || continue
      keep_original "$file"
      rm -- "$file"
      say "moved $file to the backup"
    done
  done
}

# set_initial_cluster NAME=URL...: corrects the members that --initial-cluster lists, and adds none.
set_initial_cluster() {
  MEMBERS=$(printf '%s\n' "$@") awk '
    BEGIN {
      count = split(ENVIRON["MEMBERS"], members, "\n")
      for (i = 1; i <= count; i++) wanted[substr(members[i], 1, index(members[i], "="))] = members[i]
    }
    match($0, /^ *- --initial-cluster=/) {
      line = substr($0, 1, RLENGTH)
      count = split(substr($0, RLENGTH + 1), members, ",")
      for (i = 1; i <= count; i++) {
        name = substr(members[i], 1, index(members[i], "="))
        line = line (i > 1 ? "," : "") (name in wanted ? wanted[name] : members[i])
      }
      $0 = line
    }
    { print }' "$MANIFESTS/etcd.yaml" >"$SCRATCH/edited"
  replace_file "$SCRATCH/edited" "$MANIFESTS/etcd.yaml"
}

# Makes the kubelet use the name in its certificate, whatever the host is called. kubeadm keeps the flag on upgrade.
pin_node_name() {
  local file flags=/var/lib/kubelet/kubeadm-flags.env
  [[ $NODE =~ ^[a-z0-9][a-z0-9.-]*$ ]] || fail "$NODE is not a node name"
  for file in "$flags" /etc/default/kubelet /etc/sysconfig/kubelet; do
    [[ -f $file ]] || continue
    sed -E "s/(--hostname-override[= ])[^ \"']*/\\1$NODE/g" "$file" >"$SCRATCH/edited"
    replace_file "$SCRATCH/edited" "$file"
  done
  ! grep -qs -- '^KUBELET_KUBEADM_ARGS=.*--hostname-override' "$flags" || return 0
  if grep -qs '^KUBELET_KUBEADM_ARGS=' "$flags"; then
    sed -E "s/^KUBELET_KUBEADM_ARGS=[\"']?([^\"']*)[\"']?\$/KUBELET_KUBEADM_ARGS=\"--hostname-override=$NODE \\1\"/; s/ \"\$/\"/" \
      "$flags" >"$SCRATCH/edited"
  else
    printf 'KUBELET_KUBEADM_ARGS="--hostname-override=%s"\n' "$NODE" >"$SCRATCH/edited"
  fi
  grep -q -- --hostname-override "$SCRATCH/edited" || fail "add --hostname-override=$NODE to $flags by hand"
  replace_file "$SCRATCH/edited" "$flags"
}
