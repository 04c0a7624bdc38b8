//! A repair that nobody watches: the unit that runs it at each boot, and when it may act.

use super::executor::{CheckedProcedure, Executor};
use crate::repair::context::{RepairEvent, retry};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::system::Call;
use crate::repair::moves::Moves;
use crate::repair::plan::{Answers, survey};

const UNIT: &str = "kdoctor-repair.service";
const UNIT_PATH: &str = "/etc/systemd/system/kdoctor-repair.service";
/// The unit that packages install, and the program's path in it.
const UNIT_TEXT: &str = include_str!("../../../deploy/systemd/kdoctor-repair.service");
const PACKAGED_PROGRAM: &str = "/usr/bin/kdoctor";
/// Root runs this at each boot, so it must not stay where a download left it.
const OWN_COPY: &str = "/usr/local/libexec/kdoctor";

impl Executor<'_> {
    /// `program` is the path of the kdoctor that runs now.
    pub(crate) fn install_service(&self, program: &str) -> Result<String> {
        Call::new(["systemctl", "daemon-reload"]).output(self.around.system)?;
        let mut path = PACKAGED_PROGRAM;
        if program != PACKAGED_PROGRAM {
            path = OWN_COPY;
            self.disk.install(path, &self.disk.read(program)?, 0o755)?;
        }
        self.disk.install(
            UNIT_PATH,
            UNIT_TEXT.replace(PACKAGED_PROGRAM, path).as_bytes(),
            0o644,
        )?;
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

    /// The checked for a node that has certainly moved, or `None` if it has not moved. A lease, the container runtime and
    /// the other members may all come late, so a refusal counts only once the time is up.
    pub(crate) fn checked_at_boot(&self) -> Result<Option<CheckedProcedure>> {
        let mut said = String::new();
        retry(self.around.patience, || {
            let attempt = self.certain_checked();
            if let Err(error) = &attempt
                && error.to_string() != said
            {
                said = error.to_string();
                (self.around.progress)(RepairEvent::Caution(format!(
                    "waiting, with nothing changed: {said}"
                )));
            }
            attempt
        })
    }

    fn certain_checked(&self) -> Result<Option<CheckedProcedure>> {
        let checked = match self.interrupted()? {
            Some(checked) => Some(checked),
            None => self.checked_for_certain_move()?,
        };
        if let Some(checked) = &checked
            && checked
                .procedure
                .actions()
                .any(|action| action.is_part_of_restore())
        {
            return Err(RepairError::NotAtBoot("etcd's data would be replaced"));
        }
        Ok(checked)
    }

    fn checked_for_certain_move(&self) -> Result<Option<CheckedProcedure>> {
        let audit = self
            .scanner
            .whole_node(self.around.system, &Moves::default())?;
        let judged = audit.clusters.first().ok_or(RepairError::NotANode)?;
        let input = survey(
            judged,
            &Answers {
                is_unattended: true,
                ..Answers::default()
            },
        );
        // The plan comes first, as it refuses when a stale address has no known successor. The node has no move to
        // show then, and must not pass for one that has stayed where it was.
        let plan = self.plan(&input)?;
        if !input.has_moved() {
            return Ok(None);
        }
        if let Some(reason) = input.doubt() {
            return Err(RepairError::NotAtBoot(reason));
        }
        if let Some(reason) = &plan.unproven {
            return Err(RepairError::Unproven(reason.clone()));
        }
        let part = self.next_part(&input, &plan)?;
        part.map(|part| self.prepare(part)).transpose()
    }
}
