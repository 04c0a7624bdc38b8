//! The forms in which people bring objects and nodes: lists, dumps, compressed files and archives.

use std::io::Write;

use serde_json::{Value, json};

use crate::sandbox::{NEW, Sandbox, files_in, text};

const MOVE: &str = "--move 10.9.9.9=10.9.9.8";
const LOG: &str = "==== START logs for container a of pod b/c ====\n{ dialled 10.7.7.7\
                   ==== END logs for container a of pod b/c ====\n";

fn bare_volume() -> Value {
    json!({"metadata": {"name": "pv"}, "spec": {"nfs": {"server": "10.9.9.9"}}})
}

fn volume() -> Value {
    let mut volume = bare_volume();
    volume["apiVersion"] = "v1".into();
    volume["kind"] = "PersistentVolume".into();
    volume
}

fn yaml(value: &Value) -> String {
    serde_yaml::to_string(value).unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn xz(bytes: &[u8]) -> Vec<u8> {
    let options = lzma_rust2::XzOptions::with_preset(0);
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), options).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// In two frames, as a parallel compressor writes it.
fn zstandard(bytes: &[u8]) -> Vec<u8> {
    let (first, second) = bytes.split_at(bytes.len() / 2);
    let level = ruzstd::encoding::CompressionLevel::Uncompressed;
    [first, second]
        .map(|part| ruzstd::encoding::compress_to_vec(part, level))
        .concat()
}

fn tar(sandbox: &Sandbox, folder: &str) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    builder
        .append_dir_all(folder, sandbox.path(folder))
        .unwrap();
    builder.into_inner().unwrap()
}

