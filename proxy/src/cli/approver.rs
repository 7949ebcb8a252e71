//! The terminal approver, which shows prompts to a person one at a time.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::{Field, Origin};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::os::terminal::plain;
use crate::os::unix::{self, Tty};
use crate::services::approval::{
    Answer, ApprovalQueue, Order, Prompt, Question, Rejection, Reply, SavedLogin,
};
use crate::services::reporter::who;

/// Input is ignored until the person types this word. No answer or part of one looks like it.
const RESUME_WORD: &str = "next";
const FOREGROUND_CHECK: Duration = Duration::from_millis(250);

/// Acts as an approver while this process is in its terminal's foreground, until Ctrl-D is typed.
pub async fn attend(approvals: Arc<ApprovalQueue>, tty: Tty) {
    let until_foreground_is = async |wanted| {
        while unix::is_in_foreground() != wanted {
            sleep(FOREGROUND_CHECK).await;
        }
    };
    loop {
        until_foreground_is(true).await;
        let approver = approvals.attend();
        tokio::select! {
            _ = prompt_loop(&tty, approver.prompts(), |reply| approver.answer(reply)) => return,
            () = until_foreground_is(false) => {}
        }
    }
}

/// Asks each prompt in turn, until the terminal or the source of prompts closes.
pub async fn prompt_loop<Outcome: Future<Output = Result<(), Rejection>>>(
    tty: &Tty,
    mut prompts: watch::Receiver<Vec<Prompt>>,
    mut send: impl FnMut(Reply) -> Outcome,
) -> io::Result<()> {
    // This is true while input may have been meant for something else. No pause can rule that out.
    let mut is_stray = false;
    loop {
        let first =
            |open: &[Prompt]| open.iter().min_by_key(|it| it.question.is_standing()).cloned();
        let open = prompts.wait_for(|open| !open.is_empty()).await;
        let Some(prompt) = open.ok().and_then(|open| first(&open)) else { return Ok(()) };
        // A standing question gives way to any other, and then comes back.
        let is_gone = |open: &Vec<Prompt>| match prompt.question.is_standing() {
            true => first(open).is_none_or(|first| first.id != prompt.id),
            false => open.iter().all(|other| other.id != prompt.id),
        };
        // The last answer is here with its fault, if it did not work.
        let mut last = None;
        loop {
            let answer = tokio::select! {
                biased;
                _ = prompts.wait_for(is_gone) => None,
                answer = ask(tty, &prompt, last.take(), &mut is_stray) => Some(answer?),
            };
            let Some(answer) = answer else {
                is_stray = true;
                tty.hide_input()?;
                let what = match prompts.borrow().iter().any(|open| open.id == prompt.id) {
                    true => "will come back after another",
                    false => "was withdrawn, has expired, or was answered elsewhere",
                };
                tty.say(&format!("\nThat question {what}. What you type for it is ignored.\n"))?;
                break;
            };
            let Err(rejection) = send(Reply { id: prompt.id, answer: answer.clone() }).await else {
                break;
            };
            let (Rejection::Invalid(why) | Rejection::Failed(why) | Rejection::Ended(why)) =
                &rejection;
            tty.say(&format!("That did not work: {}.\n", plain(why)))?;
            if matches!(rejection, Rejection::Ended(_)) {
                break;
            }
            last = Some((answer, rejection));
        }
        let _ = prompts.wait_for(is_gone).await;
    }
}

