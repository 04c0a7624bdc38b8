//! A program's settings, resolved once as the program would, whatever they were written in.

use std::sync::Arc;

use compact_str::{CompactString, format_compact};

use super::spec::ProgramSpec;
use super::{Document, Selected};
use crate::address::{Host, hosts_in};
use crate::input::{Place, Source};
use crate::syntax::{Scalar, words};

/// A word of a command line, or a variable's value, with the file that it is in.
#[derive(Clone, Debug)]
pub(super) struct Word {
    pub(super) scalar: Scalar,
    pub(super) source: Arc<Source>,
}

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

    pub(crate) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Setting> {
        self.settings
            .iter()
            .filter(move |setting| setting.name == name)
    }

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

    /// Where a path in its container is on the host.
    pub(crate) fn host_path(&self, path: &str) -> String {
        let below = |inside: &str| {
            path.strip_prefix(inside)
                .filter(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let mounts = self
            .mounts
            .iter()
            .filter_map(|(inside, host)| Some((inside.len(), host, below(inside)?)));
        mounts
            .max_by_key(|(length, ..)| *length)
            .map_or_else(|| path.into(), |(_, host, rest)| format!("{host}{rest}"))
    }

    /// Lays settings over the earlier ones. A name that comes again replaces its old values, unless it accumulates.
    pub(super) fn apply(&mut self, spec: &ProgramSpec, mut layer: Vec<Setting>) {
        for setting in &mut layer {
            if let Some(name) = spec.synonyms.get(setting.name.as_str()) {
                setting.name = name.into();
            }
        }
        let accumulates = |name: &str| spec.accumulate.iter().any(|known| known == name);
        // The items of one list in a configuration file share a field and all count; of two flags the last does.
        let is_list_item = |setting: &Setting| setting.field.ends_with("[]");
        let mut last = foldhash::HashMap::default();
        for (index, setting) in layer
            .iter()
            .enumerate()
            .filter(|(_, setting)| !setting.field.contains('+'))
        {
            last.insert(setting.name.clone(), index);
        }
        self.settings.retain(|old| {
            !last.contains_key(&old.name) || (accumulates(&old.name) && old.field.starts_with('-'))
        });
        let counts = |(index, setting): &(usize, Setting)| {
            last.get(&setting.name).is_none_or(|last| index >= last)
                || is_list_item(setting)
                || accumulates(&setting.name)
        };
        self.settings.extend(
            layer
                .into_iter()
                .enumerate()
                .filter(counts)
                .map(|(_, setting)| setting),
        );
    }

    /// The programs that this one starts with flags of the user's choice.
    pub(super) fn delegates(&self, spec: &ProgramSpec) -> Vec<Self> {
        let delegate = |(setting, name): (&String, &String)| {
            let flag = |carrier: &Setting| {
                let text = &carrier.value.text;
                let (flag, value) = text.trim_start_matches('-').split_once('=')?;
                let value = carrier
                    .value
                    .part(&carrier.source.text, text.len() - value.len()..text.len());
                Some(Setting {
                    name: flag.into(),
                    value,
                    field: format_compact!("{setting} {flag}"),
                    ..carrier.clone()
                })
            };
            // One value may hold a whole command line.
            let split = |carrier: &Setting| match carrier.value.text.contains(" --") {
                true => words::split(&carrier.source.text, &carrier.value),
                false => vec![carrier.value.clone()],
            };
            let carriers = self.all(setting).flat_map(|carrier| {
                split(carrier).into_iter().map(|value| Setting {
                    value,
                    ..carrier.clone()
                })
            });
            let mut program = Self::named(name);
            program.apply(
                &ProgramSpec::default(),
                carriers.filter_map(|carrier| flag(&carrier)).collect(),
            );
            (!program.settings.is_empty()).then_some(program)
        };
        spec.delegates.iter().filter_map(delegate).collect()
    }
}

pub(super) fn flag_settings(command: &[Word], object: Option<&Arc<str>>) -> Vec<Setting> {
    let texts: Vec<&str> = command.iter().map(|word| &*word.scalar.text).collect();
    let setting = |words::Flag { name, word, value }| {
        let Word { scalar, source } = &command[word];
        let value = scalar.part(&source.text, value);
        // Kubernetes' programs take an underscore for a dash.
        let flag = if name.contains('_') {
            name.replace('_', "-").into()
        } else {
            name.into()
        };
        Setting {
            name: flag,
            value,
            source: source.clone(),
            object: object.cloned(),
            field: format_compact!("--{name}"),
        }
    };
    words::flags(&texts).into_iter().map(setting).collect()
}

/// The word after the executable, as the setting `subcommand`.
pub(super) fn subcommand(word: Option<&Word>) -> Option<Setting> {
    let Word { scalar, source } = word
        .filter(|word| !word.scalar.text.starts_with('-'))?
        .clone();
    Some(Setting {
        name: "subcommand".into(),
        value: scalar,
        source,
        object: None,
        field: "subcommand".into(),
    })
}

pub(super) fn variable_settings(
    spec: &ProgramSpec,
    variables: &[(CompactString, Word)],
    object: Option<&Arc<str>>,
) -> Vec<Setting> {
    let mut settings = Vec::new();
    for (variable, word) in variables {
        let flag = spec
            .env_prefix
            .as_ref()
            .and_then(|prefix| variable.strip_prefix(prefix.as_str()));
        let flag = flag.map(|flag| flag.to_ascii_lowercase().replace('_', "-").into());
        settings.extend(
            [Some(format_compact!("env.{variable}")), flag]
                .into_iter()
                .flatten()
                .map(|name| Setting {
                    name,
                    value: word.scalar.clone(),
                    source: word.source.clone(),
                    object: object.cloned(),
                    field: variable.clone(),
                }),
        );
    }
    settings
}

/// A configuration file's top-level keys, `staticPodPath` spelled `static-pod-path`.
pub(super) fn config_settings(document: &Document) -> Vec<Setting> {
    let mut settings = Vec::new();
    for (key, value) in document.tree.entries() {
        let mut name = CompactString::default();
        let mut after_lower = false;
        for character in key.text.trim_end_matches('+').chars() {
            if character.is_ascii_uppercase() && after_lower {
                name.push('-');
            }
            after_lower = character.is_ascii_lowercase();
            name.push(character.to_ascii_lowercase());
        }
        let field = if value.scalar().is_some() {
            key.text.clone()
        } else {
            format_compact!("{}[]", key.text)
        };
        settings.extend(value.scalars().map(|scalar| Setting {
            name: name.clone(),
            value: scalar.clone(),
            source: document.source.clone(),
            object: document.label.clone(),
            field: field.clone(),
        }));
    }
    settings
}
