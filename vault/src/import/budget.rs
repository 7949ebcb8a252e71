//! How much one import may hold. A file's size does not bound the memory, since a row or a value of
//! a few bytes takes hundreds once it is read.

use crate::error::Invalid;

/// This is twice what a vault holds, which leaves room for duplicates and the trash.
pub const MAX_ROWS: usize = 200_000;
const MAX_VALUES: usize = 10_000_000;

/// The values in the files of one import so far.
#[derive(Default)]
pub struct Values(usize);

impl Values {
    /// Counts a file before it is parsed, by all that can separate two values in any format.
    pub fn add(&mut self, file: &[u8]) -> Result<(), Invalid> {
        for piece in file.chunks(1 << 16) {
            let is_separator = |byte: &&u8| matches!(byte, b',' | b';' | b'\t' | b'|' | b'\n');
            self.0 += piece.iter().filter(is_separator).count();
            if self.0 > MAX_VALUES {
                return Err(too_many(MAX_VALUES, "values"));
            }
        }
        Ok(())
    }
}

pub fn check_rows(count: usize) -> Result<(), Invalid> {
    if count > MAX_ROWS { Err(too_many(MAX_ROWS, "rows")) } else { Ok(()) }
}

/// Collects rows, and stops at the first that is over the limit.
pub fn collect<T>(rows: impl Iterator<Item = T>) -> Result<Vec<T>, Invalid> {
    let rows: Vec<_> = rows.take(MAX_ROWS + 1).collect();
    check_rows(rows.len()).map(|()| rows)
}

fn too_many(limit: usize, what: &str) -> Invalid {
    Invalid::new(format!("the export has over {limit} {what}; split it, and import each part"))
}
