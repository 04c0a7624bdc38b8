//! The builds of kdoctor that can be sent to a node, since the one that runs here may not run there.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use flate2::Compression;
use flate2::write::GzEncoder;

/// As `uname -m` prints them.
const PROCESSORS: [&str; 2] = ["x86_64", "aarch64"];
/// Where releases put their static Linux builds, from the folder of the program: in an archive, and once installed.
const FOLDERS: [&str; 2] = ["agents", "../share/kdoctor/agents"];

/// In the order in which they are tried.
pub(crate) struct Programs(Vec<Program>);

pub(super) struct Program {
    path: PathBuf,
    /// As `uname -sm` prints it. `None` for the one that the operator names, which is tried everywhere.
    machine: Option<String>,
    packed: OnceLock<Result<Vec<u8>, String>>,
}

impl Programs {
    pub(crate) fn only(path: &Path) -> io::Result<Self> {
        File::open(path)?;
        Ok(Self(vec![Program::new(path.into(), None)]))
    }

    /// The static builds that came with this program, and then itself.
    pub(crate) fn at_hand() -> Self {
        // On macOS the path is the link by which it was started.
        let Ok(own) = std::env::current_exe().and_then(std::fs::canonicalize) else {
            return Self(Vec::new());
        };
        let mut programs = Vec::new();
        for folder in FOLDERS {
            for processor in PROCESSORS {
                let path = own.with_file_name(format!("{folder}/kdoctor-{processor}-linux"));
                if path.is_file() {
                    programs.push(Program::new(path, Some(processor)));
                }
            }
        }
        if cfg!(target_os = "linux") {
            programs.push(Program::new(own, Some(std::env::consts::ARCH)));
        }
        Self(programs)
    }

    pub(super) fn for_machine(&self, machine: &str) -> impl Iterator<Item = &Program> {
        // The kernel may say more than Rust does, as in `armv7l` for `arm`.
        let fits = move |own: &str| machine.starts_with(own);
        self.0
            .iter()
            .filter(move |program| program.machine.as_deref().is_none_or(fits))
    }
}

impl Program {
    fn new(path: PathBuf, processor: Option<&str>) -> Self {
        Self {
            path,
            machine: processor.map(|processor| format!("Linux {processor}")),
            packed: OnceLock::new(),
        }
    }

    /// It is packed when the first node asks for it.
    pub(super) fn packed(&self) -> io::Result<&[u8]> {
        let pack = || {
            let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
            io::copy(&mut File::open(&self.path)?, &mut packer)?;
            packer.finish()
        };
        let packed = self.packed.get_or_init(|| {
            pack().map_err(|error| format!("cannot read {}: {error}", self.path.display()))
        });
        packed
            .as_deref()
            .map_err(|reason| io::Error::other(reason.clone()))
    }
}
