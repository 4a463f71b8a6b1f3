//! Beliefs, the decision log, and an administrator's word on sources and verdicts.

use axum::extract::State;
use axum::{Extension, Json};
use paidup_layer::{Engine, Status, Tenant};
use paidup_ledger::{
    BeliefDetail, BeliefFilter, BeliefView, Decision, DecisionFilter, Page, Revocation, Ruling,
};
use serde::Deserialize;

use super::Problem;
use super::extract::{Body, Id, Parameters};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct InScope {
    scope: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct NewRuling {
    /// Required, though it may be null: a missing status must not withdraw a ruling.
    #[serde(deserialize_with = "Option::deserialize")]
    status: Option<Status>,
    reason: String,
}

#[derive(Deserialize)]
pub(super) struct Source {
    source: String,
}

pub(super) async fn list(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
    Parameters(filter): Parameters<BeliefFilter>,
) -> Result<Json<Page<BeliefView, String>>, Problem> {
    Ok(Json(
        engine
            .ledger()
            .beliefs(&tenant, filter, engine.now())
            .await?,
    ))
}

pub(super) async fn show(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
    Id(id): Id,
    Parameters(InScope { scope }): Parameters<InScope>,
) -> Result<Json<BeliefDetail>, Problem> {
    Ok(Json(
        engine
            .ledger()
            .belief(&tenant, &id, scope, engine.now())
            .await?,
    ))
}

pub(super) async fn rule(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
    Id(id): Id,
    Body(NewRuling { status, reason }): Body<NewRuling>,
) -> Result<Json<Ruling>, Problem> {
    let ruling = Ruling {
        status,
        reason,
        at: engine.now(),
    };
    Ok(Json(engine.ledger().rule(&tenant, id, ruling).await?))
}

pub(super) async fn decisions(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
    Parameters(filter): Parameters<DecisionFilter>,
) -> Result<Json<Page<Decision, u64>>, Problem> {
    Ok(Json(
        engine
            .ledger()
            .decisions(&tenant, filter, engine.now())
            .await?,
    ))
}

pub(super) async fn revocations(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
) -> Result<Json<Page<Revocation, ()>>, Problem> {
    let items = engine.ledger().revocations(&tenant, engine.now()).await?;
    Ok(Json(Page { items, next: None }))
}

pub(super) async fn revoke(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
    Body(Source { source }): Body<Source>,
) -> Result<Json<Revocation>, Problem> {
    Ok(Json(
        engine
            .ledger()
            .set_revoked(&tenant, source, true, engine.now())
            .await?,
    ))
}

pub(super) async fn reinstate(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
    Body(Source { source }): Body<Source>,
) -> Result<Json<Revocation>, Problem> {
    Ok(Json(
        engine
            .ledger()
            .set_revoked(&tenant, source, false, engine.now())
            .await?,
    ))
}
