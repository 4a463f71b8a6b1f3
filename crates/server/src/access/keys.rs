//! Keys. Their file holds only hashes, and a running server follows it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use paidup_layer::{Tenant, Timestamp};
use serde::{Deserialize, Serialize};

use crate::config::read_text;

/// Lets secret scanners, and the proxy, know a key by sight.
pub(crate) const KEY_PREFIX: &str = "paidup_key_";
const RELOAD_EVERY: Duration = Duration::from_secs(1);

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Role {
    /// Submits its tenant's turns, reads them, and uses the proxy
    Application,
    /// Also lists, revokes, rules and erases in its tenant
    Administrator,
    /// Reads /metrics, which covers all tenants, and nothing else
    Operator,
}

impl Role {
    pub(super) fn covers(self, needed: Self) -> bool {
        self == needed || (self, needed) == (Self::Administrator, Self::Application)
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeyFile {
    #[serde(default, rename = "key", skip_serializing_if = "Vec::is_empty")]
    pub(crate) keys: Vec<KeyRecord>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeyRecord {
    pub(crate) id: String,
    pub(crate) tenant: String,
    pub(crate) role: Role,
    pub(crate) created_at: Timestamp,
    blake3: String,
}

impl KeyRecord {
    /// A new key, and its record. It is random enough to need no slow hash.
    pub(crate) fn generate(tenant: &Tenant, role: Role) -> Result<(String, Self)> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret)?;
        let key = format!("{KEY_PREFIX}{}", blake3::Hash::from(secret));
        let blake3 = blake3::hash(key.as_bytes()).to_string();
        let record = Self {
            id: blake3[..12].to_owned(),
            tenant: tenant.as_str().to_owned(),
            role,
            created_at: Timestamp::from_second(Timestamp::now().as_second())?,
            blake3,
        };
        Ok((key, record))
    }
}

impl KeyFile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let parse = || {
            toml::from_str(&read_text(path)?).map_err(|mut error: toml::de::Error| {
                error.set_input(None);
                anyhow::anyhow!("{}", error.to_string().trim().replace('\n', " "))
            })
        };
        parse().with_context(|| format!("cannot read the keys in {}", path.display()))
    }

    fn holders(self) -> Result<Holders> {
        let mut holders = Holders::new();
        for KeyRecord {
            id,
            tenant,
            role,
            blake3,
            ..
        } in self.keys
        {
            let hash = blake3
                .parse()
                .with_context(|| format!("key {id} has no valid hash"))?;
            let holder = (
                Tenant::new(&tenant).with_context(|| format!("key {id}"))?,
                role,
            );
            ensure!(
                holders.insert(hash, holder).is_none(),
                "key {id} is listed twice"
            );
        }
        Ok(holders)
    }
}

type Holders = HashMap<blake3::Hash, (Tenant, Role)>;

/// The keys in force.
pub(crate) struct Keyring(RwLock<Holders>);

impl Keyring {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        Ok(Self(RwLock::new(KeyFile::read(path)?.holders()?)))
    }

    /// Follows the file from now on. While it is unreadable, the last good keys stay.
    pub(crate) fn follow(self: &Arc<Self>, path: PathBuf) {
        let keyring = Arc::clone(self);
        std::thread::spawn(move || {
            let mut was_readable = true;
            loop {
                std::thread::sleep(RELOAD_EVERY);
                let read = KeyFile::read(&path).and_then(KeyFile::holders);
                let complains = std::mem::replace(&mut was_readable, read.is_ok());
                match read {
                    Ok(holders) => {
                        *keyring.0.write().unwrap_or_else(PoisonError::into_inner) = holders
                    }
                    Err(error) if complains => {
                        tracing::error!("the keys stay as they were: {error:#}")
                    }
                    Err(_) => {}
                }
            }
        });
    }

    pub(super) fn holder(&self, key: &[u8]) -> Option<(Tenant, Role)> {
        let holders = self.0.read().unwrap_or_else(PoisonError::into_inner);
        holders.get(&blake3::hash(key)).cloned()
    }
}
