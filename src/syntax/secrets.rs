//! Finds the secrets in a text, and blanks them without moving any line or column.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Tree, x509, yaml};

/// Whether a key, flag or variable of this name holds a secret, as opposed to the path or the name of one.
pub(crate) fn is_secret_name(name: &str) -> bool {
    const SIGNS: [&str; 16] = [
        "wirelesskey",
        "bgppeers",
        "token",
        "password",
        "passwd",
        "passphrase",
        "secret",
        "credential",
        "keydata",
        "privatekey",
        "apikey",
        "accesskey",
        "certificatekey",
        "encryptionkey",
        "presharedkey",
        "authorization",
    ];
    const HARMLESS_ENDS: [&str; 12] = [
        "file",
        "path",
        "dir",
        "name",
        "ref",
        "ttl",
        "mode",
        "url",
        "endpoint",
        "config",
        "bootstraptoken",
        "bootstraptokens",
    ];
    let plain: String = name
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|c| c.to_ascii_lowercase())
        .collect();
    let is_word = (plain == "pin"
        || ["pass", "pwd", "psk", "auth"]
            .iter()
            .any(|end| plain.ends_with(end)))
        && !plain.ends_with("proxypass");
    let is_harmless =
        HARMLESS_ENDS.iter().any(|end| plain.ends_with(end)) && plain != "tlsbootstraptoken";
    let is_key = name.ends_with("_KEY") || plain.starts_with("wepkey");
    (is_word || is_key || SIGNS.iter().any(|sign| plain.contains(sign))) && !is_harmless
}

/// The text with each secret's characters replaced by `x`.
pub(crate) fn redact(text: &str) -> String {
    let mut secrets = Vec::new();
    for block in
        x509::blocks(text).filter(|block| !matches!(block.label, "CERTIFICATE" | "PUBLIC KEY"))
    {
        // The markers go too, so that no scanner takes the bundle for one that holds a key.
        let end = block.begin.end as usize + block.body.len();
        let marker = if block.is_whole {
            text[end + 5..].find("-----").map_or(0, |at| at + 10)
        } else {
            0
        };
        secrets.push(block.begin.start as usize..end + marker);
    }
    for document in yaml::parse(text).unwrap_or_default() {
        in_tree(&document, text, false, 0, &mut secrets);
    }
    in_text(text, &mut secrets);
    secrets.extend(opaque_words(text));
    secrets.sort_by_key(|range| range.start);
    let mut redacted = String::with_capacity(text.len());
    let (mut next, mut until, mut escaped) = (secrets.iter().peekable(), 0, false);
    for (at, character) in text.char_indices() {
        while let Some(range) = next.next_if(|range| range.start <= at) {
            until = until.max(range.end);
        }
        // An escaped line break stays, or the YAML in a JSON string would lose its lines.
        let is_break =
            (character == '\\' && text[at + 1..].starts_with('n')) || (escaped && character == 'n');
        escaped = character == '\\';
        redacted.push(
            if at < until
                && !character.is_whitespace()
                && !is_break
                && !matches!(character, ']' | '}' | ',')
            {
                'x'
            } else {
                character
            },
        );
    }
    redacted
}

/// Long runs of base64 or hex, whatever they are called, unless they are certificates or public keys.
fn opaque_words(text: &str) -> Vec<Range<usize>> {
    let is_public = |block: &x509::Block| matches!(block.label, "CERTIFICATE" | "PUBLIC KEY");
    let body =
        |block: x509::Block| block.begin.end as usize..block.begin.end as usize + block.body.len();
    let public: Vec<Range<usize>> = x509::blocks(text).filter(is_public).map(body).collect();
    let holds_only_public = |word: &str| {
        let decoded = x509::decode_base64(word).and_then(|bytes| String::from_utf8(bytes).ok());
        decoded.is_some_and(|pem| {
            pem.contains("-----BEGIN ") && x509::blocks(&pem).all(|block| is_public(&block))
        })
    };
    let is_opaque = |word: &&str| {
        let is_path = word.contains('/') && !word.contains(|c: char| c.is_ascii_uppercase());
        word.len() >= 38
            && word.contains(|c: char| c.is_ascii_digit())
            && !is_path
            && !holds_only_public(word)
    };
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '+' | '/'))
        .filter(is_opaque);
    let ranges = words
        .map(|word| (word.as_ptr() as usize - text.as_ptr() as usize, word.len()))
        .map(|(start, length)| start..start + length);
    let is_in_public = |word: &Range<usize>| {
        public
            .get(public.partition_point(|body| body.end <= word.start))
            .is_some_and(|body| body.start <= word.start)
    };
    // The letter of an escaped line break is not part of the word after it.
    ranges
        .filter(|word| !is_in_public(word))
        .map(|word| word.start + usize::from(text[..word.start].ends_with('\\'))..word.end)
        .collect()
}

