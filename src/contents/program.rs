//! A program's settings, resolved once as the program would, whatever they were written in.

use std::sync::Arc;

use compact_str::{CompactString, format_compact};

use super::selected::Selected;
use crate::address::{Host, hosts_in};
use crate::input::{Place, Source};
use crate::syntax::{Scalar, words};

#[derive(Clone, Debug)]
pub(crate) struct Setting {
    /// As a flag spells it, without dashes; `env.NAME` for a variable.
    pub(crate) name: CompactString,
    pub(crate) value: Scalar,
    pub(crate) source: Arc<Source>,
    pub(crate) object: Option<Arc<str>>,
    /// As it was written.
    pub(crate) field: CompactString,
}

impl Setting {
    pub(crate) fn selected(&self) -> Selected<'_> {
        Selected {
            scalar: &self.value,
            source: &self.source,
            object: self.object.as_ref(),
            field: &self.field,
            document: None,
        }
    }

    pub(crate) fn place(&self) -> Place {
        self.selected().place()
    }

    pub(crate) fn is_flag(&self) -> bool {
        self.field.starts_with('-')
    }

    pub(crate) fn is_list_item(&self) -> bool {
        self.field.ends_with("[]")
    }

    /// A configuration key that is written `key+` adds to the earlier values.
    pub(crate) fn appends(&self) -> bool {
        self.field.contains('+')
    }

    /// The `name=value` flags that this setting carries for another program.
    pub(crate) fn carried_flags(&self) -> Vec<Self> {
        // One value may hold a whole command line.
        let words = if self.value.text.contains(" --") {
            words::split(&self.source.text, &self.value)
        } else {
            vec![self.value.clone()]
        };
        let mut flags = Vec::new();
        for word in words {
            let Some((name, value)) = word.text.trim_start_matches('-').split_once('=') else {
                continue;
            };
            let end = word.text.len();
            flags.push(Self {
                name: name.into(),
                value: word.part(&self.source.text, end - value.len()..end),
                source: self.source.clone(),
                object: self.object.clone(),
                field: format_compact!("{} {name}", self.name),
            });
        }
        flags
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub(crate) name: CompactString,
    pub(crate) settings: Vec<Setting>,
    /// The pod or workload that runs it; `None` for a service on the host.
    pub(crate) pod: Option<Place>,
    pub(crate) image: CompactString,
    /// Another file defines the same static pod and wins.
    pub(crate) is_shadowed: bool,
    /// Each folder in its container, with the host's folder that is mounted there.
    pub(crate) mounts: Vec<(CompactString, CompactString)>,
}

impl Program {
    pub(crate) fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// Every value of a setting.
    pub(crate) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Setting> {
        self.settings
            .iter()
            .filter(move |setting| setting.name == name)
    }

    /// The last value of a setting.
    pub(crate) fn get(&self, name: &str) -> Option<&Setting> {
        self.settings.iter().rfind(|setting| setting.name == name)
    }

    /// Empty if it is not set.
    pub(crate) fn text(&self, name: &str) -> &str {
        self.get(name).map_or("", |setting| &setting.value.text)
    }

    pub(crate) fn hosts(&self, name: &str) -> Vec<Host> {
        self.all(name)
            .flat_map(|setting| hosts_in(&setting.value.text))
            .map(|mention| mention.host)
            .collect()
    }

    /// Where a path in its container is on the host. Of two mounts above the path, the deeper one counts.
    pub(crate) fn host_path(&self, path: &str) -> String {
        let is_above = |folder: &str| {
            let rest = path.strip_prefix(folder);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let above = self.mounts.iter().filter(|(inside, _)| is_above(inside));
        match above.max_by_key(|(inside, _)| inside.len()) {
            Some((inside, on_host)) => format!("{on_host}{}", &path[inside.len()..]),
            None => path.into(),
        }
    }
}
