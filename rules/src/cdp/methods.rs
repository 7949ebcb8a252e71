//! The one table of what happens to each CDP method.
//!
//! A method that the table does not name, including a future one, gets its domain's policy. By
//! default a command is forwarded, and a reply or an event is scrubbed. `tests/binary-methods.json`
//! lists each Chromium method whose answer is binary or streamed, and tests compare that list with
//! this table and with the browser.

pub use super::method_policy::*;

/// Returns the policy for a method. A message is looked up once, and carries the result with it.
pub fn lookup(method: &str) -> MethodPolicy {
    let dot = method.bytes().position(|byte| byte == b'.');
    let (domain, name) = dot.map_or(("", ""), |at| (&method[..at], &method[at + 1..]));
    let any = match name {
        "enable" | "disable" => MethodPolicy::default().with(Setup::Yes),
        _ => MethodPolicy::default(),
    };
    match domain {
        "Accessibility" => accessibility(any, method),
        "Audits" | "CacheStorage" => any.with(Credentials::Possible),
        "Browser" => browser(any, method),
        "Debugger" => debugger(any, method),
        "DOM" => dom(any, method),
        "DOMSnapshot" => dom_snapshot(any, method),
        "DOMStorage" | "IndexedDB" => any.with(Topic::AnySite),
        "Emulation" => any.with(Setup::Yes),
        "Extensions" | "PWA" => match method {
            "Extensions.getExtensions" | "PWA.getOsAppState" => any,
            _ => any.with(Check::Refuse(Danger::Privileged)),
        },
        "Fetch" => fetch(any, method),
        "Input" => input(any, method),
        "Log" => log(any, method),
        "Network" => network(any, method),
        "Page" => page(any, method),
        "Runtime" => runtime(any, method),
        "Storage" => any.with(Credentials::Possible).with(Topic::AnySite),
        "Target" => target(any, method),
        "Vault" => any.with(Handling::Vault),
        _ => other(any, method),
    }
}

fn accessibility(any: MethodPolicy, method: &str) -> MethodPolicy {
    let any = any.with(TypingRole::ObservesPage).with(Payload::AccessibilityNodes);
    match method {
        "Accessibility.getFullAXTree" => {
            any.with(Notice::InPuppeteerOrUnknown).with(Payload::AccessibilityTree)
        }
        _ => any,
    }
}

fn browser(any: MethodPolicy, method: &str) -> MethodPolicy {
    let any = any.with(Setup::Yes);
    match method {
        "Browser.close" => any.with(Handling::Disconnect),
        "Browser.crash" | "Browser.crashGpuProcess" => {
            any.with(Check::Refuse(Danger::SharedBrowser))
        }
        "Browser.executeBrowserCommand" => any.with(Check::Refuse(Danger::Privileged)),
        "Browser.setDownloadBehavior" => any.with(Check::Downloads),
        _ => any,
    }
}

fn debugger(any: MethodPolicy, method: &str) -> MethodPolicy {
    let any = any.with(Setup::No).with(TypingRole::UnblocksPage).with(Handling::AwaitTabLock);
    match method {
        "Debugger.enable" => any.with(Setting::Debugger(DebuggerSetting::On)),
        "Debugger.disable" => any.with(Setting::Debugger(DebuggerSetting::Off)),
        "Debugger.setBreakpointsActive" => {
            any.with(Setting::Debugger(DebuggerSetting::Breakpoints))
        }
        "Debugger.setSkipAllPauses" => any.with(Setting::Debugger(DebuggerSetting::SkipPauses)),
        "Debugger.evaluateOnCallFrame" => any.with(Script::InParams),
        // A search would confirm a guess at any part of a secret.
        "Debugger.searchInContent" => any.with(AfterFill::Refused),
        _ => any,
    }
}

