//! Cuts a node's text file down to what a scan needs of it, for a bundle.
//!
//! Nobody can list all that a secret may look like, so the question is turned round. A file keeps its structure, its
//! addresses, the hosts in its URLs, and the values that a layout or a rule names. All else is blanked.

mod config_map;
mod excerpt;
mod in_text;
mod structure;

use std::sync::Arc;

pub(crate) use self::excerpt::{abridge, excerpt};
use crate::contents::{Contents, Document, Kind, Selected, Setting};
use crate::input::Source;
use crate::layout::{FileFormat, Layouts};
use crate::read::{TextFile, guess};
use crate::select::{Need, Selector};
use crate::syntax::mask::Mask;
use crate::syntax::yaml;

/// All that says what is needed of one node's files.
pub(crate) struct BundleFilter<'a> {
    layouts: &'a Layouts,
    contents: &'a Contents,
    selectors: Vec<&'a Selector>,
}

impl<'a> BundleFilter<'a> {
    pub(crate) fn new(
        layouts: &'a Layouts,
        of_rules: impl Iterator<Item = &'a Selector>,
        contents: &'a Contents,
    ) -> Self {
        Self {
            layouts,
            contents,
            selectors: layouts.selectors().chain(of_rules).collect(),
        }
    }

    pub(crate) fn text_of(&self, file: &TextFile) -> String {
        let source = &file.source;
        let format = match file.format {
            FileFormat::Auto => guess(&source.local, &source.text),
            given => given,
        };
        let is_yaml = matches!(format, FileFormat::Yaml | FileFormat::Kubeconfig);
        let all = self.contents.documents.iter();
        let read: Vec<&Document> = all
            .filter(|document| document.source.id == source.id)
            .collect();
        let unpruned = if is_yaml {
            unpruned(source, &read)
        } else {
            Vec::new()
        };

        let mut mask = Mask::new(&source.text);
        self.keep_settings(source, &mut mask);
        for document in read.iter().copied().chain(&unpruned) {
            self.keep_values(document, &mut mask);
        }
        if is_yaml {
            structure::keep_yaml(&unpruned, self.layouts, &mut mask);
        } else {
            structure::keep_lines(format, &read, self.layouts, &mut mask);
        }
        self.keep_way_to_scripts(&mut mask);
        structure::keep_public_pem(&mut mask);
        structure::keep_ignore_comments(&mut mask);
        let masked = mask.into_text();
        match &file.only_lines_with {
            Some(word) => only_lines_with(word, &source.text, &masked),
            None => masked,
        }
    }

    /// A scan of the bundle must find the same scripts: by their paths, and by their first two bytes.
    fn keep_way_to_scripts(&self, mask: &mut Mask) {
        let text = mask.text;
        for script in self.contents.of_kind(Kind::CalledScript) {
            for (start, path) in text.match_indices(&script.source.local) {
                mask.keep(start..start + path.len());
            }
        }
        if text.starts_with("#!") {
            mask.keep(0..2);
        }
    }

    fn keep_values(&self, document: &Document, mask: &mut Mask) {
        for selector in &self.selectors {
            selector.each_needed_in(document, &mut |value, need| keep(value, need, mask));
        }
        for selector in &self.layouts.collected {
            selector.each_in(document, &mut |value| keep(&value, Need::Whole, mask));
        }
        for key in self
            .layouts
            .shapes
            .iter()
            .flat_map(|shape| shape.values.keys())
        {
            if let Some(value) = document.tree.get(key).scalar() {
                mask.keep(value.span.range());
            }
        }
    }

    fn keep_settings(&self, source: &Arc<Source>, mask: &mut Mask) {
        for program in &self.contents.programs {
            for setting in program
                .settings
                .iter()
                .filter(|setting| setting.source.id == source.id)
            {
                keep_name(setting, mask);
                if is_path_or_switch(setting) {
                    mask.keep(setting.value.span.range());
                }
            }
        }
        for selector in self
            .selectors
            .iter()
            .copied()
            .chain(&self.layouts.collected)
        {
            selector.each_needed_setting(self.contents, &mut |value, need| {
                if value.source.id == source.id {
                    keep(value, need, mask);
                }
            });
        }
    }
}

/// The documents of a YAML file as they are written. A scan drops parts of them once it has taken what they say, as it
/// does a kubeconfig's contexts.
fn unpruned(source: &Arc<Source>, read: &[&Document]) -> Vec<Document> {
    let (kind, program) = read
        .first()
        .map_or(("", ""), |first| (&first.kind, &first.program));
    // A file that does not parse is withheld, and never gets here.
    let (documents, _) = yaml::objects(&source.text, |tree| {
        Some(Document {
            program: program.into(),
            ..Document::new(source, tree, kind)
        })
    });
    documents
}

fn keep(value: &Selected, need: Need, mask: &mut Mask) {
    match need {
        Need::Whole => mask.keep(value.scalar.span.range()),
        Need::Hosts => in_text::keep_host_names(value.scalar, mask),
        Need::Matching(pattern) => in_text::keep_literal_parts(pattern, value.scalar, mask),
    }
}

/// Keeps the `NAME=` before a value, where the two share a string, as in a unit's `Environment="NAME=value"`.
fn keep_name(setting: &Setting, mask: &mut Mask) {
    let name = setting.field.rsplit(' ').next().unwrap_or("");
    let value_start = setting.value.span.start as usize;
    let before = mask.text.get(..value_start).unwrap_or("");
    if let Some(before_name) = before.trim_end_matches(['=', '"', '\'']).strip_suffix(name) {
        mask.keep(before_name.len()..value_start);
    }
}

/// A known program's paths lead the scan to its other files, and a repair to its certificates and data.
fn is_path_or_switch(setting: &Setting) -> bool {
    let value = setting.value.text.as_str();
    let is_path = value.starts_with(['/', '$']) && value.contains('/') && !value.contains(' ');
    let is_variable = setting.name.starts_with("env.");
    !is_variable && (is_path || matches!(value, "true" | "false"))
}

/// Empties each line of `masked` whose original lacks the word, in any case.
fn only_lines_with(word: &str, original: &str, masked: &str) -> String {
    let word = word.to_lowercase();
    let mut text = String::new();
    for (original, masked) in original
        .split_inclusive('\n')
        .zip(masked.split_inclusive('\n'))
    {
        let is_kept = original.to_lowercase().contains(&word);
        text.push_str(if is_kept { masked } else { "\n" });
    }
    text
}
