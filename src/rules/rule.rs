//! A rule that is ready to run.

use super::selectors::Selectors;
use super::spec::{Audience, NodeRole, Role, RuleSpec, Subject};
use super::wording::Placeholder;
use super::{Case, State, wording};
use crate::cluster::Node;
use crate::contents::Contents;
use crate::select::Selector;

#[derive(Debug)]
pub(crate) struct Rule {
    pub(super) spec: RuleSpec,
    /// The folder that holds a built-in rule. A user's rule has none.
    pub(crate) component: Option<&'static str>,
    pub(super) check: Option<NamedCheck>,
    /// Its `[[match]]` tables.
    pub(super) selectors: Selectors,
    pub(super) running_values: Selectors,
    pub(super) overriding_values: Selectors,
    pub(super) standby_values: Selectors,
    /// Its `[[given]]` tables.
    pub(super) preconditions: Selectors,
    /// Its `[[with.NAME]]` tables, for each parameter of its check.
    pub(super) arguments: Vec<(&'static str, Selectors)>,
}

/// What a rule knows of its check. The check's code reports findings, which know their rule, so that is in `registry`.
#[derive(Clone, Copy, Debug)]
pub(super) struct NamedCheck {
    pub(super) name: &'static str,
    pub(super) position: usize,
    pub(super) pass: Pass,
    pub(super) fills_other: bool,
    pub(super) fills_detail: bool,
}

/// When a check runs, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pass {
    First,
    CatchAll,
    Links,
    Repository,
}

/// Further values that a check needs. A rule selects them with `[[with.NAME]]`.
#[derive(Debug)]
pub(crate) struct Parameter {
    pub(crate) name: &'static str,
    pub(crate) about: &'static str,
}

impl std::ops::Deref for Rule {
    type Target = RuleSpec;

    fn deref(&self) -> &RuleSpec {
        &self.spec
    }
}

impl Rule {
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

    pub(crate) fn names_check(&self, name: &str, variant: Option<&str>) -> bool {
        self.spec.check.as_deref() == Some(name) && self.variant.as_deref() == variant
    }

    pub(super) fn runs_in(&self, pass: Pass) -> bool {
        self.check.is_some_and(|check| check.pass == pass)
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
        let fills_other =
            !self.running_values.is_empty() || self.check.is_some_and(|check| check.fills_other);
        let fills_detail = self.check.is_some_and(|check| check.fills_detail);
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
