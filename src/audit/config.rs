//! Finds `kdoctor.toml`, and checks it against the rules that are loaded.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use ipnetwork::IpNetwork;
use toml::Spanned;
use tracing::debug;

use super::config_spec::{ClusterSpec, ConfigSpec, IgnoreSpec};
use crate::address::{Host, parse_ip};
use crate::cluster::Declared;
use crate::input::absolute;
use crate::input::{Content, Fault};
use crate::rules::{Catalogue, Level};
use crate::syntax::SyntaxError;

const FILE_NAME: &str = "kdoctor.toml";
const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ConfigError {
    #[error("cannot read {name}: {fault}")]
    Unreadable { name: String, fault: Fault },
    /// As `path:line: reason`.
    #[error("{0}")]
    Mistake(String),
    #[error("cannot match the configuration's paths without the working folder: {0}")]
    WorkingFolder(io::Error),
}

#[derive(Debug, Default)]
pub(crate) struct Config {
    /// As reports give it; `None` if there is no such file.
    pub(crate) path: Option<String>,
    /// As it is written, for the nodes of `--node`.
    pub(crate) text: String,
    pub(super) declared: Declared,
    /// By rule. `None` switches the rule off.
    pub(super) levels: BTreeMap<String, Option<Level>>,
    pub(super) ignores: Vec<Ignore>,
    pub(super) clusters: Vec<ClusterSpec>,
    excluded: Vec<String>,
    /// The file's own folder, from which its patterns start.
    folder: PathBuf,
    working_folder: PathBuf,
}

/// One `[[ignore]]`.
#[derive(Debug)]
pub(super) struct Ignore {
    pub(super) rule: Option<String>,
    pub(super) path: Option<String>,
    pub(super) value: Option<IgnoredValue>,
    /// Its file and line, and what it names.
    pub(super) label: String,
}

#[derive(Debug)]
pub(super) enum IgnoredValue {
    Range(IpNetwork),
    Name(Host),
}

impl Config {
    /// The named file, or else the nearest one in the working folder or above.
    pub(crate) fn load(named: Option<&Path>, catalogue: &Catalogue) -> Result<Self, ConfigError> {
        let working_folder = match std::env::current_dir() {
            Ok(folder) => folder,
            // A deleted working folder holds no configuration, and must not stop the scan of a node.
            Err(_) if named.is_none() => return Ok(Self::default()),
            Err(error) => return Err(ConfigError::WorkingFolder(error)),
        };
        let Some(path) = named
            .map(Path::to_path_buf)
            .or_else(|| nearest(&working_folder))
        else {
            return Ok(Self::default());
        };
        let name = path
            .strip_prefix(&working_folder)
            .unwrap_or(&path)
            .display()
            .to_string();
        debug!(path = name, "loading the configuration");
        let text = match Content::named(path.clone()).and_then(|file| file.text()) {
            Ok(text) => text,
            Err(fault) => return Err(ConfigError::Unreadable { name, fault }),
        };
        let config = Self::compile(&name, &text, catalogue)
            .map_err(|error| ConfigError::Mistake(error.located(&name, &text)))?;
        Ok(Self {
            path: Some(name),
            text,
            folder: absolute(&working_folder, &path.join("..")),
            working_folder,
            ..config
        })
    }

    /// The operator's configuration, on a node that `--node` reaches.
    pub(crate) fn from_text(text: &str, catalogue: &Catalogue) -> Result<Self, ConfigError> {
        let mut config = Self::compile(FILE_NAME, text, catalogue)
            .map_err(|error| ConfigError::Mistake(error.located(FILE_NAME, text)))?;
        // Its paths are those of the operator's machine.
        config.excluded.clear();
        config.clusters.clear();
        Ok(config)
    }

    fn compile(name: &str, text: &str, catalogue: &Catalogue) -> Result<Self, SyntaxError> {
        let spec: ConfigSpec = crate::syntax::toml::parse(text)?;
        if let Some(format) = spec.format
            && *format.get_ref() > FORMAT
        {
            let reason = format!("format {format} is newer than this kdoctor reads");
            return Err(SyntaxError::new(format.span().start, reason));
        }
        let mut config = Self {
            declared: Declared {
                stable: parse_ranges(&spec.addresses.stable)?,
                virtual_ips: parse_ranges(&spec.addresses.virtual_ips)?,
            },
            excluded: spec.exclude,
            ..Self::default()
        };
        for (id, level) in spec.rules {
            require_rule(catalogue, id.get_ref(), id.span().start)?;
            config.levels.insert(id.into_inner(), level.level());
        }
        for cluster in spec.cluster {
            let (start, cluster) = (cluster.span().start, cluster.into_inner());
            let is_taken = config
                .clusters
                .iter()
                .any(|known| known.name == cluster.name);
            if is_taken || cluster.name.is_empty() || cluster.paths.is_empty() {
                return Err(SyntaxError::new(
                    start,
                    "a cluster needs a `name` of its own, and at least one path in `paths`",
                ));
            }
            config.clusters.push(cluster);
        }
        let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        for ignore in spec.ignore {
            let line = 1 + line_ends.partition_point(|end| *end < ignore.span().start);
            let place = format!("{name}:{line}");
            config
                .ignores
                .push(Ignore::compile(ignore, &place, text, catalogue)?);
        }
        Ok(config)
    }