fn in_tree(
    tree: &Tree,
    source: &str,
    is_secret: bool,
    nesting: usize,
    found: &mut Vec<Range<usize>>,
) {
    match tree {
        Tree::Null => {}
        Tree::Scalar(scalar) if is_secret && is_value(&scalar.text) => {
            found.push(scalar.span.range())
        }
        Tree::Scalar(scalar) => {
            if scalar.text.contains(['\n', '{']) && nesting < 3 {
                yaml::nested(source, scalar)
                    .iter()
                    .for_each(|inner| in_tree(inner, source, false, nesting + 1, found));
            }
            let mut inner = Vec::new();
            in_text(&scalar.text, &mut inner);
            if !inner.is_empty() {
                let alignment = scalar.alignment(source);
                found.extend(inner.into_iter().map(|range| alignment.span(range).range()));
            }
        }
        Tree::List(items) => {
            let mut follows_flag = false;
            for item in items {
                in_tree(
                    item,
                    source,
                    is_secret || (follows_flag && !item.text().starts_with('-')),
                    nesting,
                    found,
                );
                follows_flag = item.text().starts_with("--")
                    && !item.text().contains('=')
                    && is_secret_name(item.text());
            }
        }
        Tree::Map(entries) => {
            let is_secret_object = tree.get("kind").text() == "Secret";
            for (key, value) in entries {
                let hides = match &*key.text {
                    "data" | "stringData" | "annotations" if is_secret_object => true,
                    "value" => is_secret_name(tree.get("name").text()),
                    "key" => value.text().len() >= 32 && !value.text().contains('.'),
                    "auth-provider" | "ssh_keys" | "chpasswd" => true,
                    name => is_secret_name(name) && value.entries().is_empty(),
                };
                in_tree(value, source, is_secret || hides, nesting, found);
            }
        }
    }
}

/// A switch or a variable under a secret's name is no secret.
fn is_value(text: &str) -> bool {
    !(matches!(text, "" | "true" | "false") || text.starts_with('$') && text.ends_with([')', '}']))
}

