//! A read-only walker for bbolt files that takes no lock and holds only the pages on its path.
//!
//! A running etcd may reuse a page while it is being walked. Every page is therefore checked against what its parent
//! says of it, and anything unexpected is reported as damage, never read on.

use std::cell::Cell;
use std::fmt;
use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::input::{Content, Fault};

const MAGIC: u32 = 0xED0C_DAED;
const HEADER: usize = 16;
const ELEMENT: usize = 16;
const BRANCH: u16 = 1;
const LEAF: u16 = 2;
const MAX_DEPTH: usize = 16;
/// etcd's values are at most a few MiB, and a page holds few large ones.
const MAX_PAGE_RUN: u64 = 48 << 20;
const MAX_BRANCH_RUN: u64 = 1 << 20;

#[derive(Debug)]
pub(super) enum Damage {
    Truncated,
    Page(u64),
    Record,
    Other(String),
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated => {
                f.write_str("etcd's data is truncated: it ends before its last page")
            }
            Self::Page(id) => write!(f, "etcd's data is torn or damaged at page {id}"),
            Self::Record => f.write_str("etcd's data is torn or damaged: a record does not decode"),
            Self::Other(reason) => f.write_str(reason),
        }
    }
}

impl From<std::io::Error> for Damage {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::UnexpectedEof => Self::Truncated,
            _ => Self::Other(Fault::from(error).to_string()),
        }
    }
}

pub(crate) fn is_database(head: &[u8]) -> bool {
    u32_at(head, 16) == Some(MAGIC)
}

enum Storage<'a> {
    File(File),
    Memory(&'a [u8]),
}

impl Storage<'_> {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), Damage> {
        match self {
            Self::File(file) => Ok(file.read_exact_at(buffer, offset)?),
            Self::Memory(bytes) => {
                let found = usize::try_from(offset)
                    .ok()
                    .and_then(|start| bytes.get(start..)?.get(..buffer.len()));
                found
                    .map(|found| buffer.copy_from_slice(found))
                    .ok_or(Damage::Truncated)
            }
        }
    }

    /// The newer of the two meta pages whose checksum holds.
    fn meta(&self) -> Result<Meta, Damage> {
        let at = |offset: u64| {
            let mut bytes = [0; 80];
            self.read(offset, &mut bytes)
                .ok()
                .and_then(|()| Meta::parse(&bytes))
        };
        let first = at(0);
        let second = match first {
            Some(first) => at(first.page_size),
            None => (9..=16).find_map(|shift| at(1 << shift)),
        };
        let newest = first
            .into_iter()
            .chain(second)
            .max_by_key(|meta| meta.transaction);
        newest.ok_or_else(|| {
            Damage::Other("not etcd's data, or encrypted or damaged: it has no valid header".into())
        })
    }
}

#[derive(Clone, Copy)]
struct Meta {
    page_size: u64,
    root: u64,
    pages: u64,
    transaction: u64,
}

impl Meta {
    fn parse(page: &[u8; 80]) -> Option<Self> {
        let fnv = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        let checksum = page[16..72].iter().fold(0xcbf2_9ce4_8422_2325, fnv);
        let page_size = u64::from(u32_at(page, 24)?);
        let is_valid = is_database(page)
            && u64_at(page, 72)? == checksum
            && (512..=1 << 20).contains(&page_size);
        is_valid.then_some(Self {
            page_size,
            root: u64_at(page, 32)?,
            pages: u64_at(page, 56)?,
            transaction: u64_at(page, 64)?,
        })
    }
}

/// A bucket's top page, already read.
pub(super) struct Bucket(Page);

pub(super) struct Database<'a> {
    storage: Storage<'a>,
    meta: Meta,
    /// Pages read so far. Reading many more than exist means that they form a cycle.
    pages_read: Cell<u64>,
}

type Visit<'a> = dyn FnMut(&[u8], &[u8]) -> Result<(), Damage> + 'a;

impl<'a> Database<'a> {
    pub(super) fn open(content: &'a Content) -> Result<Self, Damage> {
        let storage = match content {
            Content::Disk(path) => Storage::File(File::open(path)?),
            Content::Memory(bytes) => Storage::Memory(bytes),
        };
        let meta = storage.meta()?;
        meta.pages
            .checked_mul(meta.page_size)
            .ok_or(Damage::Page(0))?;
        Ok(Self {
            storage,
            meta,
            pages_read: Cell::new(0),
        })
    }

    pub(super) fn size(&self) -> u64 {
        self.meta.pages * self.meta.page_size
    }

    pub(super) fn transaction(&self) -> u64 {
        self.meta.transaction
    }

    pub(super) fn bucket(&self, name: &[u8]) -> Result<Option<Bucket>, Damage> {
        let mut found = None;
        self.walk_back(
            &Bucket(self.page(self.meta.root)?),
            None,
            &|_| {},
            &mut |key, value| {
                if key == name {
                    found = Some(value.to_vec());
                }
                Ok(())
            },
        )?;
        let page = match found {
            None => None,
            // A small bucket's page follows its header, which then names no page.
            Some(value) => Some(match u64_at(&value, 0).ok_or(Damage::Record)? {
                0 => Page {
                    id: self.meta.root,
                    bytes: value.get(16..).ok_or(Damage::Record)?.to_vec(),
                },
                root => self.page(root)?,
            }),
        };
        // A top page has no parent to check it against. It can be overwritten only after the next commit.
        if self.storage.meta()?.transaction != self.meta.transaction {
            return Err(Damage::Page(self.meta.root));
        }
        Ok(page.map(Bucket))
    }

