//! Numbers the distinct dates or keys of a table.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Distinct texts, with ids in order of first occurrence. One string stores them all, because a
/// table can have millions of timestamps.
#[derive(Default)]
pub(super) struct TextIndex {
    texts: String,
    /// The end in `texts` and the line of the first occurrence of each text, by id.
    entries: Vec<(usize, u64)>,
    ids: HashTable<u32>,
    hasher: RandomState,
}

fn get_entry_text<'a>(texts: &'a str, entries: &[(usize, u64)], id: u32) -> &'a str {
    let start = id.checked_sub(1).map_or(0, |previous| entries[previous as usize].0);
    &texts[start..entries[id as usize].0]
}

impl TextIndex {
    pub(super) fn count_texts(&self) -> u32 {
        self.entries.len() as u32
    }

    #[inline]
    pub(super) fn get_text(&self, id: u32) -> &str {
        get_entry_text(&self.texts, &self.entries, id)
    }

    pub(super) fn get_line(&self, id: u32) -> u64 {
        self.entries[id as usize].1
    }

    #[inline]
    pub(super) fn find_id(&self, text: &str) -> Option<u32> {
        self.ids.find(self.hasher.hash_one(text), |&id| self.get_text(id) == text).copied()
    }

    /// Adds `text`, which must be absent, and returns its id.
    pub(super) fn push_text(&mut self, text: &str, line: u64) -> u32 {
        let id = self.count_texts();
        let Self { texts, entries, ids, hasher } = self;
        texts.push_str(text);
        entries.push((texts.len(), line));
        let hash_id = |&id: &u32| hasher.hash_one(get_entry_text(texts, entries, id));
        ids.insert_unique(hasher.hash_one(text), id, hash_id);
        id
    }

    /// Frees the memory that only [`Self::find_id`] needs.
    pub(super) fn finish_lookups(&mut self) {
        self.ids = HashTable::new();
    }
}

/// The texts that one batch of rows adds to a shared [`TextIndex`]. Their ids continue those of the
/// shared index, which therefore must not change until the batch is complete.
#[derive(Default)]
pub(super) struct IndexExtension {
    pub(super) added: TextIndex,
    /// The size of the shared index when the texts were added.
    pub(super) first_id: u32,
    previous_id: u32,
    /// The difference between the last two ids, which is 0 or 1 in sorted rows.
    previous_step: u32,
}

impl IndexExtension {
    #[inline]
    pub(super) fn find_id(&mut self, shared: &TextIndex, text: &str) -> Option<u32> {
        let shared_count = shared.count_texts();
        let has_text = |id: u32| match id.checked_sub(shared_count) {
            None => shared.get_text(id) == text,
            Some(id) => id < self.added.count_texts() && self.added.get_text(id) == text,
        };
        let predicted_id = self.previous_id.wrapping_add(self.previous_step);
        let id = match self.previous_step <= 1 && has_text(predicted_id) {
            true => predicted_id,
            false => {
                (shared.find_id(text)).or_else(|| Some(shared_count + self.added.find_id(text)?))?
            }
        };
        self.previous_step = id.wrapping_sub(self.previous_id);
        self.previous_id = id;
        Some(id)
    }

    /// Adds `text`, for which [`Self::find_id`] returned `None`.
    pub(super) fn push_text(&mut self, shared: &TextIndex, text: &str, line: u64) -> u32 {
        self.first_id = shared.count_texts();
        self.previous_id = self.first_id + self.added.push_text(text, line);
        self.previous_id
    }

    /// Adds the texts to `shared`, and returns a function that converts this batch's ids.
    pub(super) fn merge_into(&self, shared: &mut TextIndex) -> impl Fn(u32) -> u32 + use<> {
        let merge_text = |id| {
            let text = self.added.get_text(id);
            shared.find_id(text).unwrap_or_else(|| shared.push_text(text, self.added.get_line(id)))
        };
        let ids: Vec<_> = (0..self.added.count_texts()).map(merge_text).collect();
        let first_id = if ids.is_empty() { u32::MAX } else { self.first_id };
        move |id| id.checked_sub(first_id).map_or(id, |index| ids[index as usize])
    }
}
