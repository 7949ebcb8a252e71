//! The demo's agent: an ordinary CDP client that knows nothing of fillgate.

use anyhow::{Context, Result, bail};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

pub struct Agent {
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    session: String,
    last_id: i32,
    pub received: Vec<String>,
}

impl Agent {
    pub async fn connect(endpoint: &str) -> Result<Self> {
        let (socket, _) = connect_async(endpoint).await?;
        let mut agent = Self { socket, session: String::new(), last_id: 0, received: Vec::new() };
        let tab = agent.call("Target.createTarget", json!({ "url": "about:blank" })).await?;
        let params = json!({ "targetId": tab["targetId"], "flatten": true });
        let attached = agent.call("Target.attachToTarget", params).await?;
        agent.session = attached["sessionId"].as_str().unwrap_or_default().to_owned();
        agent.call("Network.enable", json!({})).await?;
        Ok(agent)
    }

    pub async fn open(&mut self, url: &str) -> Result<()> {
        self.call("Page.navigate", json!({ "url": url })).await?;
        let loaded =
            "document.readyState == 'complete' || new Promise((done) => { onload = done; })";
        self.evaluate(loaded).await.map(drop)
    }

    pub async fn type_into(&mut self, selector: &str, text: &str) -> Result<()> {
        self.evaluate(&format!("document.querySelector('{selector}').focus()")).await?;
        self.call("Input.insertText", json!({ "text": text })).await.map(drop)
    }

    pub async fn value_of(&mut self, selector: &str) -> Result<String> {
        self.evaluate(&format!("document.querySelector('{selector}').value")).await
    }

    /// The result, if it is a string.
    pub async fn evaluate(&mut self, expression: &str) -> Result<String> {
        let params = json!({ "expression": expression, "awaitPromise": true });
        let answer = self.call("Runtime.evaluate", params).await?;
        Ok(answer["result"]["value"].as_str().unwrap_or_default().to_owned())
    }

    async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        let command = json!({ "id": self.last_id, "method": method, "params": params, "sessionId": self.session });
        self.socket.send(Message::text(command.to_string())).await?;
        loop {
            let frame = self.socket.next().await.context("the proxy closed the connection")??;
            let mut message: Value = serde_json::from_str(frame.to_text()?)?;
            self.received.push(frame.to_text()?.to_owned());
            match message["error"]["message"].as_str() {
                _ if message["id"] != self.last_id => {}
                Some(error) => bail!("{error}"),
                None => return Ok(message["result"].take()),
            }
        }
    }
}
