//! The columns of the table in [`super::methods`]. Each is read by one part of the proxy, and its
//! default is what happens to a method that the table does not name.

macro_rules! method_policy {
    ($($field:ident: $column:ident,)*) => {
        /// All that fillgate does about one method: to the command, and to its reply or the event.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct MethodPolicy {
            $(pub $field: $column,)*
        }

        $(impl Column for $column {
            fn set_in(self, policy: &mut MethodPolicy) {
                policy.$field = self;
            }
        })*
    };
}

// The columns stand in the order in which a command, and then its reply, meets them.
method_policy! {
    setup: Setup,
    redirect: Redirect,
    script: Script,
    check: Check,
    literal: Literal,
    notice: Notice,
    typing: TypingRole,
    focus: FocusRole,
    after_fill: AfterFill,
    handling: Handling,
    setting: Setting,
    routing: Routing,
    output: Output,
    credentials: Credentials,
    topic: Topic,
    payload: Payload,
}

pub(super) trait Column {
    fn set_in(self, policy: &mut MethodPolicy);
}

impl MethodPolicy {
    pub(super) fn with(mut self, value: impl Column) -> Self {
        value.set_in(&mut self);
        self
    }
}

/// Whether a command is one that clients send to set up each target that they find, or to leave
/// one. A privileged target accepts no other command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Setup {
    #[default]
    No,
    Yes,
    UnlessScriptUrl,
    UnlessRunImmediately,
}

/// Whether a library runs a script in a frame with this command, or follows up on its result. Such a
/// command for the PDF viewer is carried out in the PDF's own frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Redirect {
    #[default]
    Never,
    /// The command names an object, which is in that frame already.
    ToObject,
    ToContext(ContextParam),
    ToObjectOrContext(ContextParam),
}

/// Whether a command's parameters hold a script, which `restrict_evaluate` then searches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Script {
    #[default]
    None,
    InParams,
    /// The `url` may be a `javascript:` one.
    InUrl,
    /// The command edits the page as a script could.
    InMarkup,
}

/// What the guard checks before a command goes anywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Check {
    #[default]
    None,
    Refuse(Danger),
    Url,
    /// The request is not paused, so its redirects are not seen.
    UnwatchedUrl,
    Proxies,
    Uploads,
    Downloads,
    WorldName,
}

/// Where a command could hand a placeholder to a site as text, with no typing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Literal {
    #[default]
    None,
    InUrl,
    InHeaders,
    /// The text goes into the page, but not by a keyboard.
    InPage,
    /// The text answers a `prompt()`.
    InDialog,
}

/// Why a command is always refused. Each is a rule of the guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Danger {
    RawChannel,
    Privileged,
    SharedBrowser,
    OwnWorld,
}

/// Which client libraries pass a command's error on, so that it can carry the notice of a sealed
/// fill that failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Notice {
    #[default]
    Never,
    Always,
    InPlaywrightOrPuppeteer,
    InPuppeteerOrUnknown,
    OnMousePress,
    /// It depends on whether the script is the agent's or the library's.
    ByScript,
}

/// How a command affects the keys that are held back while they may become a placeholder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TypingRole {
    #[default]
    None,
    Input(Input),
    /// The command could see, or lose, the effect of held keys, so they go to the page first.
    ObservesPage,
    /// The page may be stalled until it gets the command, so the command never waits for keys.
    UnblocksPage,
    /// The command answers what the page has asked, so it waits for no other command at all.
    AnswersPage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Key,
    Text,
    Other,
}

/// What a command tells of the element that a client library is about to type into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FocusRole {
    #[default]
    None,
    /// The script may be the one with which the library focuses its element.
    MayName,
    /// The focus may move to an element that the command does not name.
    MayMove,
    /// The client releases an object, which may be that element.
    Releases,
}

/// When a command is refused because its answer could hold a secret and can't be scrubbed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AfterFill {
    #[default]
    Allowed,
    /// It is refused once its browser context has had a secret.
    Refused,
    /// It is refused once a secret may be on the screen.
    RefusedVideo,
    /// It is refused once any part of the browser has had a secret, unless it asks for plain JSON.
    RefusedIfBinary,
}

