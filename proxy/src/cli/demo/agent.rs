//! The demo's agent: an ordinary CDP client that knows nothing of fillgate.

use std::sync::Arc;

use anyhow::Result;
use fillgate_rules::SessionId;
use parking_lot::Mutex;

use crate::browser::cdp::Call;
use crate::browser::cdp::agent::{EnableNetwork, Evaluate};
use crate::browser::cdp::input::InsertText;
use crate::browser::cdp::page::Navigate;
use crate::browser::cdp::target::{AttachToTarget, CreateTarget};
use crate::cli::cdp_client::CdpClient;

pub struct Agent {
    client: CdpClient,
    session: SessionId,
    received: Arc<Mutex<Vec<String>>>,
}

impl Agent {
    pub async fn connect(endpoint: &str) -> Result<Self> {
        let received = Arc::<Mutex<Vec<String>>>::default();
        let log = received.clone();
        let keep = move |message: &str| log.lock().push(message.to_owned());
        let client = CdpClient::connect(endpoint, "fillgate-demo", keep).await?;
        let tab = client.call_untimed(None, CreateTarget { url: "about:blank" }).await?;
        let attach = AttachToTarget { target_id: &tab.target_id, flatten: true };
        let session = client.call_untimed(None, attach).await?.session_id;
        let agent = Self { client, session, received };
        agent.call(EnableNetwork {}).await?;
        Ok(agent)
    }

    pub async fn open(&self, url: &str) -> Result<()> {
        self.call(Navigate { url }).await?;
        let loaded =
            "document.readyState == 'complete' || new Promise((done) => { onload = done; })";
        self.evaluate(loaded).await.map(drop)
    }

    pub async fn type_into(&self, selector: &str, text: &str) -> Result<()> {
        self.evaluate(&format!("document.querySelector('{selector}').focus()")).await?;
        self.call(InsertText { text }).await.map(drop)
    }

    pub async fn value_of(&self, selector: &str) -> Result<String> {
        self.evaluate(&format!("document.querySelector('{selector}').value")).await
    }

    /// Evaluates a script. It returns an empty string for a result that is not a string.
    pub async fn evaluate(&self, expression: &str) -> Result<String> {
        let evaluated = self.call(Evaluate { expression, await_promise: true }).await?;
        Ok(evaluated.result.value.as_str().unwrap_or_default().to_owned())
    }

    /// Returns each message that the proxy has sent so far.
    pub fn received(&self) -> Vec<String> {
        self.received.lock().clone()
    }

    async fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        Ok(self.client.call_untimed(Some(&self.session), call).await?)
    }
}
