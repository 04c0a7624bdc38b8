//! Cuts down a ConfigMap from etcd's data, by the same list as a file.

use serde_json::Value;

use super::BundleFilter;
use crate::input::{Source, SourceForm};
use crate::layout::FileFormat;
use crate::read::TextFile;

const INDENT: &str = "    ";

impl BundleFilter<'_> {
    /// The filter works on text and moves nothing. So each value is written as YAML, and taken back from the same lines.
    pub(crate) fn blank_data(&self, config_map: &mut Value) {
        let metadata = &config_map["metadata"];
        let mut text = format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {}, namespace: {}}}\ndata:\n",
            metadata["name"], metadata["namespace"]
        );
        let heading_lines = text.lines().count();
        let Some(Value::Object(data)) = config_map.get_mut("data") else {
            return;
        };
        for (key, value) in data.iter() {
            text += &format!("  {}: |2-\n", Value::from(key.as_str()));
            for line in lines_of(value) {
                text += &format!("{INDENT}{line}\n");
            }
        }

        let blanked = self.text_of(&TextFile {
            path: "".into(),
            source: Source::new(String::new(), String::new(), SourceForm::Text, text),
            format: FileFormat::Yaml,
            only_lines_with: None,
        });
        let mut lines = blanked.split('\n').skip(heading_lines);
        for value in data.values_mut() {
            let own = lines.by_ref().skip(1).take(lines_of(value).count());
            *value = Vec::from_iter(own.map(|line| &line[INDENT.len()..]))
                .join("\n")
                .into();
        }
    }
}

fn lines_of(value: &Value) -> impl Iterator<Item = &str> {
    value.as_str().unwrap_or_default().split('\n')
}
