//! How a running kubeadm cluster can stop depending on its addresses: listen on all of them, and dial by name.

use std::net::IpAddr;

use super::action::Action;
use super::by_hand::KUBECTL;
use super::quote::{file_name, word, words};
use super::situation::{Machine, Situation, Variety};
use super::{Stage, Step, steps};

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

pub(crate) fn trade_offs(situation: &Situation) -> Vec<String> {
    let mut notes = vec![
        "The cheapest prevention changes nothing in the cluster: give each control plane a static address or a DHCP \
         reservation. Use the steps below where you cannot.",
    ];
    if situation
        .machines
        .iter()
        .any(|machine| machine.variety != Variety::Kubeadm)
    {
        notes.push(
            "The steps are measured only on kubeadm. Elsewhere, use the distribution's own settings to put a \
                    name or a virtual IP in front of the API, and to add it to the API server's certificate.",
        );
        return notes.into_iter().map(str::to_owned).collect();
    }
    if situation
        .machines
        .iter()
        .all(|machine| !machine.control_plane)
    {
        notes.push("Most of the steps are on the control planes. Give their bundles to see them.");
    } else if situation
        .machines
        .iter()
        .any(|machine| !machine.moves.is_empty() || machine.renamed)
    {
        notes.push("The steps need a healthy cluster, and this one has changed: repair it first, with `kdoctor plan`.");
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
    if situation.members.len() > 1 {
        notes.push(
            "Each name must resolve to the address that its node sends from, or etcd's peers reject it. Do one \
                    control plane at a time, so that quorum holds.",
        );
    }
    notes.into_iter().map(str::to_owned).collect()
}

pub(crate) fn stages(situation: &Situation) -> Vec<Stage> {
    if situation
        .machines
        .iter()
        .any(|machine| machine.variety != Variety::Kubeadm)
    {
        return Vec::new();
    }
    let (control_planes, workers): (Vec<_>, Vec<_>) = situation
        .machines
        .iter()
        .partition(|machine| machine.control_plane);
    // The API server's certificate already has its node's name, so that name can stand in for the address.
    let endpoint = situation.endpoint_address().and_then(|address| {
        let owner = control_planes
            .iter()
            .find(|machine| machine.address == Some(address))?;
        Some(Renaming {
            address,
            name: file_name(&owner.name),
        })
    });
    let names: Vec<_> = control_planes
        .iter()
        .map(|machine| machine.name.as_str())
        .collect();

    let mut stages = Vec::new();
    for (index, machine) in control_planes.iter().enumerate() {
        let mut steps = vec![
            resolve(&names),
            steps::back_up(machine),
            steps::stop_control_plane(machine, false),
        ];
        steps.extend([
            listen_everywhere(machine),
            dial_by_name(machine, endpoint.as_ref()),
        ]);
        steps.extend(
            [
                drop_node_ip(machine),
                pin_name(machine),
                Some(steps::start()),
            ]
            .into_iter()
            .flatten(),
        );
        steps.extend(store_name(machine));
        steps.push(steps::wait_for_control_plane(machine, false));
        if index + 1 == control_planes.len() {
            steps.extend(endpoint.as_ref().map(rename_endpoint));
            steps.push(keep_on_upgrade(machine, endpoint.as_ref()));
        }
        stages.push(Stage {
            node: machine.name.clone(),
            host: None,
            steps,
        });
    }
    for machine in workers
        .into_iter()
        .filter(|machine| endpoint.is_some() || !machine.node_ip_files.is_empty())
    {
        let mut steps = vec![steps::back_up(machine), steps::stop_kubelet()];
        if let Some(endpoint) = &endpoint {
            steps.insert(0, resolve(&[&endpoint.name]));
            steps.push(dial_by_name(machine, Some(endpoint)));
        }
        steps.extend(
            [
                drop_node_ip(machine),
                pin_name(machine),
                Some(steps::start()),
            ]
            .into_iter()
            .flatten(),
        );
        stages.push(Stage {
            node: machine.name.clone(),
            host: None,
            steps,
        });
    }
    stages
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

fn wildcard(machine: &Machine) -> &'static str {
    if machine.address.is_some_and(|address| address.is_ipv6()) {
        "[::]"
    } else {
        "0.0.0.0"
    }
}

fn resolve(names: &[&str]) -> Step {
    let reason = "Put them in DNS or /etc/hosts on every node first. A running pod does not see a new line of \
                  /etc/hosts, so after adding one, restart each etcd in turn before you go on.";
    Step::manual(
        "Check that the control planes' names resolve",
        reason,
        [format!("getent hosts -- {}", words(names))],
    )
}

fn listen_everywhere(machine: &Machine) -> Step {
    let (name, any) = (file_name(&machine.name), wildcard(machine));
    let set = |flag: &str, value: String| {
        format!(
            "  -e {} \\\n",
            word(&format!("s|(--{flag})=.*|\\1={value}|"))
        )
    };
    let mut commands = Vec::new();
    if machine.etcd.is_some() {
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
    Step::manual("Take the address out of the manifests", reason, commands)
}

fn dial_by_name(machine: &Machine, endpoint: Option<&Renaming>) -> Step {
    let mut commands = Vec::new();
    if machine.control_plane {
        let script = word(&format!(
            "s|(server: https://).*:|\\1{}:|",
            file_name(&machine.name)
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
    Step::manual(
        "Dial the API server by name",
        "Its certificate already has its node's name.",
        commands,
    )
}

fn drop_node_ip(machine: &Machine) -> Option<Step> {
    let reason = "Without it the kubelet reports the address of the node's name or default route. Keep it on a node \
                  with several networks where that is the wrong one.";
    let command = format!(
        "sed -i -E 's/--node-ip[= ][^ \"]*//' {}",
        words(&machine.node_ip_files)
    );
    (!machine.node_ip_files.is_empty()).then(|| Step::manual("Drop --node-ip", reason, [command]))
}

fn pin_name(machine: &Machine) -> Option<Step> {
    let reason = "A new host name would otherwise lock the kubelet out.".to_owned();
    let actions = vec![Action::PinNodeName(machine.name.clone())];
    machine
        .host
        .as_ref()
        .is_none_or(|host| host.eq_ignore_ascii_case(&machine.name))
        .then(|| Step {
            title: "Fix the node's name".to_owned(),
            reason,
            actions,
        })
}

fn store_name(machine: &Machine) -> Option<Step> {
    let action = Action::UpdateMember {
        node: machine.name.clone(),
        member: machine.etcd.as_ref()?.name.clone(),
        urls: format!("https://{}:2380", machine.name),
        through: Vec::new(),
    };
    let reason = "kubeadm registers a member by address whatever the flags say, so repeat this for each that joins.";
    Some(Step {
        title: "Store the name in etcd's member list".to_owned(),
        reason: reason.to_owned(),
        actions: vec![action],
    })
}

fn rename_endpoint(endpoint: &Renaming) -> Step {
    let edit = |namespace: &str, name: &str| {
        format!(
            "{KUBECTL} -n {namespace} get configmap {name} -o yaml |\n  sed -E {} | {KUBECTL} replace -f -",
            endpoint.sed()
        )
    };
    let mut step = Step::manual(
        "Use the name in the ConfigMaps",
        "kube-proxy and joining nodes dial what these say.",
        [
            edit("kube-system", "kube-proxy"),
            edit("kube-public", "cluster-info"),
        ],
    );
    step.actions.push(Action::RestartKubeProxy);
    step
}

fn keep_on_upgrade(machine: &Machine, endpoint: Option<&Renaming>) -> Step {
    let mut commands = vec![format!(
        "# {KUBECTL} -n kube-system edit configmap kubeadm-config, and add:"
    )];
    commands
        .extend(endpoint.map(|endpoint| format!("# controlPlaneEndpoint: {}:6443", endpoint.name)));
    commands.push(KEPT_ON_UPGRADE.replace("ANY", wildcard(machine)));
    let reason = "An upgrade writes the manifests anew from this ConfigMap. Before kubeadm 1.31, extraArgs is a map.";
    Step::manual("Tell kubeadm", reason, commands)
}
