//! An agent in this very process, so that a repair of this node is led in the same way as one of many.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, BufRead, Write};

use super::agent::Agent;
use super::link::Channel;

pub(crate) struct InProcess<'a> {
    agent: Agent<'a>,
    requests: Vec<u8>,
    replies: RefCell<VecDeque<u8>>,
}

impl<'a> InProcess<'a> {
    pub(crate) fn new(agent: Agent<'a>) -> Self {
        Self {
            agent,
            requests: Vec::new(),
            replies: RefCell::default(),
        }
    }
}

impl Channel for InProcess<'_> {
    /// The agent answers when the answer is wanted.
    fn input(&mut self) -> &mut dyn BufRead {
        let mut requests = io::Cursor::new(std::mem::take(&mut self.requests));
        // Without a reply, the link reports that the connection is lost.
        self.agent.answer_next(&mut requests, &self.replies).ok();
        self.replies.get_mut()
    }

    fn output(&mut self) -> &mut dyn Write {
        &mut self.requests
    }

    fn last_words(&mut self) -> String {
        String::new()
    }
}
