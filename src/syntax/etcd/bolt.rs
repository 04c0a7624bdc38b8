//! A read-only walker for bbolt files that takes no lock and holds only the pages on its path.
//!
//! A running etcd may reuse a page while it is being walked. Every page is therefore checked against what its parent
//! says of it, and anything unexpected is reported as damage, never read on.

use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::FileExt;

use super::error::EtcdError;
use super::page::{BoltPage, Payload, u32_at, u64_at};
use crate::input::Content;

const MAGIC: u32 = 0xED0C_DAED;
/// Offsets in each of the two meta pages with which a file starts.
const MAGIC_AT: usize = 16;
const PAGE_SIZE_AT: usize = 24;
const ROOT_AT: usize = 32;
const PAGE_COUNT_AT: usize = 56;
const TRANSACTION_AT: usize = 64;
const CHECKSUM_AT: usize = 72;
const META_SIZE: usize = 80;

const BUCKET_HEADER_SIZE: usize = 16;

/// A tree this deep would hold more keys than any disk, so a deeper one is damaged.
const MAX_DEPTH: usize = 16;
/// etcd's values are at most a few MiB, and a page holds few large ones. A page that claims more is damaged.
const MAX_LEAF_SIZE: u64 = 48 << 20;
const MAX_BRANCH_SIZE: u64 = 1 << 20;

pub(crate) fn is_database(head: &[u8]) -> bool {
    u32_at(head, MAGIC_AT) == Some(MAGIC)
}

enum Storage<'a> {
    File(File),
    Memory(&'a [u8]),
}

impl Storage<'_> {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), EtcdError> {
        match self {
            Self::File(file) => file.read_exact_at(buffer, offset)?,
            Self::Memory(bytes) => {
                let rest = usize::try_from(offset)
                    .ok()
                    .and_then(|start| bytes.get(start..));
                let wanted = rest.and_then(|rest| rest.get(..buffer.len()));
                buffer.copy_from_slice(wanted.ok_or(EtcdError::Truncated)?);
            }
        }
        Ok(())
    }

    /// The newer of the two meta pages whose checksum holds. bbolt writes them in turn, so that one is always whole.
    fn meta(&self) -> Result<Meta, EtcdError> {
        let first = self.meta_at(0);
        let second = match first {
            Some(first) => self.meta_at(first.page_size),
            // Only a meta page says how large pages are, so each size from 512 bytes to 64 KiB is tried.
            None => (9..=16).find_map(|shift| self.meta_at(1 << shift)),
        };
        let whole = first.into_iter().chain(second);
        whole
            .max_by_key(|meta| meta.transaction)
            .ok_or(EtcdError::NoHeader)
    }

    fn meta_at(&self, offset: u64) -> Option<Meta> {
        let mut bytes = [0; META_SIZE];
        self.read(offset, &mut bytes).ok()?;
        Meta::parse(&bytes)
    }
}

#[derive(Clone, Copy)]
struct Meta {
    page_size: u64,
    /// The page that lists the buckets.
    root: u64,
    page_count: u64,
    transaction: u64,
}

impl Meta {
    fn parse(page: &[u8; META_SIZE]) -> Option<Self> {
        let page_size = u64::from(u32_at(page, PAGE_SIZE_AT)?);
        let is_whole = u64_at(page, CHECKSUM_AT)? == fnv1a(&page[MAGIC_AT..CHECKSUM_AT]);
        if !is_database(page) || !is_whole || !(512..=1 << 20).contains(&page_size) {
            return None;
        }
        Some(Self {
            page_size,
            root: u64_at(page, ROOT_AT)?,
            page_count: u64_at(page, PAGE_COUNT_AT)?,
            transaction: u64_at(page, TRANSACTION_AT)?,
        })
    }
}

fn fnv1a(bytes: &[u8]) -> u64 {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    for byte in bytes {
        hash = (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    }
    hash
}

/// A bucket's top page, already read.
pub(super) struct Bucket(BoltPage);

pub(super) struct Database<'a> {
    storage: Storage<'a>,
    meta: Meta,
    pages_read: Cell<u64>,
}

/// Takes one record's key and value.
type VisitRecord<'a> = dyn FnMut(&[u8], &[u8]) -> Result<(), EtcdError> + 'a;

impl<'a> Database<'a> {
    pub(super) fn open(content: &'a Content) -> Result<Self, EtcdError> {
        let storage = match content {
            Content::Disk(path) => Storage::File(File::open(path)?),
            Content::Memory(bytes) | Content::TooLarge(bytes) => Storage::Memory(bytes),
        };
        let meta = storage.meta()?;
        if meta.page_count.checked_mul(meta.page_size).is_none() {
            return Err(EtcdError::DamagedPage(0));
        }
        Ok(Self {
            storage,
            meta,
            pages_read: Cell::new(0),
        })
    }

