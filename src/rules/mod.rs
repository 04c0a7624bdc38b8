//! Loads TOML rules, matches pins and judges them.
//!
//! Logic lives here and judgement in TOML. `standing` decides whether an address is still right for its role;
//! a rule says where such addresses are, what follows from a stale one, and in which words. `checks` holds the
//! comparisons between sources that a selector cannot express.

mod catalogue;
mod checks;
mod finding;
mod gaps;
mod index;
mod inquiry;
mod pins;
mod rule;
mod spec;
mod standing;
mod symptoms;
mod text;
mod wording;

use rayon::prelude::*;

pub(crate) use catalogue::{Catalogue, Examples};
pub(crate) use finding::{Finding, Level};
pub(crate) use rule::Rule;
pub(crate) use spec::{Example, Expectation, Role, RuleSpec, State, When};
pub(crate) use standing::Why;
pub(crate) use wording::{Need, generic};

use self::checks::Run;
use self::inquiry::Inquiry;
use crate::cluster::Cluster;

/// What the rules make of one cluster: its findings, and for each rule the input that it lacked.
pub(crate) fn judge<'a>(
    cluster: &Cluster,
    catalogue: &'a Catalogue,
) -> (Vec<Finding<'a>>, Vec<(&'a Rule, Need)>) {
    let mut whole = Inquiry::new(cluster);
    for rule in &catalogue.rules {
        rule.needs
            .iter()
            .filter(|need| gaps::lacks(cluster, **need))
            .for_each(|need| whole.need(rule, *need));
        if let Some(Run::Cluster(check)) = rule.check.map(|check| check.run)
            && cluster
                .holdings()
                .any(|(_, holdings)| rule.is_given(holdings))
        {
            check(&mut whole, rule);
        }
    }
    let holders: Vec<_> = cluster.holdings().collect();
    let judge_holder = |(holder, holdings): (_, _)| {
        let mut inquiry = Inquiry::new(cluster);
        for rule in &catalogue.rules {
            if let (Some(Run::Node(check)), Some(id)) = (rule.check.map(|check| check.run), holder)
                && rule.concerns(Some(cluster.node(id)))
                && rule.is_given(holdings)
            {
                check(&mut inquiry, rule, id);
            }
        }
        pins::judge(&mut inquiry, catalogue, holder, holdings, &whole);
        inquiry.claims = Default::default();
        inquiry
    };
    let parts: Vec<Inquiry> = holders
        .into_par_iter()
        .with_min_len(8)
        .map(judge_holder)
        .collect();
    parts.into_iter().for_each(|part| whole.absorb(part));
    whole.finish()
}
