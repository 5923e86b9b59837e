//! The SVG elements that charts are made of. All text passes through here, and is escaped.

use itertools::Itertools;
use minijinja::HtmlEscape;

use crate::text::replace_control_characters;

/// The size of all text, and the height of a line of it, in pixels.
const FONT_SIZE: f64 = 12.0;
pub(super) const LINE_HEIGHT: f64 = 15.0;
pub(super) const TEXT_COLOUR: &str = "#1f2328";
pub(super) const GRID_COLOUR: &str = "#e4e4e1";

/// The x and y coordinates in pixels, from the top left.
pub(super) type Point = (f64, f64);

#[derive(Clone, Copy)]
pub(super) enum TextAnchor {
    Start,
    Middle,
    End,
    /// Reading upward from the point.
    Upward,
}

#[derive(Clone, Copy)]
pub(super) enum TextStyle {
    Plain,
    Muted,
    Bold,
    White,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Stroke {
    Hairline,
    Solid,
    Dashed,
}

#[derive(Default)]
pub(super) struct Canvas(String);

impl Canvas {
    pub(super) fn draw_rectangle(&mut self, (x, y): Point, (width, height): Point, fill: &str) {
        self.0 += &format!(
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{fill}"/>"#
        );
    }

    pub(super) fn draw_circle(&mut self, (x, y): Point, radius: f64, fill: &str) {
        self.0 += &format!(
            r##"<circle cx="{x:.1}" cy="{y:.1}" r="{radius:.1}" fill="{fill}" fill-opacity=".8" stroke="#fff" stroke-width=".6"/>"##
        );
    }

    pub(super) fn draw_line(&mut self, points: &[Point], colour: &str, stroke: Stroke) {
        let points = format_points(points);
        let style = match stroke {
            Stroke::Hairline => "",
            Stroke::Solid => r#" stroke-width="1.6" stroke-linejoin="round""#,
            Stroke::Dashed => r#" stroke-width="1.2" stroke-dasharray="4 3""#,
        };
        self.0 += &format!(r#"<polyline points="{points}" fill="none" stroke="{colour}"{style}/>"#);
    }

    pub(super) fn draw_polygon(&mut self, points: &[Point], fill: &str) {
        self.0 += &format!(r#"<polygon points="{}" fill="{fill}"/>"#, format_points(points));
    }

    /// Draws one line of text, centred on the point's height.
    pub(super) fn draw_text(
        &mut self,
        (x, y): Point,
        text: &str,
        anchor: TextAnchor,
        text_style: TextStyle,
    ) {
        let alignment = match anchor {
            TextAnchor::Start => String::new(),
            TextAnchor::Middle => r#" text-anchor="middle""#.into(),
            TextAnchor::End => r#" text-anchor="end""#.into(),
            TextAnchor::Upward => format!(r#" transform="rotate(-90 {x:.1} {y:.1})""#),
        };
        let text_style = match text_style {
            TextStyle::Plain => "",
            TextStyle::Muted => r##" fill="#62676d""##,
            TextStyle::Bold => r#" font-weight="600""#,
            TextStyle::White => r##" fill="#fff""##,
        };
        let (y, text) = (y + 0.35 * FONT_SIZE, escape_text(text));
        self.0 += &format!(r#"<text x="{x:.1}" y="{y:.1}"{alignment}{text_style}>{text}</text>"#);
    }

    /// Draws text, eliding its middle if it is wider than `max_width`. A tooltip then shows all of it.
    pub(super) fn draw_truncated_text(
        &mut self,
        at: Point,
        text: &str,
        max_width: f64,
        anchor: TextAnchor,
        text_style: TextStyle,
    ) {
        let max_width =
            if matches!(text_style, TextStyle::Bold) { max_width / 1.12 } else { max_width };
        if estimate_text_width(text) <= max_width {
            return self.draw_text(at, text, anchor, text_style);
        }
        let characters = text.chars().collect_vec();
        let elide_text = |kept_count: usize| {
            let (head, tail) = (
                &characters[..kept_count - kept_count / 2],
                &characters[characters.len() - kept_count / 2..],
            );
            String::from_iter([head, &['…'], tail].concat())
        };
        let candidates = (0..characters.len())
            .map(elide_text)
            .take_while(|text| estimate_text_width(text) <= max_width);
        let elided_text = candidates.last().unwrap_or_default();
        self.draw_group(&[], text, |canvas| canvas.draw_text(at, &elided_text, anchor, text_style));
    }

    /// Draws a group of elements with `data-` attributes for the page's script, and a `tooltip`.
    pub(super) fn draw_group(
        &mut self,
        data: &[(&str, &str)],
        tooltip: &str,
        draw: impl FnOnce(&mut Self),
    ) {
        let data =
            data.iter().map(|(key, value)| format!(r#" data-{key}="{}""#, escape_text(value)));
        self.0 += &format!("<g{}>", data.format(""));
        if !tooltip.is_empty() {
            self.0 += &format!("<title>{}</title>", escape_text(tooltip));
        }
        draw(self);
        self.0 += "</g>\n";
    }

    /// Draws with the origin translated to (`x`, `y`).
    pub(super) fn draw_translated<T>(
        &mut self,
        x: f64,
        y: f64,
        draw: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.0 += &format!(r#"<g transform="translate({x:.1} {y:.1})">"#);
        let result = draw(self);
        self.0 += "</g>\n";
        result
    }

    pub(super) fn into_svg(self, name: &str, width: f64, height: f64) -> String {
        let (name, height) = (escape_text(&name.replace('_', " ")), height.ceil());
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" \
             width=\"{width}\" height=\"{height}\" role=\"img\" aria-label=\"{name}\" \
             font-family=\"system-ui, 'Segoe UI', Helvetica, Arial, sans-serif\" \
             font-size=\"{FONT_SIZE}\" fill=\"{TEXT_COLOUR}\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{}</svg>\n",
            self.0
        )
    }
}

fn format_points(points: &[Point]) -> String {
    points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).join(" ")
}

/// Escapes `text`, replacing the control characters that XML cannot represent.
fn escape_text(text: &str) -> String {
    HtmlEscape(&replace_control_characters(text)).to_string()
}

/// Estimates the width of `text` in the widest common system font, since the reader's is not known.
pub(super) fn estimate_text_width(text: &str) -> f64 {
    let get_em_width = |character| match character {
        'i' | 'j' | 'l' | 'I' | '.' | ',' | ':' | '\'' | ' ' | '\u{a0}' => 0.32,
        'f' | 'r' | 't' | '(' | ')' | '-' => 0.41,
        '_' | 'c' | 's' | 'z' => 0.54,
        'm' | 'w' | 'M' | 'W' | '%' | '…' | '\u{2e80}'.. => 1.0,
        '+' | '−' | '=' | '<' | '>' | '×' | '#' => 0.84,
        'A'..='Z' => 0.73,
        _ => 0.64,
    };
    FONT_SIZE * text.chars().map(get_em_width).sum::<f64>()
}

/// Estimates the width of the widest of `texts`.
pub(super) fn estimate_max_width<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> f64 {
    texts.into_iter().map(|text| estimate_text_width(text.as_ref())).fold(0.0, f64::max)
}
