//! Finds what is wrong with a layout that parses: a key that does not apply, or a name that no layout has.
//!
//! Each of these would otherwise load, do nothing, and leave its author with a scan that says all is well.

use ipnetwork::IpNetwork;
use toml::de::{DeTable, DeValue};

use super::spec::{FileFormat, FileSpec, LayoutSpec, ProgramSpec, ServiceSpec};
use crate::select::has_wildcard;
use crate::syntax::TreePath;
use crate::syntax::{self, SyntaxError};

/// The newest format that this program reads.
const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub(crate) struct LayoutError {
    /// The keys and list positions that lead to the mistake, such as `file.2.setting`.
    key: String,
    reason: String,
}

impl LayoutError {
    pub(super) fn new(key: impl Into<String>, reason: impl ToString) -> Self {
        Self {
            key: key.into(),
            reason: reason.to_string(),
        }
    }

    fn inside(self, list: &str, position: usize) -> Self {
        Self::new(format!("{list}.{position}.{}", self.key), self.reason)
    }

    /// The error with its place in the layout's text. For a key that is missing, that is the table which lacks it.
    pub(crate) fn in_text(self, text: &str) -> SyntaxError {
        let mut offset = 0;
        if let Ok(table) = DeTable::parse(text) {
            let top = DeValue::Table(table.into_inner());
            let mut value = &top;
            for step in self.key.split('.') {
                let next = match step.parse::<usize>() {
                    Ok(position) => value.get(position),
                    Err(_) => value.get(step),
                };
                let Some(next) = next else { break };
                offset = next.span().start;
                value = next.get_ref();
            }
        }
        SyntaxError::new(offset, self.reason)
    }
}

fn require(holds: bool, key: &str, reason: &str) -> Result<(), LayoutError> {
    if holds {
        Ok(())
    } else {
        Err(LayoutError::new(key, format!("`{key}` {reason}")))
    }
}

fn require_absolute(paths: &[String], key: &str) -> Result<(), LayoutError> {
    let are_absolute = paths.iter().all(|path| path.starts_with('/'));
    require(are_absolute, key, "takes absolute paths on the node")
}

/// `known` holds the name of every layout that is being loaded.
pub(super) fn check(layout: &LayoutSpec, known: &[String]) -> Result<(), LayoutError> {
    if let Some(format) = layout.format
        && format > FORMAT
    {
        let reason = format!("layout format {format} is newer than this kdoctor reads");
        return Err(LayoutError::new("format", reason));
    }
    require(!layout.name.is_empty(), "name", "is required")?;
    check_detection(layout, known)?;
    require_absolute(&layout.inert, "inert")?;
    require_absolute(layout.copied_with.as_slice(), "copied_with")?;
    let are_ranges = layout
        .default_ranges
        .iter()
        .all(|range| range.parse::<IpNetwork>().is_ok());
    require(
        are_ranges,
        "default_ranges",
        "takes ranges such as 10.96.0.0/12",
    )?;

    for (position, file) in layout.file.iter().enumerate() {
        check_file(file).map_err(|error| error.inside("file", position))?;
    }
    for (position, service) in layout.service.iter().enumerate() {
        check_service(service).map_err(|error| error.inside("service", position))?;
    }
    for (position, program) in layout.program.iter().enumerate() {
        check_program(program).map_err(|error| error.inside("program", position))?;
    }
    for (position, generated) in layout.generated.iter().enumerate() {
        require_absolute(&generated.paths, "paths")
            .map_err(|error| error.inside("generated", position))?;
    }
    for (position, shape) in layout.shape.iter().enumerate() {
        if shape.keys.is_empty() && shape.any.is_empty() && shape.values.is_empty() {
            let reason = "a shape needs `keys`, `any` or `where`, or it would fit every file";
            return Err(LayoutError::new(format!("shape.{position}"), reason));
        }
    }
    for (position, copy) in layout.copy.iter().enumerate() {
        if !copy.of.starts_with('/')
            || copy.signs.is_empty()
            || copy.signs.iter().any(Vec::is_empty)
        {
            let reason = "a copy needs an absolute path in `of`, and at least one path in each of its `signs`";
            return Err(LayoutError::new(format!("copy.{position}"), reason));
        }
    }
    Ok(())
}

