//! The format of `rules/layouts/*.toml`.

use std::collections::BTreeMap;
use std::sync::Arc;

use fast_glob::glob_match;
use serde::Deserialize;

use super::{OneOrMany, Selector, SelectorSpec};
use crate::syntax::{Tree, matches};

/// Where one distribution, add-on or operating system keeps things.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Layout {
    pub(crate) name: String,
    /// Its files are read on a node that has any of these paths; with none, on every node.
    pub(super) detect: Vec<String>,
    /// Layouts whose files, services and ranges do not apply where this one does.
    pub(super) replaces: Vec<String>,
    /// The layout that this one is a variety of. It need not be detected itself.
    pub(super) extends: Option<String>,
    /// It is one program's, so it names a node only when no distribution does.
    pub(super) component: bool,
    /// The folder of static pods, unless the kubelet names another.
    pub(super) manifests: Option<String>,
    /// Copies that nothing reads.
    pub(super) inert: Vec<String>,
    /// Values of `${NAME}` in its flags.
    pub(super) variables: BTreeMap<String, String>,
    /// The service and pod ranges to assume when the cluster's configuration names none.
    pub(crate) default_ranges: Vec<String>,
    pub(super) boot_repair: Option<BootRepairSpec>,
    pub(super) generated: Vec<Generated>,
    /// A node on which none of these finds anything was read without the settings that decide how it starts.
    essential: Vec<SelectorSpec>,
    #[serde(skip)]
    pub(super) essential_settings: Vec<Selector>,
    pub(super) file: Vec<FileSpec>,
    pub(super) service: Vec<ServiceSpec>,
    // The rest applies to every input, whether the layout was detected or not.
    program: Vec<ProgramSpec>,
    fact: Vec<FactSpec>,
    /// What Kubernetes rewrites. It is dropped as an object is read; with no path, the whole object.
    managed: Vec<SelectorSpec>,
    /// Objects that are kept whole. Of others only the parts that hold an address are.
    keep: Vec<SelectorSpec>,
    /// Strings that must parse as YAML.
    nested: Vec<SelectorSpec>,
    /// Addresses that are not worth a note when no rule matches them.
    quiet: Vec<SelectorSpec>,
    shape: Vec<ShapeSpec>,
    /// Patterns of the network interfaces that it makes for containers. Their addresses are not the node's.
    internal_interfaces: Vec<String>,
    /// The ports on which its nodes reach a control plane. A proxy's route to one of these leads to the API.
    api_ports: Vec<u16>,
    /// Patterns of what it adds to a node's name, in the name of the Node or of its etcd member.
    name_suffixes: Vec<String>,
    /// The labels with which it marks a control plane's Node.
    control_plane_labels: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Format {
    /// Recognised by content; searched as text if nothing fits.
    #[default]
    Auto,
    Yaml,
    /// YAML that must name a server.
    Kubeconfig,
    Text,
    Env,
    Unit,
    /// Command-line words.
    Flags,
    Hosts,
    Nginx,
    Haproxy,
    /// Keywords and braces, as keepalived reads them.
    Blocks,
    Certificate,
    /// The certificate authority that identifies the cluster.
    #[serde(alias = "authority")]
    Ca,
    PublicKeys,
    Etcd,
    /// Only whether it exists.
    Presence,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct FileSpec {
    pub(super) path: OneOrMany,
    pub(super) reader: Format,
    /// The kind that rules know it by, if it has none of its own.
    pub(super) kind: Option<String>,
    /// The program that uses it, and for a certificate the setting that would name it.
    pub(super) program: Option<String>,
    pub(super) setting: Option<String>,
    /// No verdict rests on it, so failing to read it is no exit 2.
    pub(super) optional: bool,
    /// Its absence is worth recording.
    pub(super) expected: bool,
    /// It is never opened. Its absence is recorded, and only a full listing proves that, as copies leave keys out.
    pub(super) secret: bool,
    /// A loose file of the same name is read the same way.
    pub(super) loose: bool,
    /// A bundle gets only the lines that hold this word, in any case. It is for files that are mostly about other things.
    pub(super) collect_lines: Option<String>,
}

/// A program that runs on the host, and where its settings come from. Later sources override earlier ones:
/// configuration files, the environment, then flags.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ServiceSpec {
    pub(super) program: String,
    pub(super) units: Vec<String>,
    /// Read when no unit says which to read.
    pub(super) env_files: Vec<String>,
    /// The variables that hold flags, when no unit says which.
    pub(super) flag_variables: Option<String>,
    pub(super) flag_files: Vec<String>,
    /// YAML whose top-level keys are settings, in order; `key+` appends.
    pub(super) config_files: Vec<String>,
    /// For a setting that names a file, the paths to try when it is not set.
    pub(super) defaults: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ProgramSpec {
    pub(super) name: String,
    /// Other names of its executable, image or container.
    pub(super) aliases: Vec<String>,
    /// Applications run it too, so among pods it counts only in a static one.
    pub(super) static_only: bool,
    /// `ETCD_` makes `ETCD_DATA_DIR` the setting `data-dir`.
    pub(super) env_prefix: Option<String>,
    /// Settings whose values add up when repeated. Of others the last wins.
    pub(super) accumulate: Vec<String>,
    /// The setting that names its YAML configuration, and the one that names a folder of `*.conf` on top of it.
    pub(super) config: Option<String>,
    pub(super) config_folder: Option<String>,
    /// With a configuration file it ignores flags and the environment.
    pub(super) config_only: bool,
    /// Settings that carry `name=value` flags for another program.
    pub(super) delegates: BTreeMap<String, String>,
    pub(super) reads: Vec<ReferenceSpec>,
    /// Other names of its settings, each with the name that rules use.
    pub(super) synonyms: BTreeMap<String, String>,
    /// Its configuration files override its environment.
    pub(super) config_over_env: bool,
    /// Loose files that configure it, and so stand for a node.
    configured_by: Vec<SelectorSpec>,
    pub(super) node_annotations: Option<AnnotationsSpec>,
}

/// The annotations in which a program records its arguments and its environment, each as JSON.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AnnotationsSpec {
    pub(super) command: String,
    pub(super) environment: String,
}

