//! Fills in the messages of prints and checks, whose format `qd_abi::message` describes. Specs are those of `printf`.

#[allow(unsafe_code)]
mod sys;

use qd_abi::Scalar;
use qd_abi::control::Report;
use qd_runtime::Message;
use sys::Number;

/// A hole that has no value stays as it is.
pub fn render(message: &str, values: &[u64]) -> String {
    let (mut text, mut rest, mut values) = (String::new(), message, values.iter().copied());
    while let Some(at) = rest.find(['{', '}']) {
        let (plain, markup) = rest.split_at(at);
        text += plain;
        let hole = markup.strip_prefix('{').and_then(|inside| inside.split_once('}'));
        if markup.starts_with("{{") || markup.starts_with("}}") {
            text += &markup[..1];
            rest = &markup[2..];
        } else if let Some((filled, after)) = hole.and_then(|(hole, after)| Some((fill(hole, &mut values)?, after))) {
            text += &filled;
            rest = after;
        } else {
            text += &markup[..1];
            rest = &markup[1..];
        }
    }
    text + rest
}

/// The message of a failed check, and a line for each call that led to it.
pub fn report(Message { text, values }: &Message) -> String {
    let Some(Report { message, frames }) = Report::decode(text) else { return render(text, values) };
    let calls = frames.iter().rev().map(|(function, file, line)| format!("\n  in {function} at {file}:{line}"));
    render(&message, values) + &calls.collect::<String>()
}

fn fill(hole: &str, values: &mut impl Iterator<Item = u64>) -> Option<String> {
    if let Some(code) = hole.strip_prefix("U+") {
        return Some(char::from_u32(u32::from_str_radix(code, 16).ok()?).unwrap_or(char::REPLACEMENT_CHARACTER).into());
    }
    let (named_type, spec) = hole.split_once(':').unwrap_or((hole, ""));
    let dtype = Scalar::from_name(named_type.rsplit('=').next()?)?;
    let spec = if spec.is_empty() && dtype == Scalar::F64 { ".12" } else { spec };
    format_number(dtype, values.next()?, spec)
}

fn format_number(dtype: Scalar, word: u64, spec: &str) -> Option<String> {
    let layout = spec.trim_end_matches(char::is_alphabetic);
    let stated = spec[layout.len()..].trim_start_matches(['h', 'l', 'L']).chars().next();
    let conversion = stated.unwrap_or(if dtype.is_float() { 'f' } else { 'd' });
    let real = match dtype {
        Scalar::F16 => half::f16::from_bits(word as u16).into(),
        Scalar::F32 => f32::from_bits(word as u32).into(),
        Scalar::F64 => f64::from_bits(word),
        _ => return format_integer(dtype, word, layout, conversion),
    };
    match conversion {
        'd' | 'i' | 'u' => format_integer(Scalar::I64, real as i64 as u64, layout, 'd'),
        // Python shows no sign for a NaN.
        _ => sys::format(layout, conversion, Number::Real(if real.is_nan() { real.abs() } else { real })),
    }
}

fn format_integer(dtype: Scalar, word: u64, layout: &str, conversion: char) -> Option<String> {
    let unused_bits = u64::BITS - dtype.bits();
    let (unsigned, signed) = (word << unused_bits >> unused_bits, (word << unused_bits) as i64 >> unused_bits);
    let (conversion, number) = match conversion {
        'd' | 'i' if dtype.is_signed() => ('d', Number::Bits(signed as u64)),
        'd' | 'i' => ('u', Number::Bits(unsigned)),
        'u' | 'o' | 'x' | 'X' => (conversion, Number::Bits(unsigned)),
        _ => (conversion, Number::Real(if dtype.is_signed() { signed as f64 } else { unsigned as f64 })),
    };
    sys::format(layout, conversion, number)
}
