//! The device behind both interfaces: its memory, streams, pools, modules and graphs.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::memory::{GARBAGE, Memory};
use crate::tools::setting;

/// An outcome that a correct program may meet. Its number is the same for both vendors.
#[derive(Clone, Copy, Debug)]
pub struct Status(pub u32);

pub const OUT_OF_MEMORY: Status = Status(2);
pub const NOT_INITIALISED: Status = Status(3);
pub const NO_DEVICE: Status = Status(100);
pub const INVALID_DEVICE: Status = Status(101);
pub const ILLEGAL_ADDRESS: Status = Status(700);

impl std::fmt::Display for Status {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "status {}", self.0)
    }
}

/// So much work may wait in a stream before it runs.
const QUEUE_LENGTH: usize = 1024;

pub trait Code: Send + Sync {
    fn kernel(&self, name: &str) -> Option<Kernel>;
    fn run(&self, launch: &Launch, memory: &mut Memory) -> Result<()>;
}

#[derive(Clone)]
pub struct Kernel {
    pub index: usize,
    /// The offset and size of each.
    pub parameters: Vec<(u64, usize)>,
    pub max_threads: u32,
    /// The shared memory that the code itself declares.
    pub shared_bytes: u64,
}

#[derive(Clone)]
pub struct Launch {
    pub kernel: usize,
    pub blocks: u32,
    pub threads: u32,
    /// The shared memory after that which the code declares.
    pub shared_bytes: u64,
    pub arguments: Vec<u8>,
}

/// The host's end of a copy, in either direction.
pub trait HostCopy: Send + Sync {
    fn perform(&self, device: &mut [u8]);
}

#[derive(Clone)]
pub enum Work {
    Launch(Arc<dyn Code>, Launch),
    Fill {
        address: u64,
        words: usize,
        word: u32,
    },
    /// The host's memory is touched as late as it may be: when the copy runs.
    Copy {
        device: u64,
        bytes: usize,
        host: Arc<dyn HostCopy>,
    },
    Free {
        address: u64,
        pool: u64,
    },
}

#[derive(Default)]
pub struct Pool {
    pub threshold: u64,
    /// Freed memory, which the rest of the device cannot use until the pool is trimmed.
    pub held: usize,
}

pub struct Function {
    pub module: u64,
    pub kernel: Kernel,
    pub shared_limit: u64,
}

/// One device.
pub struct Driver {
    pub ordinal: usize,
    pub chip: String,
    pub has_pools: bool,
    pub process: u32,
    /// The fault of a kernel, which every later call reports.
    pub fault: Option<Status>,
    memory: Memory,
    handles: u64,
    streams: HashMap<u64, Vec<Work>>,
    /// The streams that have no order with the default stream, each with what it has captured if it is capturing.
    captures: HashMap<u64, Option<Vec<Work>>>,
    /// By handle, and by whether they are instantiated. They hold their code, so no module can be unloaded under them.
    graphs: HashMap<(u64, bool), Vec<Work>>,
    pools: HashMap<u64, Pool>,
    /// The pool of each allocation that is not yet freed.
    allocations: HashMap<u64, Option<u64>>,
    modules: HashMap<u64, Arc<dyn Code>>,
    functions: HashMap<u64, Function>,
}

impl Driver {
    /// The chip is this one, unless the settings name another of its family.
    pub fn new(ordinal: usize, chip: &str) -> Result<Self> {
        let chosen = setting("CHIP").unwrap_or(chip.to_owned());
        ensure!(chosen[..2] == chip[..2] && !chosen.ends_with("none"), NO_DEVICE);
        Ok(Self {
            ordinal,
            chip: chosen,
            has_pools: setting("POOLS").is_none_or(|value| value != "0"),
            process: std::process::id(),
            fault: None,
            memory: Memory::new(ordinal, setting("MEMORY").map_or(Ok(4 << 30), |bytes| bytes.parse())?),
            handles: 0x1000 + ((ordinal as u64) << 40),
            streams: HashMap::new(),
            captures: HashMap::new(),
            graphs: HashMap::new(),
            pools: HashMap::new(),
            allocations: HashMap::new(),
            modules: HashMap::new(),
            functions: HashMap::new(),
        })
    }

