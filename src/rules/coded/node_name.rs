//! `node-name`: the name that a node will go by, against the name that it is registered under.
//!
//! The variants differ in who comes up with the first of these: the kubelet, a distribution, or `kubeadm upgrade`.

use super::version;
use crate::address::Host;
use crate::cluster::{Cluster, Node, NodeId};
use crate::contents::{Document, KUBEADM_LAYOUT, Kind, ProgramName};
use crate::input::Place;
use crate::rules::case::Case;
use crate::rules::check::{Check, Run};
use crate::rules::finding::Finding;
use crate::rules::missing_inputs::MissingInput;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

const NAME: &str = "node-name";
const REGISTERED_NAME: Option<&str> = Some("The name that the node is registered under.");

/// Whether the files that could hold a `--hostname-override` were read. Only then does its absence mean anything.
pub(super) fn has_kubelet_flags(node: &Node) -> bool {
    let kubelet = node.contents.program(ProgramName::Kubelet);
    let mut settings = kubelet.iter().flat_map(|kubelet| &kubelet.settings);
    let is_flag_file = |file: &Document| file.kind == Kind::Environment || file.kind == Kind::Flags;
    let mut files = node.contents.documents.iter();
    settings.any(|setting| setting.field.starts_with("--"))
        || files.any(|file| file.program == ProgramName::Kubelet && is_flag_file(file))
}

pub(in crate::rules) const KUBELET: Check = Check {
    variant: Some("kubelet"),
    about: "The name of a kubelet that asks for its own client certificate, against that. The API refuses any other name, so a \
            difference is broken.",
    cases: &[
        (
            Case::Override,
            "`--hostname-override` gives the other name.",
        ),
        (
            Case::Saved,
            "The name is right now, but `/etc/hostname` holds another for the next boot.",
        ),
        (
            Case::Registered,
            "A Node of another name has this machine's address.",
        ),
    ],
    other: REGISTERED_NAME,
    ..Check::new(NAME, Run::OnEachNode(kubelet))
};

/// What a node's files show of the name that its kubelet will use.
enum KubeletName {
    Certified,
    Unknown,
    Other {
        name: Host,
        place: Place,
        state: State,
        case: Case,
    },
}

fn kubelet<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let Some(kubelet) = node.contents.program(ProgramName::Kubelet) else {
        return;
    };
    // A built-in cloud provider names the node itself.
    let is_named_by_cloud = !matches!(kubelet.text("cloud-provider"), "" | "external");
    let asks_for_its_certificate =
        node.runs(KUBEADM_LAYOUT) || kubelet.get("bootstrap-kubeconfig").is_some();
    if is_named_by_cloud || !asks_for_its_certificate {
        return;
    }
    let Some((certified, certificate)) = node.certified_name() else {
        return sink.lacks(rule, MissingInput::KubeletIdentity);
    };
    let finding = |state, name, place: Place| {
        let evidence = (place.identity() != certificate.identity()).then(|| certificate.clone());
        Finding::new(rule, state, Some(id), place)
            .about(name)
            .against(certified)
            .citing(evidence)
    };
    let verdict = if kubelet.text("hostname-override").contains(['$', '%']) {
        KubeletName::Unknown
    } else {
        kubelet_name(node, certified, certificate)
    };
    match verdict {
        KubeletName::Certified => {}
        KubeletName::Unknown => sink.lacks(rule, MissingInput::KubeletIdentity),
        KubeletName::Other {
            name,
            place,
            state,
            case,
        } => sink.report(finding(state, name, place).in_case(case)),
    }
    if let Some(twin) = cluster.twin_of(node) {
        let finding = finding(State::Fragile, Host::name(&twin.name), twin.name_place());
        sink.report(finding.in_case(Case::Registered));
    }
}

