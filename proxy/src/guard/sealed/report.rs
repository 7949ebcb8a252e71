//! Reports why a sealed fill has failed, to the agent and to the person who can fix it.

use std::sync::Arc;
use std::time::Instant;

use fillgate_rules::fill::is_near_miss;
use fillgate_rules::fill::seal::{Advice, Event, Obstacle, SEALED, Seal};
use fillgate_rules::{ClientId, Code, Field, Item, Kind, LoaderId, Origin, Refusal, TabId};
use fillgate_vault::Exception;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::notices::Notice;
use super::questions::{self, Ask, Outcome};
use super::{SealedFill, StandIn};
use crate::guard::Interceptor;
use crate::services::approval::Question;
use crate::services::audit::Subject;

/// The client that a fill is for.
#[derive(Clone, Copy)]
pub struct Requester<'a> {
    pub client: &'a ClientId,
    /// A person can be asked on its behalf now.
    pub is_attended: bool,
    /// Its library may silently retry this many refusals of the fill.
    pub silent_retries: u32,
}

/// Reports a refusal to the logs, the tab's console and `Vault.lastRefusal`.
pub fn log(interceptor: &Interceptor, stand_in: &StandIn, refusal: &Refusal) {
    let SealedFill { client, tab, subject, .. } = &stand_in.fill;
    interceptor.report(client, Some(tab), refusal, subject);
}

/// Logs a refusal, and makes the agent's next action in the tab fail with it.
pub fn notify_agent(interceptor: &Interceptor, stand_in: &StandIn, refusal: &Refusal) {
    notify_agent_with(interceptor, stand_in, refusal, None);
}

/// Reports that sealing can't work here. `outcome` is a clause on what became of the request, or is
/// empty if the request was sent unchanged.
pub fn unsealable(
    interceptor: &Arc<Interceptor>,
    stand_in: &StandIn,
    obstacle: &Obstacle,
    outcome: &str,
) {
    let SealedFill { item, client, subject, .. } = &stand_in.fill;
    let field = stand_in.field();
    let mut refusal = explain(item, field, obstacle, outcome);
    // Any script can post a stand-in to another origin, which is no reason to offer a direct fill.
    let is_unsolicited =
        matches!(obstacle, Obstacle::OtherOrigin(_)) && !stand_in.life.lock().was_submitted();
    if is_unsolicited {
        // A sign-up's button has no usual words, so its API on the same site still gets the advice.
        let is_near = matches!(obstacle, Obstacle::OtherOrigin(to) if is_near_miss(item, to));
        if !(is_near && stand_in.is_new_password()) {
            refusal = SEALED.refusal("the stand-in in a request to another origin");
        }
        return notify_agent(interceptor, stand_in, &refusal);
    }
    if stand_in.is_new_password() && outcome.is_empty() {
        refusal.detail += ". The site may have made the stand-in the account's password, so tell the \
                           person, who can see it with `fillgate vault reveal ITEM --stand-ins`";
    }
    if stand_in.may_ask(interceptor) {
        let withdrawn =
            if stand_in.sent.is_cancelled() { Default::default() } else { stand_in.sent.clone() };
        let asked = ask_for_direct(interceptor, item, field, obstacle, client, subject, withdrawn);
        refusal.detail += state_of(&asked);
    }
    notify_agent_with(interceptor, stand_in, &refusal, Some(Exception::Direct(field.base())));
}

/// Reports a request that was stopped because `member`, which is `PATH MEMBER`, is a comment or a
/// search.
pub fn open_member(interceptor: &Interceptor, stand_in: &StandIn, member: &str) {
    let (path, name) = member.split_once(' ').unwrap_or_default();
    let refusal = Code::WrongField.because(format!(
        "the request was stopped: it would send the {} of {:?} to {path} as {name:?}, and a \
         comment or a search never gets that",
        stand_in.field(),
        stand_in.fill.item.name
    ));
    stand_in.observe(Event::Stopped);
    notify_agent(interceptor, stand_in, &refusal);
}

