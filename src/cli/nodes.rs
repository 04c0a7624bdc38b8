//! `--node`, `--via`, `--kind` and `--agent`, and the agent that they start on each node.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::error::CommandError;
use super::{Outcome, signals};
use crate::input::{Fetched, LiveReport};
use crate::live::{self, Probes};
use crate::remote::AgentRequest;
use crate::remote::{self, KindCluster, Link, Programs, RemoteError, Settings, Shell, Via};
use crate::rules::files_in;

/// A node's name, and what came of reaching it.
type ByNode<T> = (String, Result<T, RemoteError>);

#[derive(clap::Args)]
pub(super) struct RemoteArguments {
    /// Work on this node from here, through ssh; may be repeated. kdoctor brings itself along
    #[arg(long = "node", value_name = "NAME", value_parser = node_name, conflicts_with_all = ["addresses", "hostname", "since"])]
    nodes: Vec<String>,
    /// How to reach {node}; kdoctor appends `sh` and sends all else on stdin [default: ssh {node}]
    #[arg(long, value_name = "COMMAND")]
    via: Option<Via>,
    /// Work on the containers of this kind cluster
    #[arg(long, value_name = "NAME", conflicts_with_all = ["nodes", "addresses", "hostname", "since"])]
    kind: Option<String>,
    /// The Linux kdoctor to send to the nodes, where this one cannot run there
    #[arg(long, value_name = "FILE")]
    agent: Option<PathBuf>,
}

fn node_name(name: &str) -> Result<String, &'static str> {
    if name.is_empty() || name.starts_with('-') {
        return Err("expected a node's name or address");
    }
    Ok(name.to_owned())
}

impl RemoteArguments {
    pub(super) fn is_given(&self) -> bool {
        !self.nodes.is_empty() || self.kind.is_some()
    }

    pub(super) fn require_node(&self) -> Result<(), CommandError> {
        match (&self.via, &self.agent) {
            (Some(_), _) if !self.is_given() => Err(CommandError::ViaWithoutNode),
            (_, Some(_)) if !self.is_given() => Err(CommandError::AgentWithoutNode),
            _ => Ok(()),
        }
    }

    pub(super) fn kind_cluster(&self) -> Result<Option<KindCluster>, RemoteError> {
        self.kind.as_deref().map(KindCluster::find).transpose()
    }

    /// Reaches every node, and does `first` with each.
    pub(super) fn connect<T: Send>(
        &self,
        settings: &Settings,
        first: impl Fn(Link<Shell>) -> Result<T, RemoteError> + Sync,
    ) -> Result<Vec<ByNode<T>>, CommandError> {
        let programs = match &self.agent {
            Some(path) => Programs::only(path).map_err(|error| CommandError::Read {
                path: path.clone(),
                error,
            })?,
            None => Programs::at_hand(),
        };
        let (usual, mut nodes) = match self.kind_cluster()? {
            Some(cluster) => (cluster.via(), cluster.nodes),
            None => (Via::ssh(), self.nodes.clone()),
        };
        nodes.sort();
        nodes.dedup();
        let via = self.via.as_ref().unwrap_or(&usual);
        let results = remote::connect_all(via, &nodes, &programs, settings, first);
        Ok(nodes.into_iter().zip(results).collect())
    }

    /// Fetches each node's bundle, and stays connected.
    pub(super) fn reach(
        &self,
        rules: &[PathBuf],
        skips_etcd: bool,
    ) -> Result<Reached, CommandError> {
        self.require_node()?;
        let mut reached = Reached::default();
        if !self.is_given() {
            return Ok(reached);
        }
        let settings = settings(rules, "", skips_etcd, 0)?;
        for (node, result) in self.connect(&settings, |mut link| Ok((link.collect()?, link)))? {
            let bundle = result
                .map_err(|error| error.to_string())
                .map(|(bundle, link)| {
                    reached.links.get_mut().push(link);
                    bundle.into()
                });
            reached.fetched.push(Fetched { node, bundle });
        }
        if let Some(Err(error)) = self.kind_cluster()?.map(|cluster| cluster.check_balancer()) {
            reached.fetched.push(Fetched {
                node: "kind's balancer".into(),
                bundle: Err(error.to_string()),
            });
        }
        Ok(reached)
    }

    pub(super) fn words(&self) -> Vec<String> {
        let mut words = Vec::new();
        for node in &self.nodes {
            words.extend(["--node".to_owned(), node.clone()]);
        }
        if let Some(cluster) = &self.kind {
            words.extend(["--kind".to_owned(), cluster.clone()]);
        }
        if let Some(via) = &self.via {
            words.extend(["--via".to_owned(), via.to_string()]);
        }
        if let Some(agent) = &self.agent {
            words.extend(["--agent".to_owned(), agent.display().to_string()]);
        }
        words
    }
}

#[derive(Default)]
pub(super) struct Reached {
    /// Each node's bundle, or why there is none.
    pub(super) fetched: Vec<Fetched>,
    links: RefCell<Vec<Link<Shell>>>,
}

impl Reached {
    pub(super) fn test(
        &self,
        requests: Vec<(&str, Probes)>,
    ) -> Result<Vec<Option<LiveReport>>, String> {
        let mut links = self.links.borrow_mut();
        let mut by_name: HashMap<String, &mut Link<Shell>> = links
            .iter_mut()
            .map(|link| (link.node.clone(), link))
            .collect();
        let work: Vec<_> = requests
            .into_iter()
            .map(|(path, probes)| (by_name.remove(path), probes))
            .collect();
        let reports = remote::at_once(work, |(link, probes)| {
            link.map(|link| link.ask(&AgentRequest::Test(probes), &|_| {}))
                .transpose()
        });
        reports
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(|error| error.to_string())
    }
}

pub(super) fn test_here(requests: Vec<(&str, Probes)>) -> Result<Vec<Option<LiveReport>>, String> {
    Ok(requests
        .iter()
        .map(|(_, probes)| Some(live::test(probes)))
        .collect())
}

/// The user's rules and layouts go along, since they decide what is read on a node.
pub(super) fn settings(
    rule_folders: &[PathBuf],
    config: &str,
    skips_etcd: bool,
    patience: u64,
) -> Result<Settings, CommandError> {
    let mut rules = Vec::new();
    for (number, folder) in rule_folders.iter().enumerate() {
        for file in files_in(folder)? {
            let path = Path::new(&number.to_string()).join(file.path.trim_start_matches('/'));
            rules.push((path, file.text));
        }
    }
    Ok(Settings {
        rules,
        config: config.to_owned(),
        skips_etcd,
        patience,
    })
}

pub(super) fn agent() -> Result<Outcome, CommandError> {
    signals::catch().map_err(CommandError::Signals)?;
    remote::serve(
        &mut io::stdin().lock(),
        &mut io::stdout().lock(),
        &signals::is_interrupted,
    )
    .map_err(CommandError::Agent)?;
    Ok(Outcome::Clean)
}
