//! The HIP runtime API, as ROCm 6 exports it.

use std::cell::Cell;
use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::Mutex;

use anyhow::{Result, bail, ensure};
use hip_sys::hiprt::hipDeviceProp_t;

use crate::driver::Driver;
use crate::sys::api::{self, Extra, Text, at_any_time, export, export_common, set};
use crate::{gcn, memory};

const SHARED_BYTES: usize = 64 << 10;

static STATE: api::State = Mutex::new(Vec::new());

thread_local! {
    static CURRENT: Cell<usize> = const { Cell::new(0) };
}

fn initialised(call: impl FnOnce(&mut Driver) -> Result<()>) -> Result<()> {
    api::with(&STATE, CURRENT.get(), call)
}

fn unless_faulted(call: impl FnOnce(&mut Driver) -> Result<()>) -> Result<()> {
    initialised(|driver| if let Some(fault) = driver.fault { bail!(fault) } else { call(driver) })
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(status: u32) -> *const c_char {
    api::describe(status).as_ptr()
}

/// A code object, whose size only its header gives. The caller of the C function vouches for it.
#[repr(transparent)]
struct Image(*const u8);

impl Image {
    fn get(&self) -> Result<&[u8]> {
        // SAFETY: only C callers make one, and an ELF file ends with its section headers.
        let bytes = |count: u64| unsafe { std::slice::from_raw_parts(self.0, count as usize) };
        ensure!(!self.0.is_null() && bytes(4) == b"\x7fELF", "the image is no code object");
        let field = |range| memory::read(&bytes(64)[range]);
        Ok(bytes(field(40..48) + field(58..60) * field(60..62)))
    }
}

export! {
    at_any_time;
    fn hipInit(_, flags: u32) { api::initialise(&STATE, flags, "gfx90a") }
    fn hipGetLastError(_,) { Ok(()) }
}

export! {
    initialised;
    fn hipGetDevice(_, device: Option<&mut i32>) { set(device, CURRENT.get() as i32) }
    fn hipSetDevice(_, device: i32) { api::device(device).map(|ordinal| CURRENT.set(ordinal)) }
    fn hipDeviceGetAttribute(driver, value: Option<&mut i32>, attribute: u32, device: i32) {
        ensure!(attribute == 88, "the stand-in lacks attribute {attribute}");
        api::device(device).and(set(value, driver.has_pools.into()))
    }
    fn hipGetDevicePropertiesR0000(driver, properties: Option<&mut MaybeUninit<hipDeviceProp_t>>, device: i32) {
        let mut found = hipDeviceProp_t {
            sharedMemPerBlock: SHARED_BYTES,
            warpSize: if driver.chip.starts_with("gfx9") { 64 } else { 32 },
            maxThreadsPerBlock: 1024,
            maxGridSize: [i32::MAX, 65536, 65536],
            // Few processors, so that the tests' loops are longer than their grids.
            multiProcessorCount: 2,
            maxThreadsPerMultiProcessor: 1024,
            ..Default::default()
        };
        let features = if driver.chip.starts_with("gfx9") { ":sramecc+:xnack-" } else { "" };
        let name = driver.chip.bytes().chain(features.bytes());
        found.gcnArchName.iter_mut().zip(name).for_each(|(place, letter)| *place = letter as c_char);
        api::device(device).and(set(properties, MaybeUninit::new(found)))
    }
    // The layout of this one depends on the release of ROCm.
    fn hipGetDeviceProperties(_,) { bail!("the call must name the layout that it expects") }
}

export_common! {
    unless_faulted; hipStreamCreateWithFlags, hipStreamSynchronize, hipMemPoolCreate, hipMemPoolSetAttribute,
    hipMemPoolTrimTo, hipMallocFromPoolAsync, hipFreeAsync, hipMalloc, hipFree, hipHostMalloc, hipMemsetD32Async,
    hipMemcpyHtoDAsync, hipMemcpyDtoHAsync, hipModuleUnload, hipStreamBeginCapture, hipStreamEndCapture,
    hipGraphInstantiateWithFlags, hipGraphDestroy, hipGraphLaunch, hipGraphExecDestroy, hipStreamDestroy,
    hipStreamIsCapturing, hipStreamWaitEvent, hipEventCreateWithFlags, hipEventDestroy, hipEventRecord,
    hipEventSynchronize, hipEventElapsedTime, hipMemsetD8Async, hipMemcpyDtoDAsync
}

export! {
    unless_faulted;
    fn hipDeviceSynchronize(driver,) { driver.synchronize_all() }
    fn hipModuleLoadData(driver, module: Option<&mut u64>, image: Image) {
        let code = gcn::load(image.get()?, &driver.chip)?;
        set(module, driver.load(code))
    }
    fn hipModuleGetFunction(driver, function: Option<&mut u64>, module: u64, name: Text) {
        set(function, driver.find(module, name.get()?, SHARED_BYTES as u64)?)
    }
    fn hipModuleLaunchKernel(
        driver, function: u64, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared_bytes: u32,
        stream: u64, parameters: usize, extra: Extra
    ) {
        ensure!(parameters == 0, "the stand-in takes arguments only through `extra`");
        ensure!(x.checked_mul(width).is_some(), "a grid of 2^32 threads or more");
        let launch = extra.launch(3, [x, y, z], [width, height, depth], shared_bytes)?;
        driver.checked_launch(function, launch).and_then(|work| driver.enqueue(stream, work))
    }
}
