//! Finds the rules and layouts in the folders that `--rules` names.

use std::path::{Path, PathBuf};

use tracing::debug;
use walkdir::WalkDir;

use crate::input::{Content, Fault};
use crate::layout::Undefined;
use crate::syntax::SyntaxError;

/// Why the rules and layouts could not be loaded.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LoadError {
    #[error("cannot read the rules: {0}")]
    Folder(#[from] walkdir::Error),
    #[error("{path}: {fault}")]
    File { path: String, fault: Fault },
    #[error("{} holds no rule or layout; each is a file that ends in .toml", .0.display())]
    EmptyFolder(PathBuf),
    /// As `path:line: reason`.
    #[error("{0}")]
    Mistake(String),
    #[error("{path}: another rule has the id `{id}`")]
    DuplicateRule { path: String, id: String },
    #[error(transparent)]
    Undefined(#[from] Undefined),
    #[error("rules/{0} is missing from this build of kdoctor")]
    NotEmbedded(&'static str),
}

pub(crate) struct UsersFile {
    pub(crate) path: String,
    pub(crate) text: String,
}

#[derive(Default)]
pub(super) struct UsersFiles {
    pub(super) rules: Vec<UsersFile>,
    pub(super) layouts: Vec<UsersFile>,
}

pub(super) fn read(folders: &[PathBuf]) -> Result<UsersFiles, LoadError> {
    let mut files = UsersFiles::default();
    for folder in folders {
        for file in files_in(folder)? {
            if file.is_layout()? {
                debug!(path = file.path, "loading a layout");
                files.layouts.push(file);
            } else {
                debug!(path = file.path, "loading a rule");
                files.rules.push(file);
            }
        }
    }
    Ok(files)
}

/// The rules and layouts below one folder, unparsed.
pub(crate) fn files_in(folder: &Path) -> Result<Vec<UsersFile>, LoadError> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        let is_toml = entry.path().extension().is_some_and(|end| end == "toml");
        if is_toml && entry.file_type().is_file() && entry.file_name() != "kdoctor.toml" {
            files.push(UsersFile::read(entry.into_path())?);
        }
    }
    if files.is_empty() {
        return Err(LoadError::EmptyFolder(folder.to_owned()));
    }
    Ok(files)
}

impl UsersFile {
    fn read(location: PathBuf) -> Result<Self, LoadError> {
        let path = location.display().to_string();
        match Content::Disk(location).text() {
            Ok(text) => Ok(Self { path, text }),
            Err(fault) => Err(LoadError::File { path, fault }),
        }
    }

    /// A file with an `id` is a rule wherever it lies, as a folder of rules may happen to be called `layouts`.
    fn is_layout(&self) -> Result<bool, LoadError> {
        let folder = Path::new(&self.path).parent();
        let is_in_layouts = folder.is_some_and(|folder| folder.ends_with("layouts"));
        let table: toml::Table =
            crate::syntax::toml::parse(&self.text).map_err(|error| self.mistake(&error))?;
        Ok(!table.contains_key("id") && (is_in_layouts || table.contains_key("name")))
    }

    pub(super) fn mistake(&self, error: &SyntaxError) -> LoadError {
        LoadError::Mistake(error.located(&self.path, &self.text))
    }
}
