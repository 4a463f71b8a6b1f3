//! Decides whether evidence lands on a claim.
//!
//! [`split_claims`] cuts an answer into claims, [`Evidence`] cuts passages into sentences, and an
//! [`Attributor`] picks the sentences that bear on each claim and asks a [`Verifier`] about them.
//!
//! ```
//! use paidup_attribution::*;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let verifier = load_verifier(&VerifierConfig::default()).await?;
//! let attributor = Attributor::new(verifier, Thresholds::default());
//! let evidence = Evidence::new([PassageText { title: None, text: "The warranty lasts two years." }]);
//!
//! let claims = split_claims("The warranty lasts 24 months. The warranty lasts five years.", None);
//! let check = |claim| attributor.attribute("tenant", claim, &evidence, &[true], Standard::Turn);
//! assert!(check(&claims[0]).await?.support.is_some());
//! assert!(check(&claims[1]).await?.contradiction.is_some());
//! # Ok(())
//! # }
//! ```
//!
//! The feature `local-model` runs a classifier in this process, and `judge` asks a chat model.
//! Both are on by default. Without them, implement [`Verifier`] yourself.

mod attributor;
mod claims;
mod config;
mod evidence;
mod identity;
#[cfg(feature = "judge")]
mod judge;
#[cfg(feature = "local-model")]
mod local;
mod selection;
mod text;
mod thresholds;
mod verifier;

pub use attributor::{Attributor, Citation, Finding, Standard};
pub use claims::{Claim, ClaimKind, audit_query, settled_len, split_claims};
pub use config::{JudgeConfig, LoadError, Precision, VerifierConfig, load_verifier};
pub use evidence::{Evidence, PassageText, Sentence};
pub use identity::{Identity, identity};
#[cfg(feature = "local-model")]
pub use local::{hub::MODEL_FILES, hub::fetch_model, pair::Pair};
pub use text::normalise;
pub use text::terms::{Term, TermKind, terms};
pub use thresholds::Thresholds;
pub use verifier::{Verdict, Verifier, VerifyError};
