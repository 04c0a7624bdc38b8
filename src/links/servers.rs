//! The programs that serve the links: where each listens, and whether it starts.

use std::net::IpAddr;

use foldhash::HashMap;
use rayon::prelude::*;

use super::answer::{Answer, Reason};
use super::members;
use super::scene::Scene;
use crate::address::is_routable;
use crate::cluster::NodeId;
use crate::contents::Presence;
use crate::input::{Place, ServerState};
use crate::layout::{Layouts, ServerLayout, Service};

pub(super) const KUBELET_PORT: u16 = 10250;
const NODES_PER_TASK: usize = 32;

pub(super) struct Server<'r> {
    pub(super) layout: &'r ServerLayout,
    pub(super) node: NodeId,
    /// What shows that the node runs it.
    pub(super) place: Place,
    /// There is at least one.
    pub(super) sockets: Vec<Socket>,
    /// What keeps it from starting, or may.
    pub(super) answers: Vec<Answer>,
}

pub(super) struct Socket {
    /// `None` for every address, and for a name, which may stand for any.
    pub(super) ip: Option<IpAddr>,
    pub(super) port: u16,
    /// `None` unless a URL says whether it speaks TLS.
    pub(super) is_plain: Option<bool>,
    place: Place,
}

pub(super) struct Servers<'r> {
    all: Vec<Server<'r>>,
    /// Positions in `all`.
    by_node: HashMap<NodeId, Vec<usize>>,
    by_service: HashMap<Service, Vec<usize>>,
}

impl<'r> Servers<'r> {
    pub(super) fn find(scene: Scene, layouts: &'r Layouts) -> Self {
        let nodes: Vec<NodeId> = scene.cluster.each_node().map(|(id, _)| id).collect();
        let nodes = nodes.into_par_iter().with_min_len(NODES_PER_TASK);
        let all: Vec<Server> = nodes
            .flat_map_iter(|id| on_node(scene, layouts, id))
            .collect();
        let (mut by_node, mut by_service) = (
            HashMap::<_, Vec<_>>::default(),
            HashMap::<_, Vec<_>>::default(),
        );
        for (position, server) in all.iter().enumerate() {
            by_node.entry(server.node).or_default().push(position);
            if !server.layout.relays {
                by_service
                    .entry(server.layout.serves)
                    .or_default()
                    .push(position);
            }
        }
        Self {
            all,
            by_node,
            by_service,
        }
    }

    pub(super) fn on(&self, id: NodeId) -> impl Iterator<Item = &Server<'r>> {
        self.by_node
            .get(&id)
            .into_iter()
            .flatten()
            .map(|position| &self.all[*position])
    }

    /// Without the relays.
    pub(super) fn of_service(&self, service: Service) -> impl Iterator<Item = &Server<'r>> {
        self.by_service
            .get(&service)
            .into_iter()
            .flatten()
            .map(|position| &self.all[*position])
    }

    pub(super) fn serving(&self, id: NodeId, service: Service) -> Option<&Server<'r>> {
        self.on(id)
            .find(|server| server.layout.serves == service && !server.layout.relays)
    }
}

impl Server<'_> {
    pub(super) fn port(&self) -> u16 {
        self.sockets[0].port
    }

    pub(super) fn socket_at(&self, ip: IpAddr, port: u16) -> Option<&Socket> {
        self.sockets.iter().find(|socket| {
            let is_at_ip = socket
                .ip
                .is_none_or(|own| own == ip || (own.is_loopback() && ip.is_loopback()));
            is_at_ip && socket.port == port
        })
    }

    /// Whether the kernel showed that it was not listening.
    pub(super) fn is_down(&self, scene: Scene) -> bool {
        scene.is_listening(self.node, self.port()) == Some(false)
    }
}

/// A distribution's own program comes before one that it only passes flags to, so the first of each service counts.
fn on_node<'r>(scene: Scene, layouts: &'r Layouts, id: NodeId) -> Vec<Server<'r>> {
    let mut servers: Vec<Server> = Vec::new();
    for layout in &layouts.servers {
        let is_known = |other: &Server| {
            (other.layout.serves, other.layout.relays) == (layout.serves, layout.relays)
        };
        if !servers.iter().any(is_known)
            && let Some(place) = sign_of_running(scene, layout, id)
            && let sockets = sockets(scene, layout, id, &place)
            && !sockets.is_empty()
        {
            let mut server = Server {
                layout,
                node: id,
                place,
                sockets,
                answers: Vec::new(),
            };
            server.answers = obstacles(scene, &server);
            servers.push(server);
        }
    }
    servers
}

fn sign_of_running(scene: Scene, layout: &ServerLayout, id: NodeId) -> Option<Place> {
    let contents = scene.contents(id);
    let selector = layout
        .runs
        .iter()
        .find(|selector| selector.finds_any(contents))?;
    let mut place = contents
        .program_named(&layout.program)
        .and_then(|program| program.pod.clone());
    if place.is_none() {
        selector.each(contents, &mut |value| {
            place.get_or_insert_with(|| value.place());
        });
    }
    place
}

