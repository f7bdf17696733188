//! The device behind both interfaces: its memory, streams, pools, modules and graphs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::graphs::Graphs;
use crate::memory::{self, GARBAGE, Memory};
use crate::streams::Streams;
use crate::tools::setting;
use crate::work::{Code, Executable, Kernel, Launch, Work};

/// An outcome that a correct program may meet. Its number is the same for both vendors.
#[derive(Clone, Copy, Debug)]
pub struct Status(pub u32);

pub const OUT_OF_MEMORY: Status = Status(2);
pub const NOT_INITIALISED: Status = Status(3);
pub const NO_DEVICE: Status = Status(100);
pub const INVALID_DEVICE: Status = Status(101);
pub const ILLEGAL_ADDRESS: Status = Status(700);
pub const NOT_SUPPORTED: Status = Status(801);

impl std::fmt::Display for Status {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "status {}", self.0)
    }
}

/// So much work may wait before it runs.
const QUEUE_LENGTH: usize = 1024;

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
    pub streams: Streams,
    pub graphs: Graphs,
    /// How many kernels have run. That is the device's clock.
    launches: u64,
    /// Those of a capture that has not yet freed them.
    captured_allocations: HashSet<u64>,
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
            streams: Streams::new(),
            graphs: Graphs::default(),
            launches: 0,
            captured_allocations: HashSet::new(),
            pools: HashMap::new(),
            allocations: HashMap::new(),
            modules: HashMap::new(),
            functions: HashMap::new(),
        })
    }

    pub fn handle(&mut self) -> u64 {
        self.handles += 16;
        self.handles
    }

    pub fn end_capture(&mut self, stream: u64) -> Result<u64> {
        ensure!(
            self.captured_allocations.is_empty(),
            "a graph that does not free its memory can be launched only once"
        );
        let (captured, handle) = (self.streams.end_capture(stream)?, self.handle());
        self.graphs.templates.insert(handle, captured);
        Ok(handle)
    }

    /// The variable of a `while` node. Its handle is its address, and it starts as zero.
    pub fn new_condition(&mut self, template: u64) -> Result<u64> {
        let address = self.memory.allocate(4).context(OUT_OF_MEMORY)?;
        self.memory.bytes(address, 4)?.fill(0);
        self.graphs.unused_conditions.insert(address, template);
        Ok(address)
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

    pub fn allocate_in_order(&mut self, bytes: usize, pool: u64, stream: u64) -> Result<u64> {
        let (is_captured, address) = (self.streams.is_capturing(stream)?, self.allocate(bytes, Some(pool))?);
        self.captured_allocations.extend(is_captured.then_some(address));
        Ok(address)
    }

    /// Frees at once, or in the order of a stream.
    pub fn free(&mut self, address: u64, stream: Option<u64>) -> Result<()> {
        match (self.allocations.remove(&address).context("no such allocation")?, stream) {
            // The memory stays, for each launch of the graph.
            (Some(_), Some(stream)) if self.streams.is_capturing(stream)? => {
                self.captured_allocations.take(&address).map(drop).context("a graph can free only its own memory")
            }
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

    pub fn checked_launch(&mut self, function: u64, launch: Launch) -> Result<Work> {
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
        Ok(Work::Launch(Arc::clone(&self.modules[&module]), launch))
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
        self.streams.enqueue(stream, work, None)?;
        if self.streams.pending.0.len() >= QUEUE_LENGTH { self.synchronize_all() } else { Ok(()) }
    }

    pub fn synchronize(&mut self, stream: u64) -> Result<()> {
        self.streams.take_for_stream(stream).and_then(|work| self.run(work))
    }

    pub fn synchronize_event(&mut self, event: u64) -> Result<()> {
        self.streams.take_for_event(event).and_then(|work| self.run(work))
    }

    pub fn synchronize_all(&mut self) -> Result<()> {
        let work = self.streams.pending.take_all();
        self.run(work)
    }

    /// Pools give memory back whenever the host waits.
    fn run(&mut self, work: Vec<Work>) -> Result<()> {
        work.into_iter().try_for_each(|work| self.perform(work))?;
        let thresholds: Vec<_> = self.pools.iter().map(|(&handle, pool)| (handle, pool.threshold)).collect();
        thresholds.into_iter().try_for_each(|(pool, threshold)| self.trim(pool, threshold as usize))
    }

    fn run_part(&mut self, graph: &Executable, part: u64) -> Result<()> {
        for work in graph.parts[&part].clone().take_all() {
            let Work::While { condition, body } = work else {
                self.perform(work)?;
                continue;
            };
            while memory::read(self.memory.bytes(condition, 4)?) != 0 {
                self.run_part(graph, body)?;
            }
        }
        Ok(())
    }

    fn perform(&mut self, work: Work) -> Result<()> {
        match work {
            Work::Nothing => {}
            Work::Stamp(time) => _ = time.set(self.launches),
            Work::Graph(graph) => self.run_part(&graph, graph.root)?,
            Work::While { .. } => unreachable!("only a graph has loops"),
            Work::Launch(code, launch) => {
                self.launches += 1;
                if let Err(error) = code.run(&launch, &mut self.memory) {
                    eprintln!("stand-in driver: a kernel faults: {error:#}");
                    bail!(*self.fault.insert(ILLEGAL_ADDRESS));
                }
            }
            Work::Fill { address, words, word } => {
                self.memory.bytes(address, 4 * words)?.as_chunks_mut().0.fill(word.to_le_bytes());
            }
            Work::FillBytes { address, bytes, byte } => self.memory.bytes(address, bytes)?.fill(byte),
            Work::CopyWithin { target, source, bytes } => {
                let data = self.memory.bytes(source, bytes)?.to_vec();
                self.memory.bytes(target, bytes)?.copy_from_slice(&data);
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
