//! A request that has got a value, through its redirects to its answer.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fillgate_rules::fill::seal::{
    self, Answer, Echo, Event, Holding, Placement, Redirect, Request, SEALED, Swapped, holding,
};
use fillgate_rules::{Code, Field, Origin, Refusal};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::{StandIn, report};
use crate::browser::cdp::network::ClearBrowserCache;
use crate::guard::Interceptor;
use crate::guard::intercept::{Paused, set_patterns};

/// A request that the page cancels is never answered.
const ANSWER_WAIT: Duration = Duration::from_secs(300);
const BODY_WAIT: Duration = Duration::from_secs(60);
const MAX_REDIRECT_TARGETS: usize = 1024;

#[derive(Default)]
pub struct SentRequests {
    /// By the id of the paused request.
    under_way: Mutex<HashMap<String, (Instant, SentRequest)>>,
    /// Oldest first.
    redirect_targets: Mutex<VecDeque<RedirectTarget>>,
}

#[derive(Default)]
pub struct SentRequest {
    loads: Vec<SentValue>,
    is_turned_down: bool,
}

/// One of the values that an answer could repeat.
struct SentValue {
    live: Arc<StandIn>,
    echo: Arc<Echo>,
    /// False for a request to a landing.
    is_sent: bool,
    is_in_body: bool,
    /// Of `Basic` credentials, only the first request is the sign-in.
    is_sign_in: bool,
}

/// Where a sign-in's redirect leads. Any request there is watched, not only the redirect's own,
/// since a script can keep that back and ask by itself.
struct RedirectTarget {
    url: String,
    /// The request that was redirected, whose next hop the browser may spell in another way.
    from: String,
    since: Instant,
    live: Arc<StandIn>,
    echo: Arc<Echo>,
}

impl SentRequests {
    pub fn add(&self, id: String, sent: SentRequest) {
        self.under_way.lock().insert(id, (Instant::now(), sent));
    }

    /// Whether a request holds the stand-in's value now.
    pub fn carry(&self, live: &Arc<StandIn>) -> bool {
        let is_it = |load: &SentValue| load.is_sent && Arc::ptr_eq(&load.live, live);
        self.under_way.lock().values().any(|(_, sent)| sent.loads.iter().any(is_it))
    }

    /// Whether any answer is still to be searched for the stand-in's value.
    pub fn concern(&self, live: &Arc<StandIn>) -> bool {
        self.under_way.lock().values().any(|(_, sent)| sent.concerns(live))
            || self
                .redirect_targets
                .lock()
                .iter()
                .any(|redirect_target| Arc::ptr_eq(&redirect_target.live, live))
    }

    pub fn redirect_urls(&self) -> Vec<String> {
        self.redirect_targets
            .lock()
            .iter()
            .map(|redirect_target| redirect_target.url.clone())
            .collect()
    }

    /// Forgets what nobody waits for. An answer that still comes is failed.
    pub fn forget_stale(&self, live: &Arc<StandIn>, is_tab_gone: bool) {
        self.under_way.lock().retain(|_, (since, sent)| {
            let is_orphan = is_tab_gone && sent.loads.iter().all(|load| load.is_sent);
            !(sent.concerns(live) && (is_orphan || since.elapsed() > ANSWER_WAIT))
        });
        self.redirect_targets
            .lock()
            .retain(|redirect_target| redirect_target.since.elapsed() < ANSWER_WAIT);
    }

    /// The flight for a request, before any value is put in. It is empty for most.
    pub fn of(&self, paused: &Paused) -> SentRequest {
        let redirect_targets = self.redirect_targets.lock();
        let here = redirect_targets.iter().filter(|redirect_target| {
            redirect_target.url == paused.request.url
                || Some(&redirect_target.from) == paused.previous.as_ref()
        });
        let load = |RedirectTarget { live, echo, .. }: &RedirectTarget| SentValue {
            live: live.clone(),
            echo: echo.clone(),
            is_sent: false,
            is_in_body: false,
            is_sign_in: false,
        };
        SentRequest { loads: here.map(load).collect(), is_turned_down: false }
    }

    fn take(&self, paused: &Paused) -> Option<SentRequest> {
        let id = if paused.status.is_some() { &paused.id } else { paused.previous.as_ref()? };
        self.under_way.lock().remove(id).map(|(_, sent)| sent)
    }

    fn land(&self, sent: &SentRequest, from: &str, url: &str) {
        let url = url.split('#').next().unwrap_or_default();
        let (origin, mut redirect_targets) = (Origin::of_url(url), self.redirect_targets.lock());
        for SentValue { live, echo, is_sent, is_sign_in, .. } in &sent.loads {
            let is_own = origin.as_ref().is_some_and(|it| live.pending.seal.origins().contains(it));
            if is_own && (*is_sign_in || !is_sent) {
                // Each sign-in of an item leads to the same place, so the last stands for all.
                redirect_targets.retain(|it| it.url != url || !it.echo.is_like(echo));
                if redirect_targets.len() == MAX_REDIRECT_TARGETS {
                    redirect_targets.pop_front();
                }
                let (url, live, echo) = (url.to_owned(), live.clone(), echo.clone());
                redirect_targets.push_back(RedirectTarget {
                    url,
                    from: from.to_owned(),
                    since: Instant::now(),
                    live,
                    echo,
                });
            }
        }
    }
}

