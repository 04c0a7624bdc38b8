//! Why the coordinator refuses a request. Nothing has changed, and each message names a command that leads on.

/// The fields that hold a command have it in backticks.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(
        "{repair} is not finished, and this request is another. Finish it with {same}, take it back with {undo}, or \
         close it with {abandon}. Then run this again"
    )]
    OtherRequest {
        repair: String,
        same: String,
        undo: String,
        abandon: String,
    },
    #[error(
        "{repair} is not finished, and {node} has moved again since. Close it with {abandon}, and run this again"
    )]
    MovedOn {
        repair: String,
        node: String,
        abandon: String,
    },
    #[error(
        "the undo of {repair} is not finished. Finish it with {undo}, or close it with {abandon}"
    )]
    UndoUnfinished {
        repair: String,
        undo: String,
        abandon: String,
    },
    #[error(
        "{repair} cannot go on: {reason}. See to that, take the repair back with {undo}, or close it with {abandon}"
    )]
    CannotResume {
        repair: String,
        reason: String,
        undo: String,
        abandon: String,
    },
    #[error(
        "{repair} made some of these moves, and making them again would move some addresses twice. {safe} makes those \
         that are safe. Change the rest by hand"
    )]
    PartlyMoved { repair: String, safe: String },
    #[error("the plan has steps for {0}, which is none of these nodes; name it with --node too")]
    NodeLeftOut(String),
    #[error("the input has no files from this node, {0}; collect a bundle here too")]
    NotInInput(String),
    #[error("the input holds several clusters; give one at a time")]
    SeveralClusters,
    #[error("there is no repair to undo")]
    NothingToUndo,
    #[error("{repair} cannot be undone: {reason}. {abandon} closes it if it is unfinished")]
    CannotUndo {
        repair: String,
        reason: String,
        abandon: String,
    },
    #[error("nothing was changed, and --yes is not enough for this. {} To undo it all the same, run {force}", hazards.join(" "))]
    NeedsForce { hazards: Vec<String>, force: String },
    #[error(
        "on {node}, etcd's data is half exchanged, and only this repair knows where its parts are. Finish it with {same}, or take it back with {undo}"
    )]
    HalfExchanged {
        node: String,
        same: String,
        undo: String,
    },
}
