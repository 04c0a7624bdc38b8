//! The node that a repair works on: its disk, its backup and its programs. All of it passes through one
//! [`System`](system::System), which tests replace.

pub(super) mod backup;
pub(super) mod disk;
mod grpc;
pub(super) mod system;
pub(super) mod tools;
