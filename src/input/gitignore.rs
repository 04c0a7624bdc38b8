//! Which entries of a folder git ignores. They are build output and downloads, and no part of the repository.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::Gitignore;
use tracing::debug;

pub(super) const IGNORE_FILE: &str = ".gitignore";

/// The ignore files that apply in one folder of a git repository.
#[derive(Clone)]
pub(super) struct GitIgnores {
    /// The folder's absolute path, with links resolved.
    folder: PathBuf,
    /// The outermost first.
    files: Vec<Arc<Gitignore>>,
}

impl GitIgnores {
    /// The ignore files above `path`, or `None` outside a git repository.
    pub(super) fn above(path: &Path) -> Option<Self> {
        let folder = path.canonicalize().ok()?;
        let levels = folder
            .ancestors()
            .position(|above| above.join(".git").exists())?;
        let mut files = Vec::new();
        for above in folder.ancestors().skip(1).take(levels) {
            let file = above.join(IGNORE_FILE);
            if file.is_file() {
                files.insert(0, load(&file));
            }
        }
        Some(Self { folder, files })
    }

    /// Adds the folder's own ignore file, which the caller has seen to be a regular file.
    pub(super) fn add_own_file(&mut self) {
        self.files.push(load(&self.folder.join(IGNORE_FILE)));
    }

    pub(super) fn in_subfolder(&self, name: &OsStr) -> Self {
        Self {
            folder: self.folder.join(name),
            files: self.files.clone(),
        }
    }

    /// As in git, the innermost file that mentions an entry decides.
    pub(super) fn ignores(&self, name: &OsStr, is_folder: bool) -> bool {
        let path = self.folder.join(name);
        for file in self.files.iter().rev() {
            let opinion = file.matched(&path, is_folder);
            if !opinion.is_none() {
                return opinion.is_ignore();
            }
        }
        false
    }
}

/// A pattern that does not parse ignores nothing, so more is read and nothing is missed.
fn load(file: &Path) -> Arc<Gitignore> {
    let (patterns, error) = Gitignore::new(file);
    if error.is_some() {
        debug!(path = %file.display(), "some of its patterns do not apply");
    }
    Arc::new(patterns)
}
