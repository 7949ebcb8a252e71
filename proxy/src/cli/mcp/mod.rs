//! `fillgate mcp`: the `Vault.*` commands as MCP tools.
//!
//! It is an ordinary CDP client of a running proxy. So it holds no secret, has only a client's
//! rights, and can pass on nothing that the proxy has not scrubbed.

mod endpoint;
mod tabs;
mod tools;

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::Args;
use fillgate_rules::TargetId;
use fillgate_rules::cdp::error_code;
use fillgate_vault::{Home, VaultError};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::Deserialize;
use serde_json::Value;
use tokio::io::AsyncRead;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use endpoint::Finder;
use tabs::{Listed, Tabs, Wanted};
use tools::{FillArguments, HandOverArguments, ToolCall};

use super::cdp_client::{CallError, CdpClient, Rejection};
use crate::browser::cdp::Call;
use crate::browser::cdp::agent::{Commit, EnterCode, Fill, HandOver, List, SaveLogin, Unlock};
use crate::browser::cdp::target::{AttachToTarget, DetachFromTarget, GetTargets};

/// Prompts and the audit log call this client by this name.
const CLIENT_NAME: &str = "fillgate-mcp";

pub const HELP: &str = "\
The proxy is the one at --endpoint, else at CDP_URL, else that of the `fillgate run` above this
process, else the one that runs on the state folder.

Examples:
  fillgate mcp
  FILLGATE_ENDPOINT=wss://browser.example:9223/TOKEN fillgate mcp";

#[derive(Args)]
pub struct Mcp {
    /// The proxy's ws(s):// or http(s):// URL. It holds the token, so prefer the variable
    #[arg(long, value_name = "URL", env = "FILLGATE_ENDPOINT", hide_env_values = true)]
    endpoint: Option<String>,
}

/// The reason that a tool did nothing, in the form of the proxy's refusals.
struct Failure(String);

struct Server {
    finder: Finder,
    /// The connection is kept between calls, because the proxy remembers a person's answers by
    /// connection.
    client: Mutex<Option<Arc<CdpClient>>>,
    host_left: CancellationToken,
}

