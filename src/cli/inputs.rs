//! The arguments that say what to read, which `scan` and `plan` share.

use std::path::PathBuf;

use crate::audit::{Audit, Config, Options};
use crate::cluster::Move;
use crate::input::Interface;
use crate::rules::{Catalogue, Examples};

#[derive(clap::Args)]
pub(super) struct InputArguments {
    /// Bundles, copied roots, copies of /etc/kubernetes, files, folders, etcd snapshots, or - for stdin [default: this node]
    #[arg(value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,
    #[command(flatten)]
    node: NodeFacts,
    /// Judge as if this address had changed; repeat for changes that happen at once
    #[arg(long = "move", value_name = "OLD=NEW")]
    moves: Vec<Move>,
    /// Fetch objects through your kubectl; the only use of the network
    #[arg(long)]
    kubectl: bool,
    /// The configuration [default: the nearest kdoctor.toml in the working folder or above]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    rules: RuleFolders,
}

#[derive(clap::Args)]
pub(super) struct NodeFacts {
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
    /// A folder of your own rules; may be repeated
    #[arg(long = "rules", value_name = "DIR", global = true)]
    pub(super) folders: Vec<PathBuf>,
}

impl NodeFacts {
    pub(super) fn options(&self) -> Options {
        Options {
            addresses: self.addresses.clone(),
            hostname: self.hostname.clone(),
            skips_etcd: self.no_etcd,
            ..Options::default()
        }
    }
}

impl InputArguments {
    pub(super) fn load(&self) -> Result<(Options, Catalogue, Config), String> {
        for (index, change) in self.moves.iter().enumerate() {
            if let Some(other) = self.moves[..index]
                .iter()
                .find(|other| (other.old == change.old) != (other.new == change.new))
            {
                return Err(format!(
                    "--move {}={} and --move {}={} contradict each other",
                    other.old, other.new, change.old, change.new
                ));
            }
        }
        let catalogue = Catalogue::load(&self.rules.folders, Examples::Skipped)?;
        let config = Config::load(self.config.as_deref(), &catalogue)?;
        let mut moves = self.moves.clone();
        moves.sort_by_key(|change| change.old);
        moves.dedup();
        Ok((
            Options {
                paths: self.paths.clone(),
                moves,
                kubectl: self.kubectl,
                ..self.node.options()
            },
            catalogue,
            config,
        ))
    }

    /// Fails if nothing was recognised, or a file that a verdict rests on was not read.
    pub(super) fn require_read(&self, audit: &Audit) -> Result<(), String> {
        let needed: Vec<_> = audit.unread.iter().filter(|file| file.needed).collect();
        if let Some(first) = needed
            .iter()
            .find(|file| file.reason.contains("sudo"))
            .or(needed.first())
        {
            let line = first.line.map_or(String::new(), |line| format!(":{line}"));
            let others = if needed.len() > 1 {
                format!(" (and {} more)", needed.len() - 1)
            } else {
                String::new()
            };
            Err(format!(
                "the scan is incomplete: {}{line}{others}: {}",
                first.path, first.reason
            ))
        } else if !audit.is_recognised && self.paths.is_empty() {
            Err("nothing recognised: this machine has no Kubernetes files. Run it on a node with sudo, or give it a path"
            .into())
        } else if !audit.is_recognised {
            Err("nothing recognised: the input holds no node's files, Kubernetes object, certificate or etcd data"
                .into())
        } else {
            Ok(())
        }
    }

    /// These arguments as a shell takes them, each after a space.
    pub(super) fn repeated(&self) -> String {
        let mut words: Vec<String> = self
            .paths
            .iter()
            .map(|path| path.to_string_lossy().into_owned())
            .collect();
        words.sort();
        if words.len() > 6 {
            words = vec!["PATH...".into()];
        }
        let mut flag = |name: &str, value: String| words.extend([name.into(), value]);
        for address in &self.node.addresses {
            flag(
                "--address",
                address.prefix.map_or(address.ip.to_string(), |prefix| {
                    format!("{}/{prefix}", address.ip)
                }),
            );
        }
        self.node
            .hostname
            .iter()
            .for_each(|name| flag("--hostname", name.clone()));
        self.moves
            .iter()
            .for_each(|change| flag("--move", format!("{}={}", change.old, change.new)));
        words.extend(self.kubectl.then(|| "--kubectl".into()));
        let is_plain = |word: &str| {
            word.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_./=:".contains(&byte))
        };
        let quote = |word: &String| {
            if is_plain(word) {
                word.clone()
            } else {
                shlex::try_quote(word).unwrap_or_default().into_owned()
            }
        };
        words
            .iter()
            .map(|word| format!(" {}", quote(word)))
            .collect()
    }
}
