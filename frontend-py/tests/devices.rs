//! Two GPUs in one process. The GPUs are those of the stand-in drivers, which abort if one is given the other's handle.

use std::process::Command;

use qd_abi::arguments;
use qd_passes::{FRONTEND, Options, compile, host, parse};
use qd_runtime::{Allocation, Arguments, Backend, Caller, Device, DeviceId, Error, Message, Program, Queue, Stop};

/// Runs the calling test again in a child process, whose loader finds the stand-ins in place of the vendors' drivers.
fn with_stand_ins(body: fn()) {
    const IS_CHILD: &str = "QD_TEST_HAS_STAND_INS";
    if std::env::var_os(IS_CHILD).is_some() {
        return body();
    }
    let (program, folder) = (std::env::current_exe().unwrap(), tempfile::tempdir().unwrap());
    let library = program.with_file_name("libqd_stand_ins.so").canonicalize().expect("Cargo has built the stand-ins");
    for name in ["libcuda.so", "libamdhip64.so"] {
        std::os::unix::fs::symlink(&library, folder.path().join(name)).unwrap();
    }
    let test = std::thread::current().name().expect("a thread that is named after its test").to_owned();
    let mut command = Command::new(program);
    command
        .args(["--exact", &test])
        .env(IS_CHILD, "1")
        .env("LD_LIBRARY_PATH", folder.path())
        .env_remove("STAND_IN_CHIP");
    let output = command.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}

fn both_devices(backend: Backend) -> [Device; 2] {
    [0, 1].map(|ordinal| Device::open_gpu(backend, Some(ordinal)).unwrap())
}

fn words(queue: &Queue, memory: &Allocation) -> Vec<u32> {
    let mut bytes = vec![0; memory.bytes()];
    queue.read(memory, 0, &mut bytes).unwrap();
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

#[track_caller]
fn assert_refused(outcome: Result<(), Error>, expected_owner: DeviceId, expected_user: DeviceId) {
    let Err(Error::WrongDevice { owner, user }) = outcome else { panic!("{outcome:?}") };
    assert_eq!((owner, user), (expected_owner, expected_user));
}

#[test]
fn each_ordinal_is_a_device_of_its_own() {
    with_stand_ins(|| {
        for backend in [Backend::Cuda, Backend::Amdgpu] {
            let queues = both_devices(backend).map(|device| device.default_queue());
            let memories = queues.each_ref().map(|queue| queue.allocate(12).unwrap());
            queues[0].fill(&memories[0], 0, 2, 7).unwrap();
            queues[1].write(&memories[1], 8, &[9]).unwrap();
            assert_eq!(words(&queues[0], &memories[0]), [7, 7, 0]);
            assert_eq!(words(&queues[1], &memories[1]), [0, 0, 9]);
            assert_eq!(memories[1].device(), DeviceId { backend, ordinal: 1 });
            // Each of the stand-in's devices has a range of addresses, far from the other's.
            assert!(memories[0].address().abs_diff(memories[1].address()) > 1 << 60);

            let default = Device::open_gpu(backend, None).unwrap();
            assert_eq!(words(&default.default_queue(), &memories[0]), [7, 7, 0]);
            let missing = Device::open_gpu(backend, Some(2)).err().expect("an error").to_string();
            assert!(missing.contains("invalid device ordinal"), "{missing}");
        }
    });
}

#[test]
fn a_queue_refuses_to_copy_the_memory_of_another_device() {
    with_stand_ins(|| {
        let devices = [&both_devices(Backend::Cuda)[..], &both_devices(Backend::Amdgpu), &[Device::cpu(1)]].concat();
        for owner in &devices {
            let memory = owner.default_queue().allocate(8).unwrap();
            for user in devices.iter().filter(|user| user.id() != owner.id()) {
                let queue = user.default_queue();
                assert_refused(queue.read(&memory, 0, &mut [0]), owner.id(), user.id());
                assert_refused(queue.write(&memory, 0, &[1]), owner.id(), user.id());
                assert_refused(queue.fill(&memory, 0, 1, 1), owner.id(), user.id());
            }
        }
    });
}

struct Silent;

impl Caller for Silent {
    fn print(&self, _: &Message) -> bool {
        false
    }

    fn is_interrupted(&self) -> bool {
        false
    }
}

/// A kernel that sets each element of an array of `i32` to its index.
fn load_ramp(device: &Device) -> Program {
    let text = format!(
        "qd.param @x slot {} : !qd.ndarray<?xi32>
         qd.kernel @k {{
           %zero = arith.constant 0 : i32
           %x = qd.get @x : !qd.ndarray<?xi32>
           %n = qd.extent %x[0] : !qd.ndarray<?xi32>
           qd.parallel (%i: i32) = (%zero) to (%n) {{ qd.store %i, %x[%i : i32] : !qd.ndarray<?xi32> }}
         }}",
        arguments::FIRST_FREE
    );
    let gpu = device.gpu().cloned();
    let options = Options { cpu: host(1, 32), gpu, optimise: true, vectorise: true, threads: 1, verify: true };
    device.load(&compile(parse(&text).unwrap(), FRONTEND, &options, &mut |_, _| {}).unwrap()).unwrap()
}

fn launch_ramp(queue: &Queue, ramp: &Program, array: &Allocation) -> Result<(), Error> {
    let mut slots = [vec![0; arguments::FIRST_FREE], vec![array.address(), array.bytes() as u64 / 4]].concat();
    // SAFETY: the slots are the address and the extent of the one parameter, which outlives the call.
    let arguments = unsafe { Arguments::new(array.device(), &mut slots, &[]) };
    queue.launch(ramp, arguments, &mut [], &Silent).map_err(|stop| match stop {
        Stop::Device(error) => error,
        other => panic!("{other:?}"),
    })
}

#[test]
fn a_launch_needs_the_code_and_the_memory_of_its_queue() {
    with_stand_ins(|| {
        let devices = [&both_devices(Backend::Cuda)[..], &[Device::cpu(1)]].concat();
        let programs: Vec<_> = devices.iter().map(load_ramp).collect();
        let arrays: Vec<_> = devices.iter().map(|device| device.default_queue().allocate(16).unwrap()).collect();
        for (own, device) in devices.iter().enumerate() {
            let queue = device.default_queue();
            for other in (0..devices.len()).filter(|&other| other != own) {
                assert_refused(launch_ramp(&queue, &programs[own], &arrays[other]), devices[other].id(), device.id());
                assert_refused(launch_ramp(&queue, &programs[other], &arrays[own]), devices[other].id(), device.id());
            }
            assert_eq!(words(&queue, &arrays[own]), [0; 4]);
            launch_ramp(&queue, &programs[own], &arrays[own]).unwrap();
            assert_eq!(words(&queue, &arrays[own]), [0, 1, 2, 3]);
        }
    });
}
