//! A node's names. It can have four that differ: the kernel's, the saved one, an override and its certificate's.

use compact_str::CompactString;

use super::Node;
use crate::contents::{Kind, ProgramName};
use crate::input::Place;
use crate::layout::{Fact, Layouts};
use crate::syntax::hosts;

impl Node {
    /// Decides the name that the node goes by in the cluster and in reports.
    pub(super) fn take_name(&mut self, layouts: &Layouts) {
        self.name_override = self.configured_name(layouts);
        // The certificate comes first, since the API accepts no other name from this node.
        self.name = if let Some((name, _)) = self.certified_name() {
            name.into()
        } else if let Some((name, _)) = &self.name_override {
            name.clone()
        } else if let Some(name) = self.hostname() {
            name
        } else if let Some(name) = self.member_name() {
            name.into()
        } else {
            self.machine
                .as_ref()
                .map_or("", |machine| &machine.path)
                .into()
        };
    }

    /// The last name that a setting gives it. One that holds a variable is known only when the node starts.
    fn configured_name(&self, layouts: &Layouts) -> Option<(CompactString, Place)> {
        let mut found = None;
        for (fact, selector) in &layouts.facts {
            if *fact != Fact::NodeName {
                continue;
            }
            selector.each(&self.contents, &mut |value| {
                let name = value.scalar.text.trim().to_lowercase();
                if !name.is_empty() && !name.contains('$') {
                    found = Some((name.into(), value.place()));
                }
            });
        }
        found
    }

    /// The name that its settings give its etcd member.
    pub(crate) fn member_name(&self) -> Option<&str> {
        let name = self.etcd()?.text("name");
        (!name.is_empty()).then_some(name)
    }

    /// The control plane whose /etc/kubernetes this is, if that is another machine's and no kubelet is set up for it.
    pub(crate) fn copied_from(&self) -> Option<&str> {
        let (member, certificate) = (self.member_name()?, self.api_certificate()?);
        let short_name = |name: &str| name.split('.').next().map(str::to_lowercase);
        let is_named = |name: &str| {
            certificate
                .names
                .iter()
                .any(|host| short_name(&host.to_string()) == short_name(name))
        };
        let kubelet = self.contents.program(ProgramName::Kubelet);
        let is_set_up = self.certified_name().is_some()
            || self
                .contents
                .documents
                .iter()
                .any(|file| file.source.local.starts_with("/var/lib/kubelet/"))
            || kubelet.is_some_and(|kubelet| kubelet.get("hostname-override").is_some());
        (!is_set_up && !is_named(&self.hostname()?) && is_named(member)).then_some(member)
    }

    /// The kernel's host name, or failing that the saved one. It is in lower case, as the kubelet uses it.
    pub(crate) fn hostname(&self) -> Option<CompactString> {
        if let Some(machine) = &self.machine
            && let Some(name) = &machine.info.hostname
        {
            return Some(name.trim().to_lowercase().into());
        }
        self.saved_hostname().map(|(name, _)| name)
    }

    /// The name in `/etc/hostname`, which the node takes at its next boot.
    pub(crate) fn saved_hostname(&self) -> Option<(CompactString, Place)> {
        let file = self.contents.of_kind(Kind::Hostname).next()?;
        let word = hosts::rows(&file.source.text).next()?.swap_remove(0);
        let name = word.text.to_lowercase();
        // An image that leaves naming to DHCP ships with `localhost` here, which is not the name that it will get.
        if name.starts_with("localhost") {
            return None;
        }
        let place = Place {
            span: word.span,
            field: "hostname".into(),
            ..Place::file(&file.source)
        };
        Some((name, place))
    }

    /// The name in the kubelet's client certificate.
    pub(crate) fn certified_name(&self) -> Option<(&str, &Place)> {
        let file = self
            .contents
            .certificate(ProgramName::Kubelet, "client-certificate")?;
        let common_name = &file.certificate.as_ref()?.common_name;
        Some((common_name.strip_prefix("system:node:")?, &file.place))
    }
}
