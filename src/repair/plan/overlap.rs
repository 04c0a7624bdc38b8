//! The order of a planned move, while every node has its old address beside the new one. Nothing has to be away then.
//!
//! A member that has moved calls the others from either address, and a client may meet any API server at either
//! endpoint. So every certificate gets the new addresses before anything else changes, and keeps the old ones.

use std::net::SocketAddr;

use super::input::{FileUser, NodeState, RepairInput};
use super::order::Parts;
use super::task::{Finish, Signing, Task};
use crate::contents::ProgramName;
use crate::repair::action::FileReader;

pub(super) fn rearrange<'a>(input: &'a RepairInput, parts: &mut Parts<'a>) {
    let control_planes = parts
        .iter()
        .take_while(|(_, task)| matches!(task, Task::ControlPlane { .. }));
    let control_planes: Vec<&NodeState> = control_planes.map(|(node, _)| *node).collect();
    let are_several = control_planes.len() > 1;
    let new_endpoint = input
        .endpoint_move()
        .filter(|_| input.is_endpoint_virtual)
        .map(|(_, new)| new);
    let has_both_endpoints = input.has_both_addresses
        && are_several
        && control_planes.iter().all(|node| runs_keepalived(node));

    for (_, task) in parts.iter_mut() {
        let Task::ControlPlane {
            signing,
            opens,
            finish,
            ..
        } = task
        else {
            continue;
        };
        if input.has_both_addresses {
            *signing = if are_several {
                Signing::Done
            } else {
                Signing::KeepingOld
            };
        }
        match new_endpoint {
            Some(ip) if has_both_endpoints => {
                *opens = Some(format!(
                    "https://{}",
                    SocketAddr::new(ip, input.endpoint_port)
                ));
            }
            // kube-vip's instances elect one holder, who may keep the old address until the last of them has changed.
            Some(_) if matches!(finish, Finish::Serving) => *finish = Finish::WithoutEndpoint,
            _ => {}
        }
    }
    if new_endpoint.is_some() && has_both_endpoints {
        hold_back_last(parts, control_planes.len() - 1);
    }
    if input.has_both_addresses && are_several {
        let signers = control_planes
            .into_iter()
            .filter(|node| node.needs_signing());
        parts.splice(..0, signers.map(|node| (node, Task::Sign)));
    }
}

/// Instances with different virtual IPs ignore each other, so each address has a holder while both are declared.
fn runs_keepalived(node: &NodeState) -> bool {
    let keepalived = FileUser::Program(FileReader::Unit(ProgramName::Keepalived.name().to_owned()));
    node.files.values().any(|file| file.user == keepalived)
}

/// The last control plane holds the old virtual IP until kube-proxy and the workers have left it.
fn hold_back_last(parts: &mut Parts, last: usize) {
    let [(_, before), (_, held)] = &mut parts[last - 1..=last] else {
        return;
    };
    if let (
        Task::ControlPlane {
            finish: before @ Finish::Serving,
            ..
        },
        Task::ControlPlane {
            finish: Finish::Whole(edits),
            ..
        },
    ) = (before, held)
    {
        *before = Finish::Whole(std::mem::take(edits));
        parts[last..].rotate_left(1);
    }
}

/// What the operator does once it is over.
pub(super) fn note(input: &RepairInput) -> Option<String> {
    let mut removals = Vec::new();
    for node in input.nodes.iter().filter(|_| input.has_both_addresses) {
        for (old, _) in node.moves.iter() {
            removals.push(format!("remove {old} from {}", node.info.name));
        }
    }
    (!removals.is_empty()).then(|| format!(
        "The nodes still have their old addresses, so they move one at a time, and the certificates keep those too. \
         Afterwards, once your own clients have switched, you can {}. Then run `kdoctor repair` again, since a kubelet \
         or a network add-on that picks its address by itself follows only then.",
        removals.join(", and ")
    ))
}
