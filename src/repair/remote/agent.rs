//! The kdoctor that runs on a node for a coordinator elsewhere. It decides nothing, and makes the same checks as a repair that
//! is run by hand. If the connection goes during a part, it finishes that part and then ends.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, BufRead, Read, Write};
use std::path::{Component, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::link::copy_exactly;
use super::message::{self, AgentReply, AgentRequest, GREETING, Settings};
use crate::audit::{Config, Options};
use crate::bundle::{Bundle, CollectError};
use crate::quote::file_name;
use crate::repair::action::HANDOFF;
use crate::repair::context::{Surroundings, retry};
use crate::repair::error::RepairError;
use crate::repair::execute::executor::{CheckedProcedure, Executor};
use crate::repair::execute::rescan::Scanner;
use crate::repair::execute::undo::Reversal;
use crate::repair::host::backup::hex;
use crate::repair::host::disk::Disk;
use crate::repair::host::system::ThisMachine;
use crate::repair::moves::Moves;
use crate::repair::plan::NodePart;
use crate::rules::{Catalogue, Examples};

/// The parts of a plan from a coordinator, for as long as it is not finished.
const KEPT_PLAN: &str = "/var/lib/kdoctor/plan.json";

#[derive(Debug, thiserror::Error)]
enum AgentError {
    #[error(transparent)]
    Repair(#[from] RepairError),
    #[error(transparent)]
    Collect(#[from] CollectError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("a request came out of its order")]
    OutOfOrder,
}

/// An answer, and the bytes that follow it.
type AnswerAndBytes = (Box<RawValue>, Option<(Box<dyn Read>, u64)>);

pub(in crate::repair) struct Agent<'a> {
    around: Surroundings<'a>,
    scanner: Scanner<'a>,
    executor: Option<Executor<'a>>,
    checked: Option<CheckedProcedure>,
    reversal: Option<Reversal>,
}

/// Answers requests until the input ends.
pub(crate) fn serve(input: &mut dyn BufRead, output: &mut dyn Write) -> io::Result<()> {
    writeln!(output, "\n{GREETING}")?;
    output.flush()?;
    let Some(settings) = message::receive::<Settings>(input)? else {
        return Ok(());
    };
    let (catalogue, output) = (load_rules(&settings)?, RefCell::new(output));
    let around = Surroundings {
        system: &ThisMachine,
        patience: Duration::from_secs(settings.patience),
        // A coordinator that has gone away must not stop a repair half way.
        progress: &|event| {
            drop(message::send(
                *output.borrow_mut(),
                &AgentReply::Event(event),
            ))
        },
    };
    let scanner = Scanner {
        catalogue: &catalogue,
        config: &Config::default(),
        skips_etcd: settings.skips_etcd,
    };
    let mut agent = Agent::new(around, scanner);
    while agent.answer_next(input, &output)? {}
    Ok(())
}

fn load_rules(settings: &Settings) -> io::Result<Catalogue> {
    let mut folders = Vec::new();
    let folder = (!settings.rules.is_empty())
        .then(tempfile::tempdir)
        .transpose()?;
    if let Some(folder) = &folder {
        for (path, text) in &settings.rules {
            let below: PathBuf = path
                .components()
                .filter(|part| matches!(part, Component::Normal(_)))
                .collect();
            let path = folder.path().join(below);
            fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
            fs::write(path, text)?;
        }
        folders.push(folder.path().to_owned());
    }
    Catalogue::load(&folders, Examples::Skipped).map_err(io::Error::other)
}

fn plain(value: impl Serialize) -> Result<AnswerAndBytes, AgentError> {
    Ok((to_raw_value(&value).map_err(io::Error::from)?, None))
}

/// The answer is the length.
fn with_bytes(bytes: impl Read + 'static, length: u64) -> Result<AnswerAndBytes, AgentError> {
    let (json, _) = plain(length)?;
    Ok((json, Some((Box::new(bytes), length))))
}

fn handoff_folder(plan: &str) -> String {
    format!("{HANDOFF}/{}", file_name(plan).replace('.', "_"))
}

fn handoff_file(plan: &str, name: &str) -> String {
    format!("{}/{}", handoff_folder(plan), file_name(name))
}

impl<'a> Agent<'a> {
    pub(in crate::repair) fn new(around: Surroundings<'a>, scanner: Scanner<'a>) -> Self {
        Self {
            around,
            scanner,
            executor: None,
            checked: None,
            reversal: None,
        }
    }

    /// False once there are no more requests.
    pub(in crate::repair) fn answer_next(
        &mut self,
        input: &mut dyn BufRead,
        output: &RefCell<impl Write>,
    ) -> io::Result<bool> {
        let Some(request) = message::receive(input)? else {
            return Ok(false);
        };
        let answer = self.answer(request, input);
        let output = &mut *output.borrow_mut();
        match answer {
            Ok((value, bytes)) => {
                message::send(output, &AgentReply::Answer(value))?;
                if let Some((mut bytes, length)) = bytes {
                    copy_exactly(&mut bytes, output, length)?;
                }
            }
            Err(error) => message::send(output, &AgentReply::Failure(error.to_string()))?,
        }
        Ok(true)
    }

    fn executor(&self) -> Result<&Executor<'a>, AgentError> {
        self.executor.as_ref().ok_or(AgentError::OutOfOrder)
    }

    fn answer(
        &mut self,
        request: AgentRequest,
        input: &mut dyn BufRead,
    ) -> Result<AnswerAndBytes, AgentError> {
        let disk = Disk(self.around.system);
        match request {
            AgentRequest::Collect => self.collect(),
            AgentRequest::Begin => {
                // The agent of a connection that was lost may still be finishing its part.
                self.executor = Some(retry(self.around.patience, || {
                    Executor::new(self.around, self.scanner)
                })?);
                plain(crate::repair::execute::journal::read::<Vec<NodePart>>(
                    disk, KEPT_PLAN,
                )?)
            }
            AgentRequest::Identify => plain(
                self.scanner
                    .this_node(self.around.system, &Moves::default())?
                    .node
                    .info,
            ),
            AgentRequest::KeepPlan(parts) => plain(disk.write_json(KEPT_PLAN, &parts)?),
            AgentRequest::DropPlan(plan) => {
                disk.remove(&handoff_folder(&plan))?;
                plain(disk.remove(KEPT_PLAN)?)
            }
            AgentRequest::AskEtcd(endpoints) => plain(self.executor()?.ask_etcd(endpoints)?),
            AgentRequest::Rehearse(part) => plain(self.executor()?.rehearse(&part)?),
            AgentRequest::Prepare(part) => {
                let checked = self.executor()?.prepare(&part)?;
                let checked = self.checked.insert(checked);
                plain((&checked.procedure, checked.start))
            }
            AgentRequest::Run => {
                let checked = self.checked.take().ok_or(AgentError::OutOfOrder)?;
                plain(self.executor()?.run(checked)?)
            }
            AgentRequest::Confirm(part) => plain(self.executor()?.confirm(&part)?),
            AgentRequest::ListHandoff(plan) => {
                let mut files = Vec::new();
                for name in disk.list(&handoff_folder(&plan))? {
                    if !name.ends_with(".partial") {
                        files.push((hex(&disk.digest(&handoff_file(&plan, &name))?), name));
                    }
                }
                plain(files)
            }
            AgentRequest::ReadHandoff { plan, name } => {
                let file = File::open(disk.at(&handoff_file(&plan, &name)))?;
                let length = file.metadata()?.len();
                with_bytes(file, length)
            }
            AgentRequest::WriteHandoff { plan, name, length } => {
                let mut bytes = input.take(length);
                let written = disk.write_stream(&handoff_file(&plan, &name), &mut bytes, length);
                // After a failure the rest must not be taken for requests.
                io::copy(&mut bytes, &mut io::sink())?;
                plain(written?)
            }
            AgentRequest::PrepareUndo => match self.executor()?.prepare_undo() {
                Err(RepairError::NothingToUndo) => plain(()),
                reversal => plain(self.reversal.insert(reversal?).summary()),
            },
            AgentRequest::Undo => {
                let reversal = self.reversal.take().ok_or(AgentError::OutOfOrder)?;
                plain(self.executor()?.undo(reversal)?)
            }
        }
    }

    fn collect(&self) -> Result<AnswerAndBytes, AgentError> {
        let options = Options {
            skips_etcd: self.scanner.skips_etcd,
            ..Options::default()
        };
        let mut archive = Vec::new();
        Bundle::collect(None, &options, self.scanner.catalogue)?.write_archive(&mut archive)?;
        let length = archive.len() as u64;
        with_bytes(io::Cursor::new(archive), length)
    }
}
