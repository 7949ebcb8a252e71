//! What the gate remembers: messages for afterwards, and requests that clients must never read.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use fillgate_rules::SessionId;
use fillgate_rules::cdp::Message;

const MAX_HELD_BYTES: usize = 64 << 20;
/// Chrome keeps the bodies of far fewer.
const MAX_HIDDEN_REQUESTS: usize = 100_000;

/// A session, and the frame, target or session that an event in it describes.
pub type Topic = (SessionId, String);

#[derive(Default)]
pub struct Held {
    /// The key gives the order of arrival.
    messages: BTreeMap<u64, Message>,
    by_topic: HashMap<Topic, u64>,
    count: u64,
    bytes: usize,
}

#[derive(Default)]
pub struct HiddenRequests {
    ids: HashSet<Arc<str>>,
    oldest_first: VecDeque<Arc<str>>,
}

impl Held {
    pub fn has_room_for(&self, message: &Message) -> bool {
        self.bytes + message.size() <= MAX_HELD_BYTES
    }

    pub fn add_reply(&mut self, reply: Message) {
        self.count += 1;
        self.bytes += reply.size();
        self.messages.insert(self.count, reply);
    }

    /// Holds an event in place of the last one on its topic.
    pub fn add_event(&mut self, topic: Topic, event: Message) {
        self.remove(&topic);
        if self.has_room_for(&event) {
            self.add_reply(event);
            self.by_topic.insert(topic, self.count);
        }
    }

    /// Returns whether an event on this topic was held.
    pub fn remove(&mut self, topic: &Topic) -> bool {
        let event = self.by_topic.remove(topic).and_then(|place| self.messages.remove(&place));
        event.inspect(|event| self.bytes -= event.size()).is_some()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Message> + use<> {
        std::mem::take(self).messages.into_values()
    }
}

impl HiddenRequests {
    pub fn add(&mut self, id: &str) {
        let id = Arc::<str>::from(id);
        if self.ids.insert(id.clone()) {
            self.oldest_first.push_back(id);
        }
        if self.ids.len() > MAX_HIDDEN_REQUESTS
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.ids.remove(&oldest);
        }
    }

    pub fn has(&self, id: &str) -> bool {
        self.ids.contains(id)
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }
}
