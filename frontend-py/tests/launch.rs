//! The compiler and the runtime together, without Python, so that `make test-memory` can check them.

use std::cell::RefCell;

use qd_abi::{Executable, arguments};
use qd_passes::{FRONTEND, Options, compile, host, parse};
use qd_runtime::{Arguments, Caller, Device, Message, Stop};

const THREADS: usize = 3;

#[derive(Default)]
struct Printed(RefCell<Vec<u64>>);

impl Caller for Printed {
    fn print(&self, message: &Message) -> bool {
        self.0.borrow_mut().extend(&message.values);
        true
    }

    fn is_interrupted(&self) -> bool {
        false
    }
}

/// A kernel with a loop over `%x`, an array of `i32`.
fn kernel(attributes: &str, body: &str) -> Executable {
    let text = format!(
        "qd.param @x slot {} : !qd.ndarray<?xi32>
         qd.kernel @k {{
           %zero = arith.constant 0 : i32
           %one = arith.constant 1 : i32
           %x = qd.get @x : !qd.ndarray<?xi32>
           %n = qd.extent %x[0] : !qd.ndarray<?xi32>
           qd.parallel (%i: i32) = (%zero) to (%n) {attributes} {{ {body} }}
         }}",
        arguments::FIRST_FREE
    );
    let options =
        Options { cpu: host(THREADS as u32, 32), gpu: None, optimise: true, vectorise: true, threads: 1, verify: true };
    compile(parse(&text).unwrap(), FRONTEND, &options, &mut |_, _| {}).unwrap()
}

/// Launches it on zeros, and returns the array, the values that it printed and how it ended.
fn launch(kernel: &Executable, length: usize) -> (Vec<i32>, Vec<u64>, Result<(), Stop>) {
    let (device, printed) = (Device::cpu(THREADS), Printed::default());
    let (queue, program) = (device.default_queue(), device.load(kernel).unwrap());
    let array = queue.allocate(4 * length).unwrap();
    let mut slots = [vec![0; arguments::FIRST_FREE], vec![array.address(), length as u64]].concat();
    // SAFETY: the slots are the address and the extent of the one parameter, which outlives the call.
    let arguments = unsafe { Arguments::new(array.device(), &mut slots, &[]) };
    let outcome = queue.launch(&program, arguments, &mut [], &printed);
    let mut bytes = vec![0; array.bytes()];
    queue.read(&array, 0, &mut bytes).unwrap();
    (bytes.as_chunks().0.iter().copied().map(i32::from_le_bytes).collect(), printed.0.take(), outcome)
}

#[test]
fn each_iteration_runs_once_in_small_and_in_mapped_memory() {
    let kernel = kernel("", "%old = qd.atomic add %i, %x[%i : i32] : !qd.ndarray<?xi32>");
    for length in [0, 1, 37, 100_003] {
        let (array, _, outcome) = launch(&kernel, length);
        outcome.unwrap();
        assert!(array.into_iter().eq(0..length as i32), "with {length} elements");
    }
}

#[test]
fn threads_of_a_block_meet_until_a_check_stops_them() {
    let body = r#"
        %other = arith.xori %i, %one : i32
        %got = qd.shuffle %i from %other
        qd.store %got, %x[%i : i32] : !qd.ndarray<?xi32>
        %is_first = arith.cmpi eq, %i, %zero : i32
        scf.if %is_first { qd.print "length" (%n : i32) }
        %limit = arith.constant 70 : i32
        %fits = arith.cmpi ult, %i, %limit : i32
        qd.assert %fits, "too far" (%i : i32)
        qd.barrier block"#;
    let kernel = kernel("attributes {block_dim = 32}", body);
    let (array, printed, outcome) = launch(&kernel, 64);
    outcome.unwrap();
    assert!(array.into_iter().eq((0..64).map(|i| i ^ 1)));
    assert_eq!(printed, [64]);
    let Err(Stop::Failed(message)) = launch(&kernel, 96).2 else { panic!("the check passed") };
    assert_eq!(message.values[0], 70);
}

#[test]
fn damaged_code_is_an_error() {
    let Executable::Cpu(mut artefact) = kernel("", "qd.store %i, %x[%i : i32] : !qd.ndarray<?xi32>") else {
        panic!("for a GPU")
    };
    artefact.objects[0].truncate(100);
    let error = Device::cpu(1).load(&Executable::Cpu(artefact)).err().expect("an error");
    assert!(error.to_string().contains("cannot link"), "{error}");
}
