//! What the operating system's network configuration says: which addresses are static, and which interfaces lease one.

use std::collections::BTreeMap;
use std::net::IpAddr;

use compact_str::CompactString;

use crate::address::addresses_in;
use crate::contents::{Contents, Document, Kind};
use crate::input::Interface;
use crate::syntax::{Tree, hosts, matches, unit};

/// How the node gets an address, with the file that says so.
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

/// For which address families an interface asks for a lease.
#[derive(Clone, Copy)]
struct Dhcp {
    ipv4: bool,
    ipv6: bool,
}

#[derive(Default)]
struct AssignmentList(Vec<Assignment>);

impl AssignmentList {
    /// Adds the first address in a value such as `10.0.0.5/24,10.0.0.1`, where a gateway may follow it.
    fn add_static(&mut self, file: &Document, value: &str) {
        if let Some(ip) = addresses_in(value)
            .next()
            .and_then(|mention| mention.host.ip())
        {
            let file = file.source.local.clone();
            self.0.push(Assignment::Static { ip, file });
        }
    }

    /// A configuration that names no interface is for any.
    fn add_leases(&mut self, file: &Document, interface: &str, dhcp: Dhcp) {
        let interface = if interface.is_empty() { "*" } else { interface };
        for (is_on, ipv6) in [(dhcp.ipv4, false), (dhcp.ipv6, true)] {
            if is_on {
                self.0.push(Assignment::Leased {
                    interface: interface.into(),
                    ipv6,
                    file: file.source.local.clone(),
                });
            }
        }
    }
}

pub(super) fn assignments(contents: &Contents) -> Vec<Assignment> {
    let mut found = AssignmentList::default();
    netplan(&visible(contents.of_kind(Kind::Netplan)), &mut found);
    networkd(contents, &mut found);
    for profile in contents.of_kind(Kind::NetworkManager) {
        network_manager(profile, &mut found);
    }
    for file in contents.of_kind(Kind::Ifcfg) {
        ifcfg(file, &mut found);
    }
    for file in contents.of_kind(Kind::Ifupdown) {
        ifupdown(file, &mut found);
    }
    found.0
}

/// The files in name order. Of two with one name the first counts, as the layout lists the stronger folder
/// first.
fn visible<'a>(files: impl Iterator<Item = &'a Document>) -> Vec<&'a Document> {
    let mut by_name = BTreeMap::new();
    for document in files {
        by_name
            .entry(document.source.file_name())
            .or_insert(document);
    }
    by_name.into_values().collect()
}

/// netplan merges its files in name order: a later `dhcp4` or `dhcp6` replaces an earlier one, and addresses add up.
fn netplan(files: &[&Document], found: &mut AssignmentList) {
    let mut switches = BTreeMap::new();
    for file in files {
        let device_types = file.tree.get("network").entries().iter();
        for (id, device) in device_types.flat_map(|(_, devices)| devices.entries()) {
            for address in device.get("addresses").items() {
                // An address with options is a map, whose one key is the address.
                match address.entries().first() {
                    Some((key, _)) => found.add_static(file, &key.text),
                    None => found.add_static(file, address.text()),
                }
            }
            let interface = netplan_interface(&id.text, device);
            for (key, ipv6) in [("dhcp4", false), ("dhcp6", true)] {
                let switch = device.get(key);
                if !switch.is_null() {
                    switches.insert((&id.text, ipv6), (*file, interface, switch.is_true()));
                }
            }
        }
    }
    for ((_, ipv6), (file, interface, is_on)) in switches {
        if is_on {
            found.add_leases(file, interface, Dhcp { ipv4: !ipv6, ipv6 });
        }
    }
}

/// A device's id is its interface's name only if the device neither renames nor matches one.
fn netplan_interface<'a>(id: &'a str, device: &'a Tree) -> &'a str {
    if let Some(name) = device.get("set-name").scalar() {
        &name.text
    } else if device.get("match").is_null() {
        id
    } else {
        device.at(&["match", "name"]).text()
    }
}

