//! The second round of a restore. Without quorum etcd cannot change its member list, so each member is rebuilt from
//! the one database that the first round chose, with the new peer URLs.

use serde::{Deserialize, Serialize};

use super::act::{Act, Detail};
use super::compare::{Comparison, is_restored, mark_in, read_log};
use super::etcd_data::{self, Exchange, NewData};
use super::handoff::{HANDOFF, Handoff, LogReport};
use super::recovery;
use crate::repair::context::Context;
use crate::repair::error::{RepairError, Result};
use crate::repair::host::backup;
use crate::repair::host::system::Call;
use crate::repair::node_info::{LocalEtcd, NodeInfo};
use crate::repair::saved_cluster::has_hash;

/// Clients may have seen a later revision than the database holds. A jump ahead makes them all list again.
const BUMP: [&str; 2] = ["--bump-revision=1000000000", "--mark-compacted"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct Restore {
    /// `None` in a recovery, which brings its own snapshot.
    pub(in crate::repair) comparison: Option<Comparison>,
    pub(in crate::repair) peer_urls: String,
    /// Every member, as `--initial-cluster` lists them.
    pub(in crate::repair) cluster: String,
}

/// etcd's tools want to make the data folder themselves, so they get one inside the real one.
fn workshop(etcd: &LocalEtcd) -> String {
    format!("{}/kdoctor.partial", etcd.data_dir)
}

fn log_workshop(wal_dir: &str) -> String {
    format!("{wal_dir}.kdoctor.partial")
}

impl Restore {
    fn call(&self, tool: &str, etcd: &LocalEtcd, plan: &str) -> Call {
        let snapshot = format!("{}/snapshot.db", backup::folder_of(plan));
        let log = etcd
            .wal_dir
            .iter()
            .map(|folder| format!("--wal-dir={}", log_workshop(folder)));
        Call::new([tool, "snapshot", "restore", &snapshot])
            .with([
                format!("--data-dir={}", workshop(etcd)),
                format!("--name={}", etcd.name),
                format!("--initial-advertise-peer-urls={}", self.peer_urls),
                format!("--initial-cluster={}", self.cluster),
                // The token gives the cluster a new id, so that a member with old data cannot join it.
                format!("--initial-cluster-token=kdoctor-{plan}"),
            ])
            .with(log)
            .slow()
    }

    /// The path of the chosen database, once it is certain that restoring it loses nothing.
    fn chosen(&self, context: &Context) -> Result<String> {
        let Some(comparison) = &self.comparison else {
            return Ok(context.backup.path(recovery::SNAPSHOT));
        };
        let etcd = context.info.require_etcd()?;
        let handoff = Handoff(context);
        let reports = handoff.reports_of(&comparison.compared)?;
        let best = comparison.best(&reports)?;
        let database = handoff
            .require_database(best.ok_or_else(|| RepairError::BadHandoff(handoff.folder()))?)?;
        if comparison.compared.contains(&etcd.name) && context.disk.exists(&etcd.log_dir()) {
            let now = read_log(context, &etcd.log_dir())?.end;
            let is_outdated = |report: &LogReport| report.member == etcd.name && report.end != now;
            if reports.iter().any(is_outdated) {
                return Err(RepairError::WentOn);
            }
        }
        let is_old = |id| reports.iter().any(|report| report.end.cluster_id == id);
        comparison.require_no_quorum(context, is_old)?;
        Ok(database)
    }

    /// Builds the new data beside the old.
    fn stage(&self, context: &Context, exchange: &Exchange) -> Result<()> {
        let (disk, etcd) = (context.disk, context.info.require_etcd()?);
        let tools = context.etcd_tools()?;
        let _stopped = etcd_data::lock(context)?;
        let snapshot = context.backup.path("snapshot.db");
        disk.copy(&self.chosen(context)?, &snapshot, None)?;
        Self::clear_workshops(context)?;
        disk.create_folder(&etcd.data_dir)?;

        let tool = tools.restorer()?;
        let mut call = self.call(tool, etcd, context.plan);
        if tools.has(&[tool, "snapshot", "restore", BUMP[0], BUMP[1], "--help"]) {
            call = call.with(BUMP);
        } else {
            context.caution(
                "before 3.5.10 etcd cannot move its revision ahead; restart the workloads that watch the API",
            );
        }
        if self.comparison.is_none() && !has_hash(disk.size(&snapshot)?) {
            call = call.with(["--skip-hash-check"]);
        }
        tools.output(call)?;

        let member = format!("{}/member", workshop(etcd));
        disk.write(&mark_in(&member, context.plan), b"")?;
        let made = std::iter::once(member).chain(etcd.wal_dir.as_deref().map(log_workshop));
        for (new, folder) in made.zip(etcd.folders()) {
            disk.adopt(&new, &etcd.data_dir)?;
            disk.remove(&exchange.staged(&folder))?;
            disk.rename(&new, &exchange.staged(&folder))?;
        }
        Self::clear_workshops(context)?;
        disk.remove(&snapshot)
    }

    fn clear_workshops(context: &Context) -> Result<()> {
        let etcd = context.info.require_etcd()?;
        if let Some(wal_dir) = &etcd.wal_dir {
            context.disk.remove(&log_workshop(wal_dir))?;
        }
        context.disk.remove(&workshop(etcd))
    }
}

impl Act for Restore {
    fn describe(&self, info: &NodeInfo, plan: &str) -> Vec<Detail> {
        let Some(etcd) = &info.etcd else {
            return Vec::new();
        };
        let mut details = vec![
            self.call("etcdutl", etcd, plan).with(BUMP).into(),
            Detail::Note(
                "Without etcdutl, etcdctl does it. Before 3.5.10 the last two flags are left out."
                    .to_owned(),
            ),
        ];
        for folder in etcd.folders() {
            let kept = Exchange::kept(&folder, plan);
            details.push(Detail::Note(format!(
                "Replace {folder} with the result, and keep the old data as {kept}."
            )));
        }
        details
    }

    fn check(&self, context: &Context) -> Result<()> {
        // A recovery has etcd's tools only once its kubelet has fetched them.
        if self.comparison.is_none() || is_restored(context)? || Exchange::new(context)?.has_begun()
        {
            return Ok(());
        }
        self.chosen(context)?;
        context.etcd_tools()?.restorer().map(drop)
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let exchange = Exchange::new(context)?;
        if !exchange.has_begun() {
            if is_restored(context)? {
                return Ok(());
            }
            self.stage(context, &exchange)?;
        }
        exchange.finish(NewData::Staged)?;
        let kept = Exchange::kept(&context.info.require_etcd()?.member_dir(), context.plan);
        context.say(&format!("restored etcd's data; the old data is in {kept}"));
        Ok(())
    }

    fn is_in_place(&self, context: &Context) -> Result<bool> {
        is_restored(context)
    }

    /// The handoff folder holds the best database so far, and for a moment a better one.
    fn room(&self, info: &NodeInfo, etcd_bytes: u64) -> Vec<(String, u64)> {
        let data = info
            .etcd
            .iter()
            .map(|etcd| (etcd.data_dir.clone(), etcd_bytes));
        data.chain([(HANDOFF.to_owned(), 2 * etcd_bytes)]).collect()
    }

    fn clear_away(&self, context: &Context) -> Result<()> {
        context.disk.remove(&context.backup.path("snapshot.db"))?;
        let exchange = Exchange::new(context)?;
        if !exchange.has_begun() {
            for folder in context.info.require_etcd()?.folders() {
                context.disk.remove(&exchange.staged(&folder))?;
            }
        }
        Self::clear_workshops(context)
    }

    /// A restored log is in its first term until the members have elected a leader.
    fn undo_drops_writes(&self, context: &Context) -> bool {
        let log = context
            .info
            .require_etcd()
            .and_then(|etcd| read_log(context, &etcd.log_dir()));
        is_restored(context).unwrap_or(true) && !log.is_ok_and(|log| log.end.term <= 1)
    }

    fn undo_on_node(&self, context: &Context) -> Result<()> {
        Exchange::new(context)?.reverse()
    }
}
