//! What only the running kernel knows: addresses, the host name, routes, and TCP sockets.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tracing::debug;

use super::bundle::{BUNDLE_FORMAT, BundleInfo, DefaultRoute, Route};
use super::interfaces::Interface;

pub(super) fn describe() -> BundleInfo {
    let (mut listening, mut connected) = (None, Vec::new());
    if let Some(sockets) = tcp_sockets() {
        listening = Some(in_state(&sockets, LISTENING, |socket| socket.local.port()));
        connected = in_state(&sockets, ESTABLISHED, |socket| socket.remote);
    }
    BundleInfo {
        format: BUNDLE_FORMAT,
        hostname: read("/proc/sys/kernel/hostname"),
        listed: vec!["/".into()],
        nonlocal_bind: Some(["ipv4", "ipv6"].map(allows_nonlocal_bind)),
        listening,
        connected,
        default_routes: default_routes(),
        routes: routes(),
        hosts_changed: is_hosts_file_newer_than_kubelet(),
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

#[cfg(target_os = "linux")]
fn routes() -> Option<Vec<Route>> {
    // A router's table would be most of the bundle. The links are then judged as without one.
    const MOST: usize = 10_000;
    let routes =
        super::netlink::routes().inspect_err(|error| debug!(%error, "the routes are unknown"));
    routes.ok().filter(|routes| routes.len() <= MOST)
}

#[cfg(not(target_os = "linux"))]
fn routes() -> Option<Vec<Route>> {
    None
}

fn is_hosts_file_newer_than_kubelet() -> bool {
    let changed = fs::metadata("/etc/hosts").and_then(|file| file.modified());
    matches!((changed, kubelet_start()), (Ok(changed), Some(started)) if changed > started)
}

/// When the process that holds the kubelet began.
fn kubelet_start() -> Option<SystemTime> {
    const NAMES: [&str; 4] = ["kubelet", "kubelite", "k3s-server", "k3s-agent"];
    /// The kernel counts in these for every program, whatever its own clock does.
    const TICK: Duration = Duration::from_millis(10);
    let boot = read("/proc/stat")?;
    let boot = boot.lines().find_map(|line| line.strip_prefix("btime "))?;
    let boot = UNIX_EPOCH + Duration::from_secs(boot.parse().ok()?);
    for process in fs::read_dir("/proc").ok()?.flatten() {
        // A row starts like `812 (kubelet) S`, and its 22nd column is the start.
        if let Ok(row) = fs::read_to_string(process.path().join("stat"))
            && let Some((name, rest)) = row
                .split_once('(')
                .and_then(|(_, rest)| rest.rsplit_once(')'))
            && NAMES.contains(&name)
        {
            // The time of the boot is rounded down.
            let ticks: u64 = rest.split_whitespace().nth(19)?.parse().ok()?;
            return Some(boot + Duration::from_secs(1) + TICK.mul_f64(ticks as f64));
        }
    }
    None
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

/// One row of the kernel's table of TCP sockets.
struct TcpSocket {
    local: SocketAddr,
    remote: SocketAddr,
    state: u8,
}

const ESTABLISHED: u8 = 0x01;
const LISTENING: u8 = 0x0A;

fn tcp_sockets() -> Option<Vec<TcpSocket>> {
    let tables = [Some(read("/proc/net/tcp")?), read("/proc/net/tcp6")];
    let rows = tables.iter().flatten().flat_map(|table| table.lines());
    Some(rows.filter_map(tcp_socket).collect())
}

/// A row starts like `0: 0100007F:192B 00000000:0000 0A`, with its number, both ends and its state.
fn tcp_socket(row: &str) -> Option<TcpSocket> {
    let mut columns = row.split_whitespace().skip(1);
    Some(TcpSocket {
        local: socket_address(columns.next()?)?,
        remote: socket_address(columns.next()?)?,
        state: u8::from_str_radix(columns.next()?, 16).ok()?,
    })
}

/// The kernel prints an address as 32-bit numbers in the machine's own byte order.
fn socket_address(text: &str) -> Option<SocketAddr> {
    let (digits, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..digits.len()).step_by(8) {
        let number = u32::from_str_radix(digits.get(start..start + 8)?, 16).ok()?;
        bytes.extend(number.to_ne_bytes());
    }
    let ip = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(ipv4) => IpAddr::from(ipv4),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(&bytes[..]).ok()?),
    };
    Some(SocketAddr::new(
        ip.to_canonical(),
        u16::from_str_radix(port, 16).ok()?,
    ))
}

fn in_state<T: Ord>(sockets: &[TcpSocket], state: u8, part: fn(&TcpSocket) -> T) -> Vec<T> {
    let matching = sockets.iter().filter(|socket| socket.state == state);
    let sorted: BTreeSet<T> = matching.map(part).collect();
    sorted.into_iter().collect()
}

/// Kubernetes' programs read these same two files, and take the first default route in them.
fn default_routes() -> Option<Vec<DefaultRoute>> {
    let tables = [Some(read("/proc/net/route")?), read("/proc/net/ipv6_route")];
    let rows = tables.iter().flatten().flat_map(|table| table.lines());
    Some(rows.filter_map(default_route).collect())
}

fn default_route(row: &str) -> Option<DefaultRoute> {
    let columns: Vec<&str> = row.split_whitespace().collect();
    let (interface, destination, mask, ipv6) = match columns[..] {
        [name, destination, _, _, _, _, _, mask, _, _, _] => (name, destination, mask, false),
        [destination, length, _, _, _, _, _, _, _, name] => (name, destination, length, true),
        _ => return None,
    };
    let is_default = destination
        .chars()
        .chain(mask.chars())
        .all(|digit| digit == '0');
    // The kernel lists a route to `lo` that stands for "unreachable".
    (is_default && interface != "lo").then(|| DefaultRoute {
        interface: interface.into(),
        ipv6,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_endian = "little")]
    fn a_sockets_ends_are_read_in_both_families() {
        let socket = tcp_socket("3: 0200000A:C350 6400000A:192B 01 00000000:00000000").unwrap();
        assert_eq!(socket.remote.to_string(), "10.0.0.100:6443");
        assert_eq!((socket.local.port(), socket.state), (50000, ESTABLISHED));
        let read = |text| socket_address(text).unwrap().to_string();
        assert_eq!(
            read("000000FD000000000000000005000000:192B"),
            "[fd00::5]:6443"
        );
        assert_eq!(
            read("0000000000000000FFFF00006400000A:192B"),
            "10.0.0.100:6443"
        );
        assert!(tcp_socket("sl local_address rem_address st").is_none());
    }

    #[test]
    fn only_a_route_to_everything_is_a_default_route() {
        let any = "0".repeat(32);
        let rows = [
            "Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT".into(),
            "tun0 00000000 0100080A 0003 0 0 0 00000080 0 0 0".into(),
            "enp0s3 00000000 0202000A 0003 0 0 100 00000000 0 0 0".into(),
            format!("{any} 00 {any} 00 {any} 00000400 00000001 00000000 00000003 eth0"),
            format!("{any} 00 {any} 00 {any} ffffffff 00000001 00000000 00200200 lo"),
        ];
        let routes = rows.iter().filter_map(|row: &String| default_route(row));
        let found: Vec<_> = routes.map(|route| (route.interface, route.ipv6)).collect();
        assert_eq!(found, [("enp0s3".into(), false), ("eth0".into(), true)]);
    }
}