fn zip(sandbox: &Sandbox, folder: &str) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for file in files_in(&sandbox.path(folder)) {
        let name = file.strip_prefix(sandbox.path("")).unwrap().display();
        writer
            .start_file(name.to_string(), zip::write::SimpleFileOptions::default())
            .unwrap();
        writer.write_all(&std::fs::read(&file).unwrap()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn an_object_is_found_in_each_form_and_no_log_is_searched() {
    let typed =
        json!({"apiVersion": "v1", "kind": "PersistentVolumeList", "items": [bare_volume()]});
    let empty = json!({"apiVersion": "v1", "kind": "NodeList", "items": []});
    let forms: [(&str, Vec<u8>); 12] = [
        ("typed.json", typed.to_string().into()),
        ("typed.yaml", yaml(&typed).into()),
        ("array.out", json!([volume()]).to_string().into()),
        ("array.yaml", yaml(&json!([volume()])).into()),
        ("lists.json", json!([empty, typed]).to_string().into()),
        ("lines.jsonl", format!("{empty}\n{}\n", volume()).into()),
        (
            "dump.txt",
            format!("{empty:#}\n{LOG}{LOG}{typed:#}\n{LOG}").into(),
        ),
        (
            "dump.yaml",
            format!("{}{LOG}---\n{}", yaml(&empty), yaml(&typed)).into(),
        ),
        ("appended.yaml", (yaml(&typed) + &yaml(&empty)).into()),
        ("pv.yaml.gz", gzip(yaml(&volume()).as_bytes())),
        ("pv.xz", xz(yaml(&volume()).as_bytes())),
        ("pv.json.zst", zstandard(typed.to_string().as_bytes())),
    ];
    for (name, content) in forms {
        let run = Sandbox::new()
            .write(name, content)
            .scan(&format!("{name} {MOVE}"));
        assert_eq!(run.code, 1, "{name}: {}", run.stderr);
        let findings = run.findings();
        assert_eq!(findings.len(), 1, "{name}");
        assert_eq!(
            findings[0]["locations"][0]["object"], "PersistentVolume pv",
            "{name}"
        );
    }
}

#[test]
fn a_large_typed_list_or_array_is_read_whole() {
    let named = |mut item: Value, number: usize| {
        item["metadata"]["name"] = format!("pv{number}").into();
        item
    };
    let bare: Vec<Value> = (0..400)
        .map(|number| named(bare_volume(), number))
        .collect();
    let whole: Vec<Value> = (0..400).map(|number| named(volume(), number)).collect();
    let typed = json!({"apiVersion": "v1", "kind": "PersistentVolumeList", "items": bare});
    for content in [typed.to_string(), yaml(&typed), json!(whole).to_string()] {
        let run = Sandbox::new()
            .write("all", content)
            .scan(&format!("all {MOVE}"));
        assert_eq!(run.lines("broken").len(), 400);
    }
}

#[test]
fn every_archive_gives_its_folders_findings_and_none_passes_cut_short() {
    let sandbox = Sandbox::with("kubeadm/repaired-with-sed");
    let expected = sandbox.scan("node").substance();
    let export = sandbox.read("node/exports/cluster.yaml");
    sandbox
        .remove("node/exports/cluster.yaml")
        .write("node/exports/cluster.yaml.gz", gzip(export.as_bytes()));
    let plain = tar(&sandbox, "node");
    for (name, bytes) in [
        ("a.zip", zip(&sandbox, "node")),
        ("a.tar.xz", xz(&plain)),
        ("a.tar.zst", zstandard(&plain)),
        ("unnamed", gzip(&plain)),
        ("a.tar", plain),
    ] {
        assert_eq!(
            sandbox.write(name, &bytes).scan(name).substance(),
            expected,
            "{name}"
        );
        let cut = bytes.len().saturating_sub(1024);
        assert_eq!(
            sandbox.write(name, &bytes[..cut]).scan(name).code,
            2,
            "{name}"
        );
    }
}

#[test]
fn a_support_bundles_packed_metrics_are_no_unread_input() {
    let sandbox = Sandbox::new();
    sandbox.write("metrics/load.rrd", "RRD");
    sandbox.write(
        "support/collectd/rrd/w1/archive.tar",
        tar(&sandbox, "metrics"),
    );
    sandbox.write("support/cluster-resources/pvs.json", volume().to_string());
    let run = sandbox
        .write("support.tar", tar(&sandbox, "support"))
        .scan("support.tar");
    assert_eq!((run.code, run.findings().len()), (0, 1), "{}", run.stdout);
}

fn ip_address() -> String {
    format!(
        "1: lo: <LOOPBACK,UP> mtu 65536\n    inet 127.0.0.1/8 scope host lo\n\
         2: eth0: <BROADCAST,UP> mtu 1500\n    inet {NEW}/24 scope global eth0\n"
    )
}

#[test]
fn ip_address_counts_as_text_beside_a_node_or_named_with_it() {
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    let expected = sandbox.scan("node").lines("broken");
    sandbox.remove("node/ip-addr.json");
    for (file, paths) in [
        ("node/ip-addr.txt", "node"),
        ("node/net.txt", "node"),
        ("ip", "node ip"),
    ] {
        let run = sandbox.write(file, ip_address()).scan(paths);
        assert_eq!(run.lines("broken"), expected, "{file}");
        sandbox.remove(file);
    }
}

#[test]
fn a_sosreport_is_a_node_with_its_addresses_and_objects() {
    const TOP: &str = "sosreport-cp1-2025-01-01-abcdefg";
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    let expected = sandbox.scan("node").substance();
    sandbox
        .copy("kubeadm/stock-moved/root", TOP)
        .write(
            format!("{TOP}/sos_commands/networking/ip_-d_address"),
            ip_address(),
        )
        .write(
            format!("{TOP}/sos_commands/kubernetes/kubectl_get_-o_json_pv"),
            volume().to_string(),
        )
        .write(
            format!("{TOP}/var/log/old.tar"),
            "an archive within an archive",
        );
    let run = sandbox
        .write("sos.tar.xz", xz(&tar(&sandbox, TOP)))
        .scan("sos.tar.xz");
    assert_eq!(run.code, 1, "{}", run.stderr);
    let found = run.substance();
    assert!(found.iter().any(|finding| finding.contains("10.9.9.9")));
    let listens = |finding: &&String| finding.starts_with("etcd-listen-address broken");
    assert_eq!(
        found.iter().find(listens).unwrap(),
        expected.iter().find(listens).unwrap()
    );
}

#[test]
fn redacted_addresses_are_called_that() {
    for address in ["'***HIDDEN***'", "***HIDDEN***", "x-ipv4-0000000001-x"] {
        let node = format!(
            "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\nstatus:\n  addresses:\n  - type: InternalIP\n    address: {address}\n"
        );
        let report = Sandbox::new()
            .write("dump/nodes.yaml", node)
            .scan("dump")
            .json();
        assert!(
            text(&report["unread"][0]["reason"]).contains("redacted"),
            "{address}"
        );
    }
}
