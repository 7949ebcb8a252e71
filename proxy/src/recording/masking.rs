//! Pictures of a tab in a context that has got a secret.
//!
//! A screencast's frame shows a moment that has passed, and nobody can say what the page held
//! then. So it only tells of a change. The picture is taken anew, between two looks at the page
//! that must both find each secret masked.

use serde_json::json;

use super::camera::QUALITY;
use super::digest;
use crate::browser::CallError;
use crate::gate::Gate;
use crate::page::pictures;
use crate::page::snapshot::Snapshot;

/// Each leaves an isolated world in the page until it navigates.
const MAX_CONCEALMENTS: usize = 100;
const MAX_TRIES: usize = 3;

pub enum Take {
    /// A JPEG in base64.
    Picture(String),
    /// No safe picture can be had.
    Withheld,
    /// There is nothing new to keep.
    Nothing,
    /// The page changed in the meantime.
    Again,
}

pub struct Masker<'a> {
    gate: &'a Gate,
    tab: &'a str,
    session: &'a str,
    /// A top document, and how often secrets were concealed in it.
    concealments: (u64, usize),
    /// The page's texts at the last picture, if that needed a concealment.
    concealed_texts: Option<u64>,
    failures: usize,
}

struct Look {
    top: u64,
    documents: u64,
    texts: u64,
    shows_secret: bool,
}

impl<'a> Masker<'a> {
    pub fn new(gate: &'a Gate, tab: &'a str, session: &'a str) -> Self {
        Self { gate, tab, session, concealments: (0, 0), concealed_texts: None, failures: 0 }
    }

    pub async fn take(&mut self) -> Take {
        let take = self.attempt().await.unwrap_or(Take::Again);
        self.failures = if matches!(take, Take::Again) { self.failures + 1 } else { 0 };
        if self.failures >= MAX_TRIES { Take::Withheld } else { take }
    }

    async fn attempt(&mut self) -> Result<Take, CallError> {
        let Self { gate, tab, session, .. } = *self;
        let before = self.look().await?;
        let mut concealed = None;
        if before.shows_secret {
            // Concealing repaints the page, which must not count as a change.
            if self.concealed_texts == Some(before.texts) {
                return Ok(Take::Nothing);
            }
            let (top, count) = self.concealments;
            self.concealments = (before.top, if top == before.top { count + 1 } else { 1 });
            if self.concealments.1 > MAX_CONCEALMENTS {
                return Ok(Take::Withheld);
            }
            let (visit, scrubber) =
                (gate.tabs.visit(&gate.link, tab).await?, gate.secrets.scrubber());
            let outcome = pictures::conceal(&visit, &scrubber, false).await;
            concealed = Some(outcome.map_err(|_| CallError::Refused)?);
            drop(visit);
            if self.look().await?.shows_secret {
                return Ok(Take::Again);
            }
        }
        let params = json!({ "format": "jpeg", "quality": QUALITY });
        let picture = gate.link.call(session, "Page.captureScreenshot", params).await?;
        let after = self.look().await?;
        if after.shows_secret || after.documents != before.documents {
            return Ok(Take::Again);
        }
        self.concealed_texts = concealed.map(|_| before.texts);
        Ok(Take::Picture(picture["data"].as_str().ok_or(CallError::Malformed)?.to_owned()))
    }

    /// It only reads, so it needs no turn in the tab.
    async fn look(&self) -> Result<Look, CallError> {
        let snapshots = Snapshot::of_page(&self.gate.link, self.tab, None).await?;
        let documents = snapshots.iter().flat_map(|snapshot| {
            let sheets = snapshot.documents.iter();
            sheets.map(|sheet| (snapshot.text(sheet.url), sheet.nodes.backend_node_id.first()))
        });
        let documents: Vec<_> = documents.collect();
        let scrubber = self.gate.secrets.scrubber();
        Ok(Look {
            top: digest(documents.first()),
            documents: digest(&documents),
            texts: digest(snapshots.iter().map(Snapshot::strings).collect::<Vec<_>>()),
            shows_secret: pictures::shows_secret(&snapshots, &scrubber, self.tab),
        })
    }
}
