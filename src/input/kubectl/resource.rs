//! The kinds of object that a cluster serves, and the words in which kubectl is asked for them.

use schemars::JsonSchema;
use serde::Deserialize;

/// The folder in which reports place what kubectl gave.
pub(super) const REPORTED_FOLDER: &str = "kubectl";

/// Says which objects a scan needs. The layouts answer, from the selectors of all rules.
pub(crate) trait KindsToFetch {
    /// What every cluster serves. These are asked for first, and also when the cluster does not say what it serves.
    fn standard_resources(&self) -> Vec<Resource>;

    /// The parts of a resource's list to fetch; none if nothing reads its kind.
    fn subsets(&self, resource: &Resource) -> Vec<Subset>;
}

/// One row of `kubectl api-resources`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Resource {
    /// The plural in lower case, such as `ingresses`.
    pub(crate) name: String,
    pub(crate) api_version: String,
    pub(crate) kind: String,
}

impl Resource {
    /// The API group, which is `None` for the core group of Pods and Nodes.
    pub(crate) fn group(&self) -> Option<&str> {
        self.api_version.split_once('/').map(|(group, _)| group)
    }

    /// Whether the two are the same resource, in whichever versions.
    pub(crate) fn is(&self, other: &Self) -> bool {
        self.name == other.name && self.group() == other.group()
    }

    /// The name with its group, which no other resource shares.
    pub(super) fn full_name(&self) -> String {
        match self.group() {
            Some(group) => format!("{}.{group}", self.name),
            None => self.name.clone(),
        }
    }

    /// Reads a row of `NAME SHORTNAMES APIVERSION NAMESPACED KIND`, whose short names may be missing.
    pub(super) fn from_row(row: &str) -> Option<Self> {
        let columns: Vec<&str> = row.split_whitespace().collect();
        let namespaced = columns
            .iter()
            .position(|column| matches!(*column, "true" | "false"))?;
        let [name, .., api_version] = columns[..namespaced] else {
            return None;
        };
        let kind = columns.get(namespaced + 1)?;
        // The name becomes an argument of kubectl, so a server must not be able to make it a flag.
        if !name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
            return None;
        }
        Some(Self {
            name: name.into(),
            api_version: api_version.into(),
            kind: (*kind).into(),
        })
    }
}

/// A part of a kind's objects to fetch. With no key but `file`, it is all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Subset {
    /// Reports place these objects in `kubectl/FILE`. Baselines hold that path, so it never changes.
    file: String,
    /// Only the objects in this namespace.
    namespace: Option<String>,
    /// Only the objects that match this label selector.
    labels: Option<String>,
    /// Only the objects that match this field selector.
    fields: Option<String>,
    /// Only the objects that have a value at this dotted path.
    having: Option<String>,
}

impl Subset {
    /// Every object of a kind, in the file that most kinds share.
    pub(crate) fn everything() -> Self {
        Self {
            file: "objects.yaml".into(),
            ..Self::default()
        }
    }

    pub(crate) fn is_whole(&self) -> bool {
        [&self.namespace, &self.labels, &self.fields, &self.having]
            .iter()
            .all(|limit| limit.is_none())
    }

    pub(super) fn reported_path(&self) -> String {
        format!("{REPORTED_FOLDER}/{}", self.file)
    }

    pub(super) fn arguments(&self, resources: &[Resource]) -> Vec<String> {
        let names: Vec<String> = resources.iter().map(Resource::full_name).collect();
        let mut arguments = vec!["get".to_owned(), names.join(",")];
        arguments.push(match &self.namespace {
            Some(namespace) => format!("--namespace={namespace}"),
            None => "--all-namespaces".into(),
        });
        if let Some(labels) = &self.labels {
            arguments.push(format!("--selector={labels}"));
        }
        if let Some(fields) = &self.fields {
            arguments.push(format!("--field-selector={fields}"));
        }
        arguments.push(match &self.having {
            // kubectl prints each object that passes the filter as JSON, which is also a YAML document.
            Some(path) => format!(
                r#"--output=jsonpath={{range .items[?(@.{path})]}}{{"---\n"}}{{@}}{{"\n"}}{{end}}"#
            ),
            None => "--output=yaml".into(),
        });
        arguments
    }
}
