//! Takes this node's last repair back, however far it got. The coordinator says in which order.
//!
//! What it changed in the cluster goes back through etcd and the API, so no write since the repair is lost. Only the
//! undo of a restore returns to older data, and that keeps the newer data beside it.

use serde::{Deserialize, Serialize};

use super::executor::Executor;
use crate::repair::action::{Act, Action, Start, Wait};
use crate::repair::context::Context;
use crate::repair::error::{RepairError, Result};
use crate::repair::host::tools::kubectl;
use crate::repair::journal::{Journal, JournalState};
use crate::repair::node_info::NodeInfo;

/// What an undo would do to this node, which has passed its checks.
#[derive(Serialize, Deserialize)]
pub(crate) struct UndoCheck {
    /// Whether the API answers this node now. A node that cannot ask takes it that it does.
    pub(crate) serves: bool,
    pub(crate) changes_files: bool,
    pub(crate) returns_to_older_data: bool,
    /// etcd may have taken writes that its older data lacks.
    pub(crate) drops_writes: bool,
    /// Why etcd cannot spare this member now.
    pub(crate) quorum_at_risk: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum UndoStep {
    Begin,
    /// The objects and etcd's member list, if the cluster answers now.
    TryCluster,
    /// The same, once it answers.
    Cluster,
    /// An embedded member that still ran would send the others all that they have just given up.
    StopEmbeddedMember,
    /// The files and etcd's data.
    Node,
    /// Waits until this control plane serves again.
    AwaitOwnServer,
    Finish,
    /// Waits until the node reaches the cluster.
    AwaitCluster,
}

impl Executor<'_> {
    pub(crate) fn check_undo(&self, node: &str) -> Result<UndoCheck> {
        let journal = self.newest_journal(node)?;
        let info = self.info_for_undo(&journal);
        let (context, actions) = (self.context(&journal.repair.plan, &info), journal.begun());
        let can_ask = kubectl::is_installed(self.around.system, &info).is_ok();
        let mut check = UndoCheck {
            serves: !can_ask
                || kubectl::as_kubelet(&info)
                    .with(["get", "--raw", "/readyz"])
                    .succeeds(self.around.system),
            changes_files: actions.iter().any(|action| {
                matches!(
                    action,
                    Action::EditFile(_)
                        | Action::Reissue(_)
                        | Action::Renew(_)
                        | Action::TakeRenewed(_)
                        | Action::SetAside(_)
                )
            }),
            returns_to_older_data: actions.iter().any(|action| action.replaces_etcd_data()),
            drops_writes: false,
            quorum_at_risk: None,
        };
        for action in actions {
            if let Action::Stop(stop) = action {
                stop.check(&context)?;
            }
            if action.guards_quorum() {
                let refusal = action.act().check(&context).err();
                check.quorum_at_risk = refusal.map(|error| error.to_string());
            }
            check.drops_writes |= action.act().undo_drops_writes(&context);
            for path in action.act().files() {
                context.backup.require_unchanged(path)?;
            }
        }
        Ok(check)
    }

    /// The node's own programs are at its old addresses once its files are back.
    fn info_for_undo(&self, journal: &Journal) -> NodeInfo {
        let mut info = journal
            .records
            .last()
            .map(|record| record.procedure.info.clone())
            .unwrap_or_default();
        if self.disk.exists(&files_back_mark(journal)) {
            info.go_back();
        }
        info
    }

    pub(crate) fn undo(&self, node: &str, step: UndoStep) -> Result<()> {
        let mut journal = self.newest_journal(node)?;
        if matches!(step, UndoStep::Begin | UndoStep::Finish) {
            self.clear_handoffs(None)?;
            journal.state = if step == UndoStep::Begin {
                JournalState::BeingUndone
            } else {
                JournalState::Undone
            };
            return journal.save(self.disk);
        }
        if journal.records.is_empty() {
            return Ok(());
        }
        let info = self.info_for_undo(&journal);
        let (context, actions) = (self.context(&journal.repair.plan, &info), journal.begun());
        let stopped_api = actions
            .iter()
            .any(|action| matches!(action, Action::Stop(stop) if stop.stops_api_server()));
        match step {
            UndoStep::Begin | UndoStep::Finish => Ok(()),
            UndoStep::TryCluster => undo_in_cluster(&actions, &context),
            UndoStep::Cluster => context.retry(|| undo_in_cluster(&actions, &context)),
            UndoStep::StopEmbeddedMember => match last_stop(&actions) {
                Some(stop) if !info.recipe.is_kubeadms() => stop.act().apply(&context),
                _ => Ok(()),
            },
            UndoStep::Node => {
                undo_on_node(&actions, &context)?;
                self.disk.write(&files_back_mark(&journal), b"")
            }
            UndoStep::AwaitOwnServer | UndoStep::AwaitCluster => {
                let signs = journal
                    .own_parts()
                    .last()
                    .map(|part| part.signs_of_life())
                    .unwrap_or_default();
                for sign in signs {
                    let is_own_server = matches!(sign, Wait::OwnApiServer | Wait::Learner);
                    if step == UndoStep::AwaitCluster || (is_own_server && stopped_api) {
                        sign.apply(&context)?;
                    }
                }
                Ok(())
            }
        }
    }
}

fn files_back_mark(journal: &Journal) -> String {
    format!("{}/files.put-back", journal.folder)
}

/// One object that is refused holds up no other.
fn undo_in_cluster(actions: &[&Action], context: &Context) -> Result<()> {
    // Data from before a restore has none of the repair's changes in it.
    let is_restore = |action: &&Action| matches!(action, Action::Restore(_) | Action::Readdress(_));
    if actions.iter().any(is_restore) {
        return Ok(());
    }
    // The member's entry comes last, as its old URL may cut it off.
    let (member, objects): (Vec<&Action>, Vec<&Action>) = actions
        .iter()
        .partition(|action| matches!(action, Action::UpdateMember(_)));
    let outcomes: Vec<Result<()>> = objects
        .iter()
        .chain(&member)
        .map(|action| action.act().undo_in_cluster(context))
        .collect();
    outcomes
        .into_iter()
        .collect::<Result<()>>()
        .map_err(|error| RepairError::ClusterNotUndone(Box::new(error)))
}

fn last_stop<'a>(actions: &[&'a Action]) -> Option<&'a Action> {
    actions
        .iter()
        .copied()
        .rfind(|action| matches!(action, Action::Stop(_)))
}

fn undo_on_node(actions: &[&Action], context: &Context) -> Result<()> {
    let stop = last_stop(actions);
    if let Some(stop) = stop {
        stop.act().apply(context)?;
    }
    // etcd's data goes first, since its manifest may be hidden. The programs that read the files come last.
    let (data, others): (Vec<&Action>, Vec<&Action>) = actions
        .iter()
        .rev()
        .partition(|action| action.replaces_etcd_data());
    for action in data {
        action.act().clear_away(context)?;
        action.act().undo_on_node(context)?;
    }
    for path in others.iter().flat_map(|action| action.act().files()) {
        if context.backup.put_back(path)? {
            context.say(&format!("put back {path}"));
        }
    }
    for action in others {
        action.act().clear_away(context)?;
        action.act().undo_on_node(context)?;
    }
    if stop.is_some() {
        Start.apply(context)?;
    }
    Ok(())
}
