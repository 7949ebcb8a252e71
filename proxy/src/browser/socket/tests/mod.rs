//! Seeded random traffic, with tungstenite as the reference.
#![expect(clippy::disallowed_methods, reason = "these tests write to no client")]

mod oracle;

use futures_util::{SinkExt, StreamExt};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};

use super::*;
use oracle::{MAX_MESSAGE_BYTES, check_reader};

#[test]
fn the_reader_finds_the_messages_that_tungstenite_finds() {
    let mut random = StdRng::seed_from_u64(1);
    let mut messages = 0;
    for case in 0..4000 {
        let role = [Role::Server, Role::Client][case % 2];
        let mut frames = Vec::new();
        for _ in 0..4 {
            push_message(&mut frames, role, &mut random);
        }
        for _ in 0..random.random_range(0..3) {
            let at = random.random_range(0..frames.len());
            frames[at] ^= 1 << random.random_range(0..8);
        }
        messages += check_reader(&frames, role, *[1, 3, 100, 4096].choose(&mut random).unwrap());
    }
    assert!(messages > 4000, "only {messages} messages were read");
}

/// Adds a text in fragments, with other frames between them. It may be just over the limit.
fn push_message(frames: &mut Vec<u8>, role: Role, random: &mut StdRng) {
    let sizes = [0, 1, 2, 5, 9, 20, 125, 126, MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES + 1];
    let text = text_of(*sizes.choose(random).unwrap(), random);
    let mut push = |opcode, is_final, payload: &[u8], random: &mut StdRng| {
        let mask: Option<[u8; 4]> = (role == Role::Server).then(|| random.random());
        let header = FrameHeader { opcode, is_final, mask, ..FrameHeader::default() };
        header.format(payload.len() as u64, frames).unwrap();
        let keys = mask.unwrap_or_default().into_iter().cycle();
        frames.extend(payload.iter().zip(keys).map(|(byte, key)| byte ^ key));
    };
    let (mut rest, mut kind) = (text.as_bytes(), Data::Text);
    loop {
        let is_final = random.random_bool(0.6);
        let size = if is_final { rest.len() } else { random.random_range(0..=rest.len()) };
        push(OpCode::Data(kind), is_final, &rest[..size], random);
        (rest, kind) = (&rest[size..], Data::Continue);
        match random.random_range(0..30) {
            0 => push(OpCode::from(random.random_range(0..16)), random.random(), b"", random),
            1 => push(OpCode::Control(Control::Ping), true, &[0; 126], random),
            2..6 => push(OpCode::Control(Control::Ping), true, &[0xff; 125], random),
            6..9 => push(OpCode::Control(Control::Pong), true, b"x", random),
            _ => {}
        }
        if is_final {
            return;
        }
    }
}

fn text_of(size: usize, random: &mut StdRng) -> String {
    let mut text = String::new();
    while text.len() < size {
        let next = *['a', '"', 'é', '€', '😀'].choose(random).unwrap();
        text.push(if text.len() + next.len_utf8() > size { '.' } else { next });
    }
    text
}

#[tokio::test]
async fn tungstenite_reads_what_the_writer_echoes_and_gets_its_pongs() {
    let mut random = StdRng::seed_from_u64(2);
    for (role, peer_role) in [(Role::Server, Role::Client), (Role::Client, Role::Server)] {
        // Each size is at the edge of a header's form, or of a batch.
        let sizes = [0, 1, 125, 126, BATCH_BYTES - 9, 65_535, 65_536, 3 * BATCH_BYTES + 1];
        let texts: Vec<_> =
            (0..60).map(|_| text_of(*sizes.choose(&mut random).unwrap(), &mut random)).collect();
        let (ours, theirs) = tokio::io::duplex(1021);
        let (mut reader, mut writer, _) = split(ours, role, 1 << 20);
        let (echo, mut queue) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Some(Ok(text)) = reader.next().await {
                echo.send(text).unwrap();
            }
        });
        tokio::spawn(async move {
            loop {
                match writer.next_of(&mut queue).await.unwrap() {
                    text if text == "close" => break writer.close(CloseCode::Away, "bye").await,
                    text => writer.feed_text(text).await.unwrap(),
                }
            }
        });

        let mut peer = WebSocketStream::from_raw_socket(theirs, peer_role, None).await;
        for (number, batch) in (0_u8..).zip(texts.chunks(5)) {
            peer.send(Message::Ping(vec![number; 7].into())).await.unwrap();
            for text in batch {
                peer.send(Message::text(text)).await.unwrap();
            }
            assert_eq!(peer.next().await.unwrap().unwrap(), Message::Pong(vec![number; 7].into()));
            for text in batch {
                assert!(peer.next().await.unwrap().unwrap() == Message::text(text));
            }
        }
        peer.send(Message::text("close")).await.unwrap();
        let Some(Ok(Message::Close(Some(close)))) = peer.next().await else { panic!("no close") };
        assert_eq!((close.code, close.reason.as_str()), (CloseCode::Away, "bye"));
    }
}
