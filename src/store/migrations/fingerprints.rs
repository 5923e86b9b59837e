//! Compares an external program with a fingerprint that has the encoding of format 1.

use std::path::Path;

use crate::models::{EXTERNAL_KIND, list_direct_files};
use crate::study::ForecasterSpec;
use crate::study::fingerprint::{hash_model, replace_timeout};

impl ForecasterSpec {
    /// Returns the revision that gives this program the keys of `earlier`, if both are the same in
    /// `directory`.
    pub(crate) fn inherit_revision(&self, earlier: &Self, directory: &Path) -> Option<String> {
        if earlier.fingerprint == self.fingerprint {
            return earlier.revision.clone();
        }
        let is_same = earlier.revision.is_none()
            && replace_timeout(&earlier.settings) == replace_timeout(&self.settings)
            && earlier.matches_format_1_fingerprint(directory);
        is_same.then(|| earlier.fingerprint.clone())
    }

    /// Format 1 hashed a program's `timeout`, and only the files that are whole arguments.
    pub(crate) fn matches_format_1_fingerprint(&self, directory: &Path) -> bool {
        let files = list_direct_files(&self.settings, directory);
        hash_model(EXTERNAL_KIND, 1, &self.settings, &files)
            .is_ok_and(|hash| hash == self.fingerprint)
    }
}