    fn handle(&mut self) -> u64 {
        self.handles += 16;
        self.handles
    }

    pub fn new_stream(&mut self, is_blocking: bool) -> u64 {
        let handle = self.handle();
        self.streams.insert(handle, Vec::new());
        self.captures.extend((!is_blocking).then_some((handle, None)));
        handle
    }

    pub fn begin_capture(&mut self, stream: u64) -> Result<()> {
        let capture = self.captures.get_mut(&stream);
        let capture = capture.context("capturing a blocking stream makes other libraries' default stream fail")?;
        ensure!(capture.replace(Vec::new()).is_none(), "the stream is already capturing");
        Ok(())
    }

    pub fn end_capture(&mut self, stream: u64) -> Result<u64> {
        let captured = self.captures.get_mut(&stream).and_then(Option::take).context("the stream is not capturing")?;
        let handle = self.handle();
        self.graphs.insert((handle, false), captured);
        Ok(handle)
    }

    pub fn instantiate(&mut self, graph: u64) -> Result<u64> {
        let (work, handle) = (self.graphs.get(&(graph, false)).context("no such graph")?.clone(), self.handle());
        self.graphs.insert((handle, true), work);
        Ok(handle)
    }

    pub fn launch_graph(&mut self, executable: u64, stream: u64) -> Result<()> {
        let work = self.graphs.get(&(executable, true)).context("no such executable graph")?.clone();
        work.into_iter().try_for_each(|work| self.enqueue(stream, work))
    }

    pub fn destroy_graph(&mut self, handle: u64, is_instantiated: bool) -> Result<()> {
        self.graphs.remove(&(handle, is_instantiated)).map(drop).context("no such graph")
    }

    pub fn new_pool(&mut self) -> Result<u64> {
        ensure!(self.has_pools, "the device has no pools");
        let handle = self.handle();
        self.pools.insert(handle, Pool::default());
        Ok(handle)
    }

    pub fn pool(&mut self, handle: u64) -> Result<&mut Pool> {
        self.pools.get_mut(&handle).context("no such pool")
    }

    pub fn trim(&mut self, pool: u64, kept: usize) -> Result<()> {
        let held = &mut self.pool(pool)?.held;
        let released = *held - kept.min(*held);
        *held -= released;
        self.memory.free_bytes += released;
        Ok(())
    }

    pub fn allocate(&mut self, bytes: usize, pool: Option<u64>) -> Result<u64> {
        ensure!(bytes > 0, "an allocation of no bytes");
        if let Some(pool) = pool
            && let Some(rest) = self.pool(pool)?.held.checked_sub(bytes)
        {
            self.trim(pool, rest)?;
        }
        let address = self.memory.allocate(bytes).context(OUT_OF_MEMORY)?;
        self.allocations.insert(address, pool);
        Ok(address)
    }

    /// Frees at once, or in the order of a stream.
    pub fn free(&mut self, address: u64, stream: Option<u64>) -> Result<()> {
        match (self.allocations.remove(&address).context("no such allocation")?, stream) {
            (Some(pool), Some(stream)) => self.enqueue(stream, Work::Free { address, pool }),
            (None, None) => self.memory.free(address),
            _ => bail!("memory is freed in another way than it was allocated"),
        }
    }

    pub fn load(&mut self, code: impl Code + 'static) -> u64 {
        let handle = self.handle();
        self.modules.insert(handle, Arc::new(code));
        handle
    }

    pub fn unload(&mut self, module: u64) -> Result<()> {
        let code = self.modules.remove(&module).context("no such module")?;
        ensure!(Arc::strong_count(&code) == 1, "a launch of the module is still queued, or in a graph");
        self.functions.retain(|_, function| function.module != module);
        Ok(())
    }

