//! Saved iptables rules: the `INPUT` chain, and the chains of ufw's and firewalld's that people add to.

use ipnetwork::IpNetwork;

use super::{Packet, Refusal, setting};
use crate::cluster::Node;
use crate::contents::{Document, Kind};
use crate::input::{Place, Span};
use crate::syntax::lines;

/// Chains and targets that hand a call back: Kubernetes' own, fail2ban's, ufw's and the log.
const PASSING_ON: [&str; 7] = [
    "KUBE-",
    "cali-",
    "CILIUM",
    "f2b-",
    "ufw-not-local",
    "ufw6-not-local",
    "LOG",
];
/// A rule with any other option may not be meant for the call.
const UNDERSTOOD: [&str; 12] = [
    "-A",
    "-I",
    "-p",
    "-m",
    "-s",
    "-i",
    "-j",
    "--dport",
    "--dports",
    "--state",
    "--ctstate",
    "--reject-with",
];

pub(super) fn refusal(node: &Node, packet: &Packet) -> Option<Refusal> {
    let files = node.contents.of_kind(Kind::Firewall).filter(|file| {
        let name = file.source.file_name();
        !name.ends_with(".xml") && name.contains('6') == packet.to.is_ipv6()
    });
    let (of_ufw, others): (Vec<_>, Vec<_>) =
        files.partition(|file| file.source.local.starts_with("/etc/ufw/"));
    let mut saved = others.into_iter();
    saved
        .find_map(|file| first_decision(&[file], packet, dropping_policy(file)))
        .or_else(|| refusal_by_ufw(node, &of_ufw, packet))
}

fn refusal_by_ufw(node: &Node, files: &[&Document], packet: &Packet) -> Option<Refusal> {
    let (_, switch) = setting(node, "ENABLED").filter(|(value, _)| *value == "yes")?;
    // Only root can read the user's rules.
    files
        .iter()
        .find(|file| file.source.file_name().starts_with("user"))?;
    let accepts = setting(node, "DEFAULT_INPUT_POLICY").is_some_and(|(value, _)| value == "ACCEPT");
    first_decision(files, packet, (!accepts).then_some(switch))
}

/// Whether this one rule may let the packet in.
pub(super) fn may_accept(line: &str, packet: &Packet) -> bool {
    Rule::parse(line).is_some_and(|rule| rule.applies_to(packet) && !rule.drops())
}

/// `policy` is the place that refuses whatever no rule decides.
fn first_decision(files: &[&Document], packet: &Packet, policy: Option<Place>) -> Option<Refusal> {
    let mut first = None;
    for file in files {
        for (offset, line) in lines(&file.source.text) {
            // `-I` puts a rule before all the others.
            if let Some(rule) = Rule::parse(line)
                && (first.is_none() || rule.value("-I").is_some())
                && rule.applies_to(packet)
            {
                first = Some((rule, place_of(file, offset, line)));
            }
        }
    }
    match first {
        None => policy.map(Refusal::OfTheRest),
        Some((rule, _)) if !rule.drops() => None,
        Some((rule, place)) if rule.value("--dport").is_some() => Some(Refusal::OfPort(place)),
        Some((_, place)) => Some(Refusal::OfTheRest(place)),
    }
}

fn dropping_policy(file: &Document) -> Option<Place> {
    let (offset, line) =
        lines(&file.source.text).find(|(_, line)| line.starts_with(":INPUT DROP"))?;
    Some(place_of(file, offset, line))
}

fn place_of(file: &Document, offset: usize, line: &str) -> Place {
    Place {
        span: Span::new(offset, offset + line.len()),
        ..Place::file(&file.source)
    }
}

/// A line such as `-A INPUT -p tcp --dport 6443 -j DROP`.
struct Rule<'a>(Vec<&'a str>);

impl<'a> Rule<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        // `iptables-save -c` puts counters first, and a comment decides nothing.
        let all = line
            .split_whitespace()
            .skip_while(|word| word.starts_with('['));
        let words: Vec<&str> = all.filter(|word| *word != "--comment").collect();
        let is_of_input = |chain: &str| {
            let is_of_ufw = chain.ends_with("-user-input") || chain.ends_with("-before-input");
            let is_of_firewalld =
                chain == "INPUT_direct" || (chain.starts_with("IN_") && chain.ends_with("_allow"));
            chain == "INPUT" || is_of_ufw || is_of_firewalld
        };
        matches!(words[..], ["-A" | "-I", chain, ..] if is_of_input(chain)).then_some(Self(words))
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
    fn applies_to(&self, packet: &Packet) -> bool {
        // Any other chain may accept the call.
        let target = self.value("-j").or(self.value("-g"));
        let is_decision =
            target.is_some_and(|target| !PASSING_ON.iter().any(|start| target.starts_with(start)));
        let mut options = self
            .0
            .iter()
            .filter(|word| word.starts_with('-') || **word == "!");
        let is_understood = options.all(|option| UNDERSTOOD.contains(option));
        let is_of_protocol = self
            .value("-p")
            .is_none_or(|name| name == packet.protocol || name == "all");
        let states = self.value("--state").or(self.value("--ctstate"));
        let is_for_port = self
            .value("--dport")
            .is_none_or(|list| list.split(',').any(|item| packet.is_for(item)));
        if !is_decision
            || !is_of_protocol
            || !is_for_port
            || states.is_some_and(|states| !states.contains("NEW"))
        {
            return false;
        }
        let network = self
            .value("-s")
            .and_then(|text| text.parse::<IpNetwork>().ok());
        match (self.value("-i"), network.zip(packet.source)) {
            (Some("lo"), _) => false,
            _ if self.0.contains(&"!") => !self.drops(),
            (_, Some((network, source))) if !network.contains(source) => false,
            _ if !is_understood => !self.drops(),
            (_, None) if network.is_some() => !self.drops(),
            (Some(name), _) if name != packet.interface => !self.drops(),
            _ => true,
        }
    }
}
