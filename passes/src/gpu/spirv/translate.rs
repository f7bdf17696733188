//! Rebuilds each `gpu.func` as a `spirv.module`.
//!
//! ```mlir
//! gpu.module @tasks {                          spirv.module PhysicalStorageBuffer64 GLSL450 requires ... {
//!   gpu.func @k_0(%slot: i64) { ... }    =>      spirv.GlobalVariable @parameters : !spirv.ptr<..., PushConstant>
//! }                                              spirv.func @k_0() { ... }
//! qd.kernel @k { qd.launch "k_0" ... }           spirv.EntryPoint "GLCompute" @k_0
//!                                              }
//! ```
//!
//! Upstream's conversions are not used. They know no device addresses, atomics or early returns, and they miscompile a
//! loop that runs no times. The parameters become push constants.

use std::collections::BTreeSet;

use qd_abi::gpu::Features;
use qd_dialect::OpKind::{QdExit, QdLoad, ScfIf};
use qd_dialect::{Access, Attr, Block, Builder, Mapping, Op, Pass, PassResult, Scope, Type, TypedOp, Value, keys, qd};

use super::arithmetic::{self, apply, constant, convert};
use super::atomics::ATOMICS_EXPANDED;
use crate::gpu::interface::erase_host_program;
use crate::gpu::invariants::{SHARED_MEMORY_PLACED, TARGET_TAKES_SPIRV};
use crate::support::invariants::{LAYOUTS_LOWERED, STRUCTURED, TASKS_OUTLINED, TASKS_SPLIT};

pub const PASS: Pass =
    Pass::new("qd-to-spirv", "Translate each gpu.func to a spirv.module, and erase the qd.kernel", run)
        .requiring(&[
            TARGET_TAKES_SPIRV,
            STRUCTURED,
            TASKS_SPLIT,
            LAYOUTS_LOWERED,
            TASKS_OUTLINED,
            SHARED_MEMORY_PLACED,
            ATOMICS_EXPANDED,
        ])
        .creating("spirv");

fn run(module: Op) -> PassResult {
    let mut features = super::features(module);
    // Asking for the mode has not been tried on a real device, so only a module that needs the last bit does.
    if !module.has(keys::DETERMINISTIC) {
        features.rounds_to_nearest.clear();
    }
    erase_host_program(module);
    for container in module.find_foreign("gpu.module") {
        for function in container.find_foreign("gpu.func") {
            translate(Builder::before(container).located(function.location()), function, &features)?;
        }
        container.erase();
    }
    Ok(())
}

/// The state of one module.
pub struct Translator<'c> {
    pub values: Mapping<'c>,
    /// Where global variables go, and where those of the function go.
    globals: Builder<'c>,
    entry: Block<'c>,
    interface: Vec<String>,
    pub capabilities: BTreeSet<String>,
    /// Whether the task has a fence for the whole device, so that none of its accesses may stay in a private cache.
    pub is_coherent: bool,
    /// A zero that the driver must take to differ between lanes, for the index of each access.
    pub disguise: Option<Value<'c>>,
}

/// One of the dialect's enums, such as `scope<Device>`.
pub fn keyword<'c>(b: Builder<'c>, kind: &str, value: &str) -> Attr<'c> {
    b.context().parse_attr(&format!("#spirv.{kind}<{value}>"))
}

pub fn pointer_to<'c>(b: Builder<'c>, pointee: impl std::fmt::Display, class: &str) -> Type<'c> {
    b.context().parse_type(&format!("!spirv.ptr<{pointee}, {class}>"))
}

/// Whether lavapipe may run a load of this function while no lane is active. It goes on after all lanes have exited,
/// and it enters a short branch without asking whether any lane takes it.
fn may_load_when_idle(function: Op) -> bool {
    /// An estimate of the most ops in such a branch.
    const LONGEST: usize = 32;
    let is_in_short_branch =
        |op: Op| op.parent().is_some_and(|parent| parent.is(ScfIf)) && op.block().ops().len() <= LONGEST;
    function.descendants().into_iter().any(|op| op.is(QdExit) || (op.is(QdLoad) && is_in_short_branch(op)))
}

fn translate<'c>(b: Builder<'c>, function: Op<'c>, features: &Features) -> PassResult<'c> {
    let name = function.attr("sym_name").and_then(Attr::as_str).expect("a function has a name");
    let module = b
        .op("spirv.module")
        .attr("addressing_model", keyword(b, "addressing_model", "PhysicalStorageBuffer64"))
        .attr("memory_model", keyword(b, "memory_model", "GLSL450"))
        .regions(1)
        .build();
    let outside = b.append_to(module.region(0).add_block(&[]));
    let mut translator = Translator::open(outside, name, function);
    let inside = b.append_to(translator.entry);
    translator.read_parameters(inside, function.body(0));
    if features.loads_when_idle && may_load_when_idle(function) {
        translator.disguise = Some(translator.opaque_zero(inside));
    }
    translator.body(inside, function.body(0), function.contains(QdExit))?;

    let Translator { interface, mut capabilities, .. } = translator;
    declare_entry_point(outside, name, &interface);
    let block_size = function.attr("known_block_size").and_then(Attr::as_ints).unwrap_or(vec![1; 3]);
    set_execution_mode(outside, name, "LocalSize", &block_size);
    for (is_float, bits) in number_types(function) {
        if !matches!(bits, 1 | 32) {
            capabilities.insert(format!("{}{bits}", if is_float { "Float" } else { "Int" }));
        }
        // Each of these modes needs the capability of its own name.
        for mode in float_controls(features, bits).filter(|_| is_float) {
            capabilities.insert(mode.into());
            set_execution_mode(outside, name, mode, &[bits.into()]);
        }
    }
    module.set_attr("vce_triple", requirements(b, capabilities));
    Ok(())
}

