//! Finds a corpus's files, and reads each into chunks.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::chunk::{self, Chunk, Ids};
use crate::jsonl::{self, JsonLines};

/// Text and Markdown are parsed whole. JSON Lines is streamed, and has no limit.
const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
/// A record is someone's chosen chunk, so it stays whole up to a larger size than ours.
const MAX_RECORD_BYTES: usize = 4_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Markdown,
    Text,
    Records,
}

const FORMATS: [(&str, Format); 8] = [
    ("md", Format::Markdown),
    ("markdown", Format::Markdown),
    ("mdx", Format::Markdown),
    ("txt", Format::Text),
    ("rst", Format::Text),
    ("adoc", Format::Text),
    ("jsonl", Format::Records),
    ("ndjson", Format::Records),
];

pub(super) fn extensions() -> String {
    FORMATS.map(|(name, _)| format!(".{name}")).join(", ")
}

fn format_of(path: &Path) -> Option<Format> {
    let extension = path.extension()?;
    let known = |(name, _): &(&str, _)| extension.eq_ignore_ascii_case(name);
    FORMATS.into_iter().find(known).map(|(_, format)| format)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    pub(super) bytes: u64,
    modified: Option<SystemTime>,
}

pub(super) struct SourceFile {
    /// Its path inside the corpus, with forward slashes.
    pub(super) name: String,
    pub(super) stamp: Stamp,
    path: PathBuf,
    format: Format,
    /// The file is the whole corpus, so its records' ids need no file name to be unique.
    is_alone: bool,
}

/// The files under `root`, apart from hidden ones. A lone file of no known kind is JSON Lines.
pub(super) fn list(root: &Path) -> Result<Vec<SourceFile>, String> {
    let describe = |path: &Path, name: &Path, format, is_alone| {
        let metadata = fs::metadata(path).map_err(unreadable(path))?;
        let segments: Vec<_> = name.iter().map(|part| part.to_string_lossy()).collect();
        Ok::<_, String>(SourceFile {
            name: segments.join("/"),
            stamp: Stamp {
                bytes: metadata.len(),
                modified: metadata.modified().ok(),
            },
            path: path.to_owned(),
            format,
            is_alone,
        })
    };
    let metadata = fs::metadata(root).map_err(unreadable(root))?;
    if metadata.is_file() {
        let name = Path::new(root.file_name().unwrap_or_default());
        let format = format_of(root).unwrap_or(Format::Records);
        return Ok(vec![describe(root, name, format, true)?]);
    }
    if !metadata.is_dir() {
        return Err(format!("{} is neither a file nor a folder", root.display()));
    }
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk
        .min_depth(1)
        .into_iter()
        .filter_entry(|it| !it.is_hidden())
    {
        let entry = match entry {
            Ok(entry) => entry,
            // A dangling link, a link to a parent, or a file deleted a moment ago holds no text.
            Err(error) if error.io_error().is_none_or(is_missing) => continue,
            Err(error) => return Err(error.to_string()),
        };
        if let Some(format) = format_of(entry.path()).filter(|_| entry.file_type().is_file()) {
            files.push(describe(
                entry.path(),
                entry.relative_path(),
                format,
                false,
            )?);
        }
    }
    Ok(files)
}

fn is_missing(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("cannot read {}: {error}", path.display())
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `text`")]
struct Record {
    #[serde(alias = "_id")]
    id: Option<Value>,
    title: Option<String>,
    source: Option<String>,
    text: String,
}

type Sink<'a> = dyn FnMut(Chunk) -> Result<(), String> + 'a;

impl SourceFile {
    /// A digest of everything that the file's chunks are made from.
    pub(super) fn version(&self) -> Result<String, String> {
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.name.as_bytes());
        hasher.update(&[0, self.is_alone.into()]);
        let hashed = File::open(&self.path).and_then(|file| hasher.update_reader(file));
        let digest = hashed.map_err(unreadable(&self.path))?.finalize();
        Ok(digest.to_hex()[..32].to_owned())
    }

    pub(super) fn read(&self, sink: &mut Sink) -> Result<(), String> {
        let chunks = match self.format {
            Format::Records => return self.read_records(sink),
            Format::Markdown => chunk::markdown(&self.name, &self.text()?),
            Format::Text => chunk::plain(&self.name, &self.text()?),
        };
        chunks.into_iter().try_for_each(sink)
    }

    fn text(&self) -> Result<String, String> {
        let path = self.path.display();
        if self.stamp.bytes > MAX_DOCUMENT_BYTES {
            let limit = MAX_DOCUMENT_BYTES >> 20;
            return Err(format!(
                "{path} is over {limit} MiB; split it, or use JSON Lines"
            ));
        }
        let mut bytes = Vec::new();
        File::open(&self.path)
            .and_then(|file| jsonl::as_utf8(file).read_to_end(&mut bytes))
            .map_err(unreadable(&self.path))?;
        let text = jsonl::as_text(&bytes).ok_or_else(|| format!("{path}: {}", jsonl::NOT_TEXT))?;
        Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    fn read_records(&self, sink: &mut Sink) -> Result<(), String> {
        let records = JsonLines::<Record>::open(&self.path).map_err(|error| error.to_string())?;
        let mut ids = Ids::default();
        for record in records {
            let record = record.map_err(|error| error.to_string())?;
            let id = self.record_id(&record);
            for text in chunk::split(&record.text, MAX_RECORD_BYTES) {
                sink(Chunk {
                    id: ids.unique(&id),
                    title: record.title.clone().unwrap_or_default(),
                    source: record.source.clone().unwrap_or_else(|| id.clone()),
                    text,
                })?;
            }
        }
        Ok(())
    }

    fn record_id(&self, record: &Record) -> String {
        let id = match &record.id {
            Some(Value::String(id)) => id.clone(),
            Some(other) => other.to_string(),
            // A line number would name another record as soon as one is inserted above.
            None => blake3::hash(record.text.as_bytes()).to_hex()[..12].to_owned(),
        };
        if self.is_alone {
            id
        } else {
            format!("{}#{id}", self.name)
        }
    }
}
