//! What the operating system's network configuration says: which addresses are static, and which interfaces lease one.

use std::collections::BTreeMap;
use std::net::IpAddr;

use compact_str::CompactString;

use super::{Contents, Document, Kind};
use crate::address::addresses_in;
use crate::input::Interface;
use crate::syntax::{Tree, hosts, matches, unit};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Assignment {
    Static {
        ip: IpAddr,
        file: String,
    },
    /// `interface` is a pattern.
    Leased {
        interface: CompactString,
        ipv6: bool,
        file: String,
    },
}

impl Assignment {
    pub(crate) fn covers(&self, address: &Interface) -> bool {
        match self {
            Self::Static { ip, .. } => *ip == address.ip,
            Self::Leased {
                interface, ipv6, ..
            } => *ipv6 == address.ip.is_ipv6() && matches(interface, &address.name),
        }
    }
}

#[derive(Default)]
struct Found(Vec<Assignment>);

impl Found {
    fn fixed(&mut self, document: &Document, text: &str) {
        let ip = addresses_in(text)
            .next()
            .and_then(|mention| mention.host.ip());
        self.0.extend(ip.map(|ip| Assignment::Static {
            ip,
            file: document.source.local.clone(),
        }));
    }

    fn leased(&mut self, document: &Document, interface: &str, [ipv4, ipv6]: [bool; 2]) {
        let interface = CompactString::from(if interface.is_empty() { "*" } else { interface });
        for (_, ipv6) in [(ipv4, false), (ipv6, true)]
            .into_iter()
            .filter(|(is_on, _)| *is_on)
        {
            self.0.push(Assignment::Leased {
                interface: interface.clone(),
                ipv6,
                file: document.source.local.clone(),
            });
        }
    }
}

pub(super) fn assignments(contents: &Contents) -> Vec<Assignment> {
    let mut found = Found::default();
    netplan(&visible(contents, Kind::Netplan), &mut found);
    networkd(&visible(contents, Kind::Networkd), &mut found);
    contents
        .of_kind(Kind::NetworkManager)
        .for_each(|profile| network_manager(profile, &mut found));
    contents
        .of_kind(Kind::Ifcfg)
        .for_each(|file| ifcfg(file, &mut found));
    contents
        .of_kind(Kind::Ifupdown)
        .for_each(|file| ifupdown(file, &mut found));
    found.0
}

/// By file name. The layout lists folders from the strongest, whose file hides another of the same name.
fn visible(contents: &Contents, kind: Kind) -> Vec<&Document> {
    let mut by_name = BTreeMap::new();
    for document in contents.of_kind(kind) {
        by_name
            .entry(document.source.file_name())
            .or_insert(document);
    }
    by_name.into_values().collect()
}

/// Files merge in name order: a later switch replaces an earlier one, and addresses add up.
fn netplan(files: &[&Document], found: &mut Found) {
    let mut switches = BTreeMap::new();
    for file in files {
        for (id, device) in file
            .tree
            .get("network")
            .entries()
            .iter()
            .flat_map(|(_, devices)| devices.entries())
        {
            for address in device.get("addresses").items() {
                found.fixed(
                    file,
                    address
                        .entries()
                        .first()
                        .map_or(address.text(), |(key, _)| &key.text),
                );
            }
            let by_match =
                (!device.get("match").is_null()).then(|| device.at(&["match", "name"]).text());
            let name = device
                .get("set-name")
                .scalar()
                .map(|name| &*name.text)
                .or(by_match)
                .unwrap_or(&id.text);
            for (key, ipv6) in [("dhcp4", false), ("dhcp6", true)]
                .into_iter()
                .filter(|(key, _)| !device.get(key).is_null())
            {
                switches.insert((&id.text, ipv6), (*file, name, device.get(key).is_true()));
            }
        }
    }
    for ((_, ipv6), (file, name, is_on)) in switches {
        found.leased(file, name, [is_on && !ipv6, is_on && ipv6]);
    }
}

/// The first file that matches an interface is the only one that counts for it.
fn networkd(files: &[&Document], found: &mut Found) {
    let mut taken: Vec<&str> = Vec::new();
    for file in files {
        let mut names: Vec<&str> = unit::values(&file.tree, "Match", "Name")
            .flat_map(|n| n.text.split_whitespace())
            .collect();
        let is_named = !names.is_empty();
        names.retain(|name| !taken.iter().any(|earlier| matches(earlier, name)));
        if is_named && names.is_empty() {
            continue;
        }
        for section in ["Network", "Address"] {
            unit::values(&file.tree, section, "Address")
                .for_each(|address| found.fixed(file, &address.text));
        }
        let dhcp = unit::values(&file.tree, "Network", "DHCP")
            .last()
            .map(|value| value.text.to_lowercase())
            .unwrap_or_default();
        let is_both = matches!(&*dhcp, "yes" | "true" | "on" | "1" | "both");
        names.iter().for_each(|name| {
            found.leased(
                file,
                name,
                [is_both || dhcp == "ipv4", is_both || dhcp == "ipv6"],
            )
        });
        taken.extend(names);
    }
}

fn network_manager(profile: &Document, found: &mut Found) {
    let value = |section, key| {
        unit::values(&profile.tree, section, key)
            .last()
            .map_or("", |value| &*value.text)
    };
    if value("connection", "autoconnect") == "false" {
        return;
    }
    let is_address = |setting: &&Tree| {
        setting.get("section").text().starts_with("ipv")
            && setting.get("name").text().starts_with("address")
    };
    profile
        .tree
        .items()
        .iter()
        .filter(is_address)
        .for_each(|setting| found.fixed(profile, setting.get("value").text()));
    let is_leased = |section| matches!(value(section, "method"), "auto" | "dhcp");
    found.leased(
        profile,
        value("connection", "interface-name"),
        [is_leased("ipv4"), is_leased("ipv6")],
    );
}

fn ifcfg(file: &Document, found: &mut Found) {
    let protocol = file.tree.get("BOOTPROTO").text().to_lowercase();
    let device = file
        .tree
        .get("DEVICE")
        .scalar()
        .map_or(file.source.file_name().trim_start_matches("ifcfg-"), |d| {
            &d.text
        });
    let is_leased = matches!(&*protocol, "dhcp" | "bootp");
    found.leased(
        file,
        device,
        [is_leased, file.tree.get("DHCPV6C").is_true()],
    );
    for (name, value) in file.tree.entries() {
        if name.text.starts_with("IPADDR") && !is_leased || name.text == "IPV6ADDR" {
            found.fixed(file, value.text());
        }
    }
}

fn ifupdown(file: &Document, found: &mut Found) {
    let mut is_static = false;
    for row in hosts::rows(&file.source.text) {
        match row.iter().map(|word| &*word.text).collect::<Vec<_>>()[..] {
            ["iface", name, family, method, ..] => {
                is_static = method == "static";
                let is_leased = matches!(method, "dhcp" | "bootp" | "auto");
                found.leased(
                    file,
                    name,
                    [
                        is_leased && family == "inet",
                        is_leased && family == "inet6",
                    ],
                );
            }
            ["address", address, ..] if is_static => found.fixed(file, address),
            _ => {}
        }
    }
}
