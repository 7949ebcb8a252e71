//! The input is a byte that chooses the role and the size of a read, and then a peer's frames.
//! fillgate's reader must find the same messages in them as tungstenite's.

#![no_main]

#[path = "../../proxy/src/browser/socket/tests/oracle.rs"]
mod oracle;
#[allow(dead_code, unused_imports, reason = "the proxy uses the rest")]
#[path = "../../proxy/src/browser/socket/mod.rs"]
mod socket;

use socket::split;
use tokio_tungstenite::tungstenite::protocol::Role;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, frames)) = input.split_first() else { return };
    let role = if choice % 2 == 0 { Role::Server } else { Role::Client };
    oracle::check_reader(frames, role, usize::from(choice / 2) + 1);
});
