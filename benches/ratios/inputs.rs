//! The benchmark's inputs, made from the samples in `testdata/`.

use std::fs;
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use rcgen::{CertificateParams, DnType, KeyPair};

use crate::Result;

pub(crate) fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("testdata/kubeadm")
        .join(name)
}

pub(crate) fn copy(
    from: &Path,
    to: &Path,
    edit: &dyn Fn(&Path, String) -> Result<String>,
) -> Result<()> {
    for entry in walkdir::WalkDir::new(from) {
        let entry = entry?;
        let path = entry.path().strip_prefix(from)?;
        if entry.file_type().is_dir() {
            fs::create_dir_all(to.join(path))?;
        } else {
            fs::write(
                to.join(path),
                edit(path, fs::read_to_string(entry.path())?)?,
            )?;
        }
    }
    Ok(())
}

fn address(number: usize) -> String {
    format!(
        "172.{}.{}.{}",
        16 + number / 62_500,
        number / 250 % 250,
        1 + number % 250
    )
}

/// One control plane, and workers that each have their own name, address, `--node-ip` and client certificate.
pub(crate) fn workers(folder: &Path, nodes: usize) -> Result<()> {
    copy(
        &sample("stock-repaired"),
        &folder.join("cp1"),
        &|_, text| Ok(text),
    )?;
    let key = KeyPair::generate()?;
    for number in 1..nodes {
        let name = format!("w{number}");
        copy(&sample("worker"), &folder.join(&name), &|path, text| {
            Ok(match path.file_name().and_then(|name| name.to_str()) {
                Some("hostname") => format!("{name}\n"),
                Some("kubeadm-flags.env") => {
                    format!("KUBELET_KUBEADM_ARGS=\"--node-ip={}\"\n", address(number))
                }
                Some("kubelet-client-current.pem") => {
                    let mut certificate = CertificateParams::default();
                    certificate
                        .distinguished_name
                        .push(DnType::CommonName, format!("system:node:{name}"));
                    certificate.self_signed(&key)?.pem()
                }
                _ => text.replace("192.168.64.20", &address(number)),
            })
        })?;
    }
    Ok(())
}

/// [`workers`] that have all moved: each has another address than its `--node-ip`.
pub(crate) fn moved_workers(folder: &Path, nodes: usize) -> Result<()> {
    workers(folder, nodes)?;
    for number in 1..nodes {
        let file = folder.join(format!("w{number}/ip-addr.json"));
        let moved = fs::read_to_string(&file)?.replace(&address(number), &address(number + 62_500));
        fs::write(file, moved)?;
    }
    Ok(())
}

/// Files that each give a finding, and a configuration with one ignore for each.
pub(crate) fn ignored_findings(folder: &Path, count: usize) -> Result<()> {
    fs::create_dir_all(folder.join("volumes"))?;
    let mut config = String::new();
    for number in 0..count {
        let path = format!("volumes/pv{number}.yaml");
        let spec = format!("spec:\n  nfs:\n    server: {}\n", address(number));
        let volume = format!(
            "apiVersion: v1\nkind: PersistentVolume\nmetadata:\n  name: pv{number}\n{spec}"
        );
        fs::write(folder.join(&path), volume)?;
        config += &format!("[[ignore]]\npath = \"{path}\"\nreason = \"known\"\n");
    }
    Ok(fs::write(folder.join("kdoctor.toml"), config)?)
}

/// Control planes with their exports, which is the heaviest kind of bundle.
pub(crate) fn control_planes(folder: &Path, nodes: usize) -> Result<()> {
    (0..nodes).try_for_each(|number| {
        copy(
            &sample("stock"),
            &folder.join(format!("cp{number}")),
            &|_, text| Ok(text),
        )
    })
}

