//! For every sample: its bundle gives the findings of its node, and no output holds a value that a scan does not need.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::sandbox::{Run, Sandbox, files_in, testdata};

const MARKER: &str = "HUSH";

/// Nothing about these values looks secret, so only a bundle that keeps what it needs is rid of them.
fn with_markers(path: &Path, text: &str) -> String {
    let name = path.file_name().unwrap().to_string_lossy();
    if name.ends_with(".json") {
        return text.replacen('{', "{\"note\": \"HUSH\", ", 1);
    }
    let mut marked = String::new();
    for line in text.lines() {
        let indent = &line[..line.len() - line.trim_start().len()];
        let content = line.trim_start();
        if content.starts_with("- --") {
            marked += &format!("{indent}- --extra=HUSH\n{indent}- -pHUSH\n");
        } else if content.starts_with("image: ") && !name.contains("conf") {
            marked += &format!("{indent}workingDir: https://HUSH@hooks.test/HUSH?a=HUSH\n");
        } else if content.starts_with("ExecStart=") {
            marked += "Environment=\"NOTE=HUSH\"\nExecStartPre=/bin/echo HUSH\n";
        } else if content.starts_with("bind ") || content.starts_with("virtual_router_id ") {
            marked += &format!("{indent}description HUSH\n");
        }
        marked += line;
        // The lines with an address are those that reports and diffs show.
        if content.starts_with("- --") || content.starts_with("server") || name == "hosts" {
            marked += " # HUSH";
        }
        marked.push('\n');
    }
    if name.ends_with(".env") {
        marked += "NOTE='HUSH HUSH'\n";
    } else if text.starts_with("apiVersion:") {
        marked += "note: |\n  HUSH\n  a HUSH: b\nlist: [HUSH, \"\\u0048USH HUSH\"]\n";
    }
    marked + "# HUSH\n"
}

fn findings(run: &Run) -> Vec<String> {
    let mut found = Vec::new();
    for finding in run.findings() {
        let place = &finding["locations"][0];
        let parts = [
            &finding["rule"],
            &finding["state"],
            &finding["fingerprint"],
            &place["line"],
            &place["column"],
        ];
        found.push(parts.map(ToString::to_string).join(" "));
    }
    found.sort();
    found
}

fn marked(sample: &str) -> Sandbox {
    let sandbox = Sandbox::with(sample);
    for file in files_in(&sandbox.path("node/root")) {
        if let Ok(text) = std::fs::read_to_string(&file)
            && !text.contains('\0')
        {
            sandbox.write(&file, with_markers(&file, &text));
        }
    }
    sandbox
}

