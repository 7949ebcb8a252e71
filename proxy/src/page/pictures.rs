//! Hides secrets for the length of a capture, wherever a tab shows them.
//!
//! A filled field masks itself. This covers what the page has since copied, or got back from its
//! server.

use std::collections::BTreeSet;
use std::sync::Arc;

use fillgate_rules::scrub::Scrubber;
use fillgate_rules::{Code, Refusal};
use futures_util::future::join_all;
use parking_lot::Mutex;

use super::snapshot::{Sheet, Snapshot};
use super::{Argument, Document, Visit, trouble};
use crate::browser::CallError;

/// A PDF carries these beside what it draws.
const PRINTED_ATTRIBUTES: [&str; 4] = ["href", "alt", "title", "aria-label"];

/// Shared by the captures that overlap. When the last one ends, the page is put back.
#[derive(Default)]
pub struct Concealed(Mutex<Vec<Document>>);

pub async fn conceal(
    visit: &Visit,
    scrubber: &Scrubber,
    is_pdf: bool,
) -> Result<Arc<Concealed>, Refusal> {
    let concealed = visit.tab.concealed.lock().upgrade().unwrap_or_default();
    *visit.tab.concealed.lock() = Arc::downgrade(&concealed);
    for snapshot in Snapshot::of_tab(visit).await.map_err(trouble)? {
        let is_secret = |text| scrubber.finds(snapshot.text(text), Some(&visit.id));
        for sheet in &snapshot.documents {
            if is_pdf && printed_texts(&snapshot, sheet).any(is_secret) {
                return Err(Code::Unscrubbable.because(
                    "the page's title, address or links hold a secret, which a PDF would keep",
                ));
            }
            let showing = shown_texts(sheet).filter(|(_, text)| is_secret(*text));
            let nodes: BTreeSet<_> =
                showing.filter_map(|(node, _)| element_at(&snapshot, sheet, node)).collect();
            if !nodes.is_empty() {
                let frame = snapshot.text(sheet.frame_id);
                let document = conceal_in(visit, &snapshot.target, frame, nodes).await;
                concealed.0.lock().push(document.map_err(trouble)?);
            }
        }
    }
    Ok(concealed)
}

/// Whether any text, value or attribute in the tab holds a secret.
pub async fn holds_secret(visit: &Visit, scrubber: &Scrubber) -> Result<bool, Refusal> {
    let snapshots = Snapshot::of_tab(visit).await.map_err(trouble)?;
    Ok(snapshots
        .iter()
        .flat_map(Snapshot::strings)
        .any(|text| scrubber.finds(text, Some(&visit.id))))
}

/// Whether a secret is drawn as anything but dots.
pub fn shows_secret(snapshots: &[Snapshot], scrubber: &Scrubber, tab: &str) -> bool {
    let is_shown = |snapshot: &Snapshot, sheet: &Sheet| {
        let is_legible = |node| {
            let boxes = sheet.layout.node_index.iter().zip(&sheet.layout.styles);
            let mut styles = boxes.filter(|(drawn, _)| **drawn == node).map(|(_, all)| all.first());
            styles.any(|style| style.is_none_or(|style| snapshot.text(*style) != "disc"))
        };
        shown_texts(sheet)
            .any(|(node, text)| scrubber.finds(snapshot.text(text), Some(tab)) && is_legible(node))
    };
    snapshots.iter().any(|snapshot| snapshot.documents.iter().any(|it| is_shown(snapshot, it)))
}

async fn conceal_in(
    visit: &Visit,
    target: &str,
    frame: &str,
    nodes: BTreeSet<i64>,
) -> Result<Document, CallError> {
    let document = Document::enter(visit, target, frame).await?;
    let elements = join_all(nodes.into_iter().map(|node| document.resolve(node))).await;
    // A node that can't be resolved has gone from the page.
    let elements = elements.iter().flatten().map(|element| Argument::Object(element));
    document.value::<()>("conceal", elements).await?;
    Ok(document)
}

fn shown_texts(sheet: &Sheet) -> impl Iterator<Item = (usize, isize)> {
    let Sheet { nodes, layout, .. } = sheet;
    let drawn = layout.node_index.iter().copied().zip(layout.text.iter().copied());
    let values = [&nodes.input_value, &nodes.text_value].into_iter();
    drawn.chain(values.flat_map(|all| all.index.iter().copied().zip(all.value.iter().copied())))
}

fn printed_texts(snapshot: &Snapshot, sheet: &Sheet) -> impl Iterator<Item = isize> {
    let pairs = sheet.nodes.attributes.iter().flat_map(|attributes| attributes.chunks_exact(2));
    let printed = pairs.filter(|pair| PRINTED_ATTRIBUTES.contains(&snapshot.text(pair[0])));
    printed.map(|pair| pair[1]).chain([sheet.title, sheet.url])
}

/// Text and generated content are styled through the element above them.
fn element_at(snapshot: &Snapshot, sheet: &Sheet, mut node: usize) -> Option<i64> {
    let nodes = &sheet.nodes;
    while snapshot.text(*nodes.node_name.get(node)?).starts_with(['#', ':']) {
        node = usize::try_from(*nodes.parent_index.get(node)?).ok()?;
    }
    nodes.backend_node_id.get(node).copied()
}

impl Drop for Concealed {
    fn drop(&mut self) {
        self.0.get_mut().iter().for_each(|document| document.tell("reveal", []));
    }
}