fn declare_entry_point(b: Builder, function: &str, globals: &[String]) {
    b.op("spirv.EntryPoint")
        .attr("execution_model", keyword(b, "execution_model", "GLCompute"))
        .attr("fn", b.context().symbol(function))
        .attr("interface", b.context().parse_attr(&format!("[{}]", globals.join(", "))))
        .build();
}

fn set_execution_mode(b: Builder, function: &str, mode: &str, values: &[i64]) {
    let values: Vec<_> = values.iter().map(|&value| b.context().int(32).int_attr(value)).collect();
    b.op("spirv.ExecutionMode")
        .attr("fn", b.context().symbol(function))
        .attr("execution_mode", keyword(b, "execution_mode", mode))
        .attr("values", b.context().array(&values))
        .build();
}

/// Each type of number that a function uses, as whether it is a float and its width.
fn number_types(function: Op) -> BTreeSet<(bool, u32)> {
    let types = function.descendants().into_iter().flat_map(Op::result_types).map(Type::element);
    types.filter(|ty| ty.is_float() || ty.is_int()).map(|ty| (ty.is_float(), ty.bits())).collect()
}

/// The execution modes that the device offers to make floats of this width behave as on the CPU.
fn float_controls(features: &Features, bits: u32) -> impl Iterator<Item = &'static str> {
    let modes = [
        ("SignedZeroInfNanPreserve", &features.exact_specials),
        ("DenormFlushToZero", &features.flushes_denormals),
        ("RoundingModeRTE", &features.rounds_to_nearest),
    ];
    modes.into_iter().filter(move |(_, widths)| widths.contains(&bits)).map(|(mode, _)| mode)
}

/// The version, the capabilities and the extensions of a module.
fn requirements(b: Builder, capabilities: BTreeSet<String>) -> Attr {
    let adds_floats = capabilities.iter().any(|name| name.starts_with("AtomicFloat"));
    let extensions = if adds_floats { "SPV_EXT_shader_atomic_float_add" } else { "" };
    keyword(b, "vce", &format!("v1.5, [{}], [{extensions}]", Vec::from_iter(capabilities).join(", ")))
}

impl<'c> Translator<'c> {
    /// Builds the empty `spirv.func` that a `gpu.func` is to become.
    fn open(b: Builder<'c>, name: &str, function: Op<'c>) -> Self {
        let main = b
            .op("spirv.func")
            .string("sym_name", name)
            .attr("function_type", b.context().function(&[], &[]).attr())
            .attr("function_control", keyword(b, "function_control", "None"))
            .regions(1)
            .build();
        Self {
            values: Mapping::default(),
            globals: Builder::before(main),
            entry: main.region(0).add_block(&[]),
            interface: Vec::new(),
            capabilities: ["Shader", "Int64", "PhysicalStorageBufferAddresses"].map(String::from).into(),
            is_coherent: function.find_all::<qd::FenceOp>().into_iter().any(|fence| fence.scope() == Scope::Device),
            disguise: None,
        }
    }

