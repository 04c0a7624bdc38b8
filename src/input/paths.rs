//! The two ends of a path that is held as text, as paths on a node, in an archive and in a report are.

/// What follows the last slash, or the whole path.
pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// What comes before the last slash, or nothing.
pub(crate) fn folder_part(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
