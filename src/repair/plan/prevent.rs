//! How a running kubeadm cluster can stop depending on its addresses: listen on all of them, and dial by name.

use std::net::IpAddr;

use super::changes::KUBELET_FLAGS;
use super::situation::{Distribution, NodeState, Situation};
use super::stage::{PlanPosition, Stage, Step};
use super::{by_hand, kubeadm};
use crate::repair::quote::{file_name, word, words};
use crate::repair::tools::etcd::etcdctl;

const KUBECTL: &str = "kubectl --kubeconfig /etc/kubernetes/admin.conf";

const KEPT_ON_UPGRADE: &str = "\
# apiServer:
#   extraArgs:
#   - {name: advertise-address, value: 0.0.0.0}
#   - {name: etcd-servers, value: \"https://127.0.0.1:2379\"}  # or kubeadm copies advertise-client-urls here
# etcd:
#   local:
#     extraEnvs:
#     - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
#     extraArgs:
#     - {name: listen-peer-urls, value: \"https://ANY:2380\"}
#     - {name: listen-client-urls, value: \"https://ANY:2379\"}
#     - {name: initial-advertise-peer-urls, value: \"https://$(NODE_NAME):2380\"}
#     - {name: advertise-client-urls, value: \"https://$(NODE_NAME):2379\"}";

const PROBE_PATCH: &str = "\
mkdir -p /etc/kubernetes/patches && printf '%s\\n' \\
  'spec:' '  containers:' '  - name: kube-apiserver' \\
  '    '{liveness,readiness,startup}'Probe: {httpGet: {host: 127.0.0.1}}' \\
  >/etc/kubernetes/patches/kube-apiserver+strategic.yaml";

pub(super) fn trade_offs(situation: &Situation) -> Vec<String> {
    let mut notes = vec![
        "The cheapest prevention changes nothing in the cluster: give each control plane a static address or a DHCP \
         reservation. Use the steps below where you cannot.",
    ];
    if !is_plain_kubeadm(situation) {
        notes.push(
            "The steps are measured only on kubeadm. Elsewhere, use the distribution's own settings to put a \
                    name or a virtual IP in front of the API, and to add it to the API server's certificate.",
        );
        return notes.into_iter().map(str::to_owned).collect();
    }
    if situation.nodes.iter().all(|node| !node.is_control_plane) {
        notes.push("Most of the steps are on the control planes. Give their bundles to see them.");
    } else if situation
        .nodes
        .iter()
        .any(|node| !node.moves.is_empty() || node.is_renamed)
    {
        notes.push("The steps need a healthy cluster, and this one has changed: repair it first, with `kdoctor repair`.");
    }
    notes.extend([
        "Afterwards a move needs only the names to follow, and no certificate changes. The cluster then depends on \
         names instead: they must resolve, without the cluster's own DNS, before etcd starts. A pod keeps the copy of \
         /etc/hosts that it started with.",
        "etcd listens on every interface, guarded only by its certificates, so keep ports 2379 and 2380 behind a \
         firewall. The API server advertises the address of the default route.",
        "kubeadm's two annotations still hold the address, and upgrade and join read them. After a move, run \
         `kdoctor plan` before either; they were not measured with this recipe.",
    ]);
    if situation.etcd.members.len() > 1 {
        notes.push(
            "Each name must resolve to the address that its node sends from, or etcd's peers reject it. Do one \
                    control plane at a time, so that quorum holds.",
        );
    }
    notes.into_iter().map(str::to_owned).collect()
}