    pub fn find(&mut self, module: u64, name: &str, shared_limit: u64) -> Result<u64> {
        let kernel = self.modules.get(&module).context("no such module")?.kernel(name).context("no such kernel")?;
        let handle = self.handle();
        self.functions.insert(handle, Function { module, kernel, shared_limit });
        Ok(handle)
    }

    pub fn function(&mut self, handle: u64) -> Result<&mut Function> {
        self.functions.get_mut(&handle).context("no such function")
    }

    pub fn launch(&mut self, stream: u64, function: u64, launch: Launch) -> Result<()> {
        let Function { module, kernel, shared_limit } = self.function(function)?;
        let bytes = kernel.parameters.last().map_or(0, |&(offset, size)| offset as usize + size);
        ensure!(
            launch.arguments.len() == bytes && bytes <= 4096,
            "{} bytes of arguments for {bytes}",
            launch.arguments.len()
        );
        ensure!((1..1 << 31).contains(&launch.blocks), "a grid of {} blocks", launch.blocks);
        ensure!((1..=kernel.max_threads.min(1024)).contains(&launch.threads), "a block of {} threads", launch.threads);
        ensure!(kernel.shared_bytes + launch.shared_bytes <= *shared_limit, "too much shared memory");
        let (launch, module) = (Launch { kernel: kernel.index, ..launch }, *module);
        self.enqueue(stream, Work::Launch(Arc::clone(&self.modules[&module]), launch))
    }

    pub fn enqueue(&mut self, stream: u64, work: Work) -> Result<()> {
        match work {
            Work::Fill { address, words, .. } => {
                ensure!(address.is_multiple_of(4), "{address:#x} is not aligned");
                self.memory.bytes(address, 4 * words)?;
            }
            Work::Copy { device, bytes, .. } => _ = self.memory.bytes(device, bytes)?,
            _ => {}
        }
        if let Some(Some(captured)) = self.captures.get_mut(&stream) {
            ensure!(matches!(work, Work::Launch(..)), "the stand-in captures only launches");
            captured.push(work);
            return Ok(());
        }
        let queue = self.stream(stream)?;
        queue.push(work);
        if queue.len() >= QUEUE_LENGTH { self.synchronize(stream) } else { Ok(()) }
    }

    pub fn stream(&mut self, handle: u64) -> Result<&mut Vec<Work>> {
        self.streams.get_mut(&handle).context("no such stream")
    }

    pub fn synchronize(&mut self, stream: u64) -> Result<()> {
        for work in std::mem::take(self.stream(stream)?) {
            self.perform(work)?;
        }
        let thresholds: Vec<_> = self.pools.iter().map(|(&handle, pool)| (handle, pool.threshold)).collect();
        thresholds.into_iter().try_for_each(|(pool, threshold)| self.trim(pool, threshold as usize))
    }

    /// The newest stream runs last, so work that another library has queued comes as late as it may.
    pub fn synchronize_all(&mut self) -> Result<()> {
        let mut streams: Vec<_> = self.streams.keys().copied().collect();
        streams.sort_unstable();
        streams.into_iter().try_for_each(|stream| self.synchronize(stream))
    }

    fn perform(&mut self, work: Work) -> Result<()> {
        match work {
            Work::Launch(code, launch) => {
                if let Err(error) = code.run(&launch, &mut self.memory) {
                    eprintln!("stand-in driver: a kernel faults: {error:#}");
                    bail!(*self.fault.insert(ILLEGAL_ADDRESS));
                }
            }
            Work::Fill { address, words, word } => {
                self.memory.bytes(address, 4 * words)?.as_chunks_mut().0.fill(word.to_le_bytes());
            }
            Work::Copy { device, bytes, host } => host.perform(self.memory.bytes(device, bytes)?),
            Work::Free { address, pool } => {
                let before = self.memory.free_bytes;
                self.memory.free(address)?;
                self.pool(pool)?.held += std::mem::replace(&mut self.memory.free_bytes, before) - before;
            }
        }
        Ok(())
    }
}

/// Page-locked host memory, which lasts as long as the process.
pub fn pinned(bytes: usize) -> u64 {
    vec![GARBAGE; bytes].leak().as_mut_ptr() as u64
}
