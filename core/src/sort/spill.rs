//! A sorted run in a scratch file.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;

use super::block::{Block, size_bytes};
use super::ipc::{decode_columns, encode_columns};
use crate::error::Doing;
use crate::host::Host;
use crate::{Error, Result};

/// Spills are compressed once they take more than this part of the disk. Until then, room is cheaper
/// than time.
const UNCOMPRESSED_SHARE: u64 = 16;

/// The file has no name, so it goes when the process does.
pub struct Spill {
    file: File,
    block_sizes: Vec<usize>,
    size_bytes: u64,
    /// What the sort's other spills take.
    earlier_bytes: u64,
}

impl Spill {
    pub fn new(host: &Host, earlier_bytes: u64) -> Result<Self> {
        let file = tempfile::tempfile_in(&host.scratch).doing(spilling(host))?;
        Ok(Self { file, block_sizes: Vec::new(), size_bytes: 0, earlier_bytes })
    }

    /// Refuses a block that does not fit on the disk.
    pub fn append(&mut self, host: &Host, columns: Block) -> Result<()> {
        let used_bytes = self.earlier_bytes + self.size_bytes;
        let compress =
            used_bytes + size_bytes(&columns) as u64 > host.disk_bytes / UNCOMPRESSED_SHARE;
        let block = encode_columns(columns.into_iter().map(|it| (String::new(), it)), compress)?;
        if used_bytes + block.len() as u64 > host.disk_bytes {
            return Err(Error::refused(format!(
                "sorting the batch takes more than the limit of {} of scratch disk in {}",
                bytesize::ByteSize(host.disk_bytes).display().si(),
                host.scratch.display()
            ))
            .with_remedy("apply fewer files at once"));
        }
        self.file.write_all_at(&block, self.size_bytes).doing(spilling(host))?;
        self.block_sizes.push(block.len());
        self.size_bytes += block.len() as u64;
        Ok(())
    }

    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    pub fn read(self) -> impl Iterator<Item = Result<Block>> {
        let file = self.file;
        self.block_sizes.into_iter().map(move |size_bytes| {
            let mut block = Vec::with_capacity(size_bytes);
            let read = (&file).take(size_bytes as u64).read_to_end(&mut block);
            read.doing("reading a spilled sort")?;
            Ok(decode_columns(block.into())?.into_parts().1)
        })
    }
}

fn spilling(host: &Host) -> String {
    format!("spilling a sort to {}", host.scratch.display())
}
