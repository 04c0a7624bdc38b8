//! The containers of a kind cluster: its nodes, and the balancer in front of several control planes.

use std::process::{Command, Stdio};

use serde_json::json;

use super::link::RemoteError;
use super::via::Via;

/// In kind's order, each with how its `-v` begins. A `docker` that is a script around podman says `podman`.
const RUNTIMES: [(&str, &str); 4] = [
    ("docker", "Docker version"),
    ("nerdctl", "nerdctl version"),
    ("finch", "finch version"),
    ("podman", "podman version"),
];
const ENVOYS_LISTENERS: &str = "/home/envoy/lds.yaml";
const ENVOYS_BACKENDS: &str = "/home/envoy/cds.yaml";
const API_PORT: u16 = 6443;

pub(crate) struct KindCluster {
    runtime: String,
    /// Also the stopped ones.
    pub(crate) nodes: Vec<String>,
    balancer: Option<String>,
}

/// The program that kind would use.
fn runtime() -> String {
    let chosen = std::env::var("KIND_EXPERIMENTAL_PROVIDER").ok();
    let answers = |(program, start): &(&str, &str)| {
        run(program, &["-v"]).is_ok_and(|version| version.starts_with(start))
    };
    chosen.filter(|name| !name.is_empty()).unwrap_or_else(|| {
        let found = RUNTIMES.into_iter().find(answers);
        found.map_or("docker", |(program, _)| program).into()
    })
}

/// What it prints, or its complaint.
fn run(program: &str, arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new(program);
    let output = command.args(arguments).stdin(Stdio::null()).output();
    let output = output.map_err(|error| error.to_string())?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr))
    }
}

impl KindCluster {
    pub(crate) fn find(name: &str) -> Result<Self, RemoteError> {
        let runtime = runtime();
        let label = format!("label=io.x-k8s.kind.cluster={name}");
        let listing = ["ps", "-a", "--filter", &label, "--format", "{{.Names}}"];
        let names = run(&runtime, &listing).map_err(|said| RemoteError::CannotList {
            program: runtime.clone(),
            said,
        })?;
        let (mut balancers, nodes): (Vec<String>, _) = names
            .split_whitespace()
            .map(str::to_owned)
            .partition(|name| name.ends_with("-external-load-balancer"));
        if nodes.is_empty() {
            return Err(RemoteError::NoKindCluster(name.to_owned()));
        }
        Ok(Self {
            runtime,
            nodes,
            balancer: balancers.pop(),
        })
    }

    pub(crate) fn via(&self) -> Via {
        Via::container(&self.runtime)
    }

    /// Every client dials the balancer, so no repair of the nodes helps while that is out.
    pub(crate) fn check_balancer(&self) -> Result<(), RemoteError> {
        let Some(name) = &self.balancer else {
            return Ok(());
        };
        let state = ["inspect", "--format", "{{.State.Running}}", name];
        if run(&self.runtime, &state).is_ok_and(|is_running| is_running == "false") {
            return Err(RemoteError::BalancerStopped {
                name: name.clone(),
                program: self.runtime.clone(),
            });
        }
        // Before v0.32 it is haproxy, which has no such file.
        let listeners = run(&self.runtime, &["exec", name, "cat", ENVOYS_LISTENERS]);
        if listeners.is_ok_and(|text| text == "resources: []") {
            return Err(RemoteError::BalancerEmptied(name.clone()));
        }
        Ok(())
    }

    /// Gives Envoy its listener and the control planes, by their names. It takes up a file that is moved into place.
    pub(crate) fn fill_balancer(&self, name: &str) -> Result<(), RemoteError> {
        let inside = |words: &[&str]| run(&self.runtime, &[&["exec", name], words].concat());
        let has_ipv6 = inside(&["test", "-e", "/proc/net/if_inet6"]).is_ok();
        let write = r#"printf %s "$2" >"$1.new" && chmod 666 "$1.new" && mv "$1.new" "$1""#;
        // The listener comes last, since it is the sign that the balancer is whole.
        for (path, resource) in [
            (ENVOYS_BACKENDS, self.backends()),
            (ENVOYS_LISTENERS, listener(has_ipv6)),
        ] {
            let text = json!({ "resources": [resource] }).to_string();
            inside(&["sh", "-c", write, "sh", path, &text]).map_err(|said| {
                RemoteError::OnNode {
                    node: name.to_owned(),
                    said,
                }
            })?;
        }
        Ok(())
    }

    fn backends(&self) -> serde_json::Value {
        let is_control_plane = |name: &&String| {
            name.trim_end_matches(|c: char| c.is_ascii_digit())
                .ends_with("-control-plane")
        };
        let endpoint = |name| json!({ "endpoint": { "address": { "socket_address": { "address": name, "port_value": API_PORT } } } });
        let endpoints: Vec<_> = self
            .nodes
            .iter()
            .filter(is_control_plane)
            .map(endpoint)
            .collect();
        json!({
            "@type": "type.googleapis.com/envoy.config.cluster.v3.Cluster",
            "name": "control_planes",
            "type": "STRICT_DNS",
            "dns_lookup_family": "V4_PREFERRED",
            "connect_timeout": "1s",
            "health_checks": [{
                "tcp_health_check": {},
                "timeout": "1s",
                "interval": "1s",
                "no_traffic_interval": "1s",
                "healthy_threshold": 1,
                "unhealthy_threshold": 1,
            }],
            "load_assignment": { "cluster_name": "control_planes", "endpoints": [{ "lb_endpoints": endpoints }] },
        })
    }
}

fn listener(has_ipv6: bool) -> serde_json::Value {
    let any = if has_ipv6 { "::" } else { "0.0.0.0" };
    json!({
        "@type": "type.googleapis.com/envoy.config.listener.v3.Listener",
        "name": "api",
        "address": { "socket_address": { "address": any, "ipv4_compat": has_ipv6, "port_value": API_PORT } },
        "filter_chains": [{ "filters": [{
            "name": "envoy.filters.network.tcp_proxy",
            "typed_config": {
                "@type": "type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy",
                "stat_prefix": "api",
                "cluster": "control_planes",
            },
        }] }],
    })
}
