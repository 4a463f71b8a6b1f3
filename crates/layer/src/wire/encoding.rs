//! Compressed bodies.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

/// Why a body could not be decompressed.
#[derive(Debug)]
pub(crate) enum DecodeError {
    TooLarge,
    Corrupt,
}

/// Undoes a body's `Content-Encoding`, chunk by chunk.
pub(crate) enum Inflater {
    Identity,
    Gzip(Box<MultiGzDecoder<Bounded>>),
    Deflate(Box<ZlibDecoder<Bounded>>),
}

impl Inflater {
    /// `None` for an encoding that we cannot read. A few bytes can inflate to gigabytes, so the
    /// output stops at `limit` in all.
    pub(crate) fn new(headers: &HeaderMap, limit: usize) -> Option<Self> {
        let Some(encoding) = headers.get(CONTENT_ENCODING) else {
            return Some(Self::Identity);
        };
        let output = Bounded {
            bytes: Vec::new(),
            room: limit,
        };
        match encoding.as_bytes().to_ascii_lowercase().as_slice() {
            b"" | b"identity" => Some(Self::Identity),
            b"gzip" | b"x-gzip" => Some(Self::Gzip(Box::new(MultiGzDecoder::new(output)))),
            b"deflate" => Some(Self::Deflate(Box::new(ZlibDecoder::new(output)))),
            _ => None,
        }
    }

    pub(crate) fn inflate(&mut self, chunk: Bytes) -> Result<Bytes, DecodeError> {
        let feed = |decoder: &mut dyn Write| {
            decoder
                .write_all(&chunk)
                .and_then(|()| decoder.flush())
                .map_err(|error| match error.kind() {
                    io::ErrorKind::FileTooLarge => DecodeError::TooLarge,
                    _ => DecodeError::Corrupt,
                })
        };
        let output = match self {
            Self::Identity => return Ok(chunk),
            Self::Gzip(decoder) => feed(decoder).map(|()| decoder.get_mut())?,
            Self::Deflate(decoder) => feed(decoder).map(|()| decoder.get_mut())?,
        };
        Ok(std::mem::take(&mut output.bytes).into())
    }
}

pub(crate) struct Bounded {
    bytes: Vec<u8>,
    room: usize,
}

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room = self
            .room
            .checked_sub(bytes.len())
            .ok_or(io::ErrorKind::FileTooLarge)?;
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
