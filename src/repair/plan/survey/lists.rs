//! What must follow a move, though no finding has its spans. `--initial-cluster` pairs each
//! member with its URL, also after a swap, and `NO_PROXY` must go on exempting a node that moved. A boot
//! script's record of the address must be right too, or the script would repair the repaired files once more.

use std::net::IpAddr;

use crate::address::hosts_in;
use crate::cluster::Node;
use crate::contents::ProgramName;
use crate::input::Place;
use crate::repair::moves::Moves;
use crate::repair::plan::input::PlannedMember;

/// Each entry that is out of date, with its new address.
pub(super) fn moved_entries(
    node: &Node,
    members: &[PlannedMember],
    abandoned: &Moves,
) -> Vec<(Place, IpAddr)> {
    let mut entries = Vec::new();
    for program in &node.contents.programs {
        for setting in &program.settings {
            let is_member_list =
                program.name == ProgramName::Etcd && setting.name == "initial-cluster";
            if !is_member_list && !setting.name.eq_ignore_ascii_case("env.NO_PROXY") {
                continue;
            }
            for (mention, place) in setting.selected().hosts() {
                let Some(old) = mention.host.ip() else {
                    continue;
                };
                let before = &setting.value.text[..mention.range.start];
                let new = member_address(before, members).or(abandoned.get(old));
                if let Some(new) = new
                    && new != old
                    && node.generator(&place).is_none()
                {
                    entries.push((place, new));
                }
            }
        }
    }
    for (old, place) in &node.recorded {
        if let Some(new) = node.former(*old).and_then(|former| former.now) {
            entries.push((place.clone(), new));
        }
    }
    entries
}

/// Where the member is to be whose `NAME=https://` the text ends with.
fn member_address(text: &str, members: &[PlannedMember]) -> Option<IpAddr> {
    let (name, _) = text.rsplit(',').next()?.split_once('=')?;
    match &members
        .iter()
        .find(|member| member.name == name)?
        .wanted_urls[..]
    {
        [url] => hosts_in(url).pop()?.host.ip(),
        _ => None,
    }
}
