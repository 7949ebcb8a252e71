//! A client's inbound traffic: commands and typing, and the order in which they reach the browser.

pub mod challenges;
pub mod commands;
pub mod focus;
pub mod keyboard;
pub mod notice;
pub mod pdf_viewer;
pub mod prepare;
pub mod queues;
pub mod scripted;
pub mod taken;
#[cfg(test)]
mod testing;
pub mod vault_domain;
