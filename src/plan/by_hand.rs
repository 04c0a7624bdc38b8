//! The plain commands of a step, for an operator who types them. They do what a script does, without its guards.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::action::{Action, Edit, Reissue};
use super::moves::Moves;
use super::quote::{one_line, word, words};
use super::situation::{CertificateKind, Signing};

pub(crate) const KUBECTL: &str = "kubectl --kubeconfig /etc/kubernetes/admin.conf";
const ETCDCTL: &str = "etcdctl --cacert /etc/kubernetes/pki/etcd/ca.crt \
                       --cert /etc/kubernetes/pki/etcd/peer.crt --key /etc/kubernetes/pki/etcd/peer.key";
const HANDOFF: &str = "/var/lib/kdoctor/handoff";

/// `backup` is the folder that the plan's scripts would use.
pub(crate) fn commands(actions: &[Action], backup: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut last_sed = String::new();
    for action in actions {
        match action {
            Action::Rewrite(edit) if edit.seen => {
                let sed = sed_in_place(edit);
                match lines.last_mut() {
                    Some(line) if sed == last_sed => {
                        *line += &format!(" \\\n  {}", word(&edit.path))
                    }
                    _ => lines.push(format!("{sed} \\\n  {}", word(&edit.path))),
                }
                last_sed = sed;
            }
            Action::Rewrite(_) => {}
            _ => {
                last_sed.clear();
                lines.extend(commands_of(action, backup));
            }
        }
    }
    lines
}

