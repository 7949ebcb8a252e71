//! What the whole process shares.

pub mod approval;
pub mod audit;
pub mod clients;
pub mod config;
pub mod console_tokens;
pub mod managers;
pub mod metrics;
pub mod rate_limiter;
pub mod reporter;
pub mod secrets;
pub mod traffic;
