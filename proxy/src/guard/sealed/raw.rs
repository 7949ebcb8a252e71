//! The browser reports the headers that really crossed the network, past fillgate's interception.
//! What could be a password there is hidden whatever it is, so that no mask confirms a guess.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use fillgate_rules::ContextId;
use fillgate_rules::cdp::RawObject;
use fillgate_rules::fill::seal::{
    without_basic_password, without_basic_tokens, without_redirect_members,
};
use parking_lot::Mutex;

/// A client can leave an event unread for long, so far more are kept than are ever in progress.
const MAX_REQUESTS: usize = 65_536;

#[derive(Default)]
pub struct RawHeaders(Mutex<State>);

#[derive(Default)]
struct State {
    has_sent: bool,
    /// A password has been sent in an `Authorization` header in these browser contexts.
    basic: HashSet<ContextId>,
    /// These browser contexts have a password that they send by themselves, for as long as they last.
    authenticated: HashSet<ContextId>,
    /// A password has been given to the browser for these users.
    users: Arc<BTreeSet<String>>,
    /// Each request's id maps to the names under which its redirect's URL could repeat a password.
    names: HashMap<String, Vec<String>>,
    order: VecDeque<String>,
}

impl RawHeaders {
    /// Returns whether any sealed value has been sent.
    pub fn has_sent(&self) -> bool {
        self.0.lock().has_sent
    }

    /// Hides the password in a `Network.requestWillBeSentExtraInfo`. No context means any context.
    pub fn of_request(&self, event: String, context: Option<&ContextId>) -> Option<String> {
        let basic = &self.0.lock().basic;
        match context.map_or(!basic.is_empty(), |context| basic.contains(context)) {
            true => without_basic_password(&event),
            false => Some(event),
        }
    }

    /// Hides what could be a password in the redirect of a `Network.responseReceivedExtraInfo`.
    pub fn of_answer(&self, event: String) -> String {
        let names = &self.0.lock().names;
        let hidden = || {
            let params = RawObject::parse(&event)?.object("params");
            without_redirect_members(&event, names.get(&params.text("requestId")?)?)
        };
        (!names.is_empty()).then(hidden).flatten().unwrap_or(event)
    }

    /// Hides HTTP credentials that a site has repeated, in any message.
    pub fn of_any(&self, text: String) -> String {
        // The lock is not held during the search, since the relay takes it too.
        let users = self.0.lock().users.clone();
        (!users.is_empty()).then(|| without_basic_tokens(&text, &users)).flatten().unwrap_or(text)
    }

    pub fn note_user(&self, user: &str) {
        Arc::make_mut(&mut self.0.lock().users).insert(user.to_owned());
    }

    pub fn note_authenticated(&self, context: &ContextId) {
        let mut state = self.0.lock();
        state.has_sent = true;
        state.basic.insert(context.clone());
        state.authenticated.insert(context.clone());
    }

    pub(super) fn is_authenticated(&self, context: &ContextId) -> bool {
        self.0.lock().authenticated.contains(context)
    }

    pub(super) fn note_basic(&self, context: &ContextId) {
        self.0.lock().basic.insert(context.clone());
    }

    pub(super) fn note(&self, request: Option<String>, names: Vec<String>) {
        let mut state = self.0.lock();
        state.has_sent = true;
        let Some(request) = request.filter(|_| !names.is_empty()) else { return };
        if state.names.insert(request.clone(), names).is_none() {
            state.order.push_back(request);
        }
        if state.order.len() > MAX_REQUESTS
            && let Some(oldest) = state.order.pop_front()
        {
            state.names.remove(&oldest);
        }
    }
}
