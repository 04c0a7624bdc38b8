//! Questions to etcd's members, and changes to their list.

use crate::repair::error::{RepairError, Result};
use crate::repair::host::system::{Call, System};
use crate::repair::node_info::Credentials;
use crate::syntax::etcd::{EtcdReply, EtcdRequest, LiveMember};

#[derive(Clone, Copy)]
pub(in crate::repair) struct Members<'a> {
    pub(in crate::repair) system: &'a dyn System,
    pub(in crate::repair) credentials: &'a Credentials,
}

impl Members<'_> {
    pub(in crate::repair) fn ask_one(
        self,
        endpoint: &str,
        request: EtcdRequest,
    ) -> Result<EtcdReply> {
        let reply = self.system.ask_etcd(endpoint, self.credentials, request);
        reply.map_err(|source| RepairError::Etcd {
            endpoint: endpoint.to_owned(),
            source,
        })
    }

    /// The first answer from any of the endpoints, or the last one's refusal.
    pub(in crate::repair) fn ask(
        self,
        endpoints: &[String],
        request: EtcdRequest,
    ) -> Result<EtcdReply> {
        let mut outcome = Err(RepairError::NoEtcd);
        for endpoint in endpoints {
            outcome = outcome.or_else(|_| self.ask_one(endpoint, request));
        }
        outcome
    }

    pub(in crate::repair) fn list(self, endpoints: &[String]) -> Result<Vec<LiveMember>> {
        Ok(self.ask(endpoints, EtcdRequest::Members)?.members)
    }

    /// A read gets an answer only when a majority agrees on it.
    pub(in crate::repair) fn read(self, endpoint: &str) -> Result<EtcdReply> {
        self.ask_one(endpoint, EtcdRequest::Read)
    }

    /// Any member that runs gives this, whether it has quorum or not.
    pub(in crate::repair) fn status(self, endpoint: &str) -> Result<EtcdReply> {
        self.ask_one(endpoint, EtcdRequest::Status)
    }

    /// The first of the endpoints at which a majority serves.
    pub(in crate::repair) fn first_serving(self, endpoints: &[String]) -> Option<&String> {
        endpoints
            .iter()
            .find(|endpoint| self.read(endpoint).is_ok())
    }
}

/// The command by which a person would make the same request.
pub(in crate::repair) fn etcdctl(
    credentials: &Credentials,
    endpoints: &[String],
    words: Vec<String>,
) -> Call {
    let flags = [
        ("endpoints", &endpoints.join(",")),
        ("cacert", &credentials.ca),
        ("cert", &credentials.certificate),
        ("key", &credentials.key),
    ];
    let flags = flags.iter().filter(|(_, value)| !value.is_empty());
    let flags = flags.map(|(flag, value)| format!("--{flag}={value}"));
    Call::new(["etcdctl"]).with(flags).with(words)
}