impl Mcp {
    pub async fn run(self, home: Result<Home, VaultError>, has_profile: bool) -> Result<ExitCode> {
        let finder = match Finder::given(self.endpoint, has_profile) {
            Some(finder) => finder,
            None => Finder::Local { home: home?, has_profile },
        };
        let (stdin, stdout) = rmcp::transport::stdio();
        let (stdin, host_left) = watch_for_end(stdin);
        let server = Server { finder, client: Mutex::default(), host_left };
        if io::stdin().is_terminal() {
            eprintln!("This speaks MCP on stdin and stdout; name it in your agent's MCP config.");
        }
        match server.serve((stdin, stdout)).await {
            Ok(running) => drop(running.waiting().await?),
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            // The library's error would quote the input.
            Err(_) => bail!("stdin did not begin with an MCP handshake"),
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Wraps `input`, and returns a token that is cancelled at its end. The library would let calls run
/// on for seconds after that, without telling them.
fn watch_for_end(
    mut input: impl AsyncRead + Send + Unpin + 'static,
) -> (impl AsyncRead + Send + Unpin + 'static, CancellationToken) {
    let ((copy, mut feed), ended) = (tokio::io::duplex(64 << 10), CancellationToken::new());
    let end = ended.clone();
    tokio::spawn(async move {
        let _ = tokio::io::copy(&mut input, &mut feed).await;
        end.cancel();
    });
    (copy, ended)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("fillgate", env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = ToolCall::parse(&request.name, request.arguments.unwrap_or_default())
            .ok_or_else(|| ErrorData::invalid_params("fillgate has no such tool", None))?;
        let cancelled = self.host_left.run_until_cancelled(context.ct.cancelled());
        let outcome = async { self.call(call?, cancelled).await };
        Ok(CallToolResponse::from(match outcome.await {
            Ok(result) => CallToolResult::structured(result),
            Err(Failure(text)) => CallToolResult::error(vec![ContentBlock::text(text)]),
        }))
    }
}

impl Server {
    async fn call(&self, call: ToolCall, cancelled: impl Future) -> Result<Value, Failure> {
        let client = &*self.client().await?;
        match call {
            ToolCall::List(arguments) => list(client, arguments.search.get()).await,
            ToolCall::Unlock(source) => {
                unless(cancelled, client.call_untimed(None, Unlock { source: source.name() })).await
            }
            ToolCall::Fill(FillArguments { item, tab }) => {
                let tab = choose_tab(client, tab.get(), Wanted::saved(item.get())).await?;
                call_in_tab(client, &tab, Fill { item: item.get() }, cancelled).await
            }
            ToolCall::EnterCode(FillArguments { item, tab }) => {
                let tab = choose_tab(client, tab.get(), Wanted::saved(item.get())).await?;
                call_in_tab(client, &tab, EnterCode { item: item.get() }, cancelled).await
            }
            ToolCall::Commit(arguments) => {
                let (item, username) = (arguments.item.get(), arguments.username.get());
                Ok(client.call(Commit { item, username }).await?)
            }
            ToolCall::HandOver(HandOverArguments { reason, tab }) => {
                let tab = choose_tab(client, tab.get(), Wanted::Any).await?;
                let reason = reason.get().unwrap_or_default();
                call_in_tab(client, &tab, HandOver { reason }, cancelled).await
            }
            ToolCall::SaveLogin(arguments) => {
                let tab = choose_tab(client, arguments.tab.get(), Wanted::NewLogin).await?;
                call_in_tab(client, &tab, SaveLogin {}, cancelled).await
            }
        }
    }

    /// Connects at the first call, and again after a restart, so either side may start first.
    async fn client(&self) -> Result<Arc<CdpClient>, Failure> {
        let mut client = self.client.lock().await;
        if let Some(client) = client.as_ref().filter(|client| client.is_open()) {
            return Ok(client.clone());
        }
        let endpoint = self.finder.find().await?;
        let connected = CdpClient::connect(endpoint.expose(), CLIENT_NAME, |_| ()).await;
        let connected = connected.map_err(|why| {
            let address = endpoint.address();
            Failure::no_proxy(format_args!("can't connect to {address}: {why:#}; tell the person"))
        })?;
        Ok(client.insert(Arc::new(connected)).clone())
    }
}

async fn call_in_tab(
    client: &CdpClient,
    tab: &TargetId,
    call: impl Call<Reply = Value>,
    cancelled: impl Future,
) -> Result<Value, Failure> {
    let session_id =
        &client.call(AttachToTarget { target_id: tab, flatten: true }).await?.session_id;
    let outcome = unless(cancelled, client.call_untimed(Some(session_id), call)).await;
    // This also abandons a fill that still waits, so that a late approval writes nothing.
    let _ = client.call(DetachFromTarget { session_id }).await;
    outcome
}

async fn unless(
    cancelled: impl Future,
    call: impl Future<Output = Result<Value, CallError>>,
) -> Result<Value, Failure> {
    tokio::select! {
        biased;
        _ = cancelled => Err(Failure::new("abandoned", "the call was cancelled")),
        outcome = call => Ok(outcome?),
    }
}

async fn list(client: &CdpClient, search: Option<&str>) -> Result<Value, Failure> {
    let mut list = client.call(List {}).await?;
    if let (Some(search), Some(items)) = (search, list["items"].as_array_mut()) {
        let search = search.to_lowercase();
        items.retain(|item| {
            let origins = item["origins"].as_array().into_iter().flatten();
            let texts = ["name", "label", "username"].map(|key| &item[key]).into_iter();
            let mut texts = texts.chain(origins).filter_map(Value::as_str);
            texts.any(|text| text.to_lowercase().contains(&search))
        });
    }
    Ok(list)
}

async fn choose_tab(
    client: &CdpClient,
    named: Option<&str>,
    wanted: Wanted<'_>,
) -> Result<TargetId, Failure> {
    let items = match named {
        Some(_) => Vec::new(),
        None => Vec::<Listed>::deserialize(&list(client, None).await?["items"]).unwrap_or_default(),
    };
    let tabs = Tabs::among(client.call(GetTargets::ALL).await?.target_infos);
    match named {
        Some(name) => tabs.named(name),
        None => tabs.meant_for(wanted, &items),
    }
}

impl Failure {
    fn new(code: &str, detail: impl Display) -> Self {
        Self(format!("fillgate: {code}: {detail}"))
    }

    fn no_proxy(detail: impl Display) -> Self {
        Self::new("proxy_unavailable", detail)
    }
}

/// A refusal passes as it is. Other errors get a code, so that all read alike.
impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Timeout => Self::no_proxy(format_args!("{error}; try again")),
            CallError::Closed | CallError::Malformed => {
                Self::no_proxy(format_args!("{error}; look at the page, then try again"))
            }
            CallError::Rejected(Rejection { message, .. }) if message.starts_with("fillgate: ") => {
                Self(message)
            }
            CallError::Rejected(Rejection { code: error_code::METHOD_NOT_FOUND, .. }) => {
                Self::no_proxy("the endpoint is a browser's own, not fillgate's; tell the person")
            }
            CallError::Rejected(_) => Self::new(
                "page_unavailable",
                format_args!("{error}; look at the page, and try again"),
            ),
        }
    }
}