fn dom(any: MethodPolicy, method: &str) -> MethodPolicy {
    let any = any.with(TypingRole::ObservesPage).with(Payload::PagePart);
    match method {
        "DOM.getDocument" | "DOM.getFlattenedDocument" => any.with(Payload::Document),
        "DOM.focus" => any.with(FocusRole::MayMove),
        "DOM.performSearch" => any.with(Handling::Search),
        "DOM.describeNode" => any.with(Redirect::ToObject),
        "DOM.resolveNode" => any
            .with(Redirect::ToContext(ContextParam::ExecutionContextId))
            .with(Handling::EnterWorld(ContextParam::ExecutionContextId)),
        "DOM.setAttributeValue"
        | "DOM.setAttributesAsText"
        | "DOM.setNodeValue"
        | "DOM.setOuterHTML" => any.with(Script::InMarkup),
        "DOM.setFileInputFiles" => any.with(Check::Uploads),
        _ => any,
    }
}

fn dom_snapshot(any: MethodPolicy, method: &str) -> MethodPolicy {
    let any = any.with(TypingRole::ObservesPage).with(Payload::PagePart);
    match method {
        "DOMSnapshot.captureSnapshot" => any.with(Payload::Snapshot),
        _ => any,
    }
}

fn fetch(any: MethodPolicy, method: &str) -> MethodPolicy {
    let any = any.with(Setup::Yes).with(Credentials::Possible).with(Topic::AnySite);
    let reply = any.with(TypingRole::AnswersPage);
    let answer = |kind| reply.with(Handling::AnswerPaused(kind)).with(Output::PausedAnswered);
    match method {
        "Fetch.enable" => any.with(Handling::Intercept).with(Setting::FetchOn),
        "Fetch.disable" => any.with(Setting::FetchOff),
        "Fetch.requestPaused" => any.with(Output::RequestPaused),
        "Fetch.authRequired" => any.with(Output::Challenge),
        "Fetch.continueWithAuth" => reply.with(Handling::AnswerChallenge),
        "Fetch.getResponseBody" => reply.with(Credentials::None),
        "Fetch.continueRequest" => answer(PausedAnswer::Other).with(Check::Url),
        "Fetch.continueResponse" => answer(PausedAnswer::ContinueResponse),
        "Fetch.fulfillRequest" => answer(PausedAnswer::Fulfill),
        // Only `failRequest` matches today. A future method that resumes a request is checked too.
        _ if method.ends_with("Request") => answer(PausedAnswer::Other),
        _ => reply,
    }
}

fn input(any: MethodPolicy, method: &str) -> MethodPolicy {
    let any = any.with(TypingRole::Input(Input::Other));
    match method {
        "Input.dispatchKeyEvent" => any.with(TypingRole::Input(Input::Key)),
        "Input.insertText" => any.with(TypingRole::Input(Input::Text)),
        "Input.dispatchMouseEvent" => any.with(Notice::OnMousePress),
        "Input.dispatchDragEvent" => any.with(Check::Uploads).with(Literal::InPage),
        "Input.imeSetComposition" => any.with(Literal::InPage),
        _ => any,
    }
}

fn log(any: MethodPolicy, method: &str) -> MethodPolicy {
    let any = any.with(Topic::AnySite);
    match method {
        "Log.enable" => any.with(Setting::LogOn),
        "Log.disable" => any.with(Setting::LogOff),
        _ => any,
    }
}

fn network(any: MethodPolicy, method: &str) -> MethodPolicy {
    let any = any.with(Setup::Yes).with(Credentials::Possible).with(Topic::AnySite);
    match method {
        "Network.dataReceived" => any.with(Output::BodyChunk),
        "Network.streamResourceContent" => any.with(Handling::StreamBody).with(Output::BodyChunk),
        "Network.loadingFinished" | "Network.loadingFailed" => any.with(Output::BodyEnd),
        "Network.setExtraHTTPHeaders" => any.with(Literal::InHeaders),
        "Network.requestWillBeSentExtraInfo"
        | "Network.webSocketWillSendHandshakeRequest"
        | "Network.webSocketHandshakeResponseReceived" => any.with(Output::RawRequestHeaders),
        "Network.responseReceivedExtraInfo" => any.with(Output::RawResponseHeaders),
        "Network.getResponseBody" => any.with(Credentials::None).with(Payload::PagePart),
        "Network.emulateNetworkConditions" | "Network.emulateNetworkConditionsByRule" => {
            any.with(Handling::EmulateNetwork)
        }
        "Network.loadNetworkResource" => any.with(Check::UnwatchedUrl).with(Literal::InUrl),
        // A search would confirm a guess at any part of a secret.
        "Network.searchInResponseBody" => any.with(AfterFill::Refused).with(Credentials::None),
        // The chunks are cut at arbitrary points.
        "Network.directTCPSocketChunkSent" | "Network.directTCPSocketChunkReceived" => {
            any.with(Output::WithholdAfterFill)
        }
        _ => any,
    }
}

