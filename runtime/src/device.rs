//! Devices, their queues, their memory and their programs, as values. Each knows which device it belongs to, and a
//! queue refuses what belongs to another.

use std::sync::{Arc, Weak};

use qd_abi::gpu::Gpu;
use qd_abi::{Artefact, Executable};

use crate::device_id::{Backend, DeviceId};
use crate::error::{Error, Result, require_same_device};
use crate::launch::{Caller, Stop};
use crate::sys::{Arguments, ForeignBytes, HostMemory};
use crate::{cpu, gpu};

/// The two kinds of device. GPUs differ from each other only in their drivers.
#[derive(Clone)]
enum Kind<C, G> {
    Cpu(C),
    Gpu(G),
}

#[derive(Clone)]
pub struct Device(Kind<Arc<cpu::Pool>, gpu::Context>);

impl Device {
    /// The CPU, which runs a kernel on at most this many threads, the caller's included.
    pub fn cpu(threads: usize) -> Self {
        Self(Kind::Cpu(Arc::new(cpu::Pool::new(threads))))
    }

    /// The GPU at this position in the driver's list, or else the back end's default. It stays open for as long as the
    /// process lasts, and opening it again gives the same device.
    pub fn open_gpu(backend: Backend, ordinal: Option<u32>) -> Result<Self> {
        gpu::open(backend, ordinal).map(|context| Self(Kind::Gpu(context)))
    }

    #[inline]
    pub fn id(&self) -> DeviceId {
        match &self.0 {
            Kind::Cpu(_) => DeviceId::CPU,
            Kind::Gpu(context) => context.id(),
        }
    }

    /// What to call it in a report.
    pub fn name(&self) -> &str {
        match &self.0 {
            Kind::Cpu(_) => "CPU",
            Kind::Gpu(context) => context.name(),
        }
    }

    /// Whether it is a GPU's driver that runs on the CPU.
    pub fn is_emulated(&self) -> bool {
        matches!(&self.0, Kind::Gpu(context) if context.is_emulated())
    }

    /// The ticks in a second of the clock that kernels read.
    pub fn clock_rate(&self) -> Result<u64> {
        match &self.0 {
            Kind::Cpu(_) => Ok(1_000_000_000),
            Kind::Gpu(context) => context.clock_rate(),
        }
    }

    /// What the compiler needs to know of it, if it is a GPU.
    pub fn gpu(&self) -> Option<&Gpu> {
        match &self.0 {
            Kind::Cpu(_) => None,
            Kind::Gpu(context) => Some(context.gpu()),
        }
    }

    /// A queue on the device's default stream.
    pub fn default_queue(&self) -> Queue {
        Queue(match &self.0 {
            Kind::Cpu(pool) => Kind::Cpu(Arc::clone(pool)),
            Kind::Gpu(context) => Kind::Gpu(gpu::Queue::on_default_stream(context)),
        })
    }

    pub fn load(&self, executable: &Executable) -> anyhow::Result<Program> {
        Ok(Program(match (&self.0, executable) {
            (Kind::Cpu(_), Executable::Cpu(artefact)) => {
                Kind::Cpu(cpu::Program::load(artefact, cpu::link(artefact)?)?.into())
            }
            (Kind::Gpu(context), Executable::Gpu(kernel)) => Kind::Gpu(gpu::Program::load(context, kernel)?),
            _ => anyhow::bail!("this kernel is not compiled for {}", self.id()),
        }))
    }
}

/// Memory of one device, which is freed when its last clone has gone and the launches so far have finished.
#[derive(Clone)]
pub struct Allocation(Arc<Kind<HostMemory, gpu::Memory>>);

impl Allocation {
    pub fn device(&self) -> DeviceId {
        match &*self.0 {
            Kind::Cpu(_) => DeviceId::CPU,
            Kind::Gpu(memory) => memory.device(),
        }
    }

    /// The address that kernels on its device use.
    pub fn address(&self) -> u64 {
        match &*self.0 {
            Kind::Cpu(memory) => memory.start() as u64,
            Kind::Gpu(memory) => memory.address(),
        }
    }

    pub fn bytes(&self) -> usize {
        match &*self.0 {
            Kind::Cpu(memory) => memory.bytes(),
            Kind::Gpu(memory) => memory.bytes(),
        }
    }

    /// Notes that another library has its address. Work on that library's streams then ends before it is freed.
    pub fn lend(&self) {
        if let Kind::Gpu(memory) = &*self.0 {
            memory.lend();
        }
    }

    /// Whether there are clones of it.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Where the host can read and write it at any time, if it can.
    pub fn host_pointer(&self) -> Option<*mut u8> {
        match &*self.0 {
            Kind::Cpu(memory) => Some(memory.start()),
            Kind::Gpu(_) => None,
        }
    }
}

/// A kernel that is ready to run on one device.
pub struct Program(Kind<Arc<cpu::Program>, gpu::Program>);

impl Program {
    pub fn device(&self) -> DeviceId {
        match &self.0 {
            Kind::Cpu(_) => DeviceId::CPU,
            Kind::Gpu(program) => program.device(),
        }
    }

    /// Whether optimised code has yet to replace some of its own. That is never so on a GPU.
    #[inline]
    pub fn has_quick_code(&self) -> bool {
        matches!(&self.0, Kind::Cpu(program) if program.has_quick_code())
    }

    pub fn replaceable(&self) -> Replaceable {
        Replaceable(match &self.0 {
            Kind::Cpu(program) => Arc::downgrade(program),
            Kind::Gpu(_) => Weak::new(),
        })
    }
}

