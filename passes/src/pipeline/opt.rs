//! `qd-opt`: MLIR's optimiser driver with our passes, and a help text that leads with them.

use std::ffi::CString;
use std::io::Write;

use qd_dialect::Pass;

use super::registry::{register, standalone_passes};
use super::stages::{all_pipelines, all_stages};
use crate::support::stage::Step;
use crate::transforms::upgrade;

const INTRODUCTION: &str = "\
qd-opt runs passes on qd IR, such as kernel.inspect(...).ir() prints.

USAGE: qd-opt [passes and options] [FILE]

Passes run in the order given. A pass takes options as --qd-vectorise='min-gain=2'.
Each stage ends with a check that the IR is legal for it.";

/// The options of upstream's driver that are used most.
const DRIVER_OPTIONS: [(&str, &str); 9] = [
    ("-o FILE", "Write the result to a file"),
    ("--pass-pipeline='builtin.module(...)'", "Give the passes as one list"),
    ("--mlir-print-ir-after-all", "Print the IR after each pass"),
    ("--mlir-print-ir-after-change", "With that option, only where a pass changed it"),
    ("--mlir-print-debuginfo", "Print each op's line in the Python source"),
    ("--mlir-timing", "Time each pass"),
    ("--split-input-file", "Treat the parts between lines of // ----- as separate files"),
    ("--verify-diagnostics", "Check the expected-error and expected-remark comments"),
    ("--help-hidden", "List every option and pass, upstream's too"),
];

/// Runs `qd-opt` with these arguments, the first being its own name, and returns its exit code.
pub fn opt_main(arguments: impl IntoIterator<Item = CString>) -> i32 {
    let arguments: Vec<_> = arguments.into_iter().collect();
    if arguments.iter().skip(1).any(|argument| matches!(argument.to_bytes(), b"--help" | b"-help" | b"-h")) {
        // The reader may be `head`, which closes the pipe early.
        _ = writeln!(std::io::stdout(), "{}", help());
        return 0;
    }
    register();
    qd_dialect::opt_main(arguments, upgrade::PASS.name)
}

fn help() -> String {
    let mut lines = vec![INTRODUCTION.to_owned(), "\nPIPELINES".to_owned()];
    lines.extend(all_pipelines().map(|pipeline| row(2, &format!("--{}", pipeline.flag()), &pipeline.summary())));
    lines.push("\nSTAGES, each with its passes in order".to_owned());
    let mut described = Vec::new();
    for stage in all_stages() {
        lines.push(row(2, &format!("--{}", stage.flag()), stage.summary));
        for step in stage.steps() {
            lines.extend(describe_step(step, described.contains(&step.name)));
            described.push(step.name);
        }
        lines.push(String::new());
    }
    lines.push("OTHER PASSES".to_owned());
    lines.extend(standalone_passes().flat_map(|pass| describe_pass(2, pass)));
    lines.push("\nOPTIONS".to_owned());
    lines.extend(DRIVER_OPTIONS.map(|(flag, summary)| row(2, flag, summary)));
    lines.join("\n")
}

fn describe_step(step: Step, is_described_above: bool) -> Vec<String> {
    match step.pass {
        Some(pass) if !is_described_above => describe_pass(4, pass),
        Some(_) => vec![row(4, &format!("--{}", step.name), "(see above)")],
        None => vec![row(4, &format!("--{}", step.name), "(upstream)")],
    }
}

fn describe_pass(indent: usize, pass: &Pass) -> Vec<String> {
    let options = pass.options.iter();
    let options = options.map(|option| row(indent + 4, &format!("{}={}", option.name, option.default), option.summary));
    [row(indent, &format!("--{}", pass.name), pass.summary)].into_iter().chain(options).collect()
}

fn row(indent: usize, flag: &str, summary: &str) -> String {
    const SUMMARY_COLUMN: usize = 40;
    format!("{:indent$}{flag:<width$} {summary}", "", width = SUMMARY_COLUMN - indent)
}
