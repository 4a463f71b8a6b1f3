use std::num::NonZeroU32;
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

/// The `[limits]` table.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    pub(crate) connections: NonZeroU32,
    /// For each tenant.
    pub(crate) requests_per_second: NonZeroU32,
    /// For the bodies of all the requests that are waiting for a reply.
    pub(crate) request_memory: ByteSize,
    /// How long a client may stay silent, or leave a reply unread.
    #[serde(with = "humantime_serde")]
    pub(crate) client_timeout: Duration,
    /// How long a shutdown waits for the work under way.
    #[serde(with = "humantime_serde")]
    pub(crate) drain: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: const { NonZeroU32::new(10_000).unwrap() },
            requests_per_second: const { NonZeroU32::new(50_000).unwrap() },
            request_memory: ByteSize::gib(1),
            client_timeout: Duration::from_secs(30),
            drain: Duration::from_secs(25),
        }
    }
}

impl Limits {
    pub(crate) fn mistakes(&self) -> impl Iterator<Item = String> {
        let timeouts = Duration::from_millis(1)..=Duration::from_hours(24);
        let checks = [
            (
                timeouts.contains(&self.client_timeout),
                "limits.client_timeout must be between 1ms and 24h",
            ),
            (
                self.request_memory >= ByteSize::mib(1),
                "limits.request_memory must be at least 1 MiB",
            ),
        ];
        checks
            .into_iter()
            .filter(|(holds, _)| !holds)
            .map(|(_, mistake)| mistake.to_owned())
    }
}
