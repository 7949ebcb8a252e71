//! Stand-ins that are in a page, and the one request that gets each one's password.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fillgate_rules::cdp::Command;
use fillgate_rules::seal::{Miss, Outgoing, Seal};
use fillgate_rules::{Code, Refusal, guard};
use fillgate_vault::Releases;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;

use super::{Paused, set_patterns};
use crate::audit::Subject;
use crate::gate::Gate;
use crate::page::{Document, frame_record, trouble};

const STAND_IN_LASTS: Duration = Duration::from_secs(300);
/// How long after a click the sign-in may follow the page's other requests.
const SIGN_IN_FOLLOWS: Duration = Duration::from_secs(1);
/// A request that the page cancels is never answered.
const ANSWER_WAIT: Duration = Duration::from_secs(300);
/// How long a page that stays may try again with a used stand-in, and be told why that fails.
const RETRY_FOLLOWS: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Seals(Mutex<Vec<Arc<Live>>>);

pub struct Pending {
    pub seal: Seal,
    /// Arms the password itself.
    pub release: Releases,
    pub client: String,
    pub subject: Subject,
    pub tab: String,
    pub context: String,
    pub document: Arc<Document>,
    /// The command that would make the item's fills direct.
    pub way_out: String,
}

struct Live {
    pending: Pending,
    stage: Mutex<Stage>,
}

#[derive(Clone, PartialEq, Eq)]
enum Stage {
    /// Once the client has clicked or pressed Enter, a request without the stand-in is suspect.
    Waiting {
        is_submitted: bool,
        suspect_since: Option<Instant>,
    },
    /// The password is in this request, or in the one that it is redirected to.
    Sent(String),
    /// It is worth no password any more, but may still be in the page.
    Spent(Instant),
    Over,
}

impl Seals {
    pub fn are_in_use(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// Whether a password may yet go out, or is on its way.
    pub fn hold_password(&self) -> bool {
        let holds = |stage: &Stage| matches!(stage, Stage::Waiting { .. } | Stage::Sent(_));
        self.0.lock().iter().any(|live| holds(&live.stage.lock()))
    }

    /// Has the requests watched, before the stand-in is written.
    pub async fn open(gate: &Arc<Gate>, pending: Pending) -> Result<(), Refusal> {
        if let Some(origin) = &pending.document.origin {
            gate.trust.check_route(&gate.link, &pending.context, origin, true)?;
        }
        if gate.link.is_intercepted_by_client() {
            return Err(
                guard::SEALED.refusal("a sealed fill while a client intercepts the whole browser")
            );
        }
        let stage = Mutex::new(Stage::Waiting { is_submitted: false, suspect_since: None });
        let live = Arc::new(Live { pending, stage });
        gate.seals.0.lock().push(live.clone());
        tokio::spawn(live.expire(gate.clone()));
        set_patterns(gate).await.map_err(trouble)
    }

    /// Takes each mouse or key event.
    pub fn note_input(&self, tab: &str, command: &Command) {
        let may_submit = || {
            let params = command.params();
            params.text("type").is_some_and(|kind| kind == "mousePressed")
                || params.text("key").is_some_and(|key| key == "Enter")
                || params.text("text").is_some_and(|text| text == "\r")
        };
        if !self.are_in_use() || !may_submit() {
            return;
        }
        for live in self.0.lock().iter().filter(|live| live.pending.tab == tab) {
            if let Stage::Waiting { is_submitted, .. } = &mut *live.stage.lock() {
                *is_submitted = true;
            }
        }
    }
}

pub async fn handle(gate: Arc<Gate>, paused: Paused) {
    let seals = gate.seals.0.lock().clone();
    let is_carrier = |live: &&Arc<Live>| match &*live.stage.lock() {
        Stage::Sent(id) => *id == paused.id || Some(id) == paused.previous.as_ref(),
        _ => false,
    };
    if let Some(live) = seals.iter().find(is_carrier) {
        return live.follow(&gate, &paused);
    }
    if paused.status.is_some() {
        // Only a request with a password is paused at its answer, and this one is past watching.
        return paused.fail(&gate.link);
    }
    let body = paused.body.as_deref().unwrap_or_default();
    let outgoing = Outgoing { url: &paused.url, content_type: &paused.content_type, body };
    let mut misses = Vec::new();
    for live in seals.iter().rev() {
        match live.pending.seal.swap(&outgoing) {
            Ok(body) if live.is_own(&gate, &paused).await => match live.send(&gate, &paused, &body)
            {
                Ok(()) => return seals.iter().for_each(|other| other.give_way_to(live)),
                Err(refusal) => live.report(&gate, &refusal),
            },
            Ok(_) => live.report(
                &gate,
                &guard::SEALED.refusal("the stand-in in a request from another page"),
            ),
            Err(miss) => misses.push((live, miss)),
        }
    }
    // An earlier stand-in of the same field has been typed over.
    if let Some((live, miss)) =
        misses.into_iter().find(|(live, miss)| live.is_concerned(&paused, *miss))
    {
        live.explain(&gate, &paused, miss);
    }
    paused.proceed(&gate.link);
}

impl Live {
    /// A script can read the stand-in, and take it to a context whose traffic the client sees.
    async fn is_own(&self, gate: &Gate, paused: &Paused) -> bool {
        if self.is_from_page(paused) {
            return true;
        }
        let params = json!({ "targetId": paused.frame });
        let found = gate.link.call(gate.link.own_session(), "Target.getTargetInfo", params).await;
        if let Ok(found) = found {
            return found["targetInfo"]["browserContextId"] == self.pending.context;
        }
        // A frame in the process of the field's own is no target.
        let Ok(session) = gate.link.own_session_on(&self.pending.document.target).await else {
            return false;
        };
        frame_record(&gate.link, &session, &paused.frame).await.is_ok_and(|frame| !frame.is_null())
    }

