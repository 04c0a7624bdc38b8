//! One node: its names, and the addresses that it has, claims and used to have.

use std::net::IpAddr;

use compact_str::CompactString;

use crate::address::{Host, is_routable, parse_ip};
use crate::input::{Interface, Place};
use crate::layout::{Contents, Document, Generated, Kind, Machine, Presence, ProgramName};
use crate::syntax::{hosts, matches};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NodeId(pub(super) usize);

/// An address that a node no longer has.
#[derive(Clone, Debug)]
pub(crate) struct Former {
    pub(crate) ip: IpAddr,
    /// What took its place, if that can be told.
    pub(crate) now: Option<IpAddr>,
    /// What shows that the node once had it; `None` for `--move`.
    pub(crate) evidence: Option<Place>,
    /// The change has not happened: it is only `--move`'s.
    pub(crate) is_planned: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Node {
    /// Its name in the cluster.
    pub(crate) name: CompactString,
    /// `None` for a node that only an export names.
    pub(crate) machine: Option<Machine>,
    pub(crate) contents: Contents,
    /// The API's copies of its static pods.
    pub(crate) mirrors: Vec<Document>,
    /// Where its Node object is among the cluster's documents.
    pub(crate) object: Option<usize>,
    pub(crate) is_control_plane: bool,
    /// The name that its settings give the kubelet in place of the host name.
    pub(crate) name_override: Option<(CompactString, Place)>,
    /// What it has now, `--move` applied.
    pub(crate) addresses: Vec<Interface>,
    /// The names of its interfaces that only carry containers' traffic.
    pub(super) internal_interfaces: foldhash::HashSet<CompactString>,
    /// Whether that list is complete, and so proves what it lacks.
    pub(crate) is_complete: bool,
    /// The addresses that its programs bind, and that they tell others to use.
    pub(crate) bound: Vec<(IpAddr, Place)>,
    pub(crate) advertised: Vec<IpAddr>,
    /// The addresses that its boot script last recorded.
    pub(super) recorded: Vec<(IpAddr, Place)>,
    pub(crate) formers: Vec<Former>,
    /// The addresses of the API servers, and of the datastore's members, as its files last knew them.
    pub(crate) known_servers: Vec<IpAddr>,
    pub(crate) peers: Vec<IpAddr>,
}

impl Node {
    pub(crate) fn has(&self, ip: IpAddr) -> bool {
        self.addresses.iter().any(|address| address.ip == ip)
    }

    /// Whether it is proven not to have the address.
    pub(crate) fn lacks(&self, ip: IpAddr) -> bool {
        !self.has(ip) && (self.is_complete || self.former(ip).is_some())
    }

    pub(crate) fn is_on_link(&self, ip: IpAddr) -> bool {
        self.addresses.iter().any(|address| address.is_on_link(ip))
    }

    pub(crate) fn former(&self, ip: IpAddr) -> Option<&Former> {
        self.formers.iter().find(|former| former.ip == ip)
    }

    /// The addresses by which it may be known.
    pub(crate) fn own_addresses(&self) -> impl Iterator<Item = &Interface> {
        let is_internal = |address: &Interface| self.internal_interfaces.contains(&address.name);
        self.addresses.iter().filter(move |address| {
            is_routable(address.ip) && !address.temporary && !is_internal(address)
        })
    }

    pub(crate) fn allows_nonlocal_bind(&self, ip: IpAddr) -> bool {
        if let Some(kernel) = self
            .machine
            .as_ref()
            .and_then(|machine| machine.info.nonlocal_bind)
        {
            return kernel[usize::from(ip.is_ipv6())];
        }
        let key = if ip.is_ipv4() {
            "net.ipv4.ip_nonlocal_bind"
        } else {
            "net.ipv6.ip_nonlocal_bind"
        };
        let lines = self
            .contents
            .of_kind(Kind::Sysctl)
            .flat_map(|file| file.source.text.lines());
        let values = lines
            .filter_map(|line| line.split_once('='))
            .filter(|(name, _)| name.trim().replace('/', ".") == key);
        values.last().is_some_and(|(_, value)| value.trim() == "1")
    }

    /// The name in `/etc/hostname`, which the node takes at its next boot.
    pub(crate) fn saved_hostname(&self) -> Option<(CompactString, Place)> {
        let file = self.contents.of_kind(Kind::Hostname).next()?;
        let word = hosts::rows(&file.source.text).next()?.swap_remove(0);
        let place = Place {
            span: word.span,
            field: "hostname".into(),
            ..Place::file(&file.source)
        };
        Some((word.text.to_lowercase(), place)).filter(|(name, _)| !name.starts_with("localhost"))
    }

