//! Decides which of a file's addresses it declares, by the layouts' `[[repository.declaration]]` tables.

use super::file::{Declaration, RepositoryFile, WrittenAddress};
use super::label::{Label, LabelWords};
use crate::address::is_public_resolver;
use crate::contents::Contents;
use crate::input::{Place, Span};
use crate::layout::{DeclarationSpec, Owner, RepositoryLayout};
use crate::syntax::matches;

/// The places that the `from` selectors pick, each with what it declares.
pub(super) fn selected(
    contents: &Contents,
    layout: &RepositoryLayout,
) -> Vec<(Place, Declaration)> {
    let mut found = Vec::new();
    for (spec, selectors) in &layout.by_selector {
        for selector in selectors {
            selector.each(contents, &mut |value| {
                for (_, place) in value.addresses() {
                    found.push((place, spec.declaration()));
                }
            });
        }
    }
    found
}

impl RepositoryFile {
    /// Records a declaration at one of its places, unless a certain one is there already.
    pub(super) fn declare(&mut self, span: Span, declaration: Declaration, name: &str) {
        let Some(position) = self.position_at(span.start) else {
            return;
        };
        let address = &mut self.addresses[position];
        if can_be(address, declaration.owner) && !address.is_certain() {
            address.declares = Some(declaration);
            if address.name.is_empty() {
                address.name = name.into();
            }
        }
    }
}

/// The declarations by label that apply in one file.
pub(super) struct ByLabel<'a>(Vec<&'a DeclarationSpec>);

impl<'a> ByLabel<'a> {
    pub(super) fn for_text(text: &str, layout: &'a RepositoryLayout) -> Self {
        let applies = |spec: &&DeclarationSpec| {
            spec.holds.is_empty() || spec.holds.iter().any(|part| text.contains(part))
        };
        Self(layout.by_label.iter().filter(applies).collect())
    }

    pub(super) fn declaration(
        &self,
        address: &WrittenAddress,
        label: &Label,
    ) -> Option<Declaration> {
        let words = label.words();
        let spec = self
            .0
            .iter()
            .find(|spec| spec.fits(address, label, &words))?;
        if label.is_in_resource && spec.is.is_machine() {
            return None;
        }
        Some(Declaration {
            is_certain: spec.certain && !label.is_doubtful,
            ..spec.declaration()
        })
    }
}

impl DeclarationSpec {
    fn declaration(&self) -> Declaration {
        Declaration {
            owner: self.is,
            is_certain: self.certain,
        }
    }

    fn fits(&self, address: &WrittenAddress, label: &Label, words: &LabelWords) -> bool {
        let fits_kind = if self.kind.is_empty() {
            !label.is_in_object
        } else {
            self.kind.iter().any(|kind| matches(kind, &label.kind))
        };
        // A port shows that the address is being dialled, and is not given to anything here.
        let is_dialled = address.port.is_some()
            && (self.is.is_of_cluster() || self.is == Owner::Service)
            && self.is != Owner::Endpoint
            && label.key() != "hosts";
        fits_kind
            && !is_dialled
            && can_be(address, self.is)
            && self.port.is_none_or(|port| address.port == Some(port))
            && (words.key.are_one_of(&self.key) || words.close.hold_one_of(&self.words))
            && (self.near.is_empty() || words.all.hold_one_of(&self.near))
            && !words.close.hold_one_of(&self.except)
    }
}

pub(super) fn can_be(address: &WrittenAddress, owner: Owner) -> bool {
    !address.is_remark
        && !is_public_resolver(address.ip)
        && (!(address.is_range || address.is_bound) || owner == Owner::Pool)
}
