//! `fillgate approve`, which answers the prompts of each proxy that runs on this state folder.

use std::collections::{HashMap, VecDeque};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use fillgate_vault::Home;
use tokio::sync::{mpsc, oneshot, watch};

use super::approver;
use crate::os::unix::{StopSignals, Tty};
use crate::server::control::{Channel, Hello, Proxies, Update};
use crate::services::approval::{Prompt, Rejection, Reply};

const PROXY_POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Approve {
    /// Keep running while no proxy does, and answer for each one that starts
    #[arg(long)]
    wait: bool,
}

/// A proxy's name, and its open prompts or `None` when it has gone.
type PromptUpdate = (String, Option<Vec<Prompt>>);

/// A reply, and where its outcome goes.
type Sent = (Reply, oneshot::Sender<Result<(), Rejection>>);

struct Attended {
    prompts: Vec<Prompt>,
    replies: mpsc::UnboundedSender<Sent>,
}

impl Approve {
    pub async fn run(self, home: Home) -> Result<ExitCode> {
        let tty = Tty::open().context("there is no terminal to ask on")?;
        let mut signals = StopSignals::catch()?;
        let (all_prompts, shown) = watch::channel(Vec::new());
        let (answer, replies) = mpsc::unbounded_channel();
        let send = |reply| {
            let (sender, outcome) = oneshot::channel();
            let _ = answer.send((reply, sender));
            async { outcome.await.unwrap_or_else(|_| Err(Rejection::gone())) }
        };
        tokio::select! {
            outcome = self.attend(&home, &tty, all_prompts, replies) => outcome?,
            _ = approver::prompt_loop(&tty, shown, send) => {}
            _ = signals.next() => {}
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn attend(
        &self,
        home: &Home,
        tty: &Tty,
        all_prompts: watch::Sender<Vec<Prompt>>,
        mut replies: mpsc::UnboundedReceiver<Sent>,
    ) -> Result<()> {
        let proxies = Proxies::of(home).context("can't look for a running proxy")?;
        let mut attended = HashMap::<String, Attended>::new();
        let (update_sender, mut updates) = mpsc::unbounded_channel();
        let mut tick = tokio::time::interval(PROXY_POLL_INTERVAL);
        if self.wait {
            tty.say("Waiting for a proxy. Ctrl-C leaves.\n")?;
        }
        loop {
            tokio::select! {
                _ = tick.tick() => {
                    for name in proxies.names()? {
                        if !attended.contains_key(&name)
                            && let Ok(channel) = proxies.call(&name, Hello::Approve).await
                        {
                            let (replies, queue) = mpsc::unbounded_channel();
                            tokio::spawn(relay(name.clone(), channel, queue, update_sender.clone()));
                            attended.insert(name, Attended { prompts: Vec::new(), replies });
                            tty.say("This terminal now answers for the proxy. Ctrl-C leaves.\n")?;
                        }
                    }
                    if attended.is_empty() && !self.wait {
                        bail!("no proxy is running; start one, or add --wait");
                    }
                }
                Some((name, prompts)) = updates.recv() => {
                    match (attended.get_mut(&name), prompts) {
                        (Some(proxy), Some(prompts)) => proxy.prompts = prompts,
                        _ => {
                            attended.remove(&name);
                            tty.say("\nThe proxy has stopped.\n")?;
                        }
                    }
                    if attended.is_empty() && !self.wait {
                        return Ok(());
                    }
                    let mut all: Vec<_> = attended.values().flat_map(|p| p.prompts.clone()).collect();
                    all.sort_by_key(|prompt| prompt.expires);
                    all_prompts.send_replace(all);
                }
                Some(sent) = replies.recv() => {
                    let asked = |proxy: &&Attended| proxy.prompts.iter().any(|p| p.id == sent.0.id);
                    if let Some(proxy) = attended.values().find(asked) {
                        let _ = proxy.replies.send(sent);
                    }
                }
            }
        }
    }
}

async fn relay(
    name: String,
    mut channel: Channel,
    mut replies: mpsc::UnboundedReceiver<Sent>,
    update_sender: mpsc::UnboundedSender<PromptUpdate>,
) {
    let mut waiting = VecDeque::<oneshot::Sender<_>>::new();
    loop {
        tokio::select! {
            update = channel.receive() => match update {
                Ok(Update::Outcome(outcome)) => _ = waiting.pop_front().map(|it| it.send(outcome)),
                Ok(Update::Prompts(prompts)) => _ = update_sender.send((name.clone(), Some(prompts))),
                Err(_) => return drop(update_sender.send((name, None))),
            },
            Some((reply, outcome)) = replies.recv() => {
                waiting.push_back(outcome);
                // If the proxy has gone, the next `receive` says so.
                let _ = channel.send(&reply).await;
            }
        }
    }
}
