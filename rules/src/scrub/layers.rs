//! A list whose first part is shared, so that adding to it copies nothing.

use std::ops::Index;
use std::sync::Arc;

pub struct Layers<T> {
    shared: Arc<Vec<T>>,
    /// These are numbered after the shared ones.
    pub own: Vec<T>,
}

impl<T> Layers<T> {
    /// Prepares a list that has no shared part for [`Self::extension`].
    pub fn into_shared(self) -> Self {
        debug_assert!(self.shared.is_empty());
        Self { shared: Arc::new(self.own), own: Vec::new() }
    }

    /// Returns a list that begins with this one's entries, which must all be shared.
    pub fn extension(&self) -> Self {
        debug_assert!(self.own.is_empty());
        Self { shared: self.shared.clone(), own: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.shared.len() + self.own.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, number: usize) -> Option<&T> {
        (number < self.len()).then(|| &self[number])
    }

    pub fn push(&mut self, entry: T) {
        self.own.push(entry);
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.shared.iter().chain(&self.own)
    }
}

impl<T> Default for Layers<T> {
    fn default() -> Self {
        Self { shared: Arc::default(), own: Vec::new() }
    }
}

impl<T> Index<usize> for Layers<T> {
    type Output = T;

    #[inline]
    fn index(&self, number: usize) -> &T {
        self.shared.get(number).unwrap_or_else(|| &self.own[number - self.shared.len()])
    }
}
