//! The cells of one CSV row.

use csv::StringRecord;

use super::columns::Columns;
use super::format::Format;
use super::roboform;
use crate::item::external::{ExternalItem, key};

/// Keeps track of the cells that were read, so that the report can name all the others.
pub struct Cells<'a> {
    pub columns: &'a Columns,
    pub record: &'a StringRecord,
    is_read: Vec<bool>,
}

impl<'a> Cells<'a> {
    pub fn new(columns: &'a Columns, record: &'a StringRecord) -> Self {
        Self { columns, record, is_read: vec![false; record.len()] }
    }

    /// Returns the cell untrimmed, or `None` if the row has no such cell.
    pub fn exact(&mut self, column: Option<usize>) -> Option<&'a str> {
        let cell = self.record.get(column?)?;
        self.is_read[column?] = true;
        let is_unset = self.columns.format == Format::RoboForm && cell == roboform::UNSET;
        Some(if is_unset { "" } else { cell })
    }

    pub fn text(&mut self, column: Option<usize>) -> &'a str {
        self.exact(column).unwrap_or_default().trim()
    }

    pub fn named(&mut self, key: &str) -> &'a str {
        self.text(self.columns.position(key))
    }

    pub fn is_set(&mut self, flag: &str) -> bool {
        let flag = self.named(flag);
        !["", "false", "no"].contains(&key(flag).as_str()) && flag.parse::<f64>() != Ok(0.0)
    }

    /// Looks at a cell without counting it as read.
    pub fn peek(&self, key: &str) -> &'a str {
        self.columns.position(key).and_then(|at| self.record.get(at)).unwrap_or_default().trim()
    }

    /// Marks as unused each of the first `count` columns that has a value and was not read.
    pub fn mark_unread_unused(mut self, item: &mut ExternalItem, count: usize) {
        for (at, label) in self.columns.labels().iter().enumerate().take(count) {
            if self.is_read.get(at) == Some(&false) && !self.text(Some(at)).is_empty() {
                item.mark_unused(label.clone());
            }
        }
    }
}
