//! The node's own programs that a repair calls, and how to talk to each.

pub(super) mod etcd;
pub(super) mod kubectl;
pub(super) mod runtime;
