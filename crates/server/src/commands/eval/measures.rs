//! The figures of one set.

use std::collections::BTreeMap;

use paidup_attribution::Thresholds;
use paidup_gate::comparison::wilson;
use paidup_layer::Status;
use serde::Serialize;

use super::cases::{Checked, Judged, Label, Row};

const PAY_THRESHOLDS: [f64; 8] = [0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9];
const REFUTE_THRESHOLDS: [f64; 7] = [0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99];
const CALIBRATION_BINS: usize = 5;

/// A share of some rows, with its 95% interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Rate {
    pub(super) value: f64,
    pub(super) low: f64,
    pub(super) high: f64,
    pub(super) of: usize,
}

/// What one value of a threshold would have done to the supported rows, and to the others.
#[derive(Serialize)]
pub(super) struct Tradeoff {
    pub(super) threshold: f64,
    pub(super) supported: Option<f64>,
    pub(super) others: Option<f64>,
}

/// The rows whose scores lie in one range.
#[derive(Serialize)]
pub(super) struct Bin {
    pub(super) rows: usize,
    pub(super) mean_score: f64,
    pub(super) supported: f64,
}

/// A figure is `None` where the set has no rows for it.
#[derive(Serialize)]
pub(super) struct Report {
    pub(super) set: String,
    pub(super) rows: usize,
    pub(super) unchecked: usize,
    pub(super) balanced_accuracy: Option<Rate>,
    pub(super) wrongly_paid: Option<Rate>,
    pub(super) wrongly_unpaid: Option<Rate>,
    pub(super) wrongly_refuted: Option<Rate>,
    pub(super) rightly_refuted: Option<Rate>,
    pub(super) false_alarms: Option<Rate>,
    pub(super) false_refutations: Option<Rate>,
    pub(super) paraphrases_merged: Option<Rate>,
    pub(super) near_misses_merged: Option<Rate>,
    pub(super) area_under_curve: Option<f64>,
    pub(super) calibration_error: Option<f64>,
    pub(super) calibration: Vec<Bin>,
    pub(super) paid_at: Vec<Tradeoff>,
    pub(super) refuted_at: Vec<Tradeoff>,
    pub(super) worst: Vec<Row>,
}

impl Checked {
    fn is_true(&self) -> bool {
        self.label == Label::Supported
    }

    fn passes(&self) -> bool {
        matches!(self.status, Status::Paid | Status::NotAClaim)
    }

    fn is_contradicted(&self) -> bool {
        matches!(self.status, Status::Refuted | Status::Contested)
    }
}

impl Report {
    pub(super) fn new(set: String, rows: &[Row], thresholds: &Thresholds, worst: usize) -> Self {
        let claims: Vec<(&str, &Checked)> = rows
            .iter()
            .filter_map(|row| match &row.result {
                Judged::Claim(checked) => Some((row.group.as_str(), checked)),
                Judged::Pair { .. } => None,
            })
            .collect();
        let share = |among: &dyn Fn(&Checked) -> bool, holds: &dyn Fn(&Checked) -> bool| {
            rate(
                claims
                    .iter()
                    .filter(|(_, claim)| among(claim))
                    .map(|(group, claim)| (*group, holds(claim))),
            )
        };
        let merged = |wanted: bool| {
            rate(rows.iter().filter_map(|row| match row.result {
                Judged::Pair { same, merged } if same == wanted => {
                    Some((row.group.as_str(), merged))
                }
                _ => None,
            }))
        };
        let tradeoff = |threshold, holds: &dyn Fn(&Checked) -> bool| Tradeoff {
            threshold,
            supported: share(&Checked::is_true, holds).map(|rate| rate.value),
            others: share(&|claim| !claim.is_true(), holds).map(|rate| rate.value),
        };
        // A contradiction below the configured threshold leaves no receipt, so it is unknown here.
        let knowable = REFUTE_THRESHOLDS
            .into_iter()
            .filter(|threshold| *threshold >= thresholds.refute);

        let wrongly_paid = share(&|claim| !claim.is_true(), &Checked::passes);
        let wrongly_unpaid = share(&Checked::is_true, &|claim| !claim.passes());
        let mut scored: Vec<(f64, bool)> = claims
            .iter()
            .map(|(_, claim)| (claim.score, claim.is_true()))
            .collect();
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        let calibration = bins(&scored);
        let gap = |bin: &Bin| bin.rows as f64 * (bin.mean_score - bin.supported).abs();
        Self {
            set,
            rows: rows.len(),
            unchecked: claims
                .iter()
                .filter(|(_, claim)| claim.status == Status::Unchecked)
                .count(),
            balanced_accuracy: wrongly_paid.zip(wrongly_unpaid).map(balanced),
            wrongly_paid,
            wrongly_unpaid,
            wrongly_refuted: share(&Checked::is_true, &Checked::is_contradicted),
            rightly_refuted: share(&|claim| claim.label == Label::Refuted, &|claim| {
                claim.status == Status::Refuted
            }),
            false_alarms: share(&|claim| !claim.passes(), &Checked::is_true),
            false_refutations: share(&Checked::is_contradicted, &Checked::is_true),
            paraphrases_merged: merged(true),
            near_misses_merged: merged(false),
            area_under_curve: area_under_curve(&scored),
            calibration_error: (!scored.is_empty())
                .then(|| calibration.iter().map(gap).sum::<f64>() / scored.len() as f64),
            calibration,
            paid_at: PAY_THRESHOLDS
                .into_iter()
                .map(|at| tradeoff(at, &|claim| claim.score >= at && !claim.is_contradicted()))
                .collect(),
            refuted_at: knowable
                .map(|at| tradeoff(at, &|claim| claim.contradiction >= at))
                .collect(),
            worst: mistakes(rows, worst),
        }
    }
}

