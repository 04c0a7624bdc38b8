//! Commands for the actions that kdoctor does without a program, in a plan that it only prints.

use super::input::NodeState;
use super::procedure::{Procedure, Step};
use crate::input::base_name;
use crate::quote::{file_name, word, words};
use crate::repair::action::{Action, ByHand, Reissue, Stop, ca_key_of};

const BACKUP: &str = "/var/backups/kdoctor";

pub(super) fn spelled_out(mut procedure: Procedure, node: &NodeState) -> Procedure {
    for step in &mut procedure.steps {
        spell_out(step, node);
    }
    procedure.steps.retain(|step| !step.actions.is_empty());
    procedure
}

/// Puts a command for a person in the place of each such action, or after it.
fn spell_out(step: &mut Step, node: &NodeState) {
    for action in std::mem::take(&mut step.actions) {
        let commands = match &action {
            Action::Remember(_) => Vec::new(),
            Action::BackUp(_) => vec![back_up(node)],
            Action::BackUpEtcd(_) => node
                .info
                .etcd
                .iter()
                .map(|etcd| format!("cp -a {} {BACKUP}/", words(etcd.folders())))
                .collect(),
            Action::Stop(stop) if node.info.recipe.is_kubeadms() => stop_commands(stop),
            Action::Reissue(reissue) => {
                step.actions.push(action.clone());
                sign(reissue, node.has_external_ca)
            }
            _ => {
                step.actions.push(action);
                continue;
            }
        };
        for command in commands {
            step.actions.push(Action::ByHand(ByHand(command)));
        }
    }
}

pub(super) fn back_up(node: &NodeState) -> String {
    let mut paths: Vec<&str> = node.files.keys().map(String::as_str).collect();
    if node.is_control_plane {
        paths.extend(node.info.recipe.back_up.iter().map(String::as_str));
    }
    if node.distribution.follows_kubeadm() {
        paths.retain(|path| !path.starts_with("/etc/kubernetes/"));
        paths.insert(0, "/etc/kubernetes");
    }
    format!(
        "mkdir -p -m 700 {BACKUP} && cp -an --parents {} {BACKUP}/",
        words(paths)
    )
}

fn stop_commands(Stop(containers): &Stop) -> Vec<String> {
    let names: Vec<&str> = containers
        .iter()
        .map(|container| &*container.name)
        .collect();
    vec![
        "systemctl stop kubelet".to_owned(),
        format!("names='^({})$'", names.join("|")),
        "ctr -n k8s.io containers ls -q \\\n  \
         \"labels.\\\"io.kubernetes.pod.namespace\\\"==kube-system,labels.\\\"io.kubernetes.container.name\\\"~=\\\"$names\\\"\" |\n  \
         xargs -rn1 ctr -n k8s.io tasks kill -s KILL 2>/dev/null || true"
            .to_owned(),
        "# unless the kubelet uses containerd: crictl ps -q --name \"$names\" | xargs -r crictl stop".to_owned(),
    ]
}

fn sign(reissue: &Reissue, has_external_ca: bool) -> Vec<String> {
    let (certificate, key) = (word(&reissue.certificate), word(&reissue.key));
    if reissue.keeps.is_empty() && !reissue.is_missing {
        return vec![format!(
            "# {certificate} was not read. Sign it again with every other SAN that it has."
        )];
    }
    let typed = |host: &String| match host.parse::<std::net::IpAddr>() {
        Ok(_) => format!("IP:{host}"),
        Err(_) => format!("DNS:{host}"),
    };
    let sans: Vec<String> = reissue
        .keeps
        .iter()
        .chain(&reissue.adds)
        .map(typed)
        .collect();
    let usages = if reissue.is_client_too {
        "serverAuth,clientAuth"
    } else {
        "serverAuth"
    };
    let work = format!("{BACKUP}/{}", file_name(base_name(&reissue.certificate)));
    let mut commands = vec![format!(
        "printf '%s\\n' keyUsage=critical,digitalSignature,keyEncipherment extendedKeyUsage={usages} \\\n  {} \\\n  >{work}.ext",
        word(&format!("subjectAltName={}", sans.join(",")))
    )];
    if reissue.is_missing {
        let subject = word(&format!("/CN={}", reissue.common_name));
        commands.push(format!("openssl req -newkey rsa:2048 -nodes -subj {subject} -keyout {key} \\\n  -out {work}.csr"));
    } else {
        commands.push(format!(
            "openssl x509 -x509toreq -in {certificate} -signkey {key} \\\n  -out {work}.csr"
        ));
    }
    commands.push(match reissue.authorities.first() {
        Some(ca) if !has_external_ca => format!(
            "openssl x509 -req -in {work}.csr -extfile {work}.ext \\\n  -CA {} -CAkey {} -days 365 \\\n  \
             -set_serial \"0x$(openssl rand -hex 8)\" -out {certificate}",
            word(ca),
            word(&ca_key_of(ca))
        ),
        _ => format!("# have your CA sign {work}.csr with the extensions in {work}.ext,\n# and save the result as {certificate}"),
    });
    commands
}
