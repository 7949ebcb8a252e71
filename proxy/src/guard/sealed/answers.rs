//! Follows a request that carries a sealed value through its redirects to its response.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fillgate_rules::fill::seal::{
    self, Answer, Buffering, Echo, Event, Placement, Redirect, Request, SEALED, Swapped, buffering,
};
use fillgate_rules::{Code, Field, Origin, Refusal};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::{StandIn, report};
use crate::browser::cdp::network::ClearBrowserCache;
use crate::guard::Interceptor;
use crate::guard::intercept::{Paused, set_patterns};

/// The wait has a limit, since a request that the page cancels is never answered.
const ANSWER_WAIT: Duration = Duration::from_secs(300);
const BODY_WAIT: Duration = Duration::from_secs(60);
const MAX_REDIRECT_TARGETS: usize = 1024;

#[derive(Default)]
pub struct SentRequests {
    /// The key is the paused request's id.
    under_way: Mutex<HashMap<String, (Instant, SentRequest)>>,
    /// The oldest target comes first.
    redirect_targets: Mutex<VecDeque<RedirectTarget>>,
}

#[derive(Default)]
pub struct SentRequest {
    values: Vec<SentValue>,
    is_rejected: bool,
}

/// One of the values that a response could repeat.
struct SentValue {
    stand_in: Arc<StandIn>,
    echo: Arc<Echo>,
    /// A request to a redirect target does not carry the value, but its response could repeat it.
    is_sent: bool,
    is_in_body: bool,
    /// With `Basic` credentials, only the first request is the sign-in.
    is_sign_in: bool,
}

/// The URL that a sign-in redirects to. Any request for it is watched, not only the redirect's own,
/// since a script can suppress the redirect and request the URL itself.
struct RedirectTarget {
    url: String,
    /// The redirected request's id is kept, since the browser may spell the next URL differently.
    from: String,
    since: Instant,
    stand_in: Arc<StandIn>,
    echo: Arc<Echo>,
}

impl SentRequests {
    pub fn add(&self, id: String, sent: SentRequest) {
        self.under_way.lock().insert(id, (Instant::now(), sent));
    }

    /// Returns whether a request carries the stand-in's value now.
    pub fn is_carrying(&self, stand_in: &Arc<StandIn>) -> bool {
        let is_it = |value: &SentValue| value.is_sent && Arc::ptr_eq(&value.stand_in, stand_in);
        self.under_way.lock().values().any(|(_, sent)| sent.values.iter().any(is_it))
    }

    /// Returns whether any response is still to be searched for the stand-in's value.
    pub fn awaits_response_for(&self, stand_in: &Arc<StandIn>) -> bool {
        self.under_way.lock().values().any(|(_, sent)| sent.concerns(stand_in))
            || self
                .redirect_targets
                .lock()
                .iter()
                .any(|redirect_target| Arc::ptr_eq(&redirect_target.stand_in, stand_in))
    }

    pub fn redirect_urls(&self) -> Vec<String> {
        self.redirect_targets
            .lock()
            .iter()
            .map(|redirect_target| redirect_target.url.clone())
            .collect()
    }

    /// Forgets the requests that nobody waits for. A response that still arrives is failed.
    pub fn forget_stale(&self, stand_in: &Arc<StandIn>, is_tab_gone: bool) {
        self.under_way.lock().retain(|_, (since, sent)| {
            let is_orphan = is_tab_gone && sent.values.iter().all(|value| value.is_sent);
            !(sent.concerns(stand_in) && (is_orphan || since.elapsed() > ANSWER_WAIT))
        });
        self.redirect_targets
            .lock()
            .retain(|redirect_target| redirect_target.since.elapsed() < ANSWER_WAIT);
    }

    /// Starts the record of a request, before any value is swapped in. It is empty unless the
    /// request goes to a redirect target.
    pub fn of(&self, paused: &Paused) -> SentRequest {
        let redirect_targets = self.redirect_targets.lock();
        let here = redirect_targets.iter().filter(|redirect_target| {
            redirect_target.url == paused.request.url
                || Some(&redirect_target.from) == paused.previous.as_ref()
        });
        let value = |RedirectTarget { stand_in, echo, .. }: &RedirectTarget| SentValue {
            stand_in: stand_in.clone(),
            echo: echo.clone(),
            is_sent: false,
            is_in_body: false,
            is_sign_in: false,
        };
        SentRequest { values: here.map(value).collect(), is_rejected: false }
    }

    fn take(&self, paused: &Paused) -> Option<SentRequest> {
        let id = if paused.status.is_some() { &paused.id } else { paused.previous.as_ref()? };
        self.under_way.lock().remove(id).map(|(_, sent)| sent)
    }