pub(super) fn stages(situation: &Situation) -> Vec<Stage> {
    if !is_plain_kubeadm(situation) {
        return Vec::new();
    }
    let (control_planes, workers): (Vec<_>, Vec<_>) = situation
        .nodes
        .iter()
        .partition(|node| node.is_control_plane);
    // The API server's certificate already has its node's name, so that name can stand in for the address.
    let endpoint = situation.endpoint_address().and_then(|address| {
        let owner = control_planes
            .iter()
            .find(|node| node.address == Some(address))?;
        Some(Renaming {
            address,
            name: file_name(&owner.site.name),
        })
    });
    let names: Vec<&str> = control_planes
        .iter()
        .map(|node| node.site.name.as_str())
        .collect();

    let mut stages = Vec::new();
    for (index, node) in control_planes.iter().enumerate() {
        let mut steps = vec![
            resolve(&names),
            kubeadm::back_up(),
            kubeadm::stop_control_plane(node),
        ];
        steps.extend([
            listen_everywhere(node),
            dial_by_name(node, endpoint.as_ref()),
        ]);
        steps.extend(restart_kubelet(node));
        steps.extend(store_name(node));
        let wait = format!("until {KUBECTL} get --raw /readyz; do sleep 2; done");
        steps.push(Step::by_hand(
            "Wait for the API server",
            "What follows needs it.",
            [wait],
        ));
        if index + 1 == control_planes.len() {
            steps.extend(endpoint.as_ref().map(rename_endpoint));
            steps.push(keep_on_upgrade(node, endpoint.as_ref()));
        }
        stages.push(stage(node, steps));
    }
    for node in workers {
        let mut steps = vec![kubeadm::back_up(), kubeadm::stop_kubelet()];
        if let Some(endpoint) = &endpoint {
            steps.insert(0, resolve(&[&endpoint.name]));
            steps.push(dial_by_name(node, Some(endpoint)));
        } else if node.node_ip_file.is_none() {
            continue;
        }
        steps.extend(restart_kubelet(node));
        stages.push(stage(node, steps));
    }
    stages
}

fn is_plain_kubeadm(situation: &Situation) -> bool {
    situation
        .nodes
        .iter()
        .all(|node| node.distribution == Distribution::Kubeadm)
}

fn stage(node: &NodeState, mut steps: Vec<Step>) -> Stage {
    for step in &mut steps {
        by_hand::spell_out(step, node);
    }
    Stage {
        site: node.site.clone(),
        steps,
        position: PlanPosition::default(),
    }
}

fn restart_kubelet(node: &NodeState) -> impl Iterator<Item = Step> {
    [drop_node_ip(node), pin_name(node), Some(kubeadm::start())]
        .into_iter()
        .flatten()
}

/// An endpoint that is a control plane's address, and the name to use for it.
struct Renaming {
    address: IpAddr,
    name: String,
}

impl Renaming {
    fn sed(&self) -> String {
        let host = match self.address {
            IpAddr::V4(address) => address.to_string().replace('.', r"\."),
            IpAddr::V6(address) => format!(r"\[{address}\]"),
        };
        word(&format!("s|https://{host}:|https://{}:|", self.name))
    }
}

fn wildcard(node: &NodeState) -> &'static str {
    if node.address.is_some_and(|address| address.is_ipv6()) {
        "[::]"
    } else {
        "0.0.0.0"
    }
}

fn resolve(names: &[&str]) -> Step {
    let reason = "Put them in DNS or /etc/hosts on every node first. A running pod does not see a new line of \
                  /etc/hosts, so after adding one, restart each etcd in turn before you go on.";
    Step::by_hand(
        "Check that the control planes' names resolve",
        reason,
        [format!("getent hosts -- {}", words(names))],
    )
}

fn listen_everywhere(node: &NodeState) -> Step {
    let (name, any) = (file_name(&node.site.name), wildcard(node));
    let set = |flag: &str, value: String| {
        format!(
            "  -e {} \\\n",
            word(&format!("s|(--{flag})=.*|\\1={value}|"))
        )
    };
    let mut commands = Vec::new();
    if node.site.etcd.is_some() {
        commands.push(format!(
            "sed -i -E \\\n{}{}{}{}  /etc/kubernetes/manifests/etcd.yaml",
            set("listen-peer-urls", format!("https://{any}:2380")),
            set("listen-client-urls", format!("https://{any}:2379")),
            set(
                "initial-advertise-peer-urls",
                format!("https://{name}:2380")
            ),
            set("advertise-client-urls", format!("https://{name}:2379")),
        ));
    }
    commands.push(format!(
        "sed -i -E \\\n{}  -e 's|^( +host:) .*|\\1 127.0.0.1|' \\\n  /etc/kubernetes/manifests/kube-apiserver.yaml",
        set("advertise-address", "0.0.0.0".to_owned())
    ));
    commands.push(PROBE_PATCH.to_owned());
    let reason = "etcd's listen flags take no name, but its advertised URLs do, and its certificates already have the \
                  node's. With 0.0.0.0 the API server finds its address at each start. The patch keeps its probes on \
                  loopback when kubeadm upgrade gets --patches /etc/kubernetes/patches.";
    Step::by_hand("Take the address out of the manifests", reason, commands)
}

