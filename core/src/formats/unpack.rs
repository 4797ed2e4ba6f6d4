//! Takes the layers off a file, once, and tells its format by its content, whatever its name says.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytesize::ByteSize;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::archive::Archive;
use super::arrow_file::ArrowFile;
use super::avro::AvroFile;
use super::decrypt::{self, FindKey};
use super::json::JsonFile;
use super::layer::Layer;
use super::parquet::{self, Access, ParquetFile};
use super::{Extent, Format, Handle, InputFile, Location, Scratch, Stream, encoding, xlsx};
use crate::Result;
use crate::error::Doing;
use crate::host::Host;

const UNPACKING: &str = "unpacking a change file";
const BLOCK_BYTES: usize = 256 << 10;
const HEAD_BYTES: u64 = 4096;
/// Parquet inside gzip is common, and gzip inside gzip happens.
const MAX_LAYERS: usize = 3;
/// After this much, the rate at which a file expands is taken to hold for the rest of it.
const PROBE_BYTES: u64 = 128 << 20;
/// A file that the scratch disk cannot hold may unpack to this many times its size.
const MAX_STREAMED_EXPANSION: u64 = 64;

pub enum Content {
    /// UTF-8, in which there may be CSV or JSON.
    Text(InputFile),
    /// Parquet, Avro, Arrow or a workbook.
    Typed(Box<dyn Format>),
}

pub struct Unpacked {
    pub content: Content,
    pub warnings: Vec<String>,
}

pub struct Unpacker<'a> {
    pub host: &'a Host,
    pub scratch: &'a mut Scratch,
    /// The encoding of text that does not show its own.
    pub encoding: Option<&'a str>,
    /// The sheet to read of a workbook.
    pub sheet: Option<&'a str>,
    /// Is asked only for a file that is encrypted.
    pub find_key: FindKey<'a>,
    pub extent: Extent<'a>,
}

