//! The scores at which verdicts become decisions.

use serde::{Deserialize, Serialize};

/// The least score for each decision. `paidup eval` shows what other values would do on your data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    /// To be paid by a turn's own evidence. Higher pays fewer false claims, and audits more true ones.
    pub pay: f64,
    /// To be paid by an audit, which reads the passages likeliest to fool the verifier. An audit
    /// never pays below `pay`.
    pub audit_pay: f64,
    /// To be contradicted by a turn's own evidence. Lower refutes more claims, true ones included.
    pub refute: f64,
    /// To be contradicted by an audit.
    pub audit_refute: f64,
    /// For each of two wordings to support the other, so that they are one belief.
    pub same_belief: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            pay: 0.6,
            audit_pay: 0.7,
            refute: 0.8,
            audit_refute: 0.6,
            same_belief: 0.85,
        }
    }
}

impl Thresholds {
    /// Checks that each threshold is above 0 and at most 1.
    pub fn validate(&self) -> Result<(), String> {
        let named = [
            ("pay", self.pay),
            ("audit_pay", self.audit_pay),
            ("refute", self.refute),
            ("audit_refute", self.audit_refute),
            ("same_belief", self.same_belief),
        ];
        match named
            .into_iter()
            .find(|(_, value)| !(*value > 0.0 && *value <= 1.0))
        {
            Some((name, value)) => Err(format!(
                "the threshold `{name}` must be above 0 and at most 1, not {value}"
            )),
            None => Ok(()),
        }
    }
}
