//! Colours that colour-blind readers can distinguish.

use itertools::Itertools;

use crate::models::Family;

/// Okabe and Ito's colours, then black and grey.
const COLOURS: [&str; 8] =
    ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#1f2328", "#999999"];
/// A family has the same colour in every figure.
const FAMILY_COLOURS: [(Family, &str); 6] = [
    (Family::Naive, COLOURS[7]),
    (Family::Classical, COLOURS[0]),
    (Family::Ml, COLOURS[1]),
    (Family::Deep, "#882255"),
    (Family::External, COLOURS[2]),
    (Family::Combination, COLOURS[4]),
];
/// ColorBrewer's red to blue, from worst to best.
const DIVERGING_COLOURS: [[f64; 3]; 5] = [
    [178.0, 24.0, 43.0],
    [244.0, 165.0, 130.0],
    [247.0, 247.0, 247.0],
    [146.0, 197.0, 222.0],
    [33.0, 102.0, 172.0],
];

/// The colours of the names in one figure.
pub(super) struct Palette(Vec<(String, String)>);

impl Palette {
    pub(super) fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let names = names.filter(|name| !name.is_empty()).unique().map(String::from).collect_vec();
        let families =
            FAMILY_COLOURS.iter().map(|(family, colour)| (family.to_string(), colour.to_string()));
        let families = families.filter(|(family, _)| names.contains(family)).collect_vec();
        if families.len() == names.len() {
            return Self(families);
        }
        Self(names.into_iter().zip(COLOURS.into_iter().cycle().map_into()).collect())
    }

    /// Gives black and dark blue to the lines, and darkening shades of blue to the bands.
    pub(super) fn for_fan(line_names: &[&str], band_names: &[&str]) -> Self {
        let lines = line_names.iter().zip([COLOURS[6], "#004fb0"].map(String::from));
        let shade_step = 0.42 / (band_names.len() - 1).max(1) as f64;
        let shades = (0..band_names.len())
            .map(|index| interpolate_diverging_colour(0.2 + shade_step * index as f64));
        let entries = lines.chain(band_names.iter().zip(shades).rev());
        Self(entries.map(|(name, colour)| (name.to_string(), colour)).collect())
    }

    /// Returns the colour of `name`, or a neutral colour if it is not in the palette.
    pub(super) fn get_colour(&self, name: &str) -> &str {
        self.0.iter().find(|(known, _)| known == name).map_or("#5b7c99", |(_, colour)| colour)
    }

    pub(super) fn iter_entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, colour)| (name.as_str(), colour.as_str()))
    }
}

/// Interpolates the colour of `share`, from −1 through a neutral 0 to 1.
pub(super) fn interpolate_diverging_colour(share: f64) -> String {
    let position = 2.0 * (share.clamp(-1.0, 1.0) + 1.0);
    let lower_index = (position as usize).min(DIVERGING_COLOURS.len() - 2);
    let interpolate_channel =
        |(a, b): (&f64, f64)| (a + (b - a) * (position - lower_index as f64)).round() as u8;
    let channels = DIVERGING_COLOURS[lower_index]
        .iter()
        .zip(DIVERGING_COLOURS[lower_index + 1])
        .map(interpolate_channel);
    format!("#{:02x}", channels.format(""))
}
