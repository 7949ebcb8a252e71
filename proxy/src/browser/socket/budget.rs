//! One memory budget for the large messages of many sockets.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A message up to this size needs no share, so ordinary commands pass whatever others send.
const FREE_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Budget(Arc<Semaphore>);

/// A message's part of the budget, which is given back when this is dropped.
pub type Share = OwnedSemaphorePermit;

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Semaphore::new(bytes.min(Semaphore::MAX_PERMITS))))
    }

    /// Grows a message's share to `bytes`. Returns false if the budget has no room for that.
    pub(super) fn cover(&self, share: &mut Option<Share>, bytes: usize) -> bool {
        if bytes <= FREE_BYTES {
            return true;
        }
        let missing = u32::try_from(bytes - share.as_ref().map_or(0, Share::num_permits));
        let more = missing.ok().and_then(|it| self.0.clone().try_acquire_many_owned(it).ok());
        match (more, share.as_mut()) {
            (Some(more), Some(share)) => share.merge(more),
            (Some(more), None) => *share = Some(more),
            (None, _) => return false,
        }
        true
    }
}