fn page(any: MethodPolicy, method: &str) -> MethodPolicy {
    let observer = any.with(TypingRole::ObservesPage);
    match method {
        "Page.navigate" => observer
            .with(Setup::UnlessScriptUrl)
            .with(Script::InUrl)
            .with(Check::Url)
            .with(Literal::InUrl)
            .with(Notice::Always)
            .with(Handling::Navigate),
        "Page.navigateToHistoryEntry" => observer.with(Notice::Always),
        "Page.reload" => observer.with(Script::InParams).with(Notice::Always),
        "Page.close" => observer.with(Setup::Yes),
        "Page.setDocumentContent" => any.with(Script::InParams).with(Handling::WriteDocument),
        "Page.handleJavaScriptDialog" => any.with(TypingRole::AnswersPage).with(Literal::InDialog),

        "Page.captureScreenshot" => observer
            .with(Notice::InPlaywrightOrPuppeteer)
            .with(Handling::Capture(Medium::Screen))
            .with(Payload::Picture),
        "Page.printToPDF" => observer.with(Handling::Capture(Medium::Print)),
        "Page.captureSnapshot" => observer,
        "Page.startScreencast" => any.with(Handling::StartScreencast),
        "Page.stopScreencast" => any.with(Handling::StopScreencast),
        "Page.screencastFrame" => any.with(Output::ScreencastFrame).with(Payload::Picture),
        // Chrome makes the video by itself, so no frame of it can be held back.
        "Page.startScreenRecording" => any
            .with(AfterFill::RefusedVideo)
            .with(Setting::Record(Recording::Video))
            .with(Output::VideoStream),
        "Page.stopScreenRecording" => any.with(AfterFill::RefusedVideo),

        "Page.createIsolatedWorld" => any.with(Setup::Yes).with(Check::WorldName),
        "Page.addScriptToEvaluateOnNewDocument" => any
            .with(Setup::UnlessRunImmediately)
            .with(Script::InParams)
            .with(Check::WorldName)
            .with(Handling::AddScript)
            .with(Setting::AddScript),
        "Page.addScriptToEvaluateOnLoad" => {
            any.with(Script::InParams).with(Handling::AddScript).with(Setting::AddScript)
        }
        "Page.removeScriptToEvaluateOnLoad" | "Page.removeScriptToEvaluateOnNewDocument" => {
            any.with(Setting::RemoveScript)
        }
        "Page.addCompilationCache" => any.with(Check::Refuse(Danger::Privileged)),
        // The cache has a format of its own.
        "Page.produceCompilationCache" => any.with(AfterFill::Refused),
        "Page.compilationCacheProduced" => any.with(Output::WithholdAfterFill),
        // A search would confirm a guess at any part of a secret.
        "Page.searchInResource" => any.with(AfterFill::Refused),

        "Page.setDownloadBehavior" => any.with(Check::Downloads),
        "Page.getResourceContent" => any.with(Payload::PagePart),
        "Page.getCookies" => any.with(Credentials::Possible),
        "Page.getFrameTree"
        | "Page.bringToFront"
        | "Page.setLifecycleEventsEnabled"
        | "Page.setInterceptFileChooserDialog"
        | "Page.setFontFamilies" => any.with(Setup::Yes),
        _ => any,
    }
}

