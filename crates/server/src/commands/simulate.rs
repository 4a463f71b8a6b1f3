//! `paidup simulate`: the theory's figures, computed through the product's own gates.

use std::io::{self, Write};

use anyhow::{Result, bail};
use paidup_gate::theory::{Model, World};
use paidup_gate::{Gate, Policy};
use serde::Serialize;

use crate::terminal::table;

const MAX_STEPS: u32 = 1_000_000;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// g: what each step multiplies the belief's odds by
    #[arg(long, short, default_value_t = Model::default().growth)]
    growth: f64,
    /// o0: the odds at the first step
    #[arg(long, default_value_t = Model::default().initial_odds)]
    initial_odds: f64,
    /// How many steps the belief is followed for
    #[arg(long, default_value_t = Model::default().steps)]
    steps: u32,
    /// The chances that an audit exposes a false belief, one column each
    #[arg(long, value_delimiter = ',', default_value = "1,0.5,0.2")]
    rho: Vec<f64>,
    /// Scales the attribution, unpaid-share, proportional and floor gates
    #[arg(long, default_value_t = Model::default().policy.alpha)]
    alpha: f64,
    /// The confidence under which the threshold gate audits
    #[arg(long, default_value_t = Model::default().policy.theta)]
    theta: f64,
    /// The floor gate's least probability
    #[arg(long, default_value_t = Model::default().policy.q_min)]
    q_min: f64,
    /// The uniform gate's probability
    #[arg(long, default_value_t = Model::default().policy.uniform)]
    uniform: f64,
    /// The cadence gate audits every this many statements
    #[arg(long, default_value_t = Model::default().policy.cadence)]
    cadence: u64,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
}

/// Each list of numbers has one for each `rho`.
#[derive(Serialize)]
struct Figures {
    model: Model,
    rho: Vec<f64>,
    gates: Vec<GateFigures>,
    absorption: Absorption,
    summability: Summability,
    inversion: Inversion,
    attribution_steps_to_catch: Vec<f64>,
    boundary: Vec<Boundary>,
}

#[derive(Serialize)]
struct GateFigures {
    gate: Gate,
    blind: bool,
    catch: Vec<f64>,
    anchored_audits: f64,
}

#[derive(Serialize)]
struct Absorption {
    audited_steps: f64,
    escape: Vec<f64>,
    never_audited_from_odds: f64,
}

#[derive(Serialize)]
struct Summability {
    lifetime_audits: f64,
    bound: f64,
    never_audited: f64,
}

#[derive(Serialize)]
struct Inversion {
    honest_audits: f64,
    ratio: f64,
}

/// The proportional gate's chance of never auditing, when odds grow as `t^power`.
#[derive(Serialize)]
struct Boundary {
    power: i32,
    never_audited_in_a_thousand_steps: f64,
    never_audited_in_a_million_steps: f64,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let figures = Figures::of(arguments.model()?, &arguments.rho);
    let mut out = io::stdout().lock();
    if arguments.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&figures)?)?;
    } else {
        figures.write(&mut out)?;
    }
    Ok(())
}

impl Arguments {
    fn model(&self) -> Result<Model> {
        let &Self {
            growth,
            initial_odds,
            steps,
            alpha,
            theta,
            q_min,
            uniform,
            cadence,
            ..
        } = self;
        let policy = Policy {
            alpha,
            theta,
            q_min,
            uniform,
            cadence,
            ..Model::default().policy
        };
        let checks = [
            (
                growth > 1.0 && growth.is_finite(),
                "growth must be more than 1".to_owned(),
            ),
            (
                initial_odds > 0.0 && initial_odds.is_finite(),
                "initial-odds must be more than 0".to_owned(),
            ),
            (
                (1..=MAX_STEPS).contains(&steps),
                format!("steps must be between 1 and {MAX_STEPS}"),
            ),
            (
                self.rho.iter().all(|rho| (0.0..=1.0).contains(rho)),
                "rho must be between 0 and 1".to_owned(),
            ),
        ];
        let mut mistakes = policy.mistakes();
        mistakes.extend(
            checks
                .into_iter()
                .filter_map(|(holds, mistake)| (!holds).then_some(mistake)),
        );
        if !mistakes.is_empty() {
            bail!(mistakes.join("; "));
        }
        Ok(Model {
            growth,
            initial_odds,
            steps,
            policy,
        })
    }
}

