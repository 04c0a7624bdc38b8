//! Why etcd's data could not be read.

use std::io;

use crate::input::{Fault, UnreadCause};

#[derive(Debug, thiserror::Error)]
pub(crate) enum EtcdError {
    #[error(transparent)]
    File(#[from] Fault),
    #[error("not etcd's data, or encrypted or damaged: it has no valid header")]
    NoHeader,
    #[error("a bbolt database, but not etcd's")]
    NotEtcd,
    #[error("etcd's data is truncated: it ends before its last page")]
    Truncated,
    #[error("etcd's data is torn or damaged at page {0}")]
    DamagedPage(u64),
    #[error("etcd's data is torn or damaged: a record does not decode")]
    DamagedRecord,
    #[error("it changes faster than it can be read; scan a snapshot, or use --kubectl --no-etcd")]
    ChangesTooFast,
    #[error("the bundle's extract of etcd's data is damaged")]
    DamagedExtract(#[source] serde_json::Error),
}

impl EtcdError {
    pub(crate) fn unread_cause(&self) -> UnreadCause {
        match self {
            Self::File(fault) => fault.into(),
            Self::ChangesTooFast => UnreadCause::Unavailable,
            _ => UnreadCause::Malformed,
        }
    }
}

impl From<io::Error> for EtcdError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Truncated,
            _ => Self::File(error.into()),
        }
    }
}
