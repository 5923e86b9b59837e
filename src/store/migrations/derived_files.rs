//! Identifies the derived files of a run that has no `derived/manifest.json`, as in format 1.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::format_1::FORMAT_1;
use crate::Result;
use crate::store::durable::list_file_names;
use crate::store::product::Product;
use crate::store::table::{read_table, scan_table};

/// Whether format 1 reserves `name`, relative to the run directory, for a derived file.
pub(in crate::store) fn is_product_file_name(name: &Path) -> bool {
    FORMAT_1.derived_files.values().flatten().any(|reserved| name == reserved)
}

/// Lists the names that the files of `product` can have in `run_directory`. They need not exist.
pub(in crate::store) fn list_product_files(
    product: Product,
    run_directory: &Path,
) -> Result<Vec<String>> {
    let mut names = FORMAT_1.derived_files.get(&product).cloned().unwrap_or_default();
    if product == Product::Analysis {
        names.extend(list_generated_figures(run_directory)?);
    }
    Ok(names)
}

/// Whether the files of `product` are valid for the study with `study_checksum`.
///
/// Format 1 has no file hashes, so its tables are checked for truncation. In a later format the
/// manifest has been lost, and with it the record of the inputs.
pub(in crate::store) fn is_valid_without_manifest(
    product: Product,
    format: u32,
    run_directory: &Path,
    study_checksum: &str,
) -> bool {
    #[derive(Deserialize)]
    struct StudyColumn {
        study: String,
    }
    if format != 1 {
        return false;
    }
    if !Product::SUPPLEMENTS.contains(&product) {
        return true;
    }
    let has_study_checksum = |name: &String| {
        let rows = read_table::<StudyColumn>(&run_directory.join(name)).unwrap_or_default();
        rows.first().is_some_and(|row| row.study == study_checksum)
    };
    let paths = FORMAT_1.derived_files[&product].iter().map(|name| run_directory.join(name));
    paths.filter(|path| path.exists()).all(|path| is_complete_table(&path))
        && FORMAT_1.study_checksum_tables.get(&product).is_none_or(has_study_checksum)
}

fn is_complete_table(path: &Path) -> bool {
    fs::read(path).is_ok_and(|bytes| bytes.ends_with(b"\n"))
        && scan_table(path, |_, _| Ok(())).is_ok()
}

/// A generated figure is labelled with its own file name, unlike a user's file or a renamed copy.
fn list_generated_figures(run_directory: &Path) -> Result<Vec<String>> {
    let directory = run_directory.join("figures");
    let is_generated = |name: &String| {
        let label = name.strip_suffix(".svg").unwrap_or_default().replace('_', " ");
        let marker = format!(r#"role="img" aria-label="{label}" font-family="system-ui"#);
        fs::read_to_string(directory.join(name)).is_ok_and(|svg| svg.contains(&marker))
    };
    let names = list_file_names(&directory)?.into_iter().filter(is_generated);
    Ok(names.map(|name| format!("figures/{name}")).collect())
}
