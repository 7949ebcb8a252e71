//! A person's mouse and keyboard.

use super::Done;

calls! {
    "Input.dispatchKeyEvent": Key<'a> {
        r#type: &'static str,
        modifiers: u8,
        key: &'a str,
        code: &'a str,
        windows_virtual_key_code: u16,
    } maybe {
        text: &'a str,
        /// These editing commands work alike on each platform, whereas their keys do not.
        commands: [&'static str; 1],
    } -> Done;
    "Input.dispatchMouseEvent": Mouse {
        r#type: &'static str,
        x: f64,
        y: f64,
        modifiers: u8,
        button: &'static str,
        buttons: u8,
        click_count: u8,
        delta_x: f64,
        delta_y: f64,
    } -> Done;
    "Input.insertText": InsertText<'a> { text: &'a str } -> Done;
}
