use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::LedgerError;

pub(crate) const MAX_NAME_BYTES: usize = 512;

/// Checks a tenant, scope or turn name: 1 to 512 bytes, with no control characters.
pub fn check_name(what: &str, name: &str) -> Result<(), LedgerError> {
    let fault = if name.is_empty() {
        "is empty".to_owned()
    } else if name.len() > MAX_NAME_BYTES {
        format!("is longer than {MAX_NAME_BYTES} bytes")
    } else if name.contains(char::is_control) {
        "contains a control character".to_owned()
    } else {
        return Ok(());
    };
    Err(LedgerError::Invalid(format!("{what} {fault}")))
}

/// The wall: no receipt, belief or cached verdict crosses from one tenant to another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tenant(Arc<str>);

impl Tenant {
    /// Names a tenant, within the limits of [`check_name`].
    pub fn new(name: &str) -> Result<Self, LedgerError> {
        check_name("the tenant", name)?;
        Ok(Self(name.into()))
    }

    /// The tenant's name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for Tenant {
    fn default() -> Self {
        Self("default".into())
    }
}

/// A keyed hash. Without the ledger's seed it tells nothing about the text behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub(crate) u128);

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let hex = String::deserialize(deserializer)?;
        let value = u128::from_str_radix(&hex, 16).map_err(serde::de::Error::custom)?;
        Ok(Self(value))
    }
}

/// Makes digests under one tenant's key, so that tenants cannot compare theirs.
#[derive(Clone, Copy)]
pub(crate) struct Digester([u8; 32]);

impl Digester {
    pub(crate) fn new(seed: &[u8; 32], tenant: &Tenant) -> Self {
        Self(blake3::keyed_hash(seed, tenant.as_str().as_bytes()).into())
    }

    pub(crate) fn digest<P: AsRef<[u8]>>(&self, parts: impl IntoIterator<Item = P>) -> Digest {
        let mut hasher = blake3::Hasher::new_keyed(&self.0);
        for part in parts {
            hasher.update(&(part.as_ref().len() as u64).to_le_bytes());
            hasher.update(part.as_ref());
        }
        let mut bytes = [0; 16];
        hasher.finalize_xof().fill(&mut bytes);
        Digest(u128::from_le_bytes(bytes))
    }

    pub(crate) fn combine(&self, digests: impl IntoIterator<Item = Digest>) -> Digest {
        self.digest(digests.into_iter().map(|digest| digest.0.to_le_bytes()))
    }
}
