//! The page and the controls that a fill request applies to.

use std::sync::Arc;

use fillgate_rules::fill::check_place;
use fillgate_rules::fill::form::{self, Control, Step};
use fillgate_rules::{Field, Item, LoaderId, Origin, Place, Refusal, TargetId};

use super::FillRequest;
use crate::browser::CallError;
use crate::page::{Document, FieldHandle, TabLock, focus, survey};

const MIN_CARD_DIGITS: usize = 12;

pub struct FormView {
    pub top: Arc<Document>,
    pub handles: Vec<FieldHandle>,
    /// For a typed placeholder, this is the index of the handle that has the focus.
    focused: Option<usize>,
}

/// The top document, and the target and node of the focused field.
pub type Identity = (LoaderId, Option<(TargetId, i64)>);

impl FormView {
    pub async fn inspect(lock: &TabLock, request: &FillRequest) -> Result<Self, CallError> {
        let FillRequest::Typed { placeholder, hint, .. } = request else {
            return Self::of_form(lock, true).await;
        };
        let (top, mut handle) = focus::find(lock, hint.as_ref()).await?;
        if placeholder.field.base() == Field::Password && handle.control.may_turn_secret() {
            handle.probe().await?;
        }
        let is_short = handle.control.max_length.is_some_and(|length| length < MIN_CARD_DIGITS);
        let may_be_digit = placeholder.field.is_extra()
            && (handle.control.max_length == Some(1) || handle.control.narrow);
        if placeholder.field == Field::Otp
            || may_be_digit
            || placeholder.field == Field::Number && is_short
        {
            // The box may be one of a row that takes a part each.
            let mut handles = survey::controls(lock, top.clone(), false).await?;
            if let Some(index) = handles.iter().position(|other| other.key() == handle.key()) {
                handles[index].control.displaced = handle.control.displaced;
                handles[index].control.typed_into = true;
                return Ok(Self { top, handles, focused: Some(index) });
            }
        }
        Ok(Self { top, handles: vec![handle], focused: Some(0) })
    }

    /// With `may_focus`, a box that changes when it gets the focus is described as it then is.
    pub async fn of_form(lock: &TabLock, may_focus: bool) -> Result<Self, CallError> {
        let top = Arc::new(Document::enter_top(lock).await?);
        Ok(Self {
            handles: survey::controls(lock, top.clone(), may_focus).await?,
            top,
            focused: None,
        })
    }

    /// Returns whether what the client types would be added to the focused field's text.
    pub fn is_appending(&self) -> bool {
        self.focused.is_some_and(|index| self.handles[index].control.appending)
    }

    pub fn page(&self) -> Option<&Origin> {
        self.top.origin.as_ref()
    }

    pub fn identity(&self) -> Identity {
        let focused = self.focused.map(|index| self.handles[index].key());
        (self.top.loader.clone(), focused.map(|(target, node)| (target.clone(), node)))
    }

    pub fn place(&self, step: &Step) -> Place {
        let frame = self.handles[step.controls.start].document.origin.clone();
        Place { page: self.top.origin.clone(), frame }
    }

    /// Returns the control that the rules judge for a step. A row is judged by its first box.
    pub fn control(&self, step: &Step) -> Control {
        let row = &self.handles[step.controls.clone()];
        let displaced = row.len() == 1 && row[0].control.displaced;
        Control { in_series: row.len() > 1, displaced, ..row[0].control.clone() }
    }

    /// Plans the steps of a request. It skips frames that the item is not allowed in, unless only
    /// they have its fields.
    pub fn steps(&self, request: &FillRequest, item: &Item) -> Result<Vec<Step>, Refusal> {
        let is_wanted = |field| match request {
            FillRequest::Typed { placeholder, .. } => field == placeholder.field,
            FillRequest::Code { .. } => field == Field::Otp,
            FillRequest::Form { .. } => field != Field::Otp,
        };
        let steps_among = |is_allowed: &dyn Fn(&FieldHandle) -> bool| {
            let blank_unless_allowed = |handle: &FieldHandle| {
                if is_allowed(handle) {
                    handle.control.as_known_to(item, is_wanted)
                } else {
                    Control::default()
                }
            };
            let controls: Vec<_> = self.handles.iter().map(blank_unless_allowed).collect();
            match (request, self.focused) {
                (FillRequest::Typed { placeholder, .. }, Some(index)) => {
                    let row = match placeholder.field {
                        Field::Otp | Field::Extra(_) => form::series_around(&controls, index),
                        Field::Number => form::card_groups_around(&controls, index),
                        _ => None,
                    };
                    Ok(vec![Step {
                        field: placeholder.field,
                        controls: row.unwrap_or(index..index + 1),
                    }])
                }
                (FillRequest::Code { .. }, _) => form::code_step(&controls).map(|step| vec![step]),
                _ => form::plan_for(item, &controls),
            }
        };
        let place_of =
            |frame: &Option<Origin>| Place { page: self.top.origin.clone(), frame: frame.clone() };
        check_place(item, &place_of(&self.top.origin))?;
        steps_among(&|handle| check_place(item, &place_of(&handle.document.origin)).is_ok())
            .or_else(|_| steps_among(&|_| true))
    }
}
