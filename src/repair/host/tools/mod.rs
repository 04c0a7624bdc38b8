//! The node's own programs that a repair calls, and how to talk to each.

pub(in crate::repair) mod etcd;
pub(in crate::repair) mod kubectl;
pub(in crate::repair) mod members;
pub(in crate::repair) mod runtime;
