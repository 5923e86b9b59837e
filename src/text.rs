//! Sanitising text at an output boundary.

use std::borrow::Cow;

/// Replaces with a space each character that a terminal would interpret or that XML forbids.
/// Line feeds and tabs are kept.
pub(crate) fn replace_control_characters(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| match c {
        '\n' | '\t' => false,
        '\u{fffe}' | '\u{ffff}' => true,
        _ => c.is_control(),
    };
    if text.contains(is_unsafe) { text.replace(is_unsafe, " ").into() } else { text.into() }
}
