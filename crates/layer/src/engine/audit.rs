//! One audit: retrieve for a belief, and read what came back.

use std::sync::Arc;

use futures_util::future::join_all;
use paidup_attribution::{Claim, VerifyError, audit_query};
use paidup_ledger::{Arrival, AuditOrder, AuditReport, Found, LedgerError, Reason, Tenant, Ticket};
use tokio::time::{Instant, timeout};

use super::desk::{Batch, Retrieval};
use super::dossier::{Dossier, claim_of, words};
use super::telemetry::count_audit;
use super::{CheckError, Engine, limits};
use crate::Passage;

impl Engine {
    pub(super) async fn audit(
        &self,
        ticket: &Ticket,
        order: AuditOrder,
        claim: &Claim,
        question: Option<&str>,
        retrieval: Arc<Retrieval>,
    ) -> AuditReport {
        let gathering = self.gather(ticket, audit_query(claim, question), retrieval);
        let gathered = timeout(self.settings().deadline, gathering).await;
        match gathered.unwrap_or_else(|_| Err("the retriever ran past the deadline".into())) {
            Ok((dossier, batch, reused)) => AuditReport {
                reused,
                ..self
                    .report(ticket.tenant(), order, claim, &dossier, &batch.passages)
                    .await
            },
            Err(cause) => {
                tracing::warn!(%cause, "an audit failed, and stays due");
                AuditReport {
                    order,
                    found: Err(cause),
                    reused: false,
                    verifier_seconds: 0.0,
                }
            }
        }
    }

    /// Reads what the application has retrieved for each audit that a turn requested.
    pub(super) async fn audit_on_request(
        &self,
        tenant: &Tenant,
        turn: &str,
        passages: Vec<Passage>,
    ) -> Result<(), CheckError> {
        let ledger = self.ledger();

        let _flying = self
            .0
            .in_flight
            .enter(ledger.turn_digest(tenant, turn))
            .await;
        let (ticket, orders) = ledger.requested_audits(tenant, turn, self.now()).await?;
        if orders.is_empty() {
            return Ok(());
        }
        let batch = Arc::new(Batch {
            passages,
            at: self.now(),
        });
        let dossier = self.admit(&ticket, &batch, Arrival::Fresh).await?;
        let reports = orders.into_iter().map(async |order| {
            let claim = claim_of(&order.statement);
            self.report(tenant, order, &claim, &dossier, &batch.passages)
                .await
        });
        let settled = ledger
            .settle(&ticket, join_all(reports).await, self.now())
            .await?;
        settled.iter().for_each(|(_, claim)| count_audit(claim));
        Ok(())
    }

    /// The passages for an audit, and whether they come from another's retrieval.
    async fn gather(
        &self,
        ticket: &Ticket,
        query: String,
        mut retrieval: Arc<Retrieval>,
    ) -> Result<(Dossier, Arc<Batch>, bool), String> {
        let mut may_retry = true;
        loop {
            let (batch, reused) = retrieval
                .passages(query.clone(), ticket.scope(), || self.now())
                .await;
            let batch = batch?;
            let arrival = if reused {
                Arrival::Reused(batch.at)
            } else {
                Arrival::Fresh
            };
            match self.admit(ticket, &batch, arrival).await {
                Ok(dossier) if reused && may_retry && dossier.admission.is_outdated() => {
                    (retrieval, may_retry) = (retrieval.again(), false);
                }
                Ok(dossier) => return Ok((dossier, batch, reused)),
                Err(error) => {
                    if matches!(error, CheckError::Ledger(LedgerError::Erased(_))) {
                        retrieval.discard();
                    }
                    return Err(error.to_string());
                }
            }
        }
    }

    async fn admit(
        &self,
        ticket: &Ticket,
        batch: &Arc<Batch>,
        arrival: Arrival,
    ) -> Result<Dossier, CheckError> {
        let (batch, parts, tenant) = (
            Arc::clone(batch),
            Arc::clone(&self.0),
            ticket.tenant().clone(),
        );
        let split = limits::aside(limits::bytes_of(&batch.passages), move || {
            parts
                .splitter
                .split(&tenant, &batch.passages, "audit", arrival)
        });
        let (evidence, exhibits) = split.await?;
        let unsettled = self.0.in_flight.unsettled();
        let admission = self
            .ledger()
            .admit(ticket, exhibits, unsettled, self.now())
            .await?;
        Ok(Dossier {
            evidence,
            admission,
        })
    }

    async fn report(
        &self,
        tenant: &Tenant,
        order: AuditOrder,
        claim: &Claim,
        dossier: &Dossier,
        passages: &[Passage],
    ) -> AuditReport {
        let started = Instant::now();
        let reading = timeout(
            self.settings().deadline,
            self.read(tenant, claim, dossier, Some(&order)),
        )
        .await;
        let read = passages.iter().filter_map(|passage| passage.id.clone());
        let nothing = Found {
            read: read.take(self.settings().audit.top_k).collect(),
            ..Found::default()
        };
        let found = match reading {
            Ok(Ok(reading)) => Ok(Found {
                backings: reading.backings,
                bar: match reading.met_echo {
                    true => Some(Reason::Echo),
                    false => dossier.admission.bar_on(&words(&claim.statement)),
                },
                ..nothing
            }),
            // Trying again would not help, so these count towards giving up.
            Ok(Err(VerifyError::Language | VerifyError::TooLong)) => Ok(nothing),
            Ok(Err(VerifyError::Failed(cause))) => Err(cause),
            Err(_) => Err("the verifier ran past the deadline".into()),
        };
        AuditReport {
            order,
            found,
            reused: false,
            verifier_seconds: started.elapsed().as_secs_f64(),
        }
    }
}
