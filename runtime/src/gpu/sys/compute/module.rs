//! Loaded code, and the graphs that are made of its tasks.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "each method makes the driver's calls, with the conditions that `Code` states"
)]

use std::ffi::CString;
use std::sync::Arc;

use qd_abi::gpu::Kernel;
use qd_abi::schedule::Step;

use super::api::{Api, Entry, Handle, NON_BLOCKING, with_extra};
use super::device::Device;
use super::nodes::{Builder, KernelNode, LoopKernels};
use crate::error::{Error, Result};
use crate::gpu::sys::driver::{Code, Dispatch, GraphInputs, Recording, Stream, Updatable};
use crate::lock::lock;

pub struct Module<A: Api> {
    device: Arc<Device<A>>,
    module: Handle,
    entries: Vec<Entry>,
    /// A driver may load code lazily, at its first launch.
    _image: Vec<u8>,
}

impl<A: Api> Module<A> {
    pub fn load(device: &Arc<Device<A>>, kernel: &Kernel) -> Result<Self> {
        let (api, image) = (&device.api, [&kernel.objects.concat()[..], &[0]].concat());
        // SAFETY: the device is current, and the module keeps its image.
        let module = api.with_device(|| unsafe { api.load(&image) })?;
        let mut code = Self { device: Arc::clone(device), module, entries: Vec::new(), _image: image };
        for task in &kernel.tasks {
            let name = CString::new(task.name.as_str()).map_err(|error| Error::Driver(error.to_string()))?;
            // SAFETY: the device is current, and the module is alive.
            let function = api.with_device(|| unsafe { api.function(module, &name, task.shared_bytes) })?;
            code.entries.push(Entry { function, threads: task.block_dim, shared_bytes: task.shared_bytes });
        }
        Ok(code)
    }

    /// # Safety
    /// As for [`Code::launch`], and the device must be current.
    unsafe fn launch_on(&self, stream: Handle, task: usize, blocks: u32, parameters: &[u64]) -> Result<()> {
        with_extra(parameters, A::END, |extra| self.device.api.launch(&self.entries[task], blocks, extra, stream))
    }

    /// # Safety
    /// As for `launch_on`.
    unsafe fn launch_all(&self, stream: Handle, dispatches: &[Dispatch]) -> Result<()> {
        dispatches.iter().try_for_each(|one| self.launch_on(stream, one.task, one.blocks, &one.parameters))
    }
}

impl<A: Api> Code for Module<A> {
    unsafe fn launch(&self, stream: Stream, task: usize, blocks: u32, parameters: &[u64]) -> Result<()> {
        self.device.on(stream, |stream| self.launch_on(stream, task, blocks, parameters))
    }

    unsafe fn launch_branches(&self, stream: Stream, branches: &[Vec<Dispatch>]) -> Result<()> {
        let Device { api, streams, .. } = &*self.device;
        // Another library's stream may be under capture.
        let is_foreign = streams.is_foreign(stream);
        self.device.on(stream, |origin| match is_foreign {
            true => branches.iter().try_for_each(|branch| self.launch_all(origin, branch)),
            false => streams.fork_and_join(api, origin, branches, |branch, lane| self.launch_all(lane, branch)),
        })
    }

    unsafe fn record(&self, dispatches: &[Dispatch]) -> Result<Box<dyn Recording>> {
        // The lock keeps others off the stream, and a capture that begins is ended.
        let (api, mut capture) = (&self.device.api, lock(&self.device.capture));
        api.with_device(|| {
            let stream = capture.map_or_else(|| api.new_stream(NON_BLOCKING), Ok)?;
            *capture = Some(stream);
            api.begin_capture(stream)?;
            let added = self.launch_all(stream, dispatches);
            let graph = Graph::new(&self.device, api.end_capture(stream)?);
            added.map(|()| Box::new(graph) as _)
        })
    }

    unsafe fn build(&self, steps: &[Step], inputs: &GraphInputs) -> Result<Option<Box<dyn Updatable>>> {
        let Some(api) = self.device.api.graphs() else { return Ok(None) };
        let loop_kernels = &|| {
            let mut loaded = lock(&self.device.loop_kernels);
            loaded.map_or_else(|| LoopKernels::load(&self.device.api), Ok).map(|kernels| *loaded.insert(kernels))
        };
        self.device.api.with_device(|| {
            let template = api.new_template()?;
            let mut builder = Builder { api, entries: &self.entries, loop_kernels, inputs, nodes: Vec::new() };
            let built = builder.add(template, steps, Vec::new()).and_then(|_| api.instantiate(template));
            let mut graph = Graph::new(&self.device, built.inspect_err(|_| _ = api.destroy_template(template))?);
            (graph.template, graph.nodes) = (Some(template), builder.nodes);
            Ok(Some(Box::new(graph) as _))
        })
    }
}

impl<A: Api> Drop for Module<A> {
    fn drop(&mut self) {
        // SAFETY: it is unloaded once, after its launches have run. If this fails, so does the next call.
        _ = self.device.when_idle(|| unsafe { self.device.api.unload(self.module) });
    }
}

struct Graph<A: Api> {
    device: Arc<Device<A>>,
    executable: Handle,
    /// Only a graph that was built node by node has these. An update names a node of the template.
    template: Option<Handle>,
    nodes: Vec<KernelNode>,
}

impl<A: Api> Graph<A> {
    fn new(device: &Arc<Device<A>>, executable: Handle) -> Self {
        Self { device: Arc::clone(device), executable, template: None, nodes: Vec::new() }
    }
}

impl<A: Api> Recording for Graph<A> {
    unsafe fn launch(&self, stream: Stream) -> Result<()> {
        self.device.on(stream, |stream| self.device.api.launch_graph(self.executable, stream))
    }
}

impl<A: Api> Updatable for Graph<A> {
    unsafe fn update(&mut self, inputs: &GraphInputs) -> Result<()> {
        let api = &self.device.api;
        let graphs = api.graphs().expect("the graph was built with these");
        api.with_device(|| self.nodes.iter_mut().try_for_each(|node| node.update(graphs, self.executable, inputs)))
    }
}

impl<A: Api> Drop for Graph<A> {
    fn drop(&mut self) {
        let api = &self.device.api;
        // SAFETY: each is destroyed once, after the launches have run. If this fails, so does the next call.
        _ = self.device.when_idle(|| unsafe {
            api.destroy_graph(self.executable)?;
            self.template.zip(api.graphs()).map_or(Ok(()), |(template, graphs)| graphs.destroy_template(template))
        });
    }
}
