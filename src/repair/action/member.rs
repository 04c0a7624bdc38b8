//! Changes to etcd's member list, which need a majority that serves.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::act::{Act, Detail};
use super::etcd_data::{Exchange, NewData};
use crate::address::{hosts_in, is_routable};
use crate::repair::context::{Context, retry};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::tools::members::etcdctl;
use crate::repair::node_info::NodeInfo;
use crate::syntax::etcd::{EtcdRequest, LiveMember};

/// Long enough for an election, as when the member that just went down was the leader.
pub(super) const ELECTION: Duration = Duration::from_secs(20);

/// In the backup: the member's peer URLs before the repair.
const OLD_URLS: &str = "objects/peer-urls.json";

/// The other members must be able to agree without this one.
fn require_quorum(context: &Context, others: &[String]) -> Result<()> {
    let etcd = context.members()?;
    retry(ELECTION.min(context.patience), || {
        match etcd.first_serving(others) {
            Some(_) => Ok(()),
            None => Err(RepairError::NoQuorum(others.join(", "))),
        }
    })
}

/// A clone has a member's name and data. Its entry is the original's for as long as that runs.
fn require_silent(context: &Context, member: &LiveMember) -> Result<()> {
    let (etcd, own) = (context.members()?, context.system.addresses());
    for url in &member.client_urls {
        let mut addresses = hosts_in(url)
            .into_iter()
            .filter_map(|mention| mention.host.ip());
        let is_elsewhere = addresses.any(|ip| is_routable(ip) && !own.contains(&ip));
        if is_elsewhere
            && etcd
                .status(url)
                .is_ok_and(|status| status.member_id == member.id)
        {
            return Err(RepairError::MemberAnswers {
                name: member.name.clone(),
                url: url.clone(),
            });
        }
    }
    Ok(())
}

/// That is so from 3.5.1 to 3.5.19. An image's tag is the version, as in `etcd:3.5.16-0`.
fn keeps_updates_only_in_its_log(image: &str) -> bool {
    let patch = image
        .split_once(":3.5.")
        .or_else(|| image.split_once(":v3.5."));
    let patch = patch.and_then(|(_, rest)| rest.split(['-', '@']).next()?.parse::<u32>().ok());
    patch.is_some_and(|patch| (1..=19).contains(&patch))
}

fn describe_etcdctl(info: &NodeInfo, endpoints: &[String], words: Vec<String>) -> Option<Detail> {
    Some(etcdctl(&info.etcd.as_ref()?.credentials, endpoints, words).into())
}

/// etcd refuses two members with one URL, so in a swap one of them has this for a moment.
pub(super) fn placeholder_url(id: u64) -> String {
    format!("https://moved-{id:x}.invalid:2380")
}

/// This node's member, and another that holds one of the URLs.
fn own_and_holder(
    context: &Context,
    endpoints: &[String],
    urls: &[String],
) -> Result<(LiveMember, Option<LiveMember>)> {
    let name = &context.info.require_etcd()?.name;
    let mut members = context.members()?.list(endpoints)?;
    let own = members.iter().position(|member| member.name == *name);
    let own = members.remove(own.ok_or_else(|| RepairError::NoSuchMember(name.clone()))?);
    members.retain(|other| other.peer_urls.iter().any(|url| urls.contains(url)));
    Ok((own, members.pop()))
}

/// etcd stores each member's peer URLs in its data, and no flag changes them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct UpdateMember {
    pub(in crate::repair) peer_urls: Vec<String>,
    /// The client URLs of the members that run meanwhile.
    pub(in crate::repair) others: Vec<String>,
    /// Whether those are a majority without this member, which can then be checked beforehand.
    pub(in crate::repair) others_have_quorum: bool,
}

impl UpdateMember {
    fn update(&self, id: u64) -> EtcdRequest<'_> {
        let peer_urls = &self.peer_urls;
        EtcdRequest::Update { id, peer_urls }
    }

    fn own_and_others(&self, info: &NodeInfo) -> Vec<String> {
        let own = info.etcd.iter().map(|etcd| etcd.client_url.clone());
        own.chain(self.others.iter().cloned()).collect()
    }

    fn endpoints(&self, info: &NodeInfo) -> Vec<String> {
        if self.others_have_quorum {
            self.others.clone()
        } else {
            self.own_and_others(info)
        }
    }

    fn attempt(&self, context: &Context) -> Result<()> {
        let (etcd, endpoints) = (context.members()?, self.endpoints(context.info));
        let (own, holder) = own_and_holder(context, &endpoints, &self.peer_urls)?;
        if own.peer_urls == self.peer_urls {
            return Ok(());
        }
        require_silent(context, &own)?;
        let note = context.backup.path(OLD_URLS);
        if !context.disk.exists(&note) {
            context.disk.write_json(&note, &own.peer_urls)?;
        }
        // After a swap another member still holds the URL, and etcd refuses a duplicate. Its own part corrects it.
        if let Some(LiveMember { id, .. }) = holder {
            let peer_urls = &[placeholder_url(id)];
            etcd.ask(&endpoints, EtcdRequest::Update { id, peer_urls })?;
        }
        etcd.ask(&endpoints, self.update(own.id)).map(drop)
    }
}

