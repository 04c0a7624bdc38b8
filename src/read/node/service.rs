//! Resolves the settings of a program on the host, as systemd and the program itself would.
//!
//! Later sources override earlier ones: configuration files, then the environment, then flags.

use std::collections::BTreeMap;
use std::mem::take;
use std::path::{Path, PathBuf};

use super::reader::{NodeReader, OpenAs};
use crate::address::is_routable;
use crate::contents::{Kind, Presence, Program, ProgramName, Setting};
use crate::input::Unread;
use crate::layout::{FileFormat, ProgramSpec, ServiceSpec};
use crate::read::settings::{self, SourcedWord};
use crate::read::systemd::Launch;
use crate::syntax::Scalar;

/// The first of these that has a unit or drop-in of some name hides the others.
const UNIT_FOLDERS: [&str; 5] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];

const ENABLED_UNITS: &str = "/etc/systemd/system/multi-user.target.wants";

impl NodeReader<'_> {
    /// The programs of the node's services. Of two layouts that find the same program, the more specific one counts.
    pub(super) fn services(&mut self) -> Vec<Program> {
        let mut programs: Vec<Program> = Vec::new();
        for service in self
            .layouts
            .clone()
            .into_iter()
            .flat_map(|layout| &layout.service)
        {
            let Some(spec) = self.reading.layouts.program(&service.program) else {
                continue;
            };
            if programs.iter().any(|known| known.name == spec.name) {
                continue;
            }
            if let Some(mut program) = self.service(service, spec) {
                self.read_own_config(&mut program, spec);
                let delegates = program.delegates(spec);
                programs.push(program);
                programs.extend(delegates);
            }
        }
        programs
    }

    /// `None` if the node shows no sign of the program.
    fn service(&mut self, service: &ServiceSpec, spec: &ProgramSpec) -> Option<Program> {
        let mut launch = Launch::default();
        let has_unit = self.read_units(service, &mut launch);
        self.read_env_files(service, &mut launch);
        let mut command = launch.words(service.flag_variables.as_deref());
        command.extend(self.read_flag_files(service));

        let mut program = Program::named(&spec.name);
        let mut environment = settings::from_variables(spec, &launch.variables, None);
        let mut as_launched = Program::named(&spec.name);
        as_launched.apply(spec, environment.clone());
        as_launched.apply(spec, settings::from_flags(&command, None));
        let mut config_files = Vec::new();
        for pattern in &service.config_files {
            let pattern = self.relocated(pattern, std::slice::from_ref(&as_launched));
            config_files.extend(self.root.expand(&pattern));
        }
        if spec.config_over_env {
            program.apply(spec, take(&mut environment));
        }
        let has_config = self.apply_config_files(&mut program, spec, &config_files);
        program.apply(spec, environment);
        program.apply(spec, settings::from_flags(&command, None));
        if launch.command.is_some() {
            program
                .settings
                .extend(settings::subcommand(command.get(1)));
        }
        self.apply_defaults(&mut program, service);
        let has_variable = launch
            .command
            .is_some_and(|line| line.scalar.text.contains('$'));
        if !has_variable && self.is_config_known(service, &as_launched, has_config) {
            self.apply_server_ranges(&mut program, service);
        }
        (has_unit || has_config || !program.settings.is_empty()).then_some(program)
    }

    fn expand_all(&self, patterns: &[String]) -> Vec<PathBuf> {
        patterns
            .iter()
            .flat_map(|pattern| self.root.expand(pattern))
            .collect()
    }

    /// Reads the unit that the node runs, and returns whether there is one.
    fn read_units(&mut self, service: &ServiceSpec, launch: &mut Launch) -> bool {
        // A package may install several units, such as a server's and an agent's, of which the enabled one runs.
        let mut enabled = None;
        if service.units.len() > 1 {
            enabled = service
                .units
                .iter()
                .find(|unit| self.root.exists(enabling_link(unit)));
        }
        let has_run = service.units.iter().find(|unit| {
            service
                .traces
                .get(*unit)
                .is_some_and(|path| self.root.exists(path))
        });
        let mut candidates = enabled.into_iter().chain(has_run).chain(&service.units);
        let has_unit = candidates.any(|unit| self.read_unit(unit, launch));
        if let Some(unit) = enabled {
            // This puts the link into a bundle, so that a scan of it picks the same unit.
            let how = OpenAs::needed(FileFormat::Presence).of_kind(Kind::EnabledUnit);
            self.open(&enabling_link(unit), how.needed_if(false));
        }
        has_unit
    }

    /// Reads a unit and then its drop-ins in name order. Returns whether any of them exists.
    fn read_unit(&mut self, name: &str, launch: &mut Launch) -> bool {
        let mut units = UNIT_FOLDERS
            .iter()
            .map(|folder| Path::new(folder).join(name));
        let unit = units.find(|path| self.root.exists(path));
        let mut drop_ins = BTreeMap::new();
        for folder in UNIT_FOLDERS {
            for path in self.root.expand(&format!("{folder}/{name}.d/*.conf")) {
                drop_ins
                    .entry(path.file_name().map(ToOwned::to_owned))
                    .or_insert(path);
            }
        }
        let mut is_found = false;
        for path in unit.into_iter().chain(drop_ins.into_values()) {
            if let Some(file) = self.open(&path, OpenAs::needed(FileFormat::Unit)) {
                is_found = true;
                for document in self.documents_of(&file) {
                    launch.read_unit(name, document);
                }
            }
        }
        is_found
    }

    fn read_env_files(&mut self, service: &ServiceSpec, launch: &mut Launch) {
        let mut paths = Vec::new();
        // Without the command, there was at most a drop-in, which does not say which files the unit itself reads.
        if launch.command.is_none() {
            paths = self.expand_all(&service.env_files);
        }
        paths.extend(self.expand_all(&launch.env_files));
        for path in paths {
            if let Some(file) = self.open(&path, OpenAs::needed(FileFormat::Env)) {
                self.assign(&file, &service.program);
                for document in self.documents_of(&file) {
                    launch
                        .variables
                        .extend(settings::variables_in(&document.tree, &file.source));
                }
            }
        }
    }

    fn read_flag_files(&mut self, service: &ServiceSpec) -> Vec<SourcedWord> {
        let mut words = Vec::new();
        for path in self.expand_all(&service.flag_files) {
            if let Some(file) = self.open(&path, OpenAs::needed(FileFormat::Flags)) {
                for document in self.documents_of(&file) {
                    words.extend(SourcedWord::all_of(document.tree.scalars(), &file.source));
                }
            }
        }
        words
    }

    /// Sets each setting that names a file, and that nothing has set, to the first of its usual paths that exists.
    fn apply_defaults(&mut self, program: &mut Program, service: &ServiceSpec) {
        for (name, usual_paths) in &service.defaults {
            if program.get(name).is_none()
                && let Some(path) = usual_paths.iter().find(|path| self.root.exists(path))
            {
                program.settings.push(Setting {
                    name: name.into(),
                    value: Scalar::unplaced(path),
                    source: self.unopened(Path::new(path), Presence::Present).source,
                    object: None,
                    field: name.into(),
                });
            }
        }
    }

    /// Whether a setting that was not found is proven to be in none of the service's configuration files.
    fn is_config_known(
        &mut self,
        service: &ServiceSpec,
        program: &Program,
        has_config: bool,
    ) -> bool {
        let Some(usual) = service
            .config_files
            .first()
            .filter(|_| !service.server_ranges.is_empty())
        else {
            return false;
        };
        let first = self.relocated(usual, std::slice::from_ref(program));
        let info = &self.machine.info;
        let unread = info.unread.iter().map(|file| &file.path);
        // Its drop-ins are in a folder whose name starts as that file's does.
        if !self.unread.is_empty()
            || info
                .withheld
                .iter()
                .chain(unread)
                .any(|path| path.starts_with(&first))
        {
            return false;
        }
        if has_config {
            return true;
        }
        let path = Path::new(&first);
        let has_folder = path.parent().is_some_and(|folder| self.root.exists(folder));
        let presence = self.presence(path, || has_folder);
        // A bundle then proves the same.
        self.unopened(path, presence);
        presence == Presence::Absent
    }

    /// A default range is compared with the nodes' networks and the other servers' ranges as a written one is.
    fn apply_server_ranges(&self, program: &mut Program, service: &ServiceSpec) {
        let mut addresses = self.machine.interfaces.iter().flatten();
        let is_on_ipv4 = match program.hosts("node-ip").first() {
            Some(first) => first.ip().is_some_and(|ip| ip.is_ipv4()),
            None => addresses.any(|own| own.ip.is_ipv4() && is_routable(own.ip)),
        };
        let subcommand = program.get("subcommand").cloned();
        let Some(server) = subcommand.filter(|word| word.value.text == "server" && is_on_ipv4)
        else {
            return;
        };
        for (name, range) in &service.server_ranges {
            if program.get(name).is_none() {
                program.settings.push(Setting {
                    name: name.into(),
                    value: Scalar::unplaced(range),
                    field: format!("the default {name}").into(),
                    ..server.clone()
                });
            }
        }
    }

    /// Puts the configuration that a program's own setting names underneath its other settings.
    pub(super) fn read_own_config(&mut self, program: &mut Program, spec: &ProgramSpec) {
        let mut paths = Vec::from_iter(self.named_path(program, spec.config.as_deref()));
        if let Some(folder) = self.named_path(program, spec.config_folder.as_deref()) {
            paths.extend(self.root.expand(&format!("{}/*.conf", folder.display())));
        }
        let mut configured = Program::named(&program.name);
        if !self.apply_config_files(&mut configured, spec, &paths) {
            return;
        }
        if !spec.config_only {
            configured.apply(spec, take(&mut program.settings));
        }
        program.settings = configured.settings;
    }

    fn named_path(&self, program: &Program, setting: Option<&str>) -> Option<PathBuf> {
        let written = program.text(setting?);
        written
            .starts_with(['/', '$'])
            .then(|| self.path_on_node(program, written))
    }

    /// Returns whether any of the files exists.
    fn apply_config_files(
        &mut self,
        program: &mut Program,
        spec: &ProgramSpec,
        paths: &[PathBuf],
    ) -> bool {
        let mut is_found = false;
        for path in paths {
            let how = OpenAs::needed(FileFormat::Yaml).of_kind(Kind::Settings);
            let Some(file) = self.open(path, how) else {
                continue;
            };
            is_found = true;
            self.assign(&file, &spec.name);
            // Other programs take an empty file for no settings, but the kubelet refuses to start.
            let is_empty = file.is_new && !file.has_failed && file.source.text.trim().is_empty();
            if is_empty && program.name == ProgramName::Kubelet {
                let unread = Unread::malformed(&*file.source.path, "it is empty");
                self.unread.push(unread);
            }
            for document in self.documents_of(&file) {
                program.apply(spec, settings::from_config(document));
            }
        }
        is_found
    }
}

fn enabling_link(unit: &str) -> PathBuf {
    Path::new(ENABLED_UNITS).join(unit)
}
