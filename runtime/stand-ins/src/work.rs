//! What a device can be asked to do, and the order in which it does that.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use crate::memory::Memory;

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
    FillBytes {
        address: u64,
        bytes: usize,
        byte: u8,
    },
    CopyWithin {
        target: u64,
        source: u64,
        bytes: usize,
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
    /// An event is reached, and notes the time.
    Stamp(Arc<OnceLock<u64>>),
    /// A stream waits for an event.
    Nothing,
    Graph(Arc<Executable>),
    /// Runs a part of its graph for as long as the word at the address `condition` is not zero.
    While {
        condition: u64,
        body: u64,
    },
}

/// The copy of a graph that instantiation makes.
#[derive(Clone)]
pub struct Executable {
    pub root: u64,
    /// The root and the bodies of its loops, by the handles of their templates.
    pub parts: HashMap<u64, Nodes>,
}

#[derive(Clone)]
pub struct Node {
    pub after: Vec<u64>,
    pub work: Work,
}

/// Work that has yet to run. A newer node has a higher number.
#[derive(Clone, Default)]
pub struct Nodes(pub BTreeMap<u64, Node>);

impl Nodes {
    /// Takes out the wanted nodes and all that they depend on, in the order that is least like the program's: a node
    /// runs only when another needs it, and the newest is served first. So a dependency that was left out shows.
    pub fn take(&mut self, wanted: impl IntoIterator<Item = u64>) -> Vec<Work> {
        let (mut order, mut stack) = (Vec::new(), Vec::from_iter(wanted));
        stack.sort_unstable();
        while let Some(&number) = stack.last() {
            let after = self.0.get(&number).into_iter().flat_map(|node| &node.after);
            match after.filter(|earlier| self.0.contains_key(earlier)).max() {
                Some(&earlier) => stack.push(earlier),
                None => order.extend(stack.pop().and_then(|number| self.0.remove(&number)).map(|node| node.work)),
            }
        }
        order
    }

    pub fn take_all(&mut self) -> Vec<Work> {
        self.take(Vec::from_iter(self.0.keys().copied()))
    }
}
