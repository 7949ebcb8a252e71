//! The page and the controls that a fill request applies to.

use std::sync::Arc;

use fillgate_rules::fill::check_place;
use fillgate_rules::fill::form::{self, Control, Step};
use fillgate_rules::{Field, Item, LoaderId, Origin, Place, Refusal, TargetId};

use super::FillRequest;
use crate::browser::CallError;
use crate::page::{Document, FieldHandle, TabLock, focus, survey};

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
        let FillRequest::Typed { placeholder, hint } = request else {
            let top = Arc::new(Document::enter_top(lock).await?);
            return Ok(Self {
                handles: survey::controls(lock, top.clone()).await?,
                top,
                focused: None,
            });
        };
        let (top, handle) = focus::find(lock, hint.as_ref()).await?;
        if placeholder.field == Field::Otp {
            // The box may be one of a row that takes one digit each.
            let mut handles = survey::controls(lock, top.clone()).await?;
            if let Some(index) = handles.iter().position(|other| other.key() == handle.key()) {
                handles[index].control.displaced = handle.control.displaced;
                handles[index].control.typed_into = true;
                return Ok(Self { top, handles, focused: Some(index) });
            }
        }
        Ok(Self { top, handles: vec![handle], focused: Some(0) })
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
        let steps_among = |is_allowed: &dyn Fn(&FieldHandle) -> bool| {
            let blank_unless_allowed = |handle: &FieldHandle| {
                if is_allowed(handle) { handle.control.clone() } else { Control::default() }
            };
            let controls: Vec<_> = self.handles.iter().map(blank_unless_allowed).collect();
            match (request, self.focused) {
                (FillRequest::Typed { placeholder, .. }, Some(index)) => {
                    let row = form::series_around(&controls, index);
                    Ok(vec![Step {
                        field: placeholder.field,
                        controls: row.unwrap_or(index..index + 1),
                    }])
                }
                (FillRequest::Code { .. }, _) => form::code_step(&controls).map(|step| vec![step]),
                _ => form::plan(item.kind, &controls),
            }
        };
        let place_of =
            |frame: &Option<Origin>| Place { page: self.top.origin.clone(), frame: frame.clone() };
        check_place(item, &place_of(&self.top.origin))?;
        steps_among(&|handle| check_place(item, &place_of(&handle.document.origin)).is_ok())
            .or_else(|_| steps_among(&|_| true))
    }
}
