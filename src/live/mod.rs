//! `--live`: dials a node's links from that node, as its own programs would.
//!
//! It resolves, connects, shakes hands with the client's authority and certificate, and asks for `/healthz/ping`. Nothing
//! that it sends changes anything, and no key leaves the node. `links/probes.rs` says what to dial.

mod dial;
mod logs;
#[cfg(test)]
mod tests;
mod tls;

pub(crate) use self::tls::client as tls_client;

use std::collections::BTreeMap;
use std::thread;

use serde::{Deserialize, Serialize};

use crate::input::LiveReport;

/// Each dial waits on its own thread, so that dead links cost no more time than one does.
const AT_ONCE: usize = 128;

/// All that one node is to test.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Probes {
    pub(crate) links: Vec<Probe>,
    pub(crate) silent: Vec<Silent>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Probe {
    pub(crate) name: String,
    /// Hosts and ports that stand in for each other.
    pub(crate) targets: Vec<(String, u16)>,
    pub(crate) is_plain: bool,
    /// Whether the client checks the server's certificate.
    pub(crate) verifies: bool,
    /// The name that it expects there, if not the one that it dials.
    pub(crate) server_name: Option<String>,
    pub(crate) credentials: Credentials,
    /// etcd refuses a peer by closing the connection after the handshake.
    pub(crate) hangs_up_on_strangers: bool,
}

/// Paths on the node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Credentials {
    Kubeconfig(String),
    Files {
        ca: Option<String>,
        /// The certificate and its key.
        identity: Option<(String, String)>,
    },
}

/// A server that was not listening.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Silent {
    pub(crate) program: String,
    /// The systemd units that start it.
    pub(crate) units: Vec<String>,
}

pub(crate) fn test(probes: &Probes) -> LiveReport {
    let mut links = BTreeMap::new();
    for batch in probes.links.chunks(AT_ONCE) {
        thread::scope(|scope| {
            let running: Vec<_> = batch
                .iter()
                .map(|probe| (probe, scope.spawn(|| dial::dial(probe))))
                .collect();
            for (probe, thread) in running {
                if let Ok(dialled) = thread.join() {
                    links.insert(probe.name.clone(), dialled);
                }
            }
        });
    }
    let servers = probes
        .silent
        .iter()
        .map(|server| (server.program.clone(), logs::state(server)));
    LiveReport {
        links,
        servers: servers.collect(),
    }
}
