#!/bin/bash
# Collects a bundle from every Linux node of kubectl's current cluster, and scans them together.
# Exits as `kdoctor scan` does, or with 2 if any node gave no bundle.
set -euo pipefail

usage="usage: $0 IMAGE FOLDER [FLAG OF kdoctor scan...]"
here=$(cd "$(dirname "$0")" && pwd)
kdoctor=${KDOCTOR:-kdoctor}
patience=${KDOCTOR_FLEET_TIMEOUT:-300}
jobs=${KDOCTOR_FLEET_JOBS:-8}
namespace=

say() { echo "kdoctor fleet: $*" >&2; }
fail() { say "$@"; exit 2; }
# kubectl's own timeout flag would stop it from using the service account when this runs in a pod.
ask() { timeout --foreground 60 kubectl "$@"; }

clean_up() {
  [[ -z $namespace ]] || ask delete namespace "$namespace" --wait=false >&2 ||
    say "could not clean up; run: kubectl delete namespace $namespace"
  namespace=
}

deploy() {
  namespace=$(ask create -f "$here/namespace.yaml" -o 'jsonpath={.metadata.name}') || fail "cannot create a namespace"
  sed "s|image: .*|image: \"$image\"|" "$here/daemonset.yaml" |
    ask create --namespace "$namespace" --validate=warn -f - >&2 || fail "cannot create the DaemonSet"
}

# Prints NODE|POD|STATE|REASON for each node. STATE is ready, failed or waiting.
survey() {
  local fields='{.spec.nodeName}|{.metadata.name}|{.status.containerStatuses[0].ready}'
  fields+='|{.status.initContainerStatuses[0].lastState.terminated.reason}'
  fields+='|{.status.initContainerStatuses[0].state.waiting.reason}'
  local pods
  pods=$(ask get pods --namespace "$namespace" -o "jsonpath={range .items[*]}$fields{\"\\n\"}{end}") || return
  printf '%s\n' "$pods" "$nodes" | awk -F'|' -v OFS='|' '
    NF > 1 { pod[$1] = $2; state[$1] = $3 == "true" ? "ready" : $4 != "" && $4 != "Completed" ? "failed" : "waiting"
             reason[$1] = $5 != "" ? $5 : "no word from the kubelet" }
    NF == 1 { if ($1 in pod) print $1, pod[$1], state[$1], reason[$1]; else print $1, "", "waiting", "no pod" }'
}

await_pods() {
  local deadline=$((SECONDS + patience))
  until states=$(survey) && [[ $states != *'|waiting|'* ]] || ((SECONDS >= deadline)); do sleep 2; done
  [[ -n $states ]] || fail "cannot list the pods"
}

# fetch NODE POD. A stream that is cut short can end with exit 0, so gzip's checksum decides.
# shellcheck disable=SC2317,SC2329 # xargs calls it.
fetch() {
  local part=$folder/$1.part
  if timeout --foreground "$patience" kubectl exec --namespace "$namespace" "$2" --container hold -- \
    /kdoctor hold /bundle/node.tar.gz --print >"$part" && [[ -s $part ]] && gzip --test <"$part"; then
    mv "$part" "$folder/$1.tar.gz"
  else
    rm -f "$part"
  fi
}

fetch_all() {
  export -f fetch
  export folder namespace patience
  # shellcheck disable=SC2016 # The inner shell expands it.
  awk -F'|' '$3 == "ready" { print $1, $2 }' <<<"$states" | xargs -r -n 2 -P "$jobs" bash -c 'fetch "$@"' fetch ||
    fail "cannot fetch the bundles"
}

# Fills `bundles`, and `missing` with a line for each node that gave none.
take_stock() {
  local node pod state reason
  bundles=() missing=()
  while IFS='|' read -r node pod state reason; do
    if [[ -f $folder/$node.tar.gz ]]; then
      bundles+=("$folder/$node.tar.gz")
    elif [[ $state == ready ]]; then
      missing+=("$node: the transfer failed")
    elif [[ $state == failed ]]; then
      reason=$(ask logs --namespace "$namespace" "$pod" --container collect --tail 3 2>&1 </dev/null) || true
      missing+=("$node: collect failed: $reason")
    else
      missing+=("$node: not ready after $patience s: $reason")
    fi
  done <<<"$states"
}

[[ $# -ge 2 && $1 != -* && $2 != -* ]] || fail "$usage"
image=$1 folder=${2%/}
shift 2
[[ $image =~ ^[A-Za-z0-9._:/@-]+$ ]] || fail "not an image name: $image"
[[ $patience =~ ^[1-9][0-9]*$ && $jobs =~ ^[1-9][0-9]*$ ]] ||
  fail "KDOCTOR_FLEET_TIMEOUT and KDOCTOR_FLEET_JOBS must be positive whole numbers"
for program in "$kdoctor" kubectl timeout gzip; do
  command -v "$program" >/dev/null || fail "$program is not installed"
done
(umask 077 && mkdir -p "$folder") || fail "cannot create $folder"
[[ -z $(ls -A "$folder") ]] || fail "$folder is not empty; an older bundle could stand in for a missing one"

nodes=$(ask get nodes --selector kubernetes.io/os=linux -o 'jsonpath={range .items[*]}{.metadata.name}{"\n"}{end}') ||
  fail "cannot list the nodes"
[[ -n $nodes ]] || fail "the cluster has no Linux node"

trap clean_up EXIT
trap 'fail interrupted' HUP INT TERM
deploy
await_pods
fetch_all
take_stock
clean_up

status=0
# Naming each bundle keeps a .gitignore from hiding any.
((${#bundles[@]} == 0)) || "$kdoctor" scan "${bundles[@]}" "$@" || status=$?
say "${#bundles[@]} of $((${#bundles[@]} + ${#missing[@]})) nodes gave a bundle, in $folder"
((${#missing[@]})) || exit "$status"
printf 'kdoctor fleet: no bundle from %s\n' "${missing[@]}" >&2
exit 2