    /// Visits the records whose keys are less than `below`, from the last to the first.
    pub(super) fn walk_back(
        &self,
        bucket: &Bucket,
        below: Option<&[u8]>,
        progress: &dyn Fn(u64),
        visit: &mut Visit,
    ) -> Result<(), Damage> {
        self.descend(&bucket.0, below, 0, progress, visit)
    }

    fn descend(
        &self,
        page: &Page,
        below: Option<&[u8]>,
        depth: usize,
        progress: &dyn Fn(u64),
        visit: &mut Visit,
    ) -> Result<(), Damage> {
        let damaged = || Damage::Page(page.id);
        let elements = page
            .elements()
            .filter(|_| depth < MAX_DEPTH)
            .ok_or_else(damaged)?;
        progress(page.bytes.len() as u64);
        for (index, element) in elements
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, e)| below.is_none_or(|below| e.key < below))
        {
            let Some(child) = element.child else {
                visit(element.key, element.value)?;
                continue;
            };
            let child = self.page(child)?;
            let next = elements.get(index + 1).map(|next| next.key);
            let fits = child.key_range().is_some_and(|(first, last)| {
                first == element.key && next.is_none_or(|next| last < next)
            });
            if !fits {
                return Err(Damage::Page(child.id));
            }
            self.descend(&child, below, depth + 1, progress, visit)?;
        }
        Ok(())
    }

    fn page(&self, id: u64) -> Result<Page, Damage> {
        let size = self.meta.page_size;
        if !(2..self.meta.pages).contains(&id)
            || self.pages_read.get() > self.meta.pages.saturating_mul(2) + 16
        {
            return Err(Damage::Page(id));
        }
        let mut bytes = vec![0; size as usize];
        self.storage.read(id * size, &mut bytes)?;
        let run = 1 + u64::from(u32_at(&bytes, 12).unwrap_or(0));
        let limit = if u16_at(&bytes, 8) == Some(LEAF) {
            MAX_PAGE_RUN
        } else {
            MAX_BRANCH_RUN
        };
        if u64_at(&bytes, 0) != Some(id) || run * size > limit || run > self.meta.pages - id {
            return Err(Damage::Page(id));
        }
        if run > 1 {
            bytes.resize((run * size) as usize, 0);
            self.storage
                .read((id + 1) * size, &mut bytes[size as usize..])?;
        }
        self.pages_read.set(self.pages_read.get() + run);
        Ok(Page { id, bytes })
    }
}

struct Page {
    id: u64,
    bytes: Vec<u8>,
}

struct Element<'a> {
    key: &'a [u8],
    value: &'a [u8],
    child: Option<u64>,
}

impl Page {
    fn count(&self) -> Option<usize> {
        u16_at(&self.bytes, 10).map(usize::from)
    }

    fn element(&self, index: usize) -> Option<Element<'_>> {
        let at = self.bytes.get(HEADER + index * ELEMENT..)?;
        let number = |offset| u32_at(at, offset).map(|number| number as usize);
        match u16_at(&self.bytes, 8)? {
            BRANCH => Some(Element {
                key: at.get(number(0)?..)?.get(..number(4)?)?,
                value: &[],
                child: Some(u64_at(at, 8)?),
            }),
            LEAF => {
                let (key, rest) = at.get(number(4)?..)?.split_at_checked(number(8)?)?;
                Some(Element {
                    key,
                    value: rest.get(..number(12)?)?,
                    child: None,
                })
            }
            _ => None,
        }
    }

    /// `None` unless all are within the page, apart from each other and in order.
    fn elements(&self) -> Option<Vec<Element<'_>>> {
        let elements = (0..self.count()?)
            .map(|index| self.element(index))
            .collect::<Option<Vec<_>>>()?;
        let used: usize = elements
            .iter()
            .map(|element| element.key.len() + element.value.len())
            .sum();
        let is_sound = matches!(u16_at(&self.bytes, 8)?, BRANCH | LEAF) && used <= self.bytes.len();
        (is_sound && elements.is_sorted_by(|a, b| a.key < b.key)).then_some(elements)
    }

    fn key_range(&self) -> Option<(&[u8], &[u8])> {
        Some((
            self.element(0)?.key,
            self.element(self.count()?.checked_sub(1)?)?.key,
        ))
    }
}

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    bytes
        .get(at..)?
        .first_chunk()
        .copied()
        .map(u16::from_le_bytes)
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    bytes
        .get(at..)?
        .first_chunk()
        .copied()
        .map(u32::from_le_bytes)
}

fn u64_at(bytes: &[u8], at: usize) -> Option<u64> {
    bytes
        .get(at..)?
        .first_chunk()
        .copied()
        .map(u64::from_le_bytes)
}
