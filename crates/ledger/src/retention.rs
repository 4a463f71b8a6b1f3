//! Retention: turns go by age and size, and so, more slowly, do the traces that outlive them.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;

use crate::admission::{RETRIEVALS, SIGHTINGS, VERSIONS};
use crate::book::{Book, Row, Shelf};
use crate::echo::{FINGERPRINTS, SCOPE_FINGERPRINTS};
use crate::erase::ERASURES;
use crate::error::Result;
use crate::ledger::has_passed;
use crate::store::{Order, Usage};
use crate::turn::{SCOPE_TURNS, TURN_ORDER, TURNS};
use crate::{Ledger, Tenant};

/// These keep each transaction short.
const TURNS_AT_ONCE: usize = 64;
const TRACES_AT_ONCE: usize = 1000;
const SWEEP_EVERY: Duration = Duration::from_hours(24);
/// An erasure is remembered only to stop the turns that were under way.
const ERASURES_KEPT: Duration = Duration::from_hours(24);

/// How much of one tenant's history is kept. Revocations and rulings always are.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// How long a turn is kept, with its decisions and receipts.
    pub max_age: Duration,
    /// How long the model's claims are known as its own when they come back.
    pub fingerprint_age: Duration,
    /// The most bytes of rows. Fingerprints get a quarter, and the oldest of each kind go first.
    pub max_bytes: u64,
}

impl Retention {
    fn is_past(&self, book: &Book, turn_at: Timestamp, usage: Usage) -> bool {
        usage.log > self.max_bytes / 4 * 3 || has_passed(self.max_age, turn_at, book.now)
    }

    fn is_crowded(&self, usage: Usage) -> bool {
        usage.traces > self.max_bytes / 4
    }
}

impl Ledger {
    /// Removes what `retention` no longer keeps of a tenant, and returns how many turns that was.
    pub async fn expire(
        &self,
        tenant: &Tenant,
        retention: Retention,
        now: Timestamp,
    ) -> Result<usize> {
        let is_due = move |book: &mut Book| book.is_due(&retention);
        if !self.read(tenant, now, is_due).await? {
            return Ok(0);
        }
        let mut expired = 0;
        let expire_some = move |book: &mut Book| book.expire_turns(&retention);
        while let count @ 1.. = self.write(tenant, now, expire_some).await? {
            expired += count;
        }
        let begin_sweep = move |book: &mut Book| book.begin_sweep(&retention);
        if let Some(cutoff) = self.write(tenant, now, begin_sweep).await? {
            self.sweep_traces(tenant, cutoff, now).await?;
        }
        Ok(expired)
    }

    async fn sweep_traces(&self, tenant: &Tenant, cutoff: Cutoff, now: Timestamp) -> Result<()> {
        let sweep = Sweep {
            ledger: self,
            tenant,
            now,
        };
        sweep
            .each(FINGERPRINTS, move |book, Row { value, .. }| {
                match value.at < cutoff.claims {
                    true => book.forget_fingerprint(&value),
                    false => Ok(()),
                }
            })
            .await?;
        sweep
            .remove(SCOPE_FINGERPRINTS, move |all| {
                all.iter().all(|claim| claim.at < cutoff.claims)
            })
            .await?;
        sweep
            .remove(SIGHTINGS, move |sighting| {
                sighting.seen_at < cutoff.evidence
            })
            .await?;
        sweep
            .remove(VERSIONS, move |version| version.at < cutoff.evidence)
            .await?;
        sweep
            .remove(RETRIEVALS, move |&at| at < cutoff.evidence)
            .await?;
        sweep
            .remove(ERASURES, move |&(_, at)| has_passed(ERASURES_KEPT, at, now))
            .await
    }
}

/// Traces from before these times go.
#[derive(Clone, Copy)]
struct Cutoff {
    claims: Timestamp,
    /// Earlier, or a passage could be forgotten before a claim that it gave rise to, and then be
    /// taken for that claim's echo.
    evidence: Timestamp,
}

struct Sweep<'a> {
    ledger: &'a Ledger,
    tenant: &'a Tenant,
    now: Timestamp,
}

