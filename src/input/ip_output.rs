//! Reads what `ip address` prints: JSON, the usual text, `-oneline` and `-brief`, with or without `-details`.

use super::interfaces::{Interface, InterfaceError, parse_json};

/// The states that `ip -brief` gives after a link's name.
const STATES: [&str; 5] = ["UP", "DOWN", "UNKNOWN", "LOWERLAYERDOWN", "DORMANT"];

/// Whether a text starts as that output does, which is with the loopback device. A prompt may come first.
pub(super) fn is_ip_output(start: &str) -> bool {
    let is_json = start.trim_start().starts_with('[') && start.contains("\"ifindex\"");
    is_json
        || start.lines().take(2).any(|line| {
            let words: Vec<&str> = line.split_whitespace().collect();
            matches!(words[..], ["1:", "lo" | "lo:", ..] | ["lo", "UNKNOWN", ..])
        })
}

pub(super) fn parse_interfaces(text: &str) -> Result<Vec<Interface>, InterfaceError> {
    // A shell's prompt may start with a bracket too.
    let is_json = text
        .trim_start()
        .strip_prefix('[')
        .is_some_and(|rest| rest.trim_start().starts_with('{'));
    let interfaces = if is_json {
        parse_json(text)?
    } else {
        parse(text)?
    };
    if interfaces
        .iter()
        .all(|interface| interface.ip.is_unspecified())
    {
        return Err(InterfaceError::Empty);
    }
    Ok(interfaces)
}

fn parse(text: &str) -> Result<Vec<Interface>, InterfaceError> {
    let mut interfaces = Vec::new();
    let mut link = "";
    // The link is up and no port of a bridge, and no address of it has been seen yet.
    let mut awaits_address = false;
    for line in text.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        let mut about_address = &words[..];
        match words[..] {
            [number, name, ..] if is_link_number(number) => {
                if awaits_address {
                    interfaces.push(Interface::without_address(link));
                }
                link = link_name(name);
                about_address = &words[2..];
                let flags = about_address.first().copied().unwrap_or("");
                let is_up = flags.split([',', '<', '>']).any(|flag| flag == "UP");
                awaits_address = is_up && !words.contains(&"master");
            }
            [name, state, ref addresses @ ..] if STATES.contains(&state) => {
                for address in addresses.iter().filter(|word| word.contains(['.', ':'])) {
                    interfaces.push(on_link(link_name(name), address)?);
                }
            }
            _ => {}
        }
        if let ["inet" | "inet6", address, flags @ ..] = about_address {
            // Every such line goes on to a scope, and half an address may still be a valid one.
            if !flags.contains(&"scope") {
                return Err(InterfaceError::CutShort);
            }
            awaits_address = false;
            // Another machine on the link had the address first, so nothing can bind it here.
            if flags.contains(&"dadfailed") {
                continue;
            }
            interfaces.push(Interface {
                leased: flags.contains(&"dynamic"),
                temporary: flags.contains(&"temporary"),
                ..on_link(link, address)?
            });
        }
    }
    if awaits_address {
        interfaces.push(Interface::without_address(link));
    }
    Ok(interfaces)
}

/// Such as the `2:` before `eth0`.
fn is_link_number(word: &str) -> bool {
    word.strip_suffix(':')
        .is_some_and(|digits| digits.parse::<u32>().is_ok())
}

/// `eth0` for `eth0@if7:`.
fn link_name(word: &str) -> &str {
    let name = word.trim_end_matches(':');
    name.split_once('@').map_or(name, |(name, _parent)| name)
}

fn on_link(link: &str, address: &str) -> Result<Interface, InterfaceError> {
    Ok(Interface {
        name: link.into(),
        ..Interface::parse(address)?
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_gives_the_same_addresses() {
        let usual = "1: lo: <LOOPBACK,UP> mtu 65536\n    inet 127.0.0.1/8 scope host lo\n\
                     2: eth0@if7: <BROADCAST,UP> mtu 1500\n    link/ether 02:00:00:00:00:01\n    \
                     inet 10.0.0.5/24 brd 10.0.0.255 scope global dynamic eth0\n       valid_lft 9sec\n";
        let one_line = "1: lo    inet 127.0.0.1/8 scope host lo\\ valid_lft forever\n\
                        2: eth0    inet 10.0.0.5/24 scope global dynamic eth0\\ valid_lft 9sec\n";
        let brief = "lo UNKNOWN 127.0.0.1/8\neth0@if7 UP 10.0.0.5/24 metric 100\n";
        for (text, is_leased) in [(usual, true), (one_line, true), (brief, false)] {
            assert!(is_ip_output(text));
            let interfaces = parse(text).unwrap();
            let expected = Interface {
                leased: is_leased,
                ..on_link("eth0", "10.0.0.5/24").unwrap()
            };
            assert_eq!(interfaces[1..], [expected], "{text}");
        }
        assert!(parse("2: eth0: <UP>\n    inet 10.0.0.5").is_err());
    }

    #[test]
    fn an_address_that_another_machine_had_first_is_left_out() {
        let text = "2: eth0: <UP>\n    inet6 fd00::5/64 scope global dadfailed tentative\n    inet6 fd00::6/64 scope global\n";
        assert_eq!(
            parse(text).unwrap(),
            [on_link("eth0", "fd00::6/64").unwrap()]
        );
    }
}