fn check_bundle(sample: &str) {
    let sandbox = marked(sample);
    sandbox.run("collect bundle --root node/root");
    for file in files_in(&sandbox.path("bundle")) {
        let text = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
        let leak = text.lines().find(|line| line.contains(MARKER));
        assert_eq!(leak, None, "{sample}: {}", file.display());
    }

    // To `collect` the sample is a whole root. What the kernel says is the test machine's, and is left out on both sides.
    let info: serde_json::Value =
        serde_json::from_str(&sandbox.read("bundle/bundle.json")).unwrap();
    let account =
        json!({"listed": info["listed"], "withheld": info["withheld"], "unread": info["unread"]});
    let node = sandbox
        .write("node/bundle.json", r#"{"listed": ["/"]}"#)
        .scan("node");
    sandbox
        .remove("node/root")
        .write("node/bundle.json", account.to_string());
    std::fs::rename(sandbox.path("bundle/root"), sandbox.path("node/root")).unwrap();
    let bundle = sandbox.scan("node");
    assert_eq!(findings(&bundle), findings(&node), "{sample}");
    assert_eq!(bundle.verdicts(), node.verdicts(), "{sample}");
}

fn check_outputs(sample: &str) {
    let sandbox = marked(sample);
    let mut outputs = sandbox.every_report("node");
    for command in [
        "plan node",
        "plan node --prevent",
        "plan node --move 192.168.64.0/24=10.99.0.0/24",
        "explain x509 node",
        "scan node --write-baseline /dev/stdout",
    ] {
        let run = sandbox.run(command);
        outputs += &(run.stdout + &run.stderr);
    }
    assert_eq!(
        outputs.lines().find(|line| line.contains(MARKER)),
        None,
        "{sample}"
    );
}

fn samples() -> Vec<String> {
    let folders = walkdir::WalkDir::new(testdata()).max_depth(3);
    let folders = folders
        .into_iter()
        .map(|folder| folder.unwrap().into_path());
    let samples: Vec<String> = folders
        .filter(|folder| folder.join("root/etc").is_dir() && !folder.ends_with("root"))
        .map(|folder| {
            folder
                .strip_prefix(testdata())
                .unwrap()
                .to_string_lossy()
                .into()
        })
        .collect();
    assert!(samples.len() > 40, "{samples:?}");
    samples
}

#[test]
fn every_samples_bundle_gives_its_findings_and_holds_no_marker() {
    samples().iter().for_each(|sample| check_bundle(sample));
}

#[test]
fn no_report_plan_or_baseline_of_any_sample_holds_a_marker() {
    samples().iter().for_each(|sample| check_outputs(sample));
}

#[test]
fn a_file_that_does_not_parse_is_withheld_and_still_unread() {
    let sandbox = Sandbox::with("kubeadm/stock");
    let path = "root/etc/kubernetes/manifests/app.yaml";
    sandbox.write(
        format!("node/{path}"),
        "kind: Pod\nvalue: HUSH\n\timage: a\n",
    );
    assert_eq!(sandbox.run("collect bundle --root node/root").code, 2);
    assert!(!sandbox.path("bundle").join(path).exists());
    assert!(sandbox.scan("bundle").stderr.contains("app.yaml"));
}

#[test]
fn a_urls_path_and_query_stay_out_of_reports() {
    let sandbox = Sandbox::new();
    let hook = "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\nwebhooks:\n\
                - clientConfig:\n    url: https://10.9.9.9:8443/hooks/HUSH\n";
    let reports = sandbox.write("hook.yaml", hook).every_report("hook.yaml");
    assert!(reports.contains("10.9.9.9:8443") && !reports.contains(MARKER));
}

#[test]
fn a_config_map_from_etcd_keeps_only_what_is_needed() {
    let sandbox = Sandbox::with("incidents/s1-api-down");
    let path = "node/root/var/lib/etcd/member/snap/db";
    let mut data = fs::read(sandbox.path(path)).unwrap();
    // Each marker is as long as what it replaces, so the database stays sound.
    for (old, new) in [
        ("lameduck 5s", "tsig k HUSH"),
        (
            "encryptionAlgorithm: RSA-2048",
            "x: {name: a-key, value: HUSH}",
        ),
    ] {
        let starts = Vec::from_iter(memchr::memmem::find_iter(&data, old));
        assert!(!starts.is_empty());
        for start in starts {
            data[start..start + old.len()].copy_from_slice(new.as_bytes());
        }
    }
    sandbox.write(path, data);
    sandbox.run("collect --root node/root --address 192.168.64.3/24 --hostname cp1 out");
    let kept = sandbox.read("out/root/var/lib/etcd/member/snap/db.kdoctor.json");
    assert!(
        kept.contains("serviceSubnet: 10.96.0.0/12") && !kept.contains("HUSH"),
        "{kept}"
    );
}

#[test]
fn the_line_after_an_unquoted_token_stays() {
    let sandbox = Sandbox::with("kubeadm/stock");
    let flags = "KUBELET_EXTRA_ARGS=--node-ip=192.168.64.2\n";
    sandbox.write(
        "node/root/etc/default/kubelet",
        format!("TOKEN=HUSH\n{flags}"),
    );
    sandbox.run("collect --root node/root --address 192.168.64.2/24 --hostname cp1 out");
    assert_eq!(
        sandbox.read("out/root/etc/default/kubelet"),
        format!("TOKEN=xxxx\n{flags}")
    );
}
