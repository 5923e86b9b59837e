//! The studies and data that are embedded in the program.

use crate::{Error, Result};

/// The study that runs when none is named.
pub(crate) const DEFAULT_STUDY: &str = "graveyard";

const BUILTIN_STUDIES: &[(&str, &str)] = &[
    ("graveyard", include_str!("../../studies/graveyard.toml")),
    ("graveyard-anchored", include_str!("../../studies/graveyard-anchored.toml")),
    ("graveyard-global", include_str!("../../studies/graveyard-global.toml")),
    ("graveyard-long", include_str!("../../studies/graveyard-long.toml")),
    ("graveyard-realtime", include_str!("../../studies/graveyard-realtime.toml")),
    ("inflation-drivers", include_str!("../../studies/inflation-drivers.toml")),
    ("inflation-drivers-us", include_str!("../../studies/inflation-drivers-us.toml")),
    ("inflation-data-rich", include_str!("../../studies/inflation-data-rich.toml")),
    ("inflation-data-rich-1990s", include_str!("../../studies/inflation-data-rich-1990s.toml")),
    ("cpi-architectures", include_str!("../../studies/cpi-architectures.toml")),
    ("cpi-forecast", include_str!("../../studies/cpi-forecast.toml")),
    ("cpi-lstm", include_str!("../../studies/cpi-lstm.toml")),
    ("cpi-lstm-rolling", include_str!("../../studies/cpi-lstm-rolling.toml")),
];

/// An embedded data file, which a study names as `bundled:NAME`.
pub(super) struct BundledFile {
    pub(super) name: &'static str,
    pub(super) file_name: &'static str,
    pub(super) credit: Option<&'static str>,
    pub(super) bytes: &'static [u8],
}

const BUNDLED_FILES: &[BundledFile] = &[
    BundledFile {
        name: "fred-md",
        file_name: "fred-md-2026-08.csv",
        credit: Some(
            "FRED-MD (McCracken and Ng, 2016), Federal Reserve Bank of St. Louis, vintage 2026-08",
        ),
        bytes: include_bytes!("../../studies/data/fred-md-2026-08.csv"),
    },
    BundledFile {
        name: "graveyard-registry",
        file_name: "graveyard-registry.csv",
        credit: None,
        bytes: include_bytes!("../../studies/data/graveyard-registry.csv"),
    },
];

/// The NBER's business-cycle peaks and troughs.
pub(super) const NBER_CYCLES_CSV: &[u8] = include_bytes!("../../studies/data/nber-recessions.csv");

/// The names of the built-in studies.
pub fn list_builtin_studies() -> impl Iterator<Item = &'static str> {
    BUILTIN_STUDIES.iter().map(|(name, _)| *name)
}

/// The text of the built-in study `name`.
pub(super) fn find_builtin_study(name: &str) -> Option<&'static str> {
    BUILTIN_STUDIES.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

/// The embedded file that `path` names, if it starts with `bundled:`.
pub(super) fn find_bundled_file(path: &str) -> Result<Option<&'static BundledFile>> {
    let Some(name) = path.strip_prefix("bundled:") else { return Ok(None) };
    match BUNDLED_FILES.iter().find(|file| file.name == name) {
        None => Err(Error::unknown_name(
            "bundled file",
            name,
            BUNDLED_FILES.iter().map(|file| file.name),
        )),
        found => Ok(found),
    }
}