fn kubelet_name(node: &Node, certified: &str, certificate: &Place) -> KubeletName {
    let other = |name: &str, place, state, case| KubeletName::Other {
        name: Host::name(name),
        place,
        state,
        case,
    };
    if let Some((name, place)) = &node.name_override {
        if name == certified {
            return KubeletName::Certified;
        }
        return other(name, place.clone(), State::Broken, Case::Override);
    }
    let Some(hostname) = node.hostname() else {
        return KubeletName::Unknown;
    };
    let saved = node.saved_hostname();
    if hostname == certified {
        return match saved {
            Some((name, place)) if name != certified && has_kubelet_flags(node) => {
                other(&name, place, State::Fragile, Case::Saved)
            }
            _ => KubeletName::Certified,
        };
    }
    if !has_kubelet_flags(node) {
        return KubeletName::Unknown;
    }
    // The kernel's name is in no file, so the finding points at the certificate unless /etc/hostname has it too.
    let place = match saved {
        Some((name, place)) if name == hostname => place,
        _ => certificate.clone(),
    };
    other(&hostname, place, State::Broken, Case::Usual)
}

pub(in crate::rules) const DISTRIBUTION: Check = Check {
    variant: Some("distribution"),
    about: "The name that the node will ask for, against its client certificate or else the Node at its address. A \
            distribution that issues the certificate itself registers a second Node, so this is a warning.",
    other: REGISTERED_NAME,
    ..Check::new(NAME, Run::OnEachNode(distribution))
};

fn distribution<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let Some((name, place)) = node.name_override.clone().or_else(|| node.saved_hostname()) else {
        return;
    };
    let Some((registered, evidence)) = registered_name(cluster, node) else {
        return;
    };
    let has_domain_added = registered
        .strip_prefix(name.as_str())
        .is_some_and(|rest| rest.starts_with('.'));
    let has_suffix_added = cluster.conventions.without_suffix(registered) == Some(&name);
    if registered != name && !has_domain_added && !has_suffix_added {
        let finding = Finding::new(rule, State::Fragile, Some(id), place);
        sink.report(
            finding
                .about(Host::name(&name))
                .against(registered)
                .citing([evidence]),
        );
    }
}

fn registered_name<'c>(cluster: &'c Cluster, node: &'c Node) -> Option<(&'c str, Place)> {
    if let Some((name, certificate)) = node.certified_name() {
        return Some((name, certificate.clone()));
    }
    let twin = cluster.twin_of(node)?;
    Some((&twin.name, twin.name_place()))
}

/// The first minor version whose `kubeadm upgrade --config` no longer takes the node's name from that file.
const NAME_FROM_CERTIFICATE_ONLY: u32 = 30;

pub(in crate::rules) const UPGRADE: Check = Check {
    variant: Some("upgrade"),
    about: "Before Kubernetes 1.30, the name that `kubeadm upgrade --config` takes from its file, or else from the host, \
            against the node's.",
    ..Check::new(NAME, Run::OnEachNode(upgrade))
};

fn upgrade<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    const FIELD: &str = "nodeRegistration.name";
    let node = sink.cluster.node(id);
    let inits = || node.contents.of_kind(Kind::InitConfiguration);
    let Some(file) = node
        .contents
        .of_kind(Kind::ClusterConfiguration)
        .chain(inits())
        .next()
    else {
        return;
    };
    let version = node
        .version()
        .unwrap_or(file.tree.get("kubernetesVersion").text());
    if version::minor(version).is_none_or(|minor| minor >= NAME_FROM_CERTIFICATE_ONLY) {
        return;
    }
    let Some(hostname) = node.hostname() else {
        return;
    };

    let init = inits().find(|init| init.source.id == file.source.id);
    let named =
        init.and_then(|init| init.value(init.tree.at(&["nodeRegistration", "name"]), FIELD));
    let (assumed, place) = match named {
        Some(name) if !name.scalar.text.is_empty() => {
            (name.scalar.text.to_lowercase(), name.place())
        }
        _ => (
            hostname,
            Place {
                field: FIELD.into(),
                ..init.unwrap_or(file).name_place()
            },
        ),
    };
    if assumed != node.name {
        sink.report(
            Finding::new(rule, State::Fragile, Some(id), place).about(Host::name(&assumed)),
        );
    }
}
