//! `paidup keys`: makes, lists and removes keys.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use paidup_layer::Tenant;

use crate::access::{KeyFile, KeyRecord, Role};
use crate::config::FileFlag;
use crate::replacement::Replacement;
use crate::terminal::table;

#[derive(clap::Args)]
#[command(mut_arg("config", |config| config.global(true)))]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The file of keys. A running server sees a change within a second
    #[arg(long, env = "PAIDUP_KEYS", value_name = "FILE", global = true)]
    keys: Option<PathBuf>,
    #[command(flatten)]
    file: FileFlag,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a key and print it. Only its hash is kept
    Add {
        /// Whose ledger it opens
        #[arg(long, value_name = "NAME", default_value = "default")]
        tenant: String,
        /// What it may do
        #[arg(long, default_value = "application")]
        role: Role,
    },
    /// List the keys' ids, tenants and roles
    List,
    /// Stop a key from working
    Remove {
        /// Its id, as `list` shows it
        id: String,
    },
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let path = arguments.keys.or(arguments.file.load(|_| {})?.keys);
    let path = path.context("name the file of keys with --keys")?;
    match arguments.action {
        Action::Add { tenant, role } => {
            let (key, record) = KeyRecord::generate(&Tenant::new(&tenant)?, role)?;
            let id = record.id.clone();
            amend(&path, |keys| {
                keys.push(record);
                Ok(())
            })?;
            eprintln!("Added key {id}, an {role}'s. It is shown only this once.");
            writeln!(io::stdout(), "{key}")?;
        }
        Action::List => {
            let mut rows = table(["id", "tenant", "role", "created"]);
            for key in KeyFile::read(&path)?.keys {
                rows.add_row([
                    key.id,
                    key.tenant,
                    key.role.to_string(),
                    key.created_at.to_string(),
                ]);
            }
            writeln!(io::stdout(), "{rows}")?;
        }
        Action::Remove { id } => amend(&path, |keys| {
            let removed = keys.extract_if(.., |key| key.id == id).count();
            ensure!(
                removed > 0,
                "there is no key with that id: see `paidup keys list`"
            );
            Ok(())
        })?,
    }
    Ok(())
}

fn amend(path: &Path, change: impl FnOnce(&mut Vec<KeyRecord>) -> Result<()>) -> Result<()> {
    // Two commands at once must not lose a key, or bring one back.
    let lock = File::create(path.with_added_extension("lock"));
    let lock = lock.with_context(|| format!("cannot write beside {}", path.display()))?;
    lock.lock()?;
    let mut file = if path.exists() {
        KeyFile::read(path)?
    } else {
        KeyFile::default()
    };
    change(&mut file.keys)?;
    let replacement = Replacement::of(path)?;
    replacement
        .file()?
        .write_all(toml::to_string(&file)?.as_bytes())?;
    replacement.commit()
}
