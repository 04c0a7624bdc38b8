//! The unit that runs a repair at each boot.

use super::executor::Executor;
use crate::repair::error::Result;
use crate::repair::host::system::Call;

const UNIT: &str = "kdoctor-repair.service";
const UNIT_PATH: &str = "/etc/systemd/system/kdoctor-repair.service";
/// The unit that packages install, and the program's path in it.
const UNIT_TEXT: &str = include_str!("../../../deploy/systemd/kdoctor-repair.service");
const PACKAGED_UNIT: &str = "/usr/lib/systemd/system/kdoctor-repair.service";
const PACKAGED_PROGRAM: &str = "/usr/bin/kdoctor";
/// Root runs this at each boot, so it must not stay where a download left it.
const OWN_COPY: &str = "/usr/local/libexec/kdoctor";

impl Executor<'_> {
    /// `program` is the path of the kdoctor that runs now.
    pub(crate) fn install_service(&self, program: &str) -> Result<String> {
        Call::new(["systemctl", "daemon-reload"]).output(self.around.system)?;
        // A unit of the same name in /etc would hide the package's, and outlive it.
        let is_packaged = program == PACKAGED_PROGRAM && self.disk.read(PACKAGED_UNIT).is_ok();
        let path = if is_packaged {
            PACKAGED_PROGRAM
        } else {
            OWN_COPY
        };
        if is_packaged {
            self.remove_service()?;
        } else {
            self.disk.install(path, &self.disk.read(program)?, 0o755)?;
            let unit = UNIT_TEXT.replace(PACKAGED_PROGRAM, path);
            self.disk.install(UNIT_PATH, unit.as_bytes(), 0o644)?;
        }
        Call::new(["systemctl", "enable", UNIT]).output(self.around.system)?;
        Call::new(["sync"]).output(self.around.system)?;
        Ok(format!(
            "{UNIT} runs {path} at each boot. `journalctl -u {UNIT}` shows what it did."
        ))
    }

    pub(crate) fn remove_service(&self) -> Result<String> {
        if Call::new(["systemctl", "is-enabled", UNIT]).succeeds(self.around.system) {
            Call::new(["systemctl", "disable", UNIT]).output(self.around.system)?;
        }
        self.disk.remove(UNIT_PATH)?;
        self.disk.remove(OWN_COPY)?;
        Call::new(["systemctl", "daemon-reload"]).output(self.around.system)?;
        Ok("No repair runs at boot.".to_owned())
    }
}
