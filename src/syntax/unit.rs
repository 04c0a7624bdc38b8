//! Files of `[Section]` and `Key=value`: systemd units, networkd files and NetworkManager profiles.

use super::{Scalar, Tree, lines};

/// A list of `{section, name, value}` in the file's order, since a key may repeat and an empty value resets it.
pub(crate) fn parse(text: &str) -> Tree {
    let is_comment = |line: &str| line.trim_start().starts_with(['#', ';']);
    let (mut section, mut settings) = ("", Vec::new());
    let mut lines = lines(text).filter(|(_, line)| !is_comment(line));
    while let Some((offset, line)) = lines.next() {
        if let Some(name) = line
            .trim()
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            section = name;
        } else if let Some((name, rest)) = line.split_once('=') {
            let mut value = Scalar::at(offset + line.len() - rest.trim_start().len(), rest.trim());
            while value.text.ends_with('\\') {
                value.text.pop();
                value.text.push(' ');
                let Some((offset, line)) = lines.next() else {
                    break;
                };
                value.text.push_str(line.trim_end());
                value.span.end = (offset + line.trim_end().len()) as u32;
            }
            let word = |text: &str| Tree::Scalar(Scalar::unplaced(text));
            settings.push(Tree::map([
                ("section", word(section)),
                ("name", word(name.trim())),
                ("value", Tree::Scalar(value)),
            ]));
        }
    }
    Tree::List(settings)
}

/// The values of a key, in order.
pub(crate) fn values<'a>(
    unit: &'a Tree,
    section: &'a str,
    key: &'a str,
) -> impl Iterator<Item = &'a Scalar> {
    let is_wanted = move |setting: &&Tree| {
        setting.get("section").text() == section && setting.get("name").text() == key
    };
    unit.items()
        .iter()
        .filter(is_wanted)
        .filter_map(|setting| setting.get("value").scalar())
}
