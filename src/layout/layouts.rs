//! All the layouts in use, checked and compiled.
//!
//! A layout has two halves. Its files and services are read only on a node where it is detected, and stay in its
//! [`Layout`]. The rest holds for every input, since an export does not say where it came from, and is pooled here.

use std::mem::take;
use std::sync::Arc;

use super::conventions::Conventions;
use super::link_spec::{LinkLayout, ServerLayout};
use super::repository::RepositoryLayout;
use super::spec::{Fact, FileFormat, FileSpec, LayoutSpec, ProgramSpec, ResourceSpec, ShapeSpec};
use super::validate::{self, LayoutError};
use crate::contents::Kind;
use crate::input::{DumpSpec, FolderCopy, Landmarks, Root};
use crate::select::{Selector, SelectorSpec, has_wildcard};

/// The half of a layout that applies where it is detected.
#[derive(Debug)]
pub(crate) struct Layout {
    spec: LayoutSpec,
    pub(crate) essential_settings: Vec<Selector>,
}

impl std::ops::Deref for Layout {
    type Target = LayoutSpec;

    fn deref(&self) -> &LayoutSpec {
        &self.spec
    }
}

#[derive(Debug, Default)]
pub(crate) struct Layouts {
    pub(crate) all: Vec<Layout>,
    pub(crate) programs: Vec<ProgramSpec>,
    pub(crate) shapes: Vec<ShapeSpec>,
    pub(super) resources: Vec<ResourceSpec>,
    copies: Vec<FolderCopy>,
    dumps: Vec<DumpSpec>,
    /// Each program's name, with a loose file that configures it.
    pub(crate) configurations: Vec<(String, Selector)>,
    /// The files that users' rules name. They are read on every node, after all that layouts name.
    pub(crate) rule_files: Vec<FileSpec>,
    pub(crate) managed: Vec<Selector>,
    pub(crate) keep: Vec<Selector>,
    pub(super) wanted: Vec<Selector>,
    pub(crate) nested: Vec<Selector>,
    pub(crate) collected: Vec<Selector>,
    pub(crate) repository: RepositoryLayout,
    pub(crate) quiet: Vec<Selector>,
    pub(crate) facts: Vec<(Fact, Selector)>,
    pub(crate) servers: Vec<ServerLayout>,
    /// Each with the name of its layout.
    pub(crate) links: Vec<(String, LinkLayout)>,
    pub(crate) conventions: Arc<Conventions>,
}

impl Layouts {
    /// An error comes with the position of its layout.
    pub(crate) fn compile(specs: Vec<LayoutSpec>) -> Result<Self, (usize, LayoutError)> {
        let names: Vec<String> = specs.iter().map(|spec| spec.name.clone()).collect();
        let mut layouts = Self::default();
        for (position, spec) in specs.into_iter().enumerate() {
            validate::check(&spec, &names)
                .and_then(|()| layouts.add(spec))
                .map_err(|error| (position, error))?;
        }
        // A service needs no `[[program]]` if its program takes settings in the usual way.
        let services = layouts.all.iter().flat_map(|layout| &layout.service);
        let programs: Vec<String> = services.map(|service| service.program.clone()).collect();
        for name in programs {
            layouts.know_program(&name);
        }
        Ok(layouts)
    }

    fn add(&mut self, mut spec: LayoutSpec) -> Result<(), LayoutError> {
        if self.named(&spec.name).is_some() {
            let reason = format!("another layout has the name `{}`", spec.name);
            return Err(LayoutError::new("name", reason));
        }
        self.managed.extend(compile(&mut spec.managed, "managed")?);
        self.keep.extend(compile(&mut spec.keep, "keep")?);
        self.wanted.extend(compile(&mut spec.wanted, "wanted")?);
        self.nested.extend(compile(&mut spec.nested, "nested")?);
        self.collected
            .extend(compile(&mut spec.collect, "collect")?);
        self.quiet.extend(compile(&mut spec.quiet, "quiet")?);
        for (position, mut fact) in take(&mut spec.fact).into_iter().enumerate() {
            let vetoes = compile(&mut fact.unless, &format!("fact.{position}.unless"))?;
            for selector in compile(&mut fact.from, &format!("fact.{position}.from"))? {
                self.facts.push((fact.is, selector.vetoed_by(&vetoes)));
            }
        }
        for (position, program) in take(&mut spec.program).into_iter().enumerate() {
            self.add_program(program, &format!("program.{position}"))?;
        }
        for (position, server) in take(&mut spec.server).into_iter().enumerate() {
            self.servers
                .push(server.compile(&format!("server.{position}"))?);
        }
        for (position, link) in take(&mut spec.link).into_iter().enumerate() {
            let link = link.compile(&format!("link.{position}"))?;
            self.links.push((spec.name.clone(), link));
        }
        self.repository.add(take(&mut spec.repository))?;
        self.shapes.append(&mut spec.shape);
        self.resources.append(&mut spec.resource);
        self.copies.append(&mut spec.copy);
        self.dumps.append(&mut spec.dump);
        Arc::make_mut(&mut self.conventions).take_from(&mut spec);
        self.all.push(Layout {
            essential_settings: compile(&mut spec.essential, "essential")?,
            spec,
        });
        Ok(())
    }

