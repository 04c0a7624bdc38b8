//! Paths that stay the same wherever the scan was started from.

use std::path::{Path, PathBuf};

use crate::input::{Source, absolute};

/// The git repository that the scan's paths are in, if there is one.
#[derive(Debug, Default)]
pub(crate) struct Repository {
    top: Option<PathBuf>,
    working_folder: PathBuf,
}

impl Repository {
    pub(super) fn around(paths: &[PathBuf]) -> Self {
        // Without a working folder only absolute paths can be read, and those need none.
        let working_folder = std::env::current_dir().unwrap_or_else(|_| PathBuf::new());
        let first = paths.iter().filter(|path| *path != Path::new("-")).min();
        Self {
            top: first.and_then(|path| git_top(&absolute(&working_folder, path))),
            working_folder,
        }
    }

    /// A reported path from the repository's top.
    fn relative(&self, path: &str) -> Option<String> {
        let top = self.top.as_ref()?;
        let whole = absolute(&self.working_folder, Path::new(path));
        Some(whole.strip_prefix(top).ok()?.to_string_lossy().into_owned())
    }

    /// A reported path as code scanning wants it: relative, with no step upwards.
    pub(crate) fn locate(&self, path: &str) -> String {
        if let Some(relative) = self.relative(path) {
            return relative;
        }
        let path = Path::new(path);
        let below = path.strip_prefix(&self.working_folder).unwrap_or(path);
        let without_steps_up = absolute(Path::new("/"), below);
        without_steps_up
            .to_string_lossy()
            .trim_start_matches('/')
            .into()
    }

    /// What a file is known by in fingerprints and baselines: its path on the node, in the bundle, or in the repository.
    pub(super) fn stable(&self, source: &Source) -> String {
        if source.is_on_node() {
            return source.local.clone();
        }
        if self.top.is_none()
            && let Some(start) = source.local.rfind("exports/")
        {
            return source.local[start..].into();
        }
        self.relative(&source.path)
            .unwrap_or_else(|| source.local.clone())
    }
}

fn git_top(path: &Path) -> Option<PathBuf> {
    let top = path
        .ancestors()
        .find(|folder| folder.join(".git").exists())?;
    Some(top.into())
}
