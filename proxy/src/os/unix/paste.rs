//! Reads a secret that may be long, or have several lines, from the terminal without echo.
//!
//! A prompt library reads one line of at most 4 KiB. It would cut a key short, and leave the other
//! lines of a key file on the screen and in the shell's history.

use std::io::{self, Write};

use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex};
use zeroize::Zeroizing;

/// This is more than the vault takes, so that the vault's error is the one that is shown.
const MAX_BYTES: usize = 64 << 10;
/// A read ends after this many tenths of a second with no input, which a paste never has.
const PAUSE: u8 = 3;
const CTRL_C: u8 = 0x03;
const CTRL_D: u8 = 0x04;
const CTRL_U: u8 = 0x15;

/// Enter ends a single line or a whole key file, and Ctrl-D any other text.
pub fn read_pasted(prompt: &str) -> io::Result<Zeroizing<String>> {
    let modes = termios::tcgetattr(io::stdin())?;
    let mut hidden = modes.clone();
    // Ctrl-C is read as a byte, so that the terminal is restored first.
    hidden.local_modes.remove(LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG);
    hidden.input_modes.remove(termios::InputModes::ICRNL);
    hidden.special_codes[SpecialCodeIndex::VMIN] = 0;
    hidden.special_codes[SpecialCodeIndex::VTIME] = PAUSE;
    termios::tcsetattr(io::stdin(), OptionalActions::Flush, &hidden)?;
    let read = io::stderr().write_all(prompt.as_bytes()).and_then(|()| read_to_end());
    termios::tcsetattr(io::stdin(), OptionalActions::Flush, &modes)?;
    eprintln!();
    let bytes = read?;
    let text = str::from_utf8(&bytes).map_err(|_| io::Error::other("the value is not UTF-8"))?;
    Ok(Zeroizing::new(text.to_owned()))
}

fn read_to_end() -> io::Result<Zeroizing<Vec<u8>>> {
    let mut text = Zeroizing::new(Vec::with_capacity(MAX_BYTES));
    let (mut chunk, mut last, mut was_told) = (Zeroizing::new([0; 1024]), 0, false);
    loop {
        let length = rustix::io::read(io::stdin(), &mut chunk[..])?;
        for &byte in &chunk[..length] {
            match byte {
                CTRL_C => return Err(io::ErrorKind::Interrupted.into()),
                CTRL_D => return Ok(text),
                CTRL_U => text.clear(),
                0x08 | 0x7f => while text.pop().is_some_and(|byte| byte & 0xc0 == 0x80) {},
                b'\n' if last == b'\r' => {}
                _ if text.len() == MAX_BYTES => {}
                b'\r' => text.push(b'\n'),
                _ => text.push(byte),
            }
            last = byte;
        }
        if length > 0 {
            continue;
        }
        // A terminal that has hung up reads as empty too.
        termios::tcgetattr(io::stdin())?;
        if is_whole(&text) {
            // The Enter after a single line is no part of it.
            if text.iter().filter(|byte| **byte == b'\n').count() == 1 {
                text.pop();
            }
            return Ok(text);
        }
        if text.contains(&b'\n') && !std::mem::replace(&mut was_told, true) {
            eprint!("\nIt has several lines; press Ctrl-D after the last. ");
        }
    }
}

fn is_whole(text: &[u8]) -> bool {
    let Some(lines) = text.strip_suffix(b"\n") else { return false };
    let last = lines.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    last.starts_with(b"-----END ") || !lines.contains(&b'\n') && !lines.starts_with(b"-----BEGIN ")
}