    /// A pointer to a global variable, which is declared on first use.
    pub fn global(&mut self, b: Builder<'c>, name: &str, pointer: Type<'c>, is_built_in: bool) -> Value<'c> {
        if !self.interface.contains(&format!("@{name}")) {
            self.interface.push(format!("@{name}"));
            let declaration = self.globals.op("spirv.GlobalVariable").string("sym_name", name);
            declaration
                .attr("type", pointer.attr())
                .attr("built_in", is_built_in.then(|| b.context().string(name)))
                .build();
        }
        b.op("spirv.mlir.addressof").attr("variable", b.context().symbol(name)).value(pointer)
    }

    /// A pointer to a new variable of the function.
    pub fn variable(&self, b: Builder<'c>, ty: impl std::fmt::Display) -> Value<'c> {
        let variable = b.prepend_to(self.entry).op("spirv.Variable");
        variable.attr("storage_class", keyword(b, "storage_class", "Function")).value(pointer_to(b, ty, "Function"))
    }

    fn read_parameters(&mut self, b: Builder<'c>, body: Block<'c>) {
        let members: Vec<_> = (0..body.argument_count()).map(|position| format!("i64 [{}]", 8 * position)).collect();
        for (argument, position) in body.arguments().into_iter().zip(0..) {
            let ty = pointer_to(b, format!("!spirv.struct<({})>", members.join(", ")), "PushConstant");
            let operands = [self.global(b, "parameters", ty, false), constant(b, position, 32)];
            let place = b.op("spirv.AccessChain").operands(&operands).value(pointer_to(b, "i64", "PushConstant"));
            self.values.insert(argument, b.op("spirv.Load").operands(&[place]).value(argument.ty()));
        }
    }

    /// Translates an op that has no regions.
    pub fn plain(&mut self, b: Builder<'c>, op: Op<'c>) -> PassResult<'c> {
        let operands = self.values.get_all(&op.operands());
        let result = match op.typed() {
            _ if let Some(access) = Access::of(op) => self.access(b, access),
            TypedOp::QdAtAddress(_) => Some(operands[0]),
            TypedOp::QdLocal(local) => Some(self.local_table(b, local)),
            TypedOp::QdShared(shared) => Some(self.shared_table(b, shared)),
            TypedOp::QdBarrier(barrier) => self.barrier(b, barrier.scope(), true),
            TypedOp::QdFence(fence) => self.barrier(b, fence.scope(), false),
            TypedOp::QdShuffle(_) => Some(self.in_subgroup(b, "GroupNonUniformShuffle", &operands, operands[0].ty())),
            // MLIR 22 lacks `OpReadClockKHR`.
            TypedOp::QdClock(_) => Some(constant(b, 0, 64)),
            TypedOp::QdBallot(_) => Some(self.ballot(b, operands[0])),
            _ => match op.name() {
                "gpu.thread_id" => Some(self.built_in(b, "LocalInvocationId", 0)),
                "gpu.block_id" => Some(self.built_in(b, "WorkgroupId", 0)),
                "gpu.grid_dim" => Some(self.built_in(b, "NumWorkgroups", 0)),
                "gpu.barrier" => self.barrier(b, Scope::Block, true),
                name => {
                    let result = arithmetic::translate(b, op, &operands);
                    Some(result.ok_or_else(|| op.failure(format!("SPIR-V has no instruction for {name}")))?)
                }
            },
        };
        self.values.insert_all(&op.results(), result.as_slice());
        Ok(())
    }

    /// The lane times the block's second coordinate.
    fn opaque_zero(&mut self, b: Builder<'c>) -> Value<'c> {
        self.capabilities.insert("GroupNonUniform".into());
        let word = b.context().int(32);
        let lane = self.global(b, "SubgroupLocalInvocationId", pointer_to(b, word, "Input"), true);
        apply(b, "spirv.IMul", &[b.op("spirv.Load").operands(&[lane]).value(word), self.built_in(b, "WorkgroupId", 1)])
    }

    fn built_in(&mut self, b: Builder<'c>, name: &str, axis: usize) -> Value<'c> {
        let ty = b.context().int(32).vector(3);
        let place = self.global(b, name, pointer_to(b, ty, "Input"), true);
        component(b, b.op("spirv.Load").operands(&[place]).value(ty), axis)
    }

    fn barrier(&mut self, b: Builder<'c>, scope: Scope, waits: bool) -> Option<Value<'c>> {
        if scope == Scope::Subgroup {
            self.capabilities.insert("GroupNonUniform".into());
        }
        let scope = keyword(b, "scope", ["Subgroup", "Workgroup", "Device"][scope as usize]);
        b.op(if waits { "spirv.ControlBarrier" } else { "spirv.MemoryBarrier" })
            .attr("execution_scope", waits.then_some(scope))
            .attr("memory_scope", scope)
            .attr("memory_semantics", keyword(b, "memory_semantics", "AcquireRelease|UniformMemory|WorkgroupMemory"))
            .build();
        None
    }

    /// An instruction that needs the capability of its own name.
    fn in_subgroup(&mut self, b: Builder<'c>, name: &str, operands: &[Value<'c>], ty: Type<'c>) -> Value<'c> {
        self.capabilities.insert(name.into());
        let scope = keyword(b, "scope", "Subgroup");
        b.op(&format!("spirv.{name}")).attr("execution_scope", scope).operands(operands).value(ty)
    }

    fn ballot(&mut self, b: Builder<'c>, flag: Value<'c>) -> Value<'c> {
        let words = self.in_subgroup(b, "GroupNonUniformBallot", &[flag], b.context().int(32).vector(4));
        let word = |position| convert(b, "spirv.UConvert", component(b, words, position), b.context().int(64));
        apply(b, "spirv.BitwiseOr", &[word(0), apply(b, "spirv.ShiftLeftLogical", &[word(1), constant(b, 32, 64)])])
    }
}

fn component<'c>(b: Builder<'c>, vector: Value<'c>, position: usize) -> Value<'c> {
    let indices = b.context().parse_attr(&format!("[{position} : i32]"));
    b.op("spirv.CompositeExtract").operands(&[vector]).attr("indices", indices).value(vector.ty().element())
}
