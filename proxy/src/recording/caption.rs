//! The origin and title that are stored with a frame. Like the audit log, they hold no path and no
//! query.

use fillgate_rules::scrub::Scrubber;
use fillgate_rules::{Origin, TabId};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

const MAX_TITLE_CHARS: usize = 200;
/// Chrome puts this mark before an address that has right-to-left letters.
const LEFT_TO_RIGHT: char = '\u{202a}';

/// Returns the origin and the title. A title that could show a path or a secret is left empty.
pub fn caption(
    scrubber: &Scrubber,
    tab: &TabId,
    url: &str,
    title: &str,
) -> (Option<String>, String) {
    let origin = Origin::of_url(url);
    let is_own = origin.as_ref().is_some_and(|origin| !is_address(title, &origin.host()))
        && !is_file_name(title, url);
    let title = match is_own && !scrubber.finds(title, Some(tab)) {
        true => title.chars().take(MAX_TITLE_CHARS).collect(),
        false => String::new(),
    };
    (origin.map(|origin| scrubber.text(origin.into()).into_string()), title)
}

/// Chrome uses the address as the title of a page that has none, with the host in Unicode. During a
/// navigation that may be the other page's address, so any host counts.
fn is_address(title: &str, host: &str) -> bool {
    let title = title.trim_start_matches(LEFT_TO_RIGHT);
    // The address of a site's front page has no slash.
    let Some((start, _)) = title.split_once('/') else {
        let with_port = title.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        let Ok(name) = Host::parse(with_port.map_or(title, |(name, _)| name)) else { return false };
        let name = name.to_string();
        return name == host.trim_start_matches("www.")
            || name == host
            || with_port.is_some_and(|(name, _)| name.contains(['.', '[']) || name == "localhost");
    };
    start.contains(['.', ':']) && !start.contains(' ')
        || Host::parse(start).is_ok_and(|start| start.to_string() == host)
        || title.contains(host.trim_start_matches("www."))
}

/// Chrome names a PDF by the end of its path, and adds the size for an image: `name (1×1)`.
fn is_file_name(title: &str, url: &str) -> bool {
    let size = title.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (")?.1.split_once('×'));
    let is_last_segment = |url: Url| {
        let name = url.path().rsplit('/').next().unwrap_or_default();
        title == name || title == percent_decode_str(name).decode_utf8_lossy()
    };
    size.is_some_and(|(width, height)| [width, height].iter().all(|it| it.parse::<u32>().is_ok()))
        || Url::parse(url).is_ok_and(is_last_segment)
}

#[cfg(test)]
#[expect(clippy::disallowed_methods, reason = "no secret is in these tests")]
mod tests {
    use super::*;

    #[test]
    fn a_title_is_kept_unless_it_comes_from_an_address() {
        let kept =
            |url, title| caption(&Scrubber::new([]), &TabId::new("tab"), url, title).1 == title;
        for (url, title) in [
            ("http://xn--bcher-kva/reset", "bücher/reset"),
            ("http://shop.localhost:8080/", "shop.localhost:8080"),
            ("https://next.example/", "127.0.0.1:8080"),
            ("https://www.shop.example/", "shop.example"),
            ("https://next.example/", "last.example/reset?token=a b"),
            ("https://shop.example/reset", "At https://shop.example/reset"),
            ("https://shop.example/my%20token.pdf?a", "my token.pdf"),
            ("https://shop.example/next", "token.png (640×480)"),
        ] {
            assert!(!kept(url, title), "{title}");
        }
        for title in ["AC/DC tickets", "Step 1/3", "Inbox (3)", "Node.js", "10:30", "Your cart"] {
            assert!(kept("https://shop.example/cart", title), "{title}");
        }
    }
}
