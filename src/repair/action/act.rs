//! What every action can do. The dry run and the repair are two uses of the same value.

use crate::repair::context::Context;
use crate::repair::error::Result;
use crate::repair::host::system::Call;
use crate::repair::node_info::NodeInfo;

/// One line of what an action shows of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    /// Quoted for a shell.
    Command(String),
    Note(String),
    Removed(String),
    Added(String),
}

impl From<Call> for Detail {
    fn from(call: Call) -> Self {
        Self::Command(call.to_string())
    }
}

pub(in crate::repair) trait Act {
    /// `plan` is the plan's id, which is in the names of its folders.
    fn describe(&self, info: &NodeInfo, plan: &str) -> Vec<Detail>;

    /// Finds out, without changing anything, whatever could make `apply` fail. All checks run before any `apply`.
    fn check(&self, _context: &Context) -> Result<()> {
        Ok(())
    }

    /// The bytes that it needs free in each folder. `etcd_bytes` is the size of the largest member's data.
    fn room(&self, _info: &NodeInfo, _etcd_bytes: u64) -> Vec<(String, u64)> {
        Vec::new()
    }

    /// Safe to run again after it finished, and after a power cut at any point in it.
    fn apply(&self, context: &Context) -> Result<()>;

    /// False while the node lacks a lasting change that `apply` makes.
    fn is_in_place(&self, _context: &Context) -> Result<bool> {
        Ok(true)
    }

    /// The files that it changes, which an undo puts back from the backup.
    fn files(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Removes the working copies that a run which stopped in it has left. They may hold Secrets.
    fn clear_away(&self, _context: &Context) -> Result<()> {
        Ok(())
    }

    /// Whether its undo would take away writes that etcd has acknowledged since.
    fn undo_drops_writes(&self, _context: &Context) -> bool {
        false
    }

    /// Takes back what it changed through etcd or the API, and so needs the cluster to serve.
    fn undo_in_cluster(&self, _context: &Context) -> Result<()> {
        Ok(())
    }

    /// Takes back what else it changed on the node. The kubelet is stopped, and the files are as they were.
    fn undo_on_node(&self, _context: &Context) -> Result<()> {
        Ok(())
    }
}
