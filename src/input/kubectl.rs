//! Fetches objects through the user's own kubectl. This is kdoctor's only use of the network.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use super::file::read_limited;

const TIMEOUT: Duration = Duration::from_secs(30);

/// What the rules read and every cluster has.
const CORE: &str = "configmaps,nodes,services,endpoints,endpointslices,daemonsets,deployments,statefulsets,\
                    persistentvolumes,storageclasses,networkpolicies";

/// The name in reports of the answer for [`CORE`], whose lists are whole.
pub(crate) const FETCHED_OBJECTS: &str = "kubectl/objects.yaml";

/// One fetch: its name in reports, whether the scan needs it, and kubectl's answer.
pub(super) type Fetched = (&'static str, bool, Result<Vec<u8>, String>);

pub(super) fn fetch() -> Vec<Fetched> {
    let objects = get(&[CORE, "--all-namespaces"]);
    if objects.is_err() {
        return vec![(FETCHED_OBJECTS, true, objects)];
    }
    let tokens = [
        "secrets",
        "--all-namespaces",
        "--field-selector=type=kubernetes.io/service-account-token",
    ];
    let webhooks = "validatingwebhookconfigurations,mutatingwebhookconfigurations";
    vec![
        (FETCHED_OBJECTS, true, objects),
        (
            "kubectl/control-plane.yaml",
            false,
            get(&[
                "pods",
                "--namespace=kube-system",
                "--selector=tier=control-plane",
            ]),
        ),
        ("kubectl/webhooks.yaml", false, get(&[webhooks])),
        ("kubectl/tokens.yaml", false, get(&tokens)),
    ]
}

fn get(what: &[&str]) -> Result<Vec<u8>, String> {
    let mut child = Command::new("kubectl")
        .arg("get")
        .args(what)
        .args(["--output=yaml", "--request-timeout=10s"])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| format!("cannot run kubectl: {error}"))?;
    let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else {
        return Err("cannot read from kubectl".into());
    };
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let complaint = std::thread::spawn(move || {
            let mut text = String::new();
            stderr
                .take(1 << 20)
                .read_to_string(&mut text)
                .map(|_| text)
                .unwrap_or_default()
        });
        sender
            .send((
                read_limited(stdout, 0),
                complaint.join().unwrap_or_default(),
            ))
            .ok();
    });
    let Ok((output, complaint)) = receiver.recv_timeout(TIMEOUT) else {
        child.kill().and_then(|()| child.wait()).ok();
        return Err(format!("kubectl timed out after {} s", TIMEOUT.as_secs()));
    };
    match child.wait() {
        Ok(status) if status.success() => output.map_err(|fault| fault.to_string()),
        _ => Err(format!("kubectl failed: {}", cause(&complaint))),
    }
}

/// kubectl's own words can quote a credential, so only their gist is passed on.
fn cause(complaint: &str) -> &'static str {
    const CAUSES: [(&str, &str); 7] = [
        ("forbidden", "this user is forbidden to list the objects"),
        (
            "unauthorized",
            "the API server rejected this user's credentials",
        ),
        (
            "logged in",
            "the API server rejected this user's credentials",
        ),
        ("x509", "the API server's certificate was refused (x509)"),
        ("refused", "the connection to the API server was refused"),
        ("no route", "there is no route to the API server"),
        ("timeout", "the API server did not answer in time"),
    ];
    let complaint = complaint.to_lowercase();
    CAUSES
        .iter()
        .find(|(sign, _)| complaint.contains(sign))
        .map_or("run `kubectl get nodes` to see why", |found| found.1)
}
