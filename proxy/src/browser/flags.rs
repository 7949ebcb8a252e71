//! The command line of a launched browser.

use std::sync::Once;

use super::Launch;
use crate::os::unix;

const ALWAYS: [&str; 7] = [
    "--remote-debugging-pipe",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    // A sandboxed `srcdoc` frame in a process of its own starts before it can get the site lists.
    "--disable-features=IsolateSandboxedIframes",
];

/// Automation libraries launch with these, and rely on them. A client that connects can't add them.
const FOR_AUTOMATION: [&str; 18] = [
    // Agents work in tabs and windows that are not in front.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    // A page that comes back from the cache fires no load event.
    "--disable-back-forward-cache",
    // A script acts sooner and more often than a person, and can't answer the browser's dialogs.
    "--allow-pre-commit-input",
    "--disable-hang-monitor",
    "--disable-ipc-flooding-protection",
    "--disable-popup-blocking",
    "--disable-prompt-on-repost",
    "--disable-search-engine-choice-screen",
    "--disable-features=DestroyProfileOnBrowserClose,LensOverlay,MediaRouter,Translate",
    // A page loads as it was asked for, and looks the same on each machine.
    "--disable-features=HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,OptimizationHints,PaintHolding",
    "--disable-features=AvoidUnnecessaryBeforeUnloadCheckSync,ThirdPartyStoragePartitioning",
    "--disable-field-trial-config",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--enable-unsafe-swiftshader",
    "--force-color-profile=srgb",
];

/// With these, a headless browser has a mouse, and no scrollbar takes room from the page.
const HEADLESS_FOR_AUTOMATION: [&str; 3] = [
    "--hide-scrollbars",
    "--mute-audio",
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
];

/// Returns the flags for a launch. The person's own come last, so they win.
pub fn of(launch: &Launch, profile: Option<String>) -> Vec<String> {
    let mut flags = ALWAYS.to_vec();
    match &launch.by_client {
        Some(client) => flags.extend(client.flags.passed.iter().map(String::as_str)),
        None if launch.headless => {
            flags.extend(FOR_AUTOMATION.iter().chain(&HEADLESS_FOR_AUTOMATION))
        }
        None => flags.extend(FOR_AUTOMATION),
    }
    if launch.kept_profile.is_some() {
        // Without this, Chrome drops each cookie that has no expiry date.
        flags.push("--restore-last-session");
    }
    flags.extend(profile.as_deref());
    // A client's cookies may be encrypted with the person's keychain. No other profile may ask it.
    if profile.is_some() && launch.by_client.as_ref().is_none_or(|it| it.site_data.is_none()) {
        flags.extend(["--password-store=basic", "--use-mock-keychain"]);
    }
    if launch.headless {
        // With no window, the pages behind its address bar only slow the start.
        flags.extend(["--headless", "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup"]);
    }
    if unix::is_root() {
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            tracing::warn!("running as root, where Chrome starts only without its sandbox");
        });
        flags.push("--no-sandbox");
    }
    if launch.has_flag("--remote-debugging-port") {
        tracing::warn!("--remote-debugging-port opens a way round fillgate");
    }
    flags.extend(launch.arguments.iter().map(String::as_str));
    if flags.iter().all(|flag| flag.starts_with('-') && *flag != "--no-startup-window") {
        let opens_pages = launch.by_client.as_ref().is_some_and(|it| !it.flags.pages.is_empty());
        flags.push(if opens_pages { "--no-startup-window" } else { "about:blank" });
    }
    with_merged_lists(flags.into_iter().map(String::from).collect())
}

/// Chrome reads only the last of each of these lists, so they are joined.
fn with_merged_lists(mut flags: Vec<String>) -> Vec<String> {
    for name in ["--disable-features=", "--enable-features=", "--blink-settings="] {
        let lists: Vec<_> = flags.extract_if(.., |flag| flag.starts_with(name)).collect();
        let lists: Vec<_> = lists.iter().map(|flag| &flag[name.len()..]).collect();
        if !lists.is_empty() {
            flags.insert(0, format!("{name}{}", lists.join(",")));
        }
    }
    flags
}
