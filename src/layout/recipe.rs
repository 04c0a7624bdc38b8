//! A layout's `[repair]` table: what a repair needs to know of a distribution that is not kubeadm.

use schemars::JsonSchema;
use serde::Deserialize;

/// The units, paths and tools with which `kdoctor repair` works on this distribution, and where it does not.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RecipeSpec {
    /// Where `kdoctor repair` runs the steps. In any other situation a plan prints them.
    pub(crate) runs: Vec<Situation>,
    /// What a plan says of how far those steps have been tried.
    pub(crate) caveat: Option<String>,
    /// The units to stop and start, unless the node has just one unit for the program of the layout's name.
    pub(crate) server_units: Vec<String>,
    pub(crate) worker_units: Vec<String>,
    /// A command that ends an etcd which outlives the units.
    pub(crate) stop_etcd: Vec<String>,
    /// The words that run kubectl.
    pub(crate) kubectl: Vec<String>,
    pub(crate) admin_kubeconfig: String,
    pub(crate) kubelet_kubeconfig: String,
    /// The folder that the program's `data-dir` setting moves. It moves in the other paths too.
    pub(crate) data_dir: Option<String>,
    /// What is copied of a server once it has stopped, beside etcd's data.
    pub(crate) back_up: Vec<String>,
    /// A folder of drop-ins in which `tls-san+` adds a name to the API's certificate.
    pub(crate) san_drop_ins: Option<String>,
    pub(crate) etcd: Option<EmbeddedEtcdSpec>,
    pub(crate) by_hand: Vec<ProcedureSpec>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Situation {
    Worker,
    /// A server that shares no replicated store with another.
    LoneServer,
    /// The servers can still form a majority.
    OneOfSeveral,
    /// Too many have moved for that.
    AllServers,
}

/// An etcd that the distribution's own program runs, and that serves clients on loopback.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EmbeddedEtcdSpec {
    pub(crate) data_dir: String,
    /// What a client trusts, and shows.
    pub(crate) ca: String,
    pub(crate) certificate: String,
    pub(crate) key: String,
}

/// The steps to print where kdoctor runs none.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProcedureSpec {
    pub(crate) when: Vec<Situation>,
    pub(crate) step: Vec<StepSpec>,
}

/// `{old}` and `{new}` in a command are the node's addresses.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StepSpec {
    /// Where it is done once, such as `every server`. Without this it is printed for each node that has moved.
    pub(crate) on: Option<String>,
    pub(crate) title: String,
    pub(crate) reason: String,
    pub(crate) commands: Vec<String>,
    /// The changes to the node's files are shown here.
    pub(crate) edits: bool,
}
