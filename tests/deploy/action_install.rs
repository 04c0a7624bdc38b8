//! How the action gets its binary, from a release that is served on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::action::run_in;
use crate::{KDOCTOR, bash, exits, project, repository};

const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const RELEASED: &str = "1111111111111111111111111111111111111111";
const LATER: &str = "2222222222222222222222222222222222222222";

struct Release {
    site: TempDir,
    url: String,
}

impl Release {
    /// The archive holds a script that runs the built binary, which is far quicker to pack than the binary.
    fn published() -> Self {
        let site = TempDir::new().unwrap();
        let script = format!(
            "printf '#!/bin/sh\\nexec \"%s\" \"$@\"\\n' \"$1\" >kdoctor && chmod +x kdoctor &&
            \"$0\" ./kdoctor owner/kdoctor/releases/download/{TAG} && mkdir owner/kdoctor/info"
        );
        let mut pack = bash(site.path());
        pack.args(["-c", &script])
            .arg(project("deploy/release/archive.sh"))
            .arg(KDOCTOR);
        exits(&pack.output().unwrap(), 0);
        let refs = format!(
            "{LATER}\trefs/heads/main\n{RELEASED}\trefs/tags/v0\n{RELEASED}\trefs/tags/{TAG}\n"
        );
        fs::write(site.path().join("owner/kdoctor/info/refs"), refs).unwrap();

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let folder = site.path().to_owned();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                serve(&stream.unwrap(), &folder);
            }
        });
        Self { site, url }
    }

    fn file(&self, ending: &str) -> PathBuf {
        let folder = self
            .site
            .path()
            .join("owner/kdoctor/releases/download")
            .join(TAG);
        let mut files = fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        files
            .find(|path| path.extension().unwrap() == ending)
            .unwrap()
    }

    /// Runs the action at a git reference, checks its exit code, and says whether it built kdoctor.
    #[track_caller]
    fn builds_at(&self, reference: &str, code: i32) -> bool {
        let workspace = repository("stock", "cp1");
        let temporary = TempDir::new().unwrap();
        let runner = [
            ("GITHUB_SERVER_URL", self.url.as_str()),
            ("ACTION_REPOSITORY", "owner/kdoctor"),
            ("ACTION_REF", reference),
            ("RUNNER_TEMP", temporary.path().to_str().unwrap()),
        ];
        run_in(&runner, workspace.path(), &[("binary", "")], code);
        temporary.path().join("kdoctor/built").exists()
    }
}

fn serve(mut stream: &TcpStream, folder: &Path) {
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let path = request[0].split([' ', '?']).nth(1).unwrap();
    let (status, body) = match fs::read(folder.join(&path[1..])) {
        Ok(body) => ("200 OK", body),
        Err(_) => ("404 Not Found", Vec::new()),
    };
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n"
    )
    .unwrap();
    stream.write_all(&body).unwrap();
}

#[test]
fn it_builds_only_what_no_release_has() {
    let release = Release::published();
    for reference in [TAG, "v0", RELEASED] {
        assert!(!release.builds_at(reference, 0), "{reference}");
    }
    for reference in ["main", LATER] {
        assert!(release.builds_at(reference, 0), "{reference}");
    }
    fs::remove_file(release.file("gz")).unwrap();
    assert!(release.builds_at(TAG, 0));
}

#[test]
fn a_wrong_or_missing_checksum_ends_the_step() {
    let release = Release::published();
    fs::write(
        release.file("sha256"),
        format!("{}  kdoctor.tar.gz\n", "0".repeat(64)),
    )
    .unwrap();
    assert!(!release.builds_at(TAG, 2));
    fs::remove_file(release.file("sha256")).unwrap();
    assert!(!release.builds_at(TAG, 2));
}
