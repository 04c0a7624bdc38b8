//! How long work tells its caller that it is getting on. Only the command line draws anything.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    /// Reading nodes and loose files, counted in inputs.
    Inputs,
    /// Reading one etcd database, counted in bytes.
    EtcdData,
}

/// Called with the number of steps that were done since the last call. Dropping it ends the task.
pub(crate) type Advance = Box<dyn Fn(u64) + Send + Sync>;

/// Starts showing a task of the given length. The default shows nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Progress(pub(crate) fn(Task, u64) -> Advance);

impl Progress {
    pub(crate) fn begin(self, task: Task, length: u64) -> Advance {
        (self.0)(task, length)
    }
}

impl Default for Progress {
    fn default() -> Self {
        Self(|_, _| Box::new(|_| {}))
    }
}
