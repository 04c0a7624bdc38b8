//! Resolves the settings of a program on the host, as systemd and the program itself would.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use compact_str::CompactString;

use super::program::{Word, config_settings, flag_settings, subcommand, variable_settings};
use super::reader::NodeReader;
use super::spec::{Format, ProgramSpec, ServiceSpec};
use super::{Document, Program, ProgramName, Setting};
use crate::input::Unread;
use crate::syntax::{Scalar, matches, unit, words};

/// The first of these that has a unit or drop-in of some name hides the others.
const UNIT_FOLDERS: [&str; 5] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];

const ENABLED_UNITS: &str = "/etc/systemd/system/multi-user.target.wants";

#[derive(Default)]
struct Launch {
    variables: Vec<(CompactString, Word)>,
    env_files: Vec<String>,
    command: Option<Word>,
}

impl NodeReader<'_> {
    /// `None` if the node shows no sign of the program.
    pub(super) fn service(&mut self, service: &ServiceSpec, spec: &ProgramSpec) -> Option<Program> {
        let mut launch = Launch::default();
        // A package may install several units, of which the node runs the one that is enabled.
        let link = |unit: &String| Path::new(ENABLED_UNITS).join(unit);
        let enabled = service
            .units
            .iter()
            .find(|unit| service.units.len() > 1 && self.root.exists(link(unit)));
        let has_unit = enabled
            .into_iter()
            .chain(&service.units)
            .any(|unit| self.unit(unit, &mut launch));
        if let Some(unit) = enabled {
            self.open(&link(unit), Format::Presence, "EnabledUnit", false);
        }
        // A drop-in alone does not say which files the unit reads.
        let fallback = if launch.command.is_some() {
            &[][..]
        } else {
            &service.env_files
        };
        for pattern in fallback
            .iter()
            .chain(&std::mem::take(&mut launch.env_files))
        {
            for path in self.root.expand(pattern) {
                self.environment(&path, &service.program, &mut launch);
            }
        }
        let mut command = launch.words(service.flag_variables.as_deref());
        for path in service
            .flag_files
            .iter()
            .flat_map(|pattern| self.root.expand(pattern))
            .collect::<Vec<_>>()
        {
            let Some(file) = self.open(&path, Format::Flags, "", true) else {
                continue;
            };
            let scalars = self.contents.documents[file.documents]
                .iter()
                .flat_map(|document| document.tree.scalars());
            command.extend(scalars.map(|scalar| Word {
                scalar: scalar.clone(),
                source: file.source.clone(),
            }));
        }

        let mut program = Program::named(&spec.name);
        let mut has_config = false;
        let mut variables = variable_settings(spec, &launch.variables, None);
        if spec.config_over_env {
            program.apply(spec, std::mem::take(&mut variables));
        }
        for path in service
            .config_files
            .iter()
            .flat_map(|pattern| self.root.expand(pattern))
            .collect::<Vec<_>>()
        {
            has_config |= self.configure(&mut program, spec, &path);
        }
        program.apply(spec, variables);
        program.apply(spec, flag_settings(&command, None));
        program.settings.extend(subcommand(
            command.get(1).filter(|_| launch.command.is_some()),
        ));
        for (name, candidates) in &service.defaults {
            if program.get(name).is_none()
                && let Some(path) = candidates.iter().find(|path| self.root.exists(path))
            {
                let source = self.missing(Path::new(path), super::Presence::Present);
                let (name, value) = (CompactString::from(name), Scalar::unplaced(path));
                program.settings.push(Setting {
                    name: name.clone(),
                    value,
                    source,
                    object: None,
                    field: name,
                });
            }
        }
        (has_unit || has_config || !program.settings.is_empty()).then_some(program)
    }

    /// Puts the configuration that a program's own setting names underneath its other settings.
    pub(super) fn read_own_config(&mut self, program: &mut Program, spec: &ProgramSpec) {
        let named = |setting: &Option<String>| {
            let path = program.text(setting.as_ref()?);
            path.starts_with(['/', '$'])
                .then(|| program.host_path(&self.substitute(path)))
        };
        let mut paths: Vec<PathBuf> = named(&spec.config).map(PathBuf::from).into_iter().collect();
        paths.extend(
            named(&spec.config_folder)
                .iter()
                .flat_map(|folder| self.root.expand(&format!("{folder}/*.conf"))),
        );
        let mut configured = Program::named(&program.name);
        if paths
            .iter()
            .filter(|path| self.configure(&mut configured, spec, path))
            .count()
            > 0
        {
            if !spec.config_only {
                configured.apply(spec, std::mem::take(&mut program.settings));
            }
            program.settings = configured.settings;
        }
    }

    fn configure(&mut self, program: &mut Program, spec: &ProgramSpec, path: &Path) -> bool {
        let Some(file) = self.open(path, Format::Yaml, "Settings", true) else {
            return false;
        };
        self.assign(&file, &spec.name);
        if file.is_new
            && file.source.text.trim().is_empty()
            && program.name == ProgramName::Kubelet
            && self
                .unread
                .last()
                .is_none_or(|last| last.path != file.source.path)
        {
            self.unread
                .push(Unread::new(&*file.source.path, "it is empty", true));
        }
        self.contents.documents[file.documents]
            .iter()
            .for_each(|document| program.apply(spec, config_settings(document)));
        true
    }

    fn unit(&mut self, name: &str, launch: &mut Launch) -> bool {
        let main = UNIT_FOLDERS
            .iter()
            .map(|folder| Path::new(folder).join(name))
            .find(|path| self.root.exists(path));
        let mut drop_ins = BTreeMap::new();
        for path in UNIT_FOLDERS
            .iter()
            .rev()
            .flat_map(|folder| self.root.expand(&format!("{folder}/{name}.d/*.conf")))
        {
            drop_ins.insert(path.file_name().map(ToOwned::to_owned), path);
        }
        let mut found = false;
        for path in main.into_iter().chain(drop_ins.into_values()) {
            let Some(file) = self.open(&path, Format::Unit, "", true) else {
                continue;
            };
            found = true;
            self.contents.documents[file.documents]
                .iter()
                .for_each(|document| launch.read_unit(name, document));
        }
        found
    }

    fn environment(&mut self, path: &Path, program: &str, launch: &mut Launch) {
        let Some(file) = self.open(path, Format::Env, "", true) else {
            return;
        };
        self.assign(&file, program);
        for (name, value) in self.contents.documents[file.documents]
            .iter()
            .flat_map(|document| document.tree.entries())
        {
            let word = value.scalar().map(|scalar| Word {
                scalar: scalar.clone(),
                source: file.source.clone(),
            });
            launch
                .variables
                .extend(word.map(|word| (name.text.clone(), word)));
        }
    }
}

