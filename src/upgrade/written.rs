//! What kubeadm writes into a control plane's manifests, from its stored configuration and the node's patches.

use crate::address::{Host, hosts_in};
use crate::cluster::Node;
use crate::contents::{Kind, ProgramName};
use crate::syntax::Tree;

/// A flag whose value kubeadm works out in a way that is not followed here, or that only some releases write.
const ANY: &str = "*";

/// `{pki}` is the folder of certificates, `{address}` the API server's address, and the others are what they say.
const API_SERVER: &[(&str, &str)] = &[
    ("advertise-address", ANY),
    ("allow-privileged", "true"),
    ("authorization-mode", "Node,RBAC"),
    ("client-ca-file", "{pki}/ca.crt"),
    ("enable-admission-plugins", "NodeRestriction"),
    ("enable-bootstrap-token-auth", "true"),
    ("etcd-cafile", "{etcd-pki}/etcd/ca.crt"),
    ("etcd-certfile", "{etcd-pki}/apiserver-etcd-client.crt"),
    ("etcd-keyfile", "{etcd-pki}/apiserver-etcd-client.key"),
    ("etcd-servers", "{etcd}"),
    ("insecure-port", ANY),
    (
        "kubelet-client-certificate",
        "{pki}/apiserver-kubelet-client.crt",
    ),
    ("kubelet-client-key", "{pki}/apiserver-kubelet-client.key"),
    (
        "kubelet-preferred-address-types",
        "InternalIP,ExternalIP,Hostname",
    ),
    ("proxy-client-cert-file", "{pki}/front-proxy-client.crt"),
    ("proxy-client-key-file", "{pki}/front-proxy-client.key"),
    ("requestheader-allowed-names", "front-proxy-client"),
    ("requestheader-client-ca-file", "{pki}/front-proxy-ca.crt"),
    ("requestheader-extra-headers-prefix", ANY),
    ("requestheader-group-headers", ANY),
    ("requestheader-username-headers", ANY),
    ("secure-port", "{port}"),
    (
        "service-account-issuer",
        "https://kubernetes.default.svc.{domain}",
    ),
    ("service-account-key-file", "{pki}/sa.pub"),
    ("service-account-signing-key-file", "{pki}/sa.key"),
    ("service-cluster-ip-range", "{services}"),
    ("tls-cert-file", "{pki}/apiserver.crt"),
    ("tls-private-key-file", "{pki}/apiserver.key"),
];

const CONTROLLER_MANAGER: &[(&str, &str)] = &[
    ("address", ANY),
    (
        "authentication-kubeconfig",
        "/etc/kubernetes/controller-manager.conf",
    ),
    (
        "authorization-kubeconfig",
        "/etc/kubernetes/controller-manager.conf",
    ),
    ("bind-address", "127.0.0.1"),
    ("client-ca-file", "{pki}/ca.crt"),
    ("cluster-name", ANY),
    ("cluster-signing-cert-file", ANY),
    ("cluster-signing-key-file", ANY),
    ("controllers", "*,bootstrapsigner,tokencleaner"),
    ("kubeconfig", "/etc/kubernetes/controller-manager.conf"),
    ("leader-elect", "true"),
    ("node-cidr-mask-size", ANY),
    ("port", ANY),
    ("requestheader-client-ca-file", "{pki}/front-proxy-ca.crt"),
    ("root-ca-file", "{pki}/ca.crt"),
    ("service-account-private-key-file", "{pki}/sa.key"),
    ("use-service-account-credentials", "true"),
];

/// These are written only where the configuration has a pod range.
const ALLOCATOR: &[(&str, &str)] = &[
    ("allocate-node-cidrs", "true"),
    ("cluster-cidr", "{pods}"),
    ("service-cluster-ip-range", "{services}"),
];

const SCHEDULER: &[(&str, &str)] = &[
    ("address", ANY),
    (
        "authentication-kubeconfig",
        "/etc/kubernetes/scheduler.conf",
    ),
    ("authorization-kubeconfig", "/etc/kubernetes/scheduler.conf"),
    ("bind-address", "127.0.0.1"),
    ("kubeconfig", "/etc/kubernetes/scheduler.conf"),
    ("leader-elect", "true"),
    ("port", ANY),
];

