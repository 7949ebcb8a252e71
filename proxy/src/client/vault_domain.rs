//! The `Vault.*` commands, which fillgate answers itself.

use fillgate_rules::cdp::error_code;
use serde_json::json;

use super::{Client, Request};

pub fn answer(client: &Client, request: &Request) {
    let gate = &client.gate;
    let result = match request.command.method.as_str() {
        "Vault.list" => gate.secrets.snapshot().map(|vault| json!({ "items": vault.items })),
        "Vault.lastRefusal" => Ok(gate.refusals.last(client, request.session.tab.as_deref())),
        method => {
            let message = format!("'{method}' wasn't found");
            return client.fail(request, error_code::METHOD_NOT_FOUND, &message);
        }
    };
    match result {
        Ok(result) => client.reply(request, &result.to_string()),
        Err(refusal) => client.refuse(request, &refusal),
    }
}
