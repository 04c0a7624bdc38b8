//! Loads TOML rules, matches pins and judges them.
//!
//! Logic lives here and judgement in TOML. `freshness` decides whether an address is still right for its role;
//! a rule says where such addresses are, what follows from a stale one, and in which words. `checks` holds the
//! comparisons between sources that a selector cannot express.

mod catalogue;
mod checks;
mod finding;
mod fix;
mod freshness;
mod index;
mod missing_inputs;
mod pins;
mod rule;
mod sink;
mod spec;
mod symptoms;
mod text;
mod wording;

use rayon::prelude::*;

pub(crate) use catalogue::{Catalogue, Examples};
pub(crate) use finding::{Finding, Level};
pub(crate) use freshness::Why;
pub(crate) use rule::Rule;
pub(crate) use spec::{Example, Expectation, Role, RuleSpec, State, When};
pub(crate) use wording::{MissingInput, generic};

use self::checks::Run;
use self::sink::FindingSink;
use crate::cluster::Cluster;

/// What the rules make of one cluster: its findings, and for each rule the input that it lacked.
pub(crate) fn judge<'a>(
    cluster: &Cluster,
    catalogue: &'a Catalogue,
) -> (Vec<Finding<'a>>, Vec<(&'a Rule, MissingInput)>) {
    let mut whole = FindingSink::new(cluster);
    for rule in &catalogue.rules {
        rule.needs
            .iter()
            .filter(|need| missing_inputs::lacks(cluster, **need))
            .for_each(|need| whole.need(rule, *need));
        if let Some(Run::Cluster(check)) = rule.check.map(|check| check.run)
            && cluster
                .contents()
                .any(|(_, contents)| rule.is_given(contents))
        {
            check(&mut whole, rule);
        }
    }
    let holders: Vec<_> = cluster.contents().collect();
    let judge_holder = |(node_id, contents): (_, _)| {
        let mut sink = FindingSink::new(cluster);
        for rule in &catalogue.rules {
            if let (Some(Run::Node(check)), Some(id)) = (rule.check.map(|check| check.run), node_id)
                && rule.concerns(Some(cluster.node(id)))
                && rule.is_given(contents)
            {
                check(&mut sink, rule, id);
            }
        }
        pins::judge(&mut sink, catalogue, node_id, contents, &whole);
        sink.claims = Default::default();
        sink
    };
    let parts: Vec<FindingSink> = holders
        .into_par_iter()
        .with_min_len(8)
        .map(judge_holder)
        .collect();
    parts.into_iter().for_each(|part| whole.absorb(part));
    whole.finish()
}
