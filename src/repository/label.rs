//! The keys around an address, and the search for a phrase among their words.

use compact_str::CompactString;

/// Keys that say nothing themselves, so that the key above them counts as the address's.
const EMPTY_KEYS: [&str; 5] = ["", "default", "value", "vars", "locals"];
/// Keys beside an address whose value says what its machine is for.
pub(super) const ROLE_KEYS: [&str; 8] = [
    "role",
    "roles",
    "type",
    "machine_type",
    "node_type",
    "group",
    "groups",
    "tags",
];
/// Keys beside an address whose value names its machine.
pub(super) const NAME_KEYS: [&str; 5] = [
    "hostname",
    "hostname_override",
    "name",
    "vm_name",
    "node_name",
];

#[derive(Clone, Debug, Default)]
pub(super) struct Label {
    /// The kind of the object or the file.
    pub(super) kind: CompactString,
    pub(super) is_in_object: bool,
    /// It is inside a longer string, such as a command, so the words in front of it say more than the string's key.
    pub(super) is_in_text: bool,
    /// From the outermost. The last is the address's own, and is empty if it has none.
    pub(super) keys: Vec<CompactString>,
    /// Roles, groups and other words that stand near.
    pub(super) near: Vec<CompactString>,
    pub(super) name: CompactString,
    /// Something shows that it may not be one machine's own, such as a forwarded port or `enabled = false`.
    pub(super) is_doubtful: bool,
    /// It is in a Terraform resource, whose type says whether it is a machine's.
    pub(super) is_in_resource: bool,
    /// The name of the object that it is in.
    pub(super) object: CompactString,
}

impl Label {
    /// The keys that say something, from the innermost.
    fn telling_keys(&self) -> impl Iterator<Item = &str> {
        let keys = self.keys.iter().rev().map(CompactString::as_str);
        keys.filter(|key| !EMPTY_KEYS.contains(key))
    }

    pub(super) fn key(&self) -> &str {
        self.telling_keys().next().unwrap_or("")
    }

    /// The key above a map of machines, as `north` in `clusters.north.nodes.cp1.ip`.
    pub(super) fn cluster_key(&self) -> &str {
        const LISTS: [&str; 8] = [
            "node",
            "controlplane",
            "master",
            "worker",
            "machine",
            "vm",
            "server",
            "host",
        ];
        let lists = LISTS.map(String::from);
        let keys: Vec<&str> = self.telling_keys().collect();
        let mut from_outside = keys.windows(3).rev();
        let found = from_outside
            .find(|keys| Words::of([keys[0]]).hold_one_of(&lists) && keys[2] != "variable");
        found.map_or("", |keys| keys[1])
    }

    /// Whether these keys, joined by dots, follow each other among those above it.
    pub(super) fn is_below(&self, path: &str) -> bool {
        let wanted = path.split('.');
        let mut runs = self.keys.windows(wanted.clone().count());
        runs.any(|run| run.iter().map(CompactString::as_str).eq(wanted.clone()))
    }

    pub(super) fn words(&self) -> LabelWords {
        let mut close: Vec<&str> = self.telling_keys().take(2).collect();
        close.reverse();
        let all = self
            .keys
            .iter()
            .chain(&self.near)
            .map(CompactString::as_str);
        LabelWords {
            key: Words::of([self.key()]),
            close: Words::of(close),
            all: Words::of(all),
        }
    }
}

pub(super) struct LabelWords {
    pub(super) key: Words,
    /// The key and the one above it.
    pub(super) close: Words,
    pub(super) all: Words,
}

/// Words in lower case, run together, with the offsets at which one starts or ends.
pub(super) struct Words {
    letters: String,
    bounds: Vec<usize>,
}

impl Words {
    /// Splits `apiServerIP`, `API_SERVER_IP` and `api-server-ip1` alike. A number at the end of a word is dropped.
    fn of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut words = Self {
            letters: String::new(),
            bounds: vec![0],
        };
        for part in texts
            .into_iter()
            .flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()))
        {
            let part = part.trim_end_matches(|c: char| c.is_ascii_digit());
            let mut is_after_lower_case = false;
            for letter in part.chars() {
                if letter.is_ascii_uppercase() && is_after_lower_case {
                    words.bounds.push(words.letters.len());
                }
                is_after_lower_case = !letter.is_ascii_uppercase();
                words.letters.push(letter.to_ascii_lowercase());
            }
            words.bounds.push(words.letters.len());
        }
        words.bounds.dedup();
        words
    }

    /// Whether the words are one of the phrases, or its plural.
    pub(super) fn are_one_of(&self, phrases: &[String]) -> bool {
        let mut endings = phrases
            .iter()
            .filter_map(|phrase| self.letters.strip_prefix(phrase.as_str()));
        endings.any(|ending| matches!(ending, "" | "s" | "es"))
    }

    /// Whether some words in a row are one of the phrases, or its plural.
    pub(super) fn hold_one_of(&self, phrases: &[String]) -> bool {
        self.bounds
            .iter()
            .any(|start| phrases.iter().any(|phrase| self.has_at(*start, phrase)))
    }

    fn has_at(&self, start: usize, phrase: &str) -> bool {
        let Some(rest) = self.letters[start..].strip_prefix(phrase) else {
            return false;
        };
        let end = start + phrase.len();
        ["", "s", "es"].iter().any(|ending| {
            rest.starts_with(ending) && self.bounds.binary_search(&(end + ending.len())).is_ok()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_matches_whole_words_in_any_spelling() {
        let holds = |text, phrase: &str| Words::of([text]).hold_one_of(&[phrase.into()]);
        for text in [
            "controlPlanes",
            "first_control_plane_1",
            "CONTROL-PLANE2",
            "controlplane_ip",
        ] {
            assert!(holds(text, "controlplane"), "{text}");
        }
        assert!(holds("k8s_vip", "vip"));
        assert!(!holds("viper", "vip"));
        assert!(!holds("nodeport", "node"));
    }
}
