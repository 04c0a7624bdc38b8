//! etcd's write-ahead log as a file: its records, where it ends, and how to mark all of it as committed.
//!
//! A log is a folder of files named `SEQUENCE-FIRST_INDEX.wal`. Each is a row of frames: eight bytes of length, then a
//! record padded to eight bytes. The unused end of a file is zeros.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crc::{CRC_32_ISCSI, Crc, Table};
use serde::{Deserialize, Serialize};

use super::protobuf::{Message, encode};

/// Far above etcd's own limit on a request.
const MAX_RECORD: u64 = 32 << 20;
/// A disk writes this many bytes whole or not at all.
const SECTOR: u64 = 512;

pub(super) const METADATA: u64 = 1;
pub(super) const ENTRY: u64 = 2;
pub(super) const STATE: u64 = 3;
const CHECKSUM: u64 = 4;
const SNAPSHOT: u64 = 5;

/// raft's numbers for a kind of entry, and for a kind of change.
const CHANGE_OF_MEMBERS: u64 = 1;
const UPDATE_MEMBER: u64 = 2;

static CASTAGNOLI: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_ISCSI);

#[derive(Debug, thiserror::Error)]
pub(crate) enum LogError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    File(#[from] crate::input::Fault),
    #[error("it has no .wal file")]
    Empty,
    #[error("it is damaged at byte {0} of one of its files")]
    Damaged(u64),
}

/// Reads one file's records in turn.
pub(super) struct Frames<R> {
    file: BufReader<R>,
    bytes: Vec<u8>,
    /// Where the last frame that was asked for starts, and where the next one does.
    start: u64,
    next: u64,
}

impl<R: Read> Frames<R> {
    pub(super) fn new(file: R) -> Self {
        Self {
            file: BufReader::with_capacity(256 << 10, file),
            bytes: Vec::new(),
            start: 0,
            next: 0,
        }
    }

    /// `None` at the end of the file's records.
    fn record(&mut self) -> Result<Option<Message<'_>>, LogError> {
        self.start = self.next;
        self.bytes.clear();
        let mut frame = [0; 8];
        match self.file.read_exact(&mut frame) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
            read => read?,
        }
        if frame == [0; 8] {
            return Ok(None);
        }
        // The top byte holds the amount of padding.
        let length = u64::from_le_bytes(frame) & !(0xff << 56);
        if length > MAX_RECORD {
            return Err(LogError::Damaged(self.start));
        }
        self.bytes
            .resize(length as usize + usize::from(frame[7] & 7), 0);
        self.file.read_exact(&mut self.bytes)?;
        self.next += 8 + self.bytes.len() as u64;
        let record = Message::parse(&self.bytes[..length as usize]);
        record.map(Some).ok_or(LogError::Damaged(self.start))
    }

    /// Hands `take` each record, after checking its checksum. `take` returns `None` for one that makes no sense.
    /// In the log's `is_last` file, a write that a power failure tore is no damage.
    pub(super) fn each_sound_record(
        &mut self,
        is_last: bool,
        mut take: impl FnMut(Message) -> Option<()>,
    ) -> Result<(), LogError> {
        let mut checksum = 0;
        let outcome = loop {
            let record = match self.record() {
                Ok(Some(record)) => record,
                Ok(None) => break Ok(()),
                Err(error) => break Err(error),
            };
            let stated = record.number(2);
            let is_sound = record.number(1) == CHECKSUM
                || u64::from(continued(checksum, record.bytes(3))) == stated;
            if !is_sound || take(record).is_none() {
                break Err(LogError::Damaged(self.start));
            }
            checksum = stated as u32;
        };
        match outcome {
            // etcd makes each file at its full size, so only a copy of one ends within a record.
            Err(LogError::Io(error)) if error.kind() == ErrorKind::UnexpectedEof => {
                Err(LogError::Damaged(self.start))
            }
            // Every file starts with a checksum, and etcd refuses one that holds nothing.
            Ok(()) if self.next == 0 => Err(LogError::Damaged(0)),
            Err(LogError::Damaged(_)) if is_last && self.is_torn() => Ok(()),
            outcome => outcome,
        }
    }

    /// Whether the last record has a sector of zeros, which shows that the power failed while it was being written.
    /// Nobody was told of such a write, and etcd itself drops it by the same test.
    fn is_torn(&self) -> bool {
        let first = (SECTOR - (self.start + 8) % SECTOR) as usize;
        let (head, rest) = self.bytes.split_at(first.min(self.bytes.len()));
        let mut sectors = std::iter::once(head).chain(rest.chunks(SECTOR as usize));
        sectors.any(|sector| !sector.is_empty() && sector.iter().all(|byte| *byte == 0))
    }
}

