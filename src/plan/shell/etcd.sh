# shellcheck shell=bash
# etcd's tools, data and member list. kubeadm installs no etcdctl or etcdutl, but the etcd image has both.

etcd_data() { flag etcd data-dir; }

# A runtime may be set up to give every container a snapshotter and mounts of its choice; etcd's own shows which.
# Sets RUN_OPTIONS.
copy_run_options() {
  local model snapshotter path
  RUN_OPTIONS=()
  model=$(ctr -n k8s.io containers ls -q \
    'labels."io.kubernetes.container.name"==etcd,labels."io.kubernetes.pod.namespace"==kube-system' | tail -n 1)
  [[ -n $model ]] || return 0
  snapshotter=$(ctr -n k8s.io containers info "$model" | awk -F '"' '$2 == "Snapshotter" { print $4 }') || return
  RUN_OPTIONS=(--snapshotter "$snapshotter")
  while IFS= read -r path; do
    [[ ! -e $path ]] || RUN_OPTIONS+=(--mount "type=bind,src=$path,dst=$path,options=rbind:ro")
  done < <(ctr -n k8s.io containers info --spec "$model" | awk -F '"' '
    $2 == "destination" { target = $4; source = "" }
    $2 == "source" { source = $4 }
    $2 == "ro" && source == target { print source }')
}

# in_etcd_image COMMAND...: a throwaway container that sees etcd's data and certificates. It works while etcd is down.
in_etcd_image() {
  local image path options=(--rm --net-host --cgroup "" --cpu-shares 0)
  image=$(sed -n -E "s/^ *(- )?image: *[\"']?([^\"' ]+).*/\\2/p" "$MANIFESTS/etcd.yaml" | tail -n 1)
  for path in "$(etcd_data)" "$(dirname "$(flag etcd peer-cert-file)")" "$BACKUP"; do
    [[ ! -d $path ]] || options+=(--mount "type=bind,src=$path,dst=$path,options=rbind:rw")
  done
  ctr -n k8s.io run "${options[@]}" "${RUN_OPTIONS[@]}" -- "$image" "kdoctor-$$-$RANDOM" "$@"
}

# The kubelet keeps replacing the container of an etcd that crashes, so the model may go while it is read.
etcd_image_has() {
  for _ in 1 2 3; do
    if copy_run_options 2>/dev/null && in_etcd_image "$1" version >/dev/null 2>&1; then return; fi
    sleep 1
  done
  return 1
}

in_etcd_container() {
  local id
  id=$(running_containers etcd | tail -n 1)
  [[ -n $id ]] || fail "etcd is not running"
  if [[ $RUNTIME == crictl ]]; then
    crictl exec "$id" "$@"
  else
    ctr -n k8s.io tasks exec --exec-id "kdoctor-$$-$RANDOM" "$id" "$@"
  fi
}

# find_etcd_tool etcdctl|etcdutl: sets ETCD_TOOLS to how to run it while etcd is down. The image's matches the data.
find_etcd_tool() {
  if [[ $RUNTIME == ctr ]] && etcd_image_has "$1"; then
    ETCD_TOOLS=in_etcd_image
  elif have "$1" && env ETCDCTL_API=3 "$1" version >/dev/null 2>&1; then
    ETCD_TOOLS="env"
  else
    return 1
  fi
}

require_etcd() {
  local data needed free
  [[ -f $MANIFESTS/etcd.yaml ]] || fail "$MANIFESTS/etcd.yaml is missing"
  data=$(etcd_data)
  find_etcd_tool etcdctl || ETCD_TOOLS=in_etcd_container
  # With a backup the data may be missing: a restore can be interrupted between its two renames.
  [[ ! -d $BACKUP/etcd ]] || return 0
  [[ -f $data/member/snap/db ]] || fail "etcd has no data in $data"
  needed=$(du -sk "$data/member" | cut -f 1)
  free=$(df -Pk "$([[ -d /var/backups ]] && echo /var/backups || echo /var)" | awk 'NR == 2 { print $4 }')
  ((free > 3 * needed)) || fail "the backup of etcd needs $((3 * needed / 1024)) MiB free in /var/backups"
}

# etcd_at ENDPOINTS ARGUMENT...
etcd_at() {
  "$ETCD_TOOLS" etcdctl "--endpoints=$1" --dial-timeout=3s --command-timeout=5s \
    "--cacert=$(flag etcd trusted-ca-file)" "--cert=$(flag etcd peer-cert-file)" "--key=$(flag etcd peer-key-file)" "${@:2}"
}

local_etcd() { flag etcd listen-client-urls | tr , '\n' | sed -n -E 's/0\.0\.0\.0|\[::\]/127.0.0.1/; 1p'; }

# require_quorum ENDPOINT...: the members that did not move must be able to agree without this one.
require_quorum() {
  local endpoint
  if [[ $ETCD_TOOLS == in_etcd_container ]]; then
    say "without ctr or etcdctl, quorum can be checked only once this member runs"
    return
  fi
  for _ in 1 2 3 4; do
    for endpoint; do
      if etcd_at "$endpoint" endpoint health >/dev/null 2>&1; then return; fi
    done
  done
  fail "etcd has no quorum at $*. If other members moved too, plan again with a bundle from every control plane"
}

# Runs with etcd stopped, so that the copy is whole.
back_up_etcd() {
  [[ ! -d $BACKUP/etcd ]] || return 0
  rm -rf "$BACKUP/etcd.partial"
  mkdir "$BACKUP/etcd.partial"
  cp -a "$(etcd_data)/member" "$BACKUP/etcd.partial/"
  sync
  mv "$BACKUP/etcd.partial" "$BACKUP/etcd"
  say "copied etcd's data to $BACKUP/etcd"
}

# Only for a lone member, or when all go back together: one that others have written past must not get old data back.
let_undo_restore_etcd() { etcd_data >"$BACKUP/etcd.undo"; }

# update_member URL [ENDPOINT...]: etcd stores each member's peer URL, and no flag changes it.
update_member() {
  local url=$1 endpoints name members id other
  shift
  endpoints=$(printf '%s\n' "${@:-$(local_etcd)}" | paste -sd ,)
  name=$(flag etcd name)
  wait_until "etcd lists its members" etcd_at "$endpoints" member list
  members=$(etcd_at "$endpoints" member list)
  id=$(NAME=$name awk -F ', ' '$3 == ENVIRON["NAME"] { print $1 }' <<<"$members")
  [[ -n $id ]] || fail "etcd has no member called $name"
  other=$(URL=$url awk -F ', ' '$4 == ENVIRON["URL"] { print $1 }' <<<"$members")
  [[ $other != "$id" ]] || return 0
  # After a swap another member still holds the URL, and etcd refuses a duplicate. That member's script corrects it.
  [[ -z $other ]] || wait_until "member $other has let go of $url" \
    etcd_at "$endpoints" member update "$other" "--peer-urls=https://moved-$other.invalid:2380"
  wait_until "member $name has the peer URL $url" etcd_at "$endpoints" member update "$id" "--peer-urls=$url"
}

wait_for_etcd() { wait_until "etcd is healthy on this node" etcd_at "$(local_etcd)" endpoint health; }
