//! Keeps text from scanned files as text, in a shell command and on a terminal.

use std::fmt::Write;

/// One bash word. Control characters and anything beyond ASCII are escaped, so a word is also safe to display.
pub(crate) fn word(text: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-./:=,@+".contains(&byte);
    let printable = |byte: u8| (b' '..=b'~').contains(&byte);
    if !text.is_empty() && text.bytes().all(plain) {
        return text.to_owned();
    }
    if text.bytes().all(printable) {
        return format!("'{}'", text.replace('\'', r"'\''"));
    }
    let mut escaped = String::from("$'");
    for byte in text.bytes().filter(|byte| *byte != 0) {
        if plain(byte) {
            escaped.push(char::from(byte));
        } else {
            let _ = write!(escaped, "\\x{byte:02x}");
        }
    }
    escaped + "'"
}

pub(crate) fn words<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> String {
    texts
        .into_iter()
        .map(|text| word(text.as_ref()))
        .collect::<Vec<_>>()
        .join(" ")
}

/// A part of a file name.
pub(crate) fn file_name(text: &str) -> String {
    text.chars()
        .take(200)
        .map(|c| {
            if c.is_ascii_alphanumeric() || "-.".contains(c) {
                c
            } else {
                '_'
            }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded::config(64))]

        #[test]
        fn bash_reads_back_what_was_quoted(text in "[ -~]{0,12}|[\\x01-\\x7fé‘]{0,12}") {
            let output = Command::new("bash").arg("-c").arg(format!("printf %s {}", word(&text))).output().unwrap();
            prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), text);
        }
    }
}
