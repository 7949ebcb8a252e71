//! Placeholders that a client library hands to a script of its own before it types them.
//!
//! Such a script can't type into a `<select>` or a month picker, and rejects non-numeric text for a
//! number input.

use fillgate_rules::fill::form::Control;
use fillgate_rules::{Field, Placeholder};

use super::focus;
use crate::browser::cdp::dom::DescribeNode;
use crate::client::{Client, Request};
use crate::services::audit::Subject;

/// Returns the placeholder in a script's source or arguments, if it could be meant for such a
/// control.
pub fn placeholder_in(request: &Request) -> Option<Placeholder> {
    let script = request.command.raw_params();
    let rest = &script[script.find(Placeholder::OPEN)?..];
    let text = &rest[..rest.find(Placeholder::CLOSE)? + Placeholder::CLOSE.len()];
    Placeholder::parse(text).filter(|placeholder| placeholder.field != Field::Password)
}

pub async fn forward(client: &Client, mut request: Request, placeholder: Placeholder) {
    match kind_of_element(client, &request).await.as_deref() {
        Some(kind) if Control::is_picker(kind) => {
            let refusal = Control::picker_refusal();
            let subject = Subject {
                item: placeholder.item,
                field: Some(placeholder.field),
                ..Subject::default()
            };
            client.caller.report(request.session.tab.as_ref(), &refusal, &subject);
            return client.reply(&request, &focus::exception(&refusal));
        }
        Some("number" | "label") if focus::checks_text(&request) => {
            let params = request.command.raw_params().replace(&placeholder.to_string(), "0");
            request.command.set_params(params);
        }
        _ => {}
    }
    client.forward(&request);
}

async fn kind_of_element(client: &Client, request: &Request) -> Option<String> {
    let object_id = &focus::element_of(request)?;
    let describe = DescribeNode { object_id, depth: 0, pierce: false };
    let node = client.browser.link.call(&request.session.id, describe).await.ok()?.node;
    let own_type = node.attributes.chunks_exact(2).find(|pair| pair[0] == "type").map(|it| &it[1]);
    let kind = own_type.filter(|_| node.local_name == "input").unwrap_or(&node.local_name);
    Some(kind.to_ascii_lowercase())
}
