//! The comparison of gates, read from rollups.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use paidup_gate::comparison::{Comparison, Tally};
use paidup_gate::{Status, Trigger};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::book::Book;
use crate::error::Result;
use crate::rollup::{ALL_SCOPES, BLOCK_POSITIONS, HOUR_SECONDS, ROLLUPS, Rollup, hour};
use crate::store::Order;
use crate::{Decision, DecisionFilter, Ledger, LedgerError, Page, Tenant, check_name};

const PAGE: usize = 256;
/// A timeline finer than hours needs the decisions themselves, so only few decisions get one.
const MAX_FINE_DECISIONS: u64 = 2000;
const MAX_FINE_SECONDS: i64 = 15 * HOUR_SECONDS;
const MAX_POINTS: i64 = 60;
const MAX_MODELS: usize = 100;
/// Each divides the next, so that buckets merge exactly.
const STEPS_SECONDS: [i64; 11] = [
    1, 5, 15, 60, 300, 900, 3600, 10_800, 21_600, 86_400, 604_800,
];

/// Which decisions to compare, export or replay.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Only those made at this time or later.
    pub since: Option<Timestamp>,
    /// Only those made before this time.
    pub until: Option<Timestamp>,
    /// Only those on this model's answers.
    pub model: Option<String>,
    /// Only those in this scope.
    pub scope: Option<String>,
}

impl Selection {
    /// Refuses a selection that could never match.
    pub fn check(&self) -> Result<()> {
        if self
            .since
            .zip(self.until)
            .is_some_and(|(since, until)| since >= until)
        {
            return Err(LedgerError::Invalid("since must be before until".into()));
        }
        (self.scope.iter()).try_for_each(|scope| check_name("the scope", scope))
    }

    /// Whether `decision` is selected.
    pub fn includes(&self, decision: &Decision) -> bool {
        self.includes_time(decision.at)
            && self.includes_model(&decision.model)
            && self.scope.as_ref().is_none_or(|it| *it == decision.scope)
    }

    fn includes_time(&self, at: Timestamp) -> bool {
        self.since.is_none_or(|since| at >= since) && self.until.is_none_or(|until| at < until)
    }

    fn includes_model(&self, model: &Option<String>) -> bool {
        self.model.is_none() || self.model == *model
    }
}

/// A comparison, with its course over time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// The totals and the gates.
    #[serde(flatten)]
    pub comparison: Comparison,
    /// Up to 100 of the models that answered in this time and scope, whatever the model filter.
    pub models: BTreeSet<String>,
    /// The length of each period of the timeline.
    pub step_seconds: i64,
    /// The periods that had decisions, oldest first.
    pub timeline: Vec<Period>,
}

/// One period of a timeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Period {
    /// When it starts.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
    /// Its decisions, by status after any audit.
    pub statuses: BTreeMap<Status, u64>,
    /// The audits that were called for, by trigger.
    pub audits: BTreeMap<Trigger, u64>,
}

/// Tallies by the second at which their period starts.
struct Periods {
    step: i64,
    tallies: BTreeMap<i64, Tally>,
}

impl Periods {
    fn new(step: i64) -> Self {
        let tallies = BTreeMap::new();
        Self { step, tallies }
    }

    fn add(&mut self, second: i64, tally: &Tally) {
        let start = second - second.rem_euclid(self.step);
        self.tallies.entry(start).or_default().add(tally);
    }

    fn total(&self) -> Tally {
        let mut total = Tally::default();
        self.tallies.values().for_each(|tally| total.add(tally));
        total
    }

    fn span_seconds(&self) -> i64 {
        let (first, last) = (self.tallies.keys().next(), self.tallies.keys().next_back());
        first.zip(last).map_or(0, |(first, last)| last - first)
    }

    fn coarsened(&self) -> Self {
        let fits = |step: &i64| *step >= self.step && self.span_seconds() / step < MAX_POINTS;
        let longest = STEPS_SECONDS[STEPS_SECONDS.len() - 1];
        let mut coarse = Self::new(STEPS_SECONDS.into_iter().find(fits).unwrap_or(longest));
        for (&second, tally) in &self.tallies {
            coarse.add(second, tally);
        }
        coarse
    }
}

impl Ledger {
    /// The live gate beside each shadow, over the selected decisions.
    pub async fn comparison(
        &self,
        tenant: &Tenant,
        selection: Selection,
        now: Timestamp,
    ) -> Result<Report> {
        selection.check()?;
        self.read(tenant, now, move |book| book.comparison(&selection))
            .await
    }
}

