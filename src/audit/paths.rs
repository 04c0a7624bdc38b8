//! Paths that stay the same wherever the scan was started from.

use std::path::{Component, Path, PathBuf};

use crate::input::Source;

/// The git repository that the scan's paths are in, if there is one.
#[derive(Debug, Default)]
pub(crate) struct Repository {
    top: Option<PathBuf>,
    working_folder: PathBuf,
}

/// An absolute path without `.` and `..`. Links are left alone, as the paths in a report are.
pub(super) fn absolute(base: &Path, path: &Path) -> PathBuf {
    let mut whole = base.to_path_buf();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(whole.pop()),
            Component::CurDir => {}
            other => whole.push(other),
        }
    }
    whole
}

impl Repository {
    pub(super) fn around(paths: &[PathBuf]) -> Self {
        let working_folder = std::env::current_dir().unwrap_or_default();
        let first = paths
            .iter()
            .filter(|path| *path != Path::new("-"))
            .min()
            .map(|path| absolute(&working_folder, path));
        let top = first.and_then(|path| {
            Some(
                path.ancestors()
                    .find(|folder| folder.join(".git").exists())?
                    .to_path_buf(),
            )
        });
        Self {
            top,
            working_folder,
        }
    }

    /// A reported path from the repository's top.
    fn relative(&self, path: &str) -> Option<String> {
        let top = self.top.as_ref()?;
        Some(
            absolute(&self.working_folder, Path::new(path))
                .strip_prefix(top)
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
    }

    /// A reported path as code scanning wants it: relative, with no step upwards.
    pub(crate) fn locate(&self, path: &str) -> String {
        self.relative(path).unwrap_or_else(|| {
            let below = Path::new(path)
                .strip_prefix(&self.working_folder)
                .unwrap_or(Path::new(path));
            absolute(Path::new("/"), below)
                .to_string_lossy()
                .trim_start_matches('/')
                .into()
        })
    }

    /// What a file is known by in fingerprints and baselines: its path on the node, in the bundle, or in the repository.
    pub(super) fn stable(&self, source: &Source) -> String {
        match source.local.rfind("exports/") {
            _ if source.local.starts_with('/') => source.local.clone(),
            Some(at) if self.top.is_none() => source.local[at..].into(),
            _ => self
                .relative(&source.path)
                .unwrap_or_else(|| source.local.clone()),
        }
    }
}
