//! Templates of graphs, and the executable graphs that are made from them.
//!
//! Their nodes hold their code, so no module can be unloaded under them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::work::{Executable, Node, Nodes, Work};

#[derive(Default)]
pub struct Graphs {
    pub templates: HashMap<u64, Nodes>,
    /// The template of each condition that has no node yet.
    pub unused_conditions: HashMap<u64, u64>,
    executables: HashMap<u64, Arc<Executable>>,
}

impl Graphs {
    pub fn add(&mut self, template: u64, handle: u64, after: &[u64], work: Work) -> Result<()> {
        if let Work::While { condition, body } = work {
            ensure!(self.unused_conditions.remove(&condition) == Some(template), "no free condition of this graph");
            self.templates.insert(body, Nodes::default());
        }
        let Nodes(nodes) = self.templates.get_mut(&template).context("no such graph")?;
        ensure!(after.iter().all(|node| nodes.contains_key(node)), "a dependency is no node of this graph");
        ensure!(HashSet::<_>::from_iter(after).len() == after.len(), "a dependency is named twice");
        nodes.insert(handle, Node { after: after.to_vec(), work });
        Ok(())
    }

    /// A template, and the bodies of its loops at any depth.
    fn parts_of(&self, root: u64) -> Result<Vec<u64>> {
        let mut parts = vec![root];
        for node in self.templates.get(&root).context("no such graph")?.0.values() {
            if let Work::While { body, .. } = node.work {
                parts.extend(self.parts_of(body)?);
            }
        }
        Ok(parts)
    }

    pub fn destroy_template(&mut self, root: u64) -> Result<()> {
        self.parts_of(root)?.iter().for_each(|part| _ = self.templates.remove(part));
        Ok(())
    }

    pub fn instantiate(&mut self, root: u64, handle: u64) -> Result<()> {
        let parts = self.parts_of(root)?;
        ensure!(!self.unused_conditions.values().any(|owner| parts.contains(owner)), "a condition has no node");
        let parts = parts.into_iter().map(|part| (part, self.templates[&part].clone())).collect();
        self.executables.insert(handle, Arc::new(Executable { root, parts }));
        Ok(())
    }

    pub fn executable(&mut self, handle: u64) -> Result<&mut Arc<Executable>> {
        self.executables.get_mut(&handle).context("no such executable graph")
    }

    pub fn destroy_executable(&mut self, handle: u64) -> Result<()> {
        self.executables.remove(&handle).map(drop).context("no such executable graph")
    }

    /// Launches that are queued keep the node as it was.
    pub fn set_launch(&mut self, executable: u64, node: u64, launch: Work) -> Result<()> {
        let is_alive = self.templates.values().any(|template| template.0.contains_key(&node));
        ensure!(is_alive, "the node's template has been destroyed");
        let mut parts = Arc::make_mut(self.executable(executable)?).parts.values_mut();
        let node = parts.find_map(|part| part.0.get_mut(&node)).context("no node of this graph")?;
        ensure!(matches!(node.work, Work::Launch(..)), "no kernel node");
        node.work = launch;
        Ok(())
    }
}
