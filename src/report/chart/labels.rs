//! Positions point labels so that they overlap no other label, point or rule.

use itertools::iproduct;

use super::canvas::{
    Canvas, LINE_HEIGHT, Point, Stroke, TextAnchor, TextStyle, estimate_text_width,
};

const MAX_LABEL_WIDTH: f64 = 130.0;
/// Right, left, above, below, and the diagonals, in order of preference.
const DIRECTIONS: [Point; 8] = [
    (1.0, 0.0),
    (-1.0, 0.0),
    (0.0, -1.0),
    (0.0, 1.0),
    (1.0, -1.0),
    (1.0, 1.0),
    (-1.0, -1.0),
    (-1.0, 1.0),
];

/// A point as drawn.
pub(super) struct LabelledPoint<'a> {
    pub(super) centre: Point,
    pub(super) radius: f64,
    pub(super) label: &'a str,
}

/// A rectangle, by its centre and half of each side.
#[derive(Clone, Copy)]
pub(super) struct Rectangle(pub(super) Point, pub(super) Point);

impl Rectangle {
    fn overlaps(self, Self((x, y), (w, h)): Self) -> bool {
        (self.0.0 - x).abs() < self.1.0 + w && (self.0.1 - y).abs() < self.1.1 + h
    }

    fn contains(self, Self((x, y), (w, h)): Self) -> bool {
        (self.0.0 - x).abs() + w <= self.1.0 && (self.0.1 - y).abs() + h <= self.1.1
    }
}

/// Draws each label at the nearest free position within `bounds`, with a leader line if that is not
/// adjacent to its point. A label with no free position is omitted.
pub(super) fn draw_labels(
    canvas: &mut Canvas,
    points: &[LabelledPoint<'_>],
    rules: Vec<Rectangle>,
    bounds: Rectangle,
) {
    let mut occupied = rules;
    occupied
        .extend(points.iter().map(|point| Rectangle(point.centre, (point.radius, point.radius))));
    for point in points.iter().filter(|point| !point.label.is_empty()) {
        let ((x, y), half_size) = (
            point.centre,
            (estimate_text_width(point.label).min(MAX_LABEL_WIDTH) / 2.0, LINE_HEIGHT / 2.0 - 1.0),
        );
        let mut candidates = iproduct!(0..8, DIRECTIONS).map(|(ring, (dx, dy))| {
            let distance = (point.radius + 3.0 + 10.0 * f64::from(ring)) / dx.hypot(dy);
            let corner = (x + dx * distance, y + dy * distance);
            (
                ring,
                corner,
                Rectangle((corner.0 + dx * half_size.0, corner.1 + dy * half_size.1), half_size),
                dx,
            )
        });
        let is_free =
            |area| bounds.contains(area) && !occupied.iter().any(|other| other.overlaps(area));
        let Some((ring, corner, area, dx)) = candidates.find(|candidate| is_free(candidate.2))
        else {
            continue;
        };
        if ring > 0 {
            canvas.draw_line(&[point.centre, corner], "#999", Stroke::Hairline);
        }
        let anchor = [TextAnchor::End, TextAnchor::Middle, TextAnchor::Start][(dx + 1.0) as usize];
        canvas.draw_truncated_text(
            (corner.0, area.0.1),
            point.label,
            MAX_LABEL_WIDTH,
            anchor,
            TextStyle::Plain,
        );
        occupied.push(area);
    }
}
