//! Who may call what.

mod guard;
mod keys;

pub(crate) use self::guard::Guard;
pub(crate) use self::keys::{KEY_PREFIX, KeyFile, KeyRecord, Keyring, Role};
