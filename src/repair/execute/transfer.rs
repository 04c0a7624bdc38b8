//! The files of the handoff folder, as they go from one node to the next.

use std::fs::File;
use std::io::{self, Read};

use super::executor::Executor;
use crate::quote::file_name;
use crate::repair::action::HANDOFF;
use crate::repair::error::Result;

fn folder_of(plan: &str) -> String {
    format!("{HANDOFF}/{}", file_name(plan).replace('.', "_"))
}

fn path_of(plan: &str, name: &str) -> String {
    format!("{}/{}", folder_of(plan), file_name(name))
}

impl Executor<'_> {
    /// Each file's name and digest.
    pub(crate) fn list_handoff(&self, plan: &str) -> Result<Vec<(String, String)>> {
        let mut files = Vec::new();
        for name in self.disk.list(&folder_of(plan))? {
            if !name.ends_with(".partial") {
                let digest = self.disk.digest(&path_of(plan, &name))?;
                files.push((name, digest));
            }
        }
        Ok(files)
    }

    pub(crate) fn open_handoff(&self, plan: &str, name: &str) -> io::Result<File> {
        File::open(self.disk.at(&path_of(plan, name)))
    }

    pub(crate) fn write_handoff(
        &self,
        plan: &str,
        name: &str,
        bytes: &mut dyn Read,
        length: u64,
    ) -> Result<()> {
        self.disk.write_stream(&path_of(plan, name), bytes, length)
    }
}