/// Returns whether a person approves `member`, which is `PATH MEMBER`. Any other outcome is
/// reported.
pub async fn confirm(
    interceptor: &Arc<Interceptor>,
    stand_in: &StandIn,
    origin: Option<Origin>,
    member: &str,
) -> bool {
    let SealedFill { item, client, .. } = &stand_in.fill;
    let (path, name) = member.split_once(' ').unwrap_or_default();
    let field = stand_in.field().base();
    let entry = Seal::member_entry(field, member);
    let exception = Exception::Member(entry.clone());
    let ask = Ask {
        handle: item.handle.clone(),
        exception: exception.clone(),
        question: Question::Member {
            item: item.name.clone(),
            field,
            path: path.into(),
            member: name.into(),
        },
        page: origin,
        client: client.clone(),
        withdrawn: stand_in.tab_closed.clone(),
    };
    stand_in.observe(Event::Held);
    let outcome = match stand_in.may_ask(interceptor) {
        true => questions::ask(interceptor, ask).await,
        false if interceptor.vaults.is_read_only() => {
            Err(Code::PromptUnavailable.because("the vault is read-only here, so nobody is asked"))
        }
        false => Err(questions::nobody_to_ask()),
    };
    let Err(why) = outcome else { return true };
    let (doubt, place) = match field.is_custom() {
        true => ("is not plainly its place", "where it belongs"),
        false => ("is no password's name", "the sign-in"),
    };
    let refusal = why.code.because(format!(
        "the request was stopped: it would send the {field} to {path} as {name:?}, which {doubt}, \
         and {}. If that is {place}, a person can run `{}`",
        why.detail,
        item.edit_command("--add-member", &entry)
    ));
    stand_in.observe(Event::Stopped);
    notify_agent_with(interceptor, stand_in, &refusal, Some(exception));
    false
}

/// Checks a fill of `field` against the item's last sealed fill in the tab. It may refuse the fill,
/// or return a wait for the person's answer. `place` is the document's loader and the box.
pub fn before_fill(
    interceptor: &Arc<Interceptor>,
    requester: Requester<'_>,
    tab: &TabId,
    item: &Item,
    subject: &Subject,
    field: Field,
    place: (&LoaderId, i64),
) -> Result<Option<BoxFuture<'static, Result<(), Refusal>>>, Refusal> {
    let direct = Exception::Direct(field.base());
    let is_sealed =
        |field| item.is_sealed(field, interceptor.services.process.config.sealed_by_default());
    let open = |exception: &Exception| {
        interceptor.seals.questions.find(&item.handle, exception).filter(|it| it.peek().is_none())
    };
    if let Some(notice) = interceptor.seals.notices.withdraw(tab, &item.handle)
        && let Some(remedy) = &notice.remedy
    {
        let is_resolved = match remedy {
            Exception::Direct(field) => !is_sealed(*field),
            Exception::Box(_) => true,
            Exception::Member(it) => {
                let extra = it.split(' ').next().and_then(Field::from_name);
                let own = if item.kind == Kind::Secret { Field::Value } else { Field::Password };
                !is_sealed(extra.unwrap_or(own)) || item.sealed_members.contains(it)
            }
        };
        if !is_resolved && open(remedy).is_none() {
            let refusal = notice.refusal.clone();
            if notice.dropped < requester.silent_retries {
                interceptor.seals.notices.post(Notice { dropped: notice.dropped + 1, ..notice });
            }
            return Err(refusal);
        }
    }
    if !is_sealed(field) {
        return Ok(None);
    }
    if let Some(outcome) = open(&direct) {
        return Ok(Some(awaiting(item, field, outcome)));
    }
    let mut attempts = interceptor.seals.attempts.lock();
    let index = attempts
        .iter()
        .position(|it| it.tab == *tab && it.handle == item.handle && it.field == field);
    let Some(last) = index.and_then(|index| attempts.remove(index)) else { return Ok(None) };
    let is_same_box = (&last.place.0, last.place.1) == place;
    match last.life.lock().advice(is_same_box, Instant::now()) {
        None => Ok(None),
        // A site turns down a sign-up or a change for many reasons of its own.
        Some(Advice::Note(Obstacle::Rejected)) if field == Field::NewPassword => Ok(None),
        Some(Advice::Note(obstacle)) => {
            let refusal = explain(item, field, &obstacle, "this fill is sealed too");
            interceptor.report(requester.client, Some(tab), &refusal, subject);
            Ok(None)
        }
        Some(Advice::Stop(obstacle)) if requester.is_attended => {
            let never = CancellationToken::new();
            let asked = ask_for_direct(
                interceptor,
                item,
                field,
                &obstacle,
                requester.client,
                subject,
                never,
            );
            Ok(Some(awaiting(item, field, asked)))
        }
        Some(Advice::Stop(obstacle)) => Err(explain(item, field, &obstacle, "nothing was filled")),
    }
}

