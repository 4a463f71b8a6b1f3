//! `paidup config`: the settings that `serve` would run with.

use std::io::{self, Write};

use anyhow::Result;
use bytesize::ByteSize;
use paidup_ledger::store::DEFAULT_MAX_BYTES;
use toml::Value;
use url::Url;

use crate::config::ServeFlags;

const MASK: &str = "***";

pub(crate) fn run(flags: ServeFlags) -> Result<()> {
    let mut config = flags.load()?;
    if config.database.is_none() {
        config.data_dir = Some(config.data_folder()?);
    }
    config
        .retention
        .max_size
        .get_or_insert(ByteSize(DEFAULT_MAX_BYTES));
    let mut settings = Value::try_from(&config)?;
    mask("", &mut settings, false);
    Ok(write!(io::stdout(), "{}", toml::to_string(&settings)?)?)
}

fn mask(key: &str, value: &mut Value, is_secret: bool) {
    // What a retriever's request carries is free text, which may hold a credential.
    let is_secret = is_secret || matches!(key, "headers" | "params" | "body");
    match value {
        Value::Table(table) => table
            .iter_mut()
            .for_each(|(key, value)| mask(key, value, is_secret)),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(key, item, is_secret)),
        Value::String(text) => match Url::parse(text).ok().filter(Url::has_host) {
            Some(url) if !is_secret => *text = without_secrets(url),
            _ if is_secret || key == "database" => *text = MASK.to_owned(),
            _ => {}
        },
        _ => {}
    }
}

fn without_secrets(mut url: Url) -> String {
    // A user with no password is a token.
    let _ = match url.password() {
        Some(_) => url.set_password(Some(MASK)),
        None if url.username().is_empty() => Ok(()),
        None => url.set_username(MASK),
    };
    url.set_query(url.query().and(Some(MASK)));
    url.into()
}
