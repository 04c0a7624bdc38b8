//! Programs that are known from something other than a service or a pod: a lone file, or a record in an object.

use super::program::{Word, config_settings, flag_settings, subcommand, variable_settings};
use super::{Contents, Document, Kind, Layouts, Program};
use crate::syntax::yaml;

/// The program whose command line and environment the object records, as k3s does in its Node.
pub(super) fn in_object(document: &Document, layouts: &Layouts) -> Option<Program> {
    let annotations =
        (document.kind == Kind::Node).then(|| document.tree.at(&["metadata", "annotations"]))?;
    layouts.programs.iter().find_map(|spec| {
        let record = spec.node_annotations.as_ref()?;
        let nested =
            |name: &str| yaml::nested(&document.source.text, annotations.get(name).scalar()?).pop();
        let word = |scalar: &_| Word {
            scalar: Clone::clone(scalar),
            source: document.source.clone(),
        };
        let command: Vec<Word> = nested(&record.command)?.scalars().map(word).collect();
        let environment = nested(&record.environment).unwrap_or_default();
        let variables = environment
            .entries()
            .iter()
            .filter_map(|(name, value)| Some((name.text.clone(), word(value.scalar()?))));
        let object = document.label.as_ref();
        let mut program = Program {
            pod: Some(document.name_place()),
            ..Program::named(&spec.name)
        };
        program.apply(
            spec,
            variable_settings(spec, &variables.collect::<Vec<_>>(), object),
        );
        program.apply(spec, flag_settings(&command, object));
        program.settings.extend(subcommand(command.first()));
        Some(program)
    })
}

/// Gives each loose file that configures a program to that program, which makes it a node's file.
pub(super) fn in_loose_files(contents: &mut Contents, layouts: &Layouts) {
    for document in contents
        .documents
        .iter_mut()
        .filter(|document| document.uid().is_empty())
    {
        let configured = layouts
            .configurations
            .iter()
            .find(|(_, selector)| selector.finds_in(document));
        let Some(spec) = configured.and_then(|(name, _)| layouts.program(name)) else {
            continue;
        };
        let mut program = Program::named(&spec.name);
        program.apply(spec, config_settings(document));
        document.program = program.name.clone();
        contents.programs.extend(program.delegates(spec));
        contents.programs.push(program);
    }
}