    /// Ends the wait of a stand-in that was typed over by the one that has gone out.
    fn give_way_to(&self, sent: &Self) {
        let is_same_field = self.pending.document.frame == sent.pending.document.frame
            && self.pending.subject == sent.pending.subject;
        let mut stage = self.stage.lock();
        if is_same_field && matches!(*stage, Stage::Waiting { .. }) {
            *stage = Stage::Over;
        }
    }

    fn is_from_page(&self, paused: &Paused) -> bool {
        paused.frame == self.pending.document.frame || paused.frame == self.pending.tab
    }

    fn is_concerned(&self, paused: &Paused, miss: Miss) -> bool {
        let is_waiting = matches!(*self.stage.lock(), Stage::Waiting { .. });
        is_waiting
            && (self.is_from_page(paused) || matches!(miss, Miss::Destination | Miss::Member))
    }

    fn send(&self, gate: &Gate, paused: &Paused, body: &[u8]) -> Result<(), Refusal> {
        let mut stage = self.stage.lock();
        if !matches!(*stage, Stage::Waiting { .. }) {
            let mut refusal = guard::SEALED.refusal("a second request with the same stand-in");
            refusal.detail += ". The password goes out once; fill the field again to try again";
            return Err(refusal);
        }
        if let Some(origin) = fillgate_rules::Origin::of_url(&paused.url) {
            let is_verified = self.pending.document.origin.as_ref() == Some(&origin);
            gate.trust.check_route(&gate.link, &self.pending.context, &origin, is_verified)?;
        }
        gate.secrets.arm(self.pending.release.clone())?;
        *stage = Stage::Sent(paused.id.clone());
        paused.proceed_watched(&gate.link, Some(body));
        Ok(())
    }

    /// A redirect can keep the body, and the password with it.
    fn follow(&self, gate: &Gate, paused: &Paused) {
        let (is_last, is_stray) = match paused.status {
            Some(_) => (!paused.forwards_body(), false),
            None => {
                (!paused.has_body, paused.has_body && !self.pending.seal.may_go_to(&paused.url))
            }
        };
        *self.stage.lock() = match (is_last || is_stray, paused.is_document) {
            (false, _) => Stage::Sent(paused.id.clone()),
            (true, false) => Stage::Spent(Instant::now()),
            (true, true) => Stage::Over,
        };
        if is_stray {
            self.report(gate, &guard::SEALED.refusal("a redirect of the sign-in to another place"));
            paused.fail(&gate.link);
        } else if is_last || paused.status.is_some() {
            paused.proceed(&gate.link);
        } else {
            paused.proceed_watched(&gate.link, None);
        }
    }

    fn explain(&self, gate: &Gate, paused: &Paused, miss: Miss) {
        let may_be_sign_in = paused.has_body && self.pending.seal.may_go_to(&paused.url);
        let what = match miss {
            Miss::Destination => "the stand-in in a request to another origin or path",
            Miss::Member => "the stand-in outside the password's own member",
            Miss::Transformed => return self.report_not_found(gate),
            Miss::Unrelated if may_be_sign_in && paused.is_document => {
                return self.report_not_found(gate);
            }
            Miss::Unrelated => {
                if let Stage::Waiting { is_submitted: true, suspect_since } =
                    &mut *self.stage.lock()
                {
                    *suspect_since = suspect_since.or(may_be_sign_in.then(Instant::now));
                }
                return;
            }
        };
        let mut refusal = guard::SEALED.refusal(what);
        refusal.detail +=
            &format!(". If that was the sign-in, a person can run `{}`", self.pending.way_out);
        self.report(gate, &refusal);
    }

    fn report_not_found(&self, gate: &Gate) {
        self.report(gate, &Code::StandInNotFound.because(format!(
            "the form was sent without the stand-in, so the password stayed back. The site may hash \
             or encrypt it in the page; a person can allow a direct fill with `{}`",
            self.pending.way_out
        )));
    }

    fn report(&self, gate: &Gate, refusal: &Refusal) {
        let Pending { client, tab, subject, .. } = &self.pending;
        gate.refusals.report_for(gate, client, Some(tab), refusal, subject);
    }

    async fn expire(self: Arc<Self>, gate: Arc<Gate>) {
        let opened = Instant::now();
        while gate.link.knows(&self.pending.tab) || matches!(*self.stage.lock(), Stage::Sent(_)) {
            let stage = self.stage.lock().clone();
            match stage {
                Stage::Over => break,
                Stage::Spent(since) if since.elapsed() > RETRY_FOLLOWS => break,
                Stage::Waiting { .. } if opened.elapsed() > STAND_IN_LASTS => break,
                Stage::Sent(_) if opened.elapsed() > STAND_IN_LASTS + ANSWER_WAIT => break,
                Stage::Waiting { suspect_since: Some(since), .. }
                    if since.elapsed() > SIGN_IN_FOLLOWS =>
                {
                    *self.stage.lock() =
                        Stage::Waiting { is_submitted: false, suspect_since: None };
                    self.report_not_found(&gate);
                }
                _ => {}
            }
            tokio::select! {
                () = sleep(TICK) => {}
                () = gate.link.closed() => return,
            }
        }
        *self.stage.lock() = Stage::Over;
        gate.seals.0.lock().retain(|live| !Arc::ptr_eq(live, &self));
        let _ = set_patterns(&gate).await;
    }
}
