//! The calls that the MCP server and the demo make, as clients of a proxy.

use serde_json::Value;

use super::Done;
use super::runtime::Evaluated;

calls! {
    "Network.enable": EnableNetwork {} -> Done;
    "Runtime.evaluate": Evaluate<'a> { expression: &'a str, await_promise: bool } -> Evaluated;

    // These results go to the model as they came, so they stay JSON.
    "Vault.commit": Commit<'a> {} maybe { item: &'a str, username: &'a str } -> Value;
    "Vault.enterCode": EnterCode<'a> {} maybe { item: &'a str } -> Value;
    "Vault.fill": Fill<'a> {} maybe { item: &'a str } -> Value;
    "Vault.handOver": HandOver<'a> { reason: &'a str } -> Value;
    "Vault.list": List {} -> Value;
    "Vault.saveLogin": SaveLogin {} -> Value;
    "Vault.unlock": Unlock { source: &'static str } -> Value;
}
