//! The page and the controls that an order is about.

use std::sync::Arc;

use fillgate_rules::fill::form::{self, Control, Step};
use fillgate_rules::fill::{Place, check_place};
use fillgate_rules::{Field, Item, Origin, Refusal};

use super::Order;
use crate::browser::CallError;
use crate::page::{Document, Spot, Visit, focus, survey};

pub struct Scene {
    pub top: Arc<Document>,
    pub spots: Vec<Spot>,
    /// Which of them has the focus, for a typed placeholder.
    focused: Option<usize>,
}

/// The top document, and the target and node of the focused field.
pub type Identity = (String, Option<(String, i64)>);

impl Scene {
    pub async fn look(visit: &Visit, order: &Order) -> Result<Self, CallError> {
        let Order::Typed { placeholder, aim } = order else {
            let top = Arc::new(Document::enter(visit, &visit.id, &visit.id).await?);
            return Ok(Self {
                spots: survey::controls(visit, top.clone()).await?,
                top,
                focused: None,
            });
        };
        let (top, spot) = focus::find(visit, aim.as_ref()).await?;
        if placeholder.field == Field::Otp {
            // The box may be one of a row.
            let mut spots = survey::controls(visit, top.clone()).await?;
            if let Some(index) = spots.iter().position(|other| other.key() == spot.key()) {
                spots[index].control.displaced = spot.control.displaced;
                spots[index].control.typed_into = true;
                return Ok(Self { top, spots, focused: Some(index) });
            }
        }
        Ok(Self { top, spots: vec![spot], focused: Some(0) })
    }

    pub fn page(&self) -> Option<&Origin> {
        self.top.origin.as_ref()
    }

    pub fn identity(&self) -> Identity {
        let focused = self.focused.map(|index| self.spots[index].key());
        (self.top.loader.clone(), focused.map(|(target, node)| (target.to_owned(), node)))
    }

    pub fn place(&self, step: &Step) -> Place {
        let frame = self.spots[step.controls.start].document.origin.clone();
        Place { page: self.top.origin.clone(), frame }
    }

    /// What the rules judge for a step. A row is judged by its first box.
    pub fn control(&self, step: &Step) -> Control {
        let row = &self.spots[step.controls.clone()];
        let displaced = row.len() == 1 && row[0].control.displaced;
        Control { in_series: row.len() > 1, displaced, ..row[0].control.clone() }
    }

    /// Frames that the item may not go into are passed over, unless only they have its fields.
    pub fn steps(&self, order: &Order, item: &Item) -> Result<Vec<Step>, Refusal> {
        let steps_among = |is_allowed: &dyn Fn(&Spot) -> bool| {
            let blank_unless_allowed = |spot: &Spot| {
                if is_allowed(spot) { spot.control.clone() } else { Control::default() }
            };
            let controls: Vec<_> = self.spots.iter().map(blank_unless_allowed).collect();
            match (order, self.focused) {
                (Order::Typed { placeholder, .. }, Some(index)) => {
                    let row = form::series_around(&controls, index);
                    Ok(vec![Step {
                        field: placeholder.field,
                        controls: row.unwrap_or(index..index + 1),
                    }])
                }
                (Order::Code { .. }, _) => form::code_step(&controls).map(|step| vec![step]),
                _ => form::plan(item.kind, &controls),
            }
        };
        let place_of =
            |frame: &Option<Origin>| Place { page: self.top.origin.clone(), frame: frame.clone() };
        check_place(item, &place_of(&self.top.origin))?;
        steps_among(&|spot| check_place(item, &place_of(&spot.document.origin)).is_ok())
            .or_else(|_| steps_among(&|_| true))
    }
}
