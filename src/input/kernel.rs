//! What only the running kernel knows: addresses, the host name, and listening ports.

use std::fs;
use std::io;

use tracing::debug;

use super::bundle::{BUNDLE_FORMAT, BundleInfo};
use super::interfaces::Interface;

pub(super) fn describe() -> BundleInfo {
    BundleInfo {
        format: BUNDLE_FORMAT,
        hostname: read("/proc/sys/kernel/hostname"),
        listed: vec!["/".into()],
        nonlocal_bind: Some(["ipv4", "ipv6"].map(allows_nonlocal_bind)),
        listening: listening_ports(),
        ..BundleInfo::default()
    }
}

#[cfg(target_os = "linux")]
pub(super) fn interfaces() -> io::Result<Vec<Interface>> {
    super::netlink::interfaces()
}

#[cfg(not(target_os = "linux"))]
pub(super) fn interfaces() -> io::Result<Vec<Interface>> {
    Err(io::Error::other(
        "a node can be scanned in place only on Linux",
    ))
}

/// `None` leaves the fact unknown. A kernel without IPv6, for one, has none of that family's files.
fn read(path: &str) -> Option<String> {
    match fs::read_to_string(path) {
        Ok(text) => Some(text.trim().to_owned()),
        Err(error) => {
            debug!(path, %error, "not read");
            None
        }
    }
}

fn allows_nonlocal_bind(family: &str) -> bool {
    read(&format!("/proc/sys/net/{family}/ip_nonlocal_bind")).is_some_and(|value| value == "1")
}

fn listening_ports() -> Option<Vec<u16>> {
    let mut ports: Vec<u16> = read("/proc/net/tcp")?
        .lines()
        .filter_map(listening_port)
        .collect();
    if let Some(table) = read("/proc/net/tcp6") {
        ports.extend(table.lines().filter_map(listening_port));
    }
    ports.sort_unstable();
    ports.dedup();
    Some(ports)
}

/// A row starts like `0: 0100007F:192B 00000000:0000 0A`, with its number, both ends and its state.
fn listening_port(row: &str) -> Option<u16> {
    const LISTEN: &str = "0A";
    let mut columns = row.split_whitespace();
    let local = columns.nth(1)?;
    let state = columns.nth(1)?;
    if state != LISTEN {
        return None;
    }
    let (_, port) = local.rsplit_once(':')?;
    u16::from_str_radix(port, 16).ok()
}
