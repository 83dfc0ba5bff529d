//! What is wrong at one place in a file.

use std::fmt;

use serde::de::{self, Expected, Unexpected};

/// How many errors of one object are reported. Each needs a search, so reporting all could take quadratic time.
pub(crate) const MAX_ERRORS: usize = 100;
const MAX_SHOWN_CHARS: usize = 80;

#[derive(Clone, Debug)]
pub(crate) struct FieldError {
    /// `None` until the innermost reader has filled it in.
    pub(crate) line: Option<usize>,
    pub(crate) path: String,
    pub(crate) cause: String,
}

impl FieldError {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self { line: None, path: String::new(), cause: cause.into() }
    }

    pub(crate) fn at(line: usize, cause: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::new(cause) }
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for FieldError {}

impl de::Error for FieldError {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::new(cause.to_string())
    }

    // The default message quotes the value, which may be a secret.
    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(format!("expected {expected}"))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(variant: &str, known: &'static [&'static str]) -> Self {
        Self::new(format!("unknown value {}; {}", quoted(variant), advice(variant, known)))
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        Self::new(format!("unknown field; {}", advice(field, known)))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("the field `{field}` is required"))
    }
}

fn advice(name: &str, known: &[&str]) -> String {
    match closest_match(name, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if known.is_empty() => "nothing belongs here".to_owned(),
        None => format!("expected one of {}", known.join(", ")),
    }
}

/// The known name that `name` is a typo of, whatever its case and punctuation.
pub(crate) fn closest_match<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let letters =
        |text: &str| text.chars().map(narrow).filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase();
    if name.len() > 4 * MAX_SHOWN_CHARS {
        return None;
    }
    let name = letters(name);
    let allowed = if name.len() <= 5 { 1 } else { 2 };
    // Most names are told apart by their lengths, which is far cheaper.
    let length = |text: &str| text.chars().map(narrow).filter(|c| c.is_alphanumeric()).count();
    let near = known.into_iter().filter(|known| length(known).abs_diff(name.chars().count()) <= allowed);
    let distances = near.map(|known| (strsim::osa_distance(&name, &letters(known)), known));
    distances.filter(|(distance, _)| *distance <= allowed).min_by_key(|(distance, _)| *distance).map(|(_, known)| known)
}

/// East Asian keyboards type ASCII in a full-width form.
fn narrow(c: char) -> char {
    match c {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c),
        _ => c,
    }
}

/// Text from a file, quoted, escaped and cut short.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_SHOWN_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
