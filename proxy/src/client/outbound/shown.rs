//! A PIN that a site shows again, in a reply that has it without its label.
//!
//! `inputValue()` returns just the digits, which the scrubber can't tell from a guess or a year. So
//! the page is asked what it shows under the label, and that is masked.

use std::time::Duration;

use fillgate_rules::cdp::Message;
use fillgate_rules::scrub::Source;
use tokio::time::timeout;

use crate::browser::Delivery;
use crate::client::Client;
use crate::os::threads::off_thread;
use crate::page::snapshot::Snapshot;

/// A page that has a dialog open does not answer, and the client's later messages wait meanwhile.
const PAGE_WAIT: Duration = Duration::from_secs(5);

pub async fn masked(client: &Client, mut delivery: Delivery) -> Delivery {
    let Some(tab) = delivery.session.as_ref().and_then(|session| session.tab.as_ref()) else {
        return delivery;
    };
    let scrubber = client.services.masks.scrubber();
    if !scrubber.may_hold_shown(&delivery.text, tab)
        || Message::address_of(&delivery.text).0.is_none()
    {
        return delivery;
    }
    let snapshots = timeout(PAGE_WAIT, Snapshot::of_page(&client.browser.link, tab, None)).await;
    let tab = tab.clone();
    let mask = move || {
        let page: Option<String> = (snapshots.ok().and_then(Result::ok))
            .map(|snapshots| snapshots.iter().map(Snapshot::labelled_text).collect());
        let source = Source { tab: Some(&tab), policy: delivery.policy };
        delivery.text = scrubber.without_shown(delivery.text, source, page.as_deref());
        delivery
    };
    off_thread(mask).await
}