/// The first file that matches an interface is the only one that counts for it, together with its drop-ins.
fn networkd(contents: &Contents, found: &mut AssignmentList) {
    let mut taken: Vec<&str> = Vec::new();
    for main in visible(contents.of_kind(Kind::Networkd)) {
        let folder = format!("/{}.d/", main.source.file_name());
        let drop_ins = contents.of_kind(Kind::NetworkdDropIn);
        let mut files = vec![main];
        files.extend(visible(
            drop_ins.filter(|file| file.source.local.contains(&folder)),
        ));

        let lists = files
            .iter()
            .flat_map(|file| unit::values(&file.tree, "Match", "Name"));
        let mut names: Vec<&str> = lists
            .flat_map(|list| list.text.split_whitespace())
            .collect();
        let matches_by_name = !names.is_empty();
        names.retain(|name| !taken.iter().any(|earlier| matches(earlier, name)));
        if matches_by_name && names.is_empty() {
            continue;
        }
        for file in &files {
            for section in ["Network", "Address"] {
                for address in unit::values(&file.tree, section, "Address") {
                    found.add_static(file, &address.text);
                }
            }
        }
        if let Some(file) = files
            .iter()
            .rfind(|file| !last_value(file, "Network", "DHCP").is_empty())
        {
            let mode = last_value(file, "Network", "DHCP").to_lowercase();
            let is_both = matches!(&*mode, "yes" | "true" | "on" | "1" | "both");
            let dhcp = Dhcp {
                ipv4: is_both || mode == "ipv4",
                ipv6: is_both || mode == "ipv6",
            };
            for name in &names {
                found.add_leases(file, name, dhcp);
            }
            // A scan does not know an interface's hardware address, so such a file may be for any of them.
            if !matches_by_name && !last_value(main, "Match", "MACAddress").is_empty() {
                found.add_leases(file, "", dhcp);
            }
        }
        taken.extend(names);
    }
}

/// Empty if the key is not set.
fn last_value<'a>(file: &'a Document, section: &'a str, key: &'a str) -> &'a str {
    let last = unit::values(&file.tree, section, key).last();
    last.map_or("", |value| &value.text)
}

fn network_manager(profile: &Document, found: &mut AssignmentList) {
    if last_value(profile, "connection", "autoconnect") == "false" {
        return;
    }
    // Addresses are `address1`, `address2` and so on, in the sections `ipv4` and `ipv6`.
    for setting in profile.tree.items() {
        let is_in_family = setting.get("section").text().starts_with("ipv");
        if is_in_family && setting.get("name").text().starts_with("address") {
            found.add_static(profile, setting.get("value").text());
        }
    }
    let dhcp = Dhcp {
        ipv4: matches!(last_value(profile, "ipv4", "method"), "auto" | "dhcp"),
        ipv6: matches!(last_value(profile, "ipv6", "method"), "auto" | "dhcp"),
    };
    let interface = last_value(profile, "connection", "interface-name");
    found.add_leases(profile, interface, dhcp);
}

fn ifcfg(file: &Document, found: &mut AssignmentList) {
    let interface = match file.tree.get("DEVICE").scalar() {
        Some(device) => &device.text,
        None => file.source.file_name().trim_start_matches("ifcfg-"),
    };
    let protocol = file.tree.get("BOOTPROTO").text().to_lowercase();
    let dhcp = Dhcp {
        // SUSE names the family, and has forms such as `dhcp+autoip`.
        ipv4: protocol == "bootp" || (protocol.starts_with("dhcp") && protocol != "dhcp6"),
        ipv6: protocol == "dhcp6" || file.tree.get("DHCPV6C").is_true(),
    };
    found.add_leases(file, interface, dhcp);
    for (name, value) in file.tree.entries() {
        let is_static_ipv4 = name.text.starts_with("IPADDR") && !dhcp.ipv4;
        if is_static_ipv4 || name.text == "IPV6ADDR" {
            found.add_static(file, value.text());
        }
    }
}

fn ifupdown(file: &Document, found: &mut AssignmentList) {
    let mut is_in_static_stanza = false;
    for row in hosts::rows(&file.source.text) {
        let words: Vec<&str> = row.iter().map(|word| &*word.text).collect();
        match words[..] {
            ["iface", interface, family, method, ..] => {
                is_in_static_stanza = method == "static";
                if matches!(method, "dhcp" | "bootp" | "auto") {
                    let dhcp = Dhcp {
                        ipv4: family == "inet",
                        ipv6: family == "inet6",
                    };
                    found.add_leases(file, interface, dhcp);
                }
            }
            ["address", address, ..] if is_in_static_stanza => found.add_static(file, address),
            _ => {}
        }
    }
}
