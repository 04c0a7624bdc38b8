//! Recognises a folder by its content: a bundle, a node's root, a copy of `/etc/kubernetes`, or loose files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::Gitignore;
use rayon::prelude::*;

use super::archive::Entries;
use super::discover::{file, is_archive_name, join, unread};
use super::interfaces::read_interfaces;
use super::{BundleInfo, Lookup, Root, Unread};
use super::{Inputs, LooseFile, NodeInput, Request};

const MAX_DEPTH: usize = 64;

/// In a folder, only files that look like configuration are read. A file named on the command line always is.
const EXTENSIONS: &str = "*.{yaml,yml,json,conf,config,kubeconfig,cfg,env,toml,ini,service,crt,cert,cer,pem,der,pub,\
                          db,snapshot,snap,tpl,tmpl,j2,txt,tar,tgz,gz,YAML,YML,JSON}";

const SYSTEM_FOLDERS: &str =
    "{bin,boot,dev,etc,home,kind,lib*,media,mnt,opt,proc,run,sbin,snap,srv,sys,tmp,usr,var}";

/// The ignore files above `path`, or `None` outside a git repository.
fn repository_ignores(path: &Path) -> Option<(PathBuf, Vec<Arc<Gitignore>>)> {
    let real = path.canonicalize().ok()?;
    let top = real
        .ancestors()
        .position(|folder| folder.join(".git").exists())?;
    let above = real
        .ancestors()
        .take(top + 1)
        .skip(1)
        .map(|folder| folder.join(".gitignore"));
    let mut ignores: Vec<_> = above
        .filter(|file| file.is_file())
        .map(|file| Arc::new(Gitignore::new(file).0))
        .collect();
    ignores.reverse();
    Some((real, ignores))
}

/// A folder on disk or in an archive.
#[derive(Clone, Default)]
pub(super) struct Folder {
    archive: Option<Arc<Entries>>,
    at: PathBuf,
    label: String,
    /// Its path below the one that was named.
    local: String,
    /// In a git repository: its absolute path, and the ignore files that apply, outermost first.
    ignores: Option<(PathBuf, Vec<Arc<Gitignore>>)>,
    /// Its files are a bundle's or in `exports/`, so they count as the parent folder's and must parse.
    exports: bool,
}

impl Folder {
    pub(super) fn on_disk(path: &Path, label: &str) -> Self {
        Self {
            at: path.into(),
            label: label.into(),
            ignores: repository_ignores(path),
            ..Self::default()
        }
    }

    pub(super) fn in_memory(entries: Entries, label: &str) -> Self {
        Self {
            archive: Some(Arc::new(entries)),
            at: "/".into(),
            label: label.into(),
            ..Self::default()
        }
    }

    fn view(&self, below: &str, mount: &str) -> Root {
        let label = if below.is_empty() {
            self.label.clone()
        } else {
            join(&self.label, below)
        };
        match &self.archive {
            Some(entries) => Root::in_memory(entries.clone(), self.at.join(below), mount, label),
            None => Root::on_disk(self.at.join(below), mount, label),
        }
    }

    pub(super) fn explore(self, request: &Request, parent: &str) -> Inputs {
        let here = self.view("", "/");
        if let Err(fault) = here.list(Path::new("/")) {
            return unread(&self.label, fault, true);
        }
        let has = |path: &str| here.exists(path);
        let is_root = |root: &Root| {
            root.exists("/etc/hostname")
                || root.exists("/etc/kubernetes")
                || request.markers.iter().any(|m| root.exists(m))
        };
        let has_root = here
            .real_path(Path::new("/root"))
            .is_some_and(|real| real == Path::new("/root"));
        let node = |root| NodeInput {
            root,
            path: self.label.clone(),
            folder: parent.into(),
            info: BundleInfo::default(),
            interfaces: None,
            attached: Vec::new(),
        };
        let node = if is_root(&here) {
            node(self.view("", "/"))
        } else if has_root
            && (has("/ip-addr.json") || has("/root/etc") || has("/root/var") || has("/bundle.json"))
        {
            node(self.view("root", "/"))
        } else if has("/kubelet.conf") && (has("/pki") || has("/manifests") || has("/admin.conf"))
            || has("/pki") && (has("/admin.conf") || has("/manifests"))
            || has("/manifests/kube-apiserver.yaml")
        {
            node(self.view("", "/etc/kubernetes"))
        } else if has("/ip-addr.json") {
            // A bundle without `root/` still says which addresses its node has.
            node(Root::in_memory(
                Arc::default(),
                "/".into(),
                "/",
                join(&self.label, "root"),
            ))
        } else {
            return self.entries(&here, request, parent, |_| true);
        };
        let is_bundle = !node
            .root
            .display(Path::new("/etc/kubernetes/x"))
            .starts_with(&join(&self.label, "x"))
            && !is_root(&here);
        self.complete(node, &here, request, is_bundle)
    }

