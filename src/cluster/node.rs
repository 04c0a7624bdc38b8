//! One node, and the addresses that it has, claims and used to have.

use std::net::IpAddr;

use compact_str::CompactString;
use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};

use crate::address::{Host, is_routable};
use crate::contents::{Contents, Document, Kind, Presence, Program, ProgramName};
use crate::input::{Interface, Place};
use crate::layout::Generated;
use crate::read::{BootRepair, Machine};
use crate::syntax::matches;
use crate::syntax::x509::Certificate;

/// A node's position in its cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NodeId(pub(super) usize);

/// An address that a node no longer has.
#[derive(Clone, Debug)]
pub(crate) struct Former {
    pub(crate) ip: IpAddr,
    /// What took its place, if that can be told.
    pub(crate) now: Option<IpAddr>,
    /// What shows that the node once had it. An address that `--move` names needs nothing.
    pub(crate) evidence: Option<Place>,
    /// The change has not happened yet, and is only assumed because of `--move`.
    pub(crate) is_planned: bool,
    /// The node has both addresses for now, so its programs still run at this one.
    pub(crate) is_still_held: bool,
    /// False if only a setting that binds it shows this. That may as well be a typing mistake.
    pub(crate) is_certain: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Node {
    /// Its name in the cluster.
    pub(crate) name: CompactString,
    /// The name that its settings give the kubelet in place of the host name.
    pub(crate) name_override: Option<(CompactString, Place)>,
    pub(crate) is_control_plane: bool,

    /// What the scan learnt of the machine. A node that only an export names has none.
    pub(crate) machine: Option<Machine>,
    /// Its files, and the programs and certificates in them.
    pub(crate) contents: Contents,
    /// The API's copies of its static pods.
    pub(crate) mirrors: Vec<Document>,
    /// Where its Node object is among the cluster's documents.
    pub(crate) object: Option<usize>,
    /// The node that an export lists at this one's address, under another name.
    pub(super) twin: Option<NodeId>,
    /// What its Node's `Ready` condition says, if the input has that.
    pub(crate) is_ready: Option<bool>,
    /// For a Node that is left over, the live one that has its machine or its address.
    pub(crate) replaced_by: Option<NodeId>,
    /// Another scanned machine that goes by the same name, and that the Node of that name was given to.
    pub(crate) namesake: Option<NodeId>,
    /// It is a cloud's machine, which keeps its first address for life.
    pub(super) is_in_cloud: bool,
    /// Its kubelet dials the API server beside it, whatever its kubeconfig says.
    pub(crate) uses_own_api: bool,

    /// The addresses that it has now, with `--move` applied.
    pub(crate) addresses: Vec<Interface>,
    /// Whether that list is complete. Only a complete list proves that the node lacks an address.
    pub(crate) is_complete: bool,
    /// The names of its interfaces that only carry containers' traffic.
    pub(super) internal_interfaces: HashSet<CompactString>,
    /// The addresses that its programs bind, each with the first place that says so.
    pub(crate) bound: IndexMap<IpAddr, Place>,
    /// The addresses that its programs tell others to use.
    pub(crate) advertised: IndexSet<IpAddr>,
    /// The addresses that its boot script recorded at the last boot.
    pub(crate) recorded: IndexMap<IpAddr, Place>,
    pub(crate) formers: IndexMap<IpAddr, Former>,

    /// The addresses of the API servers, as its files last knew them.
    pub(super) known_servers: IndexSet<IpAddr>,
    /// The addresses of the datastore's members, as its files last knew them.
    pub(crate) peers: IndexSet<IpAddr>,
}

impl Node {
    pub(crate) fn has(&self, ip: IpAddr) -> bool {
        self.addresses.iter().any(|address| address.ip == ip)
    }

    pub(crate) fn has_or_had(&self, ip: IpAddr) -> bool {
        self.has(ip) || self.former(ip).is_some()
    }

    /// Whether it is proven not to have the address.
    pub(crate) fn lacks(&self, ip: IpAddr) -> bool {
        !self.has(ip) && (self.is_complete || self.former(ip).is_some())
    }

    pub(crate) fn is_on_link(&self, ip: IpAddr) -> bool {
        self.addresses.iter().any(|address| address.is_on_link(ip))
    }

    pub(crate) fn former(&self, ip: IpAddr) -> Option<&Former> {
        self.formers.get(&ip)
    }

    /// The addresses by which others may know it. A container bridge's and an IPv6 privacy address are none.
    pub(crate) fn own_addresses(&self) -> impl Iterator<Item = &Interface> {
        self.addresses.iter().filter(|address| {
            let is_internal = self.internal_interfaces.contains(&address.name);
            is_routable(address.ip) && !address.temporary && !is_internal
        })
    }

    /// The host as it will be once this node's former address is replaced, or `None` if the new one is unknown.
    pub(crate) fn after_repair(&self, host: &Host) -> Option<Host> {
        match host.ip().and_then(|ip| self.former(ip)) {
            Some(former) => former.now.map(Host::Ip),
            None => Some(host.clone()),
        }
    }

    /// Whether a program may listen on an address that the node lacks, as a balancer does on a virtual IP.
    pub(crate) fn allows_nonlocal_bind(&self, ip: IpAddr) -> bool {
        if let Some(machine) = &self.machine
            && let Some([ipv4, ipv6]) = machine.info.nonlocal_bind
        {
            return if ip.is_ipv4() { ipv4 } else { ipv6 };
        }
        // A copy of the files has no running kernel to ask, so the last line in the sysctl files decides.
        let key = if ip.is_ipv4() {
            "net.ipv4.ip_nonlocal_bind"
        } else {
            "net.ipv6.ip_nonlocal_bind"
        };
        let mut is_allowed = false;
        for file in self.contents.of_kind(Kind::Sysctl) {
            for line in file.source.text.lines() {
                if let Some((name, value)) = line.split_once('=')
                    && name.trim().replace('/', ".") == key
                {
                    is_allowed = value.trim() == "1";
                }
            }
        }
        is_allowed
    }

