//! The command by which a node is reached, and the nodes of a kind cluster.

use std::fmt;
use std::process::Command;
use std::str::FromStr;

use super::link::RemoteError;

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

    pub(crate) fn kind() -> Self {
        Self::of(&[&kind_runtime(), "exec", "-i", PLACEHOLDER])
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

/// kind itself goes by this variable, whose value is the program's name.
fn kind_runtime() -> String {
    let chosen = std::env::var("KIND_EXPERIMENTAL_PROVIDER").ok();
    chosen
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| "docker".into())
}

/// The containers of a kind cluster, also the stopped ones. Its balancer dials names, and has no shell.
pub(crate) fn kind_nodes(cluster: &str) -> Result<Vec<String>, RemoteError> {
    let program = kind_runtime();
    let label = format!("label=io.x-k8s.kind.cluster={cluster}");
    let listing = Command::new(&program)
        .args(["ps", "-a", "--filter", &label, "--format", "{{.Names}}"])
        .output();
    let cannot_list = |said: String| RemoteError::CannotList {
        program: program.clone(),
        said,
    };
    let listing = listing.map_err(|error| cannot_list(error.to_string()))?;
    if !listing.status.success() {
        return Err(cannot_list(
            String::from_utf8_lossy(&listing.stderr).trim().to_owned(),
        ));
    }
    let names = String::from_utf8_lossy(&listing.stdout);
    let mut nodes: Vec<String> = names.split_whitespace().map(str::to_owned).collect();
    nodes.retain(|name| !name.ends_with("-external-load-balancer"));
    nodes.sort();
    if nodes.is_empty() {
        return Err(RemoteError::NoKindCluster(cluster.to_owned()));
    }
    Ok(nodes)
}
