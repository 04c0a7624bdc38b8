//! `kdoctor.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ipnetwork::IpNetwork;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::paths::absolute;
use crate::address::{Host, parse_ip};
use crate::cluster::Declared;
use crate::input::Content;
use crate::rules::{Catalogue, Level};
use crate::syntax::SyntaxError;

const FILE_NAME: &str = "kdoctor.toml";
const FORMAT: u32 = 1;

/// kdoctor's configuration.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ConfigSpec {
    /// The version of this format; 1 if left out.
    #[schemars(with = "Option<u32>")]
    format: Option<Spanned<u32>>,
    /// Patterns of paths that are not read, from this file's folder. One without a slash matches at any depth.
    exclude: Vec<String>,
    addresses: AddressesSpec,
    /// The level of each named rule's findings.
    #[schemars(with = "BTreeMap<String, RuleLevel>")]
    rules: BTreeMap<Spanned<String>, RuleLevel>,
    /// Findings to hide.
    #[schemars(with = "Vec<IgnoreSpec>")]
    ignore: Vec<Spanned<IgnoreSpec>>,
}

/// What the files cannot say about addresses.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct AddressesSpec {
    /// Addresses and ranges that never change, such as DHCP reservations. Their fragile findings are notes.
    #[schemars(with = "Vec<String>")]
    stable: Vec<Spanned<String>>,
    /// Addresses and ranges that move between nodes or belong to a balancer.
    #[serde(rename = "virtual")]
    #[schemars(with = "Vec<String>")]
    virtual_ips: Vec<Spanned<String>>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum RuleLevel {
    Error,
    Warning,
    Note,
    Off,
}

/// Hides the findings that match all of `rule`, `path` and `address` that are given.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct IgnoreSpec {
    /// A rule's id.
    rule: Option<String>,
    /// A pattern as in `exclude`, or an absolute path on a node.
    path: Option<String>,
    /// An address, a range or a host name.
    address: Option<String>,
    /// Why, for the next reader.
    reason: String,
}

#[derive(Debug)]
pub(super) enum Value {
    Range(IpNetwork),
    Name(Host),
}

#[derive(Debug)]
pub(super) struct Ignore {
    pub(super) rule: Option<String>,
    pub(super) path: Option<String>,
    pub(super) value: Option<Value>,
    /// Its file and line, and what it names.
    pub(super) label: String,
}

#[derive(Debug, Default)]
pub(crate) struct Config {
    pub(crate) path: Option<String>,
    pub(super) declared: Declared,
    /// `None` switches the rule off.
    pub(super) levels: BTreeMap<String, Option<Level>>,
    pub(super) ignores: Vec<Ignore>,
    excluded: Vec<String>,
    folder: PathBuf,
    working_folder: PathBuf,
}

impl Config {
    /// The named file, or else the nearest one in the working folder or above.
    pub(crate) fn load(named: Option<&Path>, catalogue: &Catalogue) -> Result<Self, String> {
        let working_folder = std::env::current_dir().unwrap_or_default();
        let nearest = || {
            working_folder
                .ancestors()
                .map(|folder| folder.join(FILE_NAME))
                .find(|path| path.exists())
        };
        let Some(path) = named.map(Path::to_path_buf).or_else(nearest) else {
            return Ok(Self::default());
        };
        let name = path
            .strip_prefix(&working_folder)
            .unwrap_or(&path)
            .display()
            .to_string();
        let text = Content::named(path.clone()).and_then(|file| file.text());
        let text = text.map_err(|fault| format!("cannot read {name}: {fault}"))?;
        let config =
            Self::compile(&name, &text, catalogue).map_err(|error| error.located(&name, &text))?;
        let folder = absolute(&working_folder, path.parent().unwrap_or(Path::new("")));
        Ok(Self {
            path: Some(name),
            folder,
            working_folder,
            ..config
        })
    }