/// Lets any thread replace the quick code of a program, and does not keep the program alive.
pub struct Replaceable(Weak<cpu::Program>);

impl Replaceable {
    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    /// Takes effect at the next call of each function, even in a launch that is running.
    pub fn replace(&self, optimised: &Artefact) -> anyhow::Result<()> {
        self.0.upgrade().map_or(Ok(()), |program| program.replace_quick_code(optimised, cpu::link(optimised)?))
    }
}

/// Runs launches and copies on one device, in order. On the CPU each has finished when it returns.
///
/// A range outside an allocation is a panic.
pub struct Queue(Kind<Arc<cpu::Pool>, gpu::Queue>);

impl Queue {
    #[inline]
    pub fn device(&self) -> DeviceId {
        match &self.0 {
            Kind::Cpu(_) => DeviceId::CPU,
            Kind::Gpu(queue) => queue.device(),
        }
    }

    pub fn with_options(mut self, options: gpu::GpuOptions) -> Self {
        if let Kind::Gpu(queue) = &mut self.0 {
            queue.options = options;
        }
        self
    }

    pub(crate) fn of_gpu(queue: gpu::Queue) -> Self {
        Self(Kind::Gpu(queue))
    }

    pub(crate) fn on_gpu(&self) -> Option<&gpu::Queue> {
        if let Kind::Gpu(queue) = &self.0 { Some(queue) } else { None }
    }

    /// Zero-filled memory.
    pub fn allocate(&self, bytes: usize) -> Result<Allocation> {
        Ok(Allocation(Arc::new(match &self.0 {
            Kind::Cpu(_) => Kind::Cpu(HostMemory::zeroed(bytes).ok_or(Error::OutOfMemory)?),
            Kind::Gpu(queue) => Kind::Gpu(queue.allocate_zeroed(bytes)?),
        })))
    }

    pub fn read(&self, from: &Allocation, offset: usize, data: &mut [u8]) -> Result<()> {
        match (&self.0, &*from.0) {
            (Kind::Cpu(_), Kind::Cpu(memory)) => memory.read(offset, data),
            (Kind::Gpu(queue), Kind::Gpu(memory)) => queue.read(memory, offset, data)?,
            _ => return Err(self.refusal(from.device())),
        }
        Ok(())
    }

    pub fn write(&self, to: &Allocation, offset: usize, data: &[u8]) -> Result<()> {
        match (&self.0, &*to.0) {
            (Kind::Cpu(_), Kind::Cpu(memory)) => memory.write(offset, data),
            (Kind::Gpu(queue), Kind::Gpu(memory)) => queue.write(memory, offset, data)?,
            _ => return Err(self.refusal(to.device())),
        }
        Ok(())
    }

    /// Sets a run of 4-byte words.
    pub fn fill(&self, to: &Allocation, first: usize, words: usize, word: u32) -> Result<()> {
        match (&self.0, &*to.0) {
            (Kind::Cpu(_), Kind::Cpu(memory)) => memory.fill(first, words, word),
            (Kind::Gpu(queue), Kind::Gpu(memory)) => queue.fill(memory, first, words, word)?,
            _ => return Err(self.refusal(to.device())),
        }
        Ok(())
    }

    /// Sets another library's memory to a copy of some that is as long, or else to zeros.
    pub fn overwrite(&self, target: ForeignBytes, source: Option<ForeignBytes>) -> Result<()> {
        assert!(source.is_none_or(|source| source.length() == target.length()), "a copy between unequal ranges");
        match &self.0 {
            _ if target.length() == 0 => {}
            Kind::Cpu(_) => target.overwrite_on_host(source),
            Kind::Gpu(queue) => queue.overwrite(target, source)?,
        }
        Ok(())
    }

    /// Runs a kernel, and fills `results` from the start of its scratch memory.
    ///
    /// It may return before the kernel has run, if that has no results, messages or arrays of others.
    #[inline]
    pub fn launch(
        &self,
        program: &Program,
        arguments: Arguments,
        results: &mut [u64],
        caller: &dyn Caller,
    ) -> Result<(), Stop> {
        require_same_device(arguments.device(), self.device()).map_err(Stop::Device)?;
        match (&self.0, &program.0) {
            (Kind::Cpu(pool), Kind::Cpu(program)) => program.launch(pool, arguments, results, caller),
            (Kind::Gpu(queue), Kind::Gpu(program)) => program.launch(queue, arguments, results, caller),
            _ => Err(Stop::Device(self.refusal(program.device()))),
        }
    }

    /// The same, but only for a launch that is certain to end within microseconds, waiting for nothing but its caller.
    /// Returns whether it was one.
    #[inline]
    pub fn launch_if_brief(
        &self,
        program: &Program,
        arguments: &mut Arguments,
        results: &mut [u64],
        caller: &dyn Caller,
    ) -> Result<bool, Stop> {
        match (&self.0, &program.0) {
            (Kind::Cpu(pool), Kind::Cpu(program)) if arguments.device() == DeviceId::CPU => {
                program.launch_if_brief(pool, arguments.reborrow(), results, caller)
            }
            _ => Ok(false),
        }
    }

    /// Waits until every launch so far has finished.
    pub fn synchronize(&self) -> Result<()> {
        match &self.0 {
            Kind::Cpu(_) => Ok(()),
            Kind::Gpu(queue) => queue.synchronize(),
        }
    }

    fn refusal(&self, owner: DeviceId) -> Error {
        Error::WrongDevice { owner, user: self.device() }
    }
}