const ETCD: &[(&str, &str)] = &[
    ("advertise-client-urls", "https://{address}:2379"),
    ("cert-file", "{pki}/etcd/server.crt"),
    ("client-cert-auth", "true"),
    // The folder on the host is compared, wherever it is mounted.
    ("data-dir", ANY),
    ("experimental-initial-corrupt-check", ANY),
    ("experimental-watch-progress-notify-interval", ANY),
    ("feature-gates", ANY),
    // Nothing reads these four once the member has its data.
    ("initial-advertise-peer-urls", ANY),
    ("initial-cluster", ANY),
    ("initial-cluster-state", ANY),
    ("name", ANY),
    ("key-file", "{pki}/etcd/server.key"),
    (
        "listen-client-urls",
        "https://{loopback}:2379,https://{address}:2379",
    ),
    ("listen-metrics-urls", "http://{loopback}:2381"),
    ("listen-peer-urls", "https://{address}:2380"),
    ("peer-cert-file", "{pki}/etcd/peer.crt"),
    ("peer-client-cert-auth", "true"),
    ("peer-key-file", "{pki}/etcd/peer.key"),
    ("peer-trusted-ca-file", "{pki}/etcd/ca.crt"),
    ("snapshot-count", ANY),
    ("trusted-ca-file", "{pki}/etcd/ca.crt"),
    ("watch-progress-notify-interval", ANY),
];

/// The ends of the paths that kubeadm mounts by itself, beside the folders that its configuration names.
const OWN_MOUNTS: [&str; 8] = [
    "/etc/ssl/certs",
    "/etc/pki",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/ca-certificates",
    "/volume/exec",
    "/controller-manager.conf",
    "/scheduler.conf",
];

/// Each program, with its section of the ClusterConfiguration.
pub(super) const COMPONENTS: [(ProgramName, &[&str]); 4] = [
    (ProgramName::Etcd, &["etcd", "local"]),
    (ProgramName::ApiServer, &["apiServer"]),
    (ProgramName::ControllerManager, &["controllerManager"]),
    (ProgramName::Scheduler, &["scheduler"]),
];

/// What will become of one flag.
pub(super) enum Fate {
    Dropped,
    /// It is written, with a value that is not known here.
    Kept,
    Values(Vec<String>),
}

/// One program's manifest on one node, as kubeadm will write it.
pub(super) struct Written<'a> {
    pub(super) configuration: &'a Tree,
    pub(super) section: &'a Tree,
    pub(super) program: ProgramName,
    pub(super) node: &'a Node,
}

