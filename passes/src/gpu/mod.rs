//! Passes for GPUs: one lowering to the `gpu` dialect, and then a short [`Backend`] for each form of code.

mod batch;
mod check;
mod compute;
mod outline;
mod record;
mod reduce;
mod spirv;
mod spread;
mod steps;

use anyhow::Result;
use qd_abi::gpu::{Gpu, Isa, Kernel, Task};
use qd_dialect::{Builder, Compare, MemoryKind, Module, Op, Pass, Type, Value, register_gpu_pass};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::pipeline::{CANONICALIZE, Stage};
pub use compute::search_packages_in;

/// What follows the stage [`LOWERING`] for one form of code.
pub struct Backend {
    pub stage: Stage,
    /// The passes that only this tail has. They may make ops of the dialect that the stage is named after.
    pub passes: &'static [Pass],
    /// The code for a driver, from the module that the stage leaves, and the same for people.
    pub objects: fn(&Module, &Gpu) -> Result<Vec<Vec<u8>>>,
    pub assembly: fn(&Module, &Gpu) -> Result<String>,
}

pub const BACKENDS: &[&Backend] = &[&compute::nvvm::BACKEND, &compute::rocdl::BACKEND, &spirv::BACKEND];

pub fn tail(isa: &Isa) -> &'static Backend {
    match isa {
        Isa::Ptx { .. } => &compute::nvvm::BACKEND,
        Isa::Amdgcn { .. } => &compute::rocdl::BACKEND,
        Isa::Spirv(_) => &spirv::BACKEND,
    }
}

pub const LOWERING: Stage = Stage {
    name: "gpu",
    passes: &["qd-check-gpu", "qd-spread-loops", "qd-record-messages", "qd-outline-grids", CANONICALIZE, "cse"],
};

/// Attributes in JSON. The module has the [`Gpu`] and a [`Kernel`] without its tasks, and each task has its [`Task`].
const TARGET: &str = "qd.gpu";
const KERNEL: &str = "qd.interface";
const TASK: &str = "qd.task";
/// An attribute of a `qd.shared`: where it is in the task's shared memory, in bytes.
pub const OFFSET: &str = "qd.offset";

pub fn register() {
    for pass in [check::PASS, compute::UNWRAP, outline::PASS, record::PASS, spread::PASS] {
        register_gpu_pass(pass, "gpu");
    }
    for tail in BACKENDS {
        tail.passes.iter().for_each(|&pass| register_gpu_pass(pass, tail.stage.name));
    }
}

pub fn describe_target(module: Op, gpu: &Gpu) {
    write(module, TARGET, gpu);
    module.set_attr(crate::support::rounding::HAS_FMA, module.context().unit());
    module.set_attr("qd.subgroup", module.context().i64_attr(gpu.limits.subgroup.into()));
}

/// The device of a module. In IR that is written by hand, the attribute may be a name such as `sm_90`, or missing.
pub fn target(module: Op) -> Gpu {
    let text = module.attr(TARGET).and_then(|attr| attr.as_str()).unwrap_or("vulkan");
    Gpu::named(text).or_else(|| serde_json::from_str(text).ok()).expect("qd.gpu must name or describe a device")
}

fn read<T: DeserializeOwned + Default>(op: Op, name: &str) -> T {
    let text = op.attr(name).and_then(|attr| attr.as_str());
    text.map_or_else(T::default, |text| serde_json::from_str(text).expect("an attribute that a pass wrote"))
}

fn write(op: Op, name: &str, value: &impl Serialize) {
    op.set_attr(name, op.context().string(&serde_json::to_string(value).expect("plain data")));
}

/// Changes what an attribute in JSON holds.
fn edit<T: Serialize + DeserializeOwned + Default, R>(op: Op, name: &str, change: impl FnOnce(&mut T) -> R) -> R {
    let mut value = read(op, name);
    let outcome = change(&mut value);
    write(op, name, &value);
    outcome
}

/// The description of a `qd.task` or of a `gpu.func`.
pub fn task_of(op: Op) -> Task {
    read(op, TASK)
}

/// All of a kernel but its code, from a module that has been through [`LOWERING`].
pub fn read_interface(module: Op) -> Kernel {
    let functions = module.find("gpu.func");
    let schedule = crate::common::schedule::read(module, &functions);
    Kernel { schedule, tasks: functions.into_iter().map(task_of).collect(), ..read(module, KERNEL) }
}

/// A `gpu.thread_id`, `gpu.block_id` or `gpu.grid_dim`, as an `i32`.
fn coordinate<'c>(b: Builder<'c>, name: &str) -> Value<'c> {
    let context = b.context();
    let index = b.op(name).attr("dimension", context.parse_attr("#gpu<dim x>")).value(context.parse_type("index"));
    b.op("arith.index_castui").operands(&[index]).value(context.int(32))
}

fn buffer_of(element: Type) -> Type {
    element.memory(MemoryKind::Buffer, &[Type::DYNAMIC])
}

fn at_address<'c>(b: Builder<'c>, address: Value<'c>, element: Type<'c>) -> Value<'c> {
    b.op("qd.at_address").operands(&[address]).value(buffer_of(element))
}

/// The bits of any scalar, in the low part of an integer.
fn to_bits<'c>(b: Builder<'c>, value: Value<'c>, bits: u32) -> Value<'c> {
    let own = b.context().int(value.ty().bits());
    b.resize(if value.ty() == own { value } else { b.convert("arith.bitcast", value, own) }, bits, false)
}

fn from_bits<'c>(b: Builder<'c>, bits: Value<'c>, ty: Type<'c>) -> Value<'c> {
    let own = b.resize(bits, ty.bits(), false);
    if ty.is_float() { b.convert("arith.bitcast", own, ty) } else { own }
}

fn is_zero<'c>(b: Builder<'c>, value: Value<'c>) -> Value<'c> {
    b.compare_int(Compare::Eq, value, 0)
}

/// `then`, which has no results, under a condition.
fn only_if<'c>(b: Builder<'c>, condition: Value<'c>, then: impl FnOnce(Builder<'c>)) {
    b.when(condition, &[], |b| {
        then(b);
        vec![]
    });
}
