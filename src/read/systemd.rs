//! Works out the command line and environment with which systemd starts a service.

use foldhash::HashMap;

use super::settings::{SourcedWord, Variable};
use crate::contents::Document;
use crate::syntax::{matches, unit};

/// What a unit, its drop-ins and its environment files say so far.
#[derive(Default)]
pub(crate) struct Launch {
    /// In order, so the last of a name counts.
    pub(crate) variables: Vec<Variable>,
    /// Patterns of the environment files that are still to be read.
    pub(crate) env_files: Vec<String>,
    /// The value of `ExecStart`.
    pub(crate) command: Option<SourcedWord>,
}

impl Launch {
    /// Takes in a unit or a drop-in. As in systemd, an empty value clears the earlier ones of its key.
    pub(crate) fn read_unit(&mut self, unit_name: &str, file: &Document) {
        for assignments in unit::values(&file.tree, "Service", "Environment") {
            if assignments.text.is_empty() {
                self.variables.clear();
            }
            for pair in SourcedWord::new(assignments.clone(), &file.source).split() {
                if let Some((name, _)) = pair.scalar.text.split_once('=') {
                    let value = pair.part(name.len() + 1..pair.scalar.text.len());
                    self.variables.push((name.into(), value));
                }
            }
        }
        for value in unit::values(&file.tree, "Service", "EnvironmentFile") {
            // A leading dash only says that the file may be missing.
            match value.text.trim_start_matches('-').trim_matches('"') {
                "" => self.env_files.clear(),
                path => self.env_files.push(fill_specifiers(path, unit_name)),
            }
        }
        if let Some(command) = unit::values(&file.tree, "Service", "ExecStart").last() {
            self.command = if command.text.is_empty() {
                None
            } else {
                Some(SourcedWord::new(command.clone(), &file.source))
            };
        }
    }

    /// The command's words with its variables expanded. Without a command, it is the words of the variables that
    /// match `flag_variables`.
    pub(crate) fn words(&self, flag_variables: Option<&str>) -> Vec<SourcedWord> {
        match (&self.command, flag_variables) {
            (Some(command), _) => self.expand(command),
            (None, Some(pattern)) => self.words_of_variables(pattern),
            (None, None) => Vec::new(),
        }
    }

    fn values(&self) -> HashMap<&str, &SourcedWord> {
        self.variables
            .iter()
            .map(|(name, value)| (name.as_str(), value))
            .collect()
    }

    fn words_of_variables(&self, pattern: &str) -> Vec<SourcedWord> {
        let mut names: Vec<&str> = self
            .variables
            .iter()
            .map(|(name, _)| name.as_str())
            .collect();
        names.retain(|name| matches(pattern, name));
        // Stock units put the user's own flags last, in a variable such as `KUBELET_EXTRA_ARGS`.
        names.sort_by_key(|name| name.contains("EXTRA"));
        let mut values = self.values();
        let mut words = Vec::new();
        for name in names {
            if let Some(value) = values.remove(name) {
                words.extend(value.split());
            }
        }
        words
    }

    /// Each variable is expanded once. That is all that a real unit needs, and a hostile one cannot multiply itself.
    fn expand(&self, command: &SourcedWord) -> Vec<SourcedWord> {
        let mut unused = self.values();
        let mut words = Vec::new();
        for word in command.split() {
            let Some((before, variable)) = word.scalar.text.split_once('$') else {
                words.push(word);
                continue;
            };
            let name = variable.trim_matches(['{', '}']);
            if before.is_empty() && !variable.is_empty() {
                // `$FLAGS` stands for any number of words, and for none if it is not set.
                if let Some(value) = unused.remove(name) {
                    words.extend(value.split());
                }
            } else if let Some(flag) = before.strip_suffix('=')
                && let Some(value) = unused.remove(name)
            {
                // `--node-ip=$IP` becomes two words, as its flag and its value are in different files.
                words.extend([word.part(0..flag.len()), value.clone()]);
            } else {
                words.push(word);
            }
        }
        words
    }
}

/// Fills in `%n`, the unit's name, and `%N`, the same without its ending.
fn fill_specifiers(path: &str, unit_name: &str) -> String {
    path.replace("%N", unit_name.trim_end_matches(".service"))
        .replace("%n", unit_name)
}
