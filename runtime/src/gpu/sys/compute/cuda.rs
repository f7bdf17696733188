//! The calls of NVIDIA's driver, which cudarc loads at run time.
#![allow(unsafe_op_in_unsafe_fn, reason = "each method is the driver's call, with the conditions that `Api` states")]

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{self, CUdevice_attribute, CUjit_option, CUresult};
use qd_abi::gpu::Gpu;

use super::api::{Api, Entry, Handle, handle, outcome, output};
use crate::error::{Error, Result};

/// A kernel may have this much shared memory without asking for more.
const SHARED_BYTES: u32 = 48 << 10;

macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        check(stringify!($name), sys::$name($($argument),*))
    };
}

fn check(call: &str, status: CUresult) -> Result<()> {
    outcome("CUDA", call, status as u32, || {
        let mut text = null();
        // SAFETY: the text is null, or static and ends in a zero.
        unsafe {
            _ = sys::cuGetErrorString(status, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    })
}

pub struct Cuda {
    device: sys::CUdevice,
    /// The primary context, which PyTorch and CuPy use too.
    context: Handle,
}

impl Cuda {
    pub fn open(ordinal: u32) -> Result<Self> {
        // SAFETY: the library is present before any call, as cudarc would panic without it.
        unsafe {
            if !sys::is_culib_present() {
                return Err(Error::Driver("NVIDIA's driver, libcuda, is not installed".to_owned()));
            }
            call!(cuInit(0))?;
            let device = output(0, |device| call!(cuDeviceGet(device, ordinal as i32)))?;
            Ok(Self { device, context: handle(|context| call!(cuDevicePrimaryCtxRetain(context, device)))? })
        }
    }

    unsafe fn attribute(&self, name: CUdevice_attribute) -> Result<u32> {
        output(0, |value| call!(cuDeviceGetAttribute(value, name, self.device))).map(|value| value as u32)
    }
}

impl Api for Cuda {
    const END: usize = 0;

    fn with_device<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the context is retained for the life of the process.
        unsafe { call!(cuCtxPushCurrent_v2(self.context.0.cast())) }?;
        let outcome = work();
        // SAFETY: this pops what was pushed above.
        let popped = handle(|context| unsafe { call!(cuCtxPopCurrent_v2(context)) });
        outcome.and_then(|value| popped.map(|_| value))
    }

    unsafe fn describe(&self) -> Result<Gpu> {
        let major = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let chip = format!("sm_{major}{}", self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?);
        let mut gpu =
            Gpu::named(&chip).ok_or_else(|| Error::Driver(format!("the device is {chip}, older than sm_70")))?;
        gpu.limits.block_dim = self.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        gpu.limits.shared_bytes = self.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        gpu.max_blocks = self.attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?;
        gpu.resident_threads = self.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?
            * self.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
        Ok(gpu)
    }

    unsafe fn new_stream(&self, flags: u32) -> Result<Handle> {
        handle(|stream| call!(cuStreamCreate(stream, flags)))
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        call!(cuStreamSynchronize(stream.0.cast()))
    }

    unsafe fn synchronize_device(&self) -> Result<()> {
        call!(cuCtxSynchronize())
    }

    unsafe fn new_pool(&self, mut kept_bytes: u64) -> Result<Option<Handle>> {
        // A driver that is too old for pools does not know the attribute.
        if self.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED).unwrap_or(0) == 0 {
            return Ok(None);
        }
        let properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: std::mem::zeroed(),
            location: sys::CUmemLocation {
                type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: self.device,
            },
            win32SecurityAttributes: null_mut(),
            reserved: [0; 64],
        };
        let pool = handle(|pool| call!(cuMemPoolCreate(pool, &properties)))?;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        call!(cuMemPoolSetAttribute(pool.0.cast(), threshold, (&raw mut kept_bytes).cast())).map(|()| Some(pool))
    }

    unsafe fn empty_pool(&self, pool: Handle) -> Result<()> {
        call!(cuMemPoolTrimTo(pool.0.cast(), 0))
    }

    unsafe fn allocate_in_order(&self, bytes: usize, pool: Handle, stream: Handle) -> Result<u64> {
        output(0, |address| call!(cuMemAllocFromPoolAsync(address, bytes, pool.0.cast(), stream.0.cast())))
    }

    unsafe fn free_in_order(&self, address: u64, stream: Handle) -> Result<()> {
        call!(cuMemFreeAsync(address, stream.0.cast()))
    }

    unsafe fn allocate(&self, bytes: usize) -> Result<u64> {
        output(0, |address| call!(cuMemAlloc_v2(address, bytes)))
    }

    unsafe fn free(&self, address: u64) -> Result<()> {
        call!(cuMemFree_v2(address))
    }

    unsafe fn allocate_pinned(&self, bytes: usize) -> Result<Handle> {
        handle(|pointer| call!(cuMemHostAlloc(pointer, bytes, 0)))
    }

    unsafe fn fill(&self, address: u64, words: usize, word: u32, stream: Handle) -> Result<()> {
        call!(cuMemsetD32Async(address, word, words, stream.0.cast()))
    }

    unsafe fn upload(&self, address: u64, data: &[u8], stream: Handle) -> Result<()> {
        call!(cuMemcpyHtoDAsync_v2(address, data.as_ptr().cast(), data.len(), stream.0.cast()))
    }

    unsafe fn download(&self, address: u64, data: &mut [u8], stream: Handle) -> Result<()> {
        call!(cuMemcpyDtoHAsync_v2(data.as_mut_ptr().cast(), address, data.len(), stream.0.cast()))
    }

    unsafe fn load(&self, image: &[u8]) -> Result<Handle> {
        let mut log = [0u8; 4096];
        let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len() - 1)];
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        match handle(|module| call!(cuModuleLoadDataEx(module, image.as_ptr().cast(), 2, options, values))) {
            Err(Error::Driver(message)) if log[0] != 0 => {
                Err(Error::Driver(format!("{message}\n{}", CStr::from_ptr(log.as_ptr().cast()).to_string_lossy())))
            }
            outcome => outcome,
        }
    }

    unsafe fn unload(&self, module: Handle) -> Result<()> {
        call!(cuModuleUnload(module.0.cast()))
    }

    unsafe fn function(&self, module: Handle, name: &CStr, shared_bytes: u32) -> Result<Handle> {
        let function = handle(|function| call!(cuModuleGetFunction(function, module.0.cast(), name.as_ptr())))?;
        if shared_bytes > SHARED_BYTES {
            let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            call!(cuFuncSetAttribute(function.0.cast(), limit, shared_bytes as i32))?;
        }
        Ok(function)
    }

    unsafe fn launch(&self, entry: &Entry, blocks: u32, extra: *mut *mut c_void, stream: Handle) -> Result<()> {
        let (function, stream) = (entry.function.0.cast(), stream.0.cast());
        call!(cuLaunchKernel(
            function,
            blocks,
            1,
            1,
            entry.threads,
            1,
            1,
            entry.shared_bytes,
            stream,
            null_mut(),
            extra
        ))
    }

    unsafe fn begin_capture(&self, stream: Handle) -> Result<()> {
        call!(cuStreamBeginCapture_v2(stream.0.cast(), sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))
    }

    unsafe fn end_capture(&self, stream: Handle) -> Result<Handle> {
        let graph = handle(|graph| call!(cuStreamEndCapture(stream.0.cast(), graph)))?;
        let ready = handle(|ready| call!(cuGraphInstantiateWithFlags(ready, graph.0.cast(), 0)));
        call!(cuGraphDestroy(graph.0.cast())).and(ready)
    }

    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        call!(cuGraphLaunch(graph.0.cast(), stream.0.cast()))
    }

    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()> {
        call!(cuGraphExecDestroy(graph.0.cast()))
    }
}
