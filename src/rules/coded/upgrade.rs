//! Words the edits that `kubeadm upgrade` will drop, each with the lines that would keep it.

use crate::address::{addresses_in, is_routable};
use crate::contents::ProgramName;
use crate::rules::case::Case;
use crate::rules::check::{Check, Run};
use crate::rules::faults::Faults;
use crate::rules::finding::Finding;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;
use crate::upgrade::{Change, Edit, Harm};

pub(in crate::rules) const CHECK: Check = Check {
    about: "Each flag and mount of a control plane's manifest against what kubeadm will write from its stored \
            configuration and patches. It is broken where the difference loses data or cuts a link.",
    cases: &[(Case::Unknown, "The cluster may not work without the edit.")],
    other: Some("What the upgrade does."),
    detail: Some("What to change so that it does not."),
    ..Check::new("dropped-edit", Run::OnLinks(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, faults: &Faults<'_, 'r>) {
    for edit in faults.edits {
        let effect = effect(edit);
        // A report shows the text that a place spans.
        let mut place = edit.place.clone();
        if matches!(&edit.change, Change::Flag { values, .. } if values.iter().any(|value| shown(value).is_none()))
        {
            place.span.end = place.span.start;
        }
        let finding =
            Finding::new(rule, State::Fragile, Some(edit.node), place).with_detail(cure(edit));
        let mut finding = finding.against(&effect);
        match &edit.harm {
            Harm::Little => {}
            Harm::Unknown => (finding.case, finding.may_stop) = (Case::Unknown, true),
            Harm::Proven(harm) => {
                finding.set_state(State::Broken);
                finding.other = Some(format!("{effect}, and then {harm}").into());
            }
        }
        sink.report(finding);
    }
}

fn effect(edit: &Edit) -> String {
    let program = edit.program.name();
    match &edit.change {
        Change::Flag { name, written, .. } if written.is_empty() => {
            format!("drops --{name} from {program}")
        }
        Change::Flag { name, written, .. } => match shown(&written[0]) {
            Some(value) => format!("sets {program}'s --{name} back to {value}"),
            None => format!("sets {program}'s --{name} back"),
        },
        Change::RemovedFlag { name } => {
            format!("gives {program} the flag --{name}, which its manifest lacks")
        }
        Change::Mount { inside, .. } => format!("drops the mount {inside} from {program}"),
        Change::DataFolder { now, written } => format!("moves etcd from {now} to {written}"),
    }
}

fn cure(edit: &Edit) -> String {
    let (section, map) = (&edit.section, "the kubeadm-config ConfigMap");
    let patch = format!(
        "a patch in /etc/kubernetes/patches/{}+json.yaml, and upgrade with `--patches /etc/kubernetes/patches`",
        edit.program.name()
    );
    match &edit.change {
        // The configuration is every control plane's.
        Change::Flag { name, values, .. }
            if values.iter().any(|value| has_a_machines_address(value)) =>
        {
            format!("put --{name} into {patch}")
        }
        Change::Flag { name, values, .. } => {
            let lines = values.iter().map(|value| {
                let value = shown(value).unwrap_or("AS IN THE MANIFEST");
                if edit.is_list {
                    format!("`- {{name: {name}, value: \"{value}\"}}`")
                } else {
                    format!("`{name}: \"{value}\"`")
                }
            });
            format!(
                "put {} under {section}.extraArgs in {map}",
                lines.collect::<Vec<_>>().join(" and ")
            )
        }
        Change::RemovedFlag { name } => format!("take {name} out of {section}.extraArgs in {map}"),
        Change::Mount { inside, .. } if edit.program == ProgramName::Etcd => {
            format!("put the mount {inside} into {patch}")
        }
        Change::Mount { inside, on_host } => {
            let name = inside
                .trim_matches('/')
                .to_lowercase()
                .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            format!(
                "put `- {{name: {name}, hostPath: {on_host}, mountPath: {inside}}}` under {section}.extraVolumes in {map}"
            )
        }
        Change::DataFolder { now, .. } => format!("put `dataDir: {now}` under {section} in {map}"),
    }
}

fn has_a_machines_address(value: &str) -> bool {
    addresses_in(value)
        .any(|mention| !mention.is_range() && mention.host.ip().is_some_and(is_routable))
}

/// A path, a switch, a number or addresses. Any other value may be a secret.
fn shown(value: &str) -> Option<&str> {
    let is_path = value.starts_with('/') && !value.contains(' ');
    let without_schemes = value.replace("https://", "").replace("http://", "");
    let is_numbers = without_schemes
        .chars()
        .all(|c| c.is_ascii_digit() || ".:,/[]".contains(c));
    (is_path || is_numbers || matches!(value, "true" | "false")).then_some(value)
}
