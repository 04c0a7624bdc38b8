//! Finds secrets in text of any format, with regular expressions.
//!
//! A secret gives itself away in one of two ways: by its own shape or surroundings, as a password in a URL does, or by
//! the name in front of it, as in `token: abc`. In every pattern, the capture group is the part to blank.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Match, Regex};

use super::names::{could_be_secret, is_secret_name};
use crate::syntax::{end_of_line, is_at_line_start};

/// `https://me:PASSWORD@host` or `https://TOKEN@host`. The password may itself hold an `@` or a slash.
const URL_CREDENTIALS: &str = r"://([^\s/@:]*:[^\s,]*|[^\s/@]+)@";

/// `me:PASSWORD@tcp(host)/db`, a database's address with no scheme.
const PASSWORD_BEFORE_HOST: &str = r"[A-Za-z0-9_]:([^\s/@:]+)@";

/// A Kubernetes bootstrap token: six characters, a dot, and sixteen more.
const BOOTSTRAP_TOKEN: &str = r"(?-u:\b)([a-z0-9]{6}\.[a-z0-9]{16})(?-u:\b)";

/// `?key=VALUE` in a URL. Any parameter may be a key or a signature.
const QUERY_VALUE: &str = r#"[?&][A-Za-z_-]+=([^\s&,\\'"]+)"#;

/// A JSON web token, such as a service account's. `eyJ` is how base64 starts `{"`.
const WEB_TOKEN: &str = r"(eyJ[0-9A-Za-z_-]+\.[0-9A-Za-z_.-]+)";

/// A join token that pins its cluster: any prefix, the SHA-256 of a CA, two colons, and the credentials.
const TOKEN_WITH_CA_HASH: &str = r#"([0-9A-Za-z]*[0-9a-f]{64}::[^\s'"]+)"#;

/// The word after one that announces credentials.
const ANNOUNCED_CREDENTIALS: &str = concat!(
    "(?:",
    // An HTTP `Authorization` header.
    "[Bb]earer|Basic",
    // `curl -u me:PASSWORD` and `etcdctl --user=me:PASSWORD`.
    r"|--user|\s-u",
    // A load balancer's status page, a VRRP password, and an entry in a list of users.
    r"|stats auth|auth_pass|user [^\s]+ [a-z-]*password",
    r#")[ =]+([^\s'"]+)"#,
);

/// `PROGRAM server … -t TOKEN`. After a `server` or `agent` subcommand, `-t` is short for `--token`. In a systemd unit
/// each word may be in single quotes, and on a continued line of its own.
const SHORT_TOKEN_FLAG: &str = concat!(
    r"[\s\\]'?(?:agent|server)",
    // The other arguments, up to the end of the command.
    r"(?:[^\n]|\\\r?\n)*?",
    r#"\s'?-t'?[\s\\=]+'?([^\s'"]+)"#,
);

/// What follows a name and gives it a value.
const ASSIGNED_VALUE: &str = concat!(
    // The name's closing quote, if it has one.
    r#"\A["']?"#,
    // An equals sign, a colon that no word follows at once, or only white space, which may continue the line.
    r"(?:[ \t]*=[ \t]*|:[ \t]+|:(?-u:\B)|(?:[ \t]|\\\r?\n)+)",
    // The value: in double quotes, in single quotes, or bare.
    r#"(?:"((?:[^"\\\n]|\\.)*)|'([^'\n]*)|([^\s"'\\]+))"#,
);

/// A word that may be the name of a key, flag or variable.
const NAME: &str = r"[0-9A-Za-z_.-]{3,}";
/// A longer word is data, such as base64, that holds `token` or `secret` by chance.
const LONGEST_NAME: usize = 79;
/// How far before a name a `#` is looked for. Looking further would make a file on one line take quadratic time.
const COMMENT_REACH: usize = 200;

struct SecretPatterns {
    /// All that match a word or two, joined so that one pass finds them.
    shapes: Regex,
    /// This one is apart because it spans a whole command, and would hide any other secret among the arguments.
    short_token_flag: Regex,
    name: Regex,
    assigned_value: Regex,
}

static PATTERNS: LazyLock<SecretPatterns> = LazyLock::new(|| {
    let shapes = [
        URL_CREDENTIALS,
        PASSWORD_BEFORE_HOST,
        BOOTSTRAP_TOKEN,
        QUERY_VALUE,
        WEB_TOKEN,
        TOKEN_WITH_CA_HASH,
        ANNOUNCED_CREDENTIALS,
    ];
    SecretPatterns {
        shapes: compile(&shapes.join("|")),
        short_token_flag: compile(SHORT_TOKEN_FLAG),
        name: compile(NAME),
        assigned_value: compile(ASSIGNED_VALUE),
    }
});

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern)
        .expect("the patterns are constants, and every test of redaction compiles them")
}

/// Adds the ranges of `text` that hold secrets to `found`.
pub(super) fn find(text: &str, found: &mut Vec<Range<usize>>) {
    for name in PATTERNS.name.find_iter(text) {
        if name.len() <= LONGEST_NAME && is_secret_name(name.as_str()) {
            found.extend(value_of(name, text));
        }
    }
    for pattern in [&PATTERNS.shapes, &PATTERNS.short_token_flag] {
        for captures in pattern.captures_iter(text) {
            found.extend(captured(&captures).map(|secret| secret.range()));
        }
    }
}

/// The one group that took part in a match.
fn captured<'t>(captures: &Captures<'t>) -> Option<Match<'t>> {
    captures.iter().skip(1).flatten().next()
}

/// The range of the value that `text` gives to a secret's name, if it gives one.
fn value_of(name: Match, text: &str) -> Option<Range<usize>> {
    let before = &text[..name.start()];
    let after = &text[name.end()..];
    let value = captured(&PATTERNS.assigned_value.captures(after)?)?;
    // The separator, and the value's opening quote if it has one.
    let between = &after[..value.start()];

    // Before a bare space, the name must be a flag, a directive or someone's note. Elsewhere it is only the end of a
    // path, as in `cp /etc/token /tmp`.
    let starts_line = is_at_line_start(before);
    let is_assigned = between.contains(['=', ':'])
        || name.as_str().starts_with("--")
        || starts_line
        || is_in_comment(before);
    // A YAML collection, block or alias is no value yet, and what starts with a dash is a flag.
    let starts_structure = value
        .as_str()
        .starts_with(['{', '[', '|', '>', '-', '&', '*', '#'])
        && !between.contains('=');
    if !is_assigned || starts_structure || !could_be_secret(value.as_str()) {
        return None;
    }

    let is_quoted = between.ends_with(['"', '\'']);
    let is_flag = name.as_str().starts_with('-');
    let end = if starts_line && !is_quoted && !is_flag {
        // A setting that has its line to itself may hold spaces, as in `psk=two words`.
        end_of_line(after, value.end())
    } else if between.ends_with(": ") {
        // In `{token: abc}` the closing brace stays, or the YAML would no longer parse.
        value.start() + value.as_str().trim_end_matches(['}', ']', ',']).len()
    } else {
        value.end()
    };
    Some(name.end() + value.start()..name.end() + end)
}

fn is_in_comment(before: &str) -> bool {
    let nearby = before.bytes().rev().take(COMMENT_REACH);
    nearby
        .take_while(|byte| *byte != b'\n')
        .any(|byte| byte == b'#')
}
