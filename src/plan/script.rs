//! A stage as a bash script: its values, its steps, then the functions that they call.

use std::fmt::Write;

use super::action::Action;
use super::quote::{file_name, one_line, word};
use super::{Plan, Stage};

const ALWAYS: [&str; 7] = [
    include_str!("shell/script.sh"),
    include_str!("shell/checks.sh"),
    include_str!("shell/backup.sh"),
    include_str!("shell/runtime.sh"),
    include_str!("shell/files.sh"),
    include_str!("shell/addresses.sh"),
    include_str!("shell/api.sh"),
];
const CERTIFICATES: &str = include_str!("shell/certificates.sh");
const ETCD: &str = include_str!("shell/etcd.sh");
const RESTORE: &str = include_str!("shell/restore.sh");

/// `NN-NODE.sh`, with as many digits as keep `total` scripts in name order.
pub(crate) fn name(stage: &Stage, number: usize, total: usize) -> String {
    let width = total.to_string().len().max(2);
    format!("{number:0width$}-{}.sh", file_name(&stage.node))
}

pub(crate) fn text(plan: &Plan, stage: &Stage) -> String {
    let mut text = format!(
        "#!/bin/bash\n# Written by kdoctor plan. Run it as root on {}, after the scripts with lower numbers.\n\
         # It checks before it changes anything, and can run again. With --undo it puts its backup back.\n\
         # shellcheck disable=SC2016\n\n",
        one_line(&stage.node)
    );
    let host = stage.host.as_deref().unwrap_or_default().to_lowercase();
    for (variable, value) in [("PLAN", &plan.id), ("NODE", &stage.node), ("HOST", &host)] {
        let value = word(value);
        // Always in quotes, or shellcheck takes a name such as "host" for a command.
        let _ = writeln!(
            text,
            "{variable}={}",
            if value.ends_with('\'') {
                value
            } else {
                format!("'{value}'")
            }
        );
    }
    text += "\nrepair() {";
    for step in &stage.steps {
        let _ = writeln!(text, "\n  step {}", word(&step.title));
        for call in step.actions.iter().flat_map(Action::calls) {
            let _ = writeln!(text, "  {call}");
        }
    }
    text += "}\n";

    let uses = |wanted: fn(&Action) -> bool| {
        stage
            .steps
            .iter()
            .flat_map(|step| &step.actions)
            .any(wanted)
    };
    let optional = [
        (
            CERTIFICATES,
            uses(|action| matches!(action, Action::RequireAuthority(_))),
        ),
        (ETCD, uses(|action| matches!(action, Action::RequireEtcd))),
        (
            RESTORE,
            uses(|action| matches!(action, Action::RequireEtcdutl)),
        ),
    ];
    for part in ALWAYS.into_iter().chain(
        optional
            .into_iter()
            .filter_map(|(part, used)| used.then_some(part)),
    ) {
        // The first line tells shellcheck how to read the file alone.
        text += "\n";
        text += part.split_once('\n').map_or(part, |(_, rest)| rest);
    }
    text + "\nmain \"$@\" </dev/null\n"
}
