//! Moves invalid products into `derived/`, and restores them when they are valid again.

use super::manifest::ProductManifest;
use super::state::ProductState;
use super::transaction::ProductTransaction;
use crate::Result;
use crate::store::product::Product;
use crate::store::run::Run;

/// Withdraws the products whose inputs have changed, and restores those whose inputs have
/// returned. No file is hashed.
pub(in crate::store) fn synchronise_products(run: &Run) -> Result<()> {
    if ProductManifest::read(run)?.products.is_empty() {
        return Ok(());
    }
    let mut transaction = ProductTransaction::begin(run)?;
    for (&product, entry) in &mut transaction.files.manifest.products {
        entry.withdrawn = !entry.has_current_inputs(product, run)?;
    }
    transaction.commit()
}

/// Withdraws every supplement that is stale or damaged, and restores those that are valid again.
///
/// # Errors
/// If the manifest cannot be read or written, or a file cannot be moved.
pub(crate) fn withdraw_invalid_supplements(run: &Run) -> Result<()> {
    synchronise_products(run)?;
    let mut transaction = ProductTransaction::begin(run)?;
    for product in Product::SUPPLEMENTS {
        if let ProductState::Damaged(_) = transaction.files.check_product(product)? {
            let entry = transaction.files.manifest.products.entry(product);
            entry.and_modify(|entry| (entry.withdrawn, entry.inputs) = (true, None));
        }
    }
    transaction.commit()
}
