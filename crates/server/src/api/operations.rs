//! What the API does. The HTTP routes, the gRPC service and the OpenAPI document all come from this list.

use std::sync::LazyLock;

use axum::http::Method;
use paidup_layer::{Passage, Status, Turn, TurnResult};
use paidup_ledger::{
    BeliefDetail, BeliefFilter, BeliefView, Decision, DecisionFilter, Page, Report, Revocation,
    Ruling, TurnDetail,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Problem;
use super::operation::{Call, Operation};
use crate::access::Role::{Administrator, Application};
use crate::export::Filter;

type Reply<T> = Result<T, Problem>;

#[rustfmt::skip]
pub(super) static OPERATIONS: LazyLock<Vec<Operation>> = LazyLock::new(|| vec![
    Operation::new("CheckTurn", (Method::POST, "/turns"), Application, check_turn),
    Operation::new("GetTurn", (Method::GET, "/turns/{id}"), Application, get_turn),
    Operation::new("AnswerAudits", (Method::POST, "/turns/{id}/evidence"), Application, answer_audits),
    Operation::new("EraseTurn", (Method::DELETE, "/turns/{id}"), Administrator, erase_turn),
    Operation::new("EraseScope", (Method::DELETE, "/scopes/{scope}"), Administrator, erase_scope),
    Operation::new("ListBeliefs", (Method::GET, "/beliefs"), Administrator, list_beliefs),
    Operation::new("GetBelief", (Method::GET, "/beliefs/{id}"), Administrator, get_belief),
    Operation::new("RuleOnBelief", (Method::POST, "/beliefs/{id}/rulings"), Administrator, rule),
    Operation::new("ListDecisions", (Method::GET, "/decisions"), Administrator, list_decisions),
    Operation::new("GetComparison", (Method::GET, "/comparison"), Administrator, compare),
    Operation::new("ListRevocations", (Method::GET, "/revocations"), Administrator, list_revocations),
    Operation::new("RevokeSource", (Method::POST, "/revocations"), Administrator, revoke),
    Operation::new("ReinstateSource", (Method::DELETE, "/revocations"), Administrator, reinstate),
]);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
struct Retrieved {
    /// All that was found for the turn's queries.
    evidence: Vec<Passage>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct View {
    /// Whether to add the question, the answer and the list of evidence.
    #[serde(default)]
    detail: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum ShownTurn {
    Result(TurnResult),
    Detail(TurnDetail),
}

#[derive(Serialize, JsonSchema)]
struct Erased {
    erased_turns: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct InScope {
    /// Shows the belief as it stands in this scope.
    scope: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("required" = ["status", "reason"]))]
struct NewRuling {
    /// `paid`, `unpaid` or `refuted`. Null withdraws the last ruling.
    // gRPC has no null string, so there it is a field of its own.
    #[serde(deserialize_with = "Option::deserialize", alias = "withdraw")]
    status: Option<Status>,
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
struct Source {
    /// A passage's source, or the id of a passage that has none.
    source: String,
}

async fn check_turn(Call { engine, tenant, .. }: Call, turn: Turn) -> Reply<TurnResult> {
    Ok(engine.check(&tenant, turn).await?)
}

async fn get_turn(Call { engine, tenant, id }: Call, view: View) -> Reply<ShownTurn> {
    let turn = engine.turn(&tenant, &id).await?;
    Ok(match view.detail {
        true => ShownTurn::Detail(turn),
        false => ShownTurn::Result(turn.result),
    })
}

async fn answer_audits(Call { engine, tenant, id }: Call, found: Retrieved) -> Reply<TurnResult> {
    Ok(engine.answer_audits(&tenant, &id, found.evidence).await?)
}

async fn erase_turn(Call { engine, tenant, id }: Call, _: Nothing) -> Reply<Erased> {
    let erased_turns = engine.erase_turn(&tenant, &id).await?;
    Ok(Erased { erased_turns })
}

async fn erase_scope(Call { engine, tenant, id }: Call, _: Nothing) -> Reply<Erased> {
    let erased_turns = engine.erase_scope(&tenant, &id).await?;
    Ok(Erased { erased_turns })
}

async fn list_beliefs(call: Call, filter: BeliefFilter) -> Reply<Page<BeliefView, String>> {
    let Call { engine, tenant, .. } = call;
    Ok(engine
        .ledger()
        .beliefs(&tenant, filter, engine.now())
        .await?)
}

async fn get_belief(Call { engine, tenant, id }: Call, only: InScope) -> Reply<BeliefDetail> {
    Ok(engine
        .ledger()
        .belief(&tenant, &id, only.scope, engine.now())
        .await?)
}

async fn rule(Call { engine, tenant, id }: Call, new: NewRuling) -> Reply<Ruling> {
    let (NewRuling { status, reason }, at) = (new, engine.now());
    Ok(engine
        .ledger()
        .rule(&tenant, id, Ruling { status, reason, at })
        .await?)
}

async fn list_decisions(call: Call, filter: DecisionFilter) -> Reply<Page<Decision, u64>> {
    let Call { engine, tenant, .. } = call;
    Ok(engine
        .ledger()
        .decisions(&tenant, filter, engine.now())
        .await?)
}

async fn compare(Call { engine, tenant, .. }: Call, filter: Filter) -> Reply<Report> {
    let (ledger, now) = (engine.ledger(), engine.now());
    Ok(ledger
        .comparison(&tenant, filter.resolve(now)?, now)
        .await?)
}

async fn list_revocations(call: Call, _: Nothing) -> Reply<Page<Revocation, ()>> {
    let Call { engine, tenant, .. } = call;
    let items = engine.ledger().revocations(&tenant, engine.now()).await?;
    Ok(Page { items, next: None })
}

async fn revoke(call: Call, source: Source) -> Reply<Revocation> {
    set_revoked(call, source, true).await
}

async fn reinstate(call: Call, source: Source) -> Reply<Revocation> {
    set_revoked(call, source, false).await
}

async fn set_revoked(call: Call, Source { source }: Source, revoked: bool) -> Reply<Revocation> {
    let Call { engine, tenant, .. } = call;
    Ok(engine
        .ledger()
        .set_revoked(&tenant, source, revoked, engine.now())
        .await?)
}