fn sockets(scene: Scene, layout: &ServerLayout, id: NodeId, sign: &Place) -> Vec<Socket> {
    let mut ports = layout.ports.clone();
    for selector in &layout.port {
        selector.each(scene.contents(id), &mut |value| {
            if let (Ok(port), Some(first)) = (value.scalar.text.trim().parse(), ports.first_mut()) {
                *first = port;
            }
        });
    }

    let mut sockets = Vec::new();
    let mut has_variable = false;
    for selector in &layout.listens {
        selector.each(scene.contents(id), &mut |value| {
            if scene
                .node(id)
                .machine
                .iter()
                .any(|machine| machine.is_shadowed(value.source))
            {
                return;
            }
            has_variable |= value.scalar.text.contains('$');
            for (mention, place) in value.hosts() {
                let is_plain = is_plain(&value.scalar.text[..mention.range.start]);
                let host = scene.at_next_boot(id, mention.host, &place);
                let ip = host.ip().filter(|ip| !ip.is_unspecified());
                for port in mention.port.map_or(ports.clone(), |port| vec![port]) {
                    sockets.push(Socket {
                        ip,
                        port,
                        is_plain,
                        place: place.clone(),
                    });
                }
            }
        });
    }
    if sockets.is_empty() || has_variable {
        let everywhere = |port| Socket {
            ip: None,
            port,
            is_plain: None,
            place: sign.clone(),
        };
        sockets.extend(ports.into_iter().map(everywhere));
    }
    sockets
}

/// What the scheme at the end of this text says, if there is one.
pub(super) fn is_plain(before_host: &str) -> Option<bool> {
    let scheme = before_host.trim_end_matches('[').strip_suffix("://")?;
    Some(!scheme.ends_with("https"))
}

fn obstacles(scene: Scene, server: &Server) -> Vec<Answer> {
    let (id, layout) = (server.node, server.layout);
    let node = scene.node(id);
    let mut answers = Vec::new();
    for socket in &server.sockets {
        if let Some(ip) = socket.ip.filter(|ip| is_routable(*ip))
            && node.lacks(ip)
            && !node.allows_nonlocal_bind(ip)
        {
            answers.push(Reason::CannotBind.failed().with(ip).at(id, &socket.place));
        }
    }
    for place in missing_files(scene, server) {
        answers.push(
            Reason::MissingFile
                .failed()
                .with(&layout.program)
                .at(id, place),
        );
    }
    let routes = node
        .machine
        .as_ref()
        .and_then(|machine| machine.info.default_routes.as_ref());
    if routes.is_some_and(Vec::is_empty)
        && !layout.needs_route_unless.is_empty()
        && !scene.finds(id, &layout.needs_route_unless)
    {
        answers.push(
            Reason::NoDefaultRoute
                .failed()
                .with(&layout.program)
                .at(id, &server.place),
        );
    }
    if matches!(layout.serves, Service::Etcd | Service::EtcdPeer) {
        answers.extend(members::obstacles(scene, id));
    }
    answers.extend(why_not_running(scene, server));
    answers
}

fn missing_files<'a>(scene: Scene<'a>, server: &Server) -> Vec<&'a Place> {
    let node = scene.node(server.node);
    let (Some(machine), Some(program)) = (
        &node.machine,
        node.contents.program_named(&server.layout.program),
    ) else {
        return Vec::new();
    };
    let certificates = node.contents.certificates.iter();
    let mut missing: Vec<&Place> = certificates
        .filter(|file| file.presence == Presence::Absent && file.program == program.name)
        .map(|file| &file.place)
        .collect();
    // A certificate is issued again together with its key, so the key is no fault of its own then.
    if missing.is_empty() {
        for (file, setting) in &machine.absent {
            let is_its_own = setting.as_ref().is_some_and(|setting| {
                program
                    .get(&setting.name)
                    .is_some_and(|own| own.source.id == setting.source.id)
            });
            missing.extend(is_its_own.then_some(file));
        }
    }
    missing
}

/// A server that is down beside a kubelet that runs has some fault that no file shows. One that is down with the
/// kubelet may only be stopped.
fn why_not_running(scene: Scene, server: &Server) -> Option<Answer> {
    let (id, program) = (server.node, &server.layout.program);
    if server.layout.relays || !server.is_down(scene) {
        return None;
    }
    let tested = scene
        .kernel(id)?
        .live
        .as_ref()
        .and_then(|live| live.servers.get(program));
    let answer = match tested {
        Some(ServerState::Stopped) => return None,
        Some(ServerState::Fails(line)) => Reason::NotRunning
            .failed()
            .with(format!("{program} ends with: {line}")),
        None if scene.is_listening(id, KUBELET_PORT) != Some(true) => return None,
        Some(ServerState::Starting) | None => {
            let port = server.port();
            Reason::NotRunning.unknown().with(format!(
                "{program} should be running, and does not listen on port {port}"
            ))
        }
    };
    Some(answer.at(id, &server.place))
}
