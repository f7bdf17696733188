//! The calls of NVIDIA's driver, which cudarc loads at run time.
#![allow(unsafe_op_in_unsafe_fn, reason = "each method is the driver's call, with the conditions that `Api` states")]

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{
    self, CUdevice, CUdevice_attribute, CUdeviceptr, CUgraphNode, CUjit_option, CUresult, CUstream,
};
use libloading::Library;
use qd_abi::gpu::Gpu;

use super::api::{Api, Entry, Extra, GraphApi, Handle, handle, outcome, output};
use super::functions::{call, functions};
use crate::error::{Error, Result};

/// A kernel may have this much shared memory without asking for more.
const SHARED_BYTES: u32 = 48 << 10;

type Pointer = *mut c_void;
type KernelNode = sys::CUDA_KERNEL_NODE_PARAMS;

functions! {
    extern "Rust" -> CUresult;
    cuInit(u32);
    cuDeviceGet(*mut CUdevice, i32);
    cuDeviceGetAttribute(*mut i32, CUdevice_attribute, CUdevice);
    cuDevicePrimaryCtxRetain(*mut sys::CUcontext, CUdevice);
    cuCtxPushCurrent_v2(sys::CUcontext);
    cuCtxPopCurrent_v2(*mut sys::CUcontext);
    cuCtxSynchronize();
    cuStreamCreate(*mut CUstream, u32);
    cuStreamDestroy_v2(CUstream);
    cuStreamIsCapturing(CUstream, *mut sys::CUstreamCaptureStatus);
    cuStreamWaitEvent(CUstream, sys::CUevent, u32);
    cuStreamSynchronize(CUstream);
    cuEventCreate(*mut sys::CUevent, u32);
    cuEventDestroy_v2(sys::CUevent);
    cuEventRecord(sys::CUevent, CUstream);
    cuEventSynchronize(sys::CUevent);
    cuEventElapsedTime(*mut f32, sys::CUevent, sys::CUevent);
    cuMemPoolCreate(*mut sys::CUmemoryPool, *const sys::CUmemPoolProps);
    cuMemPoolSetAttribute(sys::CUmemoryPool, sys::CUmemPool_attribute, Pointer);
    cuMemPoolTrimTo(sys::CUmemoryPool, usize);
    cuMemAllocFromPoolAsync(*mut CUdeviceptr, usize, sys::CUmemoryPool, CUstream);
    cuMemFreeAsync(CUdeviceptr, CUstream);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemFree_v2(CUdeviceptr);
    cuMemHostAlloc(*mut Pointer, usize, u32);
    cuMemsetD32Async(CUdeviceptr, u32, usize, CUstream);
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuMemcpyDtoHAsync_v2(Pointer, CUdeviceptr, usize, CUstream);
    cuStreamBeginCapture_v2(CUstream, sys::CUstreamCaptureMode);
    cuStreamEndCapture(CUstream, *mut sys::CUgraph);
    cuGraphInstantiateWithFlags(*mut sys::CUgraphExec, sys::CUgraph, u64);
    cuGraphDestroy(sys::CUgraph);
    cuGraphLaunch(sys::CUgraphExec, CUstream);
    cuGraphExecDestroy(sys::CUgraphExec);
    cuGraphCreate(*mut sys::CUgraph, u32);
    cuGraphAddKernelNode_v2(*mut CUgraphNode, sys::CUgraph, *const CUgraphNode, usize, *const KernelNode);
    cuGraphExecKernelNodeSetParams_v2(sys::CUgraphExec, CUgraphNode, *const KernelNode);
    cuGraphConditionalHandleCreate(*mut sys::CUgraphConditionalHandle, sys::CUgraph, sys::CUcontext, u32, u32);
    cuGraphAddNode(*mut CUgraphNode, sys::CUgraph, *const CUgraphNode, usize, *mut sys::CUgraphNodeParams);
    cuModuleLoadDataEx(*mut sys::CUmodule, *const c_void, u32, *mut CUjit_option, *mut Pointer);
    cuModuleUnload(sys::CUmodule);
    cuModuleGetFunction(*mut sys::CUfunction, sys::CUmodule, *const c_char);
    cuFuncSetAttribute(sys::CUfunction, sys::CUfunction_attribute, i32);
    cuLaunchKernel(sys::CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, *mut Pointer, *mut Pointer);
}

