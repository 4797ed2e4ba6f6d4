//! Content that is too large for the scratch disk, read a block at a time from where it is.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, Read};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use bytes::Bytes;

use super::lanes::lanes;
use crate::host::Host;
use crate::storage::{ObjectInfo, Storage};
use crate::{Error, Result};

const BLOCK_BYTES: u64 = 1 << 20;
/// Each lane reads a segment, and looks past its end for the start of the next.
const CACHED_BLOCKS_PER_LANE: usize = 8;
/// How many blocks one request takes, while an object is read from front to back.
const READ_AHEAD_BLOCKS: u64 = 4;

/// Given the number of a wanted block, returns the number of some block, and the bytes from there.
/// It is called until the wanted one has come.
type Fetch = Box<dyn FnMut(u64) -> Result<(u64, Bytes)> + Send>;

pub struct Stream {
    size_bytes: u64,
    /// Whether going back means decoding everything from the start again.
    is_sequential: bool,
    cache: Mutex<Cache>,
    /// Once a read has failed, all later ones do. So no caller can take a failure for the end.
    failure: OnceLock<Error>,
}

struct Cache {
    fetch: Fetch,
    /// With their numbers. The one that was used last is at the back.
    blocks: VecDeque<(u64, Bytes)>,
    capacity: usize,
}

impl Stream {
    pub const CHUNK_BYTES: u64 = READ_AHEAD_BLOCKS * BLOCK_BYTES;

    /// An object in a store, for as long as it stays as it was listed.
    pub fn of_object(host: &Host, storage: Storage, object: ObjectInfo) -> Self {
        let (size_bytes, mut next) = (object.size_bytes, 0);
        let fetch = move |number: u64| {
            next = number + if number == next { READ_AHEAD_BLOCKS } else { 1 };
            let range = number * BLOCK_BYTES..size_bytes.min(next * BLOCK_BYTES);
            let bytes = storage.read_ranges(&object.path, &[range]);
            if storage.head(&object.path)?.is_none_or(|now| now.etag != object.etag) {
                let url = storage.url(&object.path);
                return Err(Error::transient(format!("{url} changed while it was being read")));
            }
            Ok((number, bytes?.swap_remove(0)))
        };
        Self::new(host, size_bytes, false, Box::new(fetch))
    }

    /// Content that lies in objects of [`Self::CHUNK_BYTES`] each, whose paths end in their numbers.
    pub fn of_chunks(host: &Host, storage: Storage, prefix: String, size_bytes: u64) -> Self {
        let fetch = move |number: u64| {
            let chunk = number * BLOCK_BYTES / Self::CHUNK_BYTES;
            let origin = chunk * Self::CHUNK_BYTES;
            let range = number * BLOCK_BYTES - origin..(size_bytes - origin).min(Self::CHUNK_BYTES);
            Ok((number, storage.read_ranges(&format!("{prefix}{chunk}"), &[range])?.swap_remove(0)))
        };
        Self::new(host, size_bytes, false, Box::new(fetch))
    }

    /// The output of the decoder that `open` gives, which is known to have `size_bytes`.
    pub(super) fn of_decoder(
        host: &Host,
        size_bytes: u64,
        open: impl Fn() -> Result<Box<dyn Read + Send>> + Send + 'static,
        failure: impl Fn(io::Error) -> Error + Send + 'static,
    ) -> Self {
        let mut decoder: Option<(u64, Box<dyn Read + Send>)> = None;
        let fetch = move |wanted: u64| {
            let (number, mut reader) = match decoder.take() {
                Some((next, reader)) if next <= wanted => (next, reader),
                _ => (0, open()?),
            };
            let mut block = vec![0; BLOCK_BYTES.min(size_bytes - number * BLOCK_BYTES) as usize];
            reader.read_exact(&mut block).map_err(&failure)?;
            decoder = Some((number + 1, reader));
            Ok((number, block.into()))
        };
        Self::new(host, size_bytes, true, Box::new(fetch))
    }

    fn new(host: &Host, size_bytes: u64, is_sequential: bool, fetch: Fetch) -> Self {
        let capacity = CACHED_BLOCKS_PER_LANE * (lanes(host) + 1);
        let cache = Mutex::new(Cache { fetch, blocks: VecDeque::new(), capacity });
        Self { size_bytes, is_sequential, cache, failure: OnceLock::new() }
    }

    pub(super) fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    pub fn is_sequential(&self) -> bool {
        self.is_sequential
    }

    /// Why reads fail, if they do.
    pub(super) fn failure(&self) -> Option<&Error> {
        self.failure.get()
    }

    pub(super) fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<usize> {
        let failed = |error: &Error| io::Error::other(error.redacted().to_string());
        if let Some(error) = self.failure() {
            return Err(failed(error));
        } else if offset >= self.size_bytes {
            return Ok(0);
        }
        let block = self.cache().block(offset / BLOCK_BYTES);
        let block = block.map_err(|error| failed(self.failure.get_or_init(|| error)))?;
        (&block[(offset % BLOCK_BYTES) as usize..]).read(out)
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Cache {
    fn block(&mut self, wanted: u64) -> Result<Bytes> {
        loop {
            let position = self.blocks.iter().position(|(number, _)| *number == wanted);
            if let Some((number, block)) = position.and_then(|it| self.blocks.remove(it)) {
                self.blocks.push_back((number, block.clone()));
                return Ok(block);
            }
            let (first, bytes) = (self.fetch)(wanted)?;
            let blocks = bytes.chunks(BLOCK_BYTES as usize).map(|block| bytes.slice_ref(block));
            self.blocks.extend((first..).zip(blocks));
            self.blocks.drain(..self.blocks.len().saturating_sub(self.capacity));
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("size_bytes", &self.size_bytes).finish_non_exhaustive()
    }
}
