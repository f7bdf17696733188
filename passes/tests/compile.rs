//! The entry points that the front end calls, which `qd-opt` does not go through.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use qd_abi::{Artefact, Executable};
use qd_dialect::Module;
use qd_passes::{FRONTEND, Object, ObjectCache, Options, Tiers, compile_in_tiers, host, inspect, stage_names};

fn kernel() -> Module {
    qd_passes::parse(include_str!("../../lit-tests/pipeline/every-op.mlir")).unwrap()
}

fn options(threads: usize) -> Options {
    Options { cpu: host(2, 32), gpu: None, optimise: true, vectorise: true, threads, verify: true }
}

fn artefact(threads: usize, tiers: Tiers, cache: Option<Arc<dyn ObjectCache>>) -> Artefact {
    match compile_in_tiers(kernel(), FRONTEND, &options(threads), tiers, cache, &mut |_, _| {}).unwrap().0 {
        Executable::Cpu(artefact) => artefact,
        Executable::Gpu(_) => panic!("for a GPU"),
    }
}

#[test]
fn an_artefact_lists_its_tasks_and_holds_their_code() {
    let artefact = artefact(1, Tiers::Never, None);
    let name =
        |symbol: &str| artefact.functions.iter().find(|function| function.symbol == symbol).unwrap().name.as_str();
    let tasks: Vec<_> = artefact.tasks.iter().map(|task| (name(&task.run), task.count.is_some())).collect();
    assert_eq!(tasks, [("k.0", false), ("k.1", true), ("k.2", true), ("k.3", true), ("k.4", false)]);
    assert_eq!(artefact.objects.len(), 5);
    assert!(artefact.objects.iter().all(|object| object.starts_with(b"\x7fELF")));
}

#[test]
fn the_code_is_the_same_on_any_number_of_threads() {
    assert_eq!(artefact(1, Tiers::Never, None).objects, artefact(4, Tiers::Never, None).objects);
}

#[derive(Default)]
struct Objects(Mutex<HashMap<String, Object>>);

impl ObjectCache for Objects {
    fn get(&self, symbol: &str) -> Option<Object> {
        self.0.lock().unwrap().get(symbol).cloned()
    }

    fn put(&self, symbol: &str, object: &Object) {
        self.0.lock().unwrap().insert(symbol.into(), object.clone());
    }
}

#[test]
fn only_optimised_code_is_cached_and_a_cached_task_needs_no_quick_code() {
    let cache = Arc::new(Objects::default());
    let quick_names = || -> Vec<_> {
        let functions = artefact(2, Tiers::Always, Some(cache.clone())).functions;
        functions.into_iter().filter(|function| function.is_quick).map(|function| function.name).collect()
    };
    assert_eq!(quick_names().len(), 5);
    assert!(cache.0.lock().unwrap().is_empty());

    let optimised = artefact(2, Tiers::Never, Some(cache.clone()));
    assert!(quick_names().is_empty());
    cache.0.lock().unwrap().remove(&optimised.tasks[2].run);
    assert_eq!(quick_names(), ["k.2"]);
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
