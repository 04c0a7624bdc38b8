//! The coordinator's end of the conversation with one agent.

use std::io::{self, BufRead, Read, Write};

use serde::de::DeserializeOwned;

use super::message::{self, AgentReply, AgentRequest};
use crate::repair::RepairEvent;

#[derive(Debug, thiserror::Error)]
pub(crate) enum RemoteError {
    #[error("cannot reach {node}: {said}")]
    Unreachable { node: String, said: String },
    #[error("lost the connection to {node}: {said}")]
    Lost { node: String, said: String },
    #[error("{0}")]
    Here(String),
    #[error("on {node}, {said}")]
    OnNode { node: String, said: String },
    #[error("cannot list kind's containers with {program}: {said}")]
    CannotList { program: String, said: String },
    #[error("there is no kind cluster called {0}")]
    NoKindCluster(String),
    #[error("kind's balancer is stopped, and every node dials it; run `{program} start {name}`")]
    BalancerStopped { name: String, program: String },
    #[error(
        "{0} has lost its listener, as kind v0.32.0's balancer does at each start; `kdoctor repair` with --kind writes it again"
    )]
    BalancerEmptied(String),
}

/// What carries bytes to an agent and back.
pub(crate) trait Channel {
    fn input(&mut self) -> &mut dyn BufRead;
    fn output(&mut self) -> &mut dyn Write;
    /// Ends it, and returns what the other side gave as its reason for going.
    fn last_words(&mut self) -> String;
}

pub(crate) struct Link<C> {
    /// As `--node` has it. Empty for the node that kdoctor runs on.
    pub(crate) node: String,
    channel: C,
}

impl<C: Channel> Link<C> {
    pub(crate) fn new(node: &str, channel: C) -> Self {
        Self {
            node: node.to_owned(),
            channel,
        }
    }

    /// The node's bundle, as a .tar.gz.
    pub(crate) fn collect(&mut self) -> Result<Vec<u8>, RemoteError> {
        let length = self.ask(&AgentRequest::Collect, &|_| {})?;
        let mut bundle = Vec::new();
        copy_exactly(self.channel.input(), &mut bundle, length)
            .map_err(|error| self.lost(&error))?;
        Ok(bundle)
    }

    pub(crate) fn ask<T: DeserializeOwned>(
        &mut self,
        request: &AgentRequest,
        progress: &dyn Fn(RepairEvent),
    ) -> Result<T, RemoteError> {
        message::send(self.channel.output(), request).map_err(|error| self.lost(&error))?;
        self.answer(progress)
    }

    /// Streams a file of the handoff folder from another node to this one, through nothing but memory.
    pub(crate) fn copy_from(
        &mut self,
        source: &mut Self,
        plan: &str,
        name: &str,
    ) -> Result<(), RemoteError> {
        let (plan, name) = (plan.to_owned(), name.to_owned());
        let read = AgentRequest::ReadHandoff {
            plan: plan.clone(),
            name: name.clone(),
        };
        let length = source.ask(&read, &|_| {})?;
        let write = AgentRequest::WriteHandoff { plan, name, length };
        message::send(self.channel.output(), &write).map_err(|error| self.lost(&error))?;
        match copy_exactly(source.channel.input(), self.channel.output(), length) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(source.lost(&error)),
            Err(error) => Err(self.lost(&error)),
            Ok(()) => self.answer(&|_| {}),
        }
    }

    fn answer<T: DeserializeOwned>(
        &mut self,
        progress: &dyn Fn(RepairEvent),
    ) -> Result<T, RemoteError> {
        loop {
            match message::receive(self.channel.input()).map_err(|error| self.lost(&error))? {
                Some(AgentReply::Event(event)) => progress(event),
                Some(AgentReply::Answer(json)) => {
                    return serde_json::from_slice(json.get().as_bytes())
                        .map_err(|error| self.lost(&error.into()));
                }
                Some(AgentReply::Failure(said)) if self.node.is_empty() => {
                    return Err(RemoteError::Here(said));
                }
                Some(AgentReply::Failure(said)) => {
                    return Err(RemoteError::OnNode {
                        node: self.node.clone(),
                        said,
                    });
                }
                None => return Err(self.lost(&io::Error::other("it was closed"))),
            }
        }
    }

    fn lost(&mut self, error: &io::Error) -> RemoteError {
        let said = self.channel.last_words();
        RemoteError::Lost {
            node: self.node.clone(),
            said: if said.is_empty() {
                error.to_string()
            } else {
                said
            },
        }
    }
}

pub(super) fn copy_exactly(from: &mut dyn Read, to: &mut dyn Write, length: u64) -> io::Result<()> {
    if io::copy(&mut from.take(length), to)? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    to.flush()
}
