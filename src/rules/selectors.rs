//! The selectors that a rule lists under one key, such as all of its `[[match]]` tables.

use std::net::IpAddr;

use crate::address::{Host, is_routable};
use crate::contents::{Contents, Document, Selected};
use crate::input::Place;
use crate::select::Selector;

#[derive(Debug, Default)]
pub(super) struct Selectors(Vec<Selector>);

impl Selectors {
    pub(super) fn new(selectors: Vec<Selector>) -> Self {
        Self(selectors)
    }

    pub(super) fn finds_any(&self, contents: &Contents) -> bool {
        self.iter().any(|selector| selector.finds_any(contents))
    }

    pub(super) fn each(&self, contents: &Contents, visit: &mut dyn FnMut(Selected)) {
        for selector in self {
            selector.each(contents, visit);
        }
    }

    pub(super) fn each_in(&self, document: &Document, visit: &mut dyn FnMut(Selected)) {
        for selector in self {
            selector.each_in(document, visit);
        }
    }

    /// The addresses and names in values that list hosts or URLs.
    pub(super) fn hosts(&self, contents: &Contents) -> Vec<(Host, Place)> {
        let mut found = Vec::new();
        self.each(contents, &mut |value| found.extend(hosts_of(&value)));
        found
    }

    /// The addresses anywhere in the values.
    pub(super) fn addresses(&self, contents: &Contents) -> Vec<(IpAddr, Place)> {
        let mut found = Vec::new();
        self.each(contents, &mut |value| found.extend(addresses_of(&value)));
        found
    }
}

pub(super) fn hosts_of(value: &Selected) -> impl Iterator<Item = (Host, Place)> + use<> {
    value
        .hosts()
        .into_iter()
        .map(|(mention, place)| (mention.host, place))
}

pub(super) fn addresses_of(value: &Selected) -> impl Iterator<Item = (IpAddr, Place)> + use<> {
    let mentions = value.addresses().into_iter();
    mentions.filter_map(|(mention, place)| Some((mention.host.ip()?, place)))
}

/// The addresses that could be a machine's: no range, loopback or wildcard.
pub(super) fn machine_addresses_of(value: &Selected) -> Vec<(IpAddr, Place)> {
    let mut found = Vec::new();
    for (mention, place) in value.addresses() {
        if let Some(ip) = mention.host.ip()
            && is_routable(ip)
            && !mention.is_range()
        {
            found.push((ip, place));
        }
    }
    found
}

impl std::ops::Deref for Selectors {
    type Target = [Selector];

    fn deref(&self) -> &[Selector] {
        &self.0
    }
}

impl<'a> IntoIterator for &'a Selectors {
    type Item = &'a Selector;
    type IntoIter = std::slice::Iter<'a, Selector>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}