impl Unpacker<'_> {
    pub fn unpack(&mut self, original: &InputFile) -> Result<Unpacked> {
        let typed = |format| Ok(Unpacked { content: Content::Typed(format), warnings: Vec::new() });
        // Each stream has a cache of its own, so only the first file of a batch may become one.
        let max_streamed_bytes = match self.scratch.is_unused() {
            true => original.open()?.size_bytes().saturating_mul(MAX_STREAMED_EXPANSION),
            false => 0,
        };
        let (mut file, mut decrypted) = (original.clone(), false);
        for depth in 0..=MAX_LAYERS {
            let (head, size_bytes) = head_and_size(&file)?;
            let may_be_aes = !decrypted && size_bytes >= 32 && size_bytes.is_multiple_of(16);
            let is_named_aes = depth == 0 && file.name.ends_with(".aes");
            let layer = match head[..] {
                // An IV is random, so two bytes of it would too often pass for gzip's signature.
                [0x1f, 0x8b, 8, ..32, ..] | [0x1f, 0x8b] | [0x1f, 0x8b, 8] => Layer::Gzip,
                [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Layer::Zstd,
                [b'B', b'Z', b'h', _, 0x31, 0x41, 0x59, 0x26, 0x53, 0x59, ..]
                | [b'B', b'Z', b'h', _, 0x17, 0x72, 0x45, 0x38, 0x50, 0x90, ..] => Layer::Bzip2,
                [b'P', b'K', 3, 4, ..] => {
                    let (archive, host, sheet) = (Archive::open(&file)?, self.host, self.sheet);
                    if archive.is_workbook() {
                        let rows = |out: &mut _| xlsx::write_rows(host, archive, sheet, out);
                        let rows = self.scratch.write(host, &file, rows)?;
                        return typed(Box::new(JsonFile::of_lines(rows)));
                    }
                    file = self.scratch.write(host, &file, |out| archive.write_only_file(out))?;
                    continue;
                }
                // A CSV header such as PAR1,PAR2 goes on in printable characters.
                [b'P', b'A', b'R', b'1' | b'E', ..] if !is_line_of_text(&head) => {
                    return typed(Box::new(self.open_parquet(file, head[3] == b'E')?));
                }
                [b'O', b'b', b'j', 1, ..] => return typed(Box::new(AvroFile::open(file)?)),
                [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
                    return typed(Box::new(ArrowFile::open(file, head[0] == 0xff)?));
                }
                _ if decrypted && decrypt::is_noise(&head) => {
                    return Err(decrypt::wrong_key(&file));
                }
                _ if may_be_aes
                    && (is_named_aes || decrypt::is_noise(&head) && !has_signature(&head)) =>
                {
                    let secret = (self.find_key)()?.ok_or_else(|| decrypt::no_key(&file))?;
                    decrypted = true;
                    Layer::Aes(decrypt::keys(&file, &secret, &[32])?.swap_remove(0))
                }
                _ if is_named_aes && size_bytes > 0 => {
                    return Err(file.refuse("its AES content is cut off"));
                }
                _ => return self.decode_text(file, &head, size_bytes, max_streamed_bytes),
            };
            file = self.remove(layer, &file, max_streamed_bytes)?.0;
        }
        Err(file.refuse(format!("it is compressed more than the limit of {MAX_LAYERS} times over")))
    }

    fn open_parquet(&mut self, file: InputFile, footer_is_encrypted: bool) -> Result<ParquetFile> {
        if file.location.stream().is_some_and(Stream::is_sequential) {
            let refusal = file.refuse("it unpacks to more Parquet than fits half the scratch disk");
            return Err(refusal.with_remedy("send the Parquet file as it is"));
        }
        match parquet::access(&file, footer_is_encrypted, self.find_key)? {
            Access::Plain => ParquetFile::open(file, None),
            Access::With(key) => ParquetFile::open(file, Some(key)),
            Access::Foreign(secret) => {
                let path = self.scratch.new_path(self.host)?;
                parquet::decrypt_with_duckdb(self.host, &file, &path, &secret)?;
                let copy = InputFile { location: Location::Local(path), ..file };
                self.scratch.count(copy.open()?.size_bytes());
                ParquetFile::open(copy, None)
            }
        }
    }

    /// What the file shows outranks the setting, which outranks a guess.
    fn decode_text(
        &mut self,
        mut file: InputFile,
        head: &[u8],
        size_bytes: u64,
        max_streamed_bytes: u64,
    ) -> Result<Unpacked> {
        let labelled = self.encoding.and_then(|label| Encoding::for_label(label.as_bytes()));
        let known = encoding::shown_by(head).or(labelled);
        let is_utf16 = known.is_some_and(|it| it == UTF_16LE || it == UTF_16BE);
        let start = known.filter(|_| is_utf16).map(|encoding| encoding.decode(head).0);
        refuse_binary(&file, head, start.as_deref().map_or(head, str::as_bytes))?;
        let encoding = known.map_or_else(|| self.guess_encoding(&file), Ok)?;
        let (name, mut warnings) = (encoding.name(), Vec::new());
        if is_utf16 && size_bytes % 2 == 1 {
            return Err(file.refuse(format!("its {name} content is cut off")));
        } else if encoding != UTF_8 {
            let has_replacement;
            (file, has_replacement) =
                self.remove(Layer::Text(encoding), &file, max_streamed_bytes)?;
            // Only UTF-16 can hold the character that the decoder puts in place of a malformed one.
            if has_replacement && !is_utf16 {
                let cause = format!("some of its bytes are no character in {name}");
                return Err(file.refuse(cause).with_remedy("set csv.encoding to the file's"));
            } else if has_replacement {
                warnings.push(format!("it has U+FFFD, which also stands in for malformed {name}"));
            }
        }
        if known.is_none() && encoding != UTF_8 {
            warnings.push(format!("it is not UTF-8, and was read as {name}; set csv.encoding to confirm or correct that"));
        }
        Ok(Unpacked { content: Content::Text(file), warnings })
    }

    /// Only its end can show that a file is all ASCII. Every row is checked to be UTF-8 anyway.
    fn guess_encoding(&self, file: &InputFile) -> Result<&'static Encoding> {
        let unreadable = |cause| file.unreadable(cause);
        let may_presume = !matches!(self.extent, Extent::Whole);
        if !may_presume || !encoding::starts_as_ascii(file.open()?).map_err(unreadable)? {
            return encoding::guess(file.open()?).map_err(unreadable);
        }
        if let Extent::Presumed(presumption) = self.extent {
            presumption.rely();
        }
        Ok(UTF_8)
    }

    /// Copies what is under the layer to a scratch file. If that takes over half the room, and at
    /// most `max_streamed_bytes`, it is only measured, and decoded again whenever it is read. Also
    /// says whether it has U+FFFD.
    fn remove(
        &mut self,
        layer: Layer,
        file: &InputFile,
        max_streamed_bytes: u64,
    ) -> Result<(InputFile, bool)> {
        let (path, room_bytes) =
            (self.scratch.new_path(self.host)?, self.scratch.room_bytes(self.host));
        let max_copied_bytes =
            if max_streamed_bytes > room_bytes { room_bytes / 2 } else { room_bytes };
        let mut output = Some(File::create(&path).doing(UNPACKING)?);
        let (input, read_bytes) = (file.open()?, Arc::new(AtomicU64::new(0)));
        let input_bytes = input.size_bytes();
        let mut reader = layer.decoder(file, Counted { input, count: read_bytes.clone() })?;
        let (mut block, mut size_bytes, mut has_replacement) = (vec![0; BLOCK_BYTES], 0, false);
        loop {
            let count = reader.read(&mut block).map_err(|cause| layer.failure(file, cause))?;
            if count == 0 {
                break;
            }
            size_bytes += count as u64;
            let mut expected_bytes = size_bytes;
            if size_bytes > PROBE_BYTES {
                // Halved, to spare a file whose start compresses better than its end.
                let times = input_bytes / read_bytes.load(Ordering::Relaxed).max(1);
                expected_bytes = expected_bytes.max(size_bytes.saturating_mul(times) / 2);
            }
            if expected_bytes > room_bytes.max(max_streamed_bytes) {
                let limit = ByteSize(room_bytes);
                let cause = format!("it unpacks to more than the limit of {limit} of scratch disk");
                return Err(file.refuse(cause).with_remedy("split it"));
            }
            has_replacement |=
                memchr::memmem::find(&block[..count], "\u{fffd}".as_bytes()).is_some();
            if output.take_if(|_| size_bytes > max_copied_bytes).is_some() {
                std::fs::remove_file(&path).doing(UNPACKING)?;
            }
            output.iter_mut().try_for_each(|it| it.write_all(&block[..count])).doing(UNPACKING)?;
        }
        let location = if output.is_some() {
            self.scratch.count(size_bytes);
            Location::Local(path)
        } else {
            Location::Streamed(layer.stream(self.host, file, size_bytes).into())
        };
        Ok((InputFile { location, ..file.clone() }, has_replacement))
    }
}

