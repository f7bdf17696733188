//! What the runtime must know of a kernel, besides its code.

use qd_abi::blocks::Blocks;
use qd_abi::{Artefact, PrivateCopy, Scalar, Task};
use qd_dialect::qd;

use crate::support::checks::runtime_site;
use crate::support::schedule;

/// All of an artefact but its code, from a kernel whose tasks are outlined.
pub fn read_interface(kernel: qd::KernelOp) -> Artefact {
    Artefact {
        objects: Vec::new(),
        functions: Vec::new(),
        frames: Default::default(),
        schedule: schedule::read(kernel),
        tasks: kernel.find_all().into_iter().map(task).collect(),
        scratch_bytes: kernel.scratch_bytes() as usize,
        workspace_bytes: kernel.workspace_bytes() as usize,
        depends_on_overlap: kernel.depends_on_overlap(),
    }
}

fn task(dispatch: qd::DispatchOp) -> Task {
    Task {
        run: dispatch.run().to_owned(),
        count: dispatch.count().map(str::to_owned),
        cost: dispatch.cost().map(|cost| cost as u64),
        disjoint: dispatch.disjoint(),
        exclusive: dispatch.exclusive(),
        blocks: dispatch.blocks().map(blocks),
        copies: dispatch.copies().into_iter().flatten().map(private_copy).collect(),
    }
}

fn private_copy(attr: qd::CopyAttr) -> PrivateCopy {
    let scalar = match (attr.is_float, attr.bits) {
        (true, 32) => Scalar::F32,
        (true, _) => Scalar::F64,
        (false, 32) => Scalar::U32,
        (false, _) => Scalar::U64,
    };
    let bytes = (attr.bytes > 0).then_some(attr.bytes as usize);
    PrivateCopy { slot: attr.slot as usize, offset: attr.offset as usize, bytes, scalar }
}

fn blocks(attr: qd::BlocksAttr) -> Blocks {
    Blocks {
        threads: attr.threads as usize,
        subgroup: attr.subgroup as usize,
        shared_bytes: attr.shared_bytes as usize,
        checked: attr.checked,
        sites: attr.sites.into_iter().map(runtime_site).collect(),
    }
}
