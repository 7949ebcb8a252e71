//! fillgate's own interception of the browser's requests. At the browser's level it is the last
//! before the network, and it sees redirects, scripts' navigations and service workers.

mod request;

use std::sync::{Arc, Weak};
use std::time::Duration;

use fillgate_rules::cdp::Message;
use fillgate_rules::guard::Guard;
use fillgate_rules::{ClientId, Origin, Refusal, TabId};
use futures_util::TryFutureExt;
use futures_util::future::{join_all, try_join};
use parking_lot::Mutex;
use tokio::sync::mpsc;

pub use request::{Paused, RequestInfo};

use super::downloads::{AgentDisk, Downloads};
use super::privileged::Privileged;
use super::sealed::{self, Seals};
use super::websockets::{self, WebSockets};
use super::{Literals, Provenance};
use crate::browser::cdp::network::{DisableFetch, EnableFetch, Pattern};
use crate::browser::cdp::target::{DetachFromTarget, GetTargets, SetDiscoverTargets, TargetInfo};
use crate::browser::{CallError, Link};
use crate::services::agents::Permissions;
use crate::services::audit::Subject;
use crate::services::{Services, Vaults};

/// The client name under which a request's refusal is logged, since no client can be tied to it.
pub const BROWSER: &str = "browser";
/// The resource types whose requests can have a body.
const TYPES_WITH_BODY: [&str; 5] = ["Document", "XHR", "Fetch", "Ping", "Other"];
/// A paused request is read without its body if its event is longer. One byte of a body can take
/// seven in the event.
const MAX_EVENT_BYTES: usize = 128 << 20;
/// An unresponsive page must not delay the start. It is still adopted when it answers.
const ADOPTION_WAIT: Duration = Duration::from_secs(1);

/// Decides what becomes of each request that the browser is about to send.
pub struct Interceptor {
    pub seals: Seals,
    pub provenance: Arc<Provenance>,
    pub(super) link: Arc<Link>,
    /// The guard has the site list of these permissions.
    guard: Mutex<(Arc<Guard>, Arc<Permissions>)>,
    pub(super) disk: AgentDisk,
    pub websockets: WebSockets,
    pub(super) privileged: Privileged,
    pub(super) literals: Literals,
    pub(super) services: Arc<Services>,
    pub(super) vaults: Arc<Vaults>,
}

impl Interceptor {
    pub(super) fn new(
        link: Arc<Link>,
        guard: Guard,
        downloads: Arc<Downloads>,
        provenance: Arc<Provenance>,
        services: Arc<Services>,
        vaults: Arc<Vaults>,
    ) -> Arc<Self> {
        let (seals, privileged, websockets, literals) = Default::default();
        let disk = AgentDisk::new(downloads, services.agent.name.clone());
        let guard = Mutex::new(with_sites(guard, services.agent.permissions()));
        Arc::new(Self {
            seals,
            provenance,
            link,
            guard,
            disk,
            websockets,
            privileged,
            literals,
            services,
            vaults,
        })
    }

    /// Returns the guard for the agent as it is now. If its sites have changed, the browser is told
    /// before anything else is sent.
    pub(super) fn guard(self: &Arc<Self>) -> Arc<Guard> {
        let permissions = self.services.agent.permissions();
        let (guard, known) = self.guard.lock().clone();
        if Arc::ptr_eq(&known, &permissions) {
            return guard;
        }
        *self.guard.lock() = with_sites(Guard::clone(&guard), permissions);
        tokio::spawn(try_join(set_patterns(self), websockets::update(self)));
        self.current_guard()
    }

    pub(super) fn current_guard(&self) -> Arc<Guard> {
        self.guard.lock().0.clone()
    }

    /// Logs a refusal, and shows it in the tab's console.
    pub fn report(
        &self,
        client: &ClientId,
        tab: Option<&TabId>,
        refusal: &Refusal,
        subject: &Subject,
    ) {
        if self.services.reporter.report(client, tab, refusal, subject)
            && let Some(tab) = tab
        {
            self.link.log_error_in(tab, &refusal.to_string());
        }
    }
}

fn with_sites(mut guard: Guard, permissions: Arc<Permissions>) -> (Arc<Guard>, Arc<Permissions>) {
    guard.policy.agent_sites.clone_from(&permissions.sites);
    (Arc::new(guard), permissions)
}

