//! Finds the mistakes in a rule that its format alone does not show.
//!
//! A key that does nothing is a mistake too. Its author expects something of it, and a rule that loads would let them
//! believe that they have it.

use strum::VariantNames;

use super::check::{Check, RuleKey, Run};
use super::mistakes::Mistake;
use super::wording::{Placeholder, names_in_braces};
use super::{Case, Expectation, RuleSpec, registry};
use crate::syntax::toml::unknown;

/// The newest format of rule files that this program reads.
const FORMAT: u32 = 1;

/// Returns the rule's check, if it names one.
pub(super) fn validate(spec: &RuleSpec) -> Result<Option<&'static Check>, Mistake> {
    if let Some(format) = spec.format
        && format > FORMAT
    {
        return Err(Mistake::at(
            &["format"],
            format!("rule format {format} is newer than this kdoctor reads"),
        ));
    }
    let is_id_character = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if spec.id.is_empty() || !spec.id.chars().all(is_id_character) {
        return Err(Mistake::at(
            &["id"],
            "an id is lower-case letters, digits and dashes",
        ));
    }
    if spec.when.is_empty() {
        return Err(Mistake::at(
            &["when"],
            "`when` needs at least one of restart, upgrade and join",
        ));
    }
    let check = match &spec.check {
        Some(name) => Some(find_check(name, spec.variant.as_deref())?),
        None => None,
    };
    match check {
        Some(check) => keys_with_check(spec, check)?,
        None => keys_without_check(spec)?,
    }
    texts(spec, check)?;
    examples(spec)?;
    Ok(check)
}

fn find_check(name: &str, variant: Option<&str>) -> Result<&'static Check, Mistake> {
    let named: Vec<&Check> = registry::all().filter(|check| check.name == name).collect();
    if let Some(check) = named.iter().find(|check| check.variant == variant) {
        return Ok(check);
    }
    if named.is_empty() {
        let names = registry::all().map(|check| check.name);
        return Err(Mistake::at(&["check"], unknown("check", name, names)));
    }
    let variants: Vec<&str> = named.iter().filter_map(|check| check.variant).collect();
    Err(match variant {
        Some(_) if variants.is_empty() => {
            does_not_apply("variant", &format!("the check `{name}` has none"))
        }
        Some(variant) => Mistake::at(&["variant"], unknown("variant", variant, variants)),
        None => Mistake::at(
            &["check"],
            format!(
                "the check `{name}` needs a `variant`: {}",
                variants.join(", ")
            ),
        ),
    })
}

fn does_not_apply(key: &str, because: &str) -> Mistake {
    Mistake::at(&[key], format!("`{key}` does not apply here: {because}"))
}

fn keys_without_check(spec: &RuleSpec) -> Result<(), Mistake> {
    if spec.matches.is_empty() || spec.role.is_none() {
        return Err(Mistake::at(
            &["id"],
            "a rule needs a `role` and a `[[match]]`, or else a `check`",
        ));
    }
    for (key, is_set) in [
        ("variant", spec.variant.is_some()),
        ("with", !spec.with.is_empty()),
        ("given", !spec.given.is_empty()),
    ] {
        if is_set {
            return Err(does_not_apply(
                key,
                "it goes with a `check`, and this rule has none",
            ));
        }
    }
    Ok(())
}

fn keys_with_check(spec: &RuleSpec, check: &Check) -> Result<(), Mistake> {
    let reads = |key| check.reads.contains(&key);
    let runs_on_each_node = matches!(check.run, Run::OnEachNode(_));
    // Each key, whether the rule sets it, and whether it has any effect with this check.
    let keys = [
        ("match", !spec.matches.is_empty(), check.matches.is_some()),
        ("running", !spec.running.is_empty(), false),
        (
            "given",
            !spec.given.is_empty(),
            !matches!(
                check.run,
                Run::Last | Run::OnLinks(_) | Run::OnRepository(_)
            ),
        ),
        (
            "held_by",
            spec.held_by.is_some(),
            runs_on_each_node || reads(RuleKey::HeldBy),
        ),
        ("subject", spec.subject.is_some(), reads(RuleKey::Subject)),
        ("if_stale", spec.if_stale.is_some(), reads(RuleKey::IfStale)),
        (
            "if_current",
            spec.if_current.is_some(),
            reads(RuleKey::IfCurrent),
        ),
        ("failover", spec.failover, reads(RuleKey::Failover)),
        ("refuses_loopback", spec.refuses_loopback, false),
        ("fallback", spec.fallback, false),
        ("first_counts", spec.first_counts, false),
        (
            "reached_by",
            spec.reached_by.is_some(),
            reads(RuleKey::ReachedBy),
        ),
        ("standby", !spec.standby.is_empty(), false),
    ];
    for (key, is_set, has_effect) in keys {
        if is_set && !has_effect {
            return Err(does_not_apply(
                key,
                &format!("the check `{}` does not read it", check.name),
            ));
        }
    }
    let parameters = || check.parameters.iter().map(|parameter| parameter.name);
    for name in spec.with.keys() {
        if !parameters().any(|known| known == name) {
            return Err(Mistake::at(
                &["with", name],
                unknown("parameter", name, parameters()),
            ));
        }
    }
    Ok(())
}

fn texts(spec: &RuleSpec, check: Option<&Check>) -> Result<(), Mistake> {
    let mut cases = Case::COMMON.to_vec();
    if let Some(check) = check {
        cases.extend(check.cases.iter().map(|(case, _)| *case));
    }
    for (key, text) in [
        ("message", spec.message.as_ref()),
        ("risk", Some(&spec.risk)),
        ("fix", Some(&spec.fix)),
    ] {
        for (case, wording) in text.iter().flat_map(|text| text.all()) {
            let keys = [key, case.name()];
            if case != Case::Usual && !cases.contains(&case) {
                let names = cases.iter().map(|case| case.name());
                return Err(Mistake::at(&keys, unknown("case", case.name(), names)));
            }
            for (_, name) in names_in_braces(wording) {
                if name.parse::<Placeholder>().is_err() {
                    let names = Placeholder::VARIANTS.iter().copied();
                    return Err(Mistake::at(&keys, unknown("placeholder", name, names)));
                }
            }
        }
    }
    Ok(())
}

fn examples(spec: &RuleSpec) -> Result<(), Mistake> {
    for (index, example) in spec.examples.iter().enumerate() {
        for (key, is_set) in [
            ("place", example.place.is_some()),
            ("replacement", example.replacement.is_some()),
        ] {
            if is_set && example.expect == Expectation::Quiet {
                let reason = format!("`{key}` does not apply here: a quiet example has no finding");
                return Err(Mistake::in_table(&["example"], index, reason).at_key(key));
            }
        }
    }
    Ok(())
}
