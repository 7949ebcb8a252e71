//! One look at the page, and what follows from it.

use std::time::{Duration, Instant, SystemTime};

use fillgate_rules::fill::form::{self, Step};
use fillgate_rules::fill::{Verdict, choose, judge};
use fillgate_rules::{Code, Field, Item, Kind, Placeholder, Refusal, Strength};
use fillgate_vault::{Contents, Released};
use futures_util::future::BoxFuture;

use super::form_view::Scene;
use super::prompts::Inquiry;
use super::{Fill, Order, first_login, write};
use crate::guard::sealed;
use crate::page::{Visit, trouble};
use crate::services::approval::Question;
use crate::services::audit::Subject;

/// Lets a page swap the fields that depend on one that was just filled.
const SETTLE: Duration = Duration::from_millis(100);

pub enum Next {
    Done,
    Ask(Box<Inquiry>),
    After(Duration),
    Await(BoxFuture<'static, Result<(), Refusal>>),
}

impl Fill<'_> {
    pub(super) async fn pass(&mut self) -> Result<Next, Refusal> {
        let gate = &self.client.gate;
        let visit = gate.tabs.visit(&gate.link, self.tab).await.map_err(trouble)?;
        let scene = Scene::look(&visit, &self.order).await.map_err(trouble)?;
        self.require_same(&scene)?;
        let vault = gate.secrets.snapshot()?;
        let wanted = self.wanted();
        let shelf = self.shelf_for(&wanted)?;
        if let Some(next) = self.list_first(&shelf, &vault.items, &wanted, scene.page()) {
            return Ok(next);
        }
        let items = || vault.items.iter().chain(&shelf.items);
        let item = match choose(items(), &wanted, scene.page()) {
            Ok(item) => item,
            Err(refusal) if refusal.code != Code::UnknownItem => return Err(refusal),
            Err(refusal) => {
                let is_here = |item: &Item| scene.page().is_some_and(|p| item.origins.contains(p));
                let has_login = items().any(|item| item.kind == Kind::Login && is_here(item));
                return match self.look_further(&shelf, &wanted, &visit, &scene).await? {
                    Some(next) => Ok(next),
                    None if has_login => Err(refusal),
                    None => self.offer_to_save(&visit, &scene, &wanted, refusal).await,
                };
            }
        };
        self.subject.item = Some(item.name.clone());
        self.subject.handle = Some(item.handle.clone());
        if let Some(next) = self.offer_origins(item, &visit, &scene).await? {
            return Ok(next);
        }

        let mut steps = scene.steps(&self.order, item)?;
        steps.retain(|step| !self.done.contains(&step.field));
        if matches!(self.order, Order::Form { .. }) {
            self.note_missing(item, &steps);
            steps.retain(|step| item.fields.contains(&step.field));
        }
        let mut must_ask = false;
        for step in &steps {
            must_ask |= matches!(self.judge(item, &scene, step)?, Verdict::Ask);
        }
        self.require_genuine(&visit, &scene, &steps).await?;
        for step in &steps {
            let spot = &scene.spots[step.controls.start];
            let aim = (&self.order, step.field, (spot.document.loader.as_str(), spot.node));
            let subject = Subject { field: Some(step.field), ..self.subject.clone() };
            if let Some(wait) = sealed::before_fill(self.client, self.tab, item, &subject, aim)? {
                return Ok(Next::Await(wait));
            }
        }
        if must_ask {
            let inquiry = Inquiry::approval(item, &self.order, &visit, &scene, &steps).await?;
            return Ok(Next::Ask(inquiry));
        }
        if let Some(next) = self.read_first(&shelf, item, &steps) {
            return Ok(next);
        }
        let contents = shelf.contents_of(item).unwrap_or(&vault.contents);
        self.write_all(contents, item, &visit, &scene, &steps).await
    }

