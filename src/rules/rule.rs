//! A rule, compiled. Whatever can be wrong with one shows here, when it is loaded.

use super::checks::{self, Check};
use super::spec::{NodeRole, Role, RuleSpec, Subject};
use super::text::Text;
use super::wording::{PLACEHOLDERS, placeholders};
use crate::cluster::Node;
use crate::layout::{Contents, Selected, Selector, SelectorSpec};
use crate::syntax::{SyntaxError, toml};

const FORMAT: u32 = 1;
const CASES: [&str; 7] = [
    "differs",
    "broken",
    "fragile",
    "harmless",
    "unclassified",
    "stale",
    "loopback",
];

#[derive(Debug)]
pub(crate) struct Rule {
    spec: RuleSpec,
    /// The folder that holds it; `None` for a user's rule.
    pub(crate) component: Option<&'static str>,
    pub(super) selectors: Vec<Selector>,
    pub(super) running_values: Vec<Selector>,
    pub(super) overriding_values: Vec<Selector>,
    pub(super) standby_values: Vec<Selector>,
    preconditions: Vec<Selector>,
    pub(super) check: Option<&'static Check>,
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

    /// `text` serves only to locate a mistake.
    pub(super) fn from_spec(
        mut spec: RuleSpec,
        text: &str,
        component: Option<&'static str>,
    ) -> Result<Self, SyntaxError> {
        let at_key = |key: &str, reason: String| {
            let line =
                crate::syntax::lines(text).find(|(_, line)| line.trim_start().starts_with(key));
            SyntaxError::new(line.map_or(0, |(offset, _)| offset), reason)
        };
        let is_id = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        if let Some(format) = spec.format.filter(|format| *format > FORMAT) {
            return Err(at_key(
                "format",
                format!("rule format {format} is newer than this kdoctor reads"),
            ));
        } else if spec.id.is_empty() || !spec.id.bytes().all(is_id) {
            return Err(at_key(
                "id",
                "an id is lower-case letters, digits and dashes".into(),
            ));
        } else if spec.when.is_empty() {
            return Err(at_key(
                "when",
                "`when` needs at least one of restart, upgrade and join".into(),
            ));
        } else if spec.check.is_none() && (spec.matches.is_empty() || spec.role.is_none()) {
            return Err(at_key(
                "id",
                "a rule needs a `role` and a `[[match]]`, or else a `check`".into(),
            ));
        }
        let find = |name: &String| {
            let known = checks::ALL.iter().map(|check| check.name);
            let found = checks::ALL.iter().find(|check| check.name == name);
            found.ok_or_else(|| at_key("check", toml::unknown("check", name, known)))
        };
        let check = spec.check.as_ref().map(find).transpose()?;
        let cases = || {
            CASES
                .iter()
                .chain(check.map_or(&[][..], |check| check.cases))
                .copied()
        };
        let texts = [&spec.risk, &spec.fix].into_iter().chain(&spec.message);
        for (case, wording) in texts.flat_map(Text::all) {
            let at = |word: String, reason| SyntaxError::new(text.find(&word).unwrap_or(0), reason);
            if !case.is_empty() && cases().all(|known| known != case) {
                return Err(at(
                    format!("{case} ="),
                    toml::unknown("case", case, cases()),
                ));
            }
            if let Some((_, name)) =
                placeholders(wording).find(|(_, name)| !PLACEHOLDERS.contains(name))
            {
                return Err(at(
                    format!("{{{name}}}"),
                    toml::unknown("placeholder", name, PLACEHOLDERS),
                ));
            }
        }
        let compile = |specs: &mut Vec<SelectorSpec>, header: &str| {
            let at = |index| {
                text.match_indices(header)
                    .nth(index)
                    .map_or(0, |(offset, _)| offset)
            };
            Selector::compile_all(std::mem::take(specs))
                .map_err(|(index, reason)| SyntaxError::new(at(index), reason))
        };
        let (selectors, running_values) = (
            compile(&mut spec.matches, "[[match]]")?,
            compile(&mut spec.running, "[[running]]")?,
        );
        let (standby_values, preconditions) = (
            compile(&mut spec.standby, "[[standby]]")?,
            compile(&mut spec.given, "[[given]]")?,
        );
        let overriding_values = compile(&mut spec.overriding, "[[overriding]]")?;
        Ok(Self {
            spec,
            overriding_values,
            component,
            selectors,
            running_values,
            standby_values,
            preconditions,
            check,
        })
    }

    pub(crate) fn subject(&self) -> Subject {
        self.subject.unwrap_or(if self.role == Some(Role::Dial) {
            Subject::External
        } else {
            Subject::ThisNode
        })
    }

    /// Whether `held_by` lets it look at this node's files. Files of no node count as a worker's.
    pub(super) fn concerns(&self, node: Option<&Node>) -> bool {
        let is_control_plane = node.is_some_and(|node| node.is_control_plane);
        self.held_by
            .is_none_or(|node_id| (node_id == NodeRole::ControlPlane) == is_control_plane)
    }

    /// Whether what its check is `given` is there.
    pub(super) fn is_given(&self, contents: &Contents) -> bool {
        self.preconditions.is_empty()
            || self
                .preconditions
                .iter()
                .any(|selector| selector.finds_any(contents))
    }

    /// Visits each value that its matches select.
    pub(super) fn each(&self, contents: &Contents, visit: &mut dyn FnMut(Selected)) {
        self.selectors
            .iter()
            .for_each(|selector| selector.each(contents, visit));
    }
}
