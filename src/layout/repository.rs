//! The `[repository]` table of a layout. The comments on its fields are also the JSON schema's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::layouts::compile;
use super::validate::LayoutError;
use crate::select::{OneOrMany, Selector, SelectorSpec};

/// How to read the files of a repository.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RepositorySpec {
    /// Patterns of files and folders that are never opened, unless they are named on the command line.
    skipped: Vec<String>,
    /// A script or an installer's file that holds one of these words is about Kubernetes.
    signs: Vec<String>,
    /// Values that `${NAME}` stands for in other files. The last key of the path is the name.
    variables: Vec<SelectorSpec>,
    /// Strings that hold objects, such as patches.
    wrappers: Vec<SelectorSpec>,
    /// Kinds of file of which each cluster has its own, so that two unrelated ones show two clusters.
    cluster_files: Vec<String>,
    /// Those of them that list all of a cluster's nodes, so that two show two clusters even in one folder.
    node_lists: Vec<String>,
    /// Kinds of file that create their machines, so that one which is taken out of them is gone.
    creators: Vec<String>,
    /// Patterns of the types of Terraform's resources that are machines, or that give a machine its address.
    machine_resources: Vec<String>,
    /// Keys whose values nothing reads. Several that follow each other are joined by dots, and cover all below them.
    remarks: Vec<String>,
    /// In a git repository, a folder is a node's root only if it also has one of these, as a running node does.
    node_signs: Vec<String>,
    file: Vec<RepositoryFileSpec>,
    /// The first that fits an address decides, and those with `from` come first.
    declaration: Vec<DeclarationSpec>,
}

/// What some files are. Of several that fit, the first with a `kind` gives that, and the first with a `use` that.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RepositoryFileSpec {
    /// Patterns of the path below the scanned folder; one without a slash is of the name. Any path if left out.
    pub(crate) path: OneOrMany,
    /// It fits only a file that holds one of these texts.
    pub(crate) holds: OneOrMany,
    /// The kind that declarations know it by, unless it holds Kubernetes objects.
    pub(crate) kind: Option<String>,
    #[serde(rename = "use")]
    pub(crate) file_use: Option<FileUse>,
}

/// What the addresses in a file count for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FileUse {
    /// It may declare addresses, and depends on those that it repeats.
    #[default]
    Declares,
    /// It may declare addresses, but none for certain, since it may not be in use or may be overridden.
    Guesses,
    /// It depends on addresses, and declares none.
    Repeats,
    /// Nothing that runs depends on it, as on prose or on a test's fixture.
    Remarks,
    /// A program wrote it, as it does an export. Only rules read it.
    Generated,
}

/// What a declared address belongs to. Where declarations differ, the earliest here describes the address.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Owner {
    /// An address that moves between nodes.
    VirtualIp,
    ControlPlane,
    /// A node that is not known to be a control plane.
    Node,
    /// Where clients are told to find the API.
    Endpoint,
    /// A machine that is not known to be a node.
    Machine,
    /// The outside address of a Service.
    Service,
    /// A storage server.
    Storage,
    /// A gateway, a name server, a BGP peer or the like.
    Network,
    /// A bound of a pool of addresses for Services.
    Pool,
}

/// Addresses that a file gives to something. A phrase matches whole words of a key in any spelling, so that
/// `controlplane` matches `controlPlanes` and `control_plane_1`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DeclarationSpec {
    pub(crate) is: Owner,
    /// Its meaning is no guess, so a clash with another certain one is an error.
    #[serde(default)]
    pub(crate) certain: bool,
    /// Values of documents. It does not go with the keys below.
    #[serde(default)]
    from: Vec<SelectorSpec>,
    /// The kinds of file or object; if left out, all that are no Kubernetes objects.
    #[serde(default)]
    pub(crate) kind: OneOrMany,
    /// Phrases, one of which is the address's whole key.
    #[serde(default)]
    pub(crate) key: OneOrMany,
    /// Phrases, one of which is in its key or the key above.
    #[serde(default)]
    pub(crate) words: OneOrMany,
    /// Phrases, one of which is in any key above it, or is the role that is given beside it.
    #[serde(default)]
    pub(crate) near: OneOrMany,
    /// Phrases, none of which is in its key or the key above.
    #[serde(default)]
    pub(crate) except: OneOrMany,
    /// It fits only in a file that holds one of these texts.
    #[serde(default)]
    pub(crate) holds: OneOrMany,
    /// It fits only an address with this port.
    pub(crate) port: Option<u16>,
}

