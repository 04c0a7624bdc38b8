//! Finds the code that a rule names: a general check, or a rule that is written in Rust.

use super::check::{Check, Run};
use super::rule::Rule;
use super::{checks, coded};

/// A rule keeps its check's position in this list.
pub(super) fn all() -> impl Iterator<Item = &'static Check> {
    checks::ALL.iter().chain(coded::ALL)
}

pub(super) fn run_of(rule: &Rule) -> Option<Run> {
    Some(all().nth(rule.check?.position)?.run)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_check_is_described_and_listed_once_in_order() {
        assert!(checks::ALL.is_sorted_by_key(|check| check.name));
        assert!(coded::ALL.is_sorted_by_key(|check| check.name));
        let mut seen = std::collections::HashSet::new();
        for check in all() {
            assert!(!check.about.is_empty(), "{} has no `about`", check.name);
            assert!(
                seen.insert((check.name, check.variant)),
                "{} is listed twice",
                check.name
            );
        }
    }
}
