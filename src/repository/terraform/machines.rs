//! Finds the machines that a repository's modules create, and declares each one's address where it is defined.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use compact_str::CompactString;
use hcl_edit::Span as _;
use hcl_edit::structure::{Block, Body, Structure};

use super::evaluate::{Module, Scope};
use super::functions::MOST_ITEMS;
use super::value::{Origin, Value};
use crate::address::addresses_in;
use crate::input::{absolute, base_name};
use crate::layout::{Layouts, Owner, RepositoryLayout};
use crate::repository::declarations::{ByLabel, can_be};
use crate::repository::file::{Declaration, RepositoryFile, WrittenAddress};
use crate::repository::label::{Label, NAME_KEYS, ROLE_KEYS};
use crate::repository::text_labels::key_before;
use crate::syntax::matches;

const MOST_STEPS: usize = 1_000_000;
const DEEPEST_MODULE: usize = 5;
/// What a machine's block may hold beside the machine's own settings.
const NOT_ITS_OWN: [&str; 4] = ["connection", "provisioner", "lifecycle", "description"];
/// The words of a key whose address the machine only uses.
const USED: [&str; 10] = [
    "gateway",
    "gw",
    "dns",
    "nameserver",
    "route",
    "ntp",
    "mask",
    "endpoint",
    "url",
    "vip",
];

#[derive(Default)]
struct Folder {
    /// Each parsed file, with its position.
    modules: Vec<(usize, Body)>,
    values: Vec<(usize, Body)>,
}

/// An address of a machine, before it is given to its file.
struct Found {
    address: WrittenAddress,
    origins: Vec<Origin>,
    near: Vec<CompactString>,
}

struct Search<'a> {
    files: &'a [RepositoryFile],
    folders: &'a BTreeMap<PathBuf, Folder>,
    layout: &'a RepositoryLayout,
    budget: &'a Cell<usize>,
    found: Vec<Found>,
}

pub(in crate::repository) fn declare_machines(files: &mut [RepositoryFile], layouts: &Layouts) {
    let is_own = |file: &RepositoryFile| super::is_one(&file.source) && file.file_use.may_declare();
    if !files
        .iter()
        .any(|file| is_own(file) && file.source.text.contains("resource "))
    {
        return;
    }
    let mut folders: BTreeMap<PathBuf, Folder> = BTreeMap::new();
    for (position, file) in files.iter().enumerate().filter(|(_, file)| is_own(file)) {
        if let Ok(body) = super::parse(&file.source.text) {
            let folder = folders
                .entry(absolute(Path::new("/"), Path::new(file.folder())))
                .or_default();
            let list = if file.source.local.ends_with("tfvars") {
                &mut folder.values
            } else {
                &mut folder.modules
            };
            list.push((position, body));
        }
    }
    let layout = &layouts.repository;
    let mut search = Search {
        files,
        folders: &folders,
        layout,
        budget: &Cell::new(MOST_STEPS),
        found: Vec::new(),
    };
    for path in folders.keys() {
        search.as_root(path);
    }
    let found = search.found;
    declare(files, found, layout);
}

impl<'a> Search<'a> {
    /// Runs a folder with the values that Terraform loads by itself, and again with each other file of values.
    fn as_root(&mut self, path: &Path) {
        let (mut automatic, mut others) = (Vec::new(), Vec::new());
        let constants = self.module(&[], Value::Unknown);
        for (file, body) in &self.folders[path].values {
            let values = constants.attributes(body, Scope::top(*file));
            let name = base_name(&self.files[*file].source.local);
            if name == "terraform.tfvars" || name.ends_with(".auto.tfvars") {
                automatic.extend(values);
            } else {
                others.push(values);
            }
        }
        // Files of values may lie in a folder below their module, such as `envs/`.
        let has_module = |folder: &&Path| {
            self.folders
                .get(*folder)
                .is_some_and(|folder| !folder.modules.is_empty())
        };
        let Some(root) = path.ancestors().find(has_module) else {
            return;
        };
        if others.is_empty() {
            others.push(Vec::new());
        }
        for values in others {
            let given = Value::map(automatic.iter().cloned().chain(values));
            self.run(root, given, &[], 0);
        }
    }

