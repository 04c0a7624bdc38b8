//! Files of `[Section]` and `Key=value`: systemd units, networkd files and NetworkManager profiles.
//!
//! The tree is a list of `{section, name, value}` in the file's order, and not a map. A key may repeat, and an empty
//! value resets the ones before it, so the order has meaning. A line that is neither form is skipped.

use super::{Scalar, Tree, lines};

pub(crate) fn parse(text: &str) -> Tree {
    let mut settings = Vec::new();
    let mut section = "";
    // Comments go first, since systemd allows one in the middle of a continued value.
    let mut lines = lines(text).filter(|(_, line)| !line.trim_start().starts_with(['#', ';']));
    while let Some((offset, line)) = lines.next() {
        if let Some(name) = section_name(line) {
            section = name;
        } else if let Some((name, rest)) = line.split_once('=') {
            let value_start = offset + line.len() - rest.trim_start().len();
            let mut value = Scalar::at(value_start, rest.trim());
            append_continued_lines(&mut value, &mut lines);
            settings.push(Tree::map([
                ("section", Tree::Scalar(Scalar::unplaced(section))),
                ("name", Tree::Scalar(Scalar::unplaced(name.trim()))),
                ("value", Tree::Scalar(value)),
            ]));
        }
    }
    Tree::List(settings)
}

/// The `Service` of `[Service]`.
fn section_name(line: &str) -> Option<&str> {
    line.trim().strip_prefix('[')?.strip_suffix(']')
}

/// A backslash at the end of a line stands for a space, and the value goes on in the next line.
fn append_continued_lines<'a>(
    value: &mut Scalar,
    lines: &mut impl Iterator<Item = (usize, &'a str)>,
) {
    while value.text.ends_with('\\') {
        value.text.pop();
        value.text.push(' ');
        let Some((offset, line)) = lines.next() else {
            return;
        };
        let line = line.trim_end();
        value.text.push_str(line);
        value.span.end = (offset + line.len()) as u32;
    }
}

/// The values of a key, in order.
pub(crate) fn values<'a>(
    unit: &'a Tree,
    section: &'a str,
    key: &'a str,
) -> impl Iterator<Item = &'a Scalar> {
    unit.items()
        .iter()
        .filter(move |setting| setting.get("section").text() == section)
        .filter(move |setting| setting.get("name").text() == key)
        .filter_map(|setting| setting.get("value").scalar())
}
