//! Stops and starts the node's programs: the kubelet, containers, and whatever reads a file that changed.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::act::{Act, Detail};
use crate::contents::ProgramName;
use crate::repair::context::{Context, holds};
use crate::repair::error::Result;
use crate::repair::host::system::Call;
use crate::repair::host::tools::runtime::{Container, Signal};
use crate::repair::node_info::NodeInfo;

/// How long a container has to end by itself. An API server that cannot reach etcd would take minutes.
const GRACE: Duration = Duration::from_secs(3);

fn systemctl<'a>(words: impl IntoIterator<Item = &'a str>) -> Call {
    Call::new(["systemctl"]).with(words)
}

fn names(containers: &[Container]) -> String {
    let names: Vec<&str> = containers
        .iter()
        .map(|container| &*container.name)
        .collect();
    names.join(", ")
}

/// Asks first, so that etcd writes out what it holds, and then kills.
pub(super) fn stop_containers(context: &Context, containers: &[Container]) -> Result<()> {
    let runtime = context.runtime()?;
    let signal_all = |signal: Option<Signal>| -> Result<usize> {
        let mut count = 0;
        for container in containers {
            for id in runtime.running(context.system, container)? {
                count += 1;
                // This fails if the container has just ended. The next listing tells.
                if let Some(signal) = signal {
                    runtime.signal(&id, signal).succeeds(context.system);
                }
            }
        }
        Ok(count)
    };
    signal_all(Some(Signal::Term))?;
    let asked = Instant::now();
    context.wait(
        &format!("these have stopped: {}", names(containers)),
        || {
            let signal = (asked.elapsed() > GRACE).then_some(Signal::Kill);
            holds(signal_all(signal)? == 0)
        },
    )
}

fn describe_stop(info: &NodeInfo, containers: &[Container]) -> Detail {
    Detail::Note(format!(
        "Stop these containers at {}: {}.",
        info.runtime_endpoint,
        names(containers)
    ))
}

/// Stops the kubelet, then containers. Moving a manifest away would not do: a kubelet that cannot reach the API
/// keeps the pod. Where one service runs all of Kubernetes, the containers only say which programs are meant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct Stop(pub(in crate::repair) Vec<Container>);

impl Stop {
    pub(in crate::repair) fn stops_api_server(&self) -> bool {
        self.0.contains(&Container::of_system("kube-apiserver"))
    }

    pub(in crate::repair) fn stops_etcd(&self) -> bool {
        self.0.contains(&Container::of_system("etcd"))
    }

    /// etcd may be a service of its own, or outlive the distribution's.
    fn of_etcd(&self, info: &NodeInfo) -> Option<Call> {
        let command = &info.recipe.stop_etcd;
        let of_unit = info.etcd_unit().map(|unit| systemctl(["stop", unit]));
        let call = of_unit.or_else(|| (!command.is_empty()).then(|| Call::new(command)));
        call.filter(|_| self.stops_etcd())
    }
}

fn on_units<'a>(words: impl IntoIterator<Item = &'a str>, info: &NodeInfo) -> Vec<Call> {
    let call = systemctl(words);
    info.recipe
        .units
        .iter()
        .map(|unit| call.clone().with([unit]))
        .collect()
}

impl Act for Stop {
    fn describe(&self, info: &NodeInfo, _: &str) -> Vec<Detail> {
        let mut details = Vec::from_iter(on_units(["stop"], info).into_iter().map(Detail::from));
        if info.recipe.is_kubeadms() {
            details.push(describe_stop(info, &self.0));
        }
        details.extend(self.of_etcd(info).map(Detail::from));
        details
    }

