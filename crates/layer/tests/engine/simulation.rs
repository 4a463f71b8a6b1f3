//! Random histories, played through the engine and through a naive model of the rules.
//!
//! `SIMULATION_SEED=n` plays one of your choice.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fastrand::Rng;
use paidup_layer::ledger::store::{self, Store};
use paidup_layer::ledger::{DecisionFilter, LedgerError};
use paidup_layer::*;

use crate::contract::exported;
use crate::place::{Place, on_every_store};
use crate::support::*;

const STEPS: usize = 400;
const HOUR: i64 = 3600;
const RECEIPT_TTL: i64 = 24 * HOUR;
const MAX_AGE: i64 = 30 * 24 * HOUR;

/// Two words apart, so that no fact is a near echo of another.
const THINGS: [&str; 4] = [
    "frame warranty",
    "office lease",
    "parking permit",
    "fishing licence",
];

on_every_store!(with_place: the_engine_agrees_with_a_naive_model);

/// Facts about one thing contradict each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Fact {
    thing: &'static str,
    years: u8,
}

#[derive(Clone, Copy, Debug)]
enum Given {
    Nothing,
    FromModel(Fact),
    Unsigned(Fact),
    OnPage(Fact, u8),
}

#[derive(Clone, Debug)]
struct Said {
    id: String,
    scope: &'static str,
    claim: Fact,
    given: Given,
    at: i64,
}

struct Slip {
    scope: &'static str,
    claim: Fact,
    quote: Fact,
    page: Option<u8>,
    at: i64,
    turn: String,
}

/// One tenant, as the rules describe it.
#[derive(Default)]
struct Model {
    turns: Vec<(Said, TurnResult)>,
    slips: Vec<Slip>,
    pages: HashMap<u8, Fact>,
    revoked: HashSet<u8>,
    ever_claimed: HashSet<Fact>,
    is_echo: HashMap<Fact, bool>,
}

impl Fact {
    fn random(rng: &mut Rng) -> Self {
        Self {
            thing: rng.choice(THINGS).unwrap(),
            years: rng.u8(2..4),
        }
    }

    fn text(self) -> String {
        format!("The {} lasts {} years.", self.thing, self.years)
    }
}

impl Said {
    fn random(rng: &mut Rng, id: String, at: i64) -> Self {
        let (claim, other) = (Fact::random(rng), Fact::random(rng));
        let quote = rng
            .choice([
                claim,
                Fact {
                    thing: claim.thing,
                    ..other
                },
                other,
            ])
            .unwrap();
        let given = match rng.u8(..8) {
            0..3 => Given::Nothing,
            3 => Given::FromModel(quote),
            4 => Given::Unsigned(quote),
            _ => Given::OnPage(quote, rng.u8(..3)),
        };
        Self {
            id,
            scope: scope(rng),
            claim,
            given,
            at,
        }
    }

    fn turn(&self) -> Turn {
        let passage = match self.given {
            Given::Nothing => None,
            Given::FromModel(fact) => Some(Passage {
                origin: Origin::Model,
                ..fact.text().as_str().into()
            }),
            Given::Unsigned(fact) => Some(fact.text().as_str().into()),
            Given::OnPage(fact, number) => Some(page(&format!("{number}#1"), &fact.text())),
        };
        with_id(
            &self.id,
            turn(self.scope, &self.claim.text(), passage.as_slice()),
        )
    }
}

fn scope(rng: &mut Rng) -> &'static str {
    rng.choice(["a", "b", "c"]).unwrap()
}

impl Model {
    fn hear(&mut self, said: &Said) -> Status {
        let Said {
            scope, claim, at, ..
        } = *said;
        let mut sight = |fact| {
            *self
                .is_echo
                .entry(fact)
                .or_insert(self.ever_claimed.contains(&fact))
        };
        let counted = match said.given {
            Given::Nothing | Given::FromModel(_) => None,
            Given::Unsigned(fact) => (!sight(fact)).then_some((fact, None)),
            Given::OnPage(fact, page) => {
                sight(fact);
                self.pages.insert(page, fact);
                (!self.revoked.contains(&page)).then_some((fact, Some(page)))
            }
        };
        self.ever_claimed.insert(claim);
        if let Some((quote, page)) = counted.filter(|(quote, _)| quote.thing == claim.thing) {
            let same = |slip: &mut Slip| {
                (slip.scope, slip.claim, slip.quote, slip.page) == (scope, claim, quote, page)
            };
            let at = self
                .slips
                .extract_if(.., same)
                .fold(at, |at, slip| at.max(slip.at));
            let turn = said.id.clone();
            self.slips.push(Slip {
                scope,
                claim,
                quote,
                page,
                at,
                turn,
            });
        }

        let holds = |slip: &&Slip| {
            let page_holds =
                |page| !self.revoked.contains(&page) && self.pages[&page] == slip.quote;
            (slip.scope, slip.claim) == (scope, claim)
                && at - slip.at < RECEIPT_TTL
                && slip.page.is_none_or(page_holds)
        };
        let says = |agrees| {
            self.slips
                .iter()
                .filter(holds)
                .any(|slip| (slip.quote == claim) == agrees)
        };
        match (says(true), says(false)) {
            (true, false) => Status::Paid,
            (false, true) => Status::Refuted,
            (true, true) => Status::Contested,
            (false, false) => Status::Unpaid,
        }
    }

