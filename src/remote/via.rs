//! The command by which a node is reached.

use std::fmt;
use std::process::Command;
use std::str::FromStr;

const PLACEHOLDER: &str = "{node}";

#[derive(Clone, Debug)]
pub(crate) struct Via {
    /// As the operator wrote it.
    text: String,
    /// No shell on this side reads them, so a node's name is never anything but a name.
    words: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("expected a command with {{node}} in it, such as 'ssh root@{{node}}'")]
pub(crate) struct InvalidVia;

impl FromStr for Via {
    type Err = InvalidVia;

    fn from_str(text: &str) -> Result<Self, InvalidVia> {
        let words = shlex::split(text).ok_or(InvalidVia)?;
        if words.iter().any(|word| word.contains(PLACEHOLDER)) {
            Ok(Self {
                text: text.to_owned(),
                words,
            })
        } else {
            Err(InvalidVia)
        }
    }
}

impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Via {
    pub(crate) fn ssh() -> Self {
        Self::of(&["ssh", PLACEHOLDER])
    }

    pub(super) fn container(runtime: &str) -> Self {
        Self::of(&[runtime, "exec", "-i", PLACEHOLDER])
    }

    /// Whether a login may ask on the terminal. Entering a container does not.
    pub(super) fn may_ask(&self) -> bool {
        self.words.get(1).is_none_or(|word| word != "exec")
    }

    fn of(words: &[&str]) -> Self {
        Self {
            text: words.join(" "),
            words: words.iter().map(|word| (*word).to_owned()).collect(),
        }
    }

    /// The command that runs `sh` on a node.
    pub(super) fn shell_on(&self, node: &str) -> Command {
        let words = self
            .words
            .iter()
            .map(|word| word.replace(PLACEHOLDER, node));
        // Ctrl-C and a lost terminal reach ssh too, and it must outlast the step that kdoctor then finishes.
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", r#"trap '' INT HUP; exec "$@""#, "sh"])
            .args(words)
            .arg("sh");
        command
    }
}