impl Sweep<'_> {
    async fn remove<T: DeserializeOwned + 'static>(
        &self,
        shelf: Shelf<T>,
        is_old: impl Fn(&T) -> bool + Copy + Send + 'static,
    ) -> Result<()> {
        self.each(shelf, move |book, row| {
            if is_old(&row.value) {
                book.delete(shelf, &[&row.suffix]);
            }
            Ok(())
        })
        .await
    }

    async fn each<T: DeserializeOwned + 'static>(
        &self,
        shelf: Shelf<T>,
        visit: impl Fn(&mut Book, Row<T>) -> Result<()> + Copy + Send + 'static,
    ) -> Result<()> {
        let mut after: Option<String> = None;
        loop {
            let step = move |book: &mut Book| {
                let rows = book.scan(
                    shelf,
                    &[],
                    after.as_deref(),
                    Order::Ascending,
                    TRACES_AT_ONCE,
                )?;
                let next = rows.get(TRACES_AT_ONCE - 1).map(|row| row.suffix.clone());
                rows.into_iter().try_for_each(|row| visit(book, row))?;
                Ok(next)
            };
            after = self.ledger.write(self.tenant, self.now, step).await?;
            if after.is_none() {
                return Ok(());
            }
        }
    }
}

impl Book<'_> {
    /// How stale a sighting's date may grow before it is rewritten. It is well inside the lead
    /// that evidence has over claims in a [`Cutoff`].
    pub(crate) fn sighting_slack(&mut self) -> Result<Duration> {
        Ok((self.remembered_span()?.unsigned_abs() / 16).max(Duration::from_secs(1)))
    }

    fn remembered_span(&mut self) -> Result<SignedDuration> {
        let horizon = self.counters()?.horizon.unwrap_or(self.now);
        Ok(self.now.duration_since(horizon.min(self.now)))
    }

    fn usage(&mut self) -> Result<Usage> {
        Ok(Usage::of(self.tables, self.tenant.as_str())?)
    }

    fn is_due(&mut self, retention: &Retention) -> Result<bool> {
        let usage = self.usage()?;
        let oldest = self.first(TURN_ORDER, &[], Order::Ascending)?;
        Ok(
            oldest.is_some_and(|(_, at)| retention.is_past(self, at, usage))
                || self.is_sweep_due(retention)?,
        )
    }

    fn is_sweep_due(&mut self, retention: &Retention) -> Result<bool> {
        let counters = self.counters()?;
        let since = counters.swept_at.or(counters.horizon);
        Ok(retention.is_crowded(self.usage()?)
            || since.is_some_and(|since| has_passed(SWEEP_EVERY, since, self.now)))
    }

    fn expire_turns(&mut self, retention: &Retention) -> Result<usize> {
        // Usage is known as of the last commit, so a small limit is approached in small steps.
        let usage = self.usage()?;
        let step = TURNS_AT_ONCE.min((retention.max_bytes >> 18).max(1) as usize);
        let mut expired = 0;
        for row in self.scan(TURN_ORDER, &[], None, Order::Ascending, step)? {
            let (id, at) = row.value;
            if !retention.is_past(self, at, usage) {
                break;
            }
            let turn = self.follow(TURNS, &[&id])?;
            self.erase_alone(&turn)?;
            if self
                .first(SCOPE_TURNS, &[&turn.scope], Order::Ascending)?
                .is_none()
            {
                self.erase_scope_traces(&turn.scope)?;
            }
            expired += 1;
        }
        Ok(expired)
    }

    /// Short of room, each sweep forgets the oldest quarter of the time that is remembered.
    fn begin_sweep(&mut self, retention: &Retention) -> Result<Option<Cutoff>> {
        if !self.is_sweep_due(retention)? {
            return Ok(None);
        }
        let span = self.remembered_span()?;
        let by_age =
            SignedDuration::try_from(retention.fingerprint_age).unwrap_or(SignedDuration::MAX);
        let is_crowded = retention.is_crowded(self.usage()?);
        let kept = if is_crowded {
            by_age.min(span / 4 * 3)
        } else {
            by_age
        };
        let now = self.now;
        let ago = |time: SignedDuration| now.checked_sub(time).unwrap_or(Timestamp::MIN);
        let cutoff = Cutoff {
            claims: ago(kept),
            evidence: ago(kept.saturating_add(kept / 8)),
        };
        self.amend_counters(|counters| {
            counters.swept_at = Some(now);
            counters.horizon = Some(ago(kept.min(span)));
        })?;
        Ok(Some(cutoff))
    }
}
