//! Puts a finding into words: picks the rule's text for its case, and fills in the placeholders.

use std::borrow::Cow;

use super::freshness::{Stale, Why};
use super::rule::Pass;
use super::wording::{Placeholder, WORDING, fill};
use super::{Case, Finding};
use crate::cluster::{Barrier, Cluster, NodeId};
use crate::layout::Cures;

impl Finding<'_> {
    /// The headline.
    pub(crate) fn message(&self, cluster: &Cluster) -> String {
        if WORDING.risk.contains_key(&self.case) {
            let own = self
                .rule
                .message
                .as_ref()
                .and_then(|text| text.exactly(self.case));
            return self.fill(own.unwrap_or(&WORDING.message[&self.case]), cluster);
        }
        let cases = [self.case, self.case_of_state()];
        // A rule's own message says what stops, which is untrue of a value that the boot script repairs.
        if self.case != Case::SelfRepaired
            && let Some(own) = self.rule.message.as_ref().and_then(|text| text.get(&cases))
        {
            return self.fill(own, cluster);
        }
        // Every shared message names the value, so a finding without one gets only the title.
        match cases.iter().find_map(|case| WORDING.message.get(case)) {
            Some(shared) if self.value.is_some() => self.fill(shared, cluster),
            _ => format!("{}.", self.rule.title),
        }
    }

    pub(crate) fn risk(&self, cluster: &Cluster) -> String {
        if let Some(shared) = WORDING.risk.get(&self.case) {
            return self.fill(self.rule.risk.exactly(self.case).unwrap_or(shared), cluster);
        }
        let cases = [
            self.case,
            self.case_of_state(),
            self.state.into(),
            Case::Broken,
        ];
        self.fill(self.rule.risk.best(&cases), cluster)
    }

    pub(crate) fn fix(&self, cluster: &Cluster) -> String {
        // An edit does not last in a file that the distribution writes, so its layout's advice wins.
        if (self.stale.is_some() || (self.is_broken() && !self.rule.runs_in(Pass::Links)))
            && let Some(id) = self.node
            && let Some(generated) = cluster.node(id).generator(self.place())
        {
            return self.fill(&generated.fix, cluster);
        }
        if let Some(shared) = WORDING.fix.get(&self.case) {
            return self.fill(self.rule.fix.exactly(self.case).unwrap_or(shared), cluster);
        }
        let cases = if self.is_stale_but_works() {
            [self.case, Case::Stale, Case::Broken, self.state.into()]
        } else {
            [self.case, self.state.into(), Case::Fragile, Case::Broken]
        };
        let fix = self.fill(self.rule.fix.best(&cases), cluster);
        if self.stale.is_some_and(|stale| stale.why == Why::Unserved) {
            return format!(
                "{fix} {}",
                self.fill(&WORDING.unless_it_leads_there, cluster)
            );
        }
        fix
    }

    /// What the findings that have one remedy share, such as "cp1 was X and is now Y".
    pub(crate) fn cause(&self, cluster: &Cluster) -> String {
        let texts = &WORDING.cause;
        let template = match self.stale {
            Some(Stale {
                why: Why::Undeclared,
                current: None,
                ..
            }) => &texts.removed,
            Some(Stale {
                why: Why::Undeclared,
                ..
            }) => &texts.renumbered,
            Some(stale) if !stale.why.is_out_of_date() => &texts.wrong,
            Some(_) if self.why(cluster) != Some(Why::Former) => &texts.stale,
            Some(Stale { owner: None, .. }) if self.is_about_a_planned_move(cluster) => {
                &texts.moved
            }
            Some(Stale { owner: None, .. }) => &texts.remembered,
            Some(Stale { current: None, .. }) => &texts.lost,
            Some(_) if self.is_about_a_planned_move(cluster) => &texts.planned,
            Some(Stale {
                owner: Some(id), ..
            }) if cluster.node(id).copied_from().is_some() => &texts.copied,
            Some(_) => &texts.former,
            None if self.is_live_pin() => &texts.pinned,
            None => return self.rule.title.clone(),
        };
        self.fill(template, cluster)
    }

    /// Whether its cause is a move that `--move` supposes, and that has not happened.
    pub(crate) fn is_only_supposed(&self, cluster: &Cluster) -> bool {
        let has_destination = self
            .stale
            .is_some_and(|stale| stale.owner.is_none() || stale.current.is_some());
        has_destination
            && self.why(cluster) == Some(Why::Former)
            && self.is_about_a_planned_move(cluster)
    }

    /// Whether its value may be called an old address.
    pub(crate) fn was_right_once(&self, cluster: &Cluster) -> bool {
        matches!(
            self.why(cluster),
            Some(Why::Former | Why::Departed | Why::Undeclared)
        )
    }

    /// The proof as far as it may be told. One setting shows only that an address is wrong, not that the node had it.
    fn why(&self, cluster: &Cluster) -> Option<Why> {
        match self.stale?.why {
            Why::Former if !cluster.is_surely_former(self.ip()?) => Some(Why::Missing),
            why => Some(why),
        }
    }

    fn case_of_state(&self) -> Case {
        if self.is_stale_but_works() {
            Case::Stale
        } else {
            self.state.into()
        }
    }

    fn is_stale_but_works(&self) -> bool {
        self.stale.is_some() && !self.is_broken()
    }

    fn is_about_a_planned_move(&self, cluster: &Cluster) -> bool {
        let former = self.ip().and_then(|ip| cluster.former(ip));
        former.is_some_and(|(_, former)| former.is_planned)
    }

    fn fill(&self, template: &str, cluster: &Cluster) -> String {
        fill(template, &|placeholder| self.value_of(placeholder, cluster))
    }

    /// The value is empty where it is unknown.
    fn value_of<'a>(&'a self, placeholder: Placeholder, cluster: &'a Cluster) -> Cow<'a, str> {
        let place = self.place();
        let name = |id: Option<NodeId>| id.map_or("", |id| &cluster.node(id).name);
        match placeholder {
            Placeholder::Address => shown(self.value.as_ref()),
            Placeholder::Current => shown(self.current()),
            Placeholder::Node => name(self.node).into(),
            Placeholder::Owner => name(self.owner(cluster)).into(),
            Placeholder::Why => match self.why(cluster) {
                Some(why) => self.fill(reason(why, self.owner(cluster)), cluster).into(),
                None => "".into(),
            },
            Placeholder::Field => place.field.as_str().into(),
            Placeholder::File => place.source.local.as_str().into(),
            Placeholder::Object => place
                .object
                .as_deref()
                .unwrap_or(&place.source.local)
                .into(),
            Placeholder::Other => self.other.as_deref().unwrap_or("").into(),
            Placeholder::Detail => (*self.detail).into(),
            Placeholder::Title => self.rule.title.as_str().into(),
            Placeholder::AddSan => self.cure(cluster, |cures| &cures.add_san),
            Placeholder::SetNodeIp => self.cure(cluster, |cures| &cures.set_node_ip),
            Placeholder::Advertise => self.cure(cluster, |cures| &cures.advertise),
            Placeholder::Renew => self.cure(cluster, |cures| &cures.renew),
            Placeholder::RenewKubelet => self.cure(cluster, |cures| &cures.renew_kubelet),
            Placeholder::KeepName => self.cure(cluster, |cures| &cures.keep_name),
        }
    }

    /// One cure in the words of the node's distribution, or for the cluster's objects, of the control plane's.
    fn cure(&self, cluster: &Cluster, which: fn(&Cures) -> &Option<String>) -> Cow<'static, str> {
        let nodes = self.node.iter().chain(&cluster.api.servers);
        let mut layouts = nodes.flat_map(|id| cluster.node(*id).distributions());
        let Some(text) =
            layouts.find_map(|name| which(cluster.conventions.cures_of(name)?).as_ref())
        else {
            return "".into();
        };
        // A cure gets no other cure, so that one which names itself cannot go round for ever.
        let filled = fill(text, &|placeholder| match placeholder {
            Placeholder::Address
            | Placeholder::Current
            | Placeholder::Node
            | Placeholder::Other => self.value_of(placeholder, cluster),
            _ => "".into(),
        });
        filled.into()
    }

    fn owner(&self, cluster: &Cluster) -> Option<NodeId> {
        match self.stale {
            Some(stale) => stale.owner,
            None => cluster.book.owner(self.ip()?),
        }
    }
}

fn shown(value: Option<impl ToString>) -> Cow<'static, str> {
    value.map_or("".into(), |value| value.to_string().into())
}

fn reason(why: Why, owner: Option<NodeId>) -> &'static str {
    let texts = &WORDING.why;
    match why {
        Why::Former if owner.is_none() => &texts.moved,
        Why::Former => &texts.former,
        Why::Foreign => &texts.foreign,
        Why::Missing => &texts.missing,
        Why::Unserved => &texts.unserved,
        Why::Differs => &texts.differs,
        Why::Loopback => &texts.loopback,
        Why::Departed => &texts.departed,
        Why::Refused => &texts.refused,
        Why::Ambiguous => &texts.ambiguous,
        Why::OutOfReach(Barrier::Bridge) => &texts.bridge,
        Why::OutOfReach(Barrier::Nat) => &texts.nat,
        Why::OutOfReach(Barrier::Vpn) => &texts.vpn,
        Why::OutOfReach(Barrier::OtherNetwork) => &texts.other_network,
        Why::NoService => &texts.no_service,
        Why::NoNode => &texts.no_node,
        Why::Undeclared => &texts.undeclared,
    }
}