    /// The positions among [`Self::clusters`] of those whose paths cover a reported path.
    pub(super) fn clusters_of(&self, path: &str) -> Vec<usize> {
        let covers = |position: &usize| {
            self.clusters[*position]
                .paths
                .iter()
                .any(|pattern| self.covers(pattern, path))
        };
        (0..self.clusters.len()).filter(covers).collect()
    }

    pub(super) fn excludes(&self, path: &str) -> bool {
        self.excluded
            .iter()
            .any(|pattern| self.covers(pattern, path))
    }

    pub(super) fn absolute(&self, reported: &str) -> PathBuf {
        absolute(&self.working_folder, Path::new(reported))
    }

    /// Whether a pattern matches a reported path, or a folder above it.
    pub(super) fn covers(&self, pattern: &str, path: &str) -> bool {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        let whole = self.absolute(path);
        let compared = if pattern.starts_with('/') {
            &whole
        } else {
            whole.strip_prefix(&self.folder).unwrap_or(Path::new(path))
        };
        if compared.ancestors().any(|above| is_match(pattern, above)) {
            return true;
        }
        // As in .gitignore, a pattern without a slash matches a name at any depth.
        !pattern.contains('/') && compared.iter().any(|name| is_match(pattern, name.as_ref()))
    }
}

impl Ignore {
    fn compile(
        spec: Spanned<IgnoreSpec>,
        place: &str,
        text: &str,
        catalogue: &Catalogue,
    ) -> Result<Self, SyntaxError> {
        let start = spec.span().start;
        let spec = spec.into_inner();
        let given = [&spec.rule, &spec.path, &spec.address]
            .into_iter()
            .flatten();
        let given: Vec<&str> = given.map(String::as_str).collect();
        if given.is_empty() || spec.reason.trim().is_empty() {
            let reason = "an ignore needs a `reason`, and a `rule`, `path` or `address`";
            return Err(SyntaxError::new(start, reason));
        }
        if let Some(id) = &spec.rule {
            require_rule(catalogue, id, start + text[start..].find(id).unwrap_or(0))?;
        }
        let value = match &spec.address {
            Some(address) => Some(IgnoredValue::parse(address, start)?),
            None => None,
        };
        Ok(Self {
            label: format!("{place}: {}", given.join(", ")),
            rule: spec.rule,
            path: spec.path,
            value,
        })
    }
}

impl IgnoredValue {
    fn parse(text: &str, offset: usize) -> Result<Self, SyntaxError> {
        if let Some(range) = parse_range(text) {
            return Ok(Self::Range(range));
        }
        let reason = format!("`{text}` is not an address, a range or a host name");
        Host::parse(text)
            .map(Self::Name)
            .ok_or(SyntaxError::new(offset, reason))
    }
}

fn nearest(folder: &Path) -> Option<PathBuf> {
    let mut candidates = folder.ancestors().map(|above| above.join(FILE_NAME));
    candidates.find(|path| path.exists())
}

fn is_match(pattern: &str, path: &Path) -> bool {
    fast_glob::glob_match(pattern, path.as_os_str().as_encoded_bytes())
}

fn require_rule(catalogue: &Catalogue, id: &str, offset: usize) -> Result<(), SyntaxError> {
    match catalogue.rule(id) {
        Some(_) => Ok(()),
        None => Err(SyntaxError::new(offset, catalogue.unknown(id))),
    }
}

fn parse_ranges(list: &[Spanned<String>]) -> Result<Vec<IpNetwork>, SyntaxError> {
    let mut ranges = Vec::new();
    for text in list {
        let Some(range) = parse_range(text.get_ref()) else {
            let reason = format!("`{text}` is not an address or a range");
            return Err(SyntaxError::new(text.span().start, reason));
        };
        ranges.push(range);
    }
    Ok(ranges)
}

/// A lone address is a range of one.
fn parse_range(text: &str) -> Option<IpNetwork> {
    match text.split_once('/') {
        Some((ip, prefix)) => IpNetwork::new(parse_ip(ip)?, prefix.parse().ok()?).ok(),
        None => parse_ip(text).map(IpNetwork::from),
    }
}