    /// Its API server's serving certificate, if that was read.
    pub(crate) fn api_certificate(&self) -> Option<&Certificate> {
        self.contents.api_certificate()?.certificate.as_ref()
    }

    pub(crate) fn etcd(&self) -> Option<&Program> {
        self.contents.program(ProgramName::Etcd)
    }

    /// The certificate that its etcd shows to the other members, if that was read.
    pub(super) fn peer_certificate(&self) -> Option<&Certificate> {
        let file = self
            .contents
            .certificate(ProgramName::Etcd, "peer-cert-file")?;
        file.certificate.as_ref()
    }

    /// Whether its API server has further certificates, and picks one by the name that a client asks for.
    pub(crate) fn has_sni_certificates(&self) -> bool {
        let api = self.contents.program(ProgramName::ApiServer);
        api.is_some_and(|api| api.get("tls-sni-cert-key").is_some())
    }

    /// Whether its API certificate names an address beside one that the node has now, as it would a virtual IP.
    pub(crate) fn has_san_beside_own(&self, ip: IpAddr) -> bool {
        let Some(certificate) = self.api_certificate() else {
            return false;
        };
        let has_san = |ip| certificate.covers(&Host::Ip(ip));
        has_san(ip) && self.own_addresses().any(|own| has_san(own.ip))
    }

    /// What its boot script does about a new address, if it has such a script.
    pub(crate) fn boot_repair(&self) -> Option<&BootRepair> {
        self.machine.as_ref()?.boot_repair.as_ref()
    }

    /// Whether its boot script puts the new address in place of this one, in the file at this place.
    pub(crate) fn repairs_at_boot(&self, place: &Place, ip: IpAddr) -> bool {
        let Some(script) = self.boot_repair() else {
            return false;
        };
        let path = &place.source.local;
        let is_reissued =
            script.reissues.as_ref() == Some(path) && script.has_needed == Presence::Present;
        let is_rewritten = script.files.iter().any(|files| matches(files, path));
        // The script replaces only the address that it recorded, and leaves any older one.
        (is_reissued || is_rewritten) && self.recorded.contains_key(&ip)
    }

    /// Whether its boot script will find that the recorded address has changed.
    pub(crate) fn will_repair_at_boot(&self) -> bool {
        self.recorded.keys().any(|ip| self.lacks(*ip))
    }

    /// How the file at this place is written, if the node's distribution writes it.
    pub(crate) fn generator(&self, place: &Place) -> Option<&Generated> {
        let is_this_file = |pattern: &String| fast_glob::glob_match(pattern, &place.source.local);
        let mut generators = self.machine.as_ref()?.generated.iter();
        generators.find(|generated| generated.paths.iter().any(is_this_file))
    }

    /// The API's copy of a static pod, given the label of its manifest. The kubelet adds the node's name to the pod's.
    pub(crate) fn mirror_of(&self, pod: &str) -> Option<&Document> {
        self.mirrors.iter().find(|mirror| {
            let ending = mirror
                .label
                .as_deref()
                .and_then(|label| label.strip_prefix(pod));
            ending.and_then(|ending| ending.strip_prefix('-')) == Some(&self.name)
        })
    }

    /// A machine that only serves the cluster, such as a balancer or an etcd host, has no kubelet.
    pub(crate) fn has_kubelet(&self) -> bool {
        self.object.is_some()
            || self.contents.program(ProgramName::Kubelet).is_some()
            || self.kubeconfig(ProgramName::Kubelet).is_some()
    }

    pub(crate) fn kubeconfig(&self, program: ProgramName) -> Option<&Document> {
        let mut kubeconfigs = self.contents.of_kind(Kind::Kubeconfig);
        kubeconfigs.find(|file| file.program == program)
    }

    /// The link by which systemd starts the service of this name at boot, if a layout looks for that.
    pub(crate) fn enabled_service(&self, name: &str) -> Option<&Document> {
        let mut links = self.contents.of_kind(Kind::EnabledUnit);
        links.find(|link| link.source.file_name().strip_suffix(".service") == Some(name))
    }

    /// Whether the layout of this name was detected on it.
    pub(crate) fn runs(&self, layout: &str) -> bool {
        let mut detected = self.machine.iter().flat_map(|machine| &machine.layouts);
        detected.any(|name| name == layout)
    }

    /// The names of the layouts that may describe it. A node that only an export or a configuration shows has none
    /// detected, but its distribution's program has the layout's name.
    pub(crate) fn distributions(&self) -> impl Iterator<Item = &str> {
        let detected = self.machine.iter().flat_map(|machine| &machine.layouts);
        let programs = self
            .contents
            .programs
            .iter()
            .map(|program| program.name.as_str());
        detected.map(String::as_str).chain(programs)
    }

    /// The Kubernetes version of its control plane, from the API server's image tag.
    pub(crate) fn version(&self) -> Option<&str> {
        let image = &self.contents.program(ProgramName::ApiServer)?.image;
        let without_digest = image.split('@').next()?;
        let (_, tag) = without_digest.rsplit_once(':')?;
        tag.starts_with("v1.").then_some(tag)
    }
}
