//! What the two C interfaces have in common: the way a call is checked, and the calls that differ only in name.

use std::ffi::{CStr, c_char};
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Context, Result, bail, ensure};

use crate::driver::{Driver, INVALID_DEVICE, NOT_INITIALISED, Status};
use crate::tools::setting;
use crate::work::{HostCopy, Launch, Work};

pub const DEVICES: usize = 2;

/// The devices, once the driver is initialised.
pub type State = Mutex<Vec<Driver>>;

/// The status of a call. Any other error is a breach of its contract.
pub fn finish(name: &str, outcome: Result<()>) -> u32 {
    static IS_LOGGED: LazyLock<bool> = LazyLock::new(|| setting("LOG").is_some_and(|value| value == "1"));
    if *IS_LOGGED {
        eprintln!("{name}");
    }
    let Err(error) = outcome else { return 0 };
    error.downcast_ref::<Status>().map(|status| status.0).unwrap_or_else(|| {
        eprintln!("stand-in driver: {name}: {error:#}");
        std::process::abort()
    })
}

pub fn initialise(state: &State, flags: u32, chip: &str) -> Result<()> {
    ensure!(flags == 0, "the flags must be 0");
    let mut state = state.lock().expect("no call panics");
    if state.is_empty() {
        *state = (0..DEVICES).map(|ordinal| Driver::new(ordinal, chip)).collect::<Result<_>>()?;
    }
    Ok(())
}

pub fn at_any_time(call: impl FnOnce(()) -> Result<()>) -> Result<()> {
    call(())
}

pub fn with(state: &State, ordinal: usize, call: impl FnOnce(&mut Driver) -> Result<()>) -> Result<()> {
    let mut state = state.lock().expect("no call panics");
    let driver = state.get_mut(ordinal).context("the driver is not initialised")?;
    if driver.process != std::process::id() {
        ensure!(driver.chip.starts_with("sm_"), "HIP's behaviour in a forked child is undefined");
        bail!(NOT_INITIALISED);
    }
    call(driver)
}

pub fn set<T>(place: Option<&mut T>, value: T) -> Result<()> {
    *place.context("a null pointer")? = value;
    Ok(())
}

pub fn device(ordinal: i32) -> Result<usize> {
    usize::try_from(ordinal).ok().filter(|&ordinal| ordinal < DEVICES).context(INVALID_DEVICE)
}

pub fn describe(status: u32) -> &'static CStr {
    match status {
        2 => c"out of memory",
        3 => c"initialization error",
        100 => c"no device is detected",
        101 => c"invalid device ordinal",
        700 => c"an illegal memory access was encountered",
        _ => c"unknown error",
    }
}

/// A string that ends in a zero. The caller of the C function vouches for it.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> Result<&str> {
        ensure!(!self.0.is_null(), "a null pointer");
        // SAFETY: only C callers make one.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_str()?)
    }
}

/// The `extra` of a launch: keys and values, up to a key that ends them. The caller of the C function vouches for it.
#[repr(transparent)]
pub struct Extra(*const usize);

impl Extra {
    pub fn launch(&self, end: usize, grid: [u32; 3], block: [u32; 3], shared_bytes: u32) -> Result<Launch> {
        let ([blocks, 1, 1], [threads, 1, 1]) = (grid, block) else { bail!("the stand-in runs one dimension only") };
        let (mut next, mut start, mut bytes) = (self.0, None, None);
        // SAFETY: only C callers make one, and each key says what its value points to.
        let arguments = unsafe {
            while !next.is_null() && *next != end {
                match *next {
                    1 => start = Some(*next.add(1) as *const u8),
                    2 => bytes = Some(*(*next.add(1) as *const usize)),
                    key => bail!("an unknown key {key}"),
                }
                next = next.add(2);
            }
            start.zip(bytes).map_or(Vec::new(), |(start, bytes)| std::slice::from_raw_parts(start, bytes).to_vec())
        };
        Ok(Launch { kernel: 0, blocks, threads, shared_bytes: shared_bytes.into(), arguments })
    }
}

/// Host memory for a copy. The caller of the C function must keep it until it has waited for the stream.
#[repr(transparent)]
pub struct HostAddress(usize);

impl HostAddress {
    pub fn copy(self, device: u64, bytes: usize, to_device: bool) -> Result<Work> {
        ensure!(self.0 != 0 && self.0 >> 62 == 0, "{:#x} is no host address", self.0);
        Ok(Work::Copy { device, bytes, host: Arc::new(Transfer { host: self, bytes, to_device }) })
    }
}

struct Transfer {
    host: HostAddress,
    bytes: usize,
    to_device: bool,
}

impl HostCopy for Transfer {
    fn perform(&self, device: &mut [u8]) {
        let (device, host) = (device[..self.bytes].as_mut_ptr(), self.host.0 as *mut u8);
        let (from, to) = if self.to_device { (host, device) } else { (device, host) };
        // SAFETY: only C callers make a `HostAddress`, and they vouch for this many bytes at it.
        unsafe { to.copy_from_nonoverlapping(from, self.bytes) };
    }
}