/// False if the request is none whose answer is awaited.
pub async fn follow(interceptor: &Interceptor, paused: &Paused) -> bool {
    let Some(mut sent) = interceptor.seals.sent_requests.take(paused) else { return false };
    match paused.status {
        None => {
            interceptor.seals.sent_requests.add(paused.id.clone(), sent);
            paused.proceed_watched(&interceptor.link, Swapped::default());
        }
        Some(status) => match sent.answer(interceptor, paused, status).await {
            Ok((answer, next)) => {
                if let Some(next) = next {
                    interceptor.seals.sent_requests.land(&sent, &paused.id, &next);
                    drop(set_patterns(interceptor));
                    if sent.loads.iter().any(|load| load.is_in_body) {
                        interceptor.seals.sent_requests.add(paused.id.clone(), sent);
                    }
                }
                match answer {
                    Some(answer) => paused.answer_with(&interceptor.link, answer),
                    None => paused.proceed(&interceptor.link),
                }
            }
            Err(refusal) => {
                // The body of a request that the page has given up never comes, which is no news.
                if paused.fail_if_wanted(&interceptor.link).await
                    && let Some(load) = sent.loads.last()
                {
                    report::tell(interceptor, &load.live, &refusal);
                }
            }
        },
    }
    true
}

impl SentRequest {
    pub fn load(
        &mut self,
        live: &Arc<StandIn>,
        echo: Echo,
        placement: &Placement,
        request: &Request<'_>,
    ) {
        self.loads.push(SentValue {
            live: live.clone(),
            echo: Arc::new(echo),
            is_sent: true,
            is_in_body: placement.has_body(request),
            is_sign_in: live.life.lock().is_news(placement.is_basic(request)),
        });
    }

    pub fn is_empty(&self) -> bool {
        self.loads.is_empty()
    }

    /// The names under which an answer could repeat a password.
    pub fn password_names(&self) -> Vec<String> {
        let passwords = self.loads.iter().filter(|load| {
            load.live.field() == Field::Password && (load.is_sign_in || !load.is_sent)
        });
        passwords.flat_map(|load| load.echo.names()).cloned().collect()
    }

    fn concerns(&self, live: &Arc<StandIn>) -> bool {
        self.loads.iter().any(|load| Arc::ptr_eq(&load.live, live))
    }

    /// Gives the answer if it had to be changed, and where it redirects to. An error drops it.
    async fn answer(
        &mut self,
        interceptor: &Interceptor,
        paused: &Paused,
        status: i32,
    ) -> Result<(Option<Answer>, Option<String>), Refusal> {
        let request = &paused.request;
        let mut answer = Answer { headers: paused.answer_headers.clone(), body: Vec::new() };
        let redirect = |answer: &Answer| {
            seal::redirect(&request.method, &request.url, status, &answer.headers)
        };
        let is_sign_in = self.loads.iter().any(|load| load.is_sign_in || !load.is_sent);
        let is_held = match holding(&answer.headers) {
            Holding::Always => true,
            Holding::AtSignIn => is_sign_in,
            Holding::Never => false,
        };
        let unsearched = || {
            Code::Unscrubbable.because(
                "the answer to a sealed request could not be read whole, so it could have held \
                 the password and was dropped",
            )
        };
        match redirect(&answer) {
            Some(redirect) => self.redirect(interceptor, &redirect)?,
            None if status == 0 || !is_held => {}
            // A part of an answer could hold a part of the value, which would not be found.
            None if status == 206 && is_sign_in => return Err(unsearched()),
            None => {
                let body = timeout(BODY_WAIT, paused.read_body(&interceptor.link)).await;
                answer.body = body.ok().and_then(Result::ok).ok_or_else(unsearched)?;
            }
        }
        self.is_turned_down = !request.is_navigation && seal::is_turned_down(status);
        let restored: Vec<_> =
            self.loads.iter().filter(|it| it.echo.restore(&mut answer)).collect();
        restored.iter().for_each(|load| load.live.observe(Event::HandedBack));
        let has_changed = !restored.is_empty();
        if has_changed && request.method == "GET" {
            self.empty_cache(interceptor).await;
        }
        let next = redirect(&answer).map(|redirect| redirect.url);
        Ok((has_changed.then_some(answer), next))
    }

    /// A redirect can keep the body. The browser gives each hop the page's own headers again.
    fn redirect(&mut self, interceptor: &Interceptor, redirect: &Redirect) -> Result<(), Refusal> {
        for load in &mut self.loads {
            load.is_in_body &= redirect.keeps_body;
            match Origin::of_url(&redirect.url) {
                _ if !load.is_in_body => {}
                Some(next) if load.live.pending.seal.may_go_to(&redirect.url) => {
                    load.live.check_route(interceptor, &next)?;
                }
                _ => {
                    return Err(SEALED.refusal("a redirect of the sign-in to another place"));
                }
            }
        }
        Ok(())
    }

    /// The cache has the answer as the site sent it, and a script could ask for that copy.
    async fn empty_cache(&self, interceptor: &Interceptor) {
        let Some(load) = self.loads.first() else { return };
        if let Ok(session) = interceptor.link.own_session_on(&load.live.pending.tab.target()).await
        {
            let _ = interceptor.link.call(&session, ClearBrowserCache {}).await;
        }
    }
}

impl Drop for SentRequest {
    fn drop(&mut self) {
        for SentValue { live, is_sign_in, .. } in self.loads.iter().filter(|load| load.is_sent) {
            live.observe(Event::Answered { is_turned_down: self.is_turned_down && *is_sign_in });
        }
    }
}
