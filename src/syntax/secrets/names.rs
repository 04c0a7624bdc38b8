//! Tells from the name of a key, flag or variable whether its value is a secret.
//!
//! Names are compared in lower case and without punctuation, so `client-key-data`, `clientKeyData` and
//! `CLIENT_KEY_DATA` are one name.

/// A name that holds one of these anywhere is a secret's.
const SECRET_PARTS: [&str; 16] = [
    "accesskey",
    "apikey",
    "authorization",
    // A list of BGP peers may give each peer's password beside its address.
    "bgppeers",
    "certificatekey",
    "credential",
    "encryptionkey",
    "keydata",
    "passphrase",
    "passwd",
    "password",
    "presharedkey",
    "privatekey",
    "secret",
    "token",
    "wirelesskey",
];

/// These are too short to count inside a name, as in `passthrough` or `author`, so they count only at its end.
const SECRET_ENDINGS: [&str; 4] = ["auth", "pass", "psk", "pwd"];

/// A name that ends in one of these says something about a secret and does not hold it, as `token-file` and
/// `secretName` do.
const HARMLESS_ENDINGS: [&str; 12] = [
    "bootstraptoken",
    "bootstraptokens",
    "config",
    "dir",
    "endpoint",
    "file",
    "mode",
    "name",
    "path",
    "ref",
    "ttl",
    "url",
];

/// Whether a key, flag or variable of this name holds a secret, as opposed to the path or the name of one.
pub(crate) fn is_secret_name(name: &str) -> bool {
    let plain: String = name
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|c| c.to_ascii_lowercase())
        .collect();
    // `bootstrapToken` is a map of settings, but `tlsBootstrapToken` is the token itself.
    if plain == "tlsbootstraptoken" {
        return true;
    }
    if ends_with_any(&plain, &HARMLESS_ENDINGS) {
        return false;
    }
    // `proxy_pass` names a server.
    let has_secret_ending = ends_with_any(&plain, &SECRET_ENDINGS) && !plain.ends_with("proxypass");
    let is_key = name.ends_with("_KEY") || plain.starts_with("wepkey") || plain == "pin";
    has_secret_ending || is_key || SECRET_PARTS.iter().any(|part| plain.contains(part))
}

/// Whether a value under a secret's name could be the secret. A switch or a reference such as `$(TOKEN)` is not.
pub(super) fn could_be_secret(value: &str) -> bool {
    let is_reference = value.starts_with('$') && value.ends_with([')', '}']);
    !matches!(value, "" | "true" | "false") && !is_reference
}

fn ends_with_any(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}
