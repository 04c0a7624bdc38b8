//! A scratch folder to run kdoctor in, and what it printed there.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const OLD: &str = "192.168.64.2";
pub(crate) const NEW: &str = "192.168.64.3";
pub(crate) const ETCD: &str = "node/root/etc/kubernetes/manifests/etcd.yaml";

pub(crate) fn testdata() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata")
}

pub(crate) fn kdoctor(folder: &Path) -> assert_cmd::Command {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_kdoctor"));
    command
        .current_dir(folder)
        .env_remove("CLICOLOR_FORCE")
        .env_remove("KDOCTOR_LOG")
        .env_remove("NO_COLOR");
    command
}

pub(crate) struct Run {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Run {
    pub(crate) fn of(command: &mut assert_cmd::Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}", self.stderr))
    }

    pub(crate) fn findings(&self) -> Vec<Value> {
        self.json()["findings"].as_array().unwrap().clone()
    }

    /// `rule:line` of each finding in this state, sorted.
    pub(crate) fn lines(&self, state: &str) -> Vec<String> {
        let describe = |finding: &Value| {
            format!(
                "{}:{}",
                text(&finding["rule"]),
                finding["locations"][0]["line"]
            )
        };
        let mut found: Vec<String> = self
            .findings()
            .iter()
            .filter(|f| f["state"] == state)
            .map(describe)
            .collect();
        found.sort();
        found
    }

    /// The rules that have a finding in this state.
    pub(crate) fn rules(&self, state: &str) -> Vec<String> {
        let mut rules: Vec<String> = self
            .lines(state)
            .iter()
            .map(|line| line.split(':').next().unwrap().into())
            .collect();
        rules.dedup();
        rules
    }

    /// `restart upgrade address_change` of each cluster.
    pub(crate) fn verdicts(&self) -> Vec<String> {
        let describe = |verdict: &Value| {
            ["restart", "upgrade", "address_change"]
                .map(|key| text(&verdict[key]))
                .join(" ")
        };
        self.json()["verdicts"]
            .as_array()
            .unwrap()
            .iter()
            .map(describe)
            .collect()
    }

    /// Every finding without its position, sorted.
    pub(crate) fn substance(&self) -> Vec<String> {
        let describe = |finding: &Value| {
            ["rule", "state", "node", "value"]
                .map(|key| text(&finding[key]))
                .join(" ")
        };
        let mut found: Vec<String> = self.findings().iter().map(describe).collect();
        found.sort();
        found
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With a sample at `node`.
    pub(crate) fn with(sample: &str) -> Self {
        let sandbox = Self::new();
        sandbox.copy(sample, "node");
        sandbox
    }

    pub(crate) fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(path)
    }

    pub(crate) fn copy(&self, sample: &str, to: &str) -> &Self {
        let from = testdata().join(sample);
        for file in files_in(&from) {
            let below = file.strip_prefix(&from).unwrap();
            self.write(
                if from.is_file() {
                    to.into()
                } else {
                    Path::new(to).join(below)
                },
                fs::read(&file).unwrap(),
            );
        }
        self
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(&path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    pub(crate) fn remove(&self, path: &str) -> &Self {
        fs::remove_file(self.path(path))
            .or_else(|_| fs::remove_dir_all(self.path(path)))
            .unwrap();
        self
    }

    pub(crate) fn replace(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(old), "{path} lacks {old}");
        self.write(path, text.replace(old, new))
    }

    pub(crate) fn command(&self) -> assert_cmd::Command {
        kdoctor(self.0.path())
    }

    /// The arguments are split at spaces.
    pub(crate) fn run(&self, arguments: &str) -> Run {
        Run::of(self.command().args(arguments.split_whitespace()))
    }

    pub(crate) fn scan(&self, arguments: &str) -> Run {
        self.run(&format!("scan --format json {arguments}"))
    }

    /// Everything that a scan can print, in every format and in its log.
    pub(crate) fn every_report(&self, arguments: &str) -> String {
        let formats = [
            "--verbose",
            "",
            "--format json",
            "--format sarif",
            "--format gitlab",
            "--format markdown --verbose",
            "--format prometheus",
        ];
        let reports = formats
            .map(|format| self.run(&format!("scan {arguments} {format}")))
            .map(|run| run.stdout + &run.stderr);
        let mut logged = self.command();
        logged
            .env("KDOCTOR_LOG", "debug")
            .arg("scan")
            .args(arguments.split_whitespace());
        reports.concat() + &Run::of(&mut logged).stderr
    }
}

/// The control plane of `sample` in `fleet/`, with workers that all dial [`OLD`].
pub(crate) fn fleet(sample: &str, workers: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(sample, "fleet/cp1");
    let ca = sandbox.read("fleet/cp1/root/etc/kubernetes/pki/ca.crt");
    for number in 1..=workers {
        let folder = format!("fleet/w{number:02}");
        let kubeconfig = format!("clusters:\n- cluster:\n    server: https://{OLD}:6443\n");
        sandbox
            .write(format!("{folder}/ip-addr.json"), format!(
                r#"[{{"ifname": "eth0", "addr_info": [{{"local": "192.168.64.{}", "prefixlen": 24}}]}}]"#, 100 + number))
            .write(format!("{folder}/root/etc/hostname"), format!("w{number:02}"))
            .write(format!("{folder}/root/etc/kubernetes/pki/ca.crt"), &ca)
            .write(format!("{folder}/root/etc/kubernetes/kubelet.conf"), kubeconfig);
    }
    sandbox
}

pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap);
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
        .collect()
}

/// A certificate and its key, in PEM.
pub(crate) fn certificate(common_name: &str, names: &[impl ToString]) -> (String, String) {
    let key = rcgen::KeyPair::generate().unwrap();
    let mut parameters =
        rcgen::CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>())
            .unwrap();
    parameters
        .distinguished_name
        .push(rcgen::DnType::CommonName, common_name);
    (
        parameters.self_signed(&key).unwrap().pem(),
        key.serialize_pem(),
    )
}