/// Files that a distribution writes from its own configuration, so that an edit there does not last.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Generated {
    pub(crate) paths: Vec<String>,
    /// It writes them at each start, so what they hold now stops nothing.
    #[serde(default)]
    pub(crate) at_start: bool,
    /// Takes the place of a rule's fix for a stale value.
    pub(crate) fix: String,
}

/// A file that a program's setting names.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ReferenceSpec {
    pub(super) setting: String,
    pub(super) reader: Format,
    pub(super) default: Option<String>,
    /// The file's path below the folder that the setting names.
    pub(super) below: Option<String>,
}

/// A script that puts the node's new address into some files at each boot.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BootRepairSpec {
    pub(super) script: String,
    /// The shell array in it that lists the files.
    pub(super) list: String,
    /// The files that the newest script lists, for a copy that lacks the script.
    pub(super) assumed: Vec<String>,
    /// The certificate that it reissues, and the file that it needs for that.
    pub(super) reissues: String,
    pub(super) needs: String,
}

/// What a value says about the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Fact {
    /// The node had this address when the value was written: something binds it.
    OwnAddress,
    /// The node tells others to reach it here, which may be through NAT.
    Advertised,
    /// The address that a boot repair will replace.
    LastAddress,
    NodeName,
    /// Any value: the node runs an API server.
    ControlPlane,
    /// The configured address or name of the cluster's API.
    Endpoint,
    VirtualIp,
    ServiceRange,
    PodRange,
    /// An API server had this address when the list was written; a balancer's never gets into it.
    ServerAddress,
    /// A member of the cluster's datastore is here.
    Peer,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct FactSpec {
    is: Fact,
    from: Vec<SelectorSpec>,
    /// It does not hold on a node where one of these finds something.
    #[serde(default)]
    unless: Vec<SelectorSpec>,
}

/// Gives a kind to YAML that has none, by keys that it has.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ShapeSpec {
    pub(super) kind: String,
    /// Dotted paths, all of which must be there.
    #[serde(default)]
    keys: Vec<String>,
    /// Dotted paths, one of which must be there.
    #[serde(default)]
    any: Vec<String>,
    /// Top-level keys, each with a pattern that its value must match.
    #[serde(default, rename = "where")]
    values: BTreeMap<String, String>,
}

impl ShapeSpec {
    /// In a path, `[]` stands for a list's first item.
    pub(super) fn fits(&self, tree: &Tree) -> bool {
        let has = |keys: &String| {
            let found = keys
                .split('.')
                .fold(tree, |tree, key| match tree.items().first() {
                    Some(first) if key == "[]" => first,
                    _ => tree.get(key),
                });
            !found.is_null()
        };
        self.values
            .iter()
            .all(|(key, pattern)| matches(pattern, tree.get(key).text()))
            && self.keys.iter().all(has)
            && (self.any.is_empty() || self.any.iter().any(has))
    }
}

