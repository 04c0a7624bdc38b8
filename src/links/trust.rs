//! Do the two ends accept each other's certificates: by name, by authority and by date?

use std::sync::atomic::Ordering;

use super::answer::{Answer, Reason};
use super::calls::{Call, MOST_SERVERS, Target};
use super::clock::{DAY, day};
use super::judge::{Hop, Judge};
use super::servers::Server;
use crate::address::Host;
use crate::cluster::NodeId;
use crate::contents::{CertificateFile, Contents, Kind, ProgramName};
use crate::input::Place;
use crate::layout::Service;
use crate::syntax::x509::Certificate;
use std::net::IpAddr;

const SOON: i64 = 30 * DAY;
/// The setting under which a kubeconfig's own certificate is filed.
const KUBECONFIG_CERTIFICATE: &str = "client-certificate";

/// Whose a certificate is, which decides how it is renewed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    Authority,
    Kubelet,
    Other,
}

/// What a client demands of the server's certificate.
pub(super) enum Demand {
    Nothing,
    /// Its authority and its dates. The name is one that the client does not get from this link.
    Validity,
    Name(Host),
}

impl<'a> Judge<'a, '_> {
    fn contents_of(&self, node: Option<NodeId>) -> &'a Contents {
        node.map_or(&self.scene.cluster.shared, |id| {
            &self.scene.node(id).contents
        })
    }

    /// Where one of the client's settings points, on its node.
    pub(super) fn path_in(&self, call: &Call, setting: &Option<String>) -> Option<String> {
        let program = self
            .contents_of(call.from)
            .program_named(call.layout.program.as_ref()?)?;
        Some(program.host_path(&program.get(setting.as_ref()?)?.value.text))
    }

    pub(super) fn demand(&self, call: &Call, target: &Target) -> Demand {
        let holder = call
            .from
            .filter(|_| target.place.source.is_on_node() && target.place.object.is_none());
        let mut dials = self.scene.cluster.api.dials_of(holder);
        if target.document.is_some()
            && let Some(dial) = dials.find(|dial| dial.place.identity() == target.place.identity())
        {
            return match &dial.expects {
                Some(expects) if *expects == dial.host => Demand::Name(target.host.clone()),
                Some(expects) => Demand::Name(expects.clone()),
                None => Demand::Nothing,
            };
        }
        let has_no_ca = call.layout.ca.is_some() && self.path_in(call, &call.layout.ca).is_none();
        if has_no_ca || target.is_plain == Some(true) {
            Demand::Nothing
        } else if call.layout.server == Service::Api && target.meant.is_some() {
            Demand::Validity
        } else {
            Demand::Name(target.host.clone())
        }
    }

    fn certificate_of(&self, call: &Call, target: &Target) -> Option<&'a CertificateFile> {
        let contents = self.contents_of(call.from);
        if let (Some(program), Some(setting)) = (&call.layout.program, &call.layout.certificate) {
            return contents.certificate_of(program, setting);
        }
        let kubeconfig = target
            .document
            .filter(|file| file.kind == Kind::Kubeconfig)?;
        let mut files = contents
            .certificates
            .iter()
            .filter(|file| file.setting == KUBECONFIG_CERTIFICATE);
        let embedded = files.find(|file| file.place.source.id == kubeconfig.source.id);
        let is_kubelet = kubeconfig.program == ProgramName::Kubelet;
        embedded.or_else(|| {
            contents
                .certificate(ProgramName::Kubelet, KUBECONFIG_CERTIFICATE)
                .filter(|_| is_kubelet)
        })
    }

    /// The authorities that the client trusts, each with its place. It is empty if they are not in the input.
    fn trusted_by(&self, call: &Call, target: &Target) -> Vec<(&Certificate, Place)> {
        let mut documents = self.contents_of(call.from).of_kind(Kind::Kubeconfig);
        if let Some(file) = documents.find(|file| file.source.id == target.place.source.id) {
            let place = |ca: &Certificate| Place {
                span: ca.span,
                field: "certificate-authority-data".into(),
                ..Place::file(&file.source)
            };
            return file.trusted.iter().map(|ca| (ca, place(ca))).collect();
        }
        let of_node = || {
            self.scene
                .node(call.from?)
                .machine
                .as_ref()?
                .ca_file
                .clone()
        };
        let path = if call.layout.ca.is_some() {
            self.path_in(call, &call.layout.ca)
        } else {
            of_node()
        };
        path.map_or(Vec::new(), |path| self.authorities_in(call.from, &path))
    }

    fn authorities_in(&self, node: Option<NodeId>, path: &str) -> Vec<(&'a Certificate, Place)> {
        let files = self
            .contents_of(node)
            .certificates
            .iter()
            .filter(|file| file.place.source.local == path);
        files
            .filter_map(|file| Some((file.certificate.as_ref()?, file.place.clone())))
            .collect()
    }

    /// The dates of what the client itself holds.
    pub(super) fn clients_certificates(&self, call: &Call, target: &Target) -> Vec<Answer> {
        let mut answers = Vec::new();
        if let Some(file) = self.certificate_of(call, target)
            && let Some(certificate) = &file.certificate
        {
            let holder = if file.program == ProgramName::Kubelet {
                Holder::Kubelet
            } else {
                Holder::Other
            };
            answers.extend(self.dates(call.from, certificate, &file.place, holder));
        }
        // During a rotation the old authority is listed beside the new one.
        let trusted = self.trusted_by(call, target);
        if let Some((ca, place)) = trusted.iter().max_by_key(|(ca, _)| ca.validity.end) {
            answers.extend(self.dates(call.from, ca, place, Holder::Authority));
        }
        answers
    }

    pub(super) fn handshake(&self, hop: Hop, server: &Server) -> Vec<Answer> {
        let (id, layout) = (server.node, server.layout);
        let node = self.scene.node(id);
        let mut answers = Vec::from_iter(self.clients_authority(hop, server));
        let file = layout
            .certificate
            .as_ref()
            .and_then(|setting| node.contents.certificate_of(&layout.program, setting));
        let demand = self.demand(hop.call, hop.target);
        let Some((file, certificate)) =
            file.and_then(|file| Some((file, file.certificate.as_ref()?)))
        else {
            return answers;
        };
        if matches!(demand, Demand::Nothing) {
            return answers;
        }
        answers.extend(self.dates(Some(id), certificate, &file.place, Holder::Other));
        let mut addresses = certificate.names.iter().filter_map(Host::ip);
        let is_issued_again = self.scene.is_written_at_start(id, &file.place)
            || (node.will_repair_at_boot()
                && addresses.any(|ip| node.repairs_at_boot(&file.place, ip)));
        if is_issued_again || (layout.serves == Service::Api && node.has_sni_certificates()) {
            return answers;
        }
        if let Demand::Name(name) = demand
            && !certificate.covers(&name)
        {
            answers.push(Reason::NoSan.failed().with(name).at(id, &file.place));
        }
        if is_from_another(file, &self.trusted_by(hop.call, hop.target)) {
            answers.push(
                Reason::AnotherCa
                    .failed()
                    .with(&hop.call.layout.client)
                    .at(id, &file.place),
            );
        }
        answers
    }

    /// Pods check the API's certificate for the address of the `kubernetes` Service.
    pub(super) fn service_in_certificate(&self, ip: IpAddr) -> Option<Answer> {
        let mut lacking = None;
        for server in self.servers.of_service(Service::Api).take(MOST_SERVERS) {
            let node = self.scene.node(server.node);
            let file = node.contents.api_certificate()?;
            let certificate = file.certificate.as_ref()?;
            // One that has none of the Service's names is not the one that pods get.
            let is_for_pods = certificate.covers(&Host::name("kubernetes.default.svc"))
                && !node.has_sni_certificates();
            if !is_for_pods
                || certificate.covers(&Host::Ip(ip))
                || self.scene.is_written_at_start(server.node, &file.place)
            {
                return None;
            }
            lacking.get_or_insert((server.node, &file.place));
        }
        // The Service keeps its address when the range changes, so the range alone is no proof.
        let answer = Reason::NoSan
            .failed_if(self.scene.cluster.services.have(ip))
            .with(ip);
        lacking.map(|(id, place)| answer.at(id, place))
    }

    fn clients_authority(&self, hop: Hop, server: &Server) -> Option<Answer> {
        let file = self.certificate_of(hop.call, hop.target)?;
        let program = self
            .scene
            .node(server.node)
            .contents
            .program_named(&server.layout.program)?;
        let path = program.host_path(&program.get(server.layout.client_ca.as_ref()?)?.value.text);
        let answer = || {
            Reason::AnotherCa
                .failed()
                .with(&program.name)
                .at(hop.call.from, &file.place)
        };
        is_from_another(file, &self.authorities_in(Some(server.node), &path)).then(answer)
    }

    fn dates(
        &self,
        node: Option<NodeId>,
        certificate: &Certificate,
        place: &Place,
        holder: Holder,
    ) -> Option<Answer> {
        let (now, is_nodes_clock) = self.clock.on(node.map(|id| self.scene.node(id)));
        let (start, end) = (certificate.validity.start, certificate.validity.end);
        let left = end.saturating_sub(now);
        // The kubelet renews its own once nine tenths of its time are over, and some last for days only.
        let soon = if holder == Holder::Kubelet {
            SOON.min(end.saturating_sub(start) / 10)
        } else {
            SOON
        };
        if holder != Holder::Kubelet || left < soon {
            self.days_left
                .fetch_min(left.div_euclid(DAY), Ordering::Relaxed);
        }
        let is_issued_at_start = node.is_some_and(|id| self.scene.is_written_at_start(id, place));
        let answer = match holder {
            Holder::Authority if left < 0 => Reason::ExpiredCa.failed(),
            _ if left < 0 && is_issued_at_start => Reason::ExpiredUntilRestart.proven(),
            Holder::Kubelet if left < 0 => Reason::ExpiredKubelet.failed(),
            _ if left < 0 => Reason::Expired.failed(),
            _ if left < soon => Reason::ExpiresSoon.proven(),
            // A board without a battery starts years ago.
            _ if is_nodes_clock && now.saturating_add(SOON) < start => {
                return Some(
                    Reason::NotYetValid
                        .failed()
                        .with(day(start))
                        .at(node, place),
                );
            }
            _ => return None,
        };
        Some(answer.with(day(end)).at(node, place))
    }
}

/// Whether the ids of the keys prove that none of the authorities signed it. A chain may lead to one all the same.
fn is_from_another(file: &CertificateFile, authorities: &[(&Certificate, Place)]) -> bool {
    let Some(issuer) = file
        .certificate
        .as_ref()
        .and_then(|leaf| leaf.issuer_key_id.as_ref())
    else {
        return false;
    };
    let is_another =
        |(ca, _): &(&Certificate, Place)| ca.key_id.as_ref().is_some_and(|id| id != issuer);
    !authorities.is_empty()
        && authorities.iter().all(is_another)
        && file.place.source.text.matches("BEGIN CERTIFICATE").count() <= 1
}
