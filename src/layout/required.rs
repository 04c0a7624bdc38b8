//! Checks that the layouts define every name in the vocabulary, also after a user's layout has replaced a built-in one.

use strum::VariantArray;

use super::layouts::Layouts;
use crate::contents::{
    KIND_LAYOUT, KUBEADM_LAYOUT, KUBESPRAY_LAYOUT, Kind, KubeadmMap, ProgramName,
};

/// Something that Rust asks the layouts for, and that none of them defines.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Undefined {
    #[error("kdoctor reads files of the kind `{0}`, and no layout gives a file that kind")]
    Kind(&'static str),
    #[error("kdoctor reads the settings of `{0}`, and no layout names that program")]
    Program(&'static str),
    #[error("kdoctor reads the ConfigMap `{0}`, and no layout keeps it")]
    ConfigMap(&'static str),
    #[error("kdoctor needs a layout named `{0}`")]
    Layout(&'static str),
}

/// Fails unless the layouts define everything that Rust asks them for.
pub(crate) fn check_vocabulary(layouts: &Layouts) -> Result<(), Undefined> {
    for name in [KUBEADM_LAYOUT, KIND_LAYOUT, KUBESPRAY_LAYOUT] {
        if layouts.named(name).is_none() {
            return Err(Undefined::Layout(name));
        }
    }
    let on_nodes = layouts.files().filter_map(|file| file.kind.as_deref());
    let given: Vec<&str> = on_nodes.chain(layouts.repository.kinds()).collect();
    for kind in Kind::FROM_LAYOUTS.map(Kind::name) {
        if !given.contains(&kind) {
            return Err(Undefined::Kind(kind));
        }
    }
    for name in ProgramName::VARIANTS.iter().map(|program| program.name()) {
        let has_files = layouts
            .files()
            .any(|file| file.program.as_deref() == Some(name));
        if !has_files && layouts.program(name).is_none() {
            return Err(Undefined::Program(name));
        }
    }
    for name in KubeadmMap::VARIANTS.iter().map(|map| map.name()) {
        if !layouts
            .keep
            .iter()
            .any(|keep| keep.names_objects() && keep.allows_name("", name))
        {
            return Err(Undefined::ConfigMap(name));
        }
    }
    Ok(())
}