    /// Adds what lies beside a node's files.
    fn complete(
        &self,
        mut node: NodeInput,
        here: &Root,
        request: &Request,
        is_bundle: bool,
    ) -> Inputs {
        let mut inputs = self.entries(here, request, "", |name| match name {
            "exports" => true,
            "root" | "ip-addr.json" | "bundle.json" => false,
            _ if is_bundle => true,
            // A repository may hold a node's files beside others.
            _ if node.root.covers(Path::new("/")) => {
                self.ignores.is_some() && !fast_glob::glob_match(SYSTEM_FOLDERS, name)
            }
            _ => {
                self.ignores.is_some()
                    && !name.contains('.')
                    && !matches!(name, "manifests" | "pki" | "ssl" | "tmp" | "patches")
            }
        });
        node.attached = std::mem::take(&mut inputs.files);
        let mut read = |name: &str, parse: &mut dyn FnMut(&str) -> Result<(), String>| {
            let text = match here.lookup(Path::new(name)) {
                Lookup::File(content) => content.text(),
                Lookup::Unreadable(fault) => Err(fault),
                Lookup::Missing | Lookup::Folder => return,
            };
            if let Err(reason) = text
                .map_err(|fault| fault.to_string())
                .and_then(|text| parse(&text))
            {
                inputs
                    .unread
                    .push(Unread::new(here.display(Path::new(name)), reason, true));
            }
        };
        read("/ip-addr.json", &mut |text| {
            read_interfaces(text).map(|found| node.interfaces = Some(found))
        });
        read("/bundle.json", &mut |text| {
            BundleInfo::parse(text).map(|info| node.info = info)
        });
        let carried = node.info.unread.iter().map(|file| Unread {
            path: node.root.display(Path::new(&file.path)),
            ..file.clone()
        });
        inputs.unread.extend(carried);
        inputs.nodes.push(node);
        inputs
    }

    fn entries(
        &self,
        here: &Root,
        request: &Request,
        parent: &str,
        wanted: impl Fn(&str) -> bool,
    ) -> Inputs {
        let mut ignores = self.ignores.clone();
        if let Some((real, rules)) = ignores
            .as_mut()
            .filter(|_| matches!(here.lookup(Path::new("/.gitignore")), Lookup::File(_)))
        {
            rules.push(Arc::new(Gitignore::new(real.join(".gitignore")).0));
        }
        let group = if self.exports { parent } else { &self.label };
        let (mut inputs, mut folders) = (Inputs::default(), Vec::new());
        for path in here.list(Path::new("/")).unwrap_or_default() {
            let Some(raw) = path.file_name() else {
                continue;
            };
            let name = raw.to_string_lossy();
            let (label, local) = (join(&self.label, &name), join(&self.local, &name));
            let found = here.lookup(&path);
            let is_folder = matches!(found, Lookup::Folder);
            let is_ignored = ignores.as_ref().is_some_and(|(real, rules)| {
                let mut opinions = rules
                    .iter()
                    .rev()
                    .map(|rule| rule.matched(real.join(raw), is_folder));
                opinions
                    .find(|opinion| !opinion.is_none())
                    .is_some_and(|opinion| opinion.is_ignore())
            });
            let is_hidden = name.starts_with('.') && !matches!(&*name, ".kube" | ".env");
            if !wanted(&name) || is_hidden || is_ignored || name == "kdoctor.toml" {
                continue;
            }
            if request.excluded.is_some_and(|excluded| excluded(&label)) {
                inputs.excluded += 1;
                continue;
            }
            let is_configuration = !name.contains('.') || fast_glob::glob_match(EXTENSIONS, &*name);
            match found {
                // A link to a folder leads either to one that is walked anyway or out of the input.
                Lookup::Folder if here.real_path(&path).as_ref() != Some(&path) => {}
                Lookup::Folder if local.matches('/').count() >= MAX_DEPTH => {
                    inputs
                        .unread
                        .push(Unread::new(label, "folders are nested too deeply", true));
                }
                Lookup::Folder => folders.push(Self {
                    archive: self.archive.clone(),
                    at: self.at.join(raw),
                    exports: self.exports || name == "exports",
                    ignores: ignores.clone().map(|(real, rules)| (real.join(raw), rules)),
                    label,
                    local,
                }),
                _ if !is_configuration => {}
                // An archive inside an archive is not opened, which bounds the memory.
                Lookup::File(_) if self.archive.is_some() && is_archive_name(&name) => {
                    inputs.unread.push(Unread::new(
                        label,
                        "an archive inside an archive; unpack the outer one",
                        true,
                    ));
                }
                Lookup::File(content) if self.archive.is_some() => {
                    inputs.files.push(LooseFile {
                        content,
                        path: label,
                        local,
                        folder: group.into(),
                        needed: self.exports,
                    });
                }
                Lookup::File(content) => {
                    inputs.absorb(file(content, &label, &local, group, self.exports, request))
                }
                Lookup::Unreadable(fault) => inputs.absorb(unread(&label, fault, self.exports)),
                Lookup::Missing => {}
            }
        }
        for found in folders
            .into_par_iter()
            .map(|folder| folder.explore(request, group))
            .collect::<Vec<_>>()
        {
            inputs.absorb(found);
        }
        inputs
    }
}