/// What the layouts together say about names and ports. It holds for every input.
#[derive(Clone, Debug, Default)]
pub(crate) struct Conventions {
    internal_interfaces: Vec<String>,
    api_ports: Vec<u16>,
    name_suffixes: Vec<String>,
    control_plane_labels: Vec<String>,
}

impl Conventions {
    pub(crate) fn is_internal_interface(&self, name: &str) -> bool {
        self.internal_interfaces
            .iter()
            .any(|pattern| glob_match(pattern, name))
    }

    pub(crate) fn is_api_port(&self, port: u16) -> bool {
        self.api_ports.contains(&port)
    }

    pub(crate) fn is_control_plane_label(&self, label: &str) -> bool {
        self.control_plane_labels.iter().any(|known| known == label)
    }

    /// `cp1` for `cp1-5f3a09bc`, if some distribution adds such an ending to a node's name.
    pub(crate) fn without_suffix<'a>(&self, name: &'a str) -> Option<&'a str> {
        let (stem, ending) = name.split_at(name.rfind('-')?);
        let is_added = self
            .name_suffixes
            .iter()
            .any(|pattern| glob_match(pattern, ending));
        is_added.then_some(stem)
    }
}

/// Every layout, ready for use.
#[derive(Debug, Default)]
pub(crate) struct Layouts {
    pub(super) all: Vec<Layout>,
    pub(super) programs: Vec<ProgramSpec>,
    pub(super) shapes: Vec<ShapeSpec>,
    /// Each program's name, with a loose file that configures it.
    pub(super) configurations: Vec<(String, Selector)>,
    pub(super) managed: Vec<Selector>,
    pub(super) keep: Vec<Selector>,
    pub(super) nested: Vec<Selector>,
    pub(crate) quiet: Vec<Selector>,
    pub(crate) facts: Vec<(Fact, Selector)>,
    pub(crate) conventions: Arc<Conventions>,
}

impl Layouts {
    pub(crate) fn add(&mut self, mut layout: Layout) -> Result<(), String> {
        let compile = |specs: &mut Vec<SelectorSpec>| {
            Selector::compile_all(std::mem::take(specs)).map_err(|(_, reason)| reason)
        };
        self.managed.extend(compile(&mut layout.managed)?);
        self.keep.extend(compile(&mut layout.keep)?);
        self.nested.extend(compile(&mut layout.nested)?);
        self.quiet.extend(compile(&mut layout.quiet)?);
        for mut fact in std::mem::take(&mut layout.fact) {
            let vetoes = compile(&mut fact.unless)?;
            self.facts.extend(
                compile(&mut fact.from)?
                    .into_iter()
                    .map(|selector| (fact.is, selector.vetoed_by(&vetoes))),
            );
        }
        for program in &mut layout.program {
            let files = compile(&mut program.configured_by)?;
            self.configurations.extend(
                files
                    .into_iter()
                    .map(|selector| (program.name.clone(), selector)),
            );
        }
        layout.essential_settings = compile(&mut layout.essential)?;
        self.programs.extend(std::mem::take(&mut layout.program));
        self.shapes.append(&mut layout.shape);
        let conventions = Arc::make_mut(&mut self.conventions);
        conventions
            .internal_interfaces
            .append(&mut layout.internal_interfaces);
        conventions.api_ports.append(&mut layout.api_ports);
        conventions.name_suffixes.append(&mut layout.name_suffixes);
        conventions
            .control_plane_labels
            .append(&mut layout.control_plane_labels);
        self.all.push(layout);
        Ok(())
    }

    /// Keeps whole the objects in which a rule looks for something other than an address.
    pub(crate) fn keep_whole(&mut self, selector: Selector) {
        self.keep.push(selector);
    }

    /// Lets containers be recognised as a program that only a user's rule knows.
    pub(crate) fn know_program(&mut self, name: &str) {
        if self.program(name).is_none() {
            self.programs.push(ProgramSpec {
                name: name.into(),
                ..ProgramSpec::default()
            });
        }
    }

    /// Paths of which any one shows that a folder is a node's root.
    pub(crate) fn markers(&self) -> Vec<&str> {
        self.all
            .iter()
            .flat_map(|layout| &layout.detect)
            .map(String::as_str)
            .collect()
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Layout> {
        self.all.iter().find(|layout| layout.name == name)
    }

    pub(super) fn program(&self, name: &str) -> Option<&ProgramSpec> {
        self.programs.iter().find(|program| {
            program.name == name || program.aliases.iter().any(|alias| alias == name)
        })
    }
}