/// The last entry of a member's log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LogEnd {
    /// A restore founds another cluster, whose entries say nothing about this one's.
    pub(crate) cluster_id: u64,
    pub(crate) term: u64,
    pub(crate) index: u64,
}

impl LogEnd {
    /// As raft compares two candidates of one cluster. A longer log from an older term lost its last entries.
    pub(crate) fn is_beyond(&self, other: &Self) -> bool {
        (self.term, self.index) > (other.term, other.index)
    }
}

/// A member as an entry of the log describes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MemberUpdate {
    pub(crate) id: u64,
    #[serde(rename = "peerURLs")]
    pub(crate) peer_urls: Vec<String>,
}

/// What it takes to go on writing a log.
#[derive(Debug, Default)]
pub(crate) struct LogTail {
    pub(crate) end: LogEnd,
    last_file: PathBuf,
    /// Where its sound records end.
    length: u64,
    /// Each record's checksum goes on from the one before.
    checksum: u32,
    /// The member's own term and vote, and the last entry that it knows to be committed.
    term: u64,
    vote: u64,
    pub(crate) committed: u64,
}

impl LogTail {
    pub(crate) fn read(folder: &Path) -> Result<Self, LogError> {
        let mut files = Vec::new();
        for entry in fs::read_dir(folder)? {
            files.push(entry?.path());
        }
        files.retain(|path| path.extension().is_some_and(|end| end == "wal"));
        files.sort();
        let mut tail = Self {
            last_file: files.last().ok_or(LogError::Empty)?.clone(),
            ..Self::default()
        };
        for path in &files {
            let mut frames = Frames::new(File::open(path)?);
            let is_last = *path == tail.last_file;
            frames.each_sound_record(is_last, |record| tail.take(record))?;
            tail.length = frames.start;
        }
        Ok(tail)
    }

    /// `None` if the record makes no sense.
    fn take(&mut self, record: Message) -> Option<()> {
        let data = Message::parse(record.bytes(3))?;
        self.checksum = u32::try_from(record.number(2)).ok()?;
        match record.number(1) {
            METADATA => self.end.cluster_id = data.number(2),
            // A later entry with a lower index replaces all from there on.
            ENTRY => (self.end.term, self.end.index) = (data.number(2), data.number(3)),
            STATE => {
                (self.term, self.vote, self.committed) =
                    (data.number(1), data.number(2), data.number(3))
            }
            // A member that lagged got a snapshot in place of entries.
            SNAPSHOT if data.number(1) > self.end.index => {
                (self.end.index, self.end.term) = (data.number(1), data.number(2));
            }
            _ => {}
        }
        Some(())
    }

    /// Appends a record which says that every entry is committed. Only ever for a copy of a member's log.
    pub(crate) fn commit_all(&self) -> Result<(), LogError> {
        self.commit_after(self.end, &[])
    }

    /// Appends, after the entry `last`, one that gives each member its peer URLs, and marks all as committed. etcd applies
    /// such entries as it starts, with no quorum, just as it does those that --force-new-cluster appends.
    pub(crate) fn commit_after(
        &self,
        last: LogEnd,
        updates: &[MemberUpdate],
    ) -> Result<(), LogError> {
        let mut records = Vec::new();
        for (index, update) in (last.index + 1..).zip(updates) {
            let change = [
                encode::number(1, index),
                encode::number(2, UPDATE_MEMBER),
                encode::number(3, update.id),
                encode::bytes(4, &serde_json::to_vec(update).map_err(io::Error::from)?),
            ];
            let entry = [
                encode::number(1, CHANGE_OF_MEMBERS),
                encode::number(2, last.term),
                encode::number(3, index),
                encode::bytes(4, &change.concat()),
            ];
            records.push((ENTRY, entry.concat()));
        }
        let state = [
            encode::number(1, self.term.max(last.term)),
            encode::number(2, self.vote),
            encode::number(3, self.committed.max(last.index + updates.len() as u64)),
        ];
        records.push((STATE, state.concat()));
        let file = OpenOptions::new().write(true).open(&self.last_file)?;
        file.set_len(self.length)?;
        file.write_all_at(&frames(&records, self.checksum), self.length)?;
        Ok(file.sync_all()?)
    }
}

/// Go's `crc32.Update`. The crate wants the register, which is the last checksum inverted and mirrored.
fn continued(checksum: u32, bytes: &[u8]) -> u32 {
    let mut digest = CASTAGNOLI.digest_with_initial((!checksum).reverse_bits());
    digest.update(bytes);
    digest.finalize()
}

