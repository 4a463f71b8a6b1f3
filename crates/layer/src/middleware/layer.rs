use std::sync::Arc;

use paidup_ledger::Tenant;
use serde_json::Value;
use tower::Layer;

use super::checker::Checker;
use super::extractor::{self, Review};
use super::result::Action;
use super::service::Verify;
use super::settings::{InvalidSettings, Mode, VerifySettings};
use crate::wire::{Chat, Declared};
use crate::{Engine, Turn};

/// Wraps a service in [`Verify`]. Clones share one queue.
#[derive(Clone)]
pub struct VerifyLayer<Types = ModelApis> {
    checker: Arc<Checker>,
    types: Types,
}

/// Marks a layer for HTTP that carries Chat Completions, Responses or Messages.
#[derive(Clone, Copy, Debug)]
pub struct ModelApis;

/// Marks a layer for the types that an [`Extractor`](super::Extractor) reads.
pub struct OwnTypes<X>(pub(super) Arc<X>);

impl<X> Clone for OwnTypes<X> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl VerifyLayer {
    /// A layer in `mode`, with every other setting at its default.
    pub fn new(engine: Engine, mode: Mode) -> Self {
        Self::with_settings(
            engine,
            VerifySettings {
                mode,
                ..VerifySettings::default()
            },
        )
        .expect("the defaults are valid")
    }

    /// A layer with these settings.
    pub fn with_settings(
        engine: Engine,
        settings: VerifySettings,
    ) -> Result<Self, InvalidSettings> {
        Ok(Self {
            checker: Arc::new(Checker::new(engine, settings)?),
            types: ModelApis,
        })
    }

    /// The same layer, for a service with request and response types of its own.
    pub fn extractor<X>(self, extractor: X) -> VerifyLayer<OwnTypes<X>> {
        VerifyLayer {
            checker: self.checker,
            types: OwnTypes(Arc::new(extractor)),
        }
    }

    /// Finds the question and the evidence in a Chat Completions request.
    pub fn read_request(&self, request: &Value) -> Turn {
        self.checker
            .detector
            .turn(&Chat, request, &[], Declared::default())
    }

    /// Applies the mode to a turn that passed through no service, as in a gateway's hook. There is
    /// no model to ask again, so `repair` acts as `block`.
    pub async fn review(&self, tenant: &Tenant, turn: Turn) -> Review {
        let review = extractor::review(
            &self.checker,
            tenant,
            turn,
            self.checker.settings.fails_closed(),
        )
        .await;
        if review.replacement.is_some() {
            Action::Blocked.count();
        }
        review
    }
}

impl<S, Types: Clone> Layer<S> for VerifyLayer<Types> {
    type Service = Verify<S, Types>;

    fn layer(&self, inner: S) -> Self::Service {
        Verify {
            inner,
            checker: Arc::clone(&self.checker),
            types: self.types.clone(),
        }
    }
}
