//! A request that has got a value, through its redirects to its answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fillgate_rules::seal::{
    self, Answer, Echo, Event, Placement, Redirect, Request, Swapped, may_hold_text,
};
use fillgate_rules::{Origin, Refusal, guard};
use parking_lot::Mutex;
use serde_json::json;

use super::{Live, report};
use crate::gate::Gate;
use crate::network::Paused;

/// A request that the page cancels is never answered.
const ANSWER_WAIT: Duration = Duration::from_secs(300);

/// By the id of the paused request.
#[derive(Default)]
pub struct Flights(Mutex<HashMap<String, (Instant, Flight)>>);

#[derive(Default)]
pub struct Flight {
    loads: Vec<Load>,
    is_turned_down: bool,
}

/// One of the values in a request.
struct Load {
    live: Arc<Live>,
    echo: Echo,
    is_in_body: bool,
    is_basic: bool,
    /// Of `Basic` credentials, only the first request is the sign-in.
    is_sign_in: bool,
    has_come_back: bool,
}

impl Flights {
    pub fn add(&self, id: String, flight: Flight) {
        self.0.lock().insert(id, (Instant::now(), flight));
    }

    pub fn carry(&self, live: &Arc<Live>) -> bool {
        self.0.lock().values().any(|(_, flight)| flight.carries(live))
    }

    /// Forgets a stand-in's requests that nobody waits for. An answer that still comes is failed.
    pub fn forget_stale(&self, live: &Arc<Live>, is_tab_gone: bool) {
        self.0.lock().retain(|_, (since, flight)| {
            !(flight.carries(live) && (is_tab_gone || since.elapsed() > ANSWER_WAIT))
        });
    }

    fn take(&self, paused: &Paused) -> Option<Flight> {
        let id = if paused.status.is_some() { &paused.id } else { paused.previous.as_ref()? };
        self.0.lock().remove(id).map(|(_, flight)| flight)
    }
}

/// False if the request is none that has got a value.
pub async fn follow(gate: &Gate, paused: &Paused) -> bool {
    let Some(mut flight) = gate.seals.flights.take(paused) else { return false };
    let (link, request, headers) = (&gate.link, &paused.request, &paused.answer_headers);
    let Some(status) = paused.status else {
        // The hop has the stand-in in its header again, and is judged like any other request.
        if flight.loads.iter().all(|load| load.is_basic) {
            return false;
        }
        gate.seals.flights.add(paused.id.clone(), flight);
        paused.proceed_watched(link, Swapped::default());
        return true;
    };
    let mut answer = Answer { headers: headers.clone(), body: Vec::new() };
    let redirect = seal::redirect(&request.method, &request.url, status, headers);
    match &redirect {
        Some(redirect) => {
            if let Err((live, refusal)) = flight.redirect(gate, redirect) {
                report::tell(gate, &live, &refusal);
                paused.fail(link);
                return true;
            }
        }
        None if status == 0 || !may_hold_text(headers) => {}
        // A part of an answer could hold a part of the value, which would not be found.
        None if status == 206 && flight.loads.iter().any(|load| load.is_sign_in) => {
            paused.fail(link);
            return true;
        }
        None => match paused.read_body(link).await {
            Ok(body) => answer.body = body,
            Err(_) => {
                paused.fail(link);
                return true;
            }
        },
    }
    flight.is_turned_down = !request.is_navigation && matches!(status, 400 | 401 | 403 | 422);
    let has_changed = flight.restore(&mut answer);
    if has_changed && request.method == "GET" {
        flight.empty_cache(gate).await;
    }
    // A hop to another origin is not paused, and has no value in it.
    if redirect.is_some_and(|redirect| flight.follows_to(&redirect.url)) {
        gate.seals.flights.add(paused.id.clone(), flight);
    }
    match has_changed {
        true => paused.answer_with(link, answer),
        false => paused.proceed(link),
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
            echo,
            is_in_body: placement.has_body(request),
            is_basic: placement.is_basic(request),
            is_sign_in: live.life.lock().is_news(placement.is_basic(request)),
            has_come_back: false,
        });
    }

    fn carries(&self, live: &Arc<Live>) -> bool {
        self.loads.iter().any(|load| Arc::ptr_eq(&load.live, live))
    }

    /// A redirect can keep the body. The browser gives each hop the page's own headers again.
    fn redirect(&mut self, gate: &Gate, redirect: &Redirect) -> Result<(), (Arc<Live>, Refusal)> {
        let next = Origin::of_url(&redirect.url);
        for load in &mut self.loads {
            load.is_in_body &= redirect.keeps_body;
            let check = || match &next {
                Some(next) if load.live.pending.seal.may_go_to(&redirect.url) => {
                    load.live.check_route(gate, next)
                }
                _ => Err(guard::SEALED.refusal("a redirect of the sign-in to another place")),
            };
            if load.is_in_body {
                check().map_err(|refusal| (load.live.clone(), refusal))?;
            }
        }
        Ok(())
    }

    fn follows_to(&self, url: &str) -> bool {
        let origin = Origin::of_url(url);
        let mut origins = self.loads.iter().flat_map(|load| load.live.pending.seal.origins());
        origins.any(|own| Some(own) == origin.as_ref())
    }

    fn restore(&mut self, answer: &mut Answer) -> bool {
        let mut has_changed = false;
        for load in &mut self.loads {
            let has_come_back = load.echo.restore(answer);
            load.has_come_back |= has_come_back;
            has_changed |= has_come_back;
        }
        has_changed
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
        for Load { live, is_sign_in, has_come_back, .. } in &self.loads {
            let is_turned_down = self.is_turned_down && *is_sign_in;
            live.observe(Event::Answered { is_turned_down, holds_stand_in: *has_come_back });
        }
    }
}
