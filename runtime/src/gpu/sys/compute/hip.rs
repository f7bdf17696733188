//! The calls of AMD's HIP runtime, which is loaded at run time. hip-sys supplies the types.
#![allow(unsafe_op_in_unsafe_fn, reason = "each method is the runtime's call, with the conditions that `Api` states")]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::OnceLock;

use hip_sys::hiprt::{self as sys, hipDeviceProp_t, hipError_t, hipFunction_t, hipMemPool_t, hipModule_t, hipStream_t};
use libloading::Library;
use qd_abi::gpu::Gpu;

use super::api::{AFTER_FORK, Api, Entry, Handle, handle, outcome, output};
use super::functions::{call, functions};
use crate::error::{Error, Result};

type Pointer = *mut c_void;

functions! {
    extern "C" -> hipError_t;
    hipInit(c_uint);
    hipGetLastError();
    hipGetDevice(*mut c_int);
    hipSetDevice(c_int);
    hipGetDeviceProperties(*mut hipDeviceProp_t, c_int);
    hipDeviceGetAttribute(*mut c_int, sys::hipDeviceAttribute_t, c_int);
    hipStreamCreateWithFlags(*mut hipStream_t, c_uint);
    hipStreamDestroy(hipStream_t);
    hipStreamIsCapturing(hipStream_t, *mut sys::hipStreamCaptureStatus);
    hipStreamWaitEvent(hipStream_t, sys::hipEvent_t, c_uint);
    hipStreamSynchronize(hipStream_t);
    hipEventCreateWithFlags(*mut sys::hipEvent_t, c_uint);
    hipEventDestroy(sys::hipEvent_t);
    hipEventRecord(sys::hipEvent_t, hipStream_t);
    hipEventSynchronize(sys::hipEvent_t);
    hipEventElapsedTime(*mut f32, sys::hipEvent_t, sys::hipEvent_t);
    hipDeviceSynchronize();
    hipMemPoolCreate(*mut hipMemPool_t, *const sys::hipMemPoolProps);
    hipMemPoolSetAttribute(hipMemPool_t, sys::hipMemPoolAttr, Pointer);
    hipMemPoolTrimTo(hipMemPool_t, usize);
    hipMallocFromPoolAsync(*mut Pointer, usize, hipMemPool_t, hipStream_t);
    hipFreeAsync(Pointer, hipStream_t);
    hipMalloc(*mut Pointer, usize);
    hipFree(Pointer);
    hipHostMalloc(*mut Pointer, usize, c_uint);
    hipMemsetD32Async(Pointer, c_int, usize, hipStream_t);
    hipMemsetD8Async(Pointer, u8, usize, hipStream_t);
    hipMemcpyDtoDAsync(Pointer, Pointer, usize, hipStream_t);
    hipMemcpyHtoDAsync(Pointer, Pointer, usize, hipStream_t);
    hipMemcpyDtoHAsync(Pointer, Pointer, usize, hipStream_t);
    hipStreamBeginCapture(hipStream_t, sys::hipStreamCaptureMode);
    hipStreamEndCapture(hipStream_t, *mut sys::hipGraph_t);
    hipGraphInstantiateWithFlags(*mut sys::hipGraphExec_t, sys::hipGraph_t, u64);
    hipGraphDestroy(sys::hipGraph_t);
    hipGraphLaunch(sys::hipGraphExec_t, hipStream_t);
    hipGraphExecDestroy(sys::hipGraphExec_t);
    hipModuleLoadData(*mut hipModule_t, *const c_void);
    hipModuleUnload(hipModule_t);
    hipModuleGetFunction(*mut hipFunction_t, hipModule_t, *const c_char);
    hipModuleLaunchKernel(hipFunction_t, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, hipStream_t, *mut Pointer, *mut Pointer);
}

/// From ROCm 6 on, a function whose structures have changed keeps the layouts of hip-sys under the suffix `R0000`.
unsafe fn find<F: Copy>(library: &Library, name: &str) -> Option<F> {
    let symbol = library.get::<F>(format!("{name}R0000").as_bytes()).or_else(|_| library.get(name.as_bytes()));
    symbol.ok().map(|function| *function)
}

pub struct Hip {
    device: c_int,
    functions: Functions,
    describe_status: Option<unsafe extern "C" fn(c_uint) -> *const c_char>,
}

/// HIP does not notice a fork, and may hang or crash in the child.
fn require_first_process() -> Result<()> {
    static FIRST: OnceLock<u32> = OnceLock::new();
    let is_first = *FIRST.get_or_init(std::process::id) == std::process::id();
    if is_first { Ok(()) } else { Err(Error::Driver(AFTER_FORK.into())) }
}