    fn check(&self, context: &Context) -> Result<()> {
        for call in on_units(["is-enabled"], context.info) {
            call.run(context.system)?;
        }
        if self.stops_etcd()
            && let Some(program) = context.info.recipe.stop_etcd.first()
        {
            let find = r#"command -v "$0" || { echo "$0 is not on PATH" >&2; exit 1; }"#;
            Call::new(["sh", "-c", find, program]).output(context.system)?;
        }
        if context.info.recipe.is_kubeadms() {
            context.runtime()?;
        }
        Ok(())
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let recipe = &context.info.recipe;
        for call in on_units(["stop"], context.info) {
            call.output(context.system)?;
        }
        context.say(&format!("stopped {}", recipe.what_runs()));
        if recipe.is_kubeadms() {
            stop_containers(context, &self.0)?;
        }
        if let Some(stop) = self.of_etcd(context.info) {
            stop.output(context.system)?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct Start;

impl Start {
    fn calls(info: &NodeInfo) -> Vec<Call> {
        let mut calls = vec![systemctl(["daemon-reload"])];
        // etcd's unit counts as started only once there is quorum, which may need the nodes that come later.
        if let Some(unit) = info.etcd_unit() {
            calls.push(systemctl(["start", "--no-block", unit]));
        }
        // The same goes for a service that has etcd inside.
        let no_wait = (!info.recipe.is_kubeadms()).then_some("--no-block");
        calls.extend(on_units(["start"].into_iter().chain(no_wait), info));
        calls
    }
}

impl Act for Start {
    fn describe(&self, info: &NodeInfo, _: &str) -> Vec<Detail> {
        Self::calls(info).into_iter().map(Detail::from).collect()
    }

    fn apply(&self, context: &Context) -> Result<()> {
        for call in Self::calls(context.info) {
            call.output(context.system)?;
        }
        context.say(&format!("started {}", context.info.recipe.what_runs()));
        Ok(())
    }
}

/// A program other than the kubelet and the control plane, which reads a file only when it starts. As an action, it
/// is restarted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::repair) enum FileReader {
    /// The kubelet starts a static pod's containers again.
    StaticPod(Vec<Container>),
    Unit(String),
    /// With the file's path.
    Unknown(String),
}

impl FileReader {
    /// A reload keeps a proxy's connections. keepalived has none, and only a restart is sure to give up its old
    /// address at once, and to leave the fault that a missing source address has put it in.
    fn restart(unit: &str) -> Call {
        let verb = if unit == ProgramName::Keepalived.name() {
            "restart"
        } else {
            "reload-or-restart"
        };
        systemctl([verb, unit])
    }

    fn restart_unit(context: &Context, unit: &str) -> Result<()> {
        // A balancer that binds the node's old address has failed, and must be started. One that is switched off is
        // meant to be.
        let questions = ["is-active", "is-failed", "is-enabled"];
        if !questions
            .iter()
            .any(|question| systemctl([question, unit]).succeeds(context.system))
        {
            context.caution(&format!(
                "{unit} is not a service that is switched on here, so it was not started"
            ));
            return Ok(());
        }
        // A unit that failed too often in a row refuses to start until this is done. It is an error if none did.
        systemctl(["reset-failed", unit]).succeeds(context.system);
        if !Self::restart(unit).succeeds(context.system) {
            systemctl(["restart", unit]).output(context.system)?;
        }
        context.say(&format!("restarted {unit}"));
        Ok(())
    }
}

impl Act for FileReader {
    fn describe(&self, info: &NodeInfo, _: &str) -> Vec<Detail> {
        vec![match self {
            Self::StaticPod(containers) => describe_stop(info, containers),
            Self::Unit(unit) => Self::restart(unit).into(),
            Self::Unknown(path) => {
                Detail::Note(format!("Restart the program that reads {path} yourself."))
            }
        }]
    }

    fn apply(&self, context: &Context) -> Result<()> {
        match self {
            Self::StaticPod(containers) => stop_containers(context, containers),
            Self::Unit(unit) => Self::restart_unit(context, unit),
            Self::Unknown(path) => {
                context.caution(&format!("restart the program that reads {path} yourself"));
                Ok(())
            }
        }
    }

    /// With its old file a balancer may not start, as before the repair, and that must not stop the undo.
    fn undo_on_node(&self, context: &Context) -> Result<()> {
        if let Err(error) = self.apply(context) {
            context.caution(&error.to_string());
        }
        Ok(())
    }
}
