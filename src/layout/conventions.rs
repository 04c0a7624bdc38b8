//! What the layouts together say about names and ports. It holds for every input, whichever layouts were detected.

use std::net::IpAddr;

use fast_glob::glob_match;

use super::recipe::RecipeSpec;
use super::spec::{Cures, LayoutSpec};

#[derive(Clone, Debug, Default)]
pub(crate) struct Conventions {
    internal_interfaces: Vec<String>,
    vpn_interfaces: Vec<String>,
    nat_addresses: Vec<IpAddr>,
    /// By the name of the layout.
    cures: Vec<(String, Cures)>,
    recipes: Vec<(String, RecipeSpec)>,
    api_ports: Vec<u16>,
    name_suffixes: Vec<String>,
    control_plane_labels: Vec<String>,
}

impl Conventions {
    pub(super) fn take_from(&mut self, layout: &mut LayoutSpec) {
        self.internal_interfaces
            .append(&mut layout.internal_interfaces);
        self.vpn_interfaces.append(&mut layout.vpn_interfaces);
        self.nat_addresses.append(&mut layout.nat_addresses);
        self.cures.push((layout.name.clone(), layout.cure.clone()));
        if let Some(recipe) = layout.repair.take() {
            self.recipes.push((layout.name.clone(), recipe));
        }
        self.api_ports.append(&mut layout.api_ports);
        self.name_suffixes.append(&mut layout.name_suffixes);
        self.control_plane_labels
            .append(&mut layout.control_plane_labels);
    }

    pub(crate) fn is_internal_interface(&self, name: &str) -> bool {
        any_matches(&self.internal_interfaces, name)
    }

    pub(crate) fn is_vpn_interface(&self, name: &str) -> bool {
        any_matches(&self.vpn_interfaces, name)
    }

    pub(crate) fn is_nat_address(&self, ip: IpAddr) -> bool {
        self.nat_addresses.contains(&ip)
    }

    pub(crate) fn cures_of(&self, layout: &str) -> Option<&Cures> {
        let (_, cures) = self.cures.iter().find(|(name, _)| name == layout)?;
        Some(cures)
    }

    pub(crate) fn recipe_of(&self, layout: &str) -> Option<&RecipeSpec> {
        let (_, recipe) = self.recipes.iter().find(|(name, _)| name == layout)?;
        Some(recipe)
    }

    pub(crate) fn is_api_port(&self, port: u16) -> bool {
        self.api_ports.contains(&port)
    }

    pub(crate) fn is_control_plane_label(&self, label: &str) -> bool {
        self.control_plane_labels.iter().any(|known| known == label)
    }

    /// `cp1` for `cp1-5f3a09bc`, if some distribution adds such an ending to a node's name.
    pub(crate) fn without_suffix<'a>(&self, name: &'a str) -> Option<&'a str> {
        let (stem, ending) = name.split_at(name.rfind('-')?);
        any_matches(&self.name_suffixes, ending).then_some(stem)
    }
}

fn any_matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| glob_match(pattern, name))
}
