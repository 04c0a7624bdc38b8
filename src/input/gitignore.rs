//! Which entries of a folder git ignores. They are build output and downloads, and no part of the repository.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::Gitignore;
use tracing::debug;

use super::git;

pub(super) const IGNORE_FILE: &str = ".gitignore";

/// The ignore files that apply in one folder of a git repository.
#[derive(Clone)]
pub(super) struct GitIgnores {
    /// The folder's absolute path, with links resolved.
    folder: PathBuf,
    /// The outermost first.
    files: Vec<Arc<Gitignore>>,
    forced: Arc<ForcedFiles>,
    /// The folder is ignored, and is walked only for the files that were added by force.
    is_ignored: bool,
}

/// The files that were added to git by force. git is asked only once something is ignored.
struct ForcedFiles {
    top: PathBuf,
    /// Every file counts as ignored, so these are all that git tracks.
    is_all: bool,
    /// Sorted.
    paths: OnceLock<Vec<PathBuf>>,
}

impl ForcedFiles {
    fn has_any_at_or_below(&self, path: &Path) -> bool {
        let paths = self.paths.get_or_init(|| {
            let mut paths = git::tracked(&self.top, !self.is_all);
            paths.sort();
            paths
        });
        let next = paths.partition_point(|known| known.as_path() < path);
        paths.get(next).is_some_and(|known| known.starts_with(path))
    }
}

impl GitIgnores {
    /// The ignore files above `path`, or `None` outside a git repository.
    pub(super) fn above(path: &Path, only_tracked: bool) -> Option<Self> {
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
        let forced = Arc::new(ForcedFiles {
            top: folder.clone(),
            is_all: only_tracked,
            paths: OnceLock::new(),
        });
        Some(Self {
            folder,
            files,
            forced,
            is_ignored: only_tracked,
        })
    }

    /// Adds the folder's own ignore file, which the caller has seen to be a regular file.
    pub(super) fn add_own_file(&mut self) {
        self.files.push(load(&self.folder.join(IGNORE_FILE)));
    }

    pub(super) fn in_subfolder(&self, name: &OsStr) -> Self {
        Self {
            folder: self.folder.join(name),
            is_ignored: self.is_covered(name, true),
            ..self.clone()
        }
    }

    pub(super) fn ignores(&self, name: &OsStr, is_folder: bool) -> bool {
        self.is_covered(name, is_folder)
            && !self.forced.has_any_at_or_below(&self.folder.join(name))
    }

    /// As in git, the innermost file that mentions an entry decides.
    fn is_covered(&self, name: &OsStr, is_folder: bool) -> bool {
        if self.is_ignored {
            return true;
        }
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
