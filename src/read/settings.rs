//! Turns flags, environment variables and configuration keys into settings that are all spelled alike.
//!
//! `--data-dir`, `ETCD_DATA_DIR` and `dataDir` each become `data-dir`, so one rule covers the three.

use std::sync::Arc;

use compact_str::{CompactString, format_compact};
use foldhash::HashMap;

use crate::contents::{Document, Program, Setting};
use crate::input::Source;
use crate::layout::ProgramSpec;
use crate::syntax::{Scalar, words};

/// A word of a command line, or a variable's value, with the file that it is in.
#[derive(Clone, Debug)]
pub(crate) struct SourcedWord {
    pub(crate) scalar: Scalar,
    pub(super) source: Arc<Source>,
}

/// An environment variable's name and value.
pub(super) type Variable = (CompactString, SourcedWord);

impl SourcedWord {
    pub(super) fn new(scalar: Scalar, source: &Arc<Source>) -> Self {
        Self {
            scalar,
            source: source.clone(),
        }
    }

    pub(super) fn all_of<'a>(
        scalars: impl IntoIterator<Item = &'a Scalar>,
        source: &Arc<Source>,
    ) -> Vec<Self> {
        scalars
            .into_iter()
            .map(|scalar| Self::new(scalar.clone(), source))
            .collect()
    }

    /// The words of this value, as a shell would split it.
    pub(super) fn split(&self) -> Vec<Self> {
        let scalars = words::split(&self.source.text, &self.scalar);
        Self::all_of(&scalars, &self.source)
    }

    pub(super) fn part(&self, range: std::ops::Range<usize>) -> Self {
        Self::new(self.scalar.part(&self.source.text, range), &self.source)
    }

    fn into_setting(
        self,
        name: CompactString,
        field: CompactString,
        object: Option<&Arc<str>>,
    ) -> Setting {
        Setting {
            name,
            value: self.scalar,
            source: self.source,
            object: object.cloned(),
            field,
        }
    }
}

/// The variables in a map of names to values, as an environment file gives one.
pub(crate) fn variables_in(map: &crate::syntax::Tree, source: &Arc<Source>) -> Vec<Variable> {
    let mut variables = Vec::new();
    for (name, value) in map.entries() {
        if let Some(value) = value.scalar() {
            variables.push((name.text.clone(), SourcedWord::new(value.clone(), source)));
        }
    }
    variables
}

/// `object` is the pod that holds the command line, if one does.
pub(crate) fn from_flags(command: &[SourcedWord], object: Option<&Arc<str>>) -> Vec<Setting> {
    let texts: Vec<&str> = command.iter().map(|word| &*word.scalar.text).collect();
    let mut settings = Vec::new();
    for flag in words::flags(&texts) {
        // Kubernetes' programs take an underscore for a dash.
        let name = if flag.name.contains('_') {
            flag.name.replace('_', "-").into()
        } else {
            flag.name.into()
        };
        let field = format_compact!("--{}", flag.name);
        let value = command[flag.word].part(flag.value);
        settings.push(value.into_setting(name, field, object));
    }
    settings
}

/// The word after the executable, as the setting `subcommand`.
pub(crate) fn subcommand(word: Option<&SourcedWord>) -> Option<Setting> {
    const NAME: &str = "subcommand";
    let word = word?;
    if word.scalar.text.starts_with('-') {
        return None;
    }
    Some(word.clone().into_setting(NAME.into(), NAME.into(), None))
}

/// Each variable becomes the setting `env.NAME`, and one with the program's prefix also the flag that it stands for.
pub(crate) fn from_variables(
    spec: &ProgramSpec,
    variables: &[Variable],
    object: Option<&Arc<str>>,
) -> Vec<Setting> {
    let mut settings = Vec::new();
    for (variable, value) in variables {
        let name = format_compact!("env.{variable}");
        settings.push(value.clone().into_setting(name, variable.clone(), object));
        if let Some(prefix) = &spec.env_prefix
            && let Some(rest) = variable.strip_prefix(prefix.as_str())
        {
            let name = rest.to_ascii_lowercase().replace('_', "-");
            if spec.env_settings.is_empty() || spec.env_settings.contains(&name) {
                let field = variable.clone();
                settings.push(value.clone().into_setting(name.into(), field, object));
            }
        }
    }
    settings
}

/// A configuration file's top-level keys. Each item of a list is a setting of its own.
pub(crate) fn from_config(document: &Document) -> Vec<Setting> {
    let mut settings = Vec::new();
    for (key, value) in document.tree.entries() {
        let name = as_flag(key.text.trim_end_matches('+'));
        let field = if value.scalar().is_some() {
            key.text.clone()
        } else {
            format_compact!("{}[]", key.text)
        };
        for scalar in value.scalars() {
            let word = SourcedWord::new(scalar.clone(), &document.source);
            settings.push(word.into_setting(name.clone(), field.clone(), document.label.as_ref()));
        }
    }
    // The one flag of the kubelet's that a link needs and that its file has further down.
    let client_ca = ["authentication", "x509", "clientCAFile"];
    if let Some(scalar) = document.tree.at(&client_ca).scalar() {
        let word = SourcedWord::new(scalar.clone(), &document.source);
        let (name, field) = ("client-ca-file".into(), "clientCAFile".into());
        settings.push(word.into_setting(name, field, document.label.as_ref()));
    }
    settings
}

/// `staticPodPath` as `static-pod-path`, and `clusterDNS` as `cluster-dns`.
fn as_flag(key: &str) -> CompactString {
    let mut flag = CompactString::default();
    let mut is_after_lower_case = false;
    for character in key.chars() {
        if character.is_ascii_uppercase() && is_after_lower_case {
            flag.push('-');
        }
        is_after_lower_case = character.is_ascii_lowercase();
        flag.push(character.to_ascii_lowercase());
    }
    flag
}

impl Program {
    /// Lays settings over the earlier ones. A name that comes again replaces its old values, unless it accumulates.
    pub(crate) fn apply(&mut self, spec: &ProgramSpec, mut layer: Vec<Setting>) {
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
    pub(crate) fn delegates(&self, spec: &ProgramSpec) -> Vec<Self> {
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
