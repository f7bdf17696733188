//! The text of a print or a check: a format string, which the front end fills in with the values that come with it.
//!
//! | Text | Meaning |
//! | --- | --- |
//! | `{f32}`, `{f32:.3e}` | The next value, of this scalar type, with or without a format spec |
//! | `{index=i32}` | The same, under a name by which the exception of a check finds it |
//! | `{{`, `}}` | A brace |
//! | `{U+3A}` | The character with this code point |
//!
//! The text of a check is a title, and then `: ` and a detail if it has one.

/// The title of the user's `assert`.
pub const ASSERTION: &str = "Assertion failed";

/// The message that shows this text as it is.
pub fn literal(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

/// The message of a check, from a plain title and the message of its detail.
pub fn with_title(title: &str, detail: &str) -> String {
    let title = literal(title).replace(": ", "{U+3A} ");
    if detail.is_empty() { title } else { format!("{title}: {detail}") }
}

/// The message of a check that the compiler makes.
///
/// Each `{name}` in the detail stands for the next value, a signed integer of this many bits.
pub fn check_message(title: &str, detail: &str, bits: impl IntoIterator<Item = u32>) -> String {
    let (mut message, mut rest) = (String::new(), detail);
    for bits in bits {
        let Some((text, hole)) = rest.split_once('{') else { break };
        let Some((name, after)) = hole.split_once('}') else { break };
        let is_name = !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        message += &literal(text);
        message += &if is_name { format!("{{{name}=i{bits}}}") } else { format!("{{i{bits}}}") };
        rest = after;
    }
    with_title(title, &(message + &literal(rest)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_gets_a_hole_and_other_braces_are_text() {
        let message = check_message("Too far", "{index} of {}, in {set}", [32, 64]);
        assert_eq!(message, "Too far: {index=i32} of {i64}, in {{set}}");
    }

    #[test]
    fn a_title_ends_at_the_first_separator() {
        assert_eq!(check_message("a: {b}", "c: d", []), "a{U+3A} {{b}}: c: d");
        assert_eq!(check_message("Alone", "", []), "Alone");
    }
}