fn commands_of(action: &Action, backup: &str) -> Vec<String> {
    match action {
        Action::RequireNode(host) => host.iter().map(|host| format!("uname -n  # should be {}", one_line(host))).collect(),
        Action::RequireAddresses(addresses) => {
            addresses.iter().map(|address| format!("ip -o address | grep -F ' {address}/'")).collect()
        }
        Action::RequireAuthority(reissues) => {
            let keys: BTreeSet<_> = reissues.iter().map(|reissue| reissue.signing.authority_key()).collect();
            vec![format!("ls {}", words(keys))]
        }
        Action::RequireEtcdutl => vec!["etcdutl version  # from the release that etcd runs, or from its image".into()],
        Action::RequireQuorum(urls) => vec![format!("{ETCDCTL} \\\n  --endpoints {} endpoint health", word(&urls.join(",")))],
        Action::RequireHandoff(_) => vec![format!("ls {HANDOFF}/*.db  # one for each revision that a member reached")],
        Action::BackUp(others) => vec![
            format!("mkdir -p -m 700 {backup}"),
            format!("cp -an --parents {} {backup}/", words(["/etc/kubernetes"].into_iter().chain(others.iter().map(String::as_str)))),
        ],
        Action::BackUpEtcd { data_dir, .. } => vec![format!("cp -a {} {backup}/etcd", word(data_dir))],
        Action::Stop(containers) => vec![
            "systemctl stop kubelet".into(),
            format!("names='^({})$'", containers.join("|")),
            "ctr -n k8s.io containers ls -q \\\n  \
             \"labels.\\\"io.kubernetes.pod.namespace\\\"==kube-system,labels.\\\"io.kubernetes.container.name\\\"~=\\\"$names\\\"\" |\n  \
             xargs -rn1 ctr -n k8s.io tasks kill -s KILL 2>/dev/null || true"
                .into(),
            "# without ctr: crictl ps -q --name \"$names\" | xargs -r crictl stop".into(),
        ],
        Action::SetAsideManifestCopies(paths) => paths.iter().map(|path| format!("mv {} {backup}/", word(path))).collect(),
        Action::PinNodeName(name) => {
            let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c), "_");
            let script = format!("s/ ?--hostname-override=[^ \"]*//; s/^KUBELET_KUBEADM_ARGS=\"/&--hostname-override={name} /");
            vec![format!("sed -i -E {} /var/lib/kubelet/kubeadm-flags.env", word(&script))]
        }
        Action::Reissue(reissue) => sign_again(reissue, backup),
        Action::OfferDatabase { data_dir } => {
            let database = word(&format!("{data_dir}/member/snap/db"));
            vec![
                format!("revision=$(etcdutl snapshot status {database} -w fields | sed -n 's/^\"Revision\" : //p')"),
                format!("mkdir -p -m 700 {HANDOFF} && cp {database} \"{HANDOFF}/$revision.db\""),
            ]
        }
        Action::RestoreDatabase { data_dir, member, urls, cluster } => {
            let data = word(data_dir);
            vec![
                format!(
                    "etcdutl snapshot restore \"$(ls -v {HANDOFF}/*.db | tail -n 1)\" --skip-hash-check \\\n  \
                     --bump-revision 1000000000 --mark-compacted --data-dir {data}/restored \\\n  \
                     --name {} --initial-advertise-peer-urls {} \\\n  \
                     --initial-cluster-token {} --initial-cluster {}",
                    word(member),
                    word(urls),
                    backup.rsplit('/').next().unwrap_or(backup),
                    word(&cluster.join(",")),
                ),
                format!("mv -T {data}/member {data}/member.before && mv {data}/restored/member {data}/"),
            ]
        }
        Action::RestartReaders(paths) => {
            paths.iter().map(|path| format!("# restart the pod or service that reads {}", one_line(path))).collect()
        }
        Action::Start => vec!["systemctl daemon-reload && systemctl start kubelet".into()],
        Action::UpdateMember { node, member, urls, through } => {
            let endpoints = if through.is_empty() { "https://127.0.0.1:2379".into() } else { through.join(",") };
            vec![
                format!(
                    "etcd() {{ {KUBECTL} -n kube-system exec {} -- \\\n  {ETCDCTL} \\\n  --endpoints {} \"$@\"; }}",
                    word(&format!("etcd-{node}")),
                    word(&endpoints),
                ),
                "until etcd member list; do sleep 2; done".into(),
                format!("id=$(etcd member list | grep -F {} | cut -d, -f1)", word(&format!(", {member}, "))),
                format!("etcd member update \"$id\" --peer-urls {}", word(urls)),
            ]
        }
        Action::WaitForApi => vec![format!("until {KUBECTL} get --raw /readyz; do sleep 2; done")],
        Action::ClearHandoff => vec![format!("rm -r {HANDOFF}  # on every control plane: it holds every Secret")],
        Action::RewriteConfigMap { namespace, name, moves } => vec![format!(
            "{KUBECTL} -n {namespace} get configmap {name} -o yaml |\n  sed -E {} | {KUBECTL} replace -f -",
            word(&substitutions(moves, &BTreeSet::new(), ""))
        )],
        Action::RestartKubeProxy => vec![format!("{KUBECTL} -n kube-system delete pods -l k8s-app=kube-proxy --wait=false")],
        Action::WaitForKubelet(node) => vec![format!(
            "kubectl --kubeconfig /etc/kubernetes/kubelet.conf -n kube-node-lease get lease {} \\\n  \
             -o jsonpath='{{.spec.renewTime}}'  # should be seconds ago",
            word(node)
        )],
        Action::Manual(command) => vec![command.clone()],
        Action::RequireAdmin
        | Action::RequireEtcd
        | Action::Rewrite(_)
        | Action::RewriteUserKubeconfigs(_)
        | Action::SetInitialCluster(_)
        | Action::WaitForEtcd
        | Action::WaitForMirrorPods => Vec::new(),
    }
}

fn sed_in_place(edit: &Edit) -> String {
    let guard = edit
        .only_with
        .as_ref()
        .map(|name| format!(r"/(^|\s){}(\s|\.|$)/", literal(name)))
        .unwrap_or_default();
    format!(
        "sed -i -E --follow-symlinks {}",
        word(&substitutions(&edit.moves, &edit.spellings, &guard))
    )
}

