//! A browser-level session that ends with its owner.

use std::sync::Arc;

use fillgate_rules::SessionId;

use super::{CallError, Link};

/// A browser-level session. Dropping it disposes of all that was done through it.
pub struct Lease {
    link: Arc<Link>,
    pub session: SessionId,
}

impl Lease {
    pub async fn take(link: Arc<Link>) -> Result<Self, CallError> {
        Ok(Self { session: link.attach_to_browser().await?, link })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.link.detach_from_browser(&self.session);
    }
}
