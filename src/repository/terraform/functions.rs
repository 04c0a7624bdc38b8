//! The functions with which people give machines their addresses. Any other comes to an unknown value.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnetwork::IpNetwork;

use super::value::{Origin, Value};

/// No list of machines is longer.
pub(super) const MOST_ITEMS: usize = 4096;

pub(super) fn call(name: &str, arguments: &[Value], at: Origin) -> Option<Value> {
    let made = |text: String| {
        let used = arguments.iter().flat_map(Value::origins).copied();
        Value::from_parts(
            text,
            std::iter::once(at).chain(used).take(MOST_ITEMS).collect(),
        )
    };
    let lists = || {
        arguments
            .iter()
            .map(Value::values)
            .collect::<Option<Vec<_>>>()
    };
    let value = match (name, arguments) {
        ("cidrhost", [network, number]) => {
            let network: IpNetwork = network.text()?.parse().ok()?;
            let last = to_bits(network.broadcast());
            let bits = match number.number()? {
                from_end @ ..0 => last.checked_sub(u128::from(from_end.unsigned_abs()) - 1)?,
                number => to_bits(network.network()).checked_add(number as u128)?,
            };
            let ip = from_bits(bits, network);
            if bits > last || !network.contains(ip) {
                return None;
            }
            made(ip.to_string())
        }
        ("cidrsubnet", [network, more, number]) => {
            let network: IpNetwork = network.text()?.parse().ok()?;
            let prefix =
                u32::from(network.prefix()).checked_add(more.number()?.try_into().ok()?)?;
            let host_bits = if network.is_ipv4() { 32u32 } else { 128 }.checked_sub(prefix)?;
            let offset = u128::try_from(number.number()?)
                .ok()?
                .checked_shl(host_bits)?;
            let first = from_bits(to_bits(network.network()) | offset, network);
            made(format!("{first}/{prefix}"))
        }
        ("format", [pattern, values @ ..]) => made(formatted(pattern.text()?, values)?),
        ("split", [separator, text]) => Value::list(
            text.text()?
                .split(separator.text()?)
                .map(|part| made(part.to_owned())),
        ),
        ("toset", [items]) => Value::map(
            items
                .values()?
                .into_iter()
                .filter_map(|item| Some((item.text()?.to_owned(), item))),
        ),
        ("tolist" | "tomap" | "tostring" | "tonumber" | "sensitive" | "nonsensitive", [value]) => {
            value.clone()
        }
        ("try" | "coalesce", _) => arguments
            .iter()
            .find(|value| !matches!(value, Value::Unknown) && value.text() != Some(""))?
            .clone(),
        ("lookup", [map @ Value::Map(_), key, default @ ..]) => match map.get(key.text()?) {
            Value::Unknown => default.first()?.clone(),
            value => value,
        },
        ("element", [list, position]) => {
            let items = list.values()?;
            let position = usize::try_from(position.number()?).ok()?;
            items[position.checked_rem(items.len())?].clone()
        }
        ("length", [items]) => Value::plain(items.entries()?.len()),
        ("keys", [map]) => {
            Value::list(map.entries()?.into_iter().map(|(key, _)| Value::plain(key)))
        }
        ("values", [map]) => Value::list(map.values()?),
        ("index", [list, wanted]) => Value::plain(
            list.values()?
                .iter()
                .position(|item| item.text() == wanted.text())?,
        ),
        ("merge", _) => Value::map(arguments.iter().filter_map(Value::entries).flatten()),
        ("concat", _) => Value::list(lists()?.into_iter().flatten().take(MOST_ITEMS)),
        ("flatten", [list]) => Value::list(
            list.values()?
                .into_iter()
                .flat_map(flattened)
                .take(MOST_ITEMS),
        ),
        ("range", [end]) => Value::list((0..end.number()?).take(MOST_ITEMS).map(Value::plain)),
        ("range", [start, end]) => Value::list(
            (start.number()?..end.number()?)
                .take(MOST_ITEMS)
                .map(Value::plain),
        ),
        _ => return None,
    };
    Some(value)
}

fn flattened(value: Value) -> Vec<Value> {
    match value {
        Value::List(items) => items.to_vec(),
        other => vec![other],
    }
}

fn to_bits(ip: IpAddr) -> u128 {
    match ip {
        IpAddr::V4(ip) => ip.to_bits().into(),
        IpAddr::V6(ip) => ip.to_bits(),
    }
}

fn from_bits(bits: u128, like: IpNetwork) -> IpAddr {
    if like.is_ipv4() {
        Ipv4Addr::from_bits(bits as u32).into()
    } else {
        Ipv6Addr::from_bits(bits).into()
    }
}

/// Knows `%s`, `%d`, `%v` and a width such as `%02d`.
fn formatted(pattern: &str, values: &[Value]) -> Option<String> {
    let mut parts = pattern.split('%');
    let mut text = parts.next()?.to_owned();
    for (part, value) in parts.zip(values) {
        let (width, rest) = part.split_once(['s', 'd', 'v'])?;
        let width = if width.is_empty() {
            0
        } else {
            usize::from(width.parse::<u8>().ok()?)
        };
        text += &format!("{:0>width$}{rest}", value.text()?);
    }
    Some(text)
}
