//! The arguments that say what to read, which `scan`, `plan` and `repair` share.

use std::path::PathBuf;

use super::error::CommandError;
use super::moves::{MoveArgument, options_of};
use super::nodes::RemoteArguments;
use super::progress::PROGRESS_BAR;
use crate::audit::{Audit, Config, Options};
use crate::input::{Interface, UnreadCause};
use crate::next_step::Invocation;
use crate::quote;
use crate::rules::{Catalogue, Examples};

/// A suggested command with more paths than this says `PATH...` in their place.
const MAX_REPEATED_PATHS: usize = 6;

#[derive(clap::Args)]
pub(super) struct InputArguments {
    /// Bundles, copied roots, copies of /etc/kubernetes, files, folders, etcd snapshots, or - for stdin [default: this node]
    #[arg(value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,
    #[command(flatten)]
    node: NodeArguments,
    #[command(flatten)]
    pub(super) remote: RemoteArguments,
    /// Judge as if this address, this range such as 10.0.0.0/24, or this node's name had changed; repeat for changes that happen at once
    #[arg(long = "move", value_name = "OLD=NEW")]
    moves: Vec<MoveArgument>,
    /// Report each address that this git revision declared and that is now left behind; fail only on what is new
    #[arg(long, value_name = "REV", requires = "paths", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    since: Option<String>,
    /// In a git repository, read only the files that git tracks
    #[arg(long, requires = "paths")]
    tracked: bool,
    /// Fetch objects through your kubectl
    #[arg(long)]
    kubectl: bool,
    /// The configuration [default: the nearest kdoctor.toml in the working folder or above]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    rules: RuleFolders,
}

#[derive(clap::Args)]
pub(super) struct NodeArguments {
    /// An address of the one node that is read; repeat it to list them all
    #[arg(long = "address", value_name = "IP[/PREFIX]", value_parser = Interface::parse, value_delimiter = ',')]
    addresses: Vec<Interface>,
    /// The host name of the one node that is read
    #[arg(long, value_name = "NAME")]
    hostname: Option<String>,
    /// Do not read a node's etcd data
    #[arg(long)]
    no_etcd: bool,
}

#[derive(clap::Args)]
pub(super) struct RuleFolders {
    /// A folder of your own rules and layouts; may be repeated
    #[arg(long = "rules", value_name = "DIR", global = true)]
    pub(super) folders: Vec<PathBuf>,
}

impl NodeArguments {
    pub(super) fn options(&self) -> Options {
        Options {
            addresses: self.addresses.clone(),
            hostname: self.hostname.clone(),
            skips_etcd: self.no_etcd,
            progress: PROGRESS_BAR,
            ..Options::default()
        }
    }
}

impl InputArguments {
    /// With the bundles of `--node`.
    pub(super) fn load(&self) -> Result<(Options, Catalogue, Config), CommandError> {
        let (mut options, catalogue, config) = self.load_without_nodes()?;
        options.fetched = self
            .remote
            .reach(&self.rules.folders, options.skips_etcd)?
            .fetched;
        Ok((options, catalogue, config))
    }

    pub(super) fn rule_folders(&self) -> &[PathBuf] {
        &self.rules.folders
    }

    pub(super) fn load_without_nodes(&self) -> Result<(Options, Catalogue, Config), CommandError> {
        let Options { moves, renames, .. } = options_of(&self.moves)?;
        let options = Options {
            paths: self.paths.clone(),
            moves,
            renames,
            only_tracked: self.tracked,
            since: self.since.clone(),
            kubectl: self.kubectl,
            ..self.node.options()
        };
        let catalogue = Catalogue::load(&self.rules.folders, Examples::Skipped)?;
        let config = Config::load(self.config.as_deref(), &catalogue)?;
        Ok((options, catalogue, config))
    }

    /// The files and folders that the command reads. With no path, those are this node's configuration and data.
    pub(super) fn read_paths(&self) -> Vec<PathBuf> {
        let mut paths = self.paths.clone();
        if paths.is_empty() {
            paths.extend(["/etc", "/var/lib"].map(PathBuf::from));
        }
        paths.extend_from_slice(&self.rules.folders);
        paths
    }

    pub(super) fn require_read(&self, audit: &Audit) -> Result<(), CommandError> {
        match require_read(audit) {
            Err(CommandError::NothingRecognised) if self.is_this_node() => {
                Err(CommandError::NotANode)
            }
            outcome => outcome,
        }
    }

    fn is_this_node(&self) -> bool {
        self.paths.is_empty() && !self.remote.is_given()
    }

    pub(super) fn invocation(&self) -> Invocation {
        Invocation {
            arguments: self.repeated(),
            is_live: self.paths.is_empty(),
            needs_root: self.is_this_node(),
        }
    }

    /// These arguments as a shell takes them, each after a space, for the command that a report suggests next.
    pub(super) fn repeated(&self) -> String {
        let mut line = String::new();
        for word in self.words() {
            line.push(' ');
            line.push_str(&quote::word(&word));
        }
        line
    }

    fn words(&self) -> Vec<String> {
        // Every field is named here, so that a new flag does not compile until it is repeated too.
        let Self {
            paths,
            node,
            remote,
            moves,
            since,
            tracked,
            kubectl,
            config,
            rules,
        } = self;
        let NodeArguments {
            addresses,
            hostname,
            no_etcd,
        } = node;

        let mut words: Vec<String> = paths
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        words.sort();
        if words.len() > MAX_REPEATED_PATHS {
            words = vec!["PATH...".into()];
        }
        words.extend(remote.words());
        for address in addresses {
            words.extend(["--address".into(), written_address(address)]);
        }
        if let Some(name) = hostname {
            words.extend(["--hostname".into(), name.clone()]);
        }
        for change in moves {
            words.extend(["--move".into(), change.to_string()]);
        }
        if let Some(revision) = since {
            words.extend(["--since".into(), revision.clone()]);
        }
        if *tracked {
            words.push("--tracked".into());
        }
        if *kubectl {
            words.push("--kubectl".into());
        }
        if *no_etcd {
            words.push("--no-etcd".into());
        }
        if let Some(path) = config {
            words.extend(["--config".into(), path.display().to_string()]);
        }
        for folder in &rules.folders {
            words.extend(["--rules".into(), folder.display().to_string()]);
        }
        words
    }
}

fn written_address(address: &Interface) -> String {
    match address.prefix {
        Some(prefix) => format!("{}/{prefix}", address.ip),
        None => address.ip.to_string(),
    }
}

/// Fails if nothing was recognised, or a file that a verdict rests on was not read.
pub(super) fn require_read(audit: &Audit) -> Result<(), CommandError> {
    let needed: Vec<_> = audit.unread.iter().filter(|file| file.needed).collect();
    // A missing permission is named first, since sudo probably cures the others too.
    let denied = needed.iter().find(|file| file.cause == UnreadCause::Denied);
    if let Some(file) = denied.or(needed.first()) {
        let mut place = file.path.clone();
        if let Some(line) = file.line {
            place += &format!(":{line}");
        }
        if needed.len() > 1 {
            place += &format!(" (and {} more)", needed.len() - 1);
        }
        let reason = file.reason.clone();
        return Err(CommandError::Incomplete { place, reason });
    }
    if audit.is_recognised {
        Ok(())
    } else {
        Err(CommandError::NothingRecognised)
    }
}
