//! A tower layer that checks a model's answers, around a server's router or an HTTP client.
//!
//! [`VerifyLayer`] reads OpenAI's Chat Completions and Responses and Anthropic's Messages, whole and
//! streamed, and passes every other request through. With an [`Extractor`] it reads any types.
//!
//! A checked response has a [`PendingResult`] in its extensions. Where the [`Mode`] waited for the
//! check it also has the [`TurnResult`](crate::TurnResult), and an [`Action`] if the answer changed.
//! A [`Tenant`](crate::Tenant) in the request's extensions keeps its turns apart from others'.

mod body;
mod checker;
mod draft;
mod evidence;
mod exchange;
mod extractor;
mod fault;
mod http_flow;
mod layer;
mod memory;
mod observe;
mod outbox;
mod queue;
mod repair;
mod result;
mod service;
mod settings;
mod stream;
mod whole;

pub use body::Body;
pub use extractor::{Extractor, FollowUp, Review};
pub use fault::api_error;
pub use layer::{ModelApis, OwnTypes, VerifyLayer};
pub use result::{Action, PendingResult};
pub use service::{ResponseFuture, Verify};
pub use settings::{FailurePolicy, InvalidSettings, Mode, VerifySettings};

pub use crate::wire::Fence;
