//! A request that has got a value, through its redirects to its answer.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fillgate_rules::fill::seal::{
    self, Answer, Echo, Event, Holding, Placement, Redirect, Request, Swapped, holding,
};
use fillgate_rules::{Code, Field, Origin, Refusal, guard};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::timeout;

use super::{Live, report};
use crate::guard::Gate;
use crate::guard::intercept::{Paused, set_patterns};

/// A request that the page cancels is never answered.
const ANSWER_WAIT: Duration = Duration::from_secs(300);
const BODY_WAIT: Duration = Duration::from_secs(60);
const MAX_LANDINGS: usize = 1024;

#[derive(Default)]
pub struct Flights {
    /// By the id of the paused request.
    under_way: Mutex<HashMap<String, (Instant, Flight)>>,
    /// Oldest first.
    landings: Mutex<VecDeque<Landing>>,
}

#[derive(Default)]
pub struct Flight {
    loads: Vec<Load>,
    is_turned_down: bool,
}

/// One of the values that an answer could repeat.
struct Load {
    live: Arc<Live>,
    echo: Arc<Echo>,
    /// False for a request to a landing.
    is_sent: bool,
    is_in_body: bool,
    /// Of `Basic` credentials, only the first request is the sign-in.
    is_sign_in: bool,
}

/// Where a sign-in's redirect leads. Any request there is watched, not only the redirect's own,
/// since a script can keep that back and ask by itself.
struct Landing {
    url: String,
    /// The request that was redirected, whose next hop the browser may spell in another way.
    from: String,
    since: Instant,
    live: Arc<Live>,
    echo: Arc<Echo>,
}

impl Flights {
    pub fn add(&self, id: String, flight: Flight) {
        self.under_way.lock().insert(id, (Instant::now(), flight));
    }

    /// Whether a request holds the stand-in's value now.
    pub fn carry(&self, live: &Arc<Live>) -> bool {
        let is_it = |load: &Load| load.is_sent && Arc::ptr_eq(&load.live, live);
        self.under_way.lock().values().any(|(_, flight)| flight.loads.iter().any(is_it))
    }

    /// Whether any answer is still to be searched for the stand-in's value.
    pub fn concern(&self, live: &Arc<Live>) -> bool {
        self.under_way.lock().values().any(|(_, flight)| flight.concerns(live))
            || self.landings.lock().iter().any(|landing| Arc::ptr_eq(&landing.live, live))
    }

    pub fn landing_urls(&self) -> Vec<String> {
        self.landings.lock().iter().map(|landing| landing.url.clone()).collect()
    }

    /// Forgets what nobody waits for. An answer that still comes is failed.
    pub fn forget_stale(&self, live: &Arc<Live>, is_tab_gone: bool) {
        self.under_way.lock().retain(|_, (since, flight)| {
            let is_orphan = is_tab_gone && flight.loads.iter().all(|load| load.is_sent);
            !(flight.concerns(live) && (is_orphan || since.elapsed() > ANSWER_WAIT))
        });
        self.landings.lock().retain(|landing| landing.since.elapsed() < ANSWER_WAIT);
    }

    /// The flight for a request, before any value is put in. It is empty for most.
    pub fn of(&self, paused: &Paused) -> Flight {
        let landings = self.landings.lock();
        let here = landings.iter().filter(|landing| {
            landing.url == paused.request.url || Some(&landing.from) == paused.previous.as_ref()
        });
        let load = |Landing { live, echo, .. }: &Landing| Load {
            live: live.clone(),
            echo: echo.clone(),
            is_sent: false,
            is_in_body: false,
            is_sign_in: false,
        };
        Flight { loads: here.map(load).collect(), is_turned_down: false }
    }

    fn take(&self, paused: &Paused) -> Option<Flight> {
        let id = if paused.status.is_some() { &paused.id } else { paused.previous.as_ref()? };
        self.under_way.lock().remove(id).map(|(_, flight)| flight)
    }