fn runtime(any: MethodPolicy, method: &str) -> MethodPolicy {
    let any =
        any.with(Handling::EnterWorld(ContextParam::ExecutionContextId)).with(Payload::PagePart);
    let script = any.with(Script::InParams).with(Notice::ByScript).with(TypingRole::ObservesPage);
    match method {
        "Runtime.evaluate" => script
            .with(Redirect::ToContext(ContextParam::ContextId))
            .with(FocusRole::MayMove)
            .with(Handling::EnterWorld(ContextParam::ContextId)),
        "Runtime.callFunctionOn" => script
            .with(Redirect::ToObjectOrContext(ContextParam::ExecutionContextId))
            .with(FocusRole::MayName)
            .with(Handling::CallFunction)
            .with(Payload::FunctionResult),
        "Runtime.compileScript" => any.with(Script::InParams),
        "Runtime.getProperties" => any.with(Redirect::ToObject),
        "Runtime.releaseObject" => any.with(Redirect::ToObject).with(FocusRole::Releases),
        "Runtime.addBinding" => any.with(Setup::Yes).with(Check::WorldName),
        "Runtime.runIfWaitingForDebugger" => any.with(Setup::Yes).with(TypingRole::UnblocksPage),
        "Runtime.executionContextCreated" => any.with(Output::WithholdOwnWorld),
        _ => any,
    }
}

fn target(any: MethodPolicy, method: &str) -> MethodPolicy {
    let any = any.with(Setup::Yes);
    match method {
        "Target.exposeDevToolsProtocol"
        | "Target.sendMessageToTarget"
        | "Target.openDevTools"
        | "Target.setRemoteLocations" => any.with(Check::Refuse(Danger::RawChannel)),
        "Target.createTarget" => any.with(Check::Url).with(Literal::InUrl),
        "Target.getTargets" => any.with(Routing::ListsTargets).with(Output::Targets),
        "Target.getTargetInfo" => any.with(Routing::ListsTargets),
        "Target.createBrowserContext" => any.with(Check::Proxies).with(Handling::CreateContext),
        "Target.attachToTarget" => any.with(Handling::Attach).with(Routing::AttachReply),
        "Target.attachToBrowserTarget" => any.with(Routing::AttachReply),
        "Target.autoAttachRelated" => any.with(Handling::Attach),
        "Target.detachFromTarget" => any.with(Handling::Detach),
        "Target.closeTarget" => any.with(Handling::CloseTarget),
        "Target.attachedToTarget" => any.with(Routing::Attached),
        "Target.detachedFromTarget" => any.with(Routing::Detached),
        "Target.targetCreated" | "Target.targetInfoChanged" => {
            any.with(Routing::TargetChanged).with(Output::Targets)
        }
        "Target.targetDestroyed" => any.with(Routing::TargetClosed).with(Output::Targets),
        _ => any,
    }
}

/// Covers the domains that have rules for only a few single methods.
fn other(any: MethodPolicy, method: &str) -> MethodPolicy {
    match method {
        "Cast.startDesktopMirroring" | "Cast.startTabMirroring" => {
            any.with(Check::Refuse(Danger::Privileged))
        }
        // A search would confirm a guess at any part of a secret.
        "FindInPage.findFirst" => any.with(AfterFill::Refused),
        "HeadlessExperimental.beginFrame" => {
            any.with(Handling::Capture(Medium::Screen)).with(Payload::FramePicture)
        }
        // A heap snapshot gives ids to the objects of each world.
        "HeapProfiler.getObjectByHeapObjectId" => any.with(Check::Refuse(Danger::OwnWorld)),
        // These snapshots are cut at arbitrary points, or have a format of their own.
        "HeapProfiler.takeHeapSnapshot"
        | "HeapProfiler.startTrackingHeapObjects"
        | "LayerTree.makeSnapshot" => any.with(AfterFill::Refused),
        "HeapProfiler.addHeapSnapshotChunk" => any.with(Output::WithholdAfterFill),
        "IO.read" => any.with(Handling::ReadStream),
        "IO.close" => any.with(Handling::CloseStream),
        "Security.setIgnoreCertificateErrors" => {
            any.with(Handling::SetTlsException(TlsSwitch::Ignore))
        }
        "Security.setOverrideCertificateErrors" => {
            any.with(Handling::SetTlsException(TlsSwitch::Override))
        }
        "Tethering.bind" => any.with(Check::Refuse(Danger::RawChannel)),
        "Tracing.start" => {
            any.with(AfterFill::RefusedIfBinary).with(Setting::Record(Recording::Trace))
        }
        "Tracing.dataCollected" => any.with(Output::TraceEvents),
        "Tracing.tracingComplete" => any.with(Output::TraceStream),
        _ => any,
    }
}