    fn compile(name: &str, text: &str, catalogue: &Catalogue) -> Result<Self, SyntaxError> {
        let spec: ConfigSpec = crate::syntax::toml::parse(text)?;
        if let Some(format) = spec.format.filter(|format| *format.get_ref() > FORMAT) {
            return Err(SyntaxError::new(
                format.span().start,
                format!("format {format} is newer than this kdoctor reads"),
            ));
        }
        let ranges = |list: &[Spanned<String>]| {
            let invalid = |text: &Spanned<String>| {
                SyntaxError::new(
                    text.span().start,
                    format!("`{text}` is not an address or a range"),
                )
            };
            list.iter()
                .map(|text| range(text.get_ref()).ok_or_else(|| invalid(text)))
                .collect::<Result<Vec<_>, _>>()
        };
        let declared = Declared {
            stable: ranges(&spec.addresses.stable)?,
            virtual_ips: ranges(&spec.addresses.virtual_ips)?,
        };
        let known = |id: &str, at| {
            catalogue
                .rule(id)
                .map(drop)
                .ok_or_else(|| SyntaxError::new(at, catalogue.unknown(id)))
        };
        let mut config = Self {
            declared,
            excluded: spec.exclude,
            ..Self::default()
        };
        for (id, level) in spec.rules {
            known(id.get_ref(), id.span().start)?;
            config.levels.insert(
                id.into_inner(),
                [Level::Error, Level::Warning, Level::Note]
                    .get(level as usize)
                    .copied(),
            );
        }
        for ignore in spec.ignore {
            let (
                at,
                IgnoreSpec {
                    rule,
                    path,
                    address,
                    reason,
                },
            ) = (ignore.span().start, ignore.into_inner());
            let named: Vec<&str> = [&rule, &path, &address]
                .into_iter()
                .flatten()
                .map(String::as_str)
                .collect();
            if named.is_empty() || reason.trim().is_empty() {
                return Err(SyntaxError::new(
                    at,
                    "an ignore needs a `reason`, and a `rule`, `path` or `address`",
                ));
            }
            let label = SyntaxError::new(at, named.join(", ")).located(name, text);
            rule.iter()
                .try_for_each(|id| known(id, at + text[at..].find(id).unwrap_or(0)))?;
            let parse = |text: String| {
                let value = range(&text)
                    .map(Value::Range)
                    .or_else(|| Host::parse(&text).map(Value::Name));
                value.ok_or_else(|| {
                    SyntaxError::new(
                        at,
                        format!("`{text}` is not an address, a range or a host name"),
                    )
                })
            };
            config.ignores.push(Ignore {
                rule,
                path,
                value: address.map(parse).transpose()?,
                label,
            });
        }
        Ok(config)
    }

    pub(super) fn has_excludes(&self) -> bool {
        !self.excluded.is_empty()
    }

    pub(super) fn excludes(&self, path: &str) -> bool {
        self.excluded
            .iter()
            .any(|pattern| self.covers(pattern, path))
    }

    /// Whether a pattern matches a reported path, or a folder above it.
    pub(super) fn covers(&self, pattern: &str, path: &str) -> bool {
        let whole = absolute(&self.working_folder, Path::new(path));
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        let below = if pattern.starts_with('/') {
            &whole
        } else {
            whole.strip_prefix(&self.folder).unwrap_or(Path::new(path))
        };
        let is_match =
            |path: &Path| fast_glob::glob_match(pattern, path.as_os_str().as_encoded_bytes());
        below.ancestors().any(is_match)
            || !pattern.contains('/') && below.iter().any(|name| is_match(Path::new(name)))
    }
}

fn range(text: &str) -> Option<IpNetwork> {
    match text.split_once('/') {
        Some((ip, prefix)) => IpNetwork::new(parse_ip(ip)?, prefix.parse().ok()?).ok(),
        None => parse_ip(text).map(IpNetwork::from),
    }
}
