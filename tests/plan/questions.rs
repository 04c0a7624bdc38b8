//! Where the files allow several readings, a plan asks, and names the flag that answers.

use serde_json::{Value, json};

use crate::nodes::Nodes;

const QUESTION: &str = "--move 192.168.64.2=NEW";

/// A control plane that was 192.168.64.2, with these interfaces now.
fn with_links(links: &[(&str, &str)]) -> Nodes {
    let link = |(name, address): &(&str, &str)| {
        let addresses = address
            .split_once('/')
            .map(|(ip, prefix)| json!({"local": ip, "prefixlen": prefix.parse::<u8>().unwrap()}));
        json!({"ifname": name, "flags": ["UP"], "addr_info": Vec::from_iter(addresses)})
    };
    let nodes = Nodes::sample("stock");
    nodes.write(
        "node/ip-addr.json",
        &links.iter().map(link).collect::<Value>().to_string(),
    );
    nodes
}

#[test]
fn it_asks_when_two_addresses_could_be_the_new_one() {
    let nodes = with_links(&[("eth0", "192.168.64.3/24"), ("eth0", "192.168.64.4/24")]);
    assert!(nodes.refusal(&[]).contains(QUESTION));
    let plan = nodes.plan(&["--move", "192.168.64.2=192.168.64.3"]);
    assert!(plan.contains("cp1 moves from 192.168.64.2 to 192.168.64.3."));
}

#[test]
fn an_interface_without_a_lease_is_no_reason_to_move_to_a_storage_network() {
    for left_on_eth0 in ["", "fe80::1/64", "169.254.3.4/16"] {
        let refusal = with_links(&[("eth0", left_on_eth0), ("eth1", "172.31.9.5/24")]).refusal(&[]);
        assert!(
            refusal.contains("no address on eth0") && refusal.contains(QUESTION),
            "{refusal}"
        );
    }
    assert!(
        with_links(&[("eth1", "172.31.9.5/24")])
            .plan(&[])
            .contains("to 172.31.9.5.")
    );
}

#[test]
fn a_vpn_is_never_the_answer_by_elimination() {
    assert!(
        with_links(&[("wg0", "10.8.0.4/32")])
            .refusal(&[])
            .contains(QUESTION)
    );
    assert!(
        with_links(&[("br-ex", "10.1.0.3/24"), ("wg0", "10.8.0.4/24")])
            .refusal(&[])
            .contains(QUESTION)
    );
}

#[test]
fn a_bridge_on_the_old_network_outranks_any_other_address() {
    let named = with_links(&[("br-ex", "192.168.64.3/24"), ("wg0", "10.8.0.4/24")]);
    assert!(named.plan(&[]).contains("to 192.168.64.3."));
    let like_dockers = with_links(&[
        ("br-0123456789ab", "192.168.64.3/24"),
        ("eth1", "10.8.0.4/24"),
    ]);
    assert!(like_dockers.refusal(&[]).contains(QUESTION));
}

#[test]
fn a_renamed_worker_may_be_a_clone() {
    let nodes = Nodes::sample("worker");
    nodes.write("node/root/etc/hostname", "copy\n");
    let refusal = nodes.refusal(&[]);
    assert!(
        refusal.contains("clone") && refusal.contains("--renamed w1"),
        "{refusal}"
    );
    assert!(
        nodes
            .plan(&["--renamed", "w1"])
            .contains("--hostname-override=w1")
    );
}

#[test]
fn a_renamed_lone_control_plane_is_no_clone() {
    let nodes = Nodes::sample("stock");
    nodes.write("node/root/etc/hostname", "renamed\n");
    assert!(nodes.plan(&[]).contains("--hostname-override=cp1"));
}
