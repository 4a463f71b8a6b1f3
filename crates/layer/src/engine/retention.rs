//! Applies retention in the background, for as long as the engine lives.

use std::sync::Arc;
use std::time::Duration;

use paidup_ledger::store::Store;
use paidup_ledger::{LedgerError, Retention};

use super::{Engine, RetentionSettings};

const EXPIRE_EVERY: Duration = Duration::from_secs(15);

impl RetentionSettings {
    pub(super) fn for_store(&self, store: &dyn Store) -> Retention {
        Retention {
            max_age: self.max_age,
            fingerprint_age: self.fingerprint_age,
            max_bytes: (self.max_size).map_or_else(|| store.default_max_bytes(), |size| size.0),
        }
    }
}

impl Engine {
    /// Removes what retention no longer keeps, and returns how many turns that was.
    /// The engine does this by itself every 15 seconds.
    pub async fn expire(&self) -> Result<usize, LedgerError> {
        self.0.splitter.forget_old();
        let mut expired = 0;
        for tenant in self.ledger().tenants().await? {
            let retention = self.0.retention;
            expired += self.ledger().expire(&tenant, retention, self.now()).await?;
        }
        metrics::counter!("paidup_expired_turns_total").increment(expired as u64);
        Ok(expired)
    }

    pub(super) fn keep_expiring(&self) {
        let parts = Arc::downgrade(&self.0);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(EXPIRE_EVERY).await;
                let Some(parts) = parts.upgrade() else { return };
                if let Err(error) = Self(parts).expire().await {
                    tracing::warn!(%error, "retention could not run");
                }
            }
        });
    }
}