    fn land(&self, flight: &Flight, from: &str, url: &str) {
        let url = url.split('#').next().unwrap_or_default();
        let (origin, mut landings) = (Origin::of_url(url), self.landings.lock());
        for Load { live, echo, is_sent, is_sign_in, .. } in &flight.loads {
            let is_own = origin.as_ref().is_some_and(|it| live.pending.seal.origins().contains(it));
            if is_own && (*is_sign_in || !is_sent) {
                // Each sign-in of an item leads to the same place, so the last stands for all.
                landings.retain(|it| it.url != url || !it.echo.is_like(echo));
                if landings.len() == MAX_LANDINGS {
                    landings.pop_front();
                }
                let (url, live, echo) = (url.to_owned(), live.clone(), echo.clone());
                landings.push_back(Landing {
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
pub async fn follow(gate: &Gate, paused: &Paused) -> bool {
    let Some(mut flight) = gate.seals.flights.take(paused) else { return false };
    match paused.status {
        None => {
            gate.seals.flights.add(paused.id.clone(), flight);
            paused.proceed_watched(&gate.link, Swapped::default());
        }
        Some(status) => match flight.answer(gate, paused, status).await {
            Ok((answer, next)) => {
                if let Some(next) = next {
                    gate.seals.flights.land(&flight, &paused.id, &next);
                    drop(set_patterns(gate));
                    if flight.loads.iter().any(|load| load.is_in_body) {
                        gate.seals.flights.add(paused.id.clone(), flight);
                    }
                }
                match answer {
                    Some(answer) => paused.answer_with(&gate.link, answer),
                    None => paused.proceed(&gate.link),
                }
            }
            Err(refusal) => {
                // The body of a request that the page has given up never comes, which is no news.
                if paused.fail_if_wanted(&gate.link).await
                    && let Some(load) = flight.loads.last()
                {
                    report::tell(gate, &load.live, &refusal);
                }
            }
        },
    }
    true
}

impl Flight {
    pub fn load(
        &mut self,
        live: &Arc<Live>,
        echo: Echo,
        placement: &Placement,
        request: &Request<'_>,
    ) {
        self.loads.push(Load {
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

    fn concerns(&self, live: &Arc<Live>) -> bool {
        self.loads.iter().any(|load| Arc::ptr_eq(&load.live, live))
    }

    /// Gives the answer if it had to be changed, and where it redirects to. An error drops it.
    async fn answer(
        &mut self,
        gate: &Gate,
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
            Some(redirect) => self.redirect(gate, &redirect)?,
            None if status == 0 || !is_held => {}
            // A part of an answer could hold a part of the value, which would not be found.
            None if status == 206 && is_sign_in => return Err(unsearched()),
            None => {
                let body = timeout(BODY_WAIT, paused.read_body(&gate.link)).await;
                answer.body = body.ok().and_then(Result::ok).ok_or_else(unsearched)?;
            }
        }
        self.is_turned_down = !request.is_navigation && seal::is_turned_down(status);
        let restored: Vec<_> =
            self.loads.iter().filter(|it| it.echo.restore(&mut answer)).collect();
        restored.iter().for_each(|load| load.live.observe(Event::HandedBack));
        let has_changed = !restored.is_empty();
        if has_changed && request.method == "GET" {
            self.empty_cache(gate).await;
        }
        let next = redirect(&answer).map(|redirect| redirect.url);
        Ok((has_changed.then_some(answer), next))
    }

    /// A redirect can keep the body. The browser gives each hop the page's own headers again.
    fn redirect(&mut self, gate: &Gate, redirect: &Redirect) -> Result<(), Refusal> {
        for load in &mut self.loads {
            load.is_in_body &= redirect.keeps_body;
            match Origin::of_url(&redirect.url) {
                _ if !load.is_in_body => {}
                Some(next) if load.live.pending.seal.may_go_to(&redirect.url) => {
                    load.live.check_route(gate, &next)?;
                }
                _ => {
                    return Err(guard::SEALED.refusal("a redirect of the sign-in to another place"));
                }
            }
        }
        Ok(())
    }

    /// The cache has the answer as the site sent it, and a script could ask for that copy.
    async fn empty_cache(&self, gate: &Gate) {
        let Some(load) = self.loads.first() else { return };
        if let Ok(session) = gate.link.own_session_on(&load.live.pending.tab).await {
            let _ = gate.link.call(&session, "Network.clearBrowserCache", json!({})).await;
        }
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        for Load { live, is_sign_in, .. } in self.loads.iter().filter(|load| load.is_sent) {
            live.observe(Event::Answered { is_turned_down: self.is_turned_down && *is_sign_in });
        }
    }
}
