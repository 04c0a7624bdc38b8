//! Makes a rule from its file. Whatever can be wrong with one shows now, and not in a scan.

use super::check::{Check, Run};
use super::mistakes::Mistake;
use super::rule::{NamedCheck, Pass, Rule};
use super::selectors::Selectors;
use super::{RuleSpec, registry, validation};
use crate::select::{Selector, SelectorSpec};
use crate::syntax::{SyntaxError, toml};

impl Rule {
    pub(super) fn compile(
        text: &str,
        component: Option<&'static str>,
    ) -> Result<Self, SyntaxError> {
        Self::from_spec(toml::parse(text)?, component).map_err(|mistake| mistake.locate(text))
    }

    pub(super) fn from_spec(
        mut spec: RuleSpec,
        component: Option<&'static str>,
    ) -> Result<Self, Mistake> {
        let check = validation::validate(&spec)?;
        let compile = |specs: &mut Vec<SelectorSpec>, keys: &[&str]| {
            compile(std::mem::take(specs), keys, check)
        };

        let mut arguments = Vec::new();
        for parameter in check.iter().flat_map(|check| check.parameters) {
            let mut specs = spec.with.remove(parameter.name).unwrap_or_default();
            arguments.push((
                parameter.name,
                compile(&mut specs, &["with", parameter.name])?,
            ));
        }
        Ok(Self {
            component,
            check: check.and_then(named),
            selectors: compile(&mut spec.matches, &["match"])?,
            running_values: compile(&mut spec.running, &["running"])?,
            overriding_values: compile(&mut spec.overriding, &["overriding"])?,
            standby_values: compile(&mut spec.standby, &["standby"])?,
            preconditions: compile(&mut spec.given, &["given"])?,
            arguments,
            spec,
        })
    }
}

fn named(check: &'static Check) -> Option<NamedCheck> {
    Some(NamedCheck {
        name: check.name,
        position: registry::all().position(|other| std::ptr::eq(other, check))?,
        pass: match check.run {
            Run::OnCluster(_) | Run::OnEachNode(_) => Pass::First,
            Run::Last => Pass::CatchAll,
            Run::OnLinks(_) => Pass::Links,
            Run::OnRepository(_) => Pass::Repository,
        },
        fills_other: check.other.is_some(),
        fills_detail: check.detail.is_some(),
    })
}

/// `keys` says where the selectors stand in the file.
fn compile(
    specs: Vec<SelectorSpec>,
    keys: &[&str],
    check: Option<&Check>,
) -> Result<Selectors, Mistake> {
    let selectors = Selector::compile_all(specs)
        .map_err(|(index, reason)| Mistake::in_table(keys, index, reason))?;
    let pairs_objects = keys == ["standby"] || check.is_some_and(|check| check.pairs_by_key);
    if !pairs_objects && let Some(index) = selectors.iter().position(Selector::has_keys) {
        let reason = "`key` does not apply here: only the check `paired-addresses` pairs objects, and `[[standby]]` values";
        return Err(Mistake::in_table(keys, index, reason).at_key("key"));
    }
    Ok(Selectors::new(selectors))
}
