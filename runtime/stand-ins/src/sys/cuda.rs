//! The CUDA driver API.

use std::cell::RefCell;
use std::ffi::c_char;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};

use crate::driver::{Driver, NOT_SUPPORTED};
use crate::sys::api::{self, DEVICES, Extra, Text, at_any_time, export, export_common, set};
use crate::{ptx, tools};

/// The primary context of a device is this plus its ordinal.
const FIRST_CONTEXT: u64 = 0xc0de0;
/// A kernel may have this much shared memory without asking for more.
const SHARED_BYTES: i32 = 48 << 10;

static STATE: api::State = Mutex::new(Vec::new());
static RETAINED: [AtomicBool; DEVICES] = [const { AtomicBool::new(false) }; DEVICES];

thread_local! {
    static CURRENT: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

/// For calls that need no context. The devices are alike, so the first answers for them all.
fn initialised(call: impl FnOnce(&mut Driver) -> Result<()>) -> Result<()> {
    api::with(&STATE, 0, call)
}

fn in_context(call: impl FnOnce(&mut Driver) -> Result<()>) -> Result<()> {
    let current = CURRENT.with_borrow(|stack| stack.last().map(|context| (context - FIRST_CONTEXT) as usize));
    api::with(&STATE, current.unwrap_or(0), |driver| {
        ensure!(current.is_some(), "no context is current on this thread");
        if let Some(fault) = driver.fault { bail!(fault) } else { call(driver) }
    })
}

fn capability(driver: &Driver) -> Result<i32> {
    Ok(driver.chip.trim_start_matches("sm_").parse()?)
}

fn most_shared_bytes(driver: &Driver) -> Result<i32> {
    Ok(if matches!(capability(driver)?, 90 | 100) { 227 << 10 } else { 96 << 10 })
}

export! {
    at_any_time;
    fn cuInit(_, flags: u32) { api::initialise(&STATE, flags, "sm_90") }
    fn cuGetErrorString(_, status: u32, text: Option<&mut *const c_char>) { set(text, api::describe(status).as_ptr()) }
}

export! {
    initialised;
    fn cuDeviceGet(_, device: Option<&mut i32>, ordinal: i32) { set(device, api::device(ordinal)? as i32) }
    fn cuDeviceGetAttribute(driver, value: Option<&mut i32>, attribute: u32, device: i32) {
        api::device(device)?;
        set(value, match attribute {
            1 => 1024,
            5 => i32::MAX,
            10 => 32,
            13 => 1_500_000,
            // Few processors, so that the tests' loops are longer than their grids.
            16 => 2,
            39 => 1024,
            75 => capability(driver)? / 10,
            76 => capability(driver)? % 10,
            97 => most_shared_bytes(driver)?,
            115 => driver.has_pools.into(),
            _ => bail!("the stand-in lacks attribute {attribute}"),
        })
    }
    fn cuDevicePrimaryCtxRetain(_, context: Option<&mut u64>, device: i32) {
        RETAINED[api::device(device)?].store(true, Ordering::Relaxed);
        set(context, FIRST_CONTEXT + device as u64)
    }
    fn cuCtxPushCurrent_v2(_, context: u64) {
        let is_retained = RETAINED.get(context.wrapping_sub(FIRST_CONTEXT) as usize);
        ensure!(is_retained.is_some_and(|flag| flag.load(Ordering::Relaxed)), "no such context");
        ensure!(CURRENT.with_borrow(Vec::len) < 8, "contexts are pushed and never popped");
        CURRENT.with_borrow_mut(|stack| stack.push(context));
        Ok(())
    }
    fn cuCtxPopCurrent_v2(_, context: Option<&mut u64>) {
        let popped = CURRENT.with_borrow_mut(Vec::pop).context("no context is current on this thread")?;
        set(context.or(Some(&mut 0)), popped)
    }
}

export_common! {
    in_context; cuStreamCreate, cuStreamSynchronize, cuMemPoolCreate, cuMemPoolSetAttribute, cuMemPoolTrimTo,
    cuMemAllocFromPoolAsync, cuMemFreeAsync, cuMemAlloc_v2, cuMemFree_v2, cuMemHostAlloc, cuMemsetD32Async,
    cuMemcpyHtoDAsync_v2, cuMemcpyDtoHAsync_v2, cuModuleUnload, cuStreamBeginCapture_v2, cuStreamEndCapture,
    cuGraphInstantiateWithFlags, cuGraphDestroy, cuGraphLaunch, cuGraphExecDestroy, cuStreamDestroy_v2,
    cuStreamIsCapturing, cuStreamWaitEvent, cuEventCreate, cuEventDestroy_v2, cuEventRecord, cuEventSynchronize,
    cuEventElapsedTime, cuMemsetD8Async, cuMemcpyDtoDAsync_v2
}

export! {
    in_context;
    fn cuCtxSynchronize(driver,) { driver.synchronize_all() }
    fn cuModuleLoadDataEx(driver, module: Option<&mut u64>, image: Text, count: u32, options: &[u32; 2], _values: usize) {
        ensure!(count == 0 || (count == 2 && options == &[5, 6]), "the stand-in has only an error log and its size");
        tools::assemble(image.get()?, &driver.chip)?;
        let code = ptx::parse(&ptx::with_builtins(image.get()?))?;
        ensure!(code.target() as i32 <= capability(driver)?, "the PTX is for a newer device");
        set(module, driver.load(code))
    }
    fn cuModuleGetFunction(driver, function: Option<&mut u64>, module: u64, name: Text) {
        set(function, driver.find(module, name.get()?, SHARED_BYTES as u64)?)
    }
    fn cuFuncSetAttribute(driver, function: u64, attribute: u32, value: i32) {
        ensure!(attribute == 8, "the stand-in has only the limit of dynamic shared memory");
        let (most, function) = (most_shared_bytes(driver)?, driver.function(function)?);
        function.shared_limit = function.kernel.shared_bytes + u64::try_from(value)?;
        ensure!(function.shared_limit <= most as u64, "too much shared memory");
        Ok(())
    }
    fn cuLaunchKernel(
        driver, function: u64, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared_bytes: u32,
        stream: u64, parameters: usize, extra: Extra
    ) {
        ensure!(parameters == 0, "the stand-in takes arguments only through `extra`");
        let launch = extra.launch(0, [x, y, z], [width, height, depth], shared_bytes)?;
        driver.checked_launch(function, launch).and_then(|work| driver.enqueue(stream, work))
    }
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[repr(C)]
struct KernelNode {
    function: u64,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    parameters: usize,
    extra: Extra,
    kernel_and_context: [usize; 2],
}

impl KernelNode {
    fn work(&self, driver: &mut Driver) -> Result<Work> {
        ensure!(self.parameters == 0, "the stand-in takes arguments only through `extra`");
        ensure!(self.kernel_and_context == [0; 2], "the stand-in takes only a function");
        driver.checked_launch(self.function, self.extra.launch(0, self.grid, self.block, self.shared_bytes)?)
    }
}

/// `CUgraphNodeParams`, as it is for a conditional node.
#[repr(C)]
struct ConditionalNode {
    node_type: u32,
    reserved: [u32; 3],
    condition: u64,
    kind: u32,
    bodies: u32,
    body: *const u64,
    context: u64,
    unused: [u64; 26],
}

/// The dependencies of a node. The caller of the C function vouches for them.
#[repr(transparent)]
struct NodeList(*const u64);

impl NodeList {
    fn get(&self, count: usize) -> &[u64] {
        // SAFETY: only C callers make one, with this many nodes.
        if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.0, count) } }
    }
}

