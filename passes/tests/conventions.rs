//! What the source must keep to: everything has a FileCheck test, and no op that has a view is named by a string.

use std::path::{Path, PathBuf};

use qd_dialect::OpKind;
use regex::Regex;

/// The path and the text of each file that matches a pattern, which starts at the root of the repository.
fn files(pattern: &str) -> Vec<(PathBuf, String)> {
    let root = glob::Pattern::escape(Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_str().unwrap());
    let paths: Vec<_> = glob::glob(&format!("{root}/{pattern}")).unwrap().map(Result::unwrap).collect();
    assert!(!paths.is_empty(), "nothing matches {pattern}");
    paths.into_iter().map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// The lines of the FileCheck tests for which `wanted` holds.
fn lit_lines(wanted: impl Fn(&str) -> bool) -> String {
    let texts = files("lit-tests/**/*.mlir");
    texts.iter().flat_map(|(_, text)| text.lines()).filter(|line| wanted(line)).collect::<Vec<_>>().join("\n")
}

/// Rust source without its unit tests and its comments.
fn code_of(source: &str) -> String {
    let code = source.split("#[cfg(test)]").next().unwrap();
    code.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

fn has_word(text: &str, word: &str) -> bool {
    Regex::new(&format!(r"(^|[^\w.!]){}($|[^\w-])", regex::escape(word))).unwrap().is_match(text)
}

#[track_caller]
fn assert_none(what: &str, found: impl IntoIterator<Item = String>) {
    let found: Vec<_> = found.into_iter().collect();
    assert!(found.is_empty(), "{what}:\n{}", found.join("\n"));
}

#[test]
fn every_op_is_in_the_input_of_a_test_of_the_dialect() {
    let texts = files("lit-tests/dialect/round-trip*.mlir");
    let ir = texts.iter().flat_map(|(_, text)| text.lines()).filter(|line| !line.trim_start().starts_with("//"));
    let ir = ir.collect::<Vec<_>>().join("\n");
    let ops = OpKind::ALL.iter().filter(|kind| kind.dialect() == "qd").map(|kind| kind.name());
    assert_none("no round trip in lit-tests/dialect has", ops.filter(|name| !has_word(&ir, name)).map(String::from));
}

#[test]
fn every_pass_has_a_folder_of_tests_that_run_it() {
    let runs_it = |name: &str| {
        let tests = files("lit-tests/*/*.mlir").into_iter().filter(|(path, _)| path.parent().unwrap().ends_with(name));
        tests.into_iter().any(|(_, text)| text.lines().any(|line| line.contains("RUN:") && has_word(line, name)))
    };
    let names = qd_passes::all_passes().into_iter().map(|pass| pass.name);
    assert_none("lit-tests has no folder with a test of", names.filter(|name| !runs_it(name)).map(String::from));
}

#[test]
fn every_stage_and_pipeline_is_run() {
    let commands = lit_lines(|line| line.contains("RUN:"));
    assert_none("no test runs", qd_passes::pipeline_flags().into_iter().filter(|flag| !has_word(&commands, flag)));
}

/// Whether the tests expect a message: five words in a row of its longest fixed part, or all of a shorter one.
fn is_expected(message: &str, expectations: &str) -> bool {
    let placeholder = Regex::new(r"\{[^}]*\}").unwrap();
    let longest_part = placeholder.split(message).max_by_key(|part| part.len()).unwrap();
    let words: Vec<_> = longest_part.split_whitespace().filter(|&word| word != "\\").collect();
    words.is_empty() || words.windows(words.len().min(5)).any(|run| expectations.contains(&run.join(" ")))
}

#[test]
fn every_diagnostic_is_expected_by_a_test() {
    let expectations =
        lit_lines(|line| line.contains("expected-") || line.contains("error:") || line.contains("remark:"));
    let in_rust = Regex::new(r#"(?:failure\(|statement:)\s*(?:format!\(\s*)?"([^"]*)""#).unwrap();
    let in_cpp = Regex::new(r#"(?:emitOpError\(|error\(\) << )"([^"]*)""#).unwrap();
    let sources = [("passes/src/**/*.rs", &in_rust), ("dialect/cpp/*.cpp", &in_cpp)];
    let mut missing = Vec::new();
    for (pattern, site) in sources {
        for (path, source) in files(pattern) {
            let code = code_of(&source);
            let messages = site.captures_iter(&code).map(|found| found[1].to_owned());
            let unexpected = messages.filter(|message| !is_expected(message, &expectations));
            missing.extend(unexpected.map(|message| format!("{}: {message}", path.display())));
        }
    }
    assert_none("no test expects", missing);
}

#[test]
fn no_op_that_has_a_view_is_named_by_a_string() {
    let literal = Regex::new(r#""([a-z]+\.[\w.]+)""#).unwrap();
    let mut named = Vec::new();
    for (path, source) in
        ["dialect", "passes", "frontend-py"].into_iter().flat_map(|part| files(&format!("{part}/src/**/*.rs")))
    {
        let code = code_of(&source);
        let names = literal.captures_iter(&code).map(|found| found[1].to_owned());
        named.extend(
            names
                .filter(|name| OpKind::from_name(name) != OpKind::Foreign)
                .map(|name| format!("{}: {name}", path.display())),
        );
    }
    assert_none("use OpKind or a view for", named);
}
