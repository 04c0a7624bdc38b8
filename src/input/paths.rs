//! The two ends of a path that is held as text, as paths on a node, in an archive and in a report are.

use std::path::{Component, Path, PathBuf};

/// What follows the last slash, or the whole path.
pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// What comes before the last slash, or nothing.
pub(crate) fn folder_part(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// An absolute path without `.` and `..`. Links are left alone, as the paths in a report are.
pub(crate) fn absolute(base: &Path, path: &Path) -> PathBuf {
    let mut whole = base.to_path_buf();
    for component in path.components() {
        match component {
            Component::ParentDir => {
                whole.pop();
            }
            Component::CurDir => {}
            other => whole.push(other),
        }
    }
    whole
}

/// A path as reports give it.
pub(super) fn join(folder: &str, name: &str) -> String {
    match folder {
        "" | "." => name.into(),
        _ => format!("{}/{name}", folder.trim_end_matches('/')),
    }
}

/// In a folder, only files that look like configuration are parsed. A file named on the command line always is.
const EXTENSIONS: &str = "*.{yaml,yml,json,conf,config,kubeconfig,cfg,env,toml,ini,service,crt,cert,cer,pem,der,pub,\
                          db,snapshot,snap,tpl,tmpl,j2,txt,tar,tgz,gz,xz,txz,zst,tzst,zip,jsonl,ndjson,YAML,YML,JSON}";

pub(super) fn has_other_extension(name: &str) -> bool {
    name.contains('.') && !super::landmarks::fits_path(EXTENSIONS, name)
}
