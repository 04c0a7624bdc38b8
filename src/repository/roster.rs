//! The addresses that a cluster's repository declares, and whose each is.
//!
//! A declared machine is no node of the cluster: nothing shows what it runs or which addresses it really has. So the
//! roster proves only what the files say of each other.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::file::{RepositoryFile, WrittenAddress};
use super::since::Change;
use super::{ansible, terraform, variables};
use crate::contents::Contents;
use crate::input::Place;
use crate::layout::{Layouts, Owner};

#[derive(Debug, Default)]
pub(crate) struct Roster {
    pub(crate) files: Vec<RepositoryFile>,
    /// The positions of each address's declarations among the files and their addresses, the most telling first.
    declarations: BTreeMap<IpAddr, Vec<(usize, usize)>>,
    /// What `--since` found that the change has given up.
    pub(crate) change: Change,
}

/// One place that declares an address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RosterEntry<'a> {
    pub(crate) file: &'a RepositoryFile,
    pub(crate) address: &'a WrittenAddress,
    pub(crate) owner: Owner,
}

impl Roster {
    /// Follows variables to their definitions, and then files each declaration under its address. The objects that use a
    /// variable are added to `shared`.
    pub(crate) fn conclude(&mut self, shared: &mut Contents, layouts: &Layouts) {
        variables::substitute(&mut self.files, shared, layouts);
        ansible::resolve(&mut self.files, layouts);
        terraform::declare_machines(&mut self.files, layouts);

        let mut found = Vec::new();
        for (file_position, file) in self.files.iter().enumerate() {
            for (position, address) in file.addresses.iter().enumerate() {
                if let Some(owner) = address.owner() {
                    let rank = (
                        !address.is_certain() || owner == Owner::Pool,
                        owner,
                        address.name.is_empty(),
                    );
                    found.push((rank, address.ip, (file_position, position)));
                }
            }
        }
        found.sort();
        for (_, ip, positions) in found {
            self.declarations.entry(ip).or_default().push(positions);
        }
    }

    fn entry(&self, (file, position): (usize, usize)) -> Option<RosterEntry<'_>> {
        let file = &self.files[file];
        let address = &file.addresses[position];
        Some(RosterEntry {
            file,
            address,
            owner: address.owner()?,
        })
    }

    /// The declarations of one address, the most telling first.
    pub(crate) fn of(&self, ip: IpAddr) -> impl Iterator<Item = RosterEntry<'_>> {
        let positions = self.declarations.get(&ip).into_iter().flatten();
        positions.filter_map(|positions| self.entry(*positions))
    }

    /// Every declaration, by address.
    pub(crate) fn entries(&self) -> impl Iterator<Item = RosterEntry<'_>> {
        self.declarations
            .values()
            .flatten()
            .filter_map(|positions| self.entry(*positions))
    }

    /// The declaration that says whose the address is. A pool's bound is nobody's.
    pub(crate) fn owner(&self, ip: IpAddr) -> Option<RosterEntry<'_>> {
        self.of(ip).find(|entry| entry.owner != Owner::Pool)
    }

    pub(crate) fn is(&self, ip: IpAddr, owner: Owner) -> bool {
        self.of(ip).any(|entry| entry.owner == owner)
    }
}

impl<'a> RosterEntry<'a> {
    pub(crate) fn place(&self) -> Place {
        self.file.place(self.address)
    }

    /// Empty unless it is a machine's address, and the file names that machine.
    pub(crate) fn machine_name(&self) -> &'a str {
        if self.owner.is_machine() {
            &self.address.name
        } else {
            ""
        }
    }

    /// Such as `control plane cp1`.
    pub(crate) fn describe(&self) -> String {
        match self.machine_name() {
            "" => self.owner.describe().into(),
            name => format!("{} {name}", self.owner.describe()),
        }
    }
}