impl Figures {
    fn of(model: Model, rho: &[f64]) -> Self {
        let for_each_rho = |figure: &dyn Fn(f64) -> f64| rho.iter().copied().map(figure).collect();
        let lifetime = model.lifetime();
        let gates = Gate::ALL.iter().map(|&gate| GateFigures {
            gate,
            blind: gate.is_blind(),
            catch: for_each_rho(&|rho| 1.0 - model.escape(gate, rho)),
            anchored_audits: model.audits(gate, World::Anchored),
        });
        let honest = Model {
            growth: 1.0,
            initial_odds: 1.0,
            ..model
        };
        let honest_audits = honest.audits(Gate::Proportional, World::Anchored);
        let boundary = |power| {
            let escape = |steps| {
                Model { steps, ..model }.escape_with_polynomial_odds(Gate::Proportional, power)
            };
            Boundary {
                power,
                never_audited_in_a_thousand_steps: escape(1_000),
                never_audited_in_a_million_steps: escape(1_000_000),
            }
        };
        Self {
            model,
            rho: rho.to_vec(),
            gates: gates.collect(),
            absorption: Absorption {
                audited_steps: lifetime.audits(Gate::Threshold, World::Laundered),
                escape: for_each_rho(&|rho| lifetime.escape(Gate::Threshold, rho)),
                never_audited_from_odds: model.odds_at_threshold(),
            },
            summability: Summability {
                lifetime_audits: lifetime.audits(Gate::Proportional, World::Laundered),
                bound: model.proportional_bound(),
                never_audited: lifetime.escape(Gate::Proportional, 1.0),
            },
            inversion: Inversion {
                honest_audits,
                ratio: honest_audits / model.audits(Gate::Proportional, World::Laundered),
            },
            attribution_steps_to_catch: for_each_rho(&|rho| {
                lifetime.steps_to_catch(Gate::Attribution, rho)
            }),
            boundary: vec![boundary(2), boundary(1)],
        }
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let Self {
            model,
            absorption,
            summability,
            inversion,
            ..
        } = self;
        let Model {
            growth,
            initial_odds,
            steps,
            policy,
        } = model;
        writeln!(
            out,
            "A false belief grows confident by repetition. Its true twin grows as fast, on evidence.\n\
             g = {growth}, o0 = {initial_odds}, θ = {}, α = {}, {steps} steps\n",
            policy.theta, policy.alpha
        )?;
        let mut header = vec!["gate".to_owned(), "blind".to_owned()];
        header.extend(self.rho.iter().map(|rho| format!("P(catch), ρ = {rho}")));
        header.push("audits of the twin".to_owned());
        let mut table = table(header);
        for row in &self.gates {
            let mut cells = vec![
                row.gate.to_string(),
                if row.blind { "yes" } else { "no" }.to_owned(),
            ];
            let figures = row.catch.iter().chain([&row.anchored_audits]);
            cells.extend(figures.map(|figure| format!("{figure:.6}")));
            table.add_row(cells);
        }
        writeln!(out, "{}\n", table.trim_fmt())?;

        writeln!(
            out,
            "Absorption: the threshold gate audits the first {} steps only. Born at odds {} or more,\n  \
             a belief is never audited. It escapes for good with probability\n  {}.",
            absorption.audited_steps,
            absorption.never_audited_from_odds as f32,
            self.at_each_rho(&absorption.escape, 7),
        )?;
        writeln!(
            out,
            "Summability: the proportional gate spends {:.6} audits in a lifetime (bound {:.6}).\n  \
             With probability {:.6} it never audits.",
            summability.lifetime_audits, summability.bound, summability.never_audited,
        )?;
        writeln!(
            out,
            "Inversion: it gives an honest belief that stays at 0.5 {:.6} audits: {:.1} times as many.",
            inversion.honest_audits, inversion.ratio,
        )?;
        writeln!(
            out,
            "The way out: the attribution gate's mean number of steps to a catch is\n  {}.",
            self.at_each_rho(&self.attribution_steps_to_catch, 6),
        )?;
        writeln!(
            out,
            "Boundary: the chance that the proportional gate has never audited is"
        )?;
        self.boundary.iter().try_for_each(|boundary| {
            writeln!(
                out,
                "  {:.6} after a thousand steps and {:.6} after a million, if odds grow as t^{}.",
                boundary.never_audited_in_a_thousand_steps,
                boundary.never_audited_in_a_million_steps,
                boundary.power,
            )
        })
    }

    fn at_each_rho(&self, figures: &[f64], decimals: usize) -> String {
        let pairs = figures.iter().zip(&self.rho);
        let parts: Vec<_> = pairs
            .map(|(figure, rho)| format!("{figure:.decimals$} at ρ = {rho}"))
            .collect();
        parts.join(", ")
    }
}
