//! Error lines from real clusters find their rules.

use crate::sandbox::{Run, Sandbox};

/// Each line is the rule that must come first, then the error.
const ERRORS: &str = r#"
etcd-listen-address listen tcp 10.0.0.5:2380: bind: cannot assign requested address
etcd-listen-address {"level":"fatal","msg":"discovery failed","error":"listen tcp [fd00::5]:2379: bind: cannot assign requested address"}
etcd-listen-address creating peer listener failed
etcd-listen-address Error creating leases: error creating storage factory: context deadline exceeded
controller-manager-api-address error retrieving resource lock kube-system/kube-controller-manager: Get "https://10.0.0.5:6443/apis": dial tcp 10.0.0.5:6443: connect: no route to host
scheduler-api-address "Failed to watch" err="failed to list *v1.PodDisruptionBudget: dial tcp 10.0.0.5:6443: connect: no route to host"
kubelet-api-address "Unable to register node with API server" err="Post \"https://10.0.0.5:6443/api/v1/nodes\": dial tcp 10.0.0.5:6443: connect: no route to host"
kubelet-api-address Failed to ensure lease exists
kubelet-api-address dial tcp 172.18.0.2:6443: connect: connection refused
admin-api-address Unable to connect to the server: dial tcp 10.0.0.5:6443: connect: no route to host
admin-api-address exists already but has an unexpected API Server URL
etcd-listen-address The connection to the server api.lab.test:6443 was refused
etcd-advertise-client-address etcd cluster is not healthy: context deadline exceeded
etcd-bootstrap-address --initial-cluster has cp1=https://10.0.0.9:2380 but missing from --initial-advertise-peer-urls=https://10.0.0.5:2380
etcd-annotation-address failed to create etcd client: error syncing endpoints with etcd: context deadline exceeded
etcd-server-certificate x509: certificate is valid for 10.0.0.5, 127.0.0.1, ::1, not 10.0.0.9
etcd-peer-certificate tls: failed to verify certificate: x509: certificate is valid for 172.18.0.4, 127.0.0.1, ::1, not 172.18.0.3
etcd-peer-certificate tls: "172.18.0.3" does not match any of DNSNames ["cp3" "localhost"]
etcd-peer-certificate rejected connection on peer endpoint
etcd-peer-certificate remote error: tls: bad certificate
etcd-stored-peer-url prober detected unhealthy status
etcd-stored-peer-url dial tcp 172.18.0.4:2380: connect: no route to host
etcd-stored-peer-url failed to publish local member to cluster through raft
etcd-stored-peer-url etcdserver: request timed out
control-plane-probe-host Startup probe failed: Get "https://10.0.0.5:6443/livez": dial tcp 10.0.0.5:6443: connect: no route to host
apiserver-advertise-address Resetting endpoints for master service "kubernetes" to [10.0.0.5 10.0.0.9]
apiserver-annotation-address failed to obtain static Pod hash for component etcd on Node cp1
apiserver-certificate tls: failed to verify certificate: x509: certificate is valid for 10.96.0.1, 10.0.0.5, not 10.0.0.9
apiserver-certificate Using existing apiserver certificate and key on disk
serving-certificate-missing failure loading apiserver certificate: couldn't load the certificate file
kube-proxy-api-address Still waiting on: "kubernetes"
kube-proxy-api-address failed to list *v1.Node: Get "https://10.0.0.5:6443/api/v1/nodes": dial tcp 10.0.0.5:6443: connect: no route to host
cluster-info-api-address unable to fetch the kubeadm-config ConfigMap: failed to get config map: Get "https://10.0.0.5:6443/": dial tcp 10.0.0.5:6443: connect: no route to host
kubelet-node-ip failed to validate nodeIP: node IP: "10.0.0.5" not found in the host's network interfaces
kubelet-bind-address "Failed to listen and serve" err="listen tcp 10.0.0.5:10250: bind: cannot assign requested address"
kubelet-name-mismatch nodes "renamed" is forbidden: User "system:node:cp1" cannot get resource "nodes" in API group "" at the cluster scope: node 'cp1' cannot read 'renamed', only its own Node object
kubelet-name-mismatch can only access node lease with the same name as the requesting node
kubelet-name-mismatch [ERROR ControlPlaneNodesReady]: there are NotReady control-planes in the cluster: [cp1]
kubelet-name-mismatch static Pod hash for component etcd on Node cp1 did not change after 45s
proxy-upstream-address Post "https://localhost:6443/api/v1/nodes": EOF
proxy-upstream-address backend kube_api_backend has no server available!
static-pod-needs-api static pods may not reference configmaps
static-pod-needs-api failed to sync configmap cache: timed out waiting for the condition
static-pod-needs-api a mirror pod may not reference service accounts
kubelet-resolv-conf-missing open /run/systemd/resolve/resolv.conf: no such file or directory
local-proxy-chain dial tcp [::1]:6443: connect: connection refused
service-account-token-key You must be logged in to the server (Unauthorized)
service-account-token-key [invalid bearer token, invalid signature, no keys found]
"#;

#[test]
fn each_error_finds_its_rule_first() {
    let sandbox = Sandbox::new();
    let mut wrong = Vec::new();
    for (rule, error) in ERRORS
        .trim()
        .lines()
        .map(|line| line.split_once(' ').unwrap())
    {
        let run = Run::of(sandbox.command().args(["explain", error]));
        if !run.stdout.starts_with(&format!("{rule}: ")) {
            wrong.push(format!(
                "{error}: {:?} {}",
                run.stdout.lines().next(),
                run.stderr
            ));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn a_rules_page_and_what_is_not_known() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(sandbox.run("explain etcd-listen-address").stdout);
    assert!(
        sandbox
            .run("explain etcd-listen-adress")
            .stderr
            .contains("did you mean `etcd-listen-address`")
    );
    let unknown = sandbox.run("explain disk is full HUSH");
    assert!(unknown.code == 2 && !unknown.stderr.contains("HUSH"));
}
