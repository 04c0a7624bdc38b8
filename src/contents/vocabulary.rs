//! The names that Rust code and layouts must agree on.
//!
//! Most kinds and programs are known only to layouts and rules. The few that Rust asks for are enums here, and
//! `required.rs` checks them when the rules load. Without that, renaming `CloudInit` in a layout would compile, and the check
//! that reads cloud-init's files would find nothing and say that all is well.

use compact_str::CompactString;
use strum::{EnumString, IntoStaticStr, VariantArray};

/// A kind of document that Rust asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
pub(crate) enum Kind {
    // These documents say their own kind.
    ClusterConfiguration,
    ConfigMap,
    DaemonSet,
    Deployment,
    InitConfiguration,
    Job,
    KubeletConfiguration,
    Node,
    PersistentVolume,
    Pod,
    ReplicaSet,
    Secret,
    Service,
    StatefulSet,

    // A reader gives these kinds to what it reads. Each is also in `FROM_READERS`.
    Blocks,
    /// The link that enables a service's unit.
    EnabledUnit,
    Environment,
    EtcdMembers,
    EtcdSnapshot,
    Flags,
    Hosts,
    /// A Pod outside the kubelet's folder, which nothing runs.
    InertPod,
    #[strum(serialize = "Config")]
    Kubeconfig,
    Proxy,
    /// A boot script.
    Script,
    /// A script that a configuration file has its program run.
    CalledScript,
    /// A program's configuration file.
    Settings,
    Text,
    Unit,
    /// A file that does not parse, and is searched as text.
    Unparsed,

    // A layout gives these kinds to its files. Each is also in `FROM_LAYOUTS`.
    CloudInit,
    CloudInitDisabled,
    Container,
    Firewall,
    /// Whether ufw is on, and what it and firewalld do by default.
    FirewallSettings,
    Hostname,
    HostsTemplate,
    Ifcfg,
    Ifupdown,
    /// Ansible's list of hosts.
    Inventory,
    InventoryVariables,
    Netplan,
    Networkd,
    NetworkdDropIn,
    NetworkManager,
    /// `/etc/resolv.conf`.
    Resolver,
    KubeadmPatch,
    /// The moves that a repair noted.
    RememberedMoves,
    UnfinishedRepair,
    Sysctl,
}

impl Kind {
    pub(crate) const FROM_READERS: [Self; 16] = [
        Self::Blocks,
        Self::EnabledUnit,
        Self::Environment,
        Self::EtcdMembers,
        Self::EtcdSnapshot,
        Self::Flags,
        Self::Hosts,
        Self::InertPod,
        Self::Kubeconfig,
        Self::Proxy,
        Self::Script,
        Self::CalledScript,
        Self::Settings,
        Self::Text,
        Self::Unit,
        Self::Unparsed,
    ];

    pub(crate) const FROM_LAYOUTS: [Self; 20] = [
        Self::Firewall,
        Self::FirewallSettings,
        Self::KubeadmPatch,
        Self::Resolver,
        Self::CloudInit,
        Self::CloudInitDisabled,
        Self::Container,
        Self::Hostname,
        Self::HostsTemplate,
        Self::Ifcfg,
        Self::Ifupdown,
        Self::Inventory,
        Self::InventoryVariables,
        Self::Netplan,
        Self::Networkd,
        Self::NetworkdDropIn,
        Self::NetworkManager,
        Self::RememberedMoves,
        Self::UnfinishedRepair,
        Self::Sysctl,
    ];

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// A program that Rust asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum ProgramName {
    #[strum(serialize = "kube-apiserver")]
    ApiServer,
    #[strum(serialize = "kube-controller-manager")]
    ControllerManager,
    Etcd,
    /// The second etcd in which kubespray can keep Events.
    #[strum(serialize = "etcd-events")]
    EtcdEvents,
    Haproxy,
    Keepalived,
    /// It reads admin.conf and super-admin.conf.
    Kubeadm,
    /// It reads a person's own kubeconfig.
    Kubectl,
    Kubelet,
    Nginx,
    #[strum(serialize = "kube-scheduler")]
    Scheduler,
}

impl ProgramName {
    pub(crate) fn named(name: &str) -> Option<Self> {
        name.parse().ok()
    }

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// The ConfigMaps in which kubeadm stores the API's address. A cluster has at most one of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum KubeadmMap {
    ClusterInfo,
    KubeProxy,
    KubeadmConfig,
}

impl KubeadmMap {
    /// Services need the first, and only a later join needs the last.
    pub(crate) const IN_ORDER: [Self; 3] =
        [Self::KubeProxy, Self::KubeadmConfig, Self::ClusterInfo];

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::VARIANTS
            .iter()
            .copied()
            .find(|map| map.name() == name)
    }
}

/// The ConfigMap in which Kubernetes publishes the cluster's CA to every namespace.
pub(crate) const ROOT_CA_MAP: &str = "kube-root-ca.crt";

/// The name of the layout of a node that kubeadm set up, alone or underneath another installer.
pub(crate) const KUBEADM_LAYOUT: &str = "kubeadm";
/// The installers on top of kubeadm that a repair has steps of its own for.
pub(crate) const KIND_LAYOUT: &str = "kind";
pub(crate) const KUBESPRAY_LAYOUT: &str = "kubespray";

impl PartialEq<Kind> for CompactString {
    fn eq(&self, kind: &Kind) -> bool {
        self == kind.name()
    }
}

impl PartialEq<ProgramName> for CompactString {
    fn eq(&self, program: &ProgramName) -> bool {
        self == program.name()
    }
}
