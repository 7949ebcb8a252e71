//! What is done about each method whose answer is binary, streamed, or a yes or no about content.
//!
//! All other methods, future ones included, are scrubbed. A test checks this table against the
//! browser's own description of its protocol.

use super::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// Each frame is scrubbed on its own, base64 included.
    Scrub,
    /// Pieces of a larger whole, scrubbed as one.
    Stream,
    /// A picture. Secrets are hidden in the page while it is taken.
    Mask,
    /// Refused, or as an event withheld, where a secret has been released.
    Refuse,
    /// Comes from the browser or from compiled code, never from what was typed.
    Pass,
}

#[expect(clippy::wildcard_in_or_patterns, reason = "the last list records a decision")]
pub fn treatment(method: &str) -> Treatment {
    match method {
        "IO.read"
        | "Fetch.takeResponseBodyAsStream"
        | "Network.loadNetworkResource"
        | "Network.streamResourceContent"
        | "Network.dataReceived"
        | "Tracing.tracingComplete" => Treatment::Stream,

        "Page.captureScreenshot"
        | "Page.printToPDF"
        | "Page.startScreencast"
        | "Page.screencastFrame"
        | "HeadlessExperimental.beginFrame" => Treatment::Mask,

        // Cut at arbitrary points, or in a format of their own.
        "HeapProfiler.takeHeapSnapshot"
        | "HeapProfiler.startTrackingHeapObjects"
        | "HeapProfiler.addHeapSnapshotChunk"
        | "LayerTree.makeSnapshot"
        | "Network.directTCPSocketChunkSent"
        | "Network.directTCPSocketChunkReceived"
        | "Page.produceCompilationCache"
        | "Page.compilationCacheProduced"
        // Chrome makes the video by itself, so no frame of it can be held back.
        | "Page.startScreenRecording"
        | "Page.stopScreenRecording"
        // These answer yes or no for any part of a secret.
        | "Network.searchInResponseBody"
        | "Page.searchInResource"
        | "Debugger.searchInContent"
        | "FindInPage.findFirst" => Treatment::Refuse,

        "Audits.getEncodedResponse"
        | "Page.getManifestIcons"
        | "Tracing.getTrackEventDescriptor"
        | "Debugger.getWasmBytecode"
        | "Debugger.disassembleWasmModule"
        | "Debugger.nextWasmDisassemblyChunk" => Treatment::Pass,

        "BluetoothEmulation.characteristicOperationReceived"
        | "BluetoothEmulation.descriptorOperationReceived"
        | "CacheStorage.requestCachedResponse"
        | "Debugger.getScriptSource"
        | "Fetch.authRequired"
        | "Fetch.getResponseBody"
        | "Fetch.requestPaused"
        | "Network.directUDPSocketChunkReceived"
        | "Network.directUDPSocketChunkSent"
        | "Network.getRequestPostData"
        | "Network.getResponseBody"
        | "Network.requestWillBeSent"
        | "Network.signedExchangeReceived"
        | "Network.webSocketFrameReceived"
        | "Network.webSocketFrameSent"
        | "Page.getAnnotatedPageContent"
        | "Page.getResourceContent"
        | "SmartCardEmulation.controlRequested"
        | "SmartCardEmulation.setAttribRequested"
        | "SmartCardEmulation.transmitRequested"
        | "Storage.getPrivateVerificationTokens"
        | "WebAuthn.credentialAdded"
        | "WebAuthn.credentialAsserted"
        | "WebAuthn.credentialDeleted"
        | "WebAuthn.credentialUpdated"
        | "WebAuthn.getCredential"
        | "WebAuthn.getCredentials"
        | _ => Treatment::Scrub,
    }
}

/// Whether a command's answer is a picture of the page as it is at that moment.
pub fn takes_picture(method: &str) -> bool {
    matches!(
        method,
        "Page.captureScreenshot" | "Page.printToPDF" | "HeadlessExperimental.beginFrame"
    )
}

/// Whether a command starts a trace that is compressed or in protobuf.
pub fn starts_binary_trace(command: &Command) -> bool {
    command.method == "Tracing.start" && {
        let params = command.params();
        is_binary_trace(params.text("streamFormat"), params.text("streamCompression"))
    }
}

pub fn is_binary_trace(format: Option<String>, compression: Option<String>) -> bool {
    format.is_some_and(|format| format != "json") || compression.is_some_and(|how| how != "none")
}

/// A `DOM.performSearch` query that finds the same elements and no text, or `None` if it is a
/// search for text. Chrome tries each query as text too, which `nonce` keeps from matching.
pub fn as_element_search(query: &str, nonce: u64) -> Option<String> {
    const TAGS: &str = "a body button div form h1 h2 h3 html iframe img input label li main nav \
        option p select span table td textarea th tr ul";
    let query = query.trim();
    let is_tag = |word: &str| TAGS.split(' ').any(|tag| tag.eq_ignore_ascii_case(word));
    if query.starts_with(['/', '(']) || query.starts_with("./") {
        Some(format!("({query})['{nonce}']"))
    } else if query.contains(['#', '.', '[', '>', ':', '*']) || query.split(' ').all(is_tag) {
        Some(format!("/*{nonce}*/{query}"))
    } else {
        None
    }
}