impl Hip {
    pub fn open(ordinal: u32) -> Result<Self> {
        let rocm = std::env::var_os("ROCM_PATH").map_or("/opt/rocm".into(), PathBuf::from);
        let names = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];
        let mut paths =
            [PathBuf::new(), rocm.join("lib")].into_iter().flat_map(|folder| names.map(|name| folder.join(name)));
        // SAFETY: the library is never unloaded, and its functions have the signatures that hip-sys declares.
        unsafe {
            let library = paths.find_map(|path| Library::new(path.as_os_str()).ok());
            let library = library.ok_or_else(|| Error::Driver("ROCm's libamdhip64 is not installed".to_owned()))?;
            let library = &*Box::leak(Box::new(library));
            let (functions, describe_status) = (Functions::bind(library), find(library, "hipGetErrorString"));
            // A release from before pools could load none of our code objects, and is best refused here.
            functions.hipMemPoolCreate.get()?;
            let hip = Self { device: ordinal as c_int, functions, describe_status };
            require_first_process()?;
            call!(hip.hipInit(0)).map(|()| hip)
        }
    }

    fn check(&self, call: &str, status: c_uint) -> Result<()> {
        // SAFETY: the text is null, or static and ends in a zero.
        unsafe {
            if status != 0 {
                // The thread remembers the error, and another library would take it for one of its own.
                self.functions.hipGetLastError.get()?();
            }
            outcome("HIP", call, status, || {
                let text = self.describe_status?(status);
                (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
            })
        }
    }
}

impl Api for Hip {
    const END: usize = 3;