/// What the proxy does with an allowed command when its turn comes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Handling {
    #[default]
    Forward,
    /// fillgate answers it.
    Vault,
    /// The client's connection ends. The browser lives on, unless a client launched it.
    Disconnect,
    /// The target's tab is looked up first.
    Attach,
    /// A fill that the session has under way is cancelled.
    Detach,
    /// It is repeated if the browser forgets it.
    CloseTarget,
    /// A proxy of the client's choosing is noted.
    CreateContext,
    SetTlsException(TlsSwitch),
    /// At the browser's level, the patterns must not cover a sealed request.
    Intercept,
    /// While there are site lists, the conditions must not cover WebSockets.
    EmulateNetwork,
    /// What the client saw masked is restored, and where the request goes is checked.
    AnswerPaused(PausedAnswer),
    /// A placeholder in the credentials is filled, or the challenge is cancelled.
    AnswerChallenge,
    /// The script must stay out of the browser's own pages, even one that has yet to load.
    AddScript,
    /// The document is noted as the client's own.
    WriteDocument,
    /// A `javascript:` URL writes a document.
    Navigate,
    /// The command must stay out of fillgate's worlds.
    EnterWorld(ContextParam),
    /// The command must stay out of fillgate's worlds, and its script may be handed a placeholder.
    CallFunction,
    /// The command waits while fillgate's own scripts run in its tab.
    AwaitTabLock,
    /// A search for text is refused in a page that holds a secret.
    Search,
    /// Secrets are hidden in the page while the picture is taken.
    Capture(Medium),
    StartScreencast,
    StopScreencast,
    /// The read is served from the scrubbed stream.
    ReadStream,
    CloseStream,
    /// The reply is noted as the start of a body that goes on in events.
    StreamBody,
}

/// The two ways to turn off certificate checks. Each is undone only by its own method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TlsSwitch {
    Ignore,
    Override,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PausedAnswer {
    Fulfill,
    ContinueResponse,
    /// The request goes on or fails, and the client sets no response.
    Other,
}

/// The parameter in which a command names an execution context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContextParam {
    ContextId,
    ExecutionContextId,
}

impl ContextParam {
    pub fn name(self) -> &'static str {
        match self {
            Self::ContextId => "contextId",
            Self::ExecutionContextId => "executionContextId",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Screen,
    Print,
}

/// What a command changes in its session that the link must remember.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Setting {
    #[default]
    None,
    Debugger(DebuggerSetting),
    FetchOn,
    FetchOff,
    LogOn,
    LogOff,
    AddScript,
    RemoveScript,
    Record(Recording),
}

/// A recording that Chrome makes by itself, of which no part can be withheld.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recording {
    /// A trace covers the whole browser, and can hold screenshots.
    Trace,
    Video,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebuggerSetting {
    On,
    Off,
    Breakpoints,
    SkipPauses,
}

/// What a reply or an event tells the link about sessions and targets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Routing {
    #[default]
    None,
    /// The reply names a new session.
    AttachReply,
    /// The reply describes targets, which a person may have taken.
    ListsTargets,
    Attached,
    Detached,
    /// The event reports a target's URL.
    TargetChanged,
    TargetClosed,
}

/// What happens to a reply or an event on its way to a client. All that is forwarded is scrubbed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Output {
    #[default]
    Scrub,
    /// The event is dropped once its browser context has had a secret.
    WithholdAfterFill,
    /// The event is dropped if the execution context is one of fillgate's own.
    WithholdOwnWorld,
    /// The message has a chunk of a response body, and the chunks are scrubbed as one text.
    BodyChunk,
    /// What was held back of a response body is sent before this event.
    BodyEnd,
    /// The request is remembered as it is and as the client sees it.
    RequestPaused,
    /// The challenge is remembered, since its answer does not name the origin.
    Challenge,
    /// The browser-level targets of fillgate and of other clients are left out.
    Targets,
    /// The reply says whether the request is still paused.
    PausedAnswered,
    /// The headers are those on the wire, so they have a sealed value in the clear.
    RawRequestHeaders,
    RawResponseHeaders,
    /// The frame is held until the page has been checked for secrets.
    ScreencastFrame,
    /// The reply names the stream of a video, which can't be read after a fill.
    VideoStream,
    /// The event names the stream of a trace, which can't be read after a fill if it is binary.
    TraceStream,
    /// The event has part of a trace, whose pictures are taken out after a fill.
    TraceEvents,
}

/// Whether `hide_credentials` searches a reply or an event for cookies and authorization headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Credentials {
    #[default]
    None,
    Possible,
}

/// Whose values the scrubber looks for in a reply or an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Topic {
    /// The message concerns only the sites that its tab has shown.
    #[default]
    Tab,
    /// It reports requests, storage or logs, and so may name a site before the tab shows it.
    AnySite,
}

/// The shape of a reply or an event, where the scrubber reads more in it than strings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Payload {
    #[default]
    Other,
    /// `data` is a picture, which was masked in the page.
    Picture,
    /// `screenshotData` is such a picture.
    FramePicture,
    /// The message has part of a page's content, where a secret may be spread over elements.
    PagePart,
    /// The message has page content, perhaps as a tree of lists that each begin with a tag's name.
    FunctionResult,
    /// It has a page's whole DOM.
    Document,
    /// It has a page's whole DOM, with the strings in a table.
    Snapshot,
    AccessibilityNodes,
    AccessibilityTree,
}

impl Payload {
    pub fn is_accessibility(self) -> bool {
        matches!(self, Self::AccessibilityNodes | Self::AccessibilityTree)
    }

    pub fn is_whole_page(self) -> bool {
        matches!(self, Self::Document | Self::Snapshot | Self::AccessibilityTree)
    }
}
