//! Keeps the index equal to the files, reading only those that changed.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::files::{self, SourceFile, Stamp};
use super::index::{Edit, Index, Manifest};
use crate::retriever::Progress;

pub(super) struct Synchronizer {
    root: PathBuf,
    index: Arc<Index>,
    /// How each file looked when it was last read. Not stored: a start reads every file's bytes,
    /// because container builds give changed files the same time.
    stamps: BTreeMap<String, Stamp>,
    /// The last failure to reload, so that it is logged once.
    failure: Option<String>,
}

/// What to do about a file that cannot be read.
type OnBadFile = fn(String) -> Result<(), String>;

impl Synchronizer {
    /// Brings the index up to date. Any file that cannot be read is an error.
    pub(super) fn start(
        root: PathBuf,
        index: Arc<Index>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self, String> {
        let mut this = Self {
            root,
            index,
            stamps: BTreeMap::new(),
            failure: None,
        };
        let files = files::list(&this.root)?;
        this.sync(&files, progress, Err)?;
        if this.index.is_empty() {
            let (root, extensions) = (this.root.display(), files::extensions());
            return Err(format!(
                "{root} has no text to search, in {extensions} files"
            ));
        }
        Ok(this)
    }

    /// Returns whether any file changed. One that cannot be read keeps its last good version.
    pub(super) fn reload(&mut self) -> bool {
        let keep_going = |cause| {
            tracing::warn!(%cause, "a corpus file was not reloaded");
            Ok(())
        };
        let reloaded = files::list(&self.root).and_then(|files| {
            let changed =
                files.len() != self.stamps.len() || !files.iter().all(|it| self.knows(it));
            if changed {
                self.sync(&files, &mut |_| {}, keep_going)?;
            }
            Ok(changed)
        });
        let failure = reloaded.as_ref().err().cloned();
        if let Some(cause) = failure.as_ref().filter(|_| failure != self.failure) {
            tracing::warn!(%cause, "the corpus was not reloaded");
        }
        self.failure = failure;
        reloaded.unwrap_or(false)
    }

    fn knows(&self, file: &SourceFile) -> bool {
        self.stamps.get(&file.name) == Some(&file.stamp)
    }

    fn sync(
        &mut self,
        files: &[SourceFile],
        progress: &mut dyn FnMut(Progress),
        on_bad_file: OnBadFile,
    ) -> Result<(), String> {
        let mut gone = self.index.manifest().map_err(index_error)?;
        let mut manifest: Manifest = files
            .iter()
            .filter_map(|file| gone.remove_entry(&file.name))
            .collect();
        let mut changed = Vec::new();
        for file in files.iter().filter(|file| !self.knows(file)) {
            match file.version() {
                Ok(version) if manifest.get(&file.name) == Some(&version) => {}
                Ok(version) => changed.push((file, version)),
                Err(cause) => on_bad_file(cause)?,
            }
        }
        if !changed.is_empty() || !gone.is_empty() {
            let edit = self.index.edit().map_err(index_error)?;
            gone.values().for_each(|version| edit.remove(version));
            add_all(&edit, &changed, &mut manifest, progress, on_bad_file)?;
            edit.commit(&manifest).map_err(index_error)?;
            tracing::info!(
                changed = changed.len(),
                removed = gone.len(),
                "indexed corpus files"
            );
        }
        let stamps = files.iter().map(|file| (file.name.clone(), file.stamp));
        self.stamps = stamps.collect();
        Ok(())
    }
}

/// Adds each file's new version beside the old one, then removes whichever lost.
fn add_all(
    edit: &Edit,
    changed: &[(&SourceFile, String)],
    manifest: &mut Manifest,
    progress: &mut dyn FnMut(Progress),
    on_bad_file: OnBadFile,
) -> Result<(), String> {
    let total_bytes = changed.iter().map(|(file, _)| file.stamp.bytes).sum();
    let mut report = |done_bytes| {
        progress(Progress {
            done_bytes,
            total_bytes,
        });
    };
    let mut finished_bytes = 0;
    for (file, version) in changed {
        // The text is a little shorter than its file, which is near enough for a progress bar.
        let mut text_bytes = 0;
        let added = file.read(&mut |chunk| {
            text_bytes += chunk.text.len() as u64;
            report(finished_bytes + text_bytes.min(file.stamp.bytes));
            edit.add(version, chunk).map_err(index_error)
        });
        match added {
            Ok(()) => {
                if let Some(old) = manifest.insert(file.name.clone(), version.clone()) {
                    edit.remove(&old);
                }
            }
            Err(cause) => {
                edit.remove(version);
                on_bad_file(cause)?;
            }
        }
        finished_bytes += file.stamp.bytes;
        report(finished_bytes);
    }
    Ok(())
}

fn index_error(error: tantivy::TantivyError) -> String {
    format!("cannot update the index: {error}")
}