pub async fn start(interceptor: &Arc<Interceptor>, has_open_pages: bool) -> Result<(), CallError> {
    let events = interceptor.link.listen(interceptor.link.own_session());
    tokio::spawn(watch(Arc::downgrade(interceptor), events));
    interceptor.link.call_browser(SetDiscoverTargets { discover: true }).await?;
    interceptor.link.tab_sites().note_complete();
    set_patterns(interceptor).await?;
    websockets::update(interceptor).await?;
    tokio::spawn(follow_agent(Arc::downgrade(interceptor), interceptor.link.clone()));
    if has_open_pages {
        let _ = tokio::time::timeout(
            ADOPTION_WAIT,
            tokio::spawn(adopt_open_pages(interceptor.link.clone())),
        )
        .await;
    }
    Ok(())
}

/// Updates the `Fetch` patterns, so that only requests that a rule could stop or change are paused.
/// The call is sent before this returns.
pub fn set_patterns(
    interceptor: &Interceptor,
) -> impl Future<Output = Result<(), CallError>> + use<> {
    let guard = interceptor.current_guard();
    let mut patterns = vec![Pattern::of("file:*")];
    patterns.extend(guard.closed_ports.iter().map(|port| Pattern::of(format!("*:{port}/*"))));
    if guard.policy.limits_sites() || guard.closed_ports.iter().any(|port| matches!(port, 80 | 443))
    {
        patterns.push(Pattern::of("*"));
    } else {
        let all = interceptor.literals.are_watched().then(|| "*".to_owned());
        for url in interceptor.seals.patterns().into_iter().chain(all) {
            patterns.extend(
                TYPES_WITH_BODY
                    .map(|kind| Pattern { url_pattern: url.clone(), resource_type: Some(kind) }),
            );
        }
    }
    let link = &interceptor.link;
    link.call_untimed(link.own_session(), EnableFetch { patterns }).map_ok(drop)
}

/// Brings already open pages under the interception. They bypass it until their loaders are
/// recreated, which enabling a target's own interception does.
async fn adopt_open_pages(link: Arc<Link>) {
    let Ok(found) = link.call_browser(GetTargets::ALL).await else { return };
    let adopt = async |target: TargetInfo| {
        let Ok(session) = link.attach(link.own_session(), &target.target_id).await else { return };
        let _ =
            link.call_untimed(&session, EnableFetch { patterns: vec![Pattern::of("none")] }).await;
        let _ = link.call_untimed(&session, DisableFetch {}).await;
        link.notify(link.own_session(), DetachFromTarget { session_id: &session });
    };
    join_all(found.target_infos.into_iter().map(adopt)).await;
}

/// Applies a change of sites to a browser whose clients send nothing.
async fn follow_agent(interceptor: Weak<Interceptor>, link: Arc<Link>) {
    let Some(mut changes) = interceptor.upgrade().map(|it| it.services.agent.changes()) else {
        return;
    };
    loop {
        tokio::select! {
            Ok(()) = changes.changed() => drop(interceptor.upgrade().map(|it| it.guard())),
            () = link.closed() => return,
        }
    }
}

async fn watch(interceptor: Weak<Interceptor>, mut events: mpsc::UnboundedReceiver<Message>) {
    while let Some((event, interceptor)) = events.recv().await.zip(interceptor.upgrade()) {
        let event = event.within(MAX_EVENT_BYTES);
        interceptor.privileged.note(&event);
        let params = event.members().raw("params").unwrap_or_default();
        interceptor.services.process.console_tokens.revoke_if_seen(params);
        let Some(paused) = Paused::of(&event, params) else { continue };
        let url = &paused.request.url;
        match interceptor
            .guard()
            .check_url(url, &interceptor.disk)
            .inspect(|()| websockets::note_passed(&interceptor, url))
        {
            Err(refusal) => {
                let subject = Subject { origin: Origin::of_url(url), ..Subject::default() };
                let tab = interceptor.link.tab_of(&paused.frame.as_target());
                interceptor.report(&ClientId::new(BROWSER), tab.as_ref(), &refusal, &subject);
                paused.fail(&interceptor.link);
            }
            Ok(()) if Literals::stop(&interceptor, &paused) => {}
            Ok(()) if interceptor.seals.are_in_use() || paused.status.is_some() => {
                drop(tokio::spawn(sealed::handle(interceptor, paused)))
            }
            Ok(()) => paused.proceed(&interceptor.link),
        }
    }
}