    fn add_redirect_target(&self, sent: &SentRequest, from: &str, url: &str) {
        let url = url.split('#').next().unwrap_or_default();
        let (origin, mut redirect_targets) = (Origin::of_url(url), self.redirect_targets.lock());
        for SentValue { stand_in, echo, is_sent, is_sign_in, .. } in &sent.values {
            let is_own =
                origin.as_ref().is_some_and(|it| stand_in.fill.seal.origins().contains(it));
            if is_own && (*is_sign_in || !is_sent) {
                // Each sign-in of an item leads to the same place, so the latest replaces the rest.
                redirect_targets.retain(|it| it.url != url || !it.echo.is_like(echo));
                if redirect_targets.len() == MAX_REDIRECT_TARGETS {
                    redirect_targets.pop_front();
                }
                let (url, stand_in, echo) = (url.to_owned(), stand_in.clone(), echo.clone());
                redirect_targets.push_back(RedirectTarget {
                    url,
                    from: from.to_owned(),
                    since: Instant::now(),
                    stand_in,
                    echo,
                });
            }
        }
    }
}

/// Handles a redirect or the response of a watched request. Returns false for any other request.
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
                    interceptor.seals.sent_requests.add_redirect_target(&sent, &paused.id, &next);
                    drop(set_patterns(interceptor));
                    if sent.values.iter().any(|value| value.is_in_body) {
                        interceptor.seals.sent_requests.add(paused.id.clone(), sent);
                    }
                }
                match answer {
                    Some(answer) => paused.answer_with(&interceptor.link, answer),
                    None => paused.proceed(&interceptor.link),
                }
            }
            Err(refusal) => {
                // If the page cancelled the request, the missing body is not worth a report.
                if paused.fail_if_pending(&interceptor.link).await
                    && let Some(value) = sent.values.last()
                {
                    report::notify_agent(interceptor, &value.stand_in, &refusal);
                }
            }
        },
    }
    true
}

impl SentRequest {
    pub fn add_value(
        &mut self,
        stand_in: &Arc<StandIn>,
        echo: Echo,
        placement: &Placement,
        request: &Request<'_>,
    ) {
        self.values.push(SentValue {
            stand_in: stand_in.clone(),
            echo: Arc::new(echo),
            is_sent: true,
            is_in_body: placement.has_body(request),
            is_sign_in: stand_in.life.lock().needs_audit_row(placement.is_basic(request)),
        });
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Returns the names under which a response could repeat a password.
    pub fn password_names(&self) -> Vec<String> {
        let passwords = self.values.iter().filter(|value| {
            let field = value.stand_in.field();
            (field.base() == Field::Password || field.is_custom())
                && (value.is_sign_in || !value.is_sent)
        });
        passwords.flat_map(|value| value.echo.names()).cloned().collect()
    }

    fn concerns(&self, stand_in: &Arc<StandIn>) -> bool {
        self.values.iter().any(|value| Arc::ptr_eq(&value.stand_in, stand_in))
    }

    /// Returns the response if it had to be changed, and the URL that it redirects to. After an
    /// error the response must be dropped.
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
        let is_sign_in = self.values.iter().any(|value| value.is_sign_in || !value.is_sent);
        let is_held = match buffering(&answer.headers) {
            Buffering::Always => true,
            Buffering::AtSignIn => is_sign_in,
            Buffering::Never => false,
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
            // A partial response could hold a part of the value, which would not be found.
            None if status == 206 && is_sign_in => return Err(unsearched()),
            None => {
                let body = timeout(BODY_WAIT, paused.read_body(&interceptor.link)).await;
                answer.body = body.ok().and_then(Result::ok).ok_or_else(unsearched)?;
            }
        }
        self.is_rejected = !request.is_navigation && seal::is_rejected(status);
        let restored: Vec<_> =
            self.values.iter().filter(|it| it.echo.restore(&mut answer)).collect();
        restored.iter().for_each(|value| value.stand_in.observe(Event::HandedBack));
        let has_changed = !restored.is_empty();
        if has_changed && request.method == "GET" {
            self.empty_cache(interceptor).await;
        }
        let next = redirect(&answer).map(|redirect| redirect.url);
        Ok((has_changed.then_some(answer), next))
    }

    /// Checks a redirect, which can keep the body. The browser gives each hop the page's own
    /// headers again.
    fn redirect(&mut self, interceptor: &Interceptor, redirect: &Redirect) -> Result<(), Refusal> {
        for value in &mut self.values {
            value.is_in_body &= redirect.keeps_body;
            match Origin::of_url(&redirect.url) {
                _ if !value.is_in_body => {}
                Some(next) if value.stand_in.fill.seal.may_go_to(&redirect.url) => {
                    value.stand_in.check_route(interceptor, &next)?;
                }
                _ => {
                    return Err(SEALED.refusal("a redirect of the sign-in to another place"));
                }
            }
        }
        Ok(())
    }

    /// Clears the cache, which has the response as the site sent it, so that no script can read it.
    async fn empty_cache(&self, interceptor: &Interceptor) {
        let Some(value) = self.values.first() else { return };
        if let Ok(session) =
            interceptor.link.own_session_on(&value.stand_in.fill.tab.target()).await
        {
            let _ = interceptor.link.call(&session, ClearBrowserCache {}).await;
        }
    }
}

impl Drop for SentRequest {
    fn drop(&mut self) {
        for SentValue { stand_in, is_sign_in, .. } in
            self.values.iter().filter(|value| value.is_sent)
        {
            stand_in.observe(Event::Answered { is_rejected: self.is_rejected && *is_sign_in });
        }
    }
}
