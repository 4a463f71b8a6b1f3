//! JSON Lines as people save them: with a byte order mark, as UTF-16, with CRLF or blank lines.
//!
//! ```
//! use paidup_layer::jsonl::JsonLines;
//!
//! let file = "\u{feff}1\r\n\r\ntwo\r\n".as_bytes();
//! let mut numbers = JsonLines::<u8>::new("numbers.jsonl", file);
//!
//! assert_eq!(numbers.next().unwrap().unwrap(), 1);
//! assert!(numbers.next().unwrap().unwrap_err().to_string().starts_with("numbers.jsonl:3:"));
//! ```

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::marker::PhantomData;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;

const MAX_LINE_BYTES: usize = 64 << 20;
pub(crate) const NOT_TEXT: &str = "this is not UTF-8 text; save the file as UTF-8";

/// Why a file, or one line of it, could not be read.
#[derive(Debug, thiserror::Error)]
pub enum JsonLinesError {
    /// The file could not be opened or read. Nothing follows this error.
    #[error("cannot read {file}: {cause}")]
    Read {
        /// The file's name.
        file: String,
        /// What the system said.
        cause: io::Error,
    },
    /// One line is at fault. Later lines can still be read.
    #[error("{file}:{line}: {cause}")]
    Line {
        /// The file's name.
        file: String,
        /// The line's number, from 1.
        line: usize,
        /// What is wrong with it.
        cause: String,
    },
}

/// Streams one `T` for each line that is not blank.
pub struct JsonLines<T> {
    file: String,
    reader: Box<dyn BufRead + Send>,
    line: usize,
    buffer: Vec<u8>,
    value: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> JsonLines<T> {
    /// Opens a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, JsonLinesError> {
        let file = path.as_ref().display().to_string();
        match File::open(path) {
            Ok(reader) => Ok(Self::new(file, reader)),
            Err(cause) => Err(JsonLinesError::Read { file, cause }),
        }
    }

    /// Reads from anything, such as standard input. Errors call it `name`.
    pub fn new(name: impl Into<String>, reader: impl Read + Send + 'static) -> Self {
        Self {
            file: name.into(),
            reader: Box::new(BufReader::new(as_utf8(reader))),
            line: 0,
            buffer: Vec::new(),
            value: PhantomData,
        }
    }

    /// The number of the line that was read last, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// Fills the buffer with the next line, or with as much as shows it to be too long.
    fn read_line(&mut self) -> io::Result<bool> {
        self.buffer.clear();
        self.line += 1;
        let mut bounded = self.reader.by_ref().take(MAX_LINE_BYTES as u64 + 1);
        let length = bounded.read_until(b'\n', &mut self.buffer)?;
        if length > MAX_LINE_BYTES && !self.buffer.ends_with(b"\n") {
            self.reader.skip_until(b'\n')?;
        }
        Ok(length > 0)
    }

    fn parse_line(&self) -> Result<Option<T>, String> {
        if self.buffer.len() > MAX_LINE_BYTES {
            return Err(format!("the line is over {} MiB", MAX_LINE_BYTES >> 20));
        }
        // Files joined with `cat` have byte order marks in the middle.
        let text = as_text(&self.buffer).ok_or(NOT_TEXT)?;
        let text = text.trim_start_matches('\u{feff}').trim_end();
        if text.is_empty() {
            return Ok(None);
        }
        serde_json::from_str(text).map(Some).map_err(|error| {
            let message = error.to_string().replace(" at line 1 column", " at column");
            if error.is_eof() || text.starts_with('[') {
                format!("{message}; JSON Lines has one whole object on each line")
            } else {
                message
            }
        })
    }
}

impl<T: DeserializeOwned> Iterator for JsonLines<T> {
    type Item = Result<T, JsonLinesError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.read_line() {
                Ok(true) => {}
                Ok(false) => return None,
                Err(cause) => {
                    self.reader = Box::new(io::empty());
                    let file = self.file.clone();
                    return Some(Err(JsonLinesError::Read { file, cause }));
                }
            }
            if let Some(value) = self.parse_line().transpose() {
                return Some(value.map_err(|cause| JsonLinesError::Line {
                    file: self.file.clone(),
                    line: self.line,
                    cause,
                }));
            }
        }
    }
}

/// Transcodes UTF-16 and drops a byte order mark. Other bytes pass unchanged.
pub(crate) fn as_utf8(reader: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(reader)
}

/// NUL is valid UTF-8, but it means a binary file, or UTF-16 with no byte order mark.
pub(crate) fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|_| !bytes.contains(&0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: impl Into<Vec<u8>>) -> Vec<Result<String, String>> {
        JsonLines::new("in.jsonl", io::Cursor::new(bytes.into()))
            .map(|line| line.map_err(|error| error.to_string()))
            .collect()
    }

    #[test]
    fn every_way_of_saving_reads_the_same() {
        let windows = "\u{feff}\"café\"\r\n\r\n  \r\n\"b\"";
        let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
        let files: [Vec<u8>; 5] = [
            "\"café\"\n\"b\"\n".into(),
            "\u{feff}\"café\"\n\u{feff}\"b\"\n".into(),
            windows.into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ];
        for file in files {
            assert_eq!(read(file), [Ok("café".into()), Ok("b".into())]);
        }
    }

    #[test]
    fn a_bad_line_is_named_and_the_next_is_read() {
        let lines = read(*b"\n\"caf\xe9\"\n\"open\n\"fine\"");
        assert_eq!(lines[0], Err(format!("in.jsonl:2: {NOT_TEXT}")));
        let cut_short = lines[1].as_ref().unwrap_err();
        assert!(cut_short.starts_with("in.jsonl:3: EOF"), "{cut_short}");
        assert_eq!(lines[2], Ok("fine".into()));
    }

    #[test]
    fn an_overlong_line_is_refused_and_skipped() {
        let long = io::repeat(b'x').take(MAX_LINE_BYTES as u64 + 10);
        let mut lines = JsonLines::<u8>::new("in.jsonl", long.chain(&b"\n7"[..]));
        let error = lines.next().unwrap().unwrap_err();
        assert_eq!(error.to_string(), "in.jsonl:1: the line is over 64 MiB");
        assert_eq!(lines.next().unwrap().unwrap(), 7);
        assert_eq!(lines.line(), 2);
    }
}