impl Written<'_> {
    /// The names and values of `extraArgs`, which is a map before v1beta4 and a list from then on.
    pub(super) fn extra_arguments(&self) -> Vec<(&str, &str)> {
        arguments_in(self.section)
    }

    pub(super) fn fate(&self, flag: &str) -> Fate {
        if self.is_patched(&format!("--{flag}")) {
            return Fate::Kept;
        }
        let extra = self
            .extra_arguments()
            .into_iter()
            .filter(|(name, _)| *name == flag);
        let values: Vec<String> = extra.map(|(_, value)| value.to_owned()).collect();
        if !values.is_empty() {
            return Fate::Values(values);
        }
        let has_pod_range = !self
            .configuration
            .at(&["networking", "podSubnet"])
            .text()
            .is_empty();
        let tables = match self.program {
            ProgramName::Etcd => [ETCD, &[]],
            ProgramName::ApiServer => [API_SERVER, &[]],
            ProgramName::ControllerManager if has_pod_range => [CONTROLLER_MANAGER, ALLOCATOR],
            ProgramName::ControllerManager => [CONTROLLER_MANAGER, &[]],
            _ => [SCHEDULER, &[]],
        };
        match tables.into_iter().flatten().find(|(name, _)| *name == flag) {
            Some((_, template)) => self
                .fill(template)
                .map_or(Fate::Kept, |value| Fate::Values(vec![value])),
            None => Fate::Dropped,
        }
    }

    /// `None` if a part of it is not known.
    fn fill(&self, template: &str) -> Option<String> {
        let mut text = Some(template)
            .filter(|template| *template != ANY)?
            .to_owned();
        while let Some((start, end)) = text.find('{').zip(text.find('}')) {
            let value = self
                .value_of(text.get(start + 1..end)?)
                .filter(|value| !value.is_empty() && !value.contains(['{', '}']))?;
            text.replace_range(start..=end, &value);
        }
        Some(text)
    }

    fn value_of(&self, name: &str) -> Option<String> {
        let configured = |keys: &[&str]| Some(self.configuration.at(keys).text().to_owned());
        let advertised = self
            .node
            .contents
            .program(ProgramName::ApiServer)?
            .hosts("advertise-address")
            .pop()
            .filter(|host| host.ip().is_some_and(|ip| self.node.has(ip)));
        let is_ipv6 = advertised
            .as_ref()
            .and_then(Host::ip)
            .is_some_and(|ip| ip.is_ipv6());
        // An external etcd's endpoints have a rule of their own.
        let is_etcd_local = self.configuration.at(&["etcd", "external"]).is_null();
        match name {
            "pki" => configured(&["certificatesDir"])
                .map(|folder| folder.trim_end_matches('/').to_owned()),
            "etcd-pki" if is_etcd_local => self.value_of("pki"),
            "etcd" if is_etcd_local => {
                let arguments = arguments_in(self.configuration.at(&["etcd", "local"]));
                match arguments
                    .iter()
                    .find(|(name, _)| *name == "advertise-client-urls")
                {
                    Some((_, urls)) => Some((*urls).to_owned()),
                    None => self.fill("https://{loopback}:2379"),
                }
            }
            "domain" => configured(&["networking", "dnsDomain"]),
            "services" => configured(&["networking", "serviceSubnet"]),
            "pods" => configured(&["networking", "podSubnet"]),
            "address" if is_ipv6 => Some(format!("[{}]", advertised?)),
            "address" => Some(advertised?.to_string()),
            "loopback" => Some(if is_ipv6 { "[::1]" } else { "127.0.0.1" }.to_owned()),
            "port" => {
                let key = [
                    "metadata",
                    "annotations",
                    "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint",
                ];
                let mut pods = self.node.contents.of_kind(Kind::Pod);
                pods.find_map(|pod| {
                    Some(hosts_in(pod.tree.at(&key).text()).pop()?.port?.to_string())
                })
            }
            _ => None,
        }
    }

    /// Where etcd's data will be on the host.
    pub(super) fn data_folder(&self) -> Option<&str> {
        let extra = self
            .extra_arguments()
            .into_iter()
            .find(|(name, _)| *name == "data-dir");
        let folder = extra.map_or(self.section.get("dataDir").text(), |(_, folder)| folder);
        Some(folder.trim_end_matches('/')).filter(|folder| !folder.is_empty())
    }

    pub(super) fn mounts(&self, inside: &str) -> bool {
        let volumes = self.section.get("extraVolumes").items().iter();
        let mut named: Vec<&str> = volumes
            .map(|volume| volume.get("mountPath").text().trim_end_matches('/'))
            .collect();
        named.extend(
            self.extra_arguments()
                .iter()
                .filter(|(name, _)| *name == "flex-volume-plugin-dir")
                .map(|(_, folder)| folder),
        );
        let external = self
            .configuration
            .at(&["etcd", "external"])
            .entries()
            .iter();
        let mut etcd_files = external.map(|(_, file)| file.text());
        named.contains(&inside)
            || OWN_MOUNTS.iter().any(|end| inside.ends_with(end))
            || self
                .value_of("pki")
                .is_none_or(|pki| inside.starts_with(&pki))
            || etcd_files.any(|file| file.starts_with(inside))
            || self.is_patched(inside)
    }

    /// Whether one of the program's patches holds this flag or path. What the patch does with it is taken on trust.
    pub(super) fn is_patched(&self, word: &str) -> bool {
        let patches = self.node.contents.of_kind(Kind::KubeadmPatch);
        let mut own =
            patches.filter(|patch| patch.source.file_name().starts_with(self.program.name()));
        own.any(|patch| {
            let mut words = patch
                .source
                .text
                .split(|c: char| c.is_whitespace() || "=\"',[]{}".contains(c));
            words.any(|written| may_be_same(written, word))
        })
    }
}

fn arguments_in(section: &Tree) -> Vec<(&str, &str)> {
    let arguments = section.get("extraArgs");
    let of_map = arguments
        .entries()
        .iter()
        .map(|(name, value)| (name.text.as_str(), value.text()));
    let of_list = arguments
        .items()
        .iter()
        .map(|item| (item.get("name").text(), item.get("value").text()));
    of_map.chain(of_list).collect()
}

/// A bundle has an `x` for each character of a value that it does not need.
pub(super) fn may_be_same(one: &str, other: &str) -> bool {
    let is_blanked = |text: &str| text.contains("xx") || text == "x";
    let mut pairs = one.chars().zip(other.chars());
    one == other
        || ((is_blanked(one) || is_blanked(other))
            && one.len() == other.len()
            && pairs.all(|(a, b)| a == b || a == 'x' || b == 'x'))
}
