//! A file that is replaced whole, or not at all.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

pub(crate) struct Replacement {
    draft: NamedTempFile,
    target: PathBuf,
}

impl Replacement {
    /// A new file is private to its user. An old one keeps its owner and permissions.
    pub(crate) fn of(path: &Path) -> Result<Self> {
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let draft = NamedTempFile::new_in(target.parent().unwrap_or(&target));
        let draft = draft.with_context(|| format!("cannot write {}", path.display()))?;
        if let Ok(old) = target.metadata() {
            ensure!(old.is_file(), "{} is not a plain file", path.display());
            draft.as_file().set_permissions(old.permissions())?;
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                fchown(draft.as_file(), Some(old.uid()), Some(old.gid()))
                    .with_context(|| format!("{} belongs to another user", path.display()))?;
            }
        }
        Ok(Self { draft, target })
    }

    pub(crate) fn file(&self) -> Result<File> {
        Ok(self.draft.as_file().try_clone()?)
    }

    pub(crate) fn commit(self) -> Result<()> {
        self.draft.as_file().sync_all()?;
        self.draft.persist(&self.target)?;
        Ok(())
    }
}
