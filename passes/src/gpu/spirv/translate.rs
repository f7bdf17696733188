//! Rebuilds each `gpu.func` as a `spirv.module`.
//!
//! Upstream's conversions are not used. They know no device addresses, atomics or early returns, and they miscompile a
//! loop that runs no times. The parameters become push constants.

use std::collections::BTreeSet;

use qd_abi::gpu::Features;
use qd_dialect::{Access, Attr, Block, Builder, Mapping, Op, Pass, PassResult, Scope, Type, Value};

use super::arithmetic::{self, apply, constant};
use crate::gpu::task_of;

pub const PASS: Pass = Pass::new("qd-to-spirv", "Translate each task to a module of SPIR-V", run);

fn run(module: Op) -> PassResult {
    let features = super::features(module)?;
    for container in module.children("gpu.module") {
        for function in container.children("gpu.func") {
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

/// Lavapipe enters a short branch without asking whether any lane takes it.
fn is_load_in_short_branch(op: Op) -> bool {
    const LONGEST: usize = 32;
    op.is("qd.load") && op.parent().is_some_and(|parent| parent.is("scf.if")) && op.block().ops().len() <= LONGEST
}

fn translate<'c>(b: Builder<'c>, function: Op<'c>, features: &Features) -> PassResult<'c> {
    let (context, name) = (b.context(), function.str("sym_name"));
    let module = b
        .op("spirv.module")
        .attr("addressing_model", keyword(b, "addressing_model", "PhysicalStorageBuffer64"))
        .attr("memory_model", keyword(b, "memory_model", "GLSL450"))
        .regions(1)
        .build();
    let outside = b.append_to(module.region(0).add_block(&[]));
    let main = outside
        .op("spirv.func")
        .string("sym_name", name)
        .attr("function_type", context.function(&[], &[]).attr())
        .attr("function_control", keyword(b, "function_control", "None"))
        .regions(1)
        .build();
    let entry = main.region(0).add_block(&[]);
    let ops = function.descendants();
    let mut translator = Translator {
        values: Mapping::default(),
        globals: Builder::before(main),
        entry,
        interface: Vec::new(),
        capabilities: ["Shader", "Int64", "PhysicalStorageBufferAddresses"].map(String::from).into(),
        is_coherent: ops.iter().any(|op| op.is("qd.fence") && op.scope() == Scope::Device),
        disguise: None,
    };
    let b = b.append_to(entry);
    translator.read_parameters(b, function.body(0));
    let may_exit = ops.iter().any(|op| op.is("qd.exit"));
    if features.loads_when_idle && (may_exit || ops.iter().any(|&op| is_load_in_short_branch(op))) {
        translator.disguise = Some(translator.opaque_zero(b));
    }
    translator.body(b, function.body(0), may_exit)?;

    let Translator { interface, mut capabilities, .. } = translator;
    outside
        .op("spirv.EntryPoint")
        .attr("execution_model", keyword(b, "execution_model", "GLCompute"))
        .attr("fn", context.symbol(name))
        .attr("interface", context.parse_attr(&format!("[{}]", interface.join(", "))))
        .build();
    let set_mode = |mode: &str, values: &[u32]| {
        let values: Vec<_> = values.iter().map(|value| format!("{value} : i32")).collect();
        outside
            .op("spirv.ExecutionMode")
            .attr("fn", context.symbol(name))
            .attr("execution_mode", keyword(b, "execution_mode", mode))
            .attr("values", context.parse_attr(&format!("[{}]", values.join(", "))))
            .build();
    };
    set_mode("LocalSize", &[task_of(function).block_dim.max(1), 1, 1]);
    let types =
        ops.iter().flat_map(|op| op.result_types()).map(Type::element).filter(|ty| ty.is_float() || ty.is_int());
    for (is_float, bits) in types.map(|ty| (ty.is_float(), ty.bits())).collect::<BTreeSet<_>>() {
        if !matches!(bits, 1 | 32) {
            capabilities.insert(format!("{}{bits}", if is_float { "Float" } else { "Int" }));
        }
        let modes = [
            ("SignedZeroInfNanPreserve", &features.exact_specials),
            ("DenormFlushToZero", &features.flushes_denormals),
        ];
        for (mode, _) in modes.into_iter().filter(|(_, widths)| is_float && widths.contains(&bits)) {
            capabilities.insert(mode.into());
            set_mode(mode, &[bits]);
        }
    }
    let adds_floats = capabilities.iter().any(|name| name.starts_with("AtomicFloat"));
    let extensions = if adds_floats { "SPV_EXT_shader_atomic_float_add" } else { "" };
    let triple = format!("v1.5, [{}], [{extensions}]", Vec::from_iter(capabilities).join(", "));
    module.set_attr("vce_triple", keyword(b, "vce", &triple));
    Ok(())
}

impl<'c> Translator<'c> {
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
        let result = match (op.name(), Access::of(op)) {
            (_, Some(access)) => self.access(b, access),
            ("qd.at_address", _) => Some(operands[0]),
            ("qd.local" | "qd.shared", _) => Some(self.table(b, op)),
            ("gpu.thread_id", _) => Some(self.built_in(b, "LocalInvocationId", 0)),
            ("gpu.block_id", _) => Some(self.built_in(b, "WorkgroupId", 0)),
            ("gpu.grid_dim", _) => Some(self.built_in(b, "NumWorkgroups", 0)),
            ("gpu.barrier", _) => self.barrier(b, Scope::Block, true),
            ("qd.barrier", _) => self.barrier(b, op.scope(), true),
            ("qd.fence", _) => self.barrier(b, op.scope(), false),
            ("qd.shuffle", _) => Some(self.in_subgroup(b, "GroupNonUniformShuffle", &operands, operands[0].ty())),
            ("qd.ballot", _) => Some(self.ballot(b, operands[0])),
            (name, _) => {
                let result = arithmetic::translate(b, op, &operands);
                Some(result.ok_or_else(|| op.failure(format!("SPIR-V has no instruction for {name}")))?)
            }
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
        let word = |position| b.convert("spirv.UConvert", component(b, words, position), b.context().int(64));
        apply(b, "spirv.BitwiseOr", &[word(0), apply(b, "spirv.ShiftLeftLogical", &[word(1), constant(b, 32, 64)])])
    }
}

fn component<'c>(b: Builder<'c>, vector: Value<'c>, position: usize) -> Value<'c> {
    let indices = b.context().parse_attr(&format!("[{position} : i32]"));
    b.op("spirv.CompositeExtract").operands(&[vector]).attr("indices", indices).value(vector.ty().element())
}
