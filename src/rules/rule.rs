//! A rule that is ready to run. Whatever can be wrong with one shows when it is loaded, and not in a scan.

use super::checks::{Check, Parameter, Run};
use super::mistakes::Mistake;
use super::selectors::Selectors;
use super::spec::{Audience, NodeRole, Role, RuleSpec, Subject};
use super::wording::Placeholder;
use super::{Case, State, validation, wording};
use crate::cluster::Node;
use crate::contents::Contents;
use crate::select::{Selector, SelectorSpec};
use crate::syntax::{SyntaxError, toml};

#[derive(Debug)]
pub(crate) struct Rule {
    spec: RuleSpec,
    /// The folder that holds a built-in rule. A user's rule has none.
    pub(crate) component: Option<&'static str>,
    pub(super) check: Option<&'static Check>,
    /// Its `[[match]]` tables.
    pub(super) selectors: Selectors,
    pub(super) running_values: Selectors,
    pub(super) overriding_values: Selectors,
    pub(super) standby_values: Selectors,
    /// Its `[[given]]` tables.
    preconditions: Selectors,
    /// Its `[[with.NAME]]` tables, for each parameter of its check.
    arguments: Vec<(&'static str, Selectors)>,
}

impl std::ops::Deref for Rule {
    type Target = RuleSpec;

    fn deref(&self) -> &RuleSpec {
        &self.spec
    }
}

impl Rule {
    pub(super) fn compile(
        text: &str,
        component: Option<&'static str>,
    ) -> Result<Self, SyntaxError> {
        Self::from_spec(toml::parse(text)?, text, component)
    }

    /// `text` serves only to find the line of a mistake.
    pub(super) fn from_spec(
        spec: RuleSpec,
        text: &str,
        component: Option<&'static str>,
    ) -> Result<Self, SyntaxError> {
        Self::build(spec, component).map_err(|mistake| mistake.locate(text))
    }

    fn build(mut spec: RuleSpec, component: Option<&'static str>) -> Result<Self, Mistake> {
        let check = validation::validate(&spec)?;
        let compile = |specs: &mut Vec<SelectorSpec>, keys: &[&str]| {
            compile(std::mem::take(specs), keys, check)
        };

        let mut arguments = Vec::new();
        for parameter in check.iter().flat_map(|check| check.parameters) {
            let selectors = match spec.with.get_mut(parameter.name) {
                Some(specs) => compile(specs, &["with", parameter.name])?,
                // Before parameters had names, a check took its first parameter from `[[running]]`.
                None => compile(&mut spec.running, &["running"])?,
            };
            arguments.push((parameter.name, selectors));
        }
        Ok(Self {
            component,
            check,
            selectors: compile(&mut spec.matches, &["match"])?,
            running_values: compile(&mut spec.running, &["running"])?,
            overriding_values: compile(&mut spec.overriding, &["overriding"])?,
            standby_values: compile(&mut spec.standby, &["standby"])?,
            preconditions: compile(&mut spec.given, &["given"])?,
            arguments,
            spec,
        })
    }

    /// Fails if `supersedes` names an id that none of `rules` has. That shows only once all of them are loaded.
    pub(super) fn check_supersedes(&self, text: &str, rules: &[Self]) -> Result<(), SyntaxError> {
        let ids = || rules.iter().map(|rule| rule.id.as_str());
        for id in self.supersedes.iter() {
            if !ids().any(|known| known == id) {
                return Err(
                    Mistake::at(&["supersedes"], toml::unknown("rule", id, ids())).locate(text),
                );
            }
        }
        Ok(())
    }

    /// Every selector that it has, under any key. Together they say what a scan must read for it.
    pub(crate) fn all_selectors(&self) -> impl Iterator<Item = &Selector> {
        let own = [
            &self.selectors,
            &self.running_values,
            &self.overriding_values,
            &self.standby_values,
            &self.preconditions,
        ];
        let of_check = self.arguments.iter().map(|(_, selectors)| selectors);
        own.into_iter().chain(of_check).flatten()
    }

    pub(crate) fn uses(&self, check: &Check) -> bool {
        self.check.is_some_and(|own| std::ptr::eq(own, check))
    }

    pub(super) fn run(&self) -> Option<Run> {
        self.check.map(|check| check.run)
    }

    /// The selectors that it gives one of its check's parameters.
    pub(super) fn with(&self, parameter: &Parameter) -> &Selectors {
        let argument = self
            .arguments
            .iter()
            .find(|(name, _)| *name == parameter.name);
        &argument
            .expect("a check lists each parameter that it reads")
            .1
    }

    pub(crate) fn subject(&self) -> Subject {
        match (self.subject, self.role) {
            (Some(subject), _) => subject,
            (None, Some(Role::Dial)) => Subject::External,
            (None, _) => Subject::ThisNode,
        }
    }

    pub(super) fn audience(&self) -> Option<Audience> {
        let advertises_its_node =
            self.role == Some(Role::Advertise) && self.subject() == Subject::ThisNode;
        self.reached_by
            .or(advertises_its_node.then_some(Audience::Nodes))
    }

    pub(super) fn state_if_stale(&self) -> State {
        self.if_stale.unwrap_or(State::Broken)
    }

    /// Whether `held_by` lets it look at this node's files. Files of no node count as a worker's.
    pub(super) fn concerns(&self, node: Option<&Node>) -> bool {
        let is_control_plane = node.is_some_and(|node| node.is_control_plane);
        match self.held_by {
            Some(NodeRole::ControlPlane) => is_control_plane,
            Some(NodeRole::Worker) => !is_control_plane,
            None => true,
        }
    }

    /// Whether its check may run here: it has no `[[given]]`, or one of them finds something.
    pub(super) fn is_given(&self, contents: &Contents) -> bool {
        self.preconditions.is_empty() || self.preconditions.finds_any(contents)
    }

    /// A placeholder in its texts that only a check fills, and that its own does not.
    pub(crate) fn unfilled_placeholder(&self) -> Option<&str> {
        let fills_other = !self.running_values.is_empty()
            || self.check.is_some_and(|check| check.other.is_some());
        let fills_detail = self.check.is_some_and(|check| check.detail.is_some());
        let texts = self.message.iter().chain([&self.risk, &self.fix]);
        for (_, template) in texts.flat_map(|text| text.all()) {
            for (_, name) in wording::names_in_braces(template) {
                match name.parse() {
                    Ok(Placeholder::Other) if !fills_other => return Some(name),
                    Ok(Placeholder::Detail) if !fills_detail => return Some(name),
                    _ => {}
                }
            }
        }
        None
    }

    /// One of its texts as it reads outside any finding.
    pub(crate) fn in_general(&self, template: &str) -> String {
        wording::generic(template, self.check.map(|check| check.name))
    }

    /// What it says may stop, outside any finding.
    pub(crate) fn general_risk(&self) -> String {
        self.in_general(self.risk.best(&[Case::Broken]))
    }

    /// What it advises, outside any finding.
    pub(crate) fn general_fix(&self) -> String {
        self.in_general(self.fix.best(&[Case::Broken, Case::Fragile]))
    }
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
