//! The first round of a restore, in which the members find out whose data has every write.
//!
//! A member's database file is not its whole state. etcd acknowledges a write once a majority has it in the log, and
//! brings the database up to date later. So members are compared by their logs, as in an election, and the best one's
//! log is played into a copy of its database by a throwaway etcd that no other process can reach. Embedded
//! members need no such database: see `readdress`.

use serde::{Deserialize, Serialize};

use super::act::{Act, Detail};
use super::handoff::{self, HANDOFF, Handoff, LogReport};
use super::{etcd_data, readdress};
use crate::repair::context::Context;
use crate::repair::error::{RepairError, Result};
use crate::repair::host::backup::{self, BACKUPS};
use crate::repair::host::system::Call;
use crate::repair::node_info::NodeInfo;
use crate::syntax::etcd::LogTail;

/// Sockets in the throwaway etcd's working folder, which only root can enter.
const CLIENT_SOCKET: &str = "unix://client:0";
const PEER_SOCKET: &str = "unix://peer:0";

/// What both rounds of a restore know of the members.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct Comparison {
    /// The members that have compared their logs.
    pub(in crate::repair) compared: Vec<String>,
    /// The members whose data may be chosen. The others hold another cluster's, or have no vote.
    pub(in crate::repair) sources: Vec<String>,
    /// Where each of those would serve clients. Empty if the restore is wanted even if they do.
    pub(in crate::repair) endpoints: Vec<String>,
}

impl Comparison {
    pub(super) fn best<'b>(&self, reports: &'b [LogReport]) -> Result<Option<&'b LogReport>> {
        let is_source = |report: &&LogReport| self.sources.contains(&report.member);
        handoff::best(reports.iter().filter(is_source))
    }

    /// Asks etcd itself, here and at each member. `is_old` tells a cluster that the restore would roll back from the
    /// one that it is building.
    pub(super) fn require_no_quorum(
        &self,
        context: &Context,
        is_old: impl Fn(u64) -> bool,
    ) -> Result<()> {
        let (etcd, members) = (context.info.require_etcd()?, context.members()?);
        let is_own_asked = self.sources.contains(&etcd.name) && !self.endpoints.is_empty();
        let own = is_own_asked.then_some(&etcd.client_url);
        for endpoint in own.into_iter().chain(&self.endpoints) {
            let answer = members.read(endpoint);
            if answer.is_ok_and(|reply| is_old(reply.cluster_id)) {
                return Err(RepairError::StillServing(endpoint.clone()));
            }
        }
        Ok(())
    }
}

/// The mark is inside the data, so it comes and goes with it.
pub(super) fn mark_in(member_dir: &str, plan: &str) -> String {
    format!("{member_dir}/kdoctor-{plan}")
}

pub(super) fn is_restored(context: &Context) -> Result<bool> {
    let member_dir = context.info.require_etcd()?.member_dir();
    Ok(context.disk.exists(&mark_in(&member_dir, context.plan)))
}

