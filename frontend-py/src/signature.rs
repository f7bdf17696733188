//! Matching the arguments of a call to parameters, for kernels and funcs alike.

use pyo3::prelude::*;

use crate::bridge::raise;

/// Puts positional and keyword arguments in the order of `names`. `default` supplies what the call leaves out.
pub fn bind<T>(
    names: &[String],
    positional: Vec<T>,
    keywords: Vec<(String, T)>,
    default: impl Fn(&str) -> PyResult<Option<T>>,
) -> PyResult<Vec<T>> {
    if positional.len() == names.len() && keywords.is_empty() {
        return Ok(positional);
    }
    if positional.len() > names.len() {
        raise!(
            QuadrantsSyntaxError,
            "Too many arguments: expected {}, got {}; the parameters are ({})",
            names.len(),
            positional.len(),
            names.join(", ")
        );
    }
    let mut bound: Vec<_> = positional.into_iter().map(Some).collect();
    bound.resize_with(names.len(), || None);
    for (keyword, value) in keywords {
        let Some(position) = names.iter().position(|name| *name == keyword) else {
            raise!(QuadrantsSyntaxError, "Unexpected argument '{keyword}'; the parameters are ({})", names.join(", "));
        };
        if bound[position].replace(value).is_some() {
            raise!(QuadrantsSyntaxError, "Multiple values for argument '{keyword}'");
        }
    }
    let complete = |(value, name): (Option<T>, &String)| match value
        .map_or_else(|| default(name), |value| Ok(Some(value)))?
    {
        Some(value) => Ok(value),
        None => raise!(QuadrantsSyntaxError, "Missing argument '{name}'; the parameters are ({})", names.join(", ")),
    };
    bound.into_iter().zip(names).map(complete).collect()
}
