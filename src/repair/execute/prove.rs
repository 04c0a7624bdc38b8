//! The proof behind "Done" and "undone": this node's links, tested as `scan --live` tests them, and etcd's voters.

use std::collections::BTreeSet;
use std::time::Duration;

use super::executor::Executor;
use crate::audit::{self, Options, Tester};
use crate::cluster::Cluster;
use crate::layout::{Service, When};
use crate::links::{Link, LinkState, Reason};
use crate::repair::context::{holds, retry};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::tools::members::Members;
use crate::syntax::etcd::{EtcdReply, LiveMember};

/// The steps have waited for each server already, so what is still down after this has some fault.
const SETTLING: Duration = Duration::from_secs(120);
const MOST_TOLD: usize = 3;

impl Executor<'_> {
    /// Why the node is not proven to work, a sentence each.
    pub(crate) fn prove(&self, gone: &[String]) -> Result<Vec<String>> {
        let info = self.this_node()?;
        let context = self.context("", &info);
        // A learner serves no API server, and each voter's node asks the questions about etcd too.
        if let Some(etcd) = &info.etcd
            && context
                .members()?
                .status(&etcd.client_url)
                .is_ok_and(|status| status.is_learner)
        {
            return Ok(Vec::new());
        }
        let mut doubts = Vec::new();
        let settled = retry(SETTLING.min(self.around.patience), || {
            doubts = self.links_down()?;
            if doubts.is_empty()
                && let Some(etcd) = &info.etcd
            {
                let found = disagreement(context.members()?, &etcd.client_url, gone);
                doubts.extend(found.unwrap_or_else(|error| Some(error.briefly())));
            }
            holds(doubts.is_empty() || (self.around.is_interrupted)())
        });
        match settled {
            Ok(()) | Err(RepairError::NotYet) => Ok(doubts),
            Err(error) => Err(error),
        }
    }

    /// A server's own last words come first, since they explain the links to it.
    fn links_down(&self) -> Result<Vec<String>> {
        let (system, scanner) = (self.around.system, self.scanner);
        let tester: Tester = &|requests| {
            Ok(requests
                .iter()
                .map(|(_, probes)| Some(system.test(probes)))
                .collect())
        };
        let options = Options {
            skips_etcd: scanner.skips_etcd,
            ..Options::default()
        };
        let audit = audit::examine_testing(
            system.inputs(),
            Some(tester),
            &options,
            scanner.catalogue,
            scanner.config,
        )?;
        let mut down = Vec::new();
        for judged in &audit.clusters {
            for link in &judged.links.all {
                if !link.is_needed_at(&[When::Restart]) {
                    continue;
                }
                // Whether another member serves is asked of that member itself.
                if link.layout.server == Service::EtcdPeer && link.state() == LinkState::Unknown {
                    continue;
                }
                for answer in &link.answers {
                    let is_down = matches!(
                        answer.reason,
                        Reason::Down | Reason::NotRunning | Reason::Stopped
                    );
                    if is_down
                        || (answer.state == LinkState::Failed && answer.reason != Reason::Finding)
                    {
                        let (from, to) =
                            (link.caller(&judged.cluster), link.callee(&judged.cluster));
                        let mut why = answer.to_string();
                        if answer.reason == Reason::Down {
                            why.extend(unproven_move(&judged.cluster, link));
                        }
                        down.push((answer.state, answer.reason, why, format!("{from} to {to}")));
                    }
                }
            }
        }
        down.sort();
        down.dedup_by(|later, first| later.2 == first.2);
        let sentences = down
            .into_iter()
            .map(|(_, _, why, link)| format!("the link from {link} is down: {why}"));
        Ok(sentences.take(MOST_TOLD).collect())
    }

    /// For a wait that ran out, the links say more than the last command's output does.
    pub(super) fn explained(&self, error: RepairError) -> RepairError {
        let RepairError::TimedOut { what, last } = error else {
            return error;
        };
        let why = match self.links_down() {
            Ok(down) if !down.is_empty() => down.join("; "),
            _ => last.briefly(),
        };
        RepairError::NotBack { what, why }
    }
}

/// A node may advertise an address that it lacks, as it does behind NAT, so files do not prove that it has left it.
/// Where nothing answers there, only the operator can tell a stopped NAT from an earlier move.
fn unproven_move(cluster: &Cluster, link: &Link) -> Option<String> {
    let (node, old) = (cluster.node(link.to?), link.host.ip()?);
    if !node.advertised.contains(&old) || !node.lacks(old) || node.former(old).is_some() {
        return None;
    }
    let mut candidates = node
        .bound
        .keys()
        .copied()
        .chain(cluster.default_address(node));
    let new = candidates.find(|own| node.has(*own) && own.is_ipv4() == old.is_ipv4())?;
    let name = &node.name;
    Some(format!(
        " (if {name} once had that address, run `kdoctor repair --move {old}={new}` there)"
    ))
}

/// Each read waits for a majority, so in one cluster no later read has a lower revision than an earlier one. The first
/// voter is asked once more at the end, in case it is the one that is behind.
fn disagreement(members: Members, own_url: &str, gone: &[String]) -> Result<Option<String>> {
    let ids = |members: &[LiveMember]| {
        BTreeSet::from_iter(
            members
                .iter()
                .map(|member| (member.id, member.peer_urls.clone())),
        )
    };
    let mut voters = members.list(&[own_url.to_owned()])?;
    let expected = ids(&voters);
    voters.retain(|member| !member.is_learner && !gone.contains(&member.name));
    if voters.len() < 2 {
        return Ok(None);
    }
    let mut highest = (0, "");
    for (position, voter) in voters.iter().chain(voters.first()).enumerate() {
        let name = &voter.name;
        let answer = voter.client_urls.first().map(|url| members.read(url));
        let Some(Ok(EtcdReply { revision, .. })) = answer else {
            return Ok(Some(format!("etcd's member {name} does not serve")));
        };
        if revision < highest.0 {
            return Ok(Some(format!(
                "etcd's members hold different data: {name} is at revision {revision}, and {} at {}",
                highest.1, highest.0
            )));
        }
        highest = (revision, name);
        if position < voters.len() && ids(&members.list(&voter.client_urls)?) != expected {
            return Ok(Some(format!(
                "etcd's member {name} has another list of members"
            )));
        }
    }
    Ok(None)
}