async fn ask(
    tty: &Tty,
    prompt: &Prompt,
    last: Option<(Answer, Rejection)>,
    is_stray: &mut bool,
) -> io::Result<Answer> {
    tty.until_shown().await;
    *is_stray |= tty.discard_input()?;
    if last.is_none() {
        tty.say(&describe(prompt))?;
    }
    // What was typed on a stopped terminal came before the question could be read.
    if tty.until_shown().await {
        *is_stray |= tty.discard_input()?;
    }
    if *is_stray {
        let how = format!(
            "This is a new question. To answer it, first type \"{RESUME_WORD}\" (hidden): "
        );
        while !tty.ignored_line(&how).await?.expose().trim().eq_ignore_ascii_case(RESUME_WORD) {}
        *is_stray = false;
    }
    if let Some((login @ Answer::Login { .. }, Rejection::Failed(_))) = last {
        return Ok(match is_yes(tty, "Try to save the same login again? [y/n] ").await? {
            true => login,
            false => Answer::No,
        });
    }
    Ok(match &prompt.question {
        Question::Approve { .. }
        | Question::Bind { .. }
        | Question::ChangePassword { .. }
        | Question::Member { .. }
        | Question::Box { .. }
        | Question::Direct { .. } => loop {
            let may_last = prompt.question.takes(&Answer::Session);
            let options = if may_last { "y = once, s = this session, n = no" } else { "y/n" };
            match tty
                .line(&format!("Allow? [{options}] "))
                .await?
                .expose()
                .trim()
                .to_lowercase()
                .as_str()
            {
                "y" | "yes" => break Answer::Yes,
                "s" | "session" if may_last => break Answer::Session,
                "n" | "no" => break Answer::No,
                _ => {}
            }
        },
        Question::Code { .. } => match tty.hidden_line("Code (hidden; empty declines): ").await? {
            text if text.expose().trim().is_empty() => Answer::No,
            text => Answer::Text { text },
        },
        Question::Unlock { .. } => {
            match tty.hidden_line("Master password (hidden; empty declines): ").await? {
                text if text.expose().is_empty() => Answer::No,
                text => Answer::Text { text },
            }
        }
        Question::HandOver { has_window, .. } => ask_to_take(tty, *has_window).await?,
        Question::GiveBack { .. } => {
            let how = "Is it done? [y = give it back, n = give it back undone] ";
            if is_yes(tty, how).await? { Answer::Yes } else { Answer::No }
        }
        Question::KeepLogin { .. } => {
            if is_yes(tty, "Save it? [y/n] ").await? {
                Answer::Yes
            } else {
                Answer::No
            }
        }
        Question::SaveLogin => ask_for_login(tty).await?,
        Question::UseLogin { logins } => loop {
            let how = "Use which? [its number, a = another login, n = no] ";
            let choice = tty.line(how).await?.expose().trim().to_lowercase();
            let chosen = (1..).zip(logins).find(|(number, _)| number.to_string() == choice);
            match (choice.as_str(), chosen) {
                (_, Some((_, login))) => break Answer::Use { handle: login.handle.clone() },
                ("a", _) => break ask_for_login(tty).await?,
                ("n" | "no", _) => break Answer::No,
                _ => {}
            }
        },
    })
}

async fn is_yes(tty: &Tty, question: &str) -> io::Result<bool> {
    loop {
        match tty.line(question).await?.expose().trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(true),
            "n" | "no" => return Ok(false),
            _ => {}
        }
    }
}

async fn ask_to_take(tty: &Tty, has_window: bool) -> io::Result<Answer> {
    let how = match has_window {
        true => "Take it? [y = in the browser's window, f = the same after a fresh load, n = no] ",
        false => {
            "This browser has no window here. Take the tab in `fillgate console`. [n declines] "
        }
    };
    loop {
        match tty.line(how).await?.expose().trim().to_lowercase().as_str() {
            "y" | "yes" if has_window => return Ok(Answer::InWindow { afresh: false }),
            "f" | "fresh" if has_window => return Ok(Answer::InWindow { afresh: true }),
            "n" | "no" => return Ok(Answer::No),
            _ => {}
        }
    }
}

async fn ask_for_login(tty: &Tty) -> io::Result<Answer> {
    let username = tty.line("Username (n declines): ").await?.expose().trim().to_owned();
    if username.eq_ignore_ascii_case("n") {
        return Ok(Answer::No);
    }
    Ok(match tty.hidden_line("Password (hidden; empty declines): ").await? {
        password if password.expose().is_empty() => Answer::No,
        password => Answer::Login { username, password },
    })
}

fn describe(Prompt { question, page, frames, agent, client, .. }: &Prompt) -> String {
    let request = match question {
        Question::Approve { item, is_card: true, .. } => {
            format!("wants to PAY with the card \"{item}\"")
        }
        Question::Approve { item, .. } => format!("wants to fill \"{item}\""),
        Question::Code { item, .. } => format!("needs a one-time code for \"{item}\""),
        Question::ChangePassword { item } => format!("wants to CHANGE the password of \"{item}\""),
        Question::SaveLogin => "needs a login, and none is saved for this page".to_owned(),
        Question::UseLogin { .. } => "needs a login, and a saved one may fit".to_owned(),
        Question::Unlock { source, was_wrong: false } => format!("needs {source} unlocked"),
        Question::Unlock { source, .. } => {
            format!("needs {source} unlocked, and it did not take that password")
        }
        Question::HandOver { .. } => "asks you to take its tab".to_owned(),
        Question::GiveBack { .. } => "waits while you have its tab".to_owned(),
        Question::KeepLogin { .. } => "has its tab back. You typed a password in it".to_owned(),
        Question::Bind { item } => format!("wants to tie \"{item}\" to this site, from now on"),
        Question::Member { item, field, .. } if field.is_custom() => {
            format!("wants to send the {field} of \"{item}\" to a place that is not plainly for it")
        }
        Question::Member { item, .. } => {
            format!(
                "wants to send the password of \"{item}\" under a name that does not say password"
            )
        }
        Question::Box { item, field, .. } => {
            format!(
                "wants to put the {} of \"{item}\" in a box that is not marked for it",
                noun(field)
            )
        }
        Question::Direct { item, field, .. } => {
            format!("wants to fill the {} of \"{item}\" DIRECTLY, from now on", noun(field))
        }
    };
    let mut text = format!("\n{}\n", plain(&format!("{} {request}", who(agent, client))));
    text.extend(page.iter().map(|page| format!("  page:  {}\n", with_site(page))));
    text.extend(frames.iter().map(|frame| format!("  frame: {}\n", with_site(frame))));
    text + &details(question)
}

