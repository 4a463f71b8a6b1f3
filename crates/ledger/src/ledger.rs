use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use paidup_gate::Policy;
use tokio::sync::oneshot;

use crate::book::{Book, decode};
use crate::error::Result;
use crate::names::Digester;
use crate::store::{IMPORTING_KEY, Job, Store, StoreError, Table, Tables, scan_all};
use crate::{Digest, Tenant};

pub(crate) const SEED_KEY: &str = "seed";

/// The settings that the ledger's rules depend on.
#[derive(Clone, Debug)]
pub struct Rules {
    /// The gates.
    pub policy: Policy,
    /// How long a receipt lasts. Zero means this turn only.
    pub receipt_ttl: Duration,
    /// Whether passages of origin `user` count.
    pub trust_user: bool,
    /// How many statements on one quote call for a second opinion. Zero means never.
    pub second_opinion_after: u64,
    /// How many fruitless searches are made for a belief before their outcome is reused.
    pub search_depth: u32,
    /// How long that outcome is reused for. Zero means never.
    pub reuse_for: Duration,
}

/// A handle on a ledger. Clones share it.
#[derive(Clone)]
pub struct Ledger {
    store: Arc<dyn Store>,
    constants: Arc<Constants>,
}

struct Constants {
    seed: [u8; 32],
    rules: Rules,
}

impl Ledger {
    /// Opens the ledger in `store`. A new one takes `seed` as its secret; an old one keeps its own.
    pub async fn open(store: Arc<dyn Store>, rules: Rules, seed: [u8; 32]) -> Result<Self> {
        let adopt_seed = move |tables: &mut dyn Tables| match stored_seed(tables)? {
            Some(stored) => Ok(stored),
            None => {
                let json = serde_json::json!(seed).to_string();
                tables.set(Table::Seed, SEED_KEY, Some(json));
                Ok(seed)
            }
        };
        // Reading first lets a read-only store open.
        let seed = match answer(stored_seed, |job| store.read(job)).await? {
            Some(stored) => stored,
            None => answer(adopt_seed, |job| store.write("", job)).await?,
        };
        let constants = Arc::new(Constants { seed, rules });
        Ok(Self { store, constants })
    }

    /// A digest of `parts` that means something in this ledger and tenant only.
    pub fn digest<P: AsRef<[u8]>>(
        &self,
        tenant: &Tenant,
        parts: impl IntoIterator<Item = P>,
    ) -> Digest {
        self.digester(tenant).digest(parts)
    }

    /// Checks that the store answers.
    pub async fn ping(&self) -> Result<()> {
        let ping = |tables: &mut dyn Tables| Ok(tables.get(Table::Seed, SEED_KEY).map(drop)?);
        self.store.read(Box::new(ping)).await
    }

    /// The tenants that have stored anything.
    pub async fn tenants(&self) -> Result<Vec<Tenant>> {
        let list = |tables: &mut dyn Tables| {
            let rows = scan_all(tables, Table::Usage, "", usize::MAX)?;
            rows.iter().map(|(name, _)| Tenant::new(name)).collect()
        };
        answer(list, |job| self.store.read(job)).await
    }

    pub(crate) fn digester(&self, tenant: &Tenant) -> Digester {
        Digester::new(&self.constants.seed, tenant)
    }

    pub(crate) async fn write<T: Send + 'static>(
        &self,
        tenant: &Tenant,
        now: Timestamp,
        work: impl FnOnce(&mut Book) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let write = |job| self.store.write(tenant.as_str(), job);
        answer(self.in_book(tenant, now, work), write).await
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        tenant: &Tenant,
        now: Timestamp,
        work: impl FnOnce(&mut Book) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        answer(self.in_book(tenant, now, work), |job| self.store.read(job)).await
    }

    pub(crate) async fn scrub(&self) -> Result<()> {
        self.store.scrub().await
    }

    fn in_book<T, W: FnOnce(&mut Book) -> Result<T>>(
        &self,
        tenant: &Tenant,
        now: Timestamp,
        work: W,
    ) -> impl FnOnce(&mut dyn Tables) -> Result<T> + use<T, W> {
        let digester = self.digester(tenant);
        let (tenant, constants) = (tenant.clone(), Arc::clone(&self.constants));
        move |tables| {
            let (tenant, Constants { seed, rules }) = (&tenant, &*constants);
            work(&mut Book {
                tables,
                tenant,
                digester,
                rules,
                seed,
                now,
            })
        }
    }
}

pub(crate) fn stored_seed(tables: &mut dyn Tables) -> Result<Option<[u8; 32]>> {
    if tables.get(Table::Seed, IMPORTING_KEY)?.is_some() {
        let cause = "an import into it did not finish: run `paidup import` again";
        return Err(StoreError::Unavailable(cause.into()).into());
    }
    let json = tables.get(Table::Seed, SEED_KEY)?;
    Ok(json.map(|json| decode(Table::Seed, &json)).transpose()?)
}

/// Runs `work` as a job, and carries its value out once the job's transaction has ended well.
pub(crate) async fn answer<T: Send + 'static, F: Future<Output = Result<()>>>(
    work: impl FnOnce(&mut dyn Tables) -> Result<T> + Send + 'static,
    run: impl FnOnce(Job) -> F,
) -> Result<T> {
    let (sender, receiver) = oneshot::channel();
    run(Box::new(move |tables| {
        let _ = sender.send(work(tables)?);
        Ok(())
    }))
    .await?;
    Ok(receiver
        .await
        .expect("a store that reports success has run the job"))
}

/// Whether `period` has passed since `since`. A zero period has always passed.
pub(crate) fn has_passed(period: Duration, since: Timestamp, now: Timestamp) -> bool {
    Duration::try_from(now.duration_since(since)).unwrap_or_default() >= period
}
