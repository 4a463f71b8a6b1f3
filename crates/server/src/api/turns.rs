//! Turns: checking them, reading them again, answering their audits and erasing them.

use axum::extract::State;
use axum::{Extension, Json};
use paidup_layer::{Engine, Passage, Tenant, Turn, TurnResult};
use paidup_ledger::TurnDetail;
use serde::{Deserialize, Serialize};

use super::Problem;
use super::extract::{Body, Id, Parameters};

#[derive(Deserialize)]
pub(super) struct Retrieved {
    evidence: Vec<Passage>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct View {
    /// Whether to add the question, the answer and the list of evidence.
    #[serde(default)]
    detail: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Shown {
    Result(TurnResult),
    Detail(TurnDetail),
}

#[derive(Serialize)]
pub(super) struct Erased {
    erased_turns: usize,
}

pub(super) async fn check(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
    Body(turn): Body<Turn>,
) -> Result<Json<TurnResult>, Problem> {
    Ok(Json(engine.check(&tenant, turn).await?))
}

pub(super) async fn show(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
    Id(id): Id,
    Parameters(view): Parameters<View>,
) -> Result<Json<Shown>, Problem> {
    let turn = engine.turn(&tenant, &id).await?;
    Ok(Json(if view.detail {
        Shown::Detail(turn)
    } else {
        Shown::Result(turn.result)
    }))
}

pub(super) async fn answer_audits(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
    Id(id): Id,
    Body(Retrieved { evidence }): Body<Retrieved>,
) -> Result<Json<TurnResult>, Problem> {
    Ok(Json(engine.answer_audits(&tenant, &id, evidence).await?))
}

pub(super) async fn erase(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
    Id(id): Id,
) -> Result<Json<Erased>, Problem> {
    let erased_turns = engine
        .ledger()
        .erase_turn(&tenant, &id, engine.now())
        .await?;
    Ok(Json(Erased { erased_turns }))
}

pub(super) async fn erase_scope(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
    Id(scope): Id,
) -> Result<Json<Erased>, Problem> {
    let erased_turns = engine.erase_scope(&tenant, &scope).await?;
    Ok(Json(Erased { erased_turns }))
}
