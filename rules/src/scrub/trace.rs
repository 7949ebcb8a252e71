//! Takes the pictures out of a JSON trace. Chrome draws them by itself, so none was masked.

use memchr::{memchr, memmem};

/// Tools that read a trace expect each screenshot to decode, so it becomes a grey square.
const GREY_JPEG: &str = "\
    /9j/4AAQSkZJRgABAgAAAQABAAD/2wBDAAgEBAQEBAUFBQUFBQYGBgYGBgYGBgYGBgYHBwcICAgHBwcGBgcHCAgICAkJ\
    CQgICAgJCQoKCgwMCwsODg4RERT/xABKAAEAAAAAAAAAAAAAAAAAAAAAAQEAAAAAAAAAAAAAAAAAAAAAEAEAAAAAAAAA\
    AAAAAAAAAAAAEQEAAAAAAAAAAAAAAAAAAAAA/8AAEQgACAAIAwESAAISAAMSAP/aAAwDAQACEQMRAD8AAA//2Q==";

/// Each is the start of a member that holds a picture in base64, and what replaces that. Page text
/// in a trace has its quotes escaped, so it can't match.
const PICTURES: [(&str, &str); 2] = [(r#""snapshot":""#, GREY_JPEG), (r#""skp64":""#, "")];

#[derive(Default)]
pub struct TracePictures {
    /// These bytes may be the start of such a member.
    held: Vec<u8>,
    is_in_picture: bool,
}

impl TracePictures {
    pub fn remove_from(trace: &str) -> String {
        String::from_utf8_lossy(&Self::default().push(trace.as_bytes(), true)).into_owned()
    }

    /// Takes the next piece of a trace, and returns the bytes that are ready.
    pub fn push(&mut self, piece: &[u8], is_last: bool) -> Vec<u8> {
        let text = [&std::mem::take(&mut self.held), piece].concat();
        let found = PICTURES.iter().flat_map(|(start, blank)| {
            memmem::find_iter(&text, start).map(move |at| (at + start.len(), blank))
        });
        let mut found: Vec<_> = found.collect();
        found.sort_unstable();
        let (mut found, mut ready, mut at) = (found.into_iter(), Vec::new(), 0);
        loop {
            if self.is_in_picture {
                let Some(length) = memchr(b'"', &text[at..]) else { return ready };
                (at, self.is_in_picture) = (at + length, false);
            }
            let Some((start, blank)) = found.find(|(start, _)| *start > at) else { break };
            ready.extend_from_slice(&text[at..start]);
            ready.extend_from_slice(blank.as_bytes());
            (at, self.is_in_picture) = (start, true);
        }
        let kept = if is_last { 0 } else { PICTURES[0].0.len() - 1 };
        let end = text.len().saturating_sub(kept).max(at);
        ready.extend_from_slice(&text[at..end]);
        self.held = text[end..].to_vec();
        ready
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pictures_go_however_the_trace_is_cut() {
        let trace = |jpeg, drawing| {
            let rest = r#""snapshot":{"a":"\"snapshot\":\"b"}"#;
            format!(r#"[{{"snapshot":"{jpeg}"}},{{"skp64":"{drawing}",{rest}}}]"#)
        };
        let (whole, expected) = (trace("/9j/secret", "c2tp"), trace(GREY_JPEG, ""));
        assert_eq!(TracePictures::remove_from(&whole), expected);
        for size in 1..whole.len() {
            let mut pictures = TracePictures::default();
            let pieces = whole.as_bytes().chunks(size);
            let mut left: Vec<u8> = pieces.flat_map(|piece| pictures.push(piece, false)).collect();
            left.extend(pictures.push(&[], true));
            assert_eq!(String::from_utf8(left).unwrap(), expected, "{size}");
        }
    }
}