    fn module(&self, bodies: &'a [(usize, Body)], given: Value) -> Module<'a> {
        let mut module = Module {
            variables: Value::Unknown,
            locals: Default::default(),
            budget: self.budget,
            known_locals: Default::default(),
            depth: Cell::new(0),
        };
        let mut defaults = Vec::new();
        for (file, body) in bodies {
            for block in body.get_blocks("variable") {
                if let (Some(name), Some(default)) =
                    (block.labels.first(), block.body.get_attribute("default"))
                {
                    let value = module.value(&default.value, Scope::top(*file));
                    defaults.push((name.as_str().to_owned(), value));
                }
            }
            let locals = body
                .get_blocks("locals")
                .flat_map(|block| block.body.attributes());
            module
                .locals
                .extend(locals.map(|local| (local.key.as_str(), (*file, &local.value))));
        }
        module.variables = Value::map(
            defaults
                .into_iter()
                .chain(given.entries().unwrap_or_default()),
        );
        module
    }

    /// `near` holds the words of the blocks that have called the module.
    fn run(&mut self, path: &Path, given: Value, near: &[CompactString], depth: usize) {
        let Some(folder) = self.folders.get(path).filter(|_| depth <= DEEPEST_MODULE) else {
            return;
        };
        let module = self.module(&folder.modules, given);
        for (file, block) in folder
            .modules
            .iter()
            .flat_map(|(file, body)| body.blocks().map(move |block| (*file, block)))
        {
            let is_machine = block.has_ident("resource")
                && block.labels.first().is_some_and(|kind| {
                    self.layout
                        .machine_resources
                        .iter()
                        .any(|known| matches(known, kind.as_str()))
                });
            if !is_machine && !block.has_ident("module") {
                continue;
            }
            for names in instances(&module, block, file) {
                let scope = Scope {
                    file,
                    names: &names,
                };
                let settings = Value::map(module.attributes(&block.body, scope));
                let near = [near, &self.words_of(block, scope, &settings)].concat();
                if is_machine {
                    let name = name_of(block, scope, &settings);
                    self.take_block(&module, &block.body, scope, &name, &near);
                } else if let Some(source) = settings
                    .get("source")
                    .text()
                    .filter(|source| source.starts_with('.'))
                {
                    let called = absolute(path, Path::new(source));
                    self.run(&called, settings.clone(), &near, depth + 1);
                }
            }
        }
    }

    /// The words that may say what one instance of a block is for.
    fn words_of(&self, block: &Block, scope: Scope, settings: &Value) -> Vec<CompactString> {
        let mut words: Vec<CompactString> = Vec::new();
        words.extend(block.labels.last().map(|label| label.as_str().into()));
        let collection = block
            .body
            .get_attribute("for_each")
            .filter(|entry| entry.value.is_traversal());
        let written = collection
            .and_then(|entry| self.files[scope.file].source.text.get(entry.value.span()?));
        words.extend(written.map(CompactString::from));
        let each = scope.instance();
        words.extend(each.get("key").text().map(CompactString::from));
        for (key, value) in [settings, &each.get("value")]
            .into_iter()
            .filter_map(Value::entries)
            .flatten()
        {
            if ROLE_KEYS.contains(&key.as_str())
                || (NAME_KEYS.contains(&key.as_str()) && key != "node_name")
            {
                let values = value.values().unwrap_or(vec![value]);
                words.extend(
                    values
                        .iter()
                        .filter_map(Value::text)
                        .map(CompactString::from),
                );
            }
        }
        words
    }

    fn take_block(
        &mut self,
        module: &Module,
        body: &Body,
        scope: Scope,
        name: &str,
        near: &[CompactString],
    ) {
        for structure in body.iter() {
            match structure {
                Structure::Block(block) if is_its_own(block.ident.as_str()) => {
                    self.take_block(module, &block.body, scope, name, near)
                }
                Structure::Attribute(entry) if !entry.has_key("for_each") => {
                    let value = module.value(&entry.value, scope);
                    self.take_value(entry.key.as_str(), &value, name, near);
                }
                _ => {}
            }
        }
    }

    fn take_value(&mut self, key: &str, value: &Value, name: &str, near: &[CompactString]) {
        if !is_its_own(key) || self.budget.get() == 0 {
            return;
        }
        self.budget.set(self.budget.get() - 1);
        let is_map = matches!(value, Value::Map(_));
        for (inner_key, inner) in value.entries().unwrap_or_default() {
            let key = if is_map { &inner_key } else { key };
            self.take_value(key, &inner, name, near);
        }
        let Some((text, made_at)) = value.text().zip(value.origins().first()) else {
            return;
        };
        // A command or a file's content may name any machine.
        for mention in addresses_in(text)
            .filter(|mention| mention.port.is_none() && !text.contains(char::is_whitespace))
        {
            if key_before(text, mention.range.start).is_none_or(is_its_own)
                && let Some(mut address) = WrittenAddress::new(&mention, made_at.span)
                    .filter(|address| can_be(address, Owner::Machine))
            {
                (address.key, address.name) = (key.into(), name.into());
                self.found.push(Found {
                    address,
                    origins: value.origins().to_vec(),
                    near: near.to_vec(),
                });
            }
        }
    }
}

fn is_its_own(key: &str) -> bool {
    !NOT_ITS_OWN.contains(&key) && !USED.iter().any(|word| key.contains(word))
}

/// What `each` or `count` is for each instance of a block. Where that is not known, there is one without either.
fn instances(module: &Module, block: &Block, file: usize) -> Vec<Vec<(&'static str, Value)>> {
    let value = |key| {
        let attribute = block.body.get_attribute(key)?;
        Some(module.value(&attribute.value, Scope::top(file)))
    };
    let mut instances = Vec::new();
    if let Some(entries) = value("for_each").and_then(|each| each.entries()) {
        for (key, value) in entries {
            let each = Value::map([("key".into(), Value::plain(key)), ("value".into(), value)]);
            instances.push(vec![("each", each)]);
        }
    } else if let Some(count) = value("count").and_then(|count| count.number()) {
        for index in (0..count).take(MOST_ITEMS) {
            let count = Value::map([("index".into(), Value::plain(index))]);
            instances.push(vec![("count", count)]);
        }
    } else {
        instances.push(Vec::new());
    }
    instances
}

fn name_of(block: &Block, scope: Scope, settings: &Value) -> String {
    let instance = scope.instance();
    let given = [
        settings.get("hostname"),
        settings.get("name"),
        instance.get("key"),
    ];
    let mut names = given.iter().filter_map(Value::text);
    match names.find(|name| !name.is_empty() && !name.contains('$')) {
        Some(name) => name.to_owned(),
        None => format!(
            "{}{}",
            block.labels.last().map_or("", |label| label.as_str()),
            instance.get("index").text().unwrap_or("")
        ),
    }
}

fn declare(files: &mut [RepositoryFile], found: Vec<Found>, layout: &RepositoryLayout) {
    let by_label = ByLabel::for_text("", layout);
    let mut computed: BTreeMap<usize, Vec<WrittenAddress>> = BTreeMap::new();
    for Found {
        mut address,
        origins,
        near,
    } in found
    {
        let label = Label {
            kind: "Terraform".into(),
            keys: vec!["ip".into()],
            near,
            ..Label::default()
        };
        let role = by_label
            .declaration(&address, &label)
            .map(|declaration| declaration.owner);
        let declaration = Declaration {
            owner: role
                .filter(|owner| owner.is_node())
                .unwrap_or(Owner::Machine),
            is_certain: true,
        };
        let definition = origins.iter().find_map(|origin| {
            let span = files[origin.file].span_of(address.ip, origin.span)?;
            Some((origin.file, span))
        });
        match definition {
            Some((file, span)) => files[file].declare(span, declaration, &address.name),
            None => {
                address.declares = Some(declaration);
                computed.entry(origins[0].file).or_default().push(address);
            }
        }
    }
    for (file, addresses) in computed {
        files[file].add_computed(addresses);
    }
}