/// Tells how far a decoder has come in its input.
struct Counted {
    input: Handle,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
        self.input.read(out).inspect(|it| _ = self.count.fetch_add(*it as u64, Ordering::Relaxed))
    }
}

/// The file's first bytes, and its size.
fn head_and_size(file: &InputFile) -> Result<(Vec<u8>, u64)> {
    let (input, mut head) = (file.open()?, Vec::new());
    let size_bytes = input.size_bytes();
    input.take(HEAD_BYTES).read_to_end(&mut head).map_err(|cause| file.unreadable(cause))?;
    Ok((head, size_bytes))
}

fn is_line_of_text(head: &[u8]) -> bool {
    let head = &head[..head.len().min(512)];
    head.contains(&b'\n') && head.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace())
}

/// Whether the file starts as some formats do that look like noise further on. Shorter signatures
/// would too often match an IV.
fn has_signature(head: &[u8]) -> bool {
    head.starts_with(b"ORC") || infer::archive::is_zip(head) || infer::archive::is_xz(head)
}

/// Refuses a file that is no text, or text of a format that would pass for CSV. `text` is `head` in
/// an encoding that keeps ASCII as it is.
fn refuse_binary(file: &InputFile, head: &[u8], text: &[u8]) -> Result<()> {
    // A value may hold a control character, but a header has none, and no text has many.
    let is_control = |byte: &&u8| matches!(**byte, ..9 | 0x0e..0x1a | 0x1c..0x1f);
    let mut first_line = text.iter().take_while(|byte| !matches!(byte, b'\n' | b'\r'));
    let controls = text.iter().filter(is_control).count();
    let is_utf8 = text.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count() < 2;
    let is_binary = first_line.any(|byte| *byte < 9)
        || (controls >= 4 && controls * if is_utf8 { 4 } else { 32 } > text.len());
    let format = match infer::get(head).map(|kind| kind.extension()) {
        Some(format @ ("pdf" | "rtf" | "xml" | "html")) => Some(format),
        _ if !is_binary => return Ok(()),
        _ if head.starts_with(b"ORC") => Some("ORC"),
        format => format,
    };
    let known = "Parquet, Avro, Arrow, CSV, JSON or XLSX, plain or in gzip, zstd, bzip2 or zip";
    Err(match format {
        Some(format) => {
            let cause = format!("its format is {}, which cannot be read", format.to_uppercase());
            file.refuse(cause).with_remedy("save it as CSV, JSON or Parquet")
        }
        None => file.refuse(format!("it is not {known}")),
    })
}
