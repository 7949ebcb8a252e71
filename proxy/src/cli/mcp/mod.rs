//! `fillgate mcp`: the `Vault.*` commands as MCP tools.
//!
//! It is an ordinary CDP client of a running proxy. So it holds no secret, has only a client's
//! rights, and can pass on nothing that the proxy has not scrubbed.

mod endpoint;
mod link;
mod tabs;
mod tools;

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::Args;
use fillgate_vault::{Home, VaultError};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncRead;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use endpoint::Finder;
use link::Link;
use tabs::{Listed, Tabs, Wanted};
use tools::{Arguments, Tool};

pub const HELP: &str = "\
The proxy is the one at --endpoint, else at CDP_URL, else the one that runs on the state folder.

Examples:
  fillgate mcp
  FILLGATE_ENDPOINT=wss://browser.example:9223/TOKEN fillgate mcp";

#[derive(Args)]
pub struct Mcp {
    /// The proxy's ws(s):// or http(s):// URL. It holds the token, so prefer the variable
    #[arg(long, value_name = "URL", env = "FILLGATE_ENDPOINT", hide_env_values = true)]
    endpoint: Option<String>,
}

/// Why a tool did nothing, in the form of the proxy's refusals.
struct Failure(String);

struct Server {
    finder: Finder,
    /// Kept between calls, because the proxy remembers a person's answers by connection.
    link: Mutex<Option<Arc<Link>>>,
    host_left: CancellationToken,
}

impl Mcp {
    pub async fn run(self, home: Result<Home, VaultError>, has_profile: bool) -> Result<ExitCode> {
        let finder = match Finder::given(self.endpoint, has_profile) {
            Some(finder) => finder,
            None => Finder::Local(home?),
        };
        let (stdin, stdout) = rmcp::transport::stdio();
        let (stdin, host_left) = watch_for_end(stdin);
        let server = Server { finder, link: Mutex::default(), host_left };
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

/// At the end of the input, the library lets calls run on for seconds and does not tell them.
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
        Ok(ListToolsResult::with_all_items(Tool::ALL.map(Tool::describe).into()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = Tool::named(&request.name)
            .ok_or_else(|| ErrorData::invalid_params("fillgate has no such tool", None))?;
        let outcome = async {
            let arguments = tool.read(request.arguments.unwrap_or_default())?;
            let cancelled = self.host_left.run_until_cancelled(context.ct.cancelled());
            self.call(tool, &arguments, cancelled).await
        };
        Ok(CallToolResponse::from(match outcome.await {
            Ok(result) => CallToolResult::structured(result),
            Err(Failure(text)) => CallToolResult::error(vec![ContentBlock::text(text)]),
        }))
    }
}

impl Server {
    async fn call(
        &self,
        tool: Tool,
        arguments: &Arguments,
        cancelled: impl Future,
    ) -> Result<Value, Failure> {
        let link = self.link().await?;
        let item = arguments.get("item");
        let (method, wanted) = match tool {
            Tool::List => return list(&link, arguments.get("search")).await,
            Tool::Unlock => {
                let params = json!({ "source": arguments.get("source") });
                return unless(cancelled, link.call_untimed(None, "Vault.unlock", params)).await;
            }
            Tool::Fill => ("Vault.fill", item.map_or(Wanted::SavedLogin, Wanted::Item)),
            Tool::EnterCode => ("Vault.enterCode", item.map_or(Wanted::SavedLogin, Wanted::Item)),
            Tool::SaveLogin => ("Vault.saveLogin", Wanted::NewLogin),
        };
        let tab = choose_tab(&link, arguments.get("tab"), wanted).await?;
        let attach = json!({ "targetId": tab, "flatten": true });
        let attached = link.call("Target.attachToTarget", attach).await?;
        let session = attached["sessionId"].as_str();
        let call = link.call_untimed(session, method, json!({ "item": item }));
        let outcome = unless(cancelled, call).await;
        // This also abandons a fill that still waits, so that a late yes writes nothing.
        let _ = link.call("Target.detachFromTarget", json!({ "sessionId": session })).await;
        outcome
    }

    /// Connects at the first call, and again after a restart, so either side may start first.
    async fn link(&self) -> Result<Arc<Link>, Failure> {
        let mut link = self.link.lock().await;
        if let Some(link) = link.as_ref().filter(|link| link.is_open()) {
            return Ok(link.clone());
        }
        Ok(link.insert(Arc::new(Link::open(&self.finder.find().await?).await?)).clone())
    }
}

async fn unless(
    cancelled: impl Future,
    call: impl Future<Output = Result<Value, Failure>>,
) -> Result<Value, Failure> {
    tokio::select! {
        biased;
        _ = cancelled => Err(Failure::new("abandoned", "the call was cancelled")),
        outcome = call => outcome,
    }
}

async fn list(link: &Link, search: Option<&str>) -> Result<Value, Failure> {
    let mut list = link.call("Vault.list", json!({})).await?;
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
    link: &Link,
    named: Option<&str>,
    wanted: Wanted<'_>,
) -> Result<String, Failure> {
    let items = match named {
        Some(_) => Vec::new(),
        None => Vec::<Listed>::deserialize(&list(link, None).await?["items"]).unwrap_or_default(),
    };
    let tabs = Tabs::among(&link.call("Target.getTargets", json!({})).await?["targetInfos"]);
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