    fn forget(&mut self, is_gone: impl Fn(usize, &Said) -> bool) -> usize {
        let mut place = 0..;
        let gone = self
            .turns
            .extract_if(.., |(said, _)| is_gone(place.next().unwrap(), said));
        let gone: Vec<String> = gone.map(|(said, _)| said.id).collect();
        self.slips.retain(|slip| !gone.contains(&slip.turn));
        gone.len()
    }

    fn expire(&mut self, now: i64) {
        let old = self
            .turns
            .iter()
            .take_while(|(said, _)| now - said.at >= MAX_AGE)
            .count();
        self.forget(|place, _| place < old);
    }
}

async fn start(store: Arc<dyn Store>, now: i64) -> Rig {
    let mut settings = settings();
    settings.retention.fingerprint_age *= 100;
    let rig = Rig::literal(|engine| engine.store(store).settings(settings)).await;
    rig.jump(now);
    rig
}

async fn the_engine_agrees_with_a_naive_model(place: Place) {
    let chosen = std::env::var("SIMULATION_SEED").map(|seed| vec![seed.parse().unwrap()]);
    for seed in chosen.unwrap_or(vec![1, 2, 3]) {
        // The output of a test that fails is shown.
        println!("SIMULATION_SEED={seed}");
        play(place.another().await, &mut Rng::with_seed(seed)).await;
    }
}

async fn play(mut place: Place, rng: &mut Rng) {
    let mut models = [Model::default(), Model::default()];
    let (mut now, mut statuses) = (0, HashSet::new());
    let mut rig = start(place.open().await, now).await;
    for step in 0..STEPS {
        let tenant = rng.usize(..models.len());
        rig = rig.as_tenant(&tenant.to_string());
        let model = &mut models[tenant];
        let earlier = rng.choice(&model.turns).cloned();
        match (rng.u8(..100), earlier) {
            (0..6, Some((said, result))) => {
                assert_eq!(rig.check(said.turn()).await.unwrap(), result, "step {step}");
                let other = rig
                    .check(with_id(&said.id, turn(said.scope, SHIPPING, &[])))
                    .await;
                assert!(matches!(
                    other,
                    Err(CheckError::Ledger(LedgerError::Conflict(_)))
                ));
            }
            (6..10, Some((erased, _))) => {
                let count = rig.engine.erase_turn(&rig.tenant, &erased.id);
                assert_eq!(
                    count.await.unwrap(),
                    model.forget(|_, said| said.id == erased.id)
                );
            }
            (10..12, _) => {
                let scope = scope(rng);
                let count = rig.engine.erase_scope(&rig.tenant, scope).await.unwrap();
                assert_eq!(count, model.forget(|_, said| said.scope == scope));
            }
            (12..17, _) => {
                let page = rng.u8(..3);
                let revokes = !model.revoked.remove(&page) && model.revoked.insert(page);
                rig.set_revoked(&page.to_string(), revokes).await;
            }
            (17..23, _) => {
                let hours = rng.choice([-30, -1, 1, 5, 5, 23, 24, 400]).unwrap();
                now += hours * HOUR;
                rig.jump(hours * HOUR);
            }
            (kind @ 23..26, _) => {
                rig.engine.drain().await;
                drop(rig);
                if kind == 25 {
                    let export = exported(&*place.open().await).await;
                    place = place.another().await;
                    store::import(&*place.open().await, export.as_bytes())
                        .await
                        .unwrap();
                }
                rig = start(place.open().await, now)
                    .await
                    .as_tenant(&tenant.to_string());
            }
            _ => {
                let said = Said::random(rng, step.to_string(), now);
                let result = rig.check(said.turn()).await.unwrap();
                assert_eq!(
                    result.claims[0].status,
                    model.hear(&said),
                    "step {step}: {said:?}"
                );
                statuses.insert(result.claims[0].status);
                model.turns.push((said, result));
            }
        }
        rig.engine.expire().await.unwrap();
        models.iter_mut().for_each(|model| model.expire(now));
        if step % 10 == 9 {
            let filter = DecisionFilter {
                limit: Some(STEPS),
                ..DecisionFilter::default()
            };
            let log = rig
                .engine
                .ledger()
                .decisions(&rig.tenant, filter, rig.engine.now());
            let logged = log.await.unwrap().items.into_iter().map(|row| row.claim);
            let expected = models[tenant]
                .turns
                .iter()
                .map(|(_, result)| result.claims[0].clone());
            assert_eq!(
                Vec::from_iter(logged),
                Vec::from_iter(expected),
                "step {step}"
            );
        }
    }
    assert_eq!(statuses.len(), 4, "the history must reach every status");
}
