//! Whether the target of a training row is observed.

use crate::data::{History, Lead, ValueStatus};

/// Whether `lead`, counted from `values[index]` of `history`, is determined by observations. A range
/// of steps may contain a gap whose changes are apportioned, if it contains all of that gap.
pub(crate) fn is_lead_observed(history: &History<'_>, index: usize, lead: Lead) -> bool {
    let Some(statuses) = history.statuses else { return true };
    let (first, last) = (index + lead.first_step, index + lead.last_step);
    if first == last {
        return statuses[first] == ValueStatus::Observed;
    }
    let is_apportioned = |index: usize| statuses.get(index) == Some(&ValueStatus::Apportioned);
    let splits_gap_after = |index: usize| is_apportioned(index) && is_apportioned(index + 1);
    !splits_gap_after(first - 1)
        && !splits_gap_after(last)
        && !statuses[first..=last].contains(&ValueStatus::Interpolated)
}
