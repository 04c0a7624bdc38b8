//! The folder that travels from member to member during a restore. Each adds a note of how far its log goes, and the
//! one that goes furthest adds its database. It also brings the workers their renewed certificates.

use serde::{Deserialize, Serialize};

use super::act::{Act, Detail};
use crate::quote::file_name;
use crate::repair::context::Context;
use crate::repair::error::{RepairError, Result};
use crate::repair::node_info::NodeInfo;
use crate::syntax::etcd::LogEnd;

pub(crate) const HANDOFF: &str = "/var/lib/kdoctor/handoff";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LogReport {
    pub(super) member: String,
    pub(super) end: LogEnd,
    /// The last entry that it knows a majority to have.
    #[serde(default)]
    pub(super) committed: u64,
    /// The digest of its database, if it added that.
    pub(super) database: Option<String>,
}

pub(super) struct Handoff<'c, 'a>(pub(super) &'c Context<'a>);

impl Handoff<'_, '_> {
    pub(super) fn folder(&self) -> String {
        format!("{HANDOFF}/{}", self.0.plan)
    }

    pub(super) fn database_of(&self, member: &str) -> String {
        format!("{}/{}.db", self.folder(), file_name(member))
    }

    fn note_of(&self, member: &str) -> String {
        format!("{}/{}.json", self.folder(), file_name(member))
    }

    pub(super) fn add(&self, report: &LogReport) -> Result<()> {
        self.0
            .disk
            .write_json(&self.note_of(&report.member), report)
    }

    /// Fails unless each of the members has done its part.
    pub(super) fn reports_of(&self, members: &[String]) -> Result<Vec<LogReport>> {
        let mut reports = Vec::new();
        for member in members {
            let report = self.0.disk.read_json(&self.note_of(member))?;
            reports.push(report.ok_or_else(|| RepairError::NotCompared {
                member: member.clone(),
                folder: self.folder(),
            })?);
        }
        Ok(reports)
    }

    /// Fails unless the database came through whole.
    pub(super) fn require_database(&self, report: &LogReport) -> Result<String> {
        let path = self.database_of(&report.member);
        if self.0.disk.exists(&path) && Some(self.0.disk.digest(&path)?) == report.database {
            Ok(path)
        } else {
            Err(RepairError::BadHandoff(self.folder()))
        }
    }
}

/// The first of the reports that a normal start could elect as leader. Its log has every write that was acknowledged.
pub(super) fn best<'b>(
    reports: impl IntoIterator<Item = &'b LogReport>,
) -> Result<Option<&'b LogReport>> {
    let reports: Vec<&LogReport> = reports.into_iter().collect();
    let mut best: Option<&LogReport> = None;
    for &report in &reports {
        match best {
            Some(other) if other.end.cluster_id != report.end.cluster_id => {
                return Err(RepairError::TwoHistories(
                    other.member.clone(),
                    report.member.clone(),
                ));
            }
            Some(other) if !report.end.is_beyond(&other.end) => {}
            _ => best = Some(report),
        }
    }
    // In one history the best log has every entry that any member has seen committed.
    if let Some(best) = best
        && let Some(other) = reports
            .iter()
            .find(|other| other.committed > best.end.index)
    {
        return Err(RepairError::TwoHistories(
            best.member.clone(),
            other.member.clone(),
        ));
    }
    Ok(best)
}

/// The database holds every Secret, so it must not travel on to the workers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct ClearHandoff;

impl Act for ClearHandoff {
    fn describe(&self, _: &NodeInfo, plan: &str) -> Vec<Detail> {
        vec![Detail::Note(format!(
            "Remove {HANDOFF}/{plan}, which holds every Secret."
        ))]
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let folder = Handoff(context).folder();
        context.disk.remove(&folder)?;
        context.say(&format!("removed {folder}"));
        Ok(())
    }
}
