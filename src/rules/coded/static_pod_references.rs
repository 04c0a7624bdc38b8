//! A static pod that needs an object from the API, while the API is reached only through that pod.

use super::version;
use crate::cluster::routes::kubelets_proxy_pod;
use crate::cluster::{Cluster, Node, NodeId};
use crate::contents::{Document, Kind, ProgramName};
use crate::layout::When;
use crate::rules::case::Case;
use crate::rules::check::{Check, Run};
use crate::rules::finding::Finding;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

/// From this minor version on, the kubelet refuses a static pod that names a service account.
const REFUSES_ACCOUNTS: u32 = 34;
const ACCOUNT_FIELD: &str = "spec.serviceAccountName";

pub(in crate::rules) const CHECK: Check = Check {
    about: "Broken when the static pod of etcd, the API server or the kubelet's proxy refers to an API object.",
    matches: Some("The references in a pod."),
    cases: &[(
        Case::Account,
        "It names a service account, which works until the kubelet is upgraded to 1.34.",
    )],
    ..Check::new("static-pod-references", Run::OnEachNode(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    for pod in node.contents.of_kind(Kind::Pod) {
        if !is_running_manifest(node, pod) || !is_on_the_way_to_the_api(node, pod) {
            continue;
        }
        rule.selectors.each_in(pod, &mut |value| {
            let mut finding = Finding::new(rule, State::Broken, Some(id), value.place());
            if value.field == ACCOUNT_FIELD && !refuses_accounts(cluster, node) {
                finding.set_state(State::Fragile);
                finding = finding
                    .in_case(Case::Account)
                    .mattering_at(&[When::Upgrade]);
            }
            sink.report(finding);
        });
    }
}

/// Neither an exported pod nor a manifest that another one hides will be started.
fn is_running_manifest(node: &Node, pod: &Document) -> bool {
    let running = node
        .contents
        .program_named(&pod.program)
        .and_then(|program| program.pod.as_ref());
    pod.uid().is_empty() && running.is_some_and(|running| running.source.id == pod.source.id)
}

fn is_on_the_way_to_the_api(node: &Node, pod: &Document) -> bool {
    pod.program == ProgramName::Etcd
        || pod.program == ProgramName::ApiServer
        || kubelets_proxy_pod(node).is_some_and(|proxy| std::ptr::eq(proxy, pod))
}

fn refuses_accounts(cluster: &Cluster, node: &Node) -> bool {
    if let Some(object) = cluster.object_of(node)
        && let Some(minor) = version::minor(
            object
                .tree
                .at(&["status", "nodeInfo", "kubeletVersion"])
                .text(),
        )
    {
        return minor >= REFUSES_ACCOUNTS;
    }
    // kubeadm writes this file from the same version on, so it tells the version where no Node does.
    let mut files = node.contents.documents.iter();
    files.any(|file| file.source.file_name() == "instance-config.yaml")
}
