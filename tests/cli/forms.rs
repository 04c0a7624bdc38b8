//! Files as people save them give the same findings, at the right lines.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use base64::Engine;

use crate::sandbox::{ETCD, NEW, OLD, Run, Sandbox, files_in, text};

const SAMPLE: &str = "kubeadm/repaired-with-sed";

fn positions(run: &Run) -> Vec<String> {
    run.findings()
        .iter()
        .map(|f| format!("{} {} {}", f["rule"], f["state"], f["locations"]))
        .collect()
}

#[test]
fn encodings_and_line_ends_change_nothing() {
    let expected = positions(&Sandbox::with(SAMPLE).scan("node"));
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(unit)
            .collect()
    };
    type Form<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let forms: [Form; 5] = [
        &|text| text.replace('\n', "\r\n").into(),
        &|text| format!("\u{feff}{text}").into(),
        &|text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        &|text| utf16(text, u16::to_be_bytes),
        &|text| text.trim_end().into(),
    ];
    for (index, form) in forms.iter().enumerate() {
        let sandbox = Sandbox::with(SAMPLE);
        for file in files_in(&sandbox.path("node")) {
            sandbox.write(&file, form(&std::fs::read_to_string(&file).unwrap()));
        }
        assert_eq!(positions(&sandbox.scan("node")), expected, "form {index}");
    }
}

/// Each spelling holds the stale address once outside comments, where `@` stands.
#[test]
fn every_spelling_of_a_flag_is_found_at_its_address() {
    let pod = |container: &str| {
        format!(
            "kind: Pod\nmetadata: {{name: etcd}}\nspec:\n  containers:\n  - name: etcd\n{container}"
        )
    };
    for manifest in [
        pod("    command: [etcd, --listen-peer-urls=https://@:2380]"),
        pod("    command: [etcd]\n    args:\n    - --listen-peer-urls\n    - 'https://@:2380' # was https://10.1.1.1"),
        pod("    # - --listen-peer-urls=https://10.1.1.1\n    args: [\"--listen-peer-urls=https:\\/\\/@:2380\"]"),
        pod("    command:\n    - etcd\n    - >-\n      --listen-peer-urls=https://127.0.0.1:2380,\n      https://@:2380"),
        pod("    command:\n    - etcd\n    - \"--listen-peer-urls=\\\n      https://@:2380\""),
        pod("    command:\n    - sh\n    - -c\n    - |\n      exec etcd --name é \\\n        --listen-peer-urls 'https://@:2380'"),
        pod("    env: [{name: ETCD_LISTEN_PEER_URLS, value: 'https://@:2380'}]"),
        pod("    command: [etcd, --listen-peer-urls=https://127.0.0.1]\n    command: [etcd, --listen-peer-urls=https://@:2380]"),
        format!("x: &base\n  command: [etcd, '--listen-peer-urls=https://@:2380']\n{}", pod("    <<: *base")),
        format!("x: &flag --listen-peer-urls=https://@:2380\n{}", pod("    command: [etcd, *flag]")),
        r#"{"kind":"Pod","metadata":{"name":"é"},"spec":{"containers":[{"command":["etcd","--listen-peer-urls=https://@:2380"]}]}}"#.into(),
    ] {
        let before = manifest.split('@').next().unwrap();
        let (line, column) = (before.split('\n').count(), before.rsplit('\n').next().unwrap().chars().count() + 1);
        let sandbox = Sandbox::new();
        let run = sandbox.write(ETCD, manifest.replace('@', OLD)).scan(&format!("node --address {NEW}"));
        let found: Vec<_> = run.findings().iter().map(|f| format!("{} {}:{}", text(&f["state"]), f["locations"][0]["line"], f["locations"][0]["column"])).collect();
        assert_eq!(found, [format!("broken {line}:{column}")], "{manifest}");
    }
}