fn check_detection(layout: &LayoutSpec, known: &[String]) -> Result<(), LayoutError> {
    require_absolute(&layout.detect, "detect")?;
    let are_literal = !layout.detect.iter().any(|path| has_wildcard(path));
    require(are_literal, "detect", "takes no wildcard")?;

    let relations = [
        ("extends", layout.extends.as_slice()),
        ("replaces", &layout.replaces),
    ];
    for (key, names) in relations {
        for name in names {
            if !known.contains(name) {
                let known = known.iter().map(String::as_str);
                return Err(LayoutError::new(
                    key,
                    syntax::toml::unknown("layout", name, known),
                ));
            }
            require(*name != layout.name, key, "names this layout itself")?;
            require(!layout.detect.is_empty(), key, "applies only with `detect`")?;
        }
    }
    require(
        !layout.component || !layout.detect.is_empty(),
        "component",
        "applies only with `detect`",
    )
}

fn check_file(file: &FileSpec) -> Result<(), LayoutError> {
    use FileFormat::{Ca, Certificate, Etcd, Kubeconfig, Presence, PublicKeys};

    require(!file.path.is_empty(), "path", "is required")?;
    require_absolute(&file.path, "path")?;
    let is_literal = !file.path.iter().any(|path| has_wildcard(path));
    for (key, is_set) in [("expected", file.expected), ("secret", file.secret)] {
        if is_set {
            require(is_literal, key, "applies only to a path without wildcards")?;
        }
    }
    if file.secret {
        let says_how_to_read =
            file.reader != FileFormat::Auto || file.kind.is_some() || file.collect_lines.is_some();
        let says_how_it_is_used = file.program.is_some() || file.loose;
        let is_alone = !says_how_to_read && !says_how_it_is_used;
        require(
            is_alone,
            "secret",
            "goes only with `path`, as the file is never opened",
        )?;
    }
    if file.setting.is_some() {
        let applies = file.reader == Certificate && file.program.is_some();
        require(
            applies,
            "setting",
            "applies only with `program` and the reader `certificate`",
        )?;
    }
    if file.kind.is_some() {
        let has_own_kind = matches!(
            file.reader,
            Ca | Certificate | Etcd | Kubeconfig | PublicKeys
        );
        require(!has_own_kind, "kind", "does not apply to this reader")?;
    }
    let are_paths = file
        .commands
        .iter()
        .all(|path| TreePath::parse(path).is_ok());
    require(are_paths, "commands", "must hold paths, as a match does")?;
    if file.collect_lines.is_some() {
        let has_lines = !matches!(file.reader, Ca | Certificate | Etcd | Presence | PublicKeys);
        require(has_lines, "collect_lines", "does not apply to this reader")?;
    }
    Ok(())
}

fn check_service(service: &ServiceSpec) -> Result<(), LayoutError> {
    require_absolute(&service.env_files, "env_files")?;
    require_absolute(&service.flag_files, "flag_files")?;
    require_absolute(&service.config_files, "config_files")?;
    let are_names = service.units.iter().all(|unit| !unit.contains('/'));
    require(
        are_names,
        "units",
        "takes names such as kubelet.service, not paths",
    )?;
    let has_variables = !service.units.is_empty() || !service.env_files.is_empty();
    if service.flag_variables.is_some() {
        require(
            has_variables,
            "flag_variables",
            "applies only with `units` or `env_files`",
        )?;
    }
    let has_files = !service.flag_files.is_empty() || !service.config_files.is_empty();
    require(
        has_variables || has_files || !service.defaults.is_empty(),
        "program",
        "needs `units`, `env_files`, `flag_files` or `config_files` to find its settings",
    )
}

fn check_program(program: &ProgramSpec) -> Result<(), LayoutError> {
    require(!program.name.is_empty(), "name", "is required")?;
    if program.config_only {
        require(
            program.config.is_some(),
            "config_only",
            "applies only with `config`",
        )?;
    }
    for (position, reference) in program.reads.iter().enumerate() {
        let applies = reference.log_setting.is_none() || reference.reader == FileFormat::Etcd;
        require(applies, "log_setting", "applies only to the reader `etcd`")
            .map_err(|error| error.inside("reads", position))?;
    }
    Ok(())
}