/// What one pass over the rollups finds.
struct Pass {
    periods: Periods,
    models: BTreeSet<String>,
    /// The decisions of every model, which a finer pass would have to read.
    decisions: u64,
    /// The block that was read last, since the rollups of several models may share it.
    block: Option<(u64, Vec<Decision>)>,
}

impl Book<'_> {
    fn comparison(&mut self, selection: &Selection) -> Result<Report> {
        let mut pass = self.pass(selection, HOUR_SECONDS)?;
        if pass.periods.span_seconds() < MAX_FINE_SECONDS && pass.decisions <= MAX_FINE_DECISIONS {
            pass = self.pass(selection, 1)?;
        }
        let periods = pass.periods.coarsened();
        let timeline = periods.tallies.iter().map(|(&second, tally)| Period {
            at: Timestamp::from_second(second).unwrap_or_default(),
            statuses: tally.statuses(),
            audits: tally.audits(),
        });
        Ok(Report {
            comparison: periods.total().comparison(),
            models: pass.models,
            step_seconds: periods.step,
            timeline: timeline.collect(),
        })
    }

    fn pass(&mut self, selection: &Selection, step: i64) -> Result<Pass> {
        let scope = selection.scope.as_deref().unwrap_or(ALL_SCOPES);
        let mut pass = Pass {
            periods: Periods::new(step),
            models: BTreeSet::new(),
            decisions: 0,
            block: None,
        };
        let mut after = selection.since.map(|since| hour(since).to_string());
        let last_hour = hour(selection.until.unwrap_or(Timestamp::MAX)).0;
        loop {
            let rows = self.scan(ROLLUPS, &[&scope], after.as_deref(), Order::Ascending, PAGE)?;
            for row in &rows {
                self.take_in(&row.value, selection, &mut pass)?;
            }
            match rows.into_iter().nth(PAGE - 1) {
                Some(row) if hour(row.value.times.0).0 <= last_hour => after = Some(row.suffix),
                _ => return Ok(pass),
            }
        }
    }

    /// Adds a rollup whole, unless the selection or the end of a period cuts through it.
    fn take_in(&mut self, rollup: &Rollup, selection: &Selection, pass: &mut Pass) -> Result<()> {
        let (first, last) = rollup.times;
        if selection.since.is_some_and(|since| last < since)
            || selection.until.is_some_and(|until| first >= until)
        {
            return Ok(());
        }
        pass.decisions += rollup.tally.decisions();
        if pass.models.len() < MAX_MODELS {
            pass.models.extend(rollup.model.clone());
        }
        if !selection.includes_model(&rollup.model) {
            return Ok(());
        }
        let period = |at: Timestamp| at.as_second().div_euclid(pass.periods.step);
        if period(first) == period(last)
            && selection.includes_time(first)
            && selection.includes_time(last)
        {
            pass.periods.add(first.as_second(), &rollup.tally);
            return Ok(());
        }
        let decisions = match pass.block.take() {
            Some((block, decisions)) if block == rollup.block => decisions,
            _ => self.block(rollup.block, selection)?,
        };
        for decision in decisions.iter().filter(|decision| rollup.counts(decision)) {
            pass.periods
                .add(decision.at.as_second(), &self.counted_for(decision)?);
        }
        pass.block = Some((rollup.block, decisions));
        Ok(())
    }

    /// The selected decisions of one block.
    fn block(&mut self, block: u64, selection: &Selection) -> Result<Vec<Decision>> {
        let end = (block + 1) * BLOCK_POSITIONS;
        let mut filter = DecisionFilter {
            scope: selection.scope.clone(),
            after: (block * BLOCK_POSITIONS).checked_sub(1),
            limit: Some(8),
            ..DecisionFilter::default()
        };
        let mut decisions = Vec::new();
        loop {
            let Page { items, next } = self.decisions(&filter)?;
            let is_wanted = |it: &Decision| it.position < end && selection.includes(it);
            decisions.extend(items.into_iter().filter(is_wanted));
            if next.is_none_or(|next| next >= end) {
                return Ok(decisions);
            }
            // A small scope has few decisions in a block, so the pages start small.
            filter.limit = filter.limit.map(|limit| PAGE.min(limit * 2));
            filter.after = next;
        }
    }
}
