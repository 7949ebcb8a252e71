//! A CDP connection to the proxy, on which calls may overlap.

use std::collections::HashMap;
use std::time::Duration;

use fillgate_rules::cdp::{error_code, without_lone_surrogates};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::http::{HeaderValue, StatusCode, header};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};

use super::Failure;
use super::endpoint::Endpoint;

/// For all that does not wait for a person.
const TIMEOUT: Duration = Duration::from_secs(30);
/// Room for the list of a full vault.
const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// How prompts and the audit log name this client.
const USER_AGENT: &str = "fillgate-mcp";

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;
/// A command with no id yet, and where its reply goes.
type Call = (Value, oneshot::Sender<Value>);

pub struct Link {
    calls: mpsc::UnboundedSender<Call>,
    task: JoinHandle<Option<()>>,
}

impl Link {
    pub async fn open(endpoint: &Endpoint) -> Result<Self, Failure> {
        let socket = match timeout(TIMEOUT, connect(endpoint)).await {
            Ok(connected) => connected.map_err(explain),
            Err(_) => Err("it did not answer".into()),
        };
        let socket = socket.map_err(|why| {
            let address = endpoint.address();
            Failure::no_proxy(format_args!("can't connect to {address}: {why}; tell the person"))
        })?;
        let (calls, queue) = mpsc::unbounded_channel();
        Ok(Self { calls, task: tokio::spawn(converse(socket, queue)) })
    }

    pub fn is_open(&self) -> bool {
        !self.calls.is_closed()
    }

    /// A link that has gone silent is closed, so that the next tool gets a new one.
    pub async fn call(&self, method: &str, params: Value) -> Result<Value, Failure> {
        timeout(TIMEOUT, self.call_untimed(None, method, params)).await.unwrap_or_else(|_| {
            self.task.abort();
            Err(Failure::no_proxy("the proxy did not answer; try again"))
        })
    }

    pub async fn call_untimed(
        &self,
        session: Option<&str>,
        method: &str,
        params: Value,
    ) -> Result<Value, Failure> {
        let mut command = json!({ "method": method, "params": params });
        if let Some(session) = session {
            command["sessionId"] = session.into();
        }
        let (tell, reply) = oneshot::channel();
        let _ = self.calls.send((command, tell));
        let mut reply = reply.await.map_err(|_| {
            Failure::no_proxy("the proxy closed the connection; look at the page, then try again")
        })?;
        match reply.get("error") {
            None => Ok(reply["result"].take()),
            Some(error) => Err(failure(error)),
        }
    }
}

async fn connect(endpoint: &Endpoint) -> Result<Socket, Error> {
    let mut request = endpoint.expose().into_client_request()?;
    request.headers_mut().insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
    let limit = Some(MAX_MESSAGE_BYTES);
    let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
    Ok(connect_async_with_config(request, Some(config), true).await?.0)
}

async fn converse(mut socket: Socket, mut calls: mpsc::UnboundedReceiver<Call>) -> Option<()> {
    let (mut waiting, mut last_id) = (HashMap::new(), 0_u64);
    loop {
        tokio::select! {
            call = calls.recv() => {
                let (mut command, tell) = call?;
                last_id += 1;
                command["id"] = last_id.into();
                waiting.insert(last_id, tell);
                socket.send(Message::text(command.to_string())).await.ok()?;
            }
            frame = socket.next() => {
                let Message::Text(text) = frame?.ok()? else { continue };
                let message: Value = serde_json::from_str(&without_lone_surrogates(&text)).ok()?;
                if let Some(tell) = message["id"].as_u64().and_then(|id| waiting.remove(&id)) {
                    let _ = tell.send(message);
                }
            }
        }
    }
}

fn explain(error: Error) -> String {
    match error {
        Error::Http(answer) => match answer.status() {
            StatusCode::UNAUTHORIZED => "the token is missing or wrong".into(),
            status => format!("it answered {status}"),
        },
        // This one quotes the URL.
        Error::Url(_) => "its URL is not valid".into(),
        Error::Io(cause) => cause.to_string(),
        other => other.to_string(),
    }
}

/// A refusal passes as it is. Other errors get a code, so that all read alike.
fn failure(error: &Value) -> Failure {
    let message = error["message"].as_str().unwrap_or_default();
    if message.starts_with("fillgate: ") {
        Failure(message.into())
    } else if error["code"] == error_code::METHOD_NOT_FOUND {
        Failure::no_proxy("the endpoint is a browser's own, not fillgate's; tell the person")
    } else {
        Failure::new("page_unavailable", format_args!("{message}; look at the page, and try again"))
    }
}