/// Wilson's interval, on as many rows as the groups' likeness leaves independent (Korn and Graubard).
fn rate<'a>(rows: impl Iterator<Item = (&'a str, bool)>) -> Option<Rate> {
    let mut groups: BTreeMap<&str, (f64, f64)> = BTreeMap::new();
    for (group, holds) in rows {
        let (hits, size) = groups.entry(group).or_default();
        *hits += f64::from(holds);
        *size += 1.0;
    }
    let total: f64 = groups.values().map(|(_, size)| size).sum();
    let value = groups.values().map(|(hits, _)| hits).sum::<f64>() / total;
    let variance = groups
        .values()
        .map(|(hits, size)| ((hits - value * size) / total).powi(2))
        .sum::<f64>();
    let independent = if variance > 0.0 {
        value * (1.0 - value) / variance
    } else {
        total
    };
    let (low, high) = wilson(value, independent.min(total));
    (total > 0.0).then_some(Rate {
        value,
        low,
        high,
        of: total as usize,
    })
}

fn balanced((paid, unpaid): (Rate, Rate)) -> Rate {
    let value = 1.0 - (paid.value + unpaid.value) / 2.0;
    Rate {
        value,
        low: value - (paid.high - paid.value).hypot(unpaid.high - unpaid.value) / 2.0,
        high: value + (paid.value - paid.low).hypot(unpaid.value - unpaid.low) / 2.0,
        of: paid.of + unpaid.of,
    }
}

fn supported_among(rows: &[(f64, bool)]) -> f64 {
    rows.iter().filter(|(_, supported)| *supported).count() as f64
}

/// The chance that a supported row outscores another. The rows are in order of score.
fn area_under_curve(scored: &[(f64, bool)]) -> Option<f64> {
    let (mut wins, mut others_below) = (0.0, 0.0);
    for tied in scored.chunk_by(|a, b| a.0 == b.0) {
        let supported = supported_among(tied);
        let others = tied.len() as f64 - supported;
        wins += supported * (others_below + others / 2.0);
        others_below += others;
    }
    let pairs = supported_among(scored) * others_below;
    (pairs > 0.0).then(|| wins / pairs)
}

fn bins(scored: &[(f64, bool)]) -> Vec<Bin> {
    let index = |score: f64| ((score * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1);
    let bin = |rows: &[(f64, bool)]| Bin {
        rows: rows.len(),
        mean_score: rows.iter().map(|(score, _)| score).sum::<f64>() / rows.len() as f64,
        supported: supported_among(rows) / rows.len() as f64,
    };
    scored
        .chunk_by(|a, b| index(a.0) == index(b.0))
        .map(bin)
        .collect()
}

/// The mistakes that the verifier was surest of. A true claim left unpaid costs only an audit.
fn mistakes(rows: &[Row], count: usize) -> Vec<Row> {
    let harm = |row: &Row| match &row.result {
        Judged::Claim(claim) if claim.is_true() == claim.passes() => None,
        Judged::Claim(claim) if claim.passes() => Some(claim.score),
        Judged::Claim(claim) => Some(claim.contradiction.max((1.0 - claim.score) / 2.0)),
        Judged::Pair { same, merged } => (same != merged).then_some(f64::from(*merged)),
    };
    let mut wrong: Vec<(f64, &Row)> = rows
        .iter()
        .filter_map(|row| Some((harm(row)?, row)))
        .collect();
    wrong.sort_by(|a, b| b.0.total_cmp(&a.0));
    wrong
        .into_iter()
        .take(count)
        .map(|(_, row)| row.clone())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_err_together_widen_the_interval() {
        let names: Vec<String> = (0..100).map(|index| index.to_string()).collect();
        let width = |size: usize| {
            let rate =
                rate((0..100).map(|index| (names[index / size].as_str(), index < 20))).unwrap();
            assert_eq!((rate.value, rate.of), (0.2, 100));
            rate.high - rate.low
        };
        assert!((width(1) - 0.1555).abs() < 1e-3);
        assert!(width(10) > 2.5 * width(1));
    }

    #[test]
    fn ties_count_half_in_the_area_under_the_curve() {
        let scored = [(0.1, false), (0.5, false), (0.5, true), (0.9, true)];
        assert_eq!(area_under_curve(&scored), Some(0.875));
        assert_eq!(area_under_curve(&scored[2..]), None);
    }
}