/// The `[repository]` tables of all layouts, compiled.
#[derive(Debug, Default)]
pub(crate) struct RepositoryLayout {
    pub(crate) skipped: Vec<String>,
    pub(crate) signs: Vec<String>,
    pub(crate) variables: Vec<Selector>,
    pub(crate) wrappers: Vec<Selector>,
    pub(crate) cluster_files: Vec<String>,
    pub(crate) node_lists: Vec<String>,
    pub(crate) creators: Vec<String>,
    pub(crate) machine_resources: Vec<String>,
    pub(crate) remarks: Vec<String>,
    pub(crate) node_signs: Vec<String>,
    pub(crate) files: Vec<RepositoryFileSpec>,
    pub(crate) by_selector: Vec<(DeclarationSpec, Vec<Selector>)>,
    pub(crate) by_label: Vec<DeclarationSpec>,
}

impl RepositoryLayout {
    /// The kinds that it gives to files.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = &str> {
        self.files.iter().filter_map(|file| file.kind.as_deref())
    }

    /// A later layout's files and declarations go first, so that a user's win over the built-in ones.
    pub(crate) fn add(&mut self, mut spec: RepositorySpec) -> Result<(), LayoutError> {
        self.skipped.append(&mut spec.skipped);
        self.signs.append(&mut spec.signs);
        self.cluster_files.append(&mut spec.cluster_files);
        self.node_lists.append(&mut spec.node_lists);
        self.creators.append(&mut spec.creators);
        self.machine_resources.append(&mut spec.machine_resources);
        self.remarks.append(&mut spec.remarks);
        self.node_signs.append(&mut spec.node_signs);
        self.variables
            .extend(compile(&mut spec.variables, "repository.variables")?);
        self.wrappers
            .extend(compile(&mut spec.wrappers, "repository.wrappers")?);
        self.files.splice(..0, spec.file);

        let (mut by_selector, mut by_label) = (Vec::new(), Vec::new());
        for (position, mut declaration) in spec.declaration.into_iter().enumerate() {
            let key = format!("repository.declaration.{position}");
            let selectors = compile(&mut declaration.from, &format!("{key}.from"))?;
            let names_label = !declaration.key.is_empty() || !declaration.words.is_empty();
            let narrowing = [
                &declaration.kind,
                &declaration.near,
                &declaration.except,
                &declaration.holds,
            ];
            let narrows =
                declaration.port.is_some() || narrowing.iter().any(|list| !list.is_empty());
            if selectors.is_empty() && names_label {
                by_label.push(declaration);
            } else if !selectors.is_empty() && !names_label && !narrows {
                by_selector.push((declaration, selectors));
            } else {
                let reason = "a declaration takes either `from` alone, or `key` or `words` and what narrows them";
                return Err(LayoutError::new(key, reason));
            }
        }
        self.by_selector.splice(..0, by_selector);
        self.by_label.splice(..0, by_label);
        Ok(())
    }
}

impl FileUse {
    pub(crate) fn may_declare(self) -> bool {
        matches!(self, Self::Declares | Self::Guesses)
    }
}

impl Owner {
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::VirtualIp => "virtual IP",
            Self::ControlPlane => "control plane",
            Self::Node => "node",
            Self::Endpoint => "API endpoint",
            Self::Machine => "machine",
            Self::Service => "Service",
            Self::Storage => "storage server",
            Self::Network => "network device",
            Self::Pool => "bound of a pool",
        }
    }

    pub(crate) fn is_node(self) -> bool {
        matches!(self, Self::ControlPlane | Self::Node)
    }

    pub(crate) fn is_machine(self) -> bool {
        self.is_node() || self == Self::Machine
    }

    /// Whether the cluster is made of it, and does not only use it or hand it out.
    pub(crate) fn is_of_cluster(self) -> bool {
        self <= Self::Machine
    }
}
