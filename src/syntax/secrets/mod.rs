//! Finds the secrets in a text, and blanks them without moving any line or column.
//!
//! A bundle holds redacted copies of a node's files, and a scan of the bundle must give the same findings at the same
//! places. So each character of a secret becomes an `x`, and the file still parses.
//!
//! What is shown at all is decided by a list of what is needed; see `bundle::needed`. This is the second guard, for a
//! needed value that holds a secret, as a URL may. It searches by `patterns`, and for `encoded` key material.

mod encoded;
mod names;
mod patterns;

use std::ops::Range;

pub(crate) use names::is_secret_name;

/// The text with each secret's characters replaced by `x`.
pub(crate) fn redact(text: &str) -> String {
    let mut secrets = Vec::new();
    patterns::find(text, &mut secrets);
    encoded::find(text, &mut secrets);
    blank(text, secrets)
}

/// The ranges may overlap, and come in any order.
fn blank(text: &str, mut secrets: Vec<Range<usize>>) -> String {
    secrets.sort_by_key(|secret| secret.start);
    let mut upcoming = secrets.into_iter().peekable();
    let mut secret_until = 0;
    let mut redacted = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        while let Some(secret) = upcoming.next_if(|secret| secret.start <= at) {
            secret_until = secret_until.max(secret.end);
        }
        if at < secret_until && !holds_file_together(text, at, character) {
            redacted.push('x');
        } else {
            redacted.push(character);
        }
    }
    redacted
}

/// Whether the character at `at` must stay, even in a secret, for the file to parse as it did.
fn holds_file_together(text: &str, at: usize, character: char) -> bool {
    match character {
        ']' | '}' | ',' => true,
        // Both halves of an escaped line break stay, or the YAML in a JSON string would lose its lines.
        '\\' => text[at + 1..].starts_with('n'),
        'n' => text[..at].ends_with('\\'),
        _ => character.is_whitespace(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_every_kind_of_secret_and_moves_nothing() {
        for text in [
            "users:\n- user:\n    client-key-data: HUSH\n    token: 'HUSH'\n",
            "{\"user\":{\"token\":\"HUSH\",\"password\":\"HUSH\"}}",
            "JOIN_TOKEN='HUSH HUSH'\nHTTPS_PROXY=http://me:HUSH@10.0.0.5:3128\n",
            "ExecStart=node \\\n\t'--token' \\\n\t'HUSH' \\\n",
            "ExecStart=/bin/node \\\n    agent \\\n\t'-t' \\\n\t'HUSH' \\\n",
            "node server --datastore mysql://me:HUSH@db -t HUSH\n",
            &format!("join V10{}::server:HUSH\n", "0a".repeat(32)),
            "authentication { auth_type PASS auth_pass HUSH }\n",
            "datastore-endpoint: mysql://me:HUSH@tcp(10.0.0.5:3306)/db\n",
            "[wifi-security]\npsk=HUSH HUSH\n",
            "  auth_pass HUSH\n  stats auth admin:HUSH\n",
            "-----BEGIN EC PRIVATE KEY-----\nHUSH\n-----END EC PRIVATE KEY-----\n",
            "keys:\n  private: 4GgaQCy68nzNsUE5aJ9fuLzHhB65tAlwbmA72MHUSH0=\n",
            "- etcdctl --user=root:HUSH\n- curl -u me:HUSH\n- 'Authorization: Basic HUSH'\n",
            "a: me:HUSH@tcp(10.0.0.5)/db\nb: http://me:p@HUSH@10.0.0.5\n",
            "# node join --token HUSH\n",
            "{\"data\":{\"c\":\"a: 1\\ntoken: HUSH\\n\"}}",
        ] {
            let redacted = redact(text);
            assert!(
                !redacted.contains("HUSH") && !redacted.contains("PRIVATE"),
                "{redacted}"
            );
            assert_eq!(
                (redacted.len(), redacted.lines().count()),
                (text.len(), text.lines().count())
            );
        }
    }

    #[test]
    fn leaves_what_a_scan_reads() {
        let text = "discovery:\n  bootstrapToken:\n    apiServerEndpoint: 10.0.0.5:6443\nclient-key: /a.pem\n\
                    command:\n- --enable-bootstrap-token-auth=true\n- --authorization-mode=Node\nvolumes:\n- secret:\n    secretName: a\n";
        assert_eq!(redact(text), text);
        assert_eq!(redact("args: [--token=HUSH]"), "args: [--token=xxxx]");
        assert_eq!(
            redact("proxy_pass kube_apiserver;"),
            "proxy_pass kube_apiserver;"
        );
    }
}