unsafe fn find<F: Copy>(library: &Library, name: &str) -> Option<F> {
    library.get::<F>(name.as_bytes()).ok().map(|function| *function)
}

pub struct Cuda {
    device: CUdevice,
    /// The primary context, which PyTorch and CuPy use too.
    context: Handle,
    functions: Functions,
    describe_status: Option<unsafe extern "C" fn(u32, *mut *const c_char) -> u32>,
}

impl Cuda {
    pub fn open(ordinal: u32) -> Result<Self> {
        // SAFETY: the library is present before it is asked for, as cudarc would panic without it. It is never unloaded.
        unsafe {
            if !sys::is_culib_present() {
                return Err(Error::Driver("NVIDIA's driver, libcuda, is not installed".to_owned()));
            }
            let (functions, describe_status) = (Functions::bind(sys::culib()), find(sys::culib(), "cuGetErrorString"));
            let cuda = Self { device: 0, context: Handle(null_mut()), functions, describe_status };
            call!(cuda.cuInit(0))?;
            let device = output(0, |device| call!(cuda.cuDeviceGet(device, ordinal as i32)))?;
            let context = handle(|context| call!(cuda.cuDevicePrimaryCtxRetain(context, device)))?;
            Ok(Self { device, context, ..cuda })
        }
    }

    fn check(&self, call: &str, status: u32) -> Result<()> {
        outcome("CUDA", call, status, || {
            let mut text = null();
            // SAFETY: the text is null, or static and ends in a zero.
            unsafe {
                self.describe_status?(status, &mut text);
                (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
            }
        })
    }

    unsafe fn attribute(&self, name: CUdevice_attribute) -> Result<u32> {
        output(0, |value| call!(self.cuDeviceGetAttribute(value, name, self.device))).map(|value| value as u32)
    }
}

impl Api for Cuda {
    const END: usize = 0;

    fn with_device<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the context is retained for the life of the process.
        unsafe { call!(self.cuCtxPushCurrent_v2(self.context.0.cast())) }?;
        let outcome = work();
        // SAFETY: this pops what was pushed above.
        let popped = handle(|context| unsafe { call!(self.cuCtxPopCurrent_v2(context)) });
        outcome.and_then(|value| popped.map(|_| value))
    }

