//! The benchmark's repository: the sample in `testdata/`, and many applications beside it.

use std::fs;
use std::path::Path;

use crate::Result;
use crate::inputs::copy;

/// As in public cluster repositories, an application is a folder of five small files, and few of them hold an address.
pub(crate) fn write(folder: &Path, files: usize) -> Result<()> {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/repository");
    copy(&sample, folder, &|_, text| Ok(text))?;
    let variables: String = (0..30)
        .map(|number| format!("        OPTION_{number}: value-{number}\n"))
        .collect();
    for number in 0..files / 5 {
        let head = |kind: &str| {
            format!("apiVersion: example.test/v1\nkind: {kind}\nmetadata:\n  name: app{number}\n")
        };
        let storage = match number % 4 {
            0 => "    persistence:\n      data:\n        server: 192.168.40.40\n",
            _ => "",
        };
        let contents = [
            (
                "release.yaml",
                format!(
                    "{}spec:\n  values:\n    web:\n      env:\n{variables}{storage}",
                    head("HelmRelease")
                ),
            ),
            (
                "kustomization.yaml",
                format!(
                    "{}resources:\n  - release.yaml\n  - route.yaml\n",
                    head("Kustomization")
                ),
            ),
            (
                "route.yaml",
                format!(
                    "{}spec:\n  hostnames:\n    - app{number}.${{DOMAIN}}\n",
                    head("HTTPRoute")
                ),
            ),
            (
                "check.sh",
                format!("#!/bin/sh\nkubectl rollout status deployment/app{number}\n"),
            ),
            (
                "README.md",
                format!("# app{number}\n\n{}", "It serves one purpose. ".repeat(40)),
            ),
        ];
        let application = folder.join(format!("apps/app{number}"));
        fs::create_dir_all(&application)?;
        for (name, text) in contents {
            fs::write(application.join(name), text)?;
        }
    }
    Ok(())
}

/// So many clusters, and as many volumes in a folder that all of them share.
pub(crate) fn clusters_and_shared_files(folder: &Path, count: usize) -> Result<()> {
    fs::create_dir_all(folder.join("base"))?;
    for number in 0..count {
        let host = format!("{}.{}", number / 250, number % 250 + 1);
        let site = folder.join(format!("inventory/site{number}"));
        fs::create_dir_all(&site)?;
        fs::write(
            site.join("hosts.ini"),
            format!("[masters]\ncp ansible_host=10.10.{host}\n"),
        )?;
        let head = "apiVersion: v1\nkind: PersistentVolume";
        fs::write(
            folder.join(format!("base/pv{number}.yaml")),
            format!(
                "{head}\nmetadata:\n  name: pv{number}\nspec:\n  nfs:\n    server: 10.50.{host}\n"
            ),
        )?;
    }
    Ok(())
}