/// The program that a unit starts, as far as that one file shows.
pub(super) fn from_unit(unit: &Document, spec: &ProgramSpec) -> Program {
    let (mut launch, mut program) = (Launch::default(), Program::named(&spec.name));
    launch.read_unit(unit.source.file_name(), unit);
    let command = launch.words(None);
    program.apply(spec, variable_settings(spec, &launch.variables, None));
    program.apply(spec, flag_settings(&command, None));
    program.settings.extend(subcommand(command.get(1)));
    program
}

impl Launch {
    fn read_unit(&mut self, name: &str, document: &Document) {
        let word = |scalar: Scalar| Word {
            scalar,
            source: document.source.clone(),
        };
        let text = &document.source.text;
        for assignments in unit::values(&document.tree, "Service", "Environment") {
            if assignments.text.is_empty() {
                self.variables.clear();
            }
            for pair in words::split(text, assignments) {
                let Some((name, _)) = pair.text.split_once('=') else {
                    continue;
                };
                self.variables.push((
                    name.into(),
                    word(pair.part(text, name.len() + 1..pair.text.len())),
                ));
            }
        }
        for file in unit::values(&document.tree, "Service", "EnvironmentFile") {
            match file.text.trim_start_matches('-').trim_matches('"') {
                "" => self.env_files.clear(),
                path => self.env_files.push(
                    path.replace("%N", name.trim_end_matches(".service"))
                        .replace("%n", name),
                ),
            }
        }
        if let Some(command) = unit::values(&document.tree, "Service", "ExecStart").last() {
            self.command =
                Some(word(command.clone())).filter(|command| !command.scalar.text.is_empty());
        }
    }

    /// The command's words with its variables expanded; without a command, those of the variables that hold flags.
    fn words(&self, flag_variables: Option<&str>) -> Vec<Word> {
        let split = |word: &Word| -> Vec<Word> {
            let scalars = words::split(&word.source.text, &word.scalar);
            scalars
                .into_iter()
                .map(|scalar| Word {
                    scalar,
                    source: word.source.clone(),
                })
                .collect()
        };
        let mut values: foldhash::HashMap<&str, &Word> = self
            .variables
            .iter()
            .map(|(name, word)| (&**name, word))
            .collect();
        let Some(command) = &self.command else {
            let mut names: Vec<&str> = self.variables.iter().map(|(name, _)| &**name).collect();
            names.retain(|name| flag_variables.is_some_and(|pattern| matches(pattern, name)));
            // Stock units put the user's own flags last.
            names.sort_by_key(|name| name.contains("EXTRA"));
            return names
                .into_iter()
                .filter_map(|name| values.remove(name))
                .flat_map(split)
                .collect();
        };
        let mut expanded = Vec::new();
        for word in split(command) {
            let (before, variable) = word.scalar.text.split_once('$').unwrap_or_default();
            // A variable is expanded once, which is all that a real unit needs and bounds the work.
            let mut value = || values.remove(variable.trim_matches(['{', '}']));
            if before.is_empty() && !variable.is_empty() {
                expanded.extend(value().into_iter().flat_map(split));
            } else if let Some(value) = before.strip_suffix('=').and_then(|_| value()) {
                let flag = word.scalar.part(&word.source.text, 0..before.len() - 1);
                expanded.extend([
                    Word {
                        scalar: flag,
                        source: word.source.clone(),
                    },
                    value.clone(),
                ]);
            } else {
                expanded.push(word);
            }
        }
        expanded
    }
}