    pub(super) fn size(&self) -> u64 {
        self.meta.page_count * self.meta.page_size
    }

    pub(super) fn transaction(&self) -> u64 {
        self.meta.transaction
    }

    pub(super) fn bucket(&self, name: &[u8]) -> Result<Option<Bucket>, EtcdError> {
        let buckets = Bucket(self.page(self.meta.root)?);
        let page = match self.value(&buckets, name)? {
            Some(record) => Some(self.top_page(&record)?),
            None => None,
        };
        // A top page has no parent to check it against. It can be overwritten only after the next commit.
        if self.storage.meta()?.transaction != self.meta.transaction {
            return Err(EtcdError::DamagedPage(self.meta.root));
        }
        Ok(page.map(Bucket))
    }

    /// For a small bucket, as all of it is walked.
    pub(super) fn value(&self, bucket: &Bucket, name: &[u8]) -> Result<Option<Vec<u8>>, EtcdError> {
        let mut found = None;
        self.walk_back(bucket, None, &|_| {}, &mut |key, value| {
            if key == name {
                found = Some(value.to_vec());
            }
            Ok(())
        })?;
        Ok(found)
    }

    fn top_page(&self, bucket: &[u8]) -> Result<BoltPage, EtcdError> {
        let id = u64_at(bucket, 0).ok_or(EtcdError::DamagedRecord)?;
        if id != 0 {
            return self.page(id);
        }
        // A small bucket's page follows its header, which then names no page.
        let inline = bucket.get(BUCKET_HEADER_SIZE..);
        Ok(BoltPage {
            id: self.meta.root,
            bytes: inline.ok_or(EtcdError::DamagedRecord)?.to_vec(),
        })
    }

    /// Visits the records whose keys are less than `below`, from the last to the first.
    pub(super) fn walk_back(
        &self,
        bucket: &Bucket,
        below: Option<&[u8]>,
        advance: &dyn Fn(u64),
        visit: &mut VisitRecord,
    ) -> Result<(), EtcdError> {
        self.descend(&bucket.0, below, 0, advance, visit)
    }

    fn descend(
        &self,
        page: &BoltPage,
        below: Option<&[u8]>,
        depth: usize,
        advance: &dyn Fn(u64),
        visit: &mut VisitRecord,
    ) -> Result<(), EtcdError> {
        if depth >= MAX_DEPTH {
            return Err(EtcdError::DamagedPage(page.id));
        }
        let elements = page.elements().ok_or(EtcdError::DamagedPage(page.id))?;
        advance(page.bytes.len() as u64);
        for (index, element) in elements.iter().enumerate().rev() {
            if below.is_some_and(|below| element.key >= below) {
                continue;
            }
            match element.payload {
                Payload::Value(value) => visit(element.key, value)?,
                Payload::Child(id) => {
                    let next_key = elements.get(index + 1).map(|next| next.key);
                    let child = self.child(id, element.key, next_key)?;
                    self.descend(&child, below, depth + 1, advance, visit)?;
                }
            }
        }
        Ok(())
    }

    /// Reads a page whose keys must start at `first_key` and end before `next_key`.
    fn child(
        &self,
        id: u64,
        first_key: &[u8],
        next_key: Option<&[u8]>,
    ) -> Result<BoltPage, EtcdError> {
        let child = self.page(id)?;
        let (first, last) = child.key_range().ok_or(EtcdError::DamagedPage(id))?;
        if first != first_key || next_key.is_some_and(|next| last >= next) {
            return Err(EtcdError::DamagedPage(id));
        }
        Ok(child)
    }

    fn page(&self, id: u64) -> Result<BoltPage, EtcdError> {
        let Meta {
            page_size,
            page_count,
            ..
        } = self.meta;
        // Reading many more pages than the file has means that they point to each other in a circle.
        let is_circling = self.pages_read.get() > page_count.saturating_mul(2) + 16;
        if is_circling || !(2..page_count).contains(&id) {
            return Err(EtcdError::DamagedPage(id));
        }
        let mut page = BoltPage {
            id,
            bytes: vec![0; page_size as usize],
        };
        self.storage.read(id * page_size, &mut page.bytes)?;

        let length = 1 + u64::from(page.overflow().ok_or(EtcdError::DamagedPage(id))?);
        let max_size = if page.is_leaf() {
            MAX_LEAF_SIZE
        } else {
            MAX_BRANCH_SIZE
        };
        let is_too_long = length * page_size > max_size || length > page_count - id;
        if is_too_long || page.stored_id() != Some(id) {
            return Err(EtcdError::DamagedPage(id));
        }
        if length > 1 {
            page.bytes.resize((length * page_size) as usize, 0);
            let overflow = &mut page.bytes[page_size as usize..];
            self.storage.read((id + 1) * page_size, overflow)?;
        }
        self.pages_read.set(self.pages_read.get() + length);
        Ok(page)
    }
}