#[test]
fn an_export_reads_the_same_as_a_list_as_documents_and_as_one_line_of_json() {
    let sandbox = Sandbox::with(SAMPLE);
    let (path, expected) = (
        "node/exports/cluster.yaml",
        sandbox.scan("node").substance(),
    );
    let list: serde_json::Value = serde_yaml::from_str(&sandbox.read(path)).unwrap();
    let documents = list["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| format!("---\n{}", serde_yaml::to_string(item).unwrap()));
    for form in [documents.collect(), format!("{list:#}"), list.to_string()] {
        let run = sandbox.write(path, &form).scan("node");
        assert_eq!(run.substance(), expected);
        for finding in run
            .findings()
            .iter()
            .filter(|f| f["locations"][0]["path"] == path && !f["value"].is_null())
        {
            let at = |key: &str| finding["locations"][0][key].as_u64().unwrap() as usize - 1;
            let rest: String = form
                .lines()
                .nth(at("line"))
                .unwrap()
                .chars()
                .skip(at("column"))
                .take(40)
                .collect();
            assert!(rest.starts_with(text(&finding["value"])), "{rest}");
        }
    }
}

#[test]
fn names_compare_in_any_case() {
    let sandbox = Sandbox::with("incidents/s4-before");
    let expected = sandbox.scan("node").substance();
    sandbox
        .write("node/cp1/root/etc/hostname", "CP1\n")
        .replace(
            "node/cp1/root/etc/kubernetes/admin.conf",
            "api.lab.test",
            "API.Lab.Test",
        );
    assert_eq!(sandbox.scan("node").substance(), expected);
}

#[test]
fn a_certificate_may_be_indented_or_der() {
    let sandbox = Sandbox::with(SAMPLE);
    let (path, expected) = (
        "node/root/etc/kubernetes/pki/apiserver.crt",
        sandbox.scan("node").substance(),
    );
    let pem = sandbox.read(path);
    let body: String = pem
        .lines()
        .filter(|line| !line.starts_with("-----"))
        .collect();
    let indented: String = pem.lines().map(|line| format!("    {line}\n")).collect();
    for form in [
        indented.into_bytes(),
        base64::engine::general_purpose::STANDARD
            .decode(body)
            .unwrap(),
    ] {
        assert_eq!(sandbox.write(path, form).scan("node").substance(), expected);
    }
}

#[test]
fn paths_may_hold_spaces_and_bytes_that_are_not_utf8() {
    let sandbox = Sandbox::with(SAMPLE);
    let (name, expected) = (
        OsStr::from_bytes(b"my node \xff"),
        sandbox.scan("node").substance(),
    );
    std::fs::rename(
        sandbox.path("node/exports/cluster.yaml"),
        sandbox
            .path("node/exports")
            .join(OsStr::from_bytes(b"a \xfe.yaml")),
    )
    .unwrap();
    std::fs::rename(sandbox.path("node"), sandbox.path(name)).unwrap();
    assert_eq!(
        Run::of(
            sandbox
                .command()
                .args(["scan", "--format", "json"])
                .arg(name)
        )
        .substance(),
        expected
    );
}

#[test]
fn an_ambiguous_file_has_its_cause_named() {
    for (content, cause, code) in [
        (
            "Name:         kube-proxy\nNamespace:    kube-system\nLabels:       app=kube-proxy\n",
            "kubectl describe",
            2,
        ),
        ("NAME   STATUS   AGE\ncp1    Ready    5d\n", "a table", 2),
        (
            "kind: Pod\n<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> b\n",
            "merge conflict",
            2,
        ),
        ("```yaml\nkind: Pod\n```\n", "code fence", 2),
        ("kind:\u{a0}Pod\nspec: {}\n", "non-breaking space", 2),
        (
            "kind: ConfigMap\nmetadata: {name: kube-proxy}\ndata: {kubeconfig.conf: 'a: ['}\n",
            "the YAML in data",
            2,
        ),
        (
            "{{- if .Values.a }}\nkind: Service\nip: {{ .Values.ip }}\n{{- end }}\n",
            "a template",
            2,
        ),
    ] {
        let run = Sandbox::with("kubeadm/stock")
            .write("node/exports/more.yaml", content)
            .scan("node");
        assert!(
            text(&run.json()["unread"][0]["reason"]).contains(cause),
            "{}",
            run.json()["unread"]
        );
        assert_eq!(run.code, code, "{cause}");
    }
}
