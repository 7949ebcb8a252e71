//! The endpoint's admission check, which uses the tokens that the token file holds now.

use std::sync::Arc;

use axum::http::{HeaderMap, Uri};
use fillgate_rules::guard::admission::{self, Admitted, Denial, Token};

use super::token::Tokens;
use crate::services::agents::Agents;

pub struct Authenticator {
    pub endpoint: admission::Endpoint,
    /// This is `None` if clients need no token.
    pub tokens: Option<Tokens>,
    /// This is `None` if no named agent is admitted.
    pub agents: Option<Arc<Agents>>,
}

impl Authenticator {
    /// Returns the endpoint's URL, with the first token if `with_token` is set.
    pub fn url(&self, with_token: bool) -> String {
        let tokens = self.current_tokens().unwrap_or_default();
        self.endpoint.url(tokens.first().filter(|_| with_token))
    }

    /// Returns `None` while the token file is bad, and an empty list if clients need no token.
    pub fn current_tokens(&self) -> Option<Arc<[Token]>> {
        self.tokens.as_ref().map_or(Some(Arc::default()), Tokens::current)
    }

    /// Returns where named agents connect, if this proxy admits them.
    pub fn agents_endpoint(&self) -> Option<admission::Endpoint> {
        self.agents.as_ref().map(|_| self.endpoint.clone())
    }

    pub fn admit(&self, headers: &HeaderMap, uri: &Uri) -> Result<Admitted, Denial> {
        let current = self.tokens.as_ref().map(Tokens::current);
        let tokens = match &current {
            None => admission::Tokens::NotRequired,
            Some(None) => admission::Tokens::Unreadable,
            Some(Some(tokens)) => admission::Tokens::AnyOf(tokens),
        };
        self.endpoint.admit(headers, uri, tokens, |hash| self.agents.as_ref()?.with_token(hash))
    }
}
