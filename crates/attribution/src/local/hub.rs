//! Finds a model's files, downloading them once from the Hugging Face hub.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tokio::io::AsyncWriteExt;

use super::unusable;
use crate::config::{LoadError, VerifierConfig, with_causes};

pub(super) const DEFAULT_MODEL: &str = "cross-encoder/nli-deberta-v3-xsmall";
const DEFAULT_REVISION: &str = "a150876415327c80daeff35ca6f68f5ed8cf5c24";
/// The files of a local model.
pub const MODEL_FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

/// The folder that holds the configured model, which is downloaded if need be.
pub async fn fetch_model(config: &VerifierConfig) -> Result<PathBuf, LoadError> {
    let model = config.model.as_deref().unwrap_or(DEFAULT_MODEL);
    let path = Path::new(model);
    if path.is_dir() {
        return Ok(path.to_owned());
    }
    let hub_id = model
        .split_once('/')
        .is_some_and(|(owner, name)| is_name(owner) && is_name(name));
    if !hub_id || path.parent().is_some_and(Path::is_dir) {
        return Err(unusable(
            path,
            "there is no such model folder (a hub id looks like owner/name)",
        ));
    }
    let pinned = if model == DEFAULT_MODEL {
        DEFAULT_REVISION
    } else {
        "main"
    };
    let revision = config.revision.as_deref().unwrap_or(pinned);
    if !is_name(revision) {
        return Err(LoadError::Config(format!(
            "`{revision}` is not a branch, tag or commit"
        )));
    }
    let folder = cache()?.join(model.replace('/', "--")).join(revision);
    let missing = || {
        MODEL_FILES
            .into_iter()
            .filter(|file| !folder.join(file).is_file())
    };
    if missing().next().is_some() {
        let _lock = lock(folder.clone())
            .await
            .map_err(|error| unusable(&folder, error))?;
        let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        for file in missing() {
            let url = format!(
                "{}/{model}/resolve/{revision}/{file}",
                hub.trim_end_matches('/')
            );
            download(&url, &folder.join(file)).await?;
        }
    }
    Ok(folder)
}

fn is_name(part: &str) -> bool {
    part.starts_with(|c: char| c.is_ascii_alphanumeric())
        && part
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn cache() -> Result<PathBuf, LoadError> {
    std::env::var_os("PAIDUP_MODEL_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("paidup").join("models")))
        .ok_or_else(|| {
            LoadError::Config(
                "there is no cache folder for the model: set PAIDUP_MODEL_CACHE".into(),
            )
        })
}

/// Waits until no other process is downloading into the folder.
async fn lock(folder: PathBuf) -> std::io::Result<File> {
    let take = move || {
        std::fs::create_dir_all(&folder)?;
        let file = File::create(folder.join(".lock"))?;
        file.lock()?;
        Ok(file)
    };
    tokio::task::spawn_blocking(take).await?
}

/// The file appears under its name only when it is whole.
async fn download(url: &str, target: &Path) -> Result<(), LoadError> {
    let failed = |error| LoadError::Download {
        url: url.to_owned(),
        reason: with_causes(error),
    };
    let unwritable = |error: std::io::Error| unusable(target, error);
    let client = reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(20))
        .read_timeout(Duration::from_secs(300));
    let mut request = client.build().map_err(failed)?.get(url);
    if let Ok(token) = std::env::var("HF_TOKEN") {
        request = request.bearer_auth(token);
    }
    let mut response = request
        .send()
        .await
        .and_then(reqwest::Response::error_for_status)
        .map_err(failed)?;

    tracing::info!(url, "downloading the verifier");
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")
        .expect("a valid template");
    let progress = ProgressBar::new(response.content_length().unwrap_or_default())
        .with_style(style)
        .with_message("Downloading the verifier");
    let partial = target.with_extension("partial");
    let mut file = tokio::fs::File::create(&partial)
        .await
        .map_err(unwritable)?;
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        file.write_all(&chunk).await.map_err(unwritable)?;
        progress.inc(chunk.len() as u64);
    }
    file.flush().await.map_err(unwritable)?;
    file.sync_all().await.map_err(unwritable)?;
    progress.finish_and_clear();
    tokio::fs::rename(&partial, target)
        .await
        .map_err(unwritable)
}
