//! One repair as a whole: what was asked, and each node's part. Every node has a copy before the first change, since
//! half way through a repair the files no longer tell the whole story.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::cluster::GivenMove;
use crate::repair::plan::{NodePart, Plan};
use crate::repair::request::Request;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Repair {
    /// `None` in a journal from before requests were recorded.
    pub(crate) request: Option<Request>,
    /// The plan's id.
    pub(crate) plan: String,
    /// In RFC 3339, by the clock of the machine on which the command ran.
    pub(crate) started: String,
    pub(crate) parts: Vec<NodePart>,
    /// The cluster's nodes whose files the plan did not see.
    pub(crate) unreached: Vec<String>,
    /// The host that clients are to dial afterwards, if that changes.
    pub(crate) new_endpoint: Option<String>,
    /// The address that they dialled before, if that moves.
    pub(crate) old_endpoint: Option<std::net::IpAddr>,
}

impl Repair {
    pub(crate) fn new(request: &Request, plan: &Plan, now: SystemTime) -> Self {
        Self {
            request: Some(request.clone()),
            plan: plan.id().unwrap_or_default().to_owned(),
            started: humantime::format_rfc3339_seconds(now).to_string(),
            parts: plan.parts().to_vec(),
            unreached: plan.unreached.clone(),
            new_endpoint: plan.new_endpoint.clone(),
            old_endpoint: plan.old_endpoint,
        }
    }

    pub(crate) fn flags(&self) -> String {
        self.request
            .as_ref()
            .map(Request::flags)
            .unwrap_or_default()
    }

    /// Whether a request is this repair's own. One without flags asks for whatever is due.
    pub(crate) fn is_asked_for_by(&self, request: &Request) -> bool {
        if self.request.is_some() {
            return request.flags().is_empty() || request.flags() == self.flags();
        }
        let made = self.given_moves();
        !request.asks_for_change() && request.moves.iter().all(|change| made.contains(change))
    }

    /// Without a request, each move of the plan may have been given.
    pub(crate) fn given_moves(&self) -> Vec<GivenMove> {
        match (&self.request, self.parts.first()) {
            (Some(request), _) => request.moves.clone(),
            (None, Some(part)) => [
                part.position.moves.given(),
                part.position.lasting_moves.to_vec(),
            ]
            .concat(),
            (None, None) => Vec::new(),
        }
    }

    /// The moves whose old address nothing has any more, which are right wherever that address stands.
    pub(crate) fn lasting_moves(&self) -> Vec<GivenMove> {
        self.parts
            .first()
            .map(|part| part.position.lasting_moves.to_vec())
            .unwrap_or_default()
    }

    pub(crate) fn date(&self) -> String {
        self.started.replace('T', " ").replace('Z', " UTC")
    }

    /// Such as `the repair of 2026-03-01 09:30:00 UTC (cp1 from 10.0.0.2 to 10.0.0.9)`.
    pub(crate) fn title(&self) -> String {
        let mut changes: Vec<String> = Vec::new();
        for info in self.parts.iter().map(NodePart::info) {
            for (old, new) in info.old_addresses.iter().zip(&info.new_addresses) {
                let change = format!("{} from {old} to {new}", info.name);
                if !changes.contains(&change) {
                    changes.push(change);
                }
            }
        }
        if !self.flags().is_empty() {
            changes.push(self.flags().trim_start().to_owned());
        } else if changes.is_empty() {
            changes.extend(self.lasting_moves().iter().map(ToString::to_string));
        }
        if changes.is_empty() {
            changes.push("no address moved".to_owned());
        }
        format!("the repair of {} ({})", self.date(), changes.join(", "))
    }
}