    fn clock_rate(&self) -> Option<u64> {
        // SAFETY: an attribute needs no context.
        let kilohertz = unsafe { self.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) }.ok()?;
        Some(1000 * u64::from(kilohertz))
    }

    fn graphs(&self) -> Option<&dyn GraphApi> {
        Some(self)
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
        handle(|stream| call!(self.cuStreamCreate(stream, flags)))
    }

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()> {
        call!(self.cuStreamDestroy_v2(stream.0.cast()))
    }

    unsafe fn is_capturing(&self, stream: Handle) -> Result<bool> {
        // It is read as a number, which a newer driver cannot overstep.
        output(0u32, |status| call!(self.cuStreamIsCapturing(stream.0.cast(), status.cast()))).map(|status| status != 0)
    }

    unsafe fn new_event(&self, flags: u32) -> Result<Handle> {
        handle(|event| call!(self.cuEventCreate(event, flags)))
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result<()> {
        call!(self.cuEventDestroy_v2(event.0.cast()))
    }

    unsafe fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        call!(self.cuEventRecord(event.0.cast(), stream.0.cast()))
    }

    unsafe fn wait_for_event(&self, stream: Handle, event: Handle) -> Result<()> {
        call!(self.cuStreamWaitEvent(stream.0.cast(), event.0.cast(), 0))
    }

    unsafe fn synchronize_event(&self, event: Handle) -> Result<()> {
        call!(self.cuEventSynchronize(event.0.cast()))
    }

    unsafe fn milliseconds_between(&self, start: Handle, end: Handle) -> Result<f32> {
        output(0.0, |time| call!(self.cuEventElapsedTime(time, start.0.cast(), end.0.cast())))
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        call!(self.cuStreamSynchronize(stream.0.cast()))
    }

    unsafe fn synchronize_device(&self) -> Result<()> {
        call!(self.cuCtxSynchronize())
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
            maxSize: 0,
            reserved: [0; 56],
        };
        let pool = handle(|pool| call!(self.cuMemPoolCreate(pool, &properties)))?;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        call!(self.cuMemPoolSetAttribute(pool.0.cast(), threshold, (&raw mut kept_bytes).cast())).map(|()| Some(pool))
    }

    unsafe fn empty_pool(&self, pool: Handle) -> Result<()> {
        call!(self.cuMemPoolTrimTo(pool.0.cast(), 0))
    }

    unsafe fn allocate_in_order(&self, bytes: usize, pool: Handle, stream: Handle) -> Result<u64> {
        output(0, |address| call!(self.cuMemAllocFromPoolAsync(address, bytes, pool.0.cast(), stream.0.cast())))
    }

    unsafe fn free_in_order(&self, address: u64, stream: Handle) -> Result<()> {
        call!(self.cuMemFreeAsync(address, stream.0.cast()))
    }

    unsafe fn allocate(&self, bytes: usize) -> Result<u64> {
        output(0, |address| call!(self.cuMemAlloc_v2(address, bytes)))
    }

    unsafe fn free(&self, address: u64) -> Result<()> {
        call!(self.cuMemFree_v2(address))
    }

    unsafe fn allocate_pinned(&self, bytes: usize) -> Result<Handle> {
        handle(|pointer| call!(self.cuMemHostAlloc(pointer, bytes, 0)))
    }

    unsafe fn fill(&self, address: u64, words: usize, word: u32, stream: Handle) -> Result<()> {
        call!(self.cuMemsetD32Async(address, word, words, stream.0.cast()))
    }

    unsafe fn clear(&self, address: u64, bytes: usize, stream: Handle) -> Result<()> {
        call!(self.cuMemsetD8Async(address, 0, bytes, stream.0.cast()))
    }

    unsafe fn copy(&self, target: u64, source: u64, bytes: usize, stream: Handle) -> Result<()> {
        call!(self.cuMemcpyDtoDAsync_v2(target, source, bytes, stream.0.cast()))
    }

    unsafe fn upload(&self, address: u64, data: &[u8], stream: Handle) -> Result<()> {
        call!(self.cuMemcpyHtoDAsync_v2(address, data.as_ptr().cast(), data.len(), stream.0.cast()))
    }

    unsafe fn download(&self, address: u64, data: &mut [u8], stream: Handle) -> Result<()> {
        call!(self.cuMemcpyDtoHAsync_v2(data.as_mut_ptr().cast(), address, data.len(), stream.0.cast()))
    }

    unsafe fn load(&self, image: &[u8]) -> Result<Handle> {
        let mut log = [0u8; 4096];
        let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len() - 1)];
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        match handle(|module| call!(self.cuModuleLoadDataEx(module, image.as_ptr().cast(), 2, options, values))) {
            Err(Error::Driver(message)) if log[0] != 0 => {
                Err(Error::Driver(format!("{message}\n{}", CStr::from_ptr(log.as_ptr().cast()).to_string_lossy())))
            }
            outcome => outcome,
        }
    }

    unsafe fn unload(&self, module: Handle) -> Result<()> {
        call!(self.cuModuleUnload(module.0.cast()))
    }

    unsafe fn function(&self, module: Handle, name: &CStr, shared_bytes: u32) -> Result<Handle> {
        let function = handle(|function| call!(self.cuModuleGetFunction(function, module.0.cast(), name.as_ptr())))?;
        if shared_bytes > SHARED_BYTES {
            let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            call!(self.cuFuncSetAttribute(function.0.cast(), limit, shared_bytes as i32))?;
        }
        Ok(function)
    }

    unsafe fn launch(&self, entry: &Entry, blocks: u32, extra: *mut *mut c_void, stream: Handle) -> Result<()> {
        let (function, stream) = (entry.function.0.cast(), stream.0.cast());
        call!(self.cuLaunchKernel(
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
        call!(
            self.cuStreamBeginCapture_v2(
                stream.0.cast(),
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
            )
        )
    }

    unsafe fn end_capture(&self, stream: Handle) -> Result<Handle> {
        let graph = handle(|graph| call!(self.cuStreamEndCapture(stream.0.cast(), graph)))?;
        let ready = self.instantiate(graph);
        self.destroy_template(graph).and(ready)
    }

    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        call!(self.cuGraphLaunch(graph.0.cast(), stream.0.cast()))
    }

    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()> {
        call!(self.cuGraphExecDestroy(graph.0.cast()))
    }
}

