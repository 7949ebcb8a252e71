//! Describes a box's form, and finds out whether the server's own markup gave the box its name.

use std::collections::BTreeSet;
use std::time::Duration;

use fillgate_rules::fill::seal::{
    Form, Position, Seal, ServedBoxes, Swapped, has_password_box, is_whole_page,
};
use fillgate_rules::{Field, Item, Origin, Refusal, Secret};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::oneshot;

use crate::browser::CallError;
use crate::browser::cdp::network::GetResponseBody;
use crate::guard::Interceptor;
use crate::guard::intercept::{Paused, set_patterns};
use crate::page::{Argument, Document, FieldHandle};

/// After this the name counts as unknown, and a person is asked about it.
const FETCH_WAIT: Duration = Duration::from_secs(3);

/// The pages that are being fetched again.
#[derive(Default)]
pub struct Refetches(Mutex<Vec<Refetch>>);

struct Refetch {
    url: String,
    /// This is the id of the paused request that fetches the page.
    request: Option<String>,
    markup: oneshot::Sender<Vec<u8>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Described {
    #[serde(flatten)]
    form: Form,
    is_served: bool,
    url: String,
    /// The index is that of the first stand-in that matches the box's pattern.
    choice: Option<usize>,
}

/// Returns the box's form, and the first of `stand_ins` that the box would accept, if any.
pub async fn form_of(
    interceptor: &Interceptor,
    handle: &FieldHandle,
    field: Field,
    stand_ins: Vec<Secret>,
) -> Result<(Form, Option<Secret>), CallError> {
    let FieldHandle { document, element, control, .. } = handle;
    // The pattern of a code's box may be for one digit, or for the page's own grouping.
    let is_whole =
        field.base() == Field::Password || field.is_custom() && control.max_length != Some(1);
    let tried = stand_ins.iter().map(Secret::expose).filter(|_| is_whole).collect();
    let Described { mut form, is_served, url, choice } =
        document.value("formOf", [Argument::Object(element), Argument::Value(tried)]).await?;
    if Seal::needs_markup(field, control) {
        let markup = served_markup(interceptor, document, is_served, url).await;
        form.is_name_served = markup.is_some_and(|html| match field.is_custom() {
            true => ServedBoxes::of(&html).has_box_for(field, &control.name),
            false => has_password_box(&html, &control.name),
        });
    }
    Ok((form, choice.and_then(|index| stand_ins.into_iter().nth(index))))
}

/// Refuses a box that the server sent as a comment or a search. A page that scripts build has no
/// such markup, so there only the request's member can be judged.
pub async fn check_served(
    interceptor: &Interceptor,
    handle: &FieldHandle,
    item: &Item,
    field: Field,
) -> Result<(), Refusal> {
    let FieldHandle { document, element, control, .. } = handle;
    let none = Argument::Value(serde_json::json!([]));
    let (Described { is_served, url, .. }, position) = tokio::try_join!(
        document.value("formOf", [Argument::Object(element), none]),
        document.value::<Position>("positionOf", [Argument::Object(element)]),
    )?;
    let markup = served_markup(interceptor, document, is_served, url).await;
    markup.map_or(Ok(()), |html| ServedBoxes::of(&html).check(item, field, control, &position))
}

async fn served_markup(
    interceptor: &Interceptor,
    document: &Document,
    is_served: bool,
    url: String,
) -> Option<Vec<u8>> {
    match kept_markup(interceptor, document).await.filter(|_| is_served) {
        Some(markup) => Some(markup),
        None => fetch_again(interceptor, document, url).await,
    }
}

/// Chrome keeps a document's bytes for each session that had `Network` on when it loaded.
async fn kept_markup(interceptor: &Interceptor, document: &Document) -> Option<Vec<u8>> {
    for session in interceptor.link.sessions_on(&document.target) {
        let call = GetResponseBody { request_id: document.loader.as_str() };
        if let Ok(body) = interceptor.link.call(&session, call).await {
            return body.into_bytes();
        }
    }
    None
}

/// Fetches the page again, and reads the response at fillgate's own interception, since a client
/// could forge what the page receives.
async fn fetch_again(
    interceptor: &Interceptor,
    document: &Document,
    url: String,
) -> Option<Vec<u8>> {
    Origin::of_url(&url).filter(|origin| Some(origin) == document.origin.as_ref())?;
    let (markup, mut fetched) = oneshot::channel();
    interceptor.seals.refetches.0.lock().push(Refetch { url: url.clone(), request: None, markup });
    let fetch = async {
        set_patterns(interceptor).await?;
        document.wait_for::<()>("fetchAgain", [Argument::Value(url.into())]).await
    };
    let _ = tokio::time::timeout(FETCH_WAIT, fetch).await;
    let markup = fetched.try_recv().ok();
    drop(fetched);
    interceptor.seals.refetches.0.lock().retain(|refetch| !refetch.markup.is_closed());
    drop(set_patterns(interceptor));
    markup
}

impl Refetches {
    pub fn is_empty(&self) -> bool {
        self.0.lock().iter().all(|refetch| refetch.markup.is_closed())
    }

    pub fn patterns(&self) -> BTreeSet<String> {
        let refetches = self.0.lock();
        let open = refetches.iter().filter(|refetch| !refetch.markup.is_closed());
        open.filter_map(|refetch| Origin::of_url(&refetch.url))
            .map(|it| format!("{it}/*"))
            .collect()
    }

    /// Handles a request for one of these pages, or its response. Returns false for any other.
    pub async fn take(&self, interceptor: &Interceptor, paused: &Paused) -> bool {
        let Some(status) = paused.status else {
            let request = &paused.request;
            let is_plain = request.method == "GET" && paused.previous.is_none();
            let mut refetches = self.0.lock();
            let mut open =
                refetches.iter_mut().filter(|refetch| is_plain && refetch.request.is_none());
            let Some(refetch) = open.find(|refetch| refetch.url == request.url) else {
                return false;
            };
            refetch.request = Some(paused.id.clone());
            paused.proceed_watched(&interceptor.link, Swapped::default());
            return true;
        };
        let is_it = |refetch: &mut Refetch| refetch.request.as_ref() == Some(&paused.id);
        let Some(refetch) = self.0.lock().extract_if(.., is_it).next() else { return false };
        if is_whole_page(status, &paused.answer_headers)
            && let Ok(body) = paused.read_body(&interceptor.link).await
        {
            let _ = refetch.markup.send(body);
        }
        paused.proceed(&interceptor.link);
        true
    }
}
