//! Matches each declaration of the earlier revision with one of the present: by name, then by address, then by place.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::layout::Owner;
use crate::repository::{Roster, RosterEntry};

/// A declaration that the change has altered.
#[derive(Clone, Copy)]
pub(super) struct Fate<'a> {
    pub(super) old: RosterEntry<'a>,
    /// The path of its file now.
    pub(super) path: &'a str,
    /// It has another address or another name. `None` if the declaration is gone.
    pub(super) new: Option<RosterEntry<'a>>,
}

/// A machine stays the same thing when its role changes.
pub(super) fn sort_of(entry: &RosterEntry) -> Owner {
    if entry.owner.is_machine() {
        Owner::Machine
    } else {
        entry.owner
    }
}

/// Empty unless a file names the thing. `host 2` is only its position in a list.
pub(super) fn name_of<'a>(entry: &RosterEntry<'a>) -> &'a str {
    let name = entry.address.name.as_str();
    let is_named = entry.owner.is_machine() || entry.owner == Owner::Service;
    if is_named && !name.contains(' ') {
        name
    } else {
        ""
    }
}

struct Unmatched<'a> {
    old: Vec<(&'a str, RosterEntry<'a>)>,
    new: Vec<(&'a str, RosterEntry<'a>)>,
    fates: Vec<Fate<'a>>,
}

pub(super) fn between<'a>(
    before: &[&'a Roster],
    now: &[&'a Roster],
    renamed: &'a HashMap<String, String>,
) -> Vec<Fate<'a>> {
    let mut left = Unmatched {
        old: entries(before),
        new: entries(now),
        fates: Vec::new(),
    };
    for (path, _) in &mut left.old {
        *path = renamed.get(*path).map_or(*path, String::as_str);
    }
    let named = |entry: &RosterEntry<'a>| Some(name_of(entry)).filter(|name| !name.is_empty());
    let key = |entry: &RosterEntry<'a>| (entry.address.key.as_str(), entry.address.ip.is_ipv4());

    left.pair(false, |path, entry| {
        Some((path, name_of(entry), key(entry), entry.address.ip))
    });
    left.pair(true, |path, entry| Some((path, named(entry)?, key(entry))));
    left.pair(false, |path, entry| Some((path, entry.address.ip)));
    // It has gone to another file.
    left.pair(false, |_, entry| Some((name_of(entry), entry.address.ip)));
    left.pair(true, |_, entry| {
        Some((
            named(entry).filter(|_| entry.address.is_certain())?,
            key(entry),
        ))
    });
    left.pair(true, |path, entry| {
        named(entry).is_none().then_some((path, key(entry)))
    });

    let gone = left.old.into_iter().map(|(path, old)| Fate {
        old,
        path,
        new: None,
    });
    left.fates.into_iter().chain(gone).collect()
}

/// In the order of the files. One that several clusters share counts once, and a pool's bounds are no things.
fn entries<'a>(rosters: &[&'a Roster]) -> Vec<(&'a str, RosterEntry<'a>)> {
    let mut by_place = BTreeMap::new();
    for entry in rosters.iter().flat_map(|roster| roster.entries()) {
        if entry.owner != Owner::Pool {
            let place = (entry.file.path(), entry.address.span, entry.address.ip);
            by_place.insert(place, entry);
        }
    }
    let entries = by_place.into_values();
    entries.map(|entry| (entry.file.path(), entry)).collect()
}

impl<'a> Unmatched<'a> {
    /// Pairs, in their order, the declarations of one sort for which `sign` is the same. An order says nothing once
    /// some were added or removed, so with `needs_as_many` it then pairs none.
    fn pair<K: Ord>(
        &mut self,
        needs_as_many: bool,
        sign: impl Fn(&'a str, &RosterEntry<'a>) -> Option<K>,
    ) {
        let mut groups: BTreeMap<(Owner, K), [Vec<usize>; 2]> = BTreeMap::new();
        for (side, entries) in [&self.old, &self.new].into_iter().enumerate() {
            for (position, (path, entry)) in entries.iter().enumerate() {
                if let Some(sign) = sign(path, entry) {
                    groups.entry((sort_of(entry), sign)).or_default()[side].push(position);
                }
            }
        }
        let mut matched = [HashSet::default(), HashSet::default()];
        for [olds, news] in groups
            .into_values()
            .filter(|[olds, news]| !needs_as_many || olds.len() == news.len())
        {
            for (one, other) in olds.into_iter().zip(news) {
                let ((path, old), (_, new)) = (self.old[one], self.new[other]);
                if old.address.ip != new.address.ip || name_of(&old) != name_of(&new) {
                    self.fates.push(Fate {
                        old,
                        path,
                        new: Some(new),
                    });
                }
                matched[0].insert(one);
                matched[1].insert(other);
            }
        }
        for (entries, matched) in [&mut self.old, &mut self.new].into_iter().zip(matched) {
            let mut positions = 0..;
            entries.retain(|_| {
                positions
                    .next()
                    .is_some_and(|position| !matched.contains(&position))
            });
        }
    }
}
