//! The offer to save the passwords that the person typed. They never go to the console.

use std::future::pending;

use fillgate_rules::Origin;
use futures_util::future::join_all;

use super::typed::{Kind, Text};
use super::{HandOver, Host};
use crate::fill::{Filler, TypedLogin};
use crate::services::approval::Answer;

const MAX_USERNAME_CHARS: usize = 256;

pub async fn offer(hand_over: &HandOver) {
    let logins = logins_in(std::mem::take(&mut hand_over.typed.lock().done));
    if logins.is_empty() {
        return;
    }
    let host @ Host { browser, services, vaults } = &hand_over.host;
    let filler = Filler::new(services.clone(), vaults.clone(), Default::default());
    let caller = &filler.caller(browser.clone(), None, false);
    vaults.local.catch_up().await;
    let offers = logins.iter().map(async |login| {
        let question = login.question(caller)?;
        let lasts = services.process.config.hand_over_timeout();
        let mut prompt =
            host.prompt(question.clone(), Some(login.page.clone()), &hand_over.client, lasts);
        prompt.frames.extend(login.frame.clone());
        let question = &question;
        let save = move |answer| async move {
            match answer {
                Answer::Yes => login.save(caller, question).await,
                _ => Ok(()),
            }
        };
        services.process.approvals.open(prompt).ok()?.until_taken(pending(), save).await.ok()
    });
    join_all(offers.collect::<Vec<_>>()).await;
}

/// Returns the last password that was typed on each origin, since earlier ones were wrong or old.
fn logins_in(texts: Vec<Text>) -> Vec<TypedLogin> {
    let mut logins = Vec::<TypedLogin>::new();
    let mut names = Vec::<(Origin, String)>::new();
    let is_name = |it: &String| it.chars().count() <= MAX_USERNAME_CHARS && !it.contains('\n');
    for Text { page, frame, edit, .. } in texts {
        let Some((page, frame)) = page.zip(frame) else { continue };
        match edit.kind {
            // A sign-in of two steps has the username on the page before.
            Kind::Text if edit.is_name => names.push((frame, edit.text.expose().to_owned())),
            Kind::Password => {
                let earlier = names.iter().rfind(|it| it.0 == frame).map(|it| it.1.clone());
                let username = edit.username.or(earlier).filter(is_name).map(|it| it.trim().into());
                let frame = Some(frame).filter(|frame| *frame != page);
                logins.retain(|known| (&known.page, &known.frame) != (&page, &frame));
                logins.push(TypedLogin { page, frame, username, password: edit.text });
            }
            Kind::Text | Kind::Code => {}
        }
    }
    logins
}