fn require_own_context(driver: &Driver, context: u64) -> Result<()> {
    ensure!(context == FIRST_CONTEXT + driver.ordinal as u64, "not the context of the graph's kernels");
    Ok(())
}

export! {
    in_context;
    fn cuGraphCreate(driver, graph: Option<&mut u64>, flags: u32) {
        ensure!(flags == 0, "the flags must be 0");
        let handle = driver.handle();
        driver.graphs.templates.insert(handle, Default::default());
        set(graph, handle)
    }
    fn cuGraphAddKernelNode_v2(
        driver, node: Option<&mut u64>, graph: u64, after: NodeList, count: usize, described: &KernelNode
    ) {
        let (handle, work) = (driver.handle(), described.work(driver)?);
        driver.graphs.add(graph, handle, after.get(count), work).and(set(node, handle))
    }
    fn cuGraphExecKernelNodeSetParams_v2(driver, executable: u64, node: u64, described: &KernelNode) {
        described.work(driver).and_then(|work| driver.graphs.set_launch(executable, node, work))
    }
    fn cuGraphConditionalHandleCreate(
        driver, condition: Option<&mut u64>, graph: u64, context: u64, _default: u32, flags: u32
    ) {
        ensure!(tools::setting("LOOPS").is_none_or(|value| value != "0"), NOT_SUPPORTED);
        ensure!(flags == 0, "the stand-in assigns no default");
        require_own_context(driver, context)?;
        set(condition, driver.new_condition(graph)?)
    }
    fn cuGraphAddNode(
        driver, node: Option<&mut u64>, graph: u64, after: NodeList, count: usize, described: &mut ConditionalNode
    ) {
        let is_while = (described.node_type, described.kind, described.bodies) == (13, 1, 1);
        ensure!(is_while, "the stand-in adds only `while` nodes in this way");
        ensure!(described.reserved == [0; 3] && described.unused == [0; 26], "unused bytes must be zero");
        require_own_context(driver, described.context)?;
        let (handle, body) = (driver.handle(), driver.handle());
        driver.graphs.add(graph, handle, after.get(count), Work::While { condition: described.condition, body })?;
        described.body = Box::leak(Box::new(body));
        set(node, handle)
    }
}