impl Act for UpdateMember {
    fn describe(&self, info: &NodeInfo, _: &str) -> Vec<Detail> {
        let mut details = Vec::new();
        for request in [EtcdRequest::Members, self.update(0)] {
            let words = request.words("MEMBER_ID");
            details.extend(describe_etcdctl(info, &self.endpoints(info), words));
        }
        if info
            .etcd
            .as_ref()
            .is_some_and(|etcd| keeps_updates_only_in_its_log(&etcd.image))
        {
            details.push(Detail::Note("This etcd keeps the change only in its log, and 3.6 would go back to the old URL. Upgrade through \
 3.5.20 or later.".to_owned()));
        }
        details
    }

    fn check(&self, context: &Context) -> Result<()> {
        if self.others_have_quorum {
            require_quorum(context, &self.others)?;
        }
        // Where nobody can list the members now, the step asks once somebody can.
        if let Some(serving) = context.members()?.first_serving(&self.others) {
            let members = context.members()?.list(std::slice::from_ref(serving))?;
            let name = &context.info.require_etcd()?.name;
            for member in members.iter().filter(|member| member.name == *name) {
                require_silent(context, member)?;
            }
        }
        Ok(())
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let fact = format!("etcd has this member at {}", self.peer_urls.join(","));
        context.wait(&fact, || self.attempt(context))
    }

    fn undo_in_cluster(&self, context: &Context) -> Result<()> {
        let note = context.backup.path(OLD_URLS);
        let Some(old) = context.disk.read_json::<Vec<String>>(&note)? else {
            return Ok(());
        };
        // The others may be at their old addresses by now, and this member is at hand wherever it is.
        let (etcd, candidates) = (context.members()?, self.own_and_others(context.info));
        let Some(serving) = etcd.first_serving(&candidates) else {
            return Err(RepairError::NoQuorum(candidates.join(", ")));
        };
        let serving = std::slice::from_ref(serving);
        match own_and_holder(context, serving, &old)? {
            (_, Some(_)) => context.caution(&RepairError::UrlTaken(old.join(",")).to_string()),
            (own, None) => {
                let (id, peer_urls) = (own.id, &old);
                etcd.ask(serving, EtcdRequest::Update { id, peer_urls })?;
                context.say(&format!("etcd has this member at {} again", old.join(",")));
            }
        }
        context.disk.rename(&note, &format!("{note}.undone"))
    }
}

/// For a member that holds another cluster's data, as after a restore that only it went through, or none. The majority that
/// serves takes it in as a new member, and sends it all the data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct Rejoin {
    /// Its id in the majority's list.
    pub(in crate::repair) old_id: u64,
    pub(in crate::repair) peer_urls: Vec<String>,
    pub(in crate::repair) others: Vec<String>,
    #[serde(default)]
    pub(in crate::repair) is_learner: bool,
}

impl Rejoin {
    fn removal(&self) -> EtcdRequest<'_> {
        EtcdRequest::Remove { id: self.old_id }
    }

    fn addition(&self) -> EtcdRequest<'_> {
        EtcdRequest::Add {
            peer_urls: &self.peer_urls,
            is_learner: self.is_learner,
        }
    }

    fn attempt(&self, context: &Context) -> Result<()> {
        let etcd = context.members()?;
        let members = etcd.list(&self.others)?;
        if let Some(old) = members.iter().find(|member| member.id == self.old_id) {
            require_silent(context, old)?;
            etcd.ask(&self.others, self.removal())?;
        }
        let is_added = |member: &LiveMember| member.peer_urls == self.peer_urls;
        if !etcd.list(&self.others)?.iter().any(is_added) {
            etcd.ask(&self.others, self.addition())?;
        }
        Ok(())
    }
}

impl Act for Rejoin {
    fn describe(&self, info: &NodeInfo, plan: &str) -> Vec<Detail> {
        let mut details = Vec::new();
        let name = info.etcd.as_ref().map_or(&info.name, |etcd| &etcd.name);
        for request in [self.removal(), self.addition()] {
            details.extend(describe_etcdctl(info, &self.others, request.words(name)));
        }
        for folder in info.etcd.iter().flat_map(|etcd| etcd.folders()) {
            details.push(Detail::Note(format!(
                "Rename {folder} to {}.",
                Exchange::kept(&folder, plan)
            )));
        }
        details
    }

    fn check(&self, context: &Context) -> Result<()> {
        require_quorum(context, &self.others)?;
        // A plan from old bundles must not take the data of a member that has joined since.
        let members = context.members()?.list(&self.others)?;
        let name = &context.info.require_etcd()?.name;
        for old in members.iter().filter(|member| member.id == self.old_id) {
            require_silent(context, old)?;
        }
        let has_joined = members
            .iter()
            .any(|member| member.name == *name && member.id != self.old_id);
        if has_joined && !Exchange::new(context)?.has_begun() {
            return Err(RepairError::AlreadyJoined(name.clone()));
        }
        Ok(())
    }

    fn apply(&self, context: &Context) -> Result<()> {
        context.wait("the other members expect this one to join", || {
            self.attempt(context)
        })?;
        Exchange::new(context)?.finish(NewData::FromPeers)?;
        let kept = Exchange::kept(&context.info.require_etcd()?.member_dir(), context.plan);
        context.say(&format!("this member's own data is in {kept}"));
        Ok(())
    }

    fn undo_drops_writes(&self, context: &Context) -> bool {
        Exchange::new(context).is_ok_and(|exchange| exchange.has_begun())
    }

    fn undo_on_node(&self, context: &Context) -> Result<()> {
        Exchange::new(context)?.reverse()
    }
}