pub(super) fn read_log(context: &Context, folder: &str) -> Result<LogTail> {
    LogTail::read(&context.disk.at(folder)).map_err(|source| RepairError::Log {
        folder: folder.to_owned(),
        source,
    })
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct CompareLog(pub(in crate::repair) Comparison);

fn replay_calls(copy: &str) -> [Call; 3] {
    let etcd = Call::new(["etcd", "--force-new-cluster"]).with([
        format!("--data-dir={copy}"),
        format!("--listen-client-urls={CLIENT_SOCKET}"),
        format!("--advertise-client-urls={CLIENT_SOCKET}"),
        format!("--listen-peer-urls={PEER_SOCKET}"),
        // Without a limit, so that the copy raises no alarm which the restored cluster would inherit.
        "--quota-backend-bytes=-1".to_owned(),
    ]);
    let etcdctl = Call::new(["etcdctl", "--endpoints", CLIENT_SOCKET]);
    let read = etcdctl.clone().with(["get", "health"]);
    let save = etcdctl.with(["snapshot", "save", "snapshot.db"]).slow();
    [etcd, read, save].map(|mut call| {
        call.folder = Some(copy.to_owned());
        call
    })
}

/// With `etcd_deployment_type: docker`, kubespray's `etcd` starts the member's own container, on its real data.
fn is_etcd_a_wrapper(context: &Context) -> bool {
    let program = context.disk.read("/usr/local/bin/etcd").unwrap_or_default();
    context.info.etcd_unit().is_some()
        && program.starts_with(b"#!")
        && String::from_utf8_lossy(&program).contains("docker run")
}

impl CompareLog {
    fn own_report(context: &Context) -> Result<LogReport> {
        let etcd = context.info.require_etcd()?;
        let log = read_log(context, &etcd.log_dir())?;
        Ok(LogReport {
            member: etcd.name.clone(),
            end: log.end,
            committed: log.committed,
            database: None,
        })
    }

    /// Writes a snapshot that has every entry of this member's log, and returns its digest.
    fn add_database(context: &Context, target: &str) -> Result<String> {
        let (disk, tools) = (context.disk, context.etcd_tools()?);
        let copy = context.backup.path("replay");
        disk.remove(&copy)?;
        etcd_data::copy_to(context, &copy)?;
        // --force-new-cluster drops the entries that this member has not yet noted as committed, though the leader
        // may have acknowledged them. A normal start would commit them.
        let folder = format!("{copy}/member/wal");
        let committed = read_log(context, &folder)?.commit_all();
        committed.map_err(|source| RepairError::Log { folder, source })?;

        let [etcd, read, save] = replay_calls(&copy);
        let mut throwaway = tools.start(etcd)?;
        // A read is answered only when every entry before it is applied. If etcd has ended, waiting is of no use.
        context.wait(
            "a copy of the data has every write in the log",
            || match throwaway.require_running() {
                Ok(()) => tools.output(read.clone()).map(|_| Ok(())),
                ended => Ok(ended),
            },
        )??;
        tools.output(save)?;
        drop(throwaway);
        disk.copy(&format!("{copy}/snapshot.db"), target, None)?;
        disk.remove(&copy)?;
        disk.digest(target)
    }
}

impl Act for CompareLog {
    fn describe(&self, info: &NodeInfo, plan: &str) -> Vec<Detail> {
        let Some(etcd) = &info.etcd else {
            return Vec::new();
        };
        let mut details = vec![Detail::Note(format!(
            "Note in {HANDOFF}/{plan} how far the log in {} goes.",
            etcd.log_dir()
        ))];
        if self.0.sources.contains(&etcd.name) && info.recipe.is_kubeadms() {
            details.push(Detail::Note(
                "If no other goes as far, mark a copy of it as committed, and add a snapshot of that:".to_owned(),
            ));
            let copy = format!("{}/replay", backup::folder_of(plan));
            details.extend(replay_calls(&copy).map(Detail::from));
        }
        details
    }

    fn check(&self, context: &Context) -> Result<()> {
        if is_restored(context)? {
            return Ok(());
        }
        let handoff = Handoff(context);
        let mut reports = handoff.reports_of(&self.0.compared)?;
        if context.info.recipe.is_kubeadms() {
            if let Some(best) = self.0.best(&reports)? {
                handoff.require_database(best)?;
            }
            let tools = context.etcd_tools()?;
            if is_etcd_a_wrapper(context) || !tools.has(&["etcd", "--version"]) {
                return Err(RepairError::NoEtcdTool("etcd"));
            }
            tools.restorer()?;
        }
        reports.push(Self::own_report(context)?);
        self.0.best(&reports)?;
        self.0.require_no_quorum(context, |_| true)
    }

    fn apply(&self, context: &Context) -> Result<()> {
        if is_restored(context)? {
            return Ok(());
        }
        let handoff = Handoff(context);
        drop(etcd_data::lock(context)?);
        let mut reports = handoff.reports_of(&self.0.compared)?;
        let mut own = Self::own_report(context)?;
        reports.push(own.clone());
        let best = self.0.best(&reports)?.map(|report| report.member.clone());
        if best.as_ref() == Some(&own.member) && context.info.recipe.is_kubeadms() {
            let target = handoff.database_of(&own.member);
            own.database = Some(Self::add_database(context, &target)?);
        }
        handoff.add(&own)?;
        for report in &reports {
            let is_beaten = Some(&report.member) != best.as_ref();
            if is_beaten {
                context.disk.remove(&handoff.database_of(&report.member))?;
            }
        }
        context.say(&format!(
            "this member's log ends with entry {} of term {}",
            own.end.index, own.end.term
        ));
        if let Some(best) = best {
            context.say(&format!("so far the data of {best} goes furthest"));
        }
        Ok(())
    }

    /// The copy that is played and its snapshot. The backup's own margin holds one of them.
    fn room(&self, _: &NodeInfo, etcd_bytes: u64) -> Vec<(String, u64)> {
        vec![(BACKUPS.to_owned(), etcd_bytes)]
    }

    fn undo_drops_writes(&self, context: &Context) -> bool {
        !context.info.recipe.is_kubeadms() && readdress::has_gone_on(context, true).unwrap_or(true)
    }

    fn undo_on_node(&self, context: &Context) -> Result<()> {
        if context.info.recipe.is_kubeadms() {
            return Ok(());
        }
        readdress::go_back(context)
    }

    fn clear_away(&self, context: &Context) -> Result<()> {
        context.disk.remove(&context.backup.path("replay"))?;
        context.disk.remove(&context.backup.path("replay.partial"))
    }
}
