//! A sorted run in a scratch file.

use std::fs::File;
use std::io::{Read, Seek, Write};

use super::{Run, decode_block, encode_block};
use crate::changes::Changes;
use crate::error::Doing;
use crate::host::Host;
use crate::{Error, Result};

/// Spills are compressed once they take more than this part of the disk. Until then, room is cheaper
/// than time.
const UNPACKED_SHARE: u64 = 16;

/// The file has no name, so it goes when the process does.
pub struct Spill {
    file: File,
    block_sizes: Vec<usize>,
}

impl Spill {
    /// Refuses a run that does not fit on the disk beside the `spilled_bytes` of earlier ones.
    pub fn write(host: &Host, run: Run, spilled_bytes: u64) -> Result<Self> {
        let spilling = || format!("spilling a sort to {}", host.scratch.display());
        let file = tempfile::tempfile_in(&host.scratch).doing(spilling())?;
        let mut spill = Self { file, block_sizes: Vec::new() };
        for changes in run {
            let changes = changes?;
            let used_bytes = spilled_bytes + spill.size_bytes();
            let packed =
                used_bytes + changes.size_bytes() as u64 > host.disk_bytes / UNPACKED_SHARE;
            let block = encode_block(&changes, packed)?;
            spill.block_sizes.push(block.len());
            if used_bytes + block.len() as u64 > host.disk_bytes {
                return Err(Error::refused(format!(
                    "sorting the batch takes more than the limit of {} of scratch disk in {}; \
                     apply fewer files at once",
                    bytesize::ByteSize(host.disk_bytes).display().si(),
                    host.scratch.display()
                )));
            }
            spill.file.write_all(&block).doing(spilling())?;
        }
        spill.file.rewind().doing(spilling())?;
        Ok(spill)
    }

    pub fn size_bytes(&self) -> u64 {
        self.block_sizes.iter().sum::<usize>() as u64
    }

    pub fn read(self, width: usize) -> impl Iterator<Item = Result<Changes>> {
        let file = self.file;
        self.block_sizes.into_iter().map(move |size_bytes| {
            let mut block = Vec::with_capacity(size_bytes);
            let read = (&file).take(size_bytes as u64).read_to_end(&mut block);
            read.doing("reading a spilled sort")?;
            decode_block(block.into(), width)
        })
    }
}
