//! The editor on the command line of every sample's programs, spelled in each way that the parsers accept.
//!
//! A file is written from a list of flags, edited, and compared with the file that the edited list would give. So the
//! test does not rest on the editor's own reading.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;

use super::values::{self, Format};
use super::{Editor, Replacements, WantedSetting};
use crate::address::addresses_in;

type Flags = Vec<(String, String)>;

/// The flags of each manifest, unit and file of variables in `testdata/`.
static COMMANDS: LazyLock<Vec<Flags>> = LazyLock::new(|| {
    let mut commands = BTreeSet::new();
    for entry in walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/testdata")) {
        let path = entry.unwrap().into_path();
        let is_manifest = path.parent().unwrap().ends_with("manifests");
        let format = if is_manifest {
            Format::Yaml
        } else {
            Format::Variables
        };
        let text = std::fs::read_to_string(path).unwrap_or_default();
        let mut flags = BTreeMap::new();
        for value in values::read(&text, format).unwrap_or_default() {
            let is_plain = |text: &str| {
                text.chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.:/=,".contains(c))
            };
            if let Some(name) = value.flag
                && !value.text.is_empty()
                && !value.text.starts_with('-')
                && is_plain(&format!("{name}{}", value.text))
            {
                flags.insert(name, value.text);
            }
        }
        if flags.len() > 1 {
            commands.insert(Vec::from_iter(flags));
        }
    }
    Vec::from_iter(commands)
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Holder {
    BlockList,
    FlowList,
    Script,
    Variable(&'static str),
    UnitVariable,
    UnitCommand,
}

#[derive(Clone, Copy, Debug)]
struct Spelling {
    holder: Holder,
    /// `--a b`, and not `--a=b`.
    is_split: bool,
    /// Around the value, or in a list around the item.
    is_quoted: bool,
    line_end: &'static str,
}

fn spellings() -> Vec<Spelling> {
    use Holder::*;
    let mut all = Vec::new();
    for holder in [
        BlockList,
        FlowList,
        Script,
        Variable(""),
        Variable("\""),
        Variable("'"),
        UnitVariable,
        UnitCommand,
    ] {
        for (is_split, is_quoted) in [(false, false), (false, true), (true, false), (true, true)] {
            all.extend(["\n", "\r\n"].map(|line_end| Spelling {
                holder,
                is_split,
                is_quoted,
                line_end,
            }));
        }
    }
    all
}

impl Spelling {
    fn write(self, flags: &Flags) -> String {
        let is_list = matches!(self.holder, Holder::BlockList | Holder::FlowList);
        let quote = match self.holder {
            Holder::FlowList => "\"",
            _ if !self.is_quoted => "",
            Holder::Variable("'" | "") => "\"",
            _ => "'",
        };
        let mut words = Vec::new();
        for (name, value) in flags {
            match (self.is_split, is_list) {
                (true, _) => words.extend([format!("--{name}"), format!("{quote}{value}{quote}")]),
                (false, true) => words.push(format!("{quote}--{name}={value}{quote}")),
                (false, false) => words.push(format!("--{name}={quote}{value}{quote}")),
            }
        }
        let pod = "kind: Pod\nspec:\n  containers:\n  - command:";
        let text = match self.holder {
            Holder::BlockList => format!(
                "{pod}\n    - program\n    - {}",
                words.join(" # why\n    - ")
            ),
            Holder::FlowList => format!("{pod} [program, {}]", words.join(", ")),
            Holder::Script => format!(
                "{pod}\n    - sh\n    - -c\n    - |\n      exec program {}",
                words.join(" \\\n        ")
            ),
            Holder::Variable(outer) => format!("B=1\nA={outer}{}{outer}", words.join(" ")),
            Holder::UnitVariable => {
                format!("[Service]\nEnvironment=\"A={}\" \"B=1\"", words.join(" "))
            }
            Holder::UnitCommand => format!("[Service]\nExecStart=/bin/program {}", words.join(" ")),
        };
        format!("# --{}=comment\n{text}\n", flags[0].0).replace('\n', self.line_end)
    }

    fn is_manifest(self) -> bool {
        matches!(
            self.holder,
            Holder::BlockList | Holder::FlowList | Holder::Script
        )
    }

    fn setting(self, name: &str, value: &str) -> WantedSetting {
        let (name, value) = (name.to_owned(), value.to_owned());
        if self.is_manifest() {
            WantedSetting::InManifest { name, value }
        } else {
            WantedSetting::InEnvironment {
                name,
                value,
                variable: Some("A".to_owned()),
            }
        }
    }
}

fn edited(text: &str, setting: &WantedSetting) -> String {
    let mut editor = Editor::new(text.as_bytes());
    editor
        .set(setting)
        .unwrap_or_else(|refusal| panic!("{refusal}:\n{text}"));
    String::from_utf8(editor.into_bytes()).unwrap()
}

fn check_every_edit(flags: &Flags, index: usize, spelling: Spelling) {
    let (text, name) = (spelling.write(flags), &flags[index].0);
    let without_comment = |text: &str| text.split_once('\n').unwrap().1.to_owned();

    let mut changed = flags.clone();
    changed[index].1 = "https://[::]:2380,b=c".to_owned();
    assert_eq!(
        edited(&text, &spelling.setting(name, &changed[index].1)),
        spelling.write(&changed)
    );

    if !spelling.is_manifest() {
        let mut fewer = flags.clone();
        fewer.remove(index);
        let removed = edited(&text, &WantedSetting::WithoutFlag(name.clone()));
        assert_eq!(
            without_comment(&removed),
            without_comment(&spelling.write(&fewer))
        );
    }

    if !matches!(spelling.holder, Holder::UnitVariable | Holder::UnitCommand) {
        let more = edited(&text, &spelling.setting("brand-new", "1"));
        let bare = |text: &str| text.replace(['"', ',', '-', ' ', '\r', '\n'], "");
        assert_eq!(bare(&more.replacen("brand-new=1", "", 1)), bare(&text));
        assert_eq!(
            more.matches('\r').count() > 0,
            more.matches('\r').count() == more.lines().count()
        );
    }

    if let Some(old) = addresses_in(&text).next() {
        let mut editor = Editor::new(text.as_bytes());
        let new = if old.host.to_string().contains(':') {
            "fd00::99"
        } else {
            "10.99.99.99"
        };
        let new_at = [(old.range.start, new.parse().unwrap())].into();
        editor
            .replace(&Replacements::at_offsets(&text, &new_at))
            .unwrap();
        assert_eq!(
            editor.text(),
            [&text[..old.range.start], new, &text[old.range.end..]].concat()
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded::config(2))]

    #[test]
    fn exactly_the_wanted_value_changes(pick: Index) {
        prop_assert!(COMMANDS.len() > 20);
        let spellings = spellings();
        for (number, flags) in COMMANDS.iter().enumerate() {
            // Each flag gets a spelling, and each spelling a flag.
            for round in 0..flags.len().max(spellings.len()) {
                let spelling = spellings[(round + number + pick.index(spellings.len())) % spellings.len()];
                check_every_edit(flags, round % flags.len(), spelling);
            }
        }
    }
}
