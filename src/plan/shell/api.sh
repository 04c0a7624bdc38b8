# shellcheck shell=bash
# What a repair changes in the cluster's objects, and the waits that show a node to be back.

require_admin() {
  require_tools kubectl
  [[ -f /etc/kubernetes/admin.conf ]] || fail "/etc/kubernetes/admin.conf is missing"
}

# Talks to this node's own API server, as the scheduler does: the endpoint may lead to one that is still down.
admin() {
  local server
  server=$(sed -n -E 's/^ *server: *"?([^" ]+).*/\1/p' /etc/kubernetes/scheduler.conf | tail -n 1)
  kubectl --kubeconfig /etc/kubernetes/admin.conf "--server=$server" --cache-dir "$SCRATCH/cache" --request-timeout=10s "$@"
}

as_kubelet() { kubectl --kubeconfig /etc/kubernetes/kubelet.conf --cache-dir "$SCRATCH/cache" --request-timeout=5s "$@"; }

wait_for_api() { wait_until "this node's API server is ready" admin get --raw /readyz; }

# rewrite_configmap NAMESPACE NAME OLD=NEW...
rewrite_configmap() {
  mkdir -p "$BACKUP/objects"
  # A controller may write in between, and then the edit is simply made again.
  wait_until "ConfigMap $1/$2 is up to date" try_rewrite_configmap "$@"
}

try_rewrite_configmap() {
  local copy=$BACKUP/objects/$1.$2.yaml status=0
  admin "--namespace=$1" get configmap --ignore-not-found -o yaml -- "$2" >"$SCRATCH/object" || return
  move_addresses "${@:3}" <"$SCRATCH/object" >"$SCRATCH/edited" || status=$?
  ((status != 10)) || return 0
  ((status == 0)) || return 1
  [[ -f $copy ]] || cp "$SCRATCH/object" "$copy" || return
  rm -f "$BACKUP/kube-proxy.restarted"
  admin replace --validate=false -f "$SCRATCH/edited"
}

# kube-proxy reads its ConfigMap once. A rollout would stall on a worker that is not repaired yet; a deletion waits for it.
restart_kube_proxy() {
  [[ ! -f $BACKUP/kube-proxy.restarted ]] || return 0
  wait_until "kube-proxy's pods are being replaced" admin -n kube-system delete pods -l k8s-app=kube-proxy --wait=false
  touch "$BACKUP/kube-proxy.restarted"
  [[ -z $(admin -n kube-system get daemonset kube-proxy --ignore-not-found -o name) ]] ||
    wait_until "kube-proxy runs on this node" kube_proxy_is_new
}

kube_proxy_is_new() {
  [[ $(admin -n kube-system get pods -l k8s-app=kube-proxy "--field-selector=spec.nodeName=$NODE" \
    -o 'jsonpath={range .items[*]}{.metadata.deletionTimestamp}{.status.phase}{end}') == Running ]]
}

# kubeadm upgrade takes its addresses from the annotations of the mirror pods, not from the manifests.
wait_for_mirror_pods() {
  local pod
  for pod in etcd kube-apiserver; do
    [[ ! -f $MANIFESTS/$pod.yaml ]] || wait_until "the cluster has this node's new $pod pod" mirror_pod_is_current "$pod"
  done
}

mirror_pod_is_current() {
  local wanted annotations
  wanted=$(sed -n -E "s/^ *kubeadm.kubernetes.io\\/.*advertise[a-z.-]*: *[\"']?([^\"' ]+).*/\\1/p" "$MANIFESTS/$1.yaml")
  annotations=$(admin -n kube-system get pod -o 'jsonpath={.metadata.annotations}' -- "$1-$NODE") || return
  [[ -z $wanted || $annotations == *"\"$wanted\""* ]]
}

# A Node still reads Ready from before a reboot. Only a lease that moves shows that the kubelet is talking.
wait_for_kubelet() {
  if ! have kubectl; then
    say "kubectl is not on this node; check from a control plane that $NODE becomes Ready"
    return
  fi
  wait_until "the kubelet reaches the API server" lease_time
  wait_until "the kubelet renews its lease" lease_moved "$(lease_time)"
}

lease_time() { as_kubelet -n kube-node-lease get lease -o 'jsonpath={.spec.renewTime}' -- "$NODE"; }

lease_moved() {
  local now
  now=$(lease_time) && [[ $now != "$1" ]]
}