/// Returns the refusal for a box whose pattern accepts no stand-in, and asks the person
/// for a direct fill.
pub fn pattern_refusal(
    interceptor: &Arc<Interceptor>,
    requester: Requester<'_>,
    item: &Item,
    field: Field,
    subject: &Subject,
) -> Refusal {
    let obstacle = Obstacle::Pattern;
    let mut refusal = explain(item, field, &obstacle, "nothing was filled");
    if requester.is_attended {
        let never = CancellationToken::new();
        let asked =
            ask_for_direct(interceptor, item, field, &obstacle, requester.client, subject, never);
        refusal.detail += state_of(&asked);
    }
    refusal
}

fn state_of(question: &Outcome) -> &'static str {
    match question.peek() {
        None => ". The person is being asked; fill the field again, which waits for their answer",
        Some(_) => {
            ". The person has declined that, but could sign in themselves after Vault.handOver"
        }
    }
}

fn notify_agent_with(
    interceptor: &Interceptor,
    stand_in: &StandIn,
    refusal: &Refusal,
    remedy: Option<Exception>,
) {
    log(interceptor, stand_in, refusal);
    let SealedFill { tab, item, .. } = &stand_in.fill;
    let (tab, handle, refusal) = (tab.clone(), item.handle.clone(), refusal.clone());
    interceptor.seals.notices.post(Notice { tab, handle, refusal, remedy, dropped: 0 });
}

fn explain(item: &Item, field: Field, obstacle: &Obstacle, outcome: &str) -> Refusal {
    let outcome = if outcome.is_empty() { String::new() } else { format!("; {outcome}") };
    let remedy = match obstacle {
        Obstacle::OtherOrigin(origin) if is_near_miss(item, origin) => format!(
            "It is the same site, so if that is right a person can run `{}`",
            item.edit_command("--add-origin", &origin.to_string())
        ),
        _ => direct_remedy(item, field),
    };
    Code::StandInNotFound.because(format!(
        "the {field} of {:?} is sealed, so the page has only a stand-in, and {obstacle}{outcome}. \
         {remedy}",
        item.name
    ))
}

fn direct_remedy(item: &Item, field: Field) -> String {
    format!(
        "A person can allow a direct fill, which scripts can read, with `{}`",
        item.edit_command("--direct", field.base().name())
    )
}

fn ask_for_direct(
    interceptor: &Arc<Interceptor>,
    item: &Item,
    field: Field,
    obstacle: &Obstacle,
    client: &ClientId,
    subject: &Subject,
    withdrawn: CancellationToken,
) -> Outcome {
    let field = field.base();
    let question =
        Question::Direct { item: item.name.clone(), field, reason: obstacle.to_string() };
    let ask = Ask {
        handle: item.handle.clone(),
        exception: Exception::Direct(field),
        question,
        page: subject.origin.clone(),
        client: client.clone(),
        withdrawn,
    };
    questions::ask(interceptor, ask)
}

fn awaiting(
    item: &Item,
    field: Field,
    outcome: Outcome,
) -> BoxFuture<'static, Result<(), Refusal>> {
    let (name, remedy) = (item.name.clone(), direct_remedy(item, field));
    let explain = move |why: Refusal| {
        why.code.because(format!(
            "the {field} of {name:?} seems not to work sealed on this site, and {}. {remedy}",
            why.detail
        ))
    };
    outcome.map(|outcome| outcome.map_err(explain)).boxed()
}

impl StandIn {
    fn may_ask(&self, interceptor: &Interceptor) -> bool {
        self.fill.may_ask && interceptor.services.process.approvals.is_attended()
    }
}
