//! Whether an address will change, by each kind of network configuration.

use crate::sandbox::{Sandbox, text};

fn stability(sandbox: &Sandbox) -> (String, i32) {
    let run = sandbox.scan("node --fail-on warning");
    (
        text(&run.json()["addresses"][0]["stability"]).into(),
        run.code,
    )
}

#[test]
fn only_configuration_makes_an_address_static() {
    let netplan = "etc/netplan/50-a.yaml";
    for (path, content, expected) in [
        ("etc/motd", "", "unknown"),
        (
            netplan,
            "network: {ethernets: {eth0: {addresses: [192.168.64.2/24]}}}",
            "static",
        ),
        (
            netplan,
            "network: {ethernets: {eth0: {addresses: [192.168.64.9/24]}}}",
            "unknown",
        ),
        (
            netplan,
            "network: {ethernets: {eth0: {dhcp4: yes}}}",
            "leased",
        ),
        (
            "etc/systemd/network/a.network",
            "[Match]\nName=eth*\n[Network]\nDHCP=ipv4\n",
            "leased",
        ),
        (
            "etc/systemd/network/a.network",
            "[Match]\nName=eth0\n[Address]\nAddress=192.168.64.2/24\n",
            "static",
        ),
        (
            "etc/NetworkManager/system-connections/a",
            "[connection]\ninterface-name=eth0\n[ipv4]\nmethod=auto\n",
            "leased",
        ),
        (
            "etc/NetworkManager/system-connections/a",
            "[ipv4]\nmethod=manual\naddress1=192.168.64.2/24,192.168.64.1\n",
            "static",
        ),
        (
            "etc/sysconfig/network-scripts/ifcfg-eth0",
            "BOOTPROTO=DHCP\nIPADDR=192.168.64.2\n",
            "leased",
        ),
        (
            "etc/sysconfig/network-scripts/ifcfg-eth0",
            "BOOTPROTO=none\nIPADDR=192.168.64.2\n",
            "static",
        ),
        ("etc/network/interfaces", "iface eth0 inet dhcp\n", "leased"),
        (
            "etc/network/interfaces.d/eth0",
            "iface eth0 inet static\n  address 192.168.64.2\n",
            "static",
        ),
        (".dockerenv", "", "container"),
    ] {
        let sandbox = Sandbox::with("kubeadm/stock");
        sandbox.write(format!("node/root/{path}"), content);
        assert_eq!(
            stability(&sandbox),
            (expected.into(), i32::from(expected != "static")),
            "{content}"
        );
    }
}

#[test]
fn a_lifetime_in_the_kernel_is_a_lease() {
    let sandbox = Sandbox::with("kubeadm/stock");
    let addresses = r#"[{"ifname":"eth0","addr_info":[{"local":"192.168.64.2","prefixlen":24,"dynamic":true}]}]"#;
    assert_eq!(
        stability(sandbox.write("node/ip-addr.json", addresses)),
        ("leased".into(), 1)
    );
}