    fn add_program(&mut self, mut program: ProgramSpec, key: &str) -> Result<(), LayoutError> {
        if self.program(&program.name).is_some() {
            let reason = format!(
                "the program `{}` is described already; a `[[service]]` can use it as it is",
                program.name
            );
            return Err(LayoutError::new(format!("{key}.name"), reason));
        }
        for selector in compile(&mut program.configured_by, &format!("{key}.configured_by"))? {
            self.configurations.push((program.name.clone(), selector));
        }
        self.programs.push(program);
        Ok(())
    }

    /// Makes sure that what a user's rule selects is read. Built-in rules have layouts that see to that.
    pub(crate) fn provide_for(&mut self, selector: &Selector) {
        for name in selector.programs() {
            self.know_program(name);
        }
        let paths = selector.files_to_read();
        for path in &paths {
            self.rule_files.push(FileSpec {
                path: (*path).into(),
                reader: reader_for(selector),
                // A wildcard may well match a file that is not configuration.
                optional: has_wildcard(path),
                ..FileSpec::default()
            });
        }
        // A condition may look at a part of an object that holds no address, and a node's file may hold only names.
        if selector.has_conditions() || !paths.is_empty() {
            self.keep.push(selector.clone());
        }
    }

    /// Lets services and containers be recognised as a program that no layout describes.
    fn know_program(&mut self, name: &str) {
        if self.program(name).is_none() {
            self.programs.push(ProgramSpec {
                name: name.into(),
                ..ProgramSpec::default()
            });
        }
    }

    /// What a node's files look like, for the walk through the input.
    pub(crate) fn landmarks(&self) -> Landmarks<'_> {
        let detected_by = self.all.iter().flat_map(|layout| &layout.detect);
        Landmarks {
            root_paths: detected_by.map(String::as_str).collect(),
            copies: self.copies.iter().collect(),
            dumps: &self.dumps,
            skipped: &self.repository.skipped,
            signs_of_running: &self.repository.node_signs,
        }
    }

    /// The layouts that apply on a node: its distribution, what that is built on, single programs, and last those
    /// that apply everywhere.
    pub(crate) fn applying_to(&self, root: &Root) -> Vec<&Layout> {
        let is_detected = |layout: &&Layout| layout.detect.iter().any(|path| root.exists(path));
        let mut applying: Vec<&Layout> = self.all.iter().filter(is_detected).collect();
        let mut bases: Vec<&Layout> = Vec::new();
        for layout in &applying {
            for base in self.bases_of(layout) {
                bases.retain(|known| known.name != base.name);
                bases.push(base);
            }
        }
        applying.retain(|layout| bases.iter().all(|base| base.name != layout.name));
        applying.extend(bases.iter().filter(|base| !base.detect.is_empty()));
        applying.extend(self.all.iter().filter(|layout| layout.detect.is_empty()));

        let replaced: Vec<&String> = applying
            .iter()
            .flat_map(|layout| &layout.replaces)
            .collect();
        applying.retain(|layout| !replaced.contains(&&layout.name));
        applying.sort_by_key(|layout| (layout.detect.is_empty(), layout.component));
        applying
    }

    /// The layout that it extends, then the one that this extends, and so on.
    fn bases_of<'a>(&'a self, layout: &'a Layout) -> Vec<&'a Layout> {
        let mut bases: Vec<&Layout> = Vec::new();
        let mut next = layout.extends.as_deref();
        while let Some(base) = next.and_then(|name| self.named(name)) {
            let is_circle = bases.iter().any(|known| known.name == base.name);
            if is_circle {
                break;
            }
            bases.push(base);
            next = base.extends.as_deref();
        }
        bases
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Layout> {
        self.all.iter().find(|layout| layout.name == name)
    }

    /// The selectors by which the layouts themselves read values.
    pub(crate) fn selectors(&self) -> impl Iterator<Item = &Selector> {
        let facts = self.facts.iter().map(|(_, selector)| selector);
        let vetoes = facts.clone().flat_map(Selector::vetoes);
        let essential = self
            .all
            .iter()
            .flat_map(|layout| &layout.essential_settings);
        let configurations = self.configurations.iter().map(|(_, selector)| selector);
        facts
            .chain(vetoes)
            .chain(essential)
            .chain(configurations)
            .chain(&self.wanted)
            .chain(self.servers.iter().flat_map(ServerLayout::selectors))
            .chain(self.links.iter().flat_map(|(_, link)| link.selectors()))
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &FileSpec> {
        self.all.iter().flat_map(|layout| &layout.file)
    }

    pub(crate) fn program(&self, name: &str) -> Option<&ProgramSpec> {
        self.programs.iter().find(|program| {
            program.name == name || program.aliases.iter().any(|alias| alias == name)
        })
    }
}

pub(super) fn compile(
    specs: &mut Vec<SelectorSpec>,
    key: &str,
) -> Result<Vec<Selector>, LayoutError> {
    Selector::compile_all(take(specs))
        .map_err(|(position, error)| LayoutError::new(format!("{key}.{position}"), error))
}

/// A rule says how its file is to be read by naming the kind that a reader gives, as in `kind = "Environment"`.
fn reader_for(selector: &Selector) -> FileFormat {
    let readers = [
        (Kind::Text, FileFormat::Text),
        (Kind::Environment, FileFormat::Env),
        (Kind::Unit, FileFormat::Unit),
        (Kind::Flags, FileFormat::Flags),
        (Kind::Hosts, FileFormat::Hosts),
        (Kind::Blocks, FileFormat::Blocks),
    ];
    for (kind, reader) in readers {
        if selector.kinds().is_some_and(|kinds| kinds == [kind.name()]) {
            return reader;
        }
    }
    FileFormat::Auto
}