/// A sed script. No new address is an old one, so the order of its commands does not matter.
fn substitutions(moves: &Moves, spellings: &BTreeSet<(String, IpAddr)>, guard: &str) -> String {
    let usual = moves.iter().map(|(old, new)| (old.to_string(), new));
    let unusual = spellings
        .iter()
        .filter_map(|(text, old)| Some((text.clone(), moves.get(*old)?)));
    let substitute = |(old, new): (String, IpAddr)| match new {
        IpAddr::V4(_) => format!(r"{guard}s/\b{}\b/{new}/g", literal(&old)),
        IpAddr::V6(_) => format!(
            r"{guard}s/(^|[^0-9a-f:]){}($|[^0-9a-f:])/\1{new}\2/gI",
            literal(&old)
        ),
    };
    usual
        .chain(unusual)
        .map(substitute)
        .collect::<Vec<_>>()
        .join("; ")
}

/// A regular expression for this text. Anything that sed could take for syntax matches any character instead.
fn literal(text: &str) -> String {
    let escape = |c: char| match c {
        '.' => r"\.".to_owned(),
        c if c.is_ascii_alphanumeric() || "-_:".contains(c) => c.to_string(),
        _ => ".".to_owned(),
    };
    text.chars().map(escape).collect()
}

fn sign_again(reissue: &Reissue, backup: &str) -> Vec<String> {
    let Signing {
        certificate,
        key,
        authority,
    } = &reissue.signing;
    let [certificate, key, authority_key, authority] = [
        certificate,
        key,
        &reissue.signing.authority_key(),
        authority,
    ]
    .map(|path| word(path));
    let is_replaceable =
        reissue.missing && reissue.kind == CertificateKind::ApiServer && !reissue.external_ca;
    if let Some(address) = reissue.hosts.first().filter(|_| is_replaceable) {
        return vec![
            format!("rm -f {key}"),
            format!(
                "kubeadm init phase certs apiserver --kubernetes-version \"$(kubeadm version -o short)\" \\\n  \
                 --apiserver-advertise-address {} --apiserver-cert-extra-sans {} \\\n  \
                 --service-cidr \"$(sed -n 's/.*--service-cluster-ip-range=//p' /etc/kubernetes/manifests/kube-apiserver.yaml)\"",
                word(address),
                word(&reissue.hosts.join(",")),
            ),
        ];
    }
    if reissue.sans.is_empty() {
        return vec![
            format!(
                "# {certificate} is missing or was not read. Write a kubeadm CONFIG with its extra SANs and"
            ),
            format!("# {}, then:", one_line(&reissue.hosts.join(", "))),
            format!(
                "# rm -f {certificate} {key} && kubeadm init phase certs {} --config CONFIG",
                reissue.kind.name()
            ),
        ];
    }
    if reissue.hosts.iter().all(|host| reissue.sans.contains(host)) {
        return Vec::new();
    }
    let typed = |host: &String, moves: &Moves| match host.parse() {
        Ok(address) => format!("IP:{}", moves.apply(address)),
        Err(_) => format!("DNS:{host}"),
    };
    let kept = reissue.sans.iter().map(|san| typed(san, &reissue.moves));
    let sans: BTreeSet<_> = kept
        .chain(
            reissue
                .hosts
                .iter()
                .map(|host| typed(host, &Moves::default())),
        )
        .collect();
    let usages = if reissue.kind == CertificateKind::ApiServer {
        "serverAuth"
    } else {
        "serverAuth,clientAuth"
    };
    let work = format!("{backup}/{}", reissue.kind.name());
    let mut lines = vec![
        format!(
            "printf '%s\\n' keyUsage=critical,digitalSignature,keyEncipherment extendedKeyUsage={usages} \\\n  {} \\\n  >{work}.ext",
            word(&format!(
                "subjectAltName={}",
                Vec::from_iter(sans).join(",")
            ))
        ),
        format!("openssl x509 -x509toreq -in {certificate} -signkey {key} \\\n  -out {work}.csr"),
    ];
    lines.push(if reissue.external_ca {
        format!(
            "# have your CA sign {work}.csr with the extensions in {work}.ext,\n# and save the result as {certificate}"
        )
    } else {
        format!(
            "openssl x509 -req -in {work}.csr -extfile {work}.ext \\\n  \
             -CA {authority} -CAkey {authority_key} -days 365 \\\n  \
             -set_serial \"0x$(openssl rand -hex 8)\" -out {certificate}"
        )
    });
    lines
}
