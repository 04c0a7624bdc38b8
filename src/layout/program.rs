//! A program's settings, resolved once as the program would, whatever they were written in.

use std::sync::Arc;

use compact_str::{CompactString, format_compact};
use foldhash::HashMap;

use super::selected::Selected;
use super::spec::ProgramSpec;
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

    fn is_flag(&self) -> bool {
        self.field.starts_with('-')
    }

    fn is_list_item(&self) -> bool {
        self.field.ends_with("[]")
    }

    /// A configuration key that is written `key+` adds to the earlier values.
    fn appends(&self) -> bool {
        self.field.contains('+')
    }

    /// The `name=value` flags that this setting carries for another program.
    fn carried_flags(&self) -> Vec<Self> {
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
    pub(super) mounts: Vec<(CompactString, CompactString)>,
}

impl Program {
    pub(super) fn named(name: &str) -> Self {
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

    /// Lays settings over the earlier ones. A name that comes again replaces its old values, unless it accumulates.
    pub(super) fn apply(&mut self, spec: &ProgramSpec, mut layer: Vec<Setting>) {
        let mut last_position = HashMap::default();
        for (position, setting) in layer.iter_mut().enumerate() {
            if let Some(name) = spec.synonyms.get(setting.name.as_str()) {
                setting.name = name.into();
            }
            if !setting.appends() {
                last_position.insert(setting.name.clone(), position);
            }
        }
        // Repeated flags add up, but even a flag that accumulates replaces what a configuration file says.
        self.settings.retain(|old| {
            !last_position.contains_key(&old.name) || (old.is_flag() && spec.accumulates(&old.name))
        });
        for (position, setting) in layer.into_iter().enumerate() {
            let comes_again = last_position
                .get(&setting.name)
                .is_some_and(|last| *last > position);
            if !comes_again || setting.is_list_item() || spec.accumulates(&setting.name) {
                self.settings.push(setting);
            }
        }
    }

    /// The programs that this one starts with flags of the user's choice, as k3s starts a kubelet with `kubelet-arg`.
    pub(super) fn delegates(&self, spec: &ProgramSpec) -> Vec<Self> {
        let mut programs = Vec::new();
        for (carrier, name) in &spec.delegates {
            let flags: Vec<Setting> = self.all(carrier).flat_map(Setting::carried_flags).collect();
            if !flags.is_empty() {
                let mut program = Self::named(name);
                program.apply(&ProgramSpec::default(), flags);
                programs.push(program);
            }
        }
        programs
    }
}

impl ProgramSpec {
    fn accumulates(&self, setting: &str) -> bool {
        self.accumulate.iter().any(|known| known == setting)
    }
}
