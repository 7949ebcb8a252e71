//! What a library under `fillgate run` starts in place of Chrome. It behaves towards the library as
//! Chrome would, while the proxy launches and guards the real browser. It holds no secret.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use fillgate_rules::guard::launch::{flag_value, harmless_preferences};
use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio_tungstenite::connect_async_with_config;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::http::{HeaderValue, header};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use super::block_on;
use crate::browser::{is_in_use, without_password_saving};
use crate::os::unix::{SocketFolder, StopSignals};
use crate::server::control::{Channel, enclosing};
use crate::server::launcher::protocol::{RELAY, Reply, Request, SOCKET, VARIABLES};

/// Libraries know a profile that is in use by this status of Chrome's, and by its words below.
const IN_USE: u8 = 21;
const PORT_FILE: &str = "DevToolsActivePort";
/// A library that takes one variable for all browsers passes these to Firefox or WebKit.
const OTHER_BROWSERS: [&str; 3] = ["profile", "juggler-pipe", "inspector-pipe"];
const GONE: &str = "the `fillgate run` that this browser belongs to has ended";

/// Acts as the relay if this process was started as one.
pub fn run_if_asked(arguments: &[OsString]) -> Option<Result<ExitCode>> {
    let [first, shims, flags @ ..] = arguments else { return None };
    let flags = flags.iter().map(|flag| flag.to_string_lossy().into_owned()).collect();
    (first == RELAY).then(|| block_on(run(shims.into(), flags)))
}

async fn run(shims: PathBuf, arguments: Vec<String>) -> Result<ExitCode> {
    ensure!(
        !OTHER_BROWSERS.iter().any(|name| flag_value(&arguments, name).is_some()),
        "only Chrome can be guarded; to launch another browser, give `fillgate run` --no-launch-guard"
    );
    let mut signals = StopSignals::catch()?;
    let folder = flag_value(&arguments, "user-data-dir").map(open_folder).transpose()?;
    if folder.as_ref().is_some_and(|(path, lock)| lock.try_lock().is_err() || is_in_use(path)) {
        eprintln!("Failed to create a ProcessSingleton for your profile directory: it is in use.");
        return Ok(IN_USE.into());
    }
    let folder = folder.as_ref().map(|(path, _)| path);
    let pipe = SocketFolder::existing(shims).context(GONE)?.try_connect(SOCKET).await;
    let mut proxy = Channel::new(pipe.context(GONE)?);
    proxy.send(&request(&arguments, folder).await?).await.map_err(|_| anyhow!(GONE))?;
    let (url, port) = tokio::select! {
        reply = proxy.receive() => match reply {
            Ok(Reply::Ready { url, port }) => (url, port),
            Ok(Reply::Failed(reason)) => bail!("{}", reason.trim_start_matches("fillgate: ")),
            Ok(Reply::Ended) | Err(_) => bail!(GONE),
        },
        _ = signals.next() => return Ok(ExitCode::FAILURE),
    };
    let has_port = flag_value(&arguments, "remote-debugging-port").is_some();
    let port_file = folder.filter(|_| has_port).map(|folder| folder.join(PORT_FILE));
    if let Some(path) = &port_file {
        fs::write(path, format!("{port}\n/devtools/browser"))?;
    }
    if has_port {
        eprintln!("\nDevTools listening on {url}");
    }
    let has_pipe = flag_value(&arguments, "remote-debugging-pipe").is_some();
    let outcome = tokio::select! {
        outcome = relay_pipe(&url, library_of(&arguments)), if has_pipe => outcome,
        _ = proxy.receive::<Reply>(), if !has_pipe => Ok(()),
        _ = signals.next() => Ok(()),
    };
    // A library takes this process's end to mean that the profile is free.
    let _ = proxy.send(&()).await;
    while proxy.receive::<Reply>().await.is_ok() {}
    let _ = port_file.map(fs::remove_file);
    outcome.map(|()| ExitCode::SUCCESS)
}

fn open_folder(path: &str) -> Result<(PathBuf, File)> {
    let open =
        || fs::create_dir_all(path).and_then(|()| Ok((fs::canonicalize(path)?, File::open(path)?)));
    open().with_context(|| format!("can't use the user data directory {path}"))
}

async fn request(arguments: &[String], folder: Option<&PathBuf>) -> Result<Request> {
    let name = flag_value(arguments, "profile-directory").unwrap_or("Default");
    let profile = folder.map(|folder| folder.join(name));
    let preferences = profile.as_deref().map(take_preferences).transpose();
    let preferences = preferences.context("can't update the profile's preferences")?;
    let preferences = preferences.unwrap_or_default();
    let variable = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
    Ok(Request {
        endpoints: enclosing::endpoint()
            .await
            .into_iter()
            .chain(std::env::var("CDP_URL"))
            .collect(),
        arguments: arguments.to_vec(),
        variables: VARIABLES.into_iter().filter_map(variable).collect(),
        profile,
        downloads: preferences["download"]["default_directory"].as_str().map(String::from),
        preferences: harmless_preferences(&preferences),
    })
}

/// Returns a profile's preferences, and turns password saving off in them.
fn take_preferences(profile: &Path) -> Result<Value> {
    fs::create_dir_all(profile)?;
    let path = profile.join("Preferences");
    let stored = serde_json::from_slice(&fs::read(&path).unwrap_or_default());
    let preferences = without_password_saving(stored.unwrap_or_default());
    let file = tempfile::NamedTempFile::new_in(profile)?;
    fs::write(&file, preferences.to_string())?;
    file.persist(path)?;
    Ok(preferences)
}

/// A pipe has no `User-Agent`, and the proxy needs to know which errors the library passes on.
fn library_of(arguments: &[String]) -> &'static str {
    let has = |name| flag_value(arguments, name).is_some();
    match () {
        () if has("disable-field-trial-config") => "Playwright",
        () if has("export-tagged-pdf") => "Puppeteer",
        () => "pipe",
    }
}

/// Passes messages between the standard streams, on which each ends in a NUL, and the proxy.
async fn relay_pipe(url: &str, library: &'static str) -> Result<()> {
    let mut request = url.into_client_request()?;
    request.headers_mut().insert(header::USER_AGENT, HeaderValue::from_static(library));
    let config = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
    let connected = connect_async_with_config(request, Some(config), true).await;
    let (mut commands, mut answers) = connected.context(GONE)?.0.split();
    let inbound = async {
        let mut messages = BufReader::with_capacity(64 << 10, tokio::io::stdin()).split(0);
        while let Ok(Some(bytes)) = messages.next_segment().await {
            let _ =
                commands.send(Message::text(String::from_utf8_lossy(&bytes).into_owned())).await;
        }
    };
    let outbound = async {
        let mut pipe = tokio::io::stdout();
        while let Some(Ok(message)) = answers.next().await {
            if let Message::Text(text) = message {
                pipe.write_all(&[text.as_bytes(), b"\0"].concat()).await.ok()?;
                pipe.flush().await.ok()?;
            }
        }
        Some(())
    };
    tokio::select! {
        () = inbound => {}
        _ = outbound => {}
    }
    Ok(())
}
