//! `paidup export` and `import`: a whole ledger, as a backup or on its way to another store.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read};
use std::path::PathBuf;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytes;
use paidup_ledger::store;

use crate::config::{FileFlag, StoreFlags};
use crate::replacement::Replacement;
use crate::setup::{Access, open_store};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The export, which holds users' text and the ledger's secret; - is standard output or input
    #[arg(value_name = "FILE", default_value = "-")]
    path: PathBuf,
    #[command(flatten)]
    store: StoreFlags,
    #[command(flatten)]
    file: FileFlag,
}

pub(crate) async fn export(Arguments { path, store, file }: Arguments) -> Result<()> {
    let store = open_store(&file.load(|config| store.lay_over(config))?, Access::Read).await?;
    let rows = if path.as_os_str() == "-" {
        store::export(&*store, BufWriter::new(io::stdout())).await?
    } else {
        let replacement = Replacement::of(&path)?;
        let rows = store::export(&*store, BufWriter::new(replacement.file()?)).await?;
        replacement.commit().map(|()| rows)?
    };
    eprintln!("Exported {rows} rows.");
    Ok(())
}

pub(crate) async fn import(Arguments { path, store, file }: Arguments) -> Result<()> {
    let input: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => {
            Box::new(File::open(&path).with_context(|| format!("cannot read {}", path.display()))?)
        }
    };
    let store = open_store(&file.load(|config| store.lay_over(config))?, Access::Write).await?;
    let imported = store::import(&*store, BufReader::new(DecodeReaderBytes::new(input))).await;
    let rows = imported.with_context(|| format!("cannot import {}", path.display()))?;
    eprintln!("Imported {rows} rows.");
    Ok(())
}