    fn with_device<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        require_first_process()?;
        // SAFETY: the runtime is initialised, and refuses a device that does not exist.
        unsafe {
            let previous = output(0, |device| call!(self.hipGetDevice(device)))?;
            if previous == self.device {
                return work();
            }
            call!(self.hipSetDevice(self.device))?;
            let (outcome, restored) = (work(), call!(self.hipSetDevice(previous)));
            outcome.and_then(|value| restored.map(|()| value))
        }
    }

    unsafe fn describe(&self) -> Result<Gpu> {
        // There is room to spare, in case a release writes a longer structure.
        let mut room = [MaybeUninit::<hipDeviceProp_t>::zeroed(); 4];
        call!(self.hipGetDeviceProperties(room.as_mut_ptr().cast(), self.device))?;
        let properties = room[0].assume_init_ref();
        // Features follow the name, as in `gfx90a:sramecc+:xnack-`. Our code runs with any setting of them.
        let name = CStr::from_ptr(properties.gcnArchName.as_ptr()).to_string_lossy();
        let chip = name.split(':').next().unwrap_or_default();
        let mut gpu =
            Gpu::named(chip).ok_or_else(|| Error::Driver(format!("there is no code generator for {chip}")))?;
        gpu.limits.block_dim = properties.maxThreadsPerBlock as u32;
        gpu.limits.shared_bytes = properties.sharedMemPerBlock as u32;
        gpu.max_blocks = properties.maxGridSize[0] as u32;
        gpu.resident_threads = (properties.multiProcessorCount * properties.maxThreadsPerMultiProcessor) as u32;
        Ok(gpu)
    }

    unsafe fn new_stream(&self, flags: u32) -> Result<Handle> {
        handle(|stream| call!(self.hipStreamCreateWithFlags(stream, flags)))
    }

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()> {
        call!(self.hipStreamDestroy(stream.0.cast()))
    }

    unsafe fn is_capturing(&self, stream: Handle) -> Result<bool> {
        // It is read as a number, which a newer driver cannot overstep.
        output(0u32, |status| call!(self.hipStreamIsCapturing(stream.0.cast(), status.cast())))
            .map(|status| status != 0)
    }

    unsafe fn new_event(&self, flags: u32) -> Result<Handle> {
        handle(|event| call!(self.hipEventCreateWithFlags(event, flags)))
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result<()> {
        call!(self.hipEventDestroy(event.0.cast()))
    }

    unsafe fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        call!(self.hipEventRecord(event.0.cast(), stream.0.cast()))
    }

    unsafe fn wait_for_event(&self, stream: Handle, event: Handle) -> Result<()> {
        call!(self.hipStreamWaitEvent(stream.0.cast(), event.0.cast(), 0))
    }

    unsafe fn synchronize_event(&self, event: Handle) -> Result<()> {
        call!(self.hipEventSynchronize(event.0.cast()))
    }

    unsafe fn milliseconds_between(&self, start: Handle, end: Handle) -> Result<f32> {
        output(0.0, |time| call!(self.hipEventElapsedTime(time, start.0.cast(), end.0.cast())))
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        call!(self.hipStreamSynchronize(stream.0.cast()))
    }

    unsafe fn synchronize_device(&self) -> Result<()> {
        call!(self.hipDeviceSynchronize())
    }

    unsafe fn new_pool(&self, mut kept_bytes: u64) -> Result<Option<Handle>> {
        // With ROCm 7.2, pooled memory is reported to lose writes on gfx1030 and gfx1201, and to hang gfx90c.
        if std::env::var_os("QD_ENABLE_HIP_MEMPOOL").is_none_or(|value| value != "1") {
            return Ok(None);
        }
        let supported = sys::hipDeviceAttribute_t::hipDeviceAttributeMemoryPoolsSupported;
        if output(0, |value| call!(self.hipDeviceGetAttribute(value, supported, self.device))).unwrap_or(0) == 0 {
            return Ok(None);
        }
        let properties = sys::hipMemPoolProps {
            allocType: sys::hipMemAllocationType::hipMemAllocationTypePinned,
            location: sys::hipMemLocation { type_: sys::hipMemLocationType::hipMemLocationTypeDevice, id: self.device },
            ..Default::default()
        };
        let pool = handle(|pool| call!(self.hipMemPoolCreate(pool, &properties)))?;
        let threshold = sys::hipMemPoolAttr::hipMemPoolAttrReleaseThreshold;
        call!(self.hipMemPoolSetAttribute(pool.0.cast(), threshold, (&raw mut kept_bytes).cast())).map(|()| Some(pool))
    }

    unsafe fn empty_pool(&self, pool: Handle) -> Result<()> {
        call!(self.hipMemPoolTrimTo(pool.0.cast(), 0))
    }

    unsafe fn allocate_in_order(&self, bytes: usize, pool: Handle, stream: Handle) -> Result<u64> {
        Ok(handle(|address| call!(self.hipMallocFromPoolAsync(address, bytes, pool.0.cast(), stream.0.cast())))?.0
            as u64)
    }

    unsafe fn free_in_order(&self, address: u64, stream: Handle) -> Result<()> {
        call!(self.hipFreeAsync(address as Pointer, stream.0.cast()))
    }

    unsafe fn allocate(&self, bytes: usize) -> Result<u64> {
        Ok(handle(|address| call!(self.hipMalloc(address, bytes)))?.0 as u64)
    }

    unsafe fn free(&self, address: u64) -> Result<()> {
        call!(self.hipFree(address as Pointer))
    }

    unsafe fn allocate_pinned(&self, bytes: usize) -> Result<Handle> {
        handle(|pointer| call!(self.hipHostMalloc(pointer, bytes, 0)))
    }

    unsafe fn fill(&self, address: u64, words: usize, word: u32, stream: Handle) -> Result<()> {
        call!(self.hipMemsetD32Async(address as Pointer, word as c_int, words, stream.0.cast()))
    }

    unsafe fn clear(&self, address: u64, bytes: usize, stream: Handle) -> Result<()> {
        call!(self.hipMemsetD8Async(address as Pointer, 0, bytes, stream.0.cast()))
    }

    unsafe fn copy(&self, target: u64, source: u64, bytes: usize, stream: Handle) -> Result<()> {
        call!(self.hipMemcpyDtoDAsync(target as Pointer, source as Pointer, bytes, stream.0.cast()))
    }

    unsafe fn upload(&self, address: u64, data: &[u8], stream: Handle) -> Result<()> {
        call!(self.hipMemcpyHtoDAsync(address as Pointer, data.as_ptr() as Pointer, data.len(), stream.0.cast()))
    }

    unsafe fn download(&self, address: u64, data: &mut [u8], stream: Handle) -> Result<()> {
        call!(self.hipMemcpyDtoHAsync(data.as_mut_ptr().cast(), address as Pointer, data.len(), stream.0.cast()))
    }

    unsafe fn load(&self, image: &[u8]) -> Result<Handle> {
        handle(|module| call!(self.hipModuleLoadData(module, image.as_ptr().cast())))
    }

    unsafe fn unload(&self, module: Handle) -> Result<()> {
        call!(self.hipModuleUnload(module.0.cast()))
    }

    unsafe fn function(&self, module: Handle, name: &CStr, _: u32) -> Result<Handle> {
        handle(|function| call!(self.hipModuleGetFunction(function, module.0.cast(), name.as_ptr())))
    }

    unsafe fn launch(&self, entry: &Entry, blocks: u32, extra: *mut Pointer, stream: Handle) -> Result<()> {
        let (function, threads, shared_bytes) = (entry.function.0.cast(), entry.threads, entry.shared_bytes);
        call!(self.hipModuleLaunchKernel(
            function,
            blocks,
            1,
            1,
            threads,
            1,
            1,
            shared_bytes,
            stream.0.cast(),
            null_mut(),
            extra
        ))
    }

    unsafe fn begin_capture(&self, stream: Handle) -> Result<()> {
        call!(self.hipStreamBeginCapture(stream.0.cast(), sys::hipStreamCaptureMode::hipStreamCaptureModeThreadLocal))
    }

    unsafe fn end_capture(&self, stream: Handle) -> Result<Handle> {
        let graph = handle(|graph| call!(self.hipStreamEndCapture(stream.0.cast(), graph)))?;
        let ready = handle(|ready| call!(self.hipGraphInstantiateWithFlags(ready, graph.0.cast(), 0)));
        call!(self.hipGraphDestroy(graph.0.cast())).and(ready)
    }

    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        call!(self.hipGraphLaunch(graph.0.cast(), stream.0.cast()))
    }

    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()> {
        call!(self.hipGraphExecDestroy(graph.0.cast()))
    }
}