/// The sample's export, with its pods, workloads, Services and Node repeated under new names up to the size.
pub(crate) fn export(file: &Path, bytes: usize) -> Result<()> {
    let text = fs::read_to_string(sample("stock").join("exports/cluster.yaml"))?;
    let (head, rest) = text.split_once("items:\n").ok_or("the sample is no List")?;
    let (items, tail) = rest
        .rsplit_once("kind: List\n")
        .ok_or("the sample is no List")?;
    let mut repeated = String::new();
    for item in format!("\n{items}").split("\n- apiVersion:").skip(1) {
        if !item.contains("\n  kind: ConfigMap") && !item.contains("kubernetes.io/config.mirror") {
            repeated += &format!("- apiVersion:{}\n", item.trim_end());
        }
    }
    let mut out = BufWriter::new(fs::File::create(file)?);
    write!(out, "{head}items:\n{items}")?;
    for number in 0..bytes / repeated.len() {
        let copy = repeated
            .replace("\n    name: ", &format!("\n    name: app{number}-"))
            .replace("\n    uid: ", &format!("\n    uid: {number}-"))
            .replace("kube-system", &format!("team{number}"))
            .replace("192.168.64.2", &address(number));
        out.write_all(copy.as_bytes())?;
    }
    Ok(write!(out, "kind: List\n{tail}")?)
}

/// The costliest kind of export: small pods that each hold an address, and so must be kept and reported.
pub(crate) fn dense_export(file: &Path, bytes: usize) -> Result<()> {
    let variables: String = (0..12)
        .map(|number| format!("      - name: OPTION_{number}\n        value: value-{number}\n"))
        .collect();
    let pod = |number: usize| {
        format!(
            "- apiVersion: v1\n  kind: Pod\n  metadata:\n    name: web-{number}\n    namespace: shop\n    uid: u{number}\n  \
             spec:\n    containers:\n    - image: nginx\n      name: web\n      env:\n{variables}      - name: DB\n        \
             value: {}\n",
            address(number)
        )
    };
    let pods: String = (0..bytes / pod(0).len()).map(pod).collect();
    Ok(fs::write(
        file,
        format!("apiVersion: v1\nitems:\n{pods}kind: List\n"),
    )?)
}

/// ConfigMaps that each give a finding.
pub(crate) fn findings(file: &Path, count: usize) -> Result<()> {
    let mut out = BufWriter::new(fs::File::create(file)?);
    for number in 0..count {
        let data = format!("data:\n  url: https://{}/\n", address(number));
        write!(
            out,
            "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app{number}\n{data}"
        )?;
    }
    Ok(())
}

/// A moved node on which one file has the old address in so many lines.
pub(crate) fn lines_of_one_address(folder: &Path, lines: usize) -> Result<()> {
    copy(&sample("stock-moved"), folder, &|path, mut text| {
        if path.ends_with("etc/hosts") {
            text.extend(
                (0..lines).map(|number| format!("192.168.64.2 name{number}.example.test\n")),
            );
        }
        Ok(text)
    })
}

/// An export as `jq -c` writes it, with so many servers on its one line.
pub(crate) fn addresses_on_one_line(file: &Path, count: usize) -> Result<()> {
    let volume = |number| {
        serde_json::json!({
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": format!("pv{number}"), "uid": format!("u{number}")},
            "spec": {"nfs": {"server": address(number)}},
        })
    };
    let items: Vec<_> = (0..count).map(volume).collect();
    let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": items});
    Ok(fs::write(file, list.to_string())?)
}

/// Five archives that each hold so many bytes of a program.
pub(crate) fn archives(folder: &Path, bytes: usize) -> Result<()> {
    copy(&sample("stock"), &folder.join("cp1"), &|_, text| Ok(text))?;
    let first = folder.join("tool0.tgz");
    let mut archive = tar::Builder::new(GzEncoder::new(
        fs::File::create(&first)?,
        Compression::fast(),
    ));
    let mut header = tar::Header::new_gnu();
    header.set_size(bytes as u64);
    archive.append_data(&mut header, "tool", std::io::repeat(0).take(bytes as u64))?;
    archive.into_inner()?.finish()?;
    for number in 1..5 {
        fs::copy(&first, folder.join(format!("tool{number}.tgz")))?;
    }
    Ok(())
}
