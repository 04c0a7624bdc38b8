//! The kdoctor that works on a node for the coordinator. It decides nothing. If the connection goes during a part, it
//! finishes that part and then ends.

use std::cell::RefCell;
use std::fs;
use std::io::{self, BufRead, Read, Write};
use std::path::{Component, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::link::copy_exactly;
use super::message::{self, AgentReply, AgentRequest, GREETING, Settings};
use crate::audit::{Config, Options};
use crate::bundle::{Bundle, CollectError};
use crate::repair::{Executor, RepairError, Scanner, Surroundings, ThisMachine, retry};
use crate::rules::{Catalogue, Examples};

#[derive(Debug, thiserror::Error)]
enum AgentError {
    #[error(transparent)]
    Repair(#[from] RepairError),
    #[error(transparent)]
    Collect(#[from] CollectError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// An answer, and the bytes that follow it.
type AnswerAndBytes = (Box<RawValue>, Option<(Box<dyn Read>, u64)>);

pub(crate) struct Agent<'a> {
    around: Surroundings<'a>,
    scanner: Scanner<'a>,
    executor: Option<Executor<'a>>,
    /// The node's name, from the last status.
    node: String,
}

/// Answers requests until the input ends.
pub(crate) fn serve(
    input: &mut dyn BufRead,
    output: &mut dyn Write,
    is_interrupted: &dyn Fn() -> bool,
) -> io::Result<()> {
    writeln!(output, "\n{GREETING}")?;
    output.flush()?;
    let Some(settings) = message::receive::<Settings>(input)? else {
        return Ok(());
    };
    let (catalogue, output) = (load_rules(&settings)?, RefCell::new(output));
    let around = Surroundings {
        system: &ThisMachine,
        is_interrupted,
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
        config: &Config::from_text(&settings.config, &catalogue).map_err(io::Error::other)?,
        skips_etcd: settings.skips_etcd,
    };
    let mut agent = Agent::new(around, scanner);
    while agent.answer_next(input, &output)? {}
    Ok(())
}

fn load_rules(settings: &Settings) -> io::Result<Catalogue> {
    if settings.rules.is_empty() {
        return Catalogue::load(&[], Examples::Skipped).map_err(io::Error::other);
    }
    let folder = tempfile::tempdir()?;
    for (path, text) in &settings.rules {
        let below: PathBuf = path
            .components()
            .filter(|part| matches!(part, Component::Normal(_)))
            .collect();
        let path = folder.path().join(below);
        fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
        fs::write(path, text)?;
    }
    Catalogue::load(&[folder.path().to_owned()], Examples::Skipped).map_err(io::Error::other)
}

fn plain(value: impl Serialize) -> Result<AnswerAndBytes, AgentError> {
    Ok((to_raw_value(&value).map_err(io::Error::from)?, None))
}

/// The answer is the length.
fn with_bytes(bytes: impl Read + 'static, length: u64) -> Result<AnswerAndBytes, AgentError> {
    let (json, _) = plain(length)?;
    Ok((json, Some((Box::new(bytes), length))))
}

impl<'a> Agent<'a> {
    pub(crate) fn new(around: Surroundings<'a>, scanner: Scanner<'a>) -> Self {
        Self {
            around,
            scanner,
            executor: None,
            node: String::new(),
        }
    }

    /// For an agent on this machine, which does not wait for another repair to end.
    pub(crate) fn holding(self, executor: Executor<'a>) -> Self {
        Self {
            executor: Some(executor),
            ..self
        }
    }

    /// False once there are no more requests.
    pub(crate) fn answer_next(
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

    fn answer(
        &mut self,
        request: AgentRequest,
        input: &mut dyn BufRead,
    ) -> Result<AnswerAndBytes, AgentError> {
        match &request {
            AgentRequest::Collect => return self.collect(),
            AgentRequest::Test(probes) => return plain(self.around.system.test(probes)),
            _ => {}
        }
        let executor = match self.executor.take() {
            Some(executor) => executor,
            // The agent of a connection that was lost may still be finishing its part.
            None => retry(self.around.patience, || {
                Executor::new(self.around, self.scanner)
            })?,
        };
        let (executor, node) = (&*self.executor.insert(executor), &self.node);
        match request {
            AgentRequest::Collect | AgentRequest::Test(_) => {
                unreachable!("they are answered above")
            }
            AgentRequest::Prove { gone } => plain(executor.prove(&gone)?),
            AgentRequest::Status => {
                let status = executor.status()?;
                self.node.clone_from(&status.info.name);
                plain(status)
            }
            AgentRequest::AskEtcd {
                endpoints,
                own_counts,
            } => plain(executor.ask_etcd(endpoints, own_counts)?),
            AgentRequest::PlanRecovery(request) => plain(executor.plan_recovery(&request)?),
            AgentRequest::Rehearse {
                parts,
                first,
                etcd_bytes,
            } => plain(executor.rehearse(&parts, first, etcd_bytes)?),
            AgentRequest::Begin {
                repair,
                keeps_handoff,
            } => plain(executor.begin(node, *repair, keeps_handoff)?),
            AgentRequest::Check(part) => plain(executor.check(&part)?),
            AgentRequest::Run {
                part,
                is_unattended,
            } => plain(executor.run(&part, is_unattended)?),
            AgentRequest::Confirm(part) => plain(executor.confirm(&part)?),
            AgentRequest::Abandon => plain(executor.abandon(node)?),
            AgentRequest::Tidy => plain(executor.tidy(node)?),
            AgentRequest::ListHandoff(plan) => plain(executor.list_handoff(&plan)?),
            AgentRequest::ReadHandoff { plan, name } => {
                let file = executor.open_handoff(&plan, &name)?;
                let length = file.metadata()?.len();
                with_bytes(file, length)
            }
            AgentRequest::WriteHandoff { plan, name, length } => {
                let mut bytes = input.take(length);
                let written = executor.write_handoff(&plan, &name, &mut bytes, length);
                // After a failure the rest must not be taken for requests.
                io::copy(&mut bytes, &mut io::sink())?;
                plain(written?)
            }
            AgentRequest::CheckUndo => plain(executor.check_undo(node)?),
            AgentRequest::Undo(step) => plain(executor.undo(node, step)?),
        }
    }

    fn collect(&self) -> Result<AnswerAndBytes, AgentError> {
        let options = Options {
            skips_etcd: self.scanner.skips_etcd,
            ..Options::default()
        };
        let mut archive = Vec::new();
        Bundle::collect(None, None, &options, self.scanner.catalogue)?
            .write_archive(&mut archive)?;
        let length = archive.len() as u64;
        with_bytes(io::Cursor::new(archive), length)
    }
}