    /// A field that can't be written does not keep the others from it.
    async fn write_all(
        &mut self,
        contents: &Contents,
        item: &Item,
        visit: &Visit,
        scene: &Scene,
        steps: &[Step],
    ) -> Result<Next, Refusal> {
        let done_before = self.done.len();
        let mut failures = Vec::new();
        for step in steps {
            self.subject.field = Some(step.field);
            // Judged again with no wait before the write, since the person may have left.
            let Verdict::Allow(grant) = self.judge(item, scene, step)? else {
                return Ok(Next::After(Duration::ZERO));
            };
            let (is_stored, now) = (item.fields.contains(&step.field), SystemTime::now());
            let is_sealed = item.is_sealed(step.field, self.client.gate.config.sealed_by_default());
            let sealing = is_sealed.then(|| write::Sealing {
                renewal: grant.renewal(),
                released: is_stored.then_some(now),
            });
            let released = match is_stored {
                true => contents.release(grant, now),
                false => match self.client.inquiries.lock().code(item, &scene.top.loader) {
                    Some(value) => {
                        Some(Released { value, strength: Some(Strength::Common), wait: None })
                    }
                    None => {
                        let question = Question::Code { item: item.name.clone() };
                        return Inquiry::new(question, item, visit, scene, steps).map(Next::Ask);
                    }
                },
            };
            let released = released
                .ok_or_else(|| Code::VaultUnavailable.because("the item changed; try again"))?;
            // A sealed code is made when its request goes.
            if let Some(wait) = released.wait.filter(|_| !is_sealed) {
                return Ok(Next::After(wait));
            }
            let typed = match &self.order {
                Order::Typed { placeholder, .. } => placeholder.clone(),
                _ => Placeholder::new(&item.name, step.field),
            };
            let job = write::Job {
                client: self.client,
                visit,
                scene,
                step,
                item,
                typed,
                subject: &self.subject,
            };
            match job.write(released, sealing).await {
                Ok(()) => self.note_done(item, step.field, scene),
                Err(refusal) => failures.push((refusal, self.subject.clone())),
            }
        }
        if self.done.is_empty() {
            let nothing =
                || Code::NoField.because("the item has no value for any field of this page");
            let Some((refusal, subject)) = failures.into_iter().next() else {
                return Err(nothing());
            };
            self.subject = subject;
            return Err(refusal);
        }
        for (refusal, subject) in failures {
            self.client.gate.refusals.report(self.client, Some(self.tab), &refusal, &subject);
        }
        let may_find_more =
            !self.missing.is_empty() && done_before == 0 && item.kind != Kind::Login;
        Ok(if may_find_more { Next::After(SETTLE) } else { Next::Done })
    }

    fn judge(&mut self, item: &Item, scene: &Scene, step: &Step) -> Result<Verdict, Refusal> {
        let place = scene.place(step);
        self.subject.frame.clone_from(&place.frame);
        let (document, frame) = (&scene.top.loader, place.frame.as_ref());
        let approved =
            self.client.consents.lock().find(item, step.field, document, frame, Instant::now());
        judge(item, step.field, &place, &scene.control(step), self.client.presence(), approved)
    }

    pub(super) async fn require_genuine(
        &self,
        visit: &Visit,
        scene: &Scene,
        steps: &[Step],
    ) -> Result<(), Refusal> {
        let frames = steps.iter().map(|step| &*scene.spots[step.controls.start].document);
        self.client.gate.trust.check_page(visit, &scene.top, frames.collect()).await
    }

    fn require_same(&mut self, scene: &Scene) -> Result<(), Refusal> {
        let now = scene.identity();
        let first = self.identity.get_or_insert_with(|| now.clone());
        if first.0 != now.0 {
            return Err(trouble(crate::browser::CallError::Closed));
        }
        if *first != now {
            return Err(
                Code::WrongField.because("the focus moved while the fill waited; try again")
            );
        }
        self.subject.origin = scene.page().cloned();
        self.subject.document = now.0;
        Ok(())
    }

    /// The placeholder that would choose the same item as the order.
    fn wanted(&self) -> Placeholder {
        match &self.order {
            Order::Typed { placeholder, .. } => placeholder.clone(),
            Order::Form { item } => Placeholder { item: item.clone(), field: Field::Password },
            Order::Code { item } => Placeholder { item: item.clone(), field: Field::Otp },
        }
    }

    /// Asks only if the login could then be filled.
    async fn offer_to_save(
        &self,
        visit: &Visit,
        scene: &Scene,
        wanted: &Placeholder,
        refusal: Refusal,
    ) -> Result<Next, Refusal> {
        let is_sign_in =
            wanted.item.is_none() && matches!(wanted.field, Field::Username | Field::Password);
        let Some(page) = scene.page().filter(|_| is_sign_in) else {
            return Err(refusal);
        };
        let item = first_login::unsaved(page);
        let steps = scene.steps(&self.order, &item)?;
        for step in &steps {
            let _ = judge(
                &item,
                step.field,
                &scene.place(step),
                &scene.control(step),
                self.client.presence(),
                None,
            )?;
        }
        self.require_genuine(visit, scene, &steps).await?;
        Inquiry::new(Question::SaveLogin, &item, visit, scene, &steps).map(Next::Ask)
    }

    fn note_missing(&mut self, item: &Item, steps: &[Step]) {
        let is_wanted = |field: &Field| item.fields.contains(field) || *field == Field::Cvc;
        let on_page: Vec<_> = steps.iter().map(|step| step.field).filter(is_wanted).collect();
        let is_split = |field: &Field| matches!(field, Field::ExpMonth | Field::ExpYear);
        let mut missing = [form::essential_fields(item), on_page].concat();
        if missing.iter().chain(&self.done).any(is_split) {
            missing.retain(|field| *field != Field::Expiry);
            missing.extend([Field::ExpMonth, Field::ExpYear]);
        }
        missing.retain(|field| !self.done.contains(field));
        missing.sort();
        missing.dedup();
        self.missing = missing;
    }

    fn note_done(&mut self, item: &Item, field: Field, scene: &Scene) {
        self.client.consents.lock().spend(item, field, &scene.top.loader);
        if field == Field::Otp {
            self.client.inquiries.lock().forget_code(item, &scene.top.loader);
        }
        self.missing.retain(|missing| *missing != field);
        self.done.push(field);
    }
}
