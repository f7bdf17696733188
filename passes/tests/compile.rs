//! The entry points that the front end calls, which `qd-opt` does not go through.

use qd_abi::Executable;
use qd_dialect::Module;
use qd_passes::{FRONTEND, Options, compile, host, inspect, stage_names};

fn kernel() -> Module {
    qd_passes::parse(include_str!("../../lit-tests/pipeline/every-op.mlir")).unwrap()
}

fn options(threads: usize) -> Options {
    Options { cpu: host(2, 32), gpu: None, optimise: true, vectorise: true, threads, verify: true }
}

#[test]
fn an_artefact_lists_its_tasks_and_holds_their_code() {
    for threads in [1, 4] {
        let Executable::Cpu(artefact) = compile(kernel(), FRONTEND, &options(threads), &mut |_, _| {}).unwrap() else {
            panic!("for a GPU")
        };
        let tasks: Vec<_> = artefact.tasks.iter().map(|task| (task.run.as_str(), task.count.is_some())).collect();
        assert_eq!(tasks, [("k.0", false), ("k.1", true), ("k.2", true), ("k.3", true), ("k.4", false)]);
        assert!((1..=threads).contains(&artefact.objects.len()));
        assert!(artefact.objects.iter().all(|object| object.starts_with(b"\x7fELF")));
    }
}

#[test]
fn each_stage_shows_its_own_form() {
    let marks =
        ["qd.break", "scf.while", "qd.task", "qd.slot", "qd.dispatch", "llvm.func", "define void", "ret", "lanes"];
    for (stage, mark) in stage_names(&options(1)).into_iter().zip(marks) {
        let text = inspect(kernel(), &options(1), stage, false).unwrap();
        assert!(text.contains(mark), "no {mark} in {stage}:\n{text}");
    }
}

#[test]
fn an_unknown_stage_is_an_error_that_lists_the_stages() {
    let error = inspect(kernel(), &options(1), "ptx", false).unwrap_err();
    assert!(error.to_string().contains("frontend, simplified"), "{error}");
}
