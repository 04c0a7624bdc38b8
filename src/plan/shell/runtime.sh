# shellcheck shell=bash
# Stops and starts a node's programs, through ctr or crictl.

# containerd may be there only for Docker, so ctr counts only if it sees Kubernetes' containers.
find_runtime() {
  if have ctr && [[ -n $(ctr -n k8s.io containers ls -q 2>/dev/null) ]]; then
    RUNTIME=ctr
  elif have crictl && crictl ps -q >/dev/null 2>&1; then
    RUNTIME=crictl
  elif have ctr && ctr version >/dev/null 2>&1; then
    RUNTIME=ctr
  else
    fail "neither ctr nor crictl reaches the container runtime"
  fi
}

# running_containers NAME [NAMESPACE]: the namespace keeps a workload's own "etcd" out of it.
running_containers() {
  local name=$1 namespace=${2:-kube-system} all
  if [[ $RUNTIME == crictl ]]; then
    crictl ps -q --label "io.kubernetes.container.name=$name" --label "io.kubernetes.pod.namespace=$namespace"
    return
  fi
  all=$(ctr -n k8s.io containers ls -q \
    "labels.\"io.kubernetes.container.name\"==$name,labels.\"io.kubernetes.pod.namespace\"==$namespace")
  [[ -z $all ]] || ctr -n k8s.io tasks ls | awk '$3 == "RUNNING" { print $1 }' | { grep -xF -- "$all" || true; }
}

# stop_container NAME [NAMESPACE]: asks first, so that etcd writes out what it holds, then kills.
stop_container() {
  local ids id signal=TERM start=$SECONDS
  while ids=$(running_containers "$@") || fail "cannot list the containers"; [[ -n $ids ]]; do
    ((SECONDS - start < 60)) || fail "the $1 container does not stop"
    ((SECONDS - start < 3)) || signal=KILL
    for id in $ids; do
      if [[ $RUNTIME == crictl ]]; then
        crictl stop --timeout 3 "$id" >/dev/null 2>&1 || true
      elif [[ -n $signal ]]; then
        ctr -n k8s.io tasks kill -s "$signal" "$id" 2>/dev/null || true
      fi
    done
    signal=
    sleep 0.2
  done
}

# stop_node CONTAINER...: moving a manifest away would not do, as a kubelet without an API server keeps the pod.
stop_node() {
  local name
  if settled; then
    say "already repaired, so nothing needs to stop"
    return
  fi
  systemctl stop kubelet
  for name; do stop_container "$name"; done
  say "stopped the kubelet${*:+ and $*}"
}

# stop_readers FILE: a proxy reads its configuration once. The kubelet starts a stopped static pod again.
stop_readers() {
  local file=$1 manifest namespace name service
  READER=
  [[ $file != /etc/hosts && $file != /var/lib/kubelet/* ]] || return 0
  for manifest in "$MANIFESTS"/*; do
    [[ -f $manifest && ${manifest##*/} != @(etcd|kube-apiserver|kube-controller-manager|kube-scheduler).yaml* ]] || continue
    mounts_file "$manifest" "$file" || continue
    namespace=$(sed -n -E 's/^ *namespace: *"?([a-z0-9-]+).*/\1/p' "$manifest" | tail -n 1)
    while read -r name; do
      stop_container "$name" "${namespace:-default}"
    done < <(grep -oE '\bname"?: *"?[a-z0-9][a-z0-9-]*' "$manifest" | sed -E 's/.*[:" ]//' | sort -u)
    READER=$manifest
    say "stopped the pod of $manifest"
  done
  for service in haproxy nginx envoy keepalived; do
    if [[ $file == /etc/$service/* ]] && systemctl is-active --quiet "$service" >/dev/null 2>&1; then
      systemctl reload-or-restart "$service"
      READER=$service
      say "reloaded $service"
    fi
  done
}

mounts_file() {
  local path
  while read -r path; do
    [[ $2 != "${path%/}" && $2 != "${path%/}"/* ]] || return 0
  done < <(grep -oE '\bpath"?: *"?/[^ ,}"]+' "$1" | sed 's|^[^/]*||')
  return 1
}

# restart_readers FILE...
restart_readers() {
  local file
  ! settled || return 0
  for file; do
    stop_readers "$file"
    [[ -n $READER ]] || say "restart the program that reads $file yourself"
  done
}

start_node() {
  systemctl daemon-reload
  systemctl start kubelet
  settle
  say "the kubelet is started"
}
