//! Platform-specific code, and helpers for files, the terminal and logging.

pub mod confine;
pub mod disk;
pub mod env;
pub mod logging;
pub mod mounted;
pub mod outlet;
pub mod stderr;
pub mod terminal;
pub mod threads;
pub mod unix;
