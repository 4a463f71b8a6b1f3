//! A whole ledger as JSON Lines: a header, a line for each row, and a checksum.

use std::io::{self, BufRead, Write};
use std::sync::mpsc;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{SCHEMA_VERSION, Store, StoreError, Table, Tables, scan_all};
use crate::LedgerError;
use crate::ledger::{SEED_KEY, answer};

/// While this row of [`Table::Seed`] exists, the store holds part of a ledger and cannot be opened.
pub(crate) const IMPORTING_KEY: &str = "importing";
const FORMAT: &str = "paidup-ledger";
const ROWS_AT_ONCE: usize = 2000;

/// Why an export or an import failed.
#[derive(Debug, thiserror::Error)]
pub enum TransferError {
    /// The store failed.
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    /// The file could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is not a whole export.
    #[error("line {0}: {1}")]
    Malformed(u64, &'static str),
    /// The store to import into has a ledger.
    #[error("it already holds a ledger: import into a new folder or database")]
    Occupied,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Line {
    Row {
        table: Table,
        key: String,
        value: String,
    },
    Header {
        format: String,
        version: u32,
    },
    End {
        rows: u64,
        blake3: String,
    },
}

/// Counts and hashes rows, whatever becomes of the file's line ends.
#[derive(Default)]
struct Checksum {
    rows: u64,
    hasher: blake3::Hasher,
}

impl Checksum {
    fn add(&mut self, table: Table, key: &str, value: &str) {
        self.rows += 1;
        for part in [table.into(), key, value] {
            self.hasher.update(&(part.len() as u64).to_le_bytes());
            self.hasher.update(part.as_bytes());
        }
    }

    fn sum(&self) -> (u64, String) {
        (self.rows, self.hasher.finalize().to_string())
    }
}

/// Writes every tenant's rows, as of one moment, and returns how many there were.
///
/// The output holds users' text and the ledger's secret seed.
pub async fn export(
    store: &dyn Store,
    mut output: impl Write + Send + 'static,
) -> Result<u64, TransferError> {
    let (sender, written) = mpsc::channel();
    let job = move |tables: &mut dyn Tables| {
        let _ = sender.send(write_rows(tables, &mut output));
        Ok(())
    };
    store.read(Box::new(job)).await?;
    written
        .recv()
        .expect("a store that reports success has run the job")
}

fn write_rows(tables: &mut dyn Tables, output: &mut impl Write) -> Result<u64, TransferError> {
    let mut write = |line: &Line| {
        serde_json::to_writer(&mut *output, line)?;
        output.write_all(b"\n")
    };
    crate::ledger::stored_seed(tables)?;
    write(&Line::Header {
        format: FORMAT.to_owned(),
        version: SCHEMA_VERSION,
    })?;
    let mut checksum = Checksum::default();
    for table in transferred() {
        let mut from = String::new();
        loop {
            let rows = scan_all(tables, table, &from, ROWS_AT_ONCE).map_err(LedgerError::from)?;
            let Some((last, _)) = rows.last() else { break };
            from = format!("{last}\0");
            for (key, value) in rows {
                checksum.add(table, &key, &value);
                write(&Line::Row { table, key, value })?;
            }
        }
    }
    let (rows, blake3) = checksum.sum();
    write(&Line::End { rows, blake3 })?;
    output.flush()?;
    Ok(rows)
}

/// Reads an export into a store that has no ledger, and returns how many rows it had.
///
/// The store cannot be opened until an import has succeeded. One that failed can be run again.
pub async fn import(store: &dyn Store, input: impl BufRead) -> Result<u64, TransferError> {
    let mut lines = (1..).zip(input.lines());
    let mut last_number = 0;
    let mut next = || loop {
        let Some((number, text)) = lines.next() else {
            return Ok((last_number, None));
        };
        last_number = number;
        let text = text?;
        if !text.trim().is_empty() {
            let malformed = TransferError::Malformed(number, "this is not a line of an export");
            let line: Line = serde_json::from_str(&text).map_err(|_| malformed)?;
            return Ok::<_, TransferError>((number, Some(line)));
        }
    };
    match next()? {
        (_, Some(Line::Header { version, .. })) if version > SCHEMA_VERSION => {
            return Err(LedgerError::from(StoreError::NewerSchema(version)).into());
        }
        (_, Some(Line::Header { format, .. })) if format == FORMAT => {}
        _ => {
            return Err(TransferError::Malformed(
                1,
                "the export's header is missing",
            ));
        }
    }
    claim(store).await?;

    let (mut checksum, mut rows) = (Checksum::default(), Vec::new());
    loop {
        let (number, line) = next()?;
        let fault = match line {
            Some(Line::Row { table, key, value }) if table != Table::Usage => {
                checksum.add(table, &key, &value);
                rows.push((table, key, Some(value)));
                if rows.len() == ROWS_AT_ONCE {
                    apply(store, std::mem::take(&mut rows)).await?;
                }
                continue;
            }
            Some(Line::End { rows, blake3 }) if checksum.sum() == (rows, blake3.clone()) => break,
            Some(Line::End { .. }) => "the checksum does not match: the export was changed",
            Some(_) => "this line is out of place",
            None => "the export is cut short",
        };
        return Err(TransferError::Malformed(number, fault));
    }
    if let (number, Some(_)) = next()? {
        return Err(TransferError::Malformed(
            number,
            "this line follows the export's end",
        ));
    }
    rows.push((Table::Seed, IMPORTING_KEY.to_owned(), None));
    apply(store, rows).await?;
    Ok(checksum.rows)
}

/// Marks the store as being imported into, and clears what a failed import left.
async fn claim(store: &dyn Store) -> Result<(), TransferError> {
    let mark = |tables: &mut dyn Tables| {
        let is_free = tables.get(Table::Seed, IMPORTING_KEY)?.is_some()
            || tables.get(Table::Seed, SEED_KEY)?.is_none();
        if is_free {
            tables.set(Table::Seed, IMPORTING_KEY, Some("true".into()));
            tables.set(Table::Seed, SEED_KEY, None);
        }
        Ok(is_free)
    };
    if !answer(mark, |job| store.write("", job)).await? {
        return Err(TransferError::Occupied);
    }
    for table in transferred().filter(|&table| table != Table::Seed) {
        let clear = move |tables: &mut dyn Tables| {
            let rows = scan_all(tables, table, "", ROWS_AT_ONCE)?;
            rows.iter()
                .for_each(|(key, _)| tables.set(table, key, None));
            Ok(rows.len())
        };
        while answer(clear, |job| store.write("", job)).await? > 0 {}
    }
    Ok(())
}

async fn apply(
    store: &dyn Store,
    rows: Vec<(Table, String, Option<String>)>,
) -> Result<(), LedgerError> {
    let job = move |tables: &mut dyn Tables| {
        for (table, key, value) in rows {
            tables.set(table, &key, value);
        }
        Ok(())
    };
    store.write("", Box::new(job)).await
}

/// A store works out usage for itself.
fn transferred() -> impl Iterator<Item = Table> {
    let tables = Table::VARIANTS.iter().copied();
    tables.filter(|&table| table != Table::Usage)
}
