//! What a node's saved iptables rules do to a port. They have more ways than are read here, so this only suspects.

use std::net::IpAddr;

use ipnetwork::IpNetwork;

use super::answer::{Answer, Reason};
use super::judge::{Hop, Judge};
use super::servers::Server;
use crate::cluster::NodeId;
use crate::contents::Kind;
use crate::input::{Place, Span};
use crate::syntax::lines;

impl Judge<'_, '_> {
    /// What the rules of node `id` do to a call from another node.
    pub(super) fn firewall(&self, hop: Hop, id: NodeId, ip: IpAddr) -> Option<Answer> {
        let from = hop.from.filter(|from| *from != id)?;
        let source = self.source_address(self.scene.node(from), ip);
        self.dropping_rule(
            id,
            ip,
            hop.port,
            source,
            self.scene.is_connected(from, ip, Some(hop.port)),
        )
    }

    /// Nothing shows where a balancer calls from, or whether it gets through.
    pub(super) fn firewall_behind_balancer(&self, server: &Server) -> Option<Answer> {
        let ip = self.scene.node(server.node).own_addresses().next()?.ip;
        self.dropping_rule(server.node, ip, server.port(), None, true)
    }

    /// Where a call `may_get_through`, only a line that was written against its port counts.
    fn dropping_rule(
        &self,
        id: NodeId,
        ip: IpAddr,
        port: u16,
        source: Option<IpAddr>,
        may_get_through: bool,
    ) -> Option<Answer> {
        let node = self.scene.node(id);
        let interface = node
            .addresses
            .iter()
            .find(|own| own.ip == ip)
            .map_or("", |own| &own.name);
        for file in node.contents.of_kind(Kind::Firewall) {
            if file.source.file_name().contains('6') != ip.is_ipv6() {
                continue;
            }
            let mut rules = lines(&file.source.text)
                .filter_map(|(offset, line)| Some((offset, line, Rule::parse(line)?)));
            let Some((offset, line, rule)) =
                rules.find(|(_, _, rule)| rule.applies_to(port, source, interface))
            else {
                continue;
            };
            if rule.drops() && (rule.value("--dport").is_some() || !may_get_through) {
                let place = Place {
                    span: Span::new(offset, offset + line.len()),
                    ..Place::file(&file.source)
                };
                return Some(Reason::Firewall.unknown().with(port).at(id, &place));
            }
        }
        None
    }
}

/// A line such as `-A INPUT -p tcp --dport 6443 -j DROP`.
struct Rule<'a>(Vec<&'a str>);

impl<'a> Rule<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let words: Vec<&str> = line.split_whitespace().collect();
        words.starts_with(&["-A", "INPUT"]).then_some(Self(words))
    }

    /// `--dport` also finds `--dports`.
    fn value(&self, option: &str) -> Option<&'a str> {
        let position = self
            .0
            .iter()
            .position(|word| word.strip_suffix('s').unwrap_or(word) == option || *word == option)?;
        self.0.get(position + 1).copied()
    }

    fn drops(&self) -> bool {
        matches!(self.value("-j"), Some("DROP" | "REJECT"))
    }

    /// Whether it decides a new connection. What may apply counts if it accepts, and not if it drops.
    fn applies_to(&self, port: u16, source: Option<IpAddr>, interface: &str) -> bool {
        let is_decision = self.drops() || self.value("-j") == Some("ACCEPT");
        let is_tcp = self.value("-p").is_none_or(|protocol| protocol == "tcp");
        let states = self.value("--state").or(self.value("--ctstate"));
        let is_for_port = self
            .value("--dport")
            .is_none_or(|list| list.split(',').any(|item| holds_port(item, port)));
        if !is_decision
            || !is_tcp
            || !is_for_port
            || states.is_some_and(|states| !states.contains("NEW"))
        {
            return false;
        }
        let network = self
            .value("-s")
            .and_then(|text| text.parse::<IpNetwork>().ok());
        match (self.value("-i"), network.zip(source)) {
            (Some("lo"), _) => false,
            _ if self.0.contains(&"!") => !self.drops(),
            (_, Some((network, source))) if !network.contains(source) => false,
            (_, None) if network.is_some() => !self.drops(),
            (Some(name), _) if name != interface => !self.drops(),
            _ => true,
        }
    }
}

/// A port, or a range such as `2379:2380`.
fn holds_port(item: &str, port: u16) -> bool {
    let (first, last) = item.split_once(':').unwrap_or((item, item));
    matches!((first.parse(), last.parse()), (Ok(first), Ok(last)) if (first..=last).contains(&port))
}
