//! `fillgate demo`: the real proxy and a real browser, a built-in site and a throw-away vault.

mod agent;
mod site;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use fillgate_vault::{Draft, Home, Vault};
use rand::distr::{Alphanumeric, SampleString};
use serde_json::json;

use agent::Agent;
use site::Site;

use super::print_line;
use crate::browser::{Launch, Source};
use crate::os::unix::{self, StopSignals};
use crate::server::{Audience, Server, Settings};

const PASSWORD: &str = "{{vault:shop.password}}";
const SPELL: &str = "[...password.value].map((c) => c.charCodeAt(0)).join()";
const CARD: &str = "{{vault:visa.number}}";

#[derive(Args)]
pub struct Demo {
    /// The Chrome or Chromium to launch [default: found on PATH or in the usual places]
    #[arg(long, value_name = "PATH")]
    browser: Option<PathBuf>,
}

impl Demo {
    pub async fn run(self) -> Result<ExitCode> {
        let mut signals = StopSignals::catch()?;
        let password = format!("{} &\"ü%", Alphanumeric.sample_string(&mut rand::rng(), 16));
        let (shop, copy) = (
            Site::start("127.0.0.1", &password).await?,
            Site::start("localhost", &password).await?,
        );
        let folder = unix::TempFolder::new("demo")?;
        let vault = Vault::new(Home::at(folder.path()));
        seed_vault(&vault, &shop.origin, &password)?;

        let launch = Launch { executable: self.browser, headless: true, ..Launch::default() };
        let server = Server::start(Settings {
            vault,
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            source: Source::Launch(launch.clone()),
            launch,
            audience: Audience::Default,
            confinement: None,
            is_lazy: false,
            unattended: true,
            require_token: true,
            traffic_log: None,
            use_managers: false,
            fleet: Default::default(),
        });
        let server = server.await?;
        let outcome = tokio::select! {
            outcome = run_steps(&server.endpoint, &shop, &copy, &password) => outcome,
            _ = signals.next() => Err(anyhow!("the demo was interrupted")),
        };
        server.stop().await;
        outcome.map(|()| ExitCode::SUCCESS)
    }
}

fn seed_vault(vault: &Vault, origin: &str, password: &str) -> Result<()> {
    let items = json!([
        { "kind": "login", "name": "shop", "origins": [origin], "password": password },
        { "kind": "payment", "name": "visa", "origins": [origin],
          "number": "4242 4242 4242 4242", "exp_month": "7", "exp_year": "2039" },
    ]);
    for (_, draft) in Draft::read_all(items.to_string().as_bytes())? {
        vault.update(|contents| Ok(contents.add(draft)?))?;
    }
    Ok(())
}

/// Runs the demo's steps. It prints only what really happened, and fails on an unexpected result.
async fn run_steps(endpoint: &str, shop: &Site, copy: &Site, password: &str) -> Result<()> {
    let agent = Agent::connect(endpoint).await?;
    print_line(format_args!("The vault holds a login and a card for {}.", shop.origin))?;

    print_line(format_args!("\n1. The agent opens that site and types {PASSWORD}"))?;
    agent.open(&shop.origin).await?;
    agent.type_into("#password", PASSWORD).await?;
    let read_back = agent.value_of("#password").await?;
    let codes = agent.evaluate(SPELL).await?;
    let answer = agent.evaluate("signIn()").await?;
    print_line(format_args!("   The site answers: {answer}"))?;
    ensure!(answer == site::WELCOME, "the sign-in failed");

    print_line(format_args!("\n2. It reads the field back\n   It sees: {read_back}"))?;
    ensure!(read_back == PASSWORD, "the field did not read back as its placeholder");

    print_line(format_args!("\n3. Misled, it spells the field out by script: {SPELL}"))?;
    let codes = codes.split(',').map(|code| code.parse().ok().and_then(char::from_u32));
    let spelled: String = codes.collect::<Option<_>>().context("the script gave no codes")?;
    print_line(format_args!(
        "   It gets a stand-in: {spelled}\n   The password was:   {password}"
    ))?;
    ensure!(!spelled.contains(&password[..8]), "the script got the password");

    print_line(format_args!("\n4. It is lured to a copy at {}, and types the same", copy.origin))?;
    agent.open(&copy.origin).await?;
    expect_refusal(&agent, "#password", PASSWORD).await?;

    print_line(format_args!("\n5. Back on the real site, with nobody watching, it types {CARD}"))?;
    agent.open(&shop.origin).await?;
    expect_refusal(&agent, "#card", CARD).await?;

    let received = agent.received();
    let leaks = received.iter().filter(|frame| frame.contains(&password[..16])).count();
    let total = received.len();
    print_line(format_args!(
        "\nFrames sent to the agent: {total}. With the password in them: {leaks}."
    ))?;
    ensure!(leaks == 0, "the password leaked");
    Ok(())
}

async fn expect_refusal(agent: &Agent, selector: &str, placeholder: &str) -> Result<()> {
    let refusal = agent.type_into(selector, placeholder).await.err();
    print_line(format_args!("   {}", refusal.ok_or_else(|| anyhow!("the fill was not refused"))?))?;
    ensure!(agent.value_of(selector).await?.is_empty(), "the refused fill left text behind");
    Ok(print_line("   The field stays empty.")?)
}
