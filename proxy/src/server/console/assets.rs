//! The page's files, built into the binary. They are the same for everyone, and need no key.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! files {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("ui/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &files![
    "index.html",
    "theme.css",
    "views.css",
    "tabs.css",
    "favicon.svg",
    "favicon-asking.svg",
    "activity.js",
    "agents.js",
    "alerts.js",
    "api.js",
    "dialogs.js",
    "dom.js",
    "editor.js",
    "extra.js",
    "faults.js",
    "icons.js",
    "items.js",
    "keys.js",
    "live-input.js",
    "live-view.js",
    "main.js",
    "managers.js",
    "order.js",
    "passwords.js",
    "patch.js",
    "player.js",
    "prompts.js",
    "recordings.js",
    "rows.js",
    "saved-logins.js",
    "search.js",
    "status.js",
    "stray.js",
    "tabs.js",
    "words.js",
];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let kind = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let path = format!("/{}", name.trim_end_matches("index.html"));
        router.route(&path, get(async move || ([(CONTENT_TYPE, kind)], text)))
    })
}
