//! `paidup fetch-model`: the verifier's files, ahead of time.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use paidup_attribution::{MODEL_FILES, fetch_model};

use crate::config::{FileFlag, ModelFlag};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A folder to copy them into, for --model on another machine [default: leave them in the cache]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlag,
    #[command(flatten)]
    file: FileFlag,
}

pub(crate) async fn run(
    Arguments {
        folder,
        model,
        file,
    }: Arguments,
) -> Result<()> {
    let config = file.load(|config| config.model = model.model.or(config.model.take()))?;
    let fetched = fetch_model(&config.verifier()).await?;
    let folder = folder.unwrap_or_else(|| fetched.clone());
    let copy = || {
        fs::create_dir_all(&folder)?;
        // Copying a file onto itself would empty it.
        if folder.canonicalize()? != fetched.canonicalize()? {
            for name in MODEL_FILES {
                fs::copy(fetched.join(name), folder.join(name))?;
            }
        }
        io::Result::Ok(())
    };
    copy().with_context(|| format!("cannot copy the model into {}", folder.display()))?;
    Ok(writeln!(io::stdout(), "{}", folder.display())?)
}
