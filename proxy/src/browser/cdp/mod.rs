//! The calls that fillgate makes for itself, as types. A client's commands stay raw JSON.
//!
//! Each reply declares only what fillgate reads. A missing required member fails the call, so that
//! no decision rests on an empty id.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A command's parameters, with its name and the shape of its result.
pub trait Call: Serialize {
    const METHOD: &'static str;
    type Reply: DeserializeOwned + Send + 'static;
}

/// The result of a call that has none, or whose result is not read.
pub type Done = serde::de::IgnoredAny;

/// Declares each call's parameters as a struct. Chrome rejects `null`, so `None` is left out.
macro_rules! calls {
    ($(
        $(#[$meta:meta])*
        $method:literal: $name:ident $(<$life:lifetime>)? {
            $($(#[$doc:meta])* $field:ident: $kind:ty),* $(,)?
        } $(maybe {
            $($(#[$optional_doc:meta])* $optional:ident: $optional_kind:ty),* $(,)?
        })? -> $reply:ty;
    )*) => {$(
        $(#[$meta])*
        #[derive(serde::Serialize)]
        #[serde(rename_all = "camelCase")]
        pub struct $name $(<$life>)? {
            $($(#[$doc])* pub $field: $kind,)*
            $($(
                $(#[$optional_doc])*
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $optional: Option<$optional_kind>,
            )*)?
        }

        impl $(<$life>)? $crate::browser::cdp::Call for $name $(<$life>)? {
            const METHOD: &'static str = $method;
            type Reply = $reply;
        }
    )*};
}

pub mod agent;
pub mod browser;
pub mod dom;
pub mod input;
pub mod network;
pub mod page;
pub mod runtime;
pub mod target;

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_parameter_that_is_none_is_left_out_and_none_at_all_is_an_object() {
        let capture =
            page::CaptureScreenshot { format: "jpeg", quality: 0, optimize_for_speed: None };
        assert_eq!(json!(capture), json!({ "format": "jpeg", "quality": 0 }));
        assert_eq!(json!(page::GetFrameTree {}), json!({}));
    }

    #[test]
    fn a_frame_with_no_loader_is_no_frame() {
        let read = |frame| {
            serde_json::from_value::<page::FrameTrees>(json!({ "frameTree": { "frame": frame } }))
        };
        assert!(
            read(json!({ "id": "F", "loaderId": "L", "url": "", "securityOrigin": "" })).is_ok()
        );
        assert!(read(json!({ "id": "F", "url": "", "securityOrigin": "" })).is_err());
    }
}