/// Exports C functions. Each body gets the driver from `$enter`.
macro_rules! export {
    ($enter:ident; $(fn $name:ident($driver:pat, $($parameter:ident: $ty:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($parameter: $ty),*) -> u32 {
            $crate::sys::api::finish(stringify!($name), $enter(|$driver| $body))
        }
    )*};
}

/// Exports the calls that both vendors have, under the names given.
macro_rules! export_common {
    (
        $enter:ident; $new_stream:ident, $synchronize:ident, $new_pool:ident, $set_pool:ident, $trim:ident,
        $allocate_async:ident, $free_async:ident, $allocate:ident, $free:ident, $allocate_pinned:ident, $fill:ident,
        $to_device:ident, $to_host:ident, $unload:ident, $begin_capture:ident, $end_capture:ident,
        $instantiate:ident, $destroy_graph:ident, $launch_graph:ident, $destroy_executable:ident,
        $destroy_stream:ident, $is_capturing:ident, $wait:ident, $new_event:ident, $destroy_event:ident, $record:ident,
        $synchronize_event:ident, $elapsed:ident, $fill_bytes:ident, $copy_within:ident
    ) => {
        use $crate::work::Work;
        $crate::sys::api::export! {
            $enter;
            fn $new_stream(driver, stream: Option<&mut u64>, flags: u32) {
                ensure!(flags <= 1, "unknown flags");
                let handle = driver.handle();
                driver.streams.create(handle, flags == 0);
                set(stream, handle)
            }
            fn $destroy_stream(driver, stream: u64) { driver.streams.destroy(stream) }
            fn $is_capturing(driver, stream: u64, status: Option<&mut u32>) {
                set(status, driver.streams.is_capturing(stream)?.into())
            }
            fn $wait(driver, stream: u64, event: u64, flags: u32) {
                ensure!(flags == 0, "the stand-in has no flags for a wait");
                driver.streams.wait(stream, event)
            }
            fn $new_event(driver, event: Option<&mut u64>, flags: u32) {
                ensure!(matches!(flags, 0 | 2), "the stand-in has only the flag that turns timing off");
                let handle = driver.handle();
                driver.streams.create_event(handle, flags == 0);
                set(event, handle)
            }
            fn $destroy_event(driver, event: u64) { driver.streams.destroy_event(event) }
            fn $record(driver, event: u64, stream: u64) { driver.streams.record(event, stream) }
            fn $synchronize_event(driver, event: u64) { driver.synchronize_event(event) }
            fn $elapsed(driver, milliseconds: Option<&mut f32>, start: u64, end: u64) {
                let kernels = driver.streams.time_of(end)? as i64 - driver.streams.time_of(start)? as i64;
                set(milliseconds, kernels as f32 / 1e3)
            }
            fn $synchronize(driver, stream: u64) { driver.synchronize(stream) }
            fn $new_pool(driver, pool: Option<&mut u64>, properties: &[u32; 22]) {
                let (head, rest) = properties.split_at(4);
                let is_known = head == [1, 0, 1, driver.ordinal as u32] && rest == [0; 18];
                ensure!(is_known, "not pinned memory of the current device");
                set(pool, driver.new_pool()?)
            }
            fn $set_pool(driver, pool: u64, attribute: u32, value: &u64) {
                ensure!(attribute == 4, "the stand-in has only the release threshold");
                set(Some(&mut driver.pool(pool)?.threshold), *value)
            }
            fn $trim(driver, pool: u64, kept: usize) { driver.trim(pool, kept) }
            fn $allocate_async(driver, address: Option<&mut u64>, bytes: usize, pool: u64, stream: u64) {
                set(address, driver.allocate_in_order(bytes, pool, stream)?)
            }
            fn $free_async(driver, address: u64, stream: u64) { driver.free(address, Some(stream)) }
            fn $allocate(driver, address: Option<&mut u64>, bytes: usize) { set(address, driver.allocate(bytes, None)?) }
            fn $free(driver, address: u64) { driver.free(address, None) }
            fn $allocate_pinned(_, address: Option<&mut u64>, bytes: usize, flags: u32) {
                ensure!(flags == 0, "the stand-in maps no host memory");
                set(address, $crate::driver::pinned(bytes))
            }
            fn $fill(driver, address: u64, word: u32, words: usize, stream: u64) {
                driver.enqueue(stream, Work::Fill { address, words, word })
            }
            fn $fill_bytes(driver, address: u64, byte: u8, bytes: usize, stream: u64) {
                driver.enqueue(stream, Work::FillBytes { address, bytes, byte })
            }
            fn $copy_within(driver, target: u64, source: u64, bytes: usize, stream: u64) {
                ensure!(target.abs_diff(source) >= bytes as u64, "the two ends of a copy overlap");
                driver.enqueue(stream, Work::CopyWithin { target, source, bytes })
            }
            fn $to_device(driver, device: u64, host: $crate::sys::api::HostAddress, bytes: usize, stream: u64) {
                driver.enqueue(stream, host.copy(device, bytes, true)?)
            }
            fn $to_host(driver, host: $crate::sys::api::HostAddress, device: u64, bytes: usize, stream: u64) {
                driver.enqueue(stream, host.copy(device, bytes, false)?)
            }
            fn $unload(driver, module: u64) { driver.unload(module) }
            fn $begin_capture(driver, stream: u64, mode: u32) {
                ensure!(matches!(mode, 1 | 2), "a global capture makes calls fail on other libraries' threads");
                driver.streams.begin_capture(stream)
            }
            fn $end_capture(driver, stream: u64, graph: Option<&mut u64>) { set(graph, driver.end_capture(stream)?) }
            fn $instantiate(driver, executable: Option<&mut u64>, graph: u64, flags: u64) {
                ensure!(flags == 0, "the stand-in has no flags for graphs");
                let handle = driver.handle();
                driver.graphs.instantiate(graph, handle).and(set(executable, handle))
            }
            fn $destroy_graph(driver, graph: u64) { driver.graphs.destroy_template(graph) }
            fn $launch_graph(driver, executable: u64, stream: u64) {
                let graph = std::sync::Arc::clone(driver.graphs.executable(executable)?);
                driver.enqueue(stream, Work::Graph(graph))
            }
            fn $destroy_executable(driver, executable: u64) { driver.graphs.destroy_executable(executable) }
        }
    };
}

pub(crate) use {export, export_common};
