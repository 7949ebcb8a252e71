//! A client's outbound traffic: scrubbed messages, streams, pictures and paused requests.

pub mod backlog;
pub mod capture;
pub mod screencast;
pub mod scrub;
pub mod shown;
pub mod streams;
pub mod targets;