/// Returns a question's details. A page's text gets its own line, so it can't pass for fillgate's.
fn details(question: &Question) -> String {
    match question {
        Question::Approve { order: Some(order), .. } => order_details(order),
        Question::Code { length: Some(length), .. } => {
            format!("The page takes {length} characters.\n")
        }
        Question::UseLogin { logins } => login_details(logins),
        Question::HandOver { reason, .. } => format!(
            "  it says: {}\n\
             A script that the agent left in the page could record your keys. A fresh load has none.\n",
            plain(reason)
        ),
        Question::GiveBack { is_ready: false } => {
            "The page did NOT answer, and was not loaded afresh. Type nothing secret in it.\n"
                .into()
        }
        Question::KeepLogin { username, replaces } => format!(
            "  user:  {}\n{}\n",
            plain(username.as_deref().unwrap_or("(none)")),
            replaces.as_ref().map_or("The agent could then sign in with it.".into(), |item| {
                plain(&format!("It would replace the password of \"{item}\"."))
            })
        ),
        Question::Member { field, path, member, .. } if field.is_custom() => format!(
            "  path:  {}\n  as:    {}\n\
             Allow it only if the site asks for that there. If it is a comment, a search or a\n\
             profile, the agent could read it there. An approval is saved in the item.\n",
            plain(path),
            plain(member)
        ),
        Question::Member { path, member, .. } => format!(
            "  path:  {}\n  as:    {}\n\
             Allow it only if this is the site's sign-in. If it is a comment, a search or a\n\
             profile, the agent could read the password there. An approval is saved in the item.\n",
            plain(path),
            plain(member)
        ),
        Question::Box { name, label, .. } => format!(
            "  box:   {}\n  label: {}\n\
             Allow it only if the site asks for that there. If the box is a comment or a search,\n\
             the agent could read it. An approval is saved in the item.\n",
            plain(name),
            plain(if label.is_empty() { "(none)" } else { label })
        ),
        Question::Direct { field, reason, .. } => format!(
            "  why:   {}\n\
             The real {} would be in the page, where the agent's scripts could read it.\n\
             An agent can make any page look as if it needed this. An approval is saved in the item.\n",
            plain(reason),
            noun(field)
        ),
        Question::ChangePassword { .. } => {
            "fillgate makes the new password and keeps the old one. Wherever else you have saved the\n\
             old one, it will stop working.\n"
                .to_owned()
        }
        _ => String::new(),
    }
}

fn order_details(Order { total, has_changed, earlier_total }: &Order) -> String {
    let mut text = String::new();
    text.extend(total.iter().map(|it| format!("  total: {}   [the page's claim]\n", plain(it))));
    if *has_changed {
        let was = earlier_total.as_deref().map_or("no plain total".into(), plain);
        text += &format!("The total has CHANGED since you allowed this card. It showed {was}.\n");
    }
    text + "`fillgate console` shows a picture of the page.\n"
}

fn login_details(logins: &[SavedLogin]) -> String {
    let mut text = String::new();
    for (number, login) in (1..).zip(logins) {
        let SavedLogin { name, username, origins, .. } = login;
        let username = username.as_deref().unwrap_or("no username");
        let origins: Vec<_> = origins.iter().map(Origin::to_string).collect();
        let effect = match login.joins_scope {
            true => "this agent gets it from now on".to_owned(),
            false => format!("saved for {}; this page is added to it", origins.join(", ")),
        };
        text += &(plain(&format!("  {number}: \"{name}\" ({username}), {effect}")) + "\n");
    }
    if logins.iter().any(|login| !login.joins_scope && !login.is_same_host) {
        text += "Some sites let strangers publish on their subdomains, so add only an address\n\
                 where you would enter the password yourself.\n";
    }
    text
}

fn noun(field: &Field) -> &str {
    if *field == Field::Otp { "one-time code" } else { field.name() }
}

/// Formats an origin with its registrable domain, since a look-alike can hide behind a long host
/// name.
fn with_site(origin: &Origin) -> String {
    plain(&format!("{origin}   [site: {}]", origin.site()))
}