/// The records, each after its kind, as they follow one with this checksum.
fn frames(records: &[(u64, Vec<u8>)], mut checksum: u32) -> Vec<u8> {
    let mut all = Vec::new();
    for (kind, data) in records {
        let (bytes, next) = frame(*kind, data, checksum);
        all.extend(bytes);
        checksum = next;
    }
    all
}

/// A record in its frame, and its checksum.
fn frame(kind: u64, data: &[u8], previous: u32) -> (Vec<u8>, u32) {
    let checksum = continued(previous, data);
    let record = [
        encode::number(1, kind),
        encode::number(2, checksum.into()),
        encode::bytes(3, data),
    ]
    .concat();
    let padding = record.len().next_multiple_of(8) - record.len();
    let mut length = (record.len() as u64).to_le_bytes();
    if padding > 0 {
        length[7] = 0x80 | padding as u8;
    }
    ([&length[..], &record, &vec![0; padding]].concat(), checksum)
}

/// Logs for tests.
#[cfg(test)]
pub(crate) mod written {
    use super::*;

    /// A file with these records, each after its kind.
    pub(in crate::syntax::etcd) fn file(records: &[(u64, Vec<u8>)]) -> Vec<u8> {
        [frames(records, 0), vec![0; 1024]].concat()
    }

    /// A log that has an entry for each term in the list, and notes the first as committed.
    pub(crate) fn log(cluster_id: u64, terms: &[u64]) -> Vec<u8> {
        let mut records = vec![
            (METADATA, encode::number(2, cluster_id)),
            (STATE, encode::number(3, 1)),
        ];
        for (index, term) in (1..).zip(terms) {
            let entry = [
                encode::number(2, *term),
                encode::number(3, index),
                encode::bytes(4, &[7; 1500]),
            ];
            records.push((ENTRY, entry.concat()));
        }
        file(&records)
    }

    /// How many entries etcd would apply at once.
    pub(crate) fn committed(folder: &Path) -> u64 {
        LogTail::read(folder).unwrap().committed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder_with(log: &[u8]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("0-0.wal"), log).unwrap();
        folder
    }

    #[test]
    fn every_checksum_in_a_real_log_holds() {
        let tail = LogTail::read(Path::new(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/testdata/etcd"
        )))
        .unwrap();
        assert!(tail.end.cluster_id != 0 && tail.end.index >= tail.committed && tail.committed > 1);
    }

    #[test]
    fn entries_past_the_commit_mark_count_and_get_committed() {
        let folder = folder_with(&written::log(9, &[1, 2, 2]));
        let tail = LogTail::read(folder.path()).unwrap();
        assert_eq!(
            (
                tail.end.cluster_id,
                tail.end.term,
                tail.end.index,
                tail.committed
            ),
            (9, 2, 3, 1)
        );
        tail.commit_all().unwrap();
        assert_eq!(written::committed(folder.path()), 3);
    }

    #[test]
    fn updates_follow_the_last_entry_and_a_second_try_takes_their_place() {
        let folder = folder_with(&written::log(9, &[1, 2, 2]));
        let last = LogTail::read(folder.path()).unwrap().end;
        let update = MemberUpdate {
            id: 7,
            peer_urls: vec!["https://10.0.0.9:2380".into()],
        };
        for _ in 0..2 {
            let tail = LogTail::read(folder.path()).unwrap();
            tail.commit_after(last, &[update.clone(), update.clone()])
                .unwrap();
        }
        let tail = LogTail::read(folder.path()).unwrap();
        assert_eq!((tail.end.term, tail.end.index, tail.committed), (2, 5, 5));
    }

    #[test]
    fn a_torn_last_write_is_dropped_and_other_damage_is_an_error() {
        let whole = written::log(9, &[1, 1, 1]);
        let end = whole.len() - 1024;
        let mut torn = whole.clone();
        torn[(end - 600) / 512 * 512..].fill(0);
        let folder = folder_with(&torn);
        LogTail::read(folder.path()).unwrap().commit_all().unwrap();
        assert_eq!(written::committed(folder.path()), 2);

        let mut flipped = whole;
        flipped[200] ^= 1;
        assert!(matches!(
            LogTail::read(folder_with(&flipped).path()),
            Err(LogError::Damaged(_))
        ));
    }

    #[test]
    fn a_newer_term_beats_a_longer_log() {
        let end = |term, index| LogEnd {
            cluster_id: 1,
            term,
            index,
        };
        assert!(end(3, 10).is_beyond(&end(2, 50)) && !end(3, 10).is_beyond(&end(3, 10)));
    }
}
