//! Programs that are known from something other than a service or a pod: a lone file, or a record in an object.

use super::settings::{self, SourcedWord};
use crate::contents::{Contents, Document, Kind, Program};
use crate::layout::{Layouts, ProgramSpec};
use crate::syntax::{Tree, yaml};

/// The program whose command line and environment a Node records, as k3s does in its annotations.
pub(super) fn in_node_object(document: &Document, layouts: &Layouts) -> Option<Program> {
    if document.kind != Kind::Node {
        return None;
    }
    layouts
        .programs
        .iter()
        .find_map(|spec| from_annotations(document, spec))
}

fn from_annotations(node: &Document, spec: &ProgramSpec) -> Option<Program> {
    let names = spec.node_annotations.as_ref()?;
    let command = annotation(node, &names.command)?;
    let command = SourcedWord::all_of(command.scalars(), &node.source);
    let object = node.label.as_ref();
    let mut program = Program {
        pod: Some(node.name_place()),
        ..Program::named(&spec.name)
    };
    if let Some(environment) = annotation(node, &names.environment) {
        let variables = settings::variables_in(&environment, &node.source);
        program.apply(spec, settings::from_variables(spec, &variables, object));
    }
    program.apply(spec, settings::from_flags(&command, object));
    // The record leaves out the executable, so the subcommand comes first.
    program
        .settings
        .extend(settings::subcommand(command.first()));
    Some(program)
}

/// The JSON in an annotation.
fn annotation(node: &Document, name: &str) -> Option<Tree> {
    let value = node.tree.at(&["metadata", "annotations", name]).scalar()?;
    yaml::nested(&node.source.text, value).pop()
}

/// Gives each loose file that configures a program to that program, which makes it a node's file.
pub(crate) fn in_loose_files(contents: &mut Contents, layouts: &Layouts) {
    for document in &mut contents.documents {
        let is_from_api_server = !document.uid().is_empty();
        if is_from_api_server {
            continue;
        }
        let mut configurations = layouts.configurations.iter();
        let configured = configurations.find(|(_, selector)| selector.finds_in(document));
        let Some(spec) = configured.and_then(|(name, _)| layouts.program(name)) else {
            continue;
        };
        let mut program = Program::named(&spec.name);
        program.apply(spec, settings::from_config(document));
        document.program = program.name.clone();
        contents.programs.extend(program.delegates(spec));
        contents.programs.push(program);
    }
}
