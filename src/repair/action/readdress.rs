//! The second round for members that another program embeds, where none is in touch with another.
//!
//! Such a distribution has no tool to rebuild a member, and its own reset has left members with different data. So
//! nothing is rebuilt. The member whose log goes furthest gets each new peer URL as a committed entry at the end of its
//! log. It then dials the others, only it can win their votes, and they learn the URLs from it as they would any write.

use serde::{Deserialize, Serialize};

use super::act::{Act, Detail};
use super::compare::{Comparison, read_log};
use super::etcd_data;
use super::handoff::{Handoff, LogReport};
use super::member::placeholder_url;
use crate::repair::context::Context;
use crate::repair::error::{RepairError, Result};
use crate::repair::node_info::NodeInfo;
use crate::syntax::etcd::MemberUpdate;

/// In the backup. The first is there before the log is written to, and the second once an undo has put the data back.
const BEGUN: &str = "etcd.readdressed";
const PUT_BACK: &str = "etcd.put-back";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct Readdress {
    pub(in crate::repair) comparison: Comparison,
    /// The members that have moved.
    pub(in crate::repair) members: Vec<MemberUpdate>,
}

impl Readdress {
    fn updates(&self) -> Vec<MemberUpdate> {
        let parked = self.members.iter().map(|member| MemberUpdate {
            id: member.id,
            peer_urls: vec![placeholder_url(member.id)],
        });
        parked.chain(self.members.iter().cloned()).collect()
    }

    /// This member's report, if its log is the one to write to and lacks the entries.
    fn pending(&self, context: &Context) -> Result<Option<LogReport>> {
        let etcd = context.info.require_etcd()?;
        let reports = Handoff(context).reports_of(&self.comparison.compared)?;
        let Some(own) = self
            .comparison
            .best(&reports)?
            .filter(|best| best.member == etcd.name)
        else {
            return Ok(None);
        };
        let log = read_log(context, &etcd.log_dir())?;
        let has_begun = context.disk.exists(&context.backup.path(BEGUN));
        if has_begun && log.committed >= own.end.index + self.updates().len() as u64 {
            return Ok(None);
        }
        // A power cut may have kept some of the entries, and not the mark that commits them.
        if log.end != own.end && !(has_begun && log.end.term == own.end.term) {
            return Err(RepairError::WentOn);
        }
        self.comparison.require_no_quorum(context, |_| true)?;
        Ok(Some(own.clone()))
    }
}

impl Act for Readdress {
    fn describe(&self, _: &NodeInfo, _: &str) -> Vec<Detail> {
        let heading =
            "If this member's log goes furthest, add these peer URLs at its end, as committed:";
        let mut details = vec![Detail::Note(heading.into())];
        for MemberUpdate { id, peer_urls } in &self.members {
            details.push(Detail::Added(format!("{id:x}: {}", peer_urls.join(","))));
        }
        details
    }

    fn check(&self, context: &Context) -> Result<()> {
        self.pending(context).map(drop)
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let _stopped = etcd_data::lock(context)?;
        let Some(own) = self.pending(context)? else {
            return Ok(());
        };
        let folder = context.info.require_etcd()?.log_dir();
        context.disk.write(&context.backup.path(BEGUN), b"")?;
        let written = read_log(context, &folder)?.commit_after(own.end, &self.updates());
        written.map_err(|source| RepairError::Log { folder, source })?;
        context.say("added the new peer URLs to this member's log");
        Ok(())
    }
}

fn copy_in_backup(context: &Context) -> String {
    context.backup.path("etcd/member")
}

/// Whether the member's log has gone on since the backup, into a later term if `by_a_leader`.
pub(super) fn has_gone_on(context: &Context, by_a_leader: bool) -> Result<bool> {
    if !context.disk.exists(&copy_in_backup(context))
        || context.disk.exists(&context.backup.path(PUT_BACK))
    {
        return Ok(false);
    }
    let then = read_log(context, &format!("{}/wal", copy_in_backup(context)))?.end;
    let now = read_log(context, &context.info.require_etcd()?.log_dir())?.end;
    Ok(if by_a_leader {
        now.term != then.term
    } else {
        now != then
    })
}

/// Every member goes back to its backup, since any of them may have the new URLs by now. There is no moment without
/// data, in which the distribution would found an empty cluster.
pub(super) fn go_back(context: &Context) -> Result<()> {
    if !has_gone_on(context, false)? {
        return Ok(());
    }
    let _stopped = etcd_data::lock(context)?;
    let member = context.info.require_etcd()?.member_dir();
    let newer = context.disk.unused_name(&format!("{member}.undone"));
    context.disk.copy(&copy_in_backup(context), &newer, None)?;
    context.disk.exchange(&newer, &member)?;
    context.disk.write(&context.backup.path(PUT_BACK), b"")?;
    context.say(&format!("put back {member}"));
    context.caution(&format!(
        "what etcd has stored since the repair is only in {newer}"
    ));
    Ok(())
}