fn kernel_node(entry: &Entry, blocks: u32, extra: Extra) -> KernelNode {
    KernelNode {
        func: entry.function.0.cast(),
        gridDimX: blocks,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: entry.threads,
        blockDimY: 1,
        blockDimZ: 1,
        sharedMemBytes: entry.shared_bytes,
        kernelParams: null_mut(),
        extra,
        kern: null_mut(),
        ctx: null_mut(),
    }
}

impl GraphApi for Cuda {
    unsafe fn new_template(&self) -> Result<Handle> {
        handle(|template| call!(self.cuGraphCreate(template, 0)))
    }

    unsafe fn destroy_template(&self, template: Handle) -> Result<()> {
        call!(self.cuGraphDestroy(template.0.cast()))
    }

    unsafe fn instantiate(&self, template: Handle) -> Result<Handle> {
        handle(|executable| call!(self.cuGraphInstantiateWithFlags(executable, template.0.cast(), 0)))
    }

    unsafe fn add_kernel(
        &self,
        to: Handle,
        after: &[Handle],
        entry: &Entry,
        blocks: u32,
        extra: Extra,
    ) -> Result<Handle> {
        let (kernel, first) =
            (kernel_node(entry, blocks, extra), if after.is_empty() { null() } else { after.as_ptr() });
        handle(|node| call!(self.cuGraphAddKernelNode_v2(node, to.0.cast(), first.cast(), after.len(), &kernel)))
    }

    unsafe fn set_kernel(
        &self,
        executable: Handle,
        node: Handle,
        entry: &Entry,
        blocks: u32,
        extra: Extra,
    ) -> Result<()> {
        let kernel = kernel_node(entry, blocks, extra);
        call!(self.cuGraphExecKernelNodeSetParams_v2(executable.0.cast(), node.0.cast(), &kernel))
    }

    unsafe fn new_condition(&self, template: Handle) -> Result<u64> {
        let (template, context) = (template.0.cast(), self.context.0.cast());
        output(0, |condition| call!(self.cuGraphConditionalHandleCreate(condition, template, context, 0, 0)))
    }

    unsafe fn add_while(&self, to: Handle, after: Handle, condition: u64) -> Result<(Handle, Handle)> {
        // The driver wants every unused byte to be zero.
        let mut described: sys::CUgraphNodeParams = std::mem::zeroed();
        described.type_ = sys::CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL;
        described.__bindgen_anon_1.conditional = sys::CUDA_CONDITIONAL_NODE_PARAMS {
            handle: condition,
            type_: sys::CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_WHILE,
            size: 1,
            phGraph_out: null_mut(),
            ctx: self.context.0.cast(),
        };
        let node = handle(|node| call!(self.cuGraphAddNode(node, to.0.cast(), &after.0.cast(), 1, &mut described)))?;
        Ok((node, Handle(described.__bindgen_anon_1.conditional.phGraph_out.read().cast())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_function_and_a_status_of_the_future_are_errors() {
        // SAFETY: this program has none of the driver's functions, so none is called.
        let functions = unsafe { Functions::bind(&libloading::os::unix::Library::this().into()) };
        let cuda = Cuda { device: 0, context: Handle(null_mut()), functions, describe_status: None };
        // SAFETY: as above.
        let missing = unsafe { cuda.begin_capture(Handle(null_mut())) };
        assert!(missing.unwrap_err().to_string().contains("too old: it has no cuStreamBeginCapture_v2"));
        assert!(cuda.check("cuLaunchKernel", 226).unwrap_err().to_string().contains("error 226 in cuLaunchKernel"));
    }
}
