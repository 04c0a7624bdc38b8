//! Reads one node: its services, its static pods, the files that they name, and the rest of its layouts' files.
//!
//! The order matters. A file is read once, in the way that its first reader asks for, so what a program's own settings
//! name comes before the paths that a layout only assumes.

mod boot;
mod etcd_files;
mod files;
mod kubeconfigs;
mod machine;
mod manifests;
mod reader;
mod references;
mod service;

use tracing::debug;

use self::reader::NodeReader;
use super::network;
use super::reading::Reading;
use crate::contents::{Contents, Program};
use crate::input::{NodeInput, Unread};

pub(crate) use machine::{BootRepair, Machine, ReadFile, TextFile};

pub(crate) fn read_machine(
    input: &NodeInput,
    reading: &Reading,
) -> (Machine, Contents, Vec<Unread>) {
    let mut reader = NodeReader::new(input, reading);
    debug!(path = input.path, layouts = ?reader.machine.layouts, "detected layouts");

    let mut programs = reader.services();
    let manifests = reader.static_pods(&mut programs);
    for program in &mut programs {
        reader.follow_settings(program);
    }
    reader.layout_files(manifests.as_deref(), &programs);
    reader.kubeconfigs();
    reader.machine.boot_repair = reader.boot_repair();

    let NodeReader {
        mut machine,
        mut contents,
        unread,
        layouts,
        ..
    } = reader;
    contents.programs.retain(is_from_etcd);
    contents.programs.extend(programs);
    for program in &contents.programs {
        debug!(path = input.path, program = ?program.name, "found a program");
    }
    machine.assignments = network::assignments(&contents);
    for layout in layouts {
        machine.generated.extend_from_slice(&layout.generated);
        let essential = &layout.essential_settings;
        if !essential.is_empty()
            && !essential
                .iter()
                .any(|selector| selector.finds_any(&contents))
        {
            machine.lacks_settings = true;
        }
    }
    (machine, contents, unread)
}

/// The programs of static pods were set aside as they were read. Any other that a file gave is run by nothing.
fn is_from_etcd(program: &Program) -> bool {
    program
        .pod
        .as_ref()
        .is_some_and(|pod| !pod.source.has_text())
}
