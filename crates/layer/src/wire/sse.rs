//! Server-sent events, cut out of a byte stream without losing a byte.

use std::borrow::Cow;

use bytes::{Bytes, BytesMut};
use serde_json::Value;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// One event or comment, with the blank line that ends it.
#[derive(Clone, Debug)]
pub(crate) struct Event(pub(crate) Bytes);

impl Event {
    /// An event named after its `type`, if it has one. All three APIs follow that rule.
    pub(crate) fn new(data: &Value) -> Self {
        let name = data["type"]
            .as_str()
            .filter(|name| !name.contains(['\r', '\n']));
        let name = name
            .map(|name| format!("event: {name}\n"))
            .unwrap_or_default();
        Self(format!("{name}data: {data}\n\n").into())
    }

    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let bytes = self.0.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.0);
        bytes
            .split(|byte| matches!(byte, b'\r' | b'\n'))
            .filter(|line| !line.is_empty())
    }

    /// Its `data` lines, joined. Empty for a comment.
    pub(crate) fn data(&self) -> Cow<'_, [u8]> {
        let mut lines = self
            .lines()
            .filter_map(|line| line.strip_prefix(b"data:"))
            .map(<[u8]>::trim_ascii);
        let mut data = Cow::Borrowed(lines.next().unwrap_or_default());
        for line in lines {
            data.to_mut().push(b'\n');
            data.to_mut().extend_from_slice(line);
        }
        data
    }

    /// Whether it holds only fields and comments. A body of another kind does not.
    pub(crate) fn is_well_formed(&self) -> bool {
        self.lines().all(|line| {
            let field = line.split(|byte| *byte == b':').next();
            matches!(field, Some(b"" | b"data" | b"event" | b"id" | b"retry"))
        })
    }

    /// Whether this is the terminator of a Chat Completions stream.
    pub(crate) fn is_done(&self) -> bool {
        self.data().starts_with(b"[DONE]")
    }

    /// The same event with other data.
    pub(crate) fn with_data(&self, data: &[u8]) -> Self {
        let mut bytes = Vec::with_capacity(data.len() + 64);
        for line in self.lines().filter(|line| !line.starts_with(b"data:")) {
            bytes.extend_from_slice(line);
            bytes.push(b'\n');
        }
        for line in data.split(|byte| *byte == b'\n') {
            bytes.extend_from_slice(b"data: ");
            bytes.extend_from_slice(line);
            bytes.push(b'\n');
        }
        bytes.push(b'\n');
        Self(bytes.into())
    }
}

/// Finds where events end, however the stream was cut and whichever line ending it uses.
#[derive(Default)]
pub(crate) struct EventDecoder {
    buffer: BytesMut,
    /// How much of the buffer has been searched, so that no byte is searched twice.
    searched: usize,
    line_start: usize,
    after_carriage_return: bool,
}

impl EventDecoder {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The next whole event.
    pub(crate) fn next_event(&mut self) -> Option<Event> {
        while let Some(found) = memchr::memchr2(b'\r', b'\n', &self.buffer[self.searched..]) {
            let at = self.searched + found;
            let blank = at == self.line_start;
            let ends_crlf = blank && self.after_carriage_return && self.buffer[at] == b'\n';
            let length = if self.buffer[at..].starts_with(b"\r\n") {
                2
            } else {
                1
            };
            self.after_carriage_return = length == 1 && self.buffer[at] == b'\r';
            self.searched = at + length;
            self.line_start = self.searched;
            if blank && !ends_crlf {
                return Some(self.take(self.searched));
            }
        }
        self.searched = self.buffer.len();
        None
    }

    /// The bytes after the last whole event. Some clients read them as one more.
    pub(crate) fn rest(&mut self) -> Option<Event> {
        (!self.buffer.is_empty()).then(|| self.take(self.buffer.len()))
    }

    fn take(&mut self, length: usize) -> Event {
        (self.searched, self.line_start) = (0, 0);
        Event(self.buffer.split_to(length).freeze())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_line_ending_and_any_cut_give_the_same_events_and_bytes() {
        for ending in ["\n", "\r\n", "\r"] {
            let stream = "\u{feff}data: a\n\n: hi\n\nevent: x\ndata:b\ndata: c\n\ndata: d"
                .replace('\n', ending);
            for size in 1..=stream.len() {
                let mut decoder = EventDecoder::default();
                let mut events = Vec::new();
                for chunk in stream.as_bytes().chunks(size) {
                    decoder.push(chunk);
                    events.extend(std::iter::from_fn(|| decoder.next_event()));
                }
                events.extend(decoder.rest());
                let data: Vec<_> = events.iter().map(|event| event.data().to_vec()).collect();
                assert_eq!(
                    data,
                    [&b"a"[..], b"", b"b\nc", b"d"],
                    "{ending:?} in chunks of {size}"
                );
                assert_eq!(
                    events
                        .iter()
                        .flat_map(|event| event.0.to_vec())
                        .collect::<Vec<_>>(),
                    stream.as_bytes()
                );
            }
        }
    }
}
