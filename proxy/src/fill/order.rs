//! What a person sees of an order before they allow a card: the page's picture and its total.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use fillgate_rules::fill::Totals;
use fillgate_rules::{Code, ContextId, Item, Refusal, TabId};
use futures_util::FutureExt;

use super::Caller;
use crate::browser::CallError;
use crate::browser::cdp::page::CaptureScreenshot;
use crate::page::pictures::{Hold, need_masking};
use crate::page::{TabLock, total};
use crate::services::approval::Camera;

const QUALITY: u8 = 80;
const TOTAL_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// The page on which a card is to be used, with its totals when the question was asked.
pub struct Checkout {
    pub totals: Totals,
    tab: TabId,
    context: ContextId,
}

impl Checkout {
    pub async fn read(caller: &Caller, lock: &TabLock, card: &Item) -> Result<Self, CallError> {
        let totals = totals(caller, &lock.id, card).await?;
        Ok(Self { totals, tab: lock.id.clone(), context: lock.browser_context.clone() })
    }

    /// Waits until the page claims another total.
    pub async fn changed(&self, caller: &Caller, card: &Item) {
        let mut pause = TOTAL_POLL_INTERVAL;
        loop {
            tokio::time::sleep(pause).await;
            let start = Instant::now();
            if totals(caller, &self.tab, card).await.is_ok_and(|now| now != self.totals) {
                return;
            }
            // A big page is slow to read, and the agent must get most of the page's time.
            pause = TOTAL_POLL_INTERVAL.max(start.elapsed() * 4);
        }
    }

    pub fn camera(&self, caller: &Arc<Caller>) -> Camera {
        let shared = Arc::new((caller.clone(), self.tab.clone(), self.context.clone()));
        Box::new(move || {
            let shared = shared.clone();
            let picture = async move { picture(&shared.0, &shared.1, &shared.2).await };
            picture.map(|taken| taken.map_err(|refusal| why_none(&refusal))).boxed()
        })
    }
}

/// Reads the total in the page, and in the frames that the card is allowed in.
pub async fn totals(caller: &Caller, tab: &TabId, card: &Item) -> Result<Totals, CallError> {
    let counts = |origin: &_| card.origins.contains(origin) || card.frame_origins.contains(origin);
    total::read(&caller.browser.link, tab, counts).await
}

/// Takes a picture as an agent's screenshot is taken, on a session that no client can address.
async fn picture(caller: &Caller, tab: &TabId, context: &ContextId) -> Result<Vec<u8>, Refusal> {
    let (link, masks) = (&caller.browser.link, &caller.services.masks);
    let session = link.own_session_on(&tab.target()).await?;
    let call = || CaptureScreenshot { format: "jpeg", quality: QUALITY, optimize_for_speed: None };
    let capture = || link.call(&session, call());
    let unmasked = match need_masking(masks, Some(context)) {
        true => None,
        false => Some(capture().await?),
    };
    // The browser's first secret may have been filled during that capture.
    let picture = match unmasked.filter(|_| !need_masking(masks, Some(context))) {
        Some(picture) => picture,
        None => {
            let hold = Hold::begin(&caller.browser.tabs, masks, &tab.target(), false).await?;
            hold.take(hold.prepare().await?, capture).await??
        }
    };
    BASE64_STANDARD.decode(picture.data).map_err(|_| CallError::Malformed.into())
}

fn why_none(refusal: &Refusal) -> &'static str {
    match refusal.code {
        Code::Unscrubbable => "the page keeps changing in ways that could show a secret",
        _ => "the browser gave no picture of the page",
    }
}