    /// The addresses that its `/etc/hosts` gives a name.
    pub(crate) fn resolve<'a>(&'a self, name: &'a Host) -> impl Iterator<Item = IpAddr> {
        let lines = self
            .contents
            .of_kind(Kind::Hosts)
            .flat_map(|file| file.tree.items())
            .filter(|_| name.ip().is_none());
        let named = lines.filter(|line| {
            line.get("names")
                .scalars()
                .any(|known| Host::parse(&known.text).as_ref() == Some(name))
        });
        named.filter_map(|line| parse_ip(line.get("address").text()))
    }

    /// Whether its API certificate names an address beside one that the node has now, as it would a virtual IP.
    pub(crate) fn has_san_beside_own(&self, ip: IpAddr) -> bool {
        let file = self.contents.api_certificate();
        file.and_then(|file| file.certificate.as_ref())
            .is_some_and(|certificate| {
                certificate.covers(&Host::Ip(ip))
                    && self
                        .own_addresses()
                        .any(|own| certificate.covers(&Host::Ip(own.ip)))
            })
    }

    /// The kernel's host name, or failing that the saved one. The kubelet lowers its case.
    pub(crate) fn hostname(&self) -> Option<CompactString> {
        let kernel = self
            .machine
            .as_ref()
            .and_then(|machine| machine.info.hostname.as_deref());
        kernel
            .map(|name| name.trim().to_lowercase().into())
            .or_else(|| Some(self.saved_hostname()?.0))
    }

    /// The name in the kubelet's client certificate.
    pub(crate) fn certified_name(&self) -> Option<(&str, &Place)> {
        let file = self
            .contents
            .certificate(ProgramName::Kubelet, "client-certificate")?;
        Some((
            file.certificate
                .as_ref()?
                .common_name
                .strip_prefix("system:node:")?,
            &file.place,
        ))
    }

    /// Whether the node's boot script puts a new address in place of this one, in the file at this place.
    pub(crate) fn repairs_at_boot(&self, place: &Place, ip: IpAddr) -> bool {
        let Some(repair) = self
            .machine
            .as_ref()
            .and_then(|machine| machine.boot_repair.as_ref())
        else {
            return false;
        };
        let is_reissued = repair.reissues.as_ref() == Some(&place.source.local)
            && repair.has_needed == Presence::Present;
        (is_reissued
            || repair
                .files
                .iter()
                .any(|files| matches(files, &place.source.local)))
            && self.recorded.iter().any(|(last, _)| *last == ip)
    }

    /// What writes the file at this place, if the node's distribution does.
    pub(crate) fn generator(&self, place: &Place) -> Option<&Generated> {
        let is_meant = |pattern: &String| fast_glob::glob_match(pattern, &place.source.local);
        self.machine
            .as_ref()?
            .generated
            .iter()
            .find(|generated| generated.paths.iter().any(is_meant))
    }

    /// Whether the boot script will find its recorded address changed.
    pub(crate) fn will_repair_at_boot(&self) -> bool {
        self.recorded.iter().any(|(ip, _)| self.lacks(*ip))
    }

    /// The host as it will be once this node's former address is replaced; `None` if the new one is unknown.
    pub(crate) fn after_repair(&self, host: &Host) -> Option<Host> {
        match host.ip().and_then(|ip| self.former(ip)) {
            Some(former) => former.now.map(Host::Ip),
            None => Some(host.clone()),
        }
    }

    /// The API's copy of a static pod, given the label of its manifest.
    pub(crate) fn mirror_of(&self, pod: &str) -> Option<&Document> {
        let is_copy = |label: &str| {
            label
                .strip_prefix(pod)
                .and_then(|rest| rest.strip_prefix('-'))
                == Some(&self.name)
        };
        self.mirrors
            .iter()
            .find(|mirror| mirror.label.as_deref().is_some_and(is_copy))
    }

    /// False for a machine that only serves the cluster, such as a balancer or an etcd host.
    pub(crate) fn has_kubelet(&self) -> bool {
        self.object.is_some()
            || self.contents.program(ProgramName::Kubelet).is_some()
            || self
                .contents
                .of_kind(Kind::Kubeconfig)
                .any(|config| config.program == ProgramName::Kubelet)
    }

    pub(crate) fn runs(&self, layout: &str) -> bool {
        self.machine
            .as_ref()
            .is_some_and(|machine| machine.layouts.iter().any(|name| name == layout))
    }

    /// The Kubernetes version of its control plane, from an image's tag.
    pub(crate) fn version(&self) -> Option<&str> {
        let image = self
            .contents
            .program(ProgramName::ApiServer)?
            .image
            .split('@')
            .next()?;
        image
            .rsplit_once(':')
            .map(|(_, tag)| tag)
            .filter(|tag| tag.starts_with("v1."))
    }
}