fn dial_by_name(node: &NodeState, endpoint: Option<&Renaming>) -> Step {
    let mut commands = Vec::new();
    if node.is_control_plane {
        let script = word(&format!(
            "s|(server: https://).*:|\\1{}:|",
            file_name(&node.site.name)
        ));
        commands.push(format!(
            "sed -i -E {script} /etc/kubernetes/{{kubelet,controller-manager,scheduler}}.conf"
        ));
    }
    if let Some(endpoint) = endpoint {
        commands.push(format!(
            "sed -i -E {} /etc/kubernetes/*.conf  # and each ~/.kube/config",
            endpoint.sed()
        ));
    }
    Step::by_hand(
        "Dial the API server by name",
        "Its certificate already has its node's name.",
        commands,
    )
}

fn drop_node_ip(node: &NodeState) -> Option<Step> {
    let reason = "Without it the kubelet reports the address of the node's name or default route. Keep it on a node \
                  with several networks where that is the wrong one.";
    let command = format!(
        "sed -i -E 's/--node-ip[= ][^ \"]*//' {}",
        word(node.node_ip_file.as_ref()?)
    );
    Some(Step::by_hand("Drop --node-ip", reason, [command]))
}

fn pin_name(node: &NodeState) -> Option<Step> {
    if node
        .site
        .hostname
        .as_ref()
        .is_some_and(|host| !host.eq_ignore_ascii_case(&node.site.name))
    {
        return None;
    }
    let name = file_name(&node.site.name);
    let script = format!(
        "s/ ?--hostname-override=[^ \"]*//; s/^KUBELET_KUBEADM_ARGS=\"/&--hostname-override={name} /"
    );
    let command = format!("sed -i -E {} {KUBELET_FLAGS}", word(&script));
    Some(Step::by_hand(
        "Fix the node's name",
        "A new host name would otherwise lock the kubelet out.",
        [command],
    ))
}

fn store_name(node: &NodeState) -> Option<Step> {
    let (etcd, name) = (node.site.etcd.as_ref()?, &node.site.name);
    let client = etcdctl(
        &etcd.credentials_inside,
        &["https://127.0.0.1:2379".to_owned()],
        &[],
    );
    let commands = [
        format!(
            "etcd() {{ {KUBECTL} -n kube-system exec {} -- \\\n  {client} \"$@\"; }}",
            word(&format!("etcd-{name}"))
        ),
        "until etcd member list; do sleep 2; done".to_owned(),
        format!(
            "id=$(etcd member list | grep -F {} | cut -d, -f1)",
            word(&format!(", {}, ", etcd.name))
        ),
        format!(
            "etcd member update \"$id\" --peer-urls {}",
            word(&format!("https://{name}:2380"))
        ),
    ];
    let reason = "kubeadm registers a member by address whatever the flags say, so repeat this for each that joins.";
    Some(Step::by_hand(
        "Store the name in etcd's member list",
        reason,
        commands,
    ))
}

fn rename_endpoint(endpoint: &Renaming) -> Step {
    let edit = |namespace: &str, name: &str| {
        format!(
            "{KUBECTL} -n {namespace} get configmap {name} -o yaml |\n  sed -E {} | {KUBECTL} replace -f -",
            endpoint.sed()
        )
    };
    Step::by_hand(
        "Use the name in the ConfigMaps",
        "kube-proxy and joining nodes dial what these say.",
        [
            edit("kube-system", "kube-proxy"),
            edit("kube-public", "cluster-info"),
            format!("{KUBECTL} -n kube-system delete pods -l k8s-app=kube-proxy --wait=false"),
        ],
    )
}

fn keep_on_upgrade(node: &NodeState, endpoint: Option<&Renaming>) -> Step {
    let mut commands = vec![format!(
        "# {KUBECTL} -n kube-system edit configmap kubeadm-config, and add:"
    )];
    commands
        .extend(endpoint.map(|endpoint| format!("# controlPlaneEndpoint: {}:6443", endpoint.name)));
    commands.push(KEPT_ON_UPGRADE.replace("ANY", wildcard(node)));
    let reason = "An upgrade writes the manifests anew from this ConfigMap. Before kubeadm 1.31, extraArgs is a map.";
    Step::by_hand("Tell kubeadm", reason, commands)
}
