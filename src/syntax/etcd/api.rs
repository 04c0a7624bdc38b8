//! The few calls of etcd's API that a repair makes, and their answers, as they travel.

use super::protobuf::{Message, encode};

#[derive(Clone, Copy, Debug)]
pub(crate) enum EtcdRequest<'a> {
    /// Answered only once a majority agrees.
    Read,
    /// Answered by any member that runs.
    Status,
    Members,
    Update {
        id: u64,
        peer_urls: &'a [String],
    },
    Remove {
        id: u64,
    },
    Add {
        peer_urls: &'a [String],
        is_learner: bool,
    },
}

/// What a request does not ask for stays empty.
#[derive(Debug, Default)]
pub(crate) struct EtcdReply {
    pub(crate) cluster_id: u64,
    /// The member that answers.
    pub(crate) member_id: u64,
    pub(crate) revision: u64,
    pub(crate) is_learner: bool,
    pub(crate) members: Vec<LiveMember>,
}

#[derive(Debug)]
pub(crate) struct LiveMember {
    pub(crate) id: u64,
    /// Empty until the member has started.
    pub(crate) name: String,
    pub(crate) peer_urls: Vec<String>,
    pub(crate) client_urls: Vec<String>,
    pub(crate) is_learner: bool,
}

impl EtcdRequest<'_> {
    /// The gRPC method and its message. The numbers are those of etcd's rpc.proto.
    pub(crate) fn encode(self) -> (&'static str, Vec<u8>) {
        let urls = |field, urls: &[String]| -> Vec<u8> {
            urls.iter()
                .flat_map(|url| encode::bytes(field, url.as_bytes()))
                .collect()
        };
        match self {
            Self::Read => ("KV/Range", encode::bytes(1, b"health")),
            Self::Status => ("Maintenance/Status", Vec::new()),
            // From 3.5 on, this asks for the list that a majority agrees on.
            Self::Members => ("Cluster/MemberList", encode::number(1, 1)),
            Self::Update { id, peer_urls } => (
                "Cluster/MemberUpdate",
                [encode::number(1, id), urls(2, peer_urls)].concat(),
            ),
            Self::Remove { id } => ("Cluster/MemberRemove", encode::number(1, id)),
            Self::Add {
                peer_urls,
                is_learner,
            } => (
                "Cluster/MemberAdd",
                [urls(1, peer_urls), encode::number(2, is_learner.into())].concat(),
            ),
        }
    }

    pub(crate) fn decode(self, answer: &[u8]) -> Option<EtcdReply> {
        let answer = Message::parse(answer)?;
        let header = answer.message(1);
        let members = answer.messages(2).filter(|_| matches!(self, Self::Members));
        Some(EtcdReply {
            cluster_id: header.number(1),
            member_id: header.number(2),
            revision: header.number(3),
            is_learner: matches!(self, Self::Status) && answer.number(10) == 1,
            members: members.map(LiveMember::decode).collect(),
        })
    }

    /// The same in etcdctl's words, for a plan to show. `member` stands for the id or the name.
    pub(crate) fn words(self, member: &str) -> Vec<String> {
        let flag = |urls: &[String]| format!("--peer-urls={}", urls.join(","));
        let words = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect();
        match self {
            Self::Read => words(&["get", "health"]),
            Self::Status => words(&["endpoint", "status"]),
            Self::Members => words(&["member", "list"]),
            Self::Update { peer_urls, .. } => {
                words(&["member", "update", member, &flag(peer_urls)])
            }
            Self::Remove { id } => words(&["member", "remove", &format!("{id:x}")]),
            Self::Add {
                peer_urls,
                is_learner: false,
            } => words(&["member", "add", &flag(peer_urls), "--", member]),
            Self::Add { peer_urls, .. } => {
                words(&["member", "add", &flag(peer_urls), "--learner", "--", member])
            }
        }
    }
}

impl LiveMember {
    fn decode(member: Message) -> Self {
        let texts = |field| {
            let texts = member.repeated(field).map(String::from_utf8_lossy);
            texts.map(String::from).collect()
        };
        Self {
            id: member.number(1),
            name: member.text(2),
            peer_urls: texts(3),
            client_urls: texts(4),
            is_learner: member.number(5) == 1,
        }
    }
}
