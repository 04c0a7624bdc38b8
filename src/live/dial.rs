//! Resolves a name and connects, within short time limits.

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::{Probe, tls};
use crate::input::Dialled;

/// A resolver waits five seconds for its first server before it asks the next.
const TO_RESOLVE: Duration = Duration::from_secs(7);
/// Long enough for the kernel to send a lost first packet twice more.
const TO_CONNECT: Duration = Duration::from_secs(4);
const TO_ANSWER: Duration = Duration::from_secs(4);
const MOST_ADDRESSES: usize = 8;

/// The best that any of the probe's targets gives.
pub(super) fn dial(probe: &Probe) -> Dialled {
    best(&probe.targets, |(host, port)| match resolve(host, *port) {
        Some(addresses) => best(&addresses, |address| connect(probe, host, *address)),
        None => Dialled::Rejected(format!("{host} does not resolve")),
    })
}

fn best<T: Sync>(items: &[T], attempt: impl Fn(&T) -> Dialled + Sync) -> Dialled {
    thread::scope(|scope| {
        let running: Vec<_> = items
            .iter()
            .map(|item| scope.spawn(|| attempt(item)))
            .collect();
        let results = running.into_iter().filter_map(|thread| thread.join().ok());
        results
            .max()
            .unwrap_or_else(|| Dialled::Silent("there is nothing to dial".to_owned()))
    })
}

/// The C library takes no time limit, so it is left behind on its thread.
fn resolve(host: &str, port: u16) -> Option<Vec<SocketAddr>> {
    let (sender, receiver) = mpsc::channel();
    let target = (host.to_owned(), port);
    thread::spawn(move || sender.send(target.to_socket_addrs()));
    let addresses = receiver.recv_timeout(TO_RESOLVE).ok()?.ok()?;
    Some(addresses.take(MOST_ADDRESSES).collect())
}

fn connect(probe: &Probe, host: &str, address: SocketAddr) -> Dialled {
    let connected = TcpStream::connect_timeout(&address, TO_CONNECT).and_then(|stream| {
        stream.set_read_timeout(Some(TO_ANSWER))?;
        stream.set_write_timeout(Some(TO_ANSWER))?;
        Ok(stream)
    });
    match connected.map_err(|error| error.kind()) {
        Ok(_) if probe.is_plain => Dialled::Answers,
        Ok(stream) => tls::shake_hands(probe, host, stream),
        Err(ErrorKind::ConnectionRefused) => {
            Dialled::Refused(format!("{address} refuses the connection"))
        }
        Err(ErrorKind::TimedOut) => Dialled::Silent(format!("{address} does not answer")),
        Err(kind) => Dialled::Silent(format!("{address} cannot be reached: {kind}")),
    }
}