fn in_text(text: &str, found: &mut Vec<Range<usize>>) {
    static PATTERNS: LazyLock<Option<[Regex; 3]>> = LazyLock::new(|| {
        let value = r#"(?:"((?:[^"\\\n]|\\.)*)|'([^'\n]*)|([^\s"'\\]+))"#;
        let named = format!(r#"(?m)\A["']?(?:[ \t]*=[ \t]*|:[ \t]+|(?:[ \t]|\\\r?\n)+){value}"#);
        let shaped = r"://([^\s/@:]*:[^\s,]*|[^\s/@]+)@|[A-Za-z0-9_]:([^\s/@:]+)@|(?-u:\b)([a-z0-9]{6}\.[a-z0-9]{16})(?-u:\b)|[?&][A-Za-z_-]+=([^\s&,\\'\x22]+)|(eyJ[0-9A-Za-z_-]+\.[0-9A-Za-z_.-]+)|(K10[0-9a-f]{64}::[^\s'\x22]+)|(?:k3s|rke2)[\s\\]+'?(?:agent|server)(?:[^\n]|\\\r?\n)*?\s'?-t'?[\s\\=]+'?([^\s'\x22]+)|(?:[Bb]earer|Basic|--user|\s-u|stats auth|auth_pass|user [^\s]+ [a-z-]*password)[ =]+([^\s'\x22]+)";
        Some([
            Regex::new(r"[0-9A-Za-z_.-]{3,}").ok()?,
            Regex::new(&named).ok()?,
            Regex::new(shaped).ok()?,
        ])
    });
    let Some([names, named, shaped]) = &*PATTERNS else {
        return found.push(0..text.len());
    };
    for name in names
        .find_iter(text)
        .filter(|name| name.len() < 80 && is_secret_name(name.as_str()))
    {
        let rest = &text[name.end()..];
        let Some(value) = named
            .captures(rest)
            .and_then(|groups| groups.iter().skip(1).flatten().next())
        else {
            continue;
        };
        let between = &rest[..value.start()];
        let line_so_far = || {
            text[..name.start()]
                .bytes()
                .rev()
                .find(|byte| !b" \t".contains(byte))
        };
        let starts_line = line_so_far().is_none_or(|byte| byte == b'\n');
        let is_in_comment = || {
            text[..name.start()]
                .bytes()
                .rev()
                .take(200)
                .take_while(|byte| *byte != b'\n')
                .any(|byte| byte == b'#')
        };
        // After a bare space the name must be a flag, a directive or someone's note, not a word of a path.
        let is_assigned = between.contains(['=', ':'])
            || name.as_str().starts_with("--")
            || starts_line
            || is_in_comment();
        let is_structure = value
            .as_str()
            .starts_with(['{', '[', '|', '>', '-', '&', '*', '#'])
            && !between.contains('=');
        if is_assigned && is_value(value.as_str()) && !is_structure {
            // An unquoted value that has its line to itself may hold spaces.
            let to_line_end =
                starts_line && !between.ends_with(['"', '\'']) && !name.as_str().starts_with('-');
            let end = if to_line_end {
                rest[value.end()..]
                    .find('\n')
                    .map_or(rest.len(), |at| value.end() + at)
            } else if between.ends_with(": ") {
                // What closes a flow collection stays, or the YAML would no longer parse.
                value.start() + value.as_str().trim_end_matches(['}', ']', ',']).len()
            } else {
                value.end()
            };
            found.push(name.end() + value.start()..name.end() + end);
        }
    }
    found.extend(
        shaped
            .captures_iter(text)
            .filter_map(|groups| Some(groups.iter().skip(1).flatten().next()?.range())),
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_every_kind_of_secret_and_moves_nothing() {
        for text in [
            "users:\n- user:\n    client-key-data: HUSH\n    token: 'HUSH'\n",
            "{\"user\":{\"token\":\"HUSH\",\"password\":\"HUSH\"}}",
            "env:\n- name: DB_PASSWORD\n  value: HUSH\nargs: [--token, HUSH]\n",
            "kind: Secret\ndata:\n  anything: |\n    HUSH\n    HUSH\n",
            "K3S_TOKEN='HUSH HUSH'\nHTTPS_PROXY=http://me:HUSH@10.0.0.5:3128\n",
            "ExecStart=k3s \\\n\t'--token' \\\n\t'HUSH' \\\n",
            "ExecStart=/bin/k3s \\\n    agent \\\n\t'-t' \\\n\t'HUSH' \\\n",
            "authentication { auth_type PASS auth_pass HUSH }\n",
            "datastore-endpoint: mysql://k3s:HUSH@tcp(10.0.0.5:3306)/k3s\n",
            "[wifi-security]\npsk=HUSH HUSH\n",
            "  auth_pass HUSH\n  stats auth admin:HUSH\n",
            "-----BEGIN EC PRIVATE KEY-----\nHUSH\n-----END EC PRIVATE KEY-----\n",
            "keys:\n  private: 4GgaQCy68nzNsUE5aJ9fuLzHhB65tAlwbmA72MHUSH0=\n",
            "- etcdctl --user=root:HUSH\n- curl -u me:HUSH\n- 'Authorization: Basic HUSH'\n",
            "a: me:HUSH@tcp(10.0.0.5)/db\nb: http://me:p@HUSH@10.0.0.5\n",
            "# kubeadm join --token HUSH\n",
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
