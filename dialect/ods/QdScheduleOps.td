// Kernels, their tasks, and the order in which the host runs those.

#ifndef QD_SCHEDULE_OPS_TD
#define QD_SCHEDULE_OPS_TD

include "QdAttrs.td"
include "QdControlOps.td"
include "mlir/IR/SymbolInterfaces.td"

defvar InSchedule = ParentOneOf<["KernelOp", "RepeatOp", "ConcurrentOp"]>;
defvar Copies = OptionalAttr<TypedArrayAttrBase<Qd_CopyAttr, "copies">>;
defvar BranchesThroughRegions = DeclareOpInterfaceMethods<RegionBranchOpInterface>;

def Qd_KernelOp : Qd_Op<"kernel", [Symbol, IsolatedFromAbove, EndsInYield, NoRegionArguments,
                                   HasParent<"::mlir::ModuleOp">]> {
  let summary = "What one call from Python runs";
  let description = [{
    The body runs once, and yields the kernel's results. After it is split into tasks it is the host's program: it holds
    nothing but tasks and the `qd.repeat` and `qd.concurrent` ops that order them. Result *k* is then in the scratch
    memory at byte 8*k*. The `workspace_bytes` follow the `scratch_bytes`, and may hold anything when a launch starts.
    `unsigned_results` lists the positions of the results that are `unsigned`, in the sense of `qd.param`.

    A kernel that `depends_on_overlap` would have been compiled differently if its module had, or lacked, `qd.disjoint`.

    For a GPU, the host first runs the `host_steps`, whose results become the slots from `first_computed_slot` on.
    Threads report each of the `messages` by its position.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, DefaultValuedOptionalAttr<I64Attr, "0">:$scratch_bytes,
                       DefaultValuedOptionalAttr<I64Attr, "0">:$workspace_bytes,
                       OptionalAttr<DenseI64ArrayAttr>:$unsigned_results,
                       UnitAttr:$depends_on_overlap, OptionalAttr<I64Attr>:$first_computed_slot,
                       OptionalAttr<TypedArrayAttrBase<Qd_HostStepAttr, "host steps">>:$host_steps,
                       OptionalAttr<TypedArrayAttrBase<Qd_MessageAttr, "messages">>:$messages);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $sym_name (`scratch` $scratch_bytes^)? (`workspace` $workspace_bytes^)? attr-dict-with-keyword $body
  }];
}

def Qd_RepeatOp : Qd_Op<"repeat", [EndsInYield, NoRegionArguments, BranchesThroughRegions,
                                   DeclareOpInterfaceMethods<LoopLikeOpInterface>]> {
  let summary = "A do-while loop that may hold parallel loops";
  let description = [{
    The body runs once, and again for as long as it yields true. Once it is split into tasks it yields nothing: its last
    task stores the condition in the 32-bit word at byte `flag` of the scratch memory, where the host tests it.
    With `rounds_per_test`, a round after the last does nothing, so the host may queue that many between two tests.

    ```mlir
    qd.repeat {
      qd.parallel ...
      qd.yield %goes_on : i1
    }
    qd.repeat while scratch 8 {
      qd.task { ... }
    }
    ```
  }];
  let arguments = (ins OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$flag,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$rounds_per_test);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "(`while` `scratch` $flag^)? attr-dict-with-keyword $body";
  let hasVerifier = 1;
}

def Qd_ConcurrentOp : Qd_Op<"concurrent", [EndsInYield, NoRegionArguments, BranchesThroughRegions]> {
  let summary = "Branches that may hold parallel loops, and that may run at the same time";
  let description = [{
    Each branch runs once, and the op ends when all have. Running them one after another is always right.

    ```mlir
    qd.concurrent {
      qd.parallel ...
    }, {
      qd.parallel ...
    }
    ```
  }];
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
  let assemblyFormat = "attr-dict-with-keyword $branches";
  let hasVerifier = 1;
}

def Qd_TaskOp : Qd_Op<"task", [IsolatedFromAbove, EndsInYield, NoRegionArguments, InSchedule, BranchesThroughRegions]> {
  let summary = "A part of a kernel that ends before the next begins";
  let description = [{
    A task is serial, or holds one `qd.parallel`. A device may give each worker a share of that loop and have every
    worker run the rest of the task too, so the ops before the loop write nothing, and the ops after it only merge
    its results into memory.

    A `disjoint` task may be shared between workers only if no array that the kernel writes overlaps another.
    On a CPU, a task whose threads work together gets `blocks`. On a GPU, a task gets a `grid` in place of its loop.
    A task with `copies` has no atomics but additions to those, which it reaches through `qd.private_copy`.
  }];
  let arguments = (ins UnitAttr:$disjoint, OptionalAttr<Qd_BlocksAttr>:$blocks, OptionalAttr<Qd_GridAttr>:$grid,
                       Copies:$copies);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    (`disjoint` $disjoint^)? (`blocks` $blocks^)? (`grid` $grid^)? attr-dict-with-keyword $body
  }];
  let hasVerifier = 1;
}

def Qd_DispatchOp : Qd_Op<"dispatch", [InSchedule, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "A task that has become functions for the CPU";
  let description = [{
    `run(begin, end)` runs a range of the task's iterations, and `count()` says how many there are. A serial task has
    no `count`. `cost` estimates the instructions in one iteration, where the code alone bounds them.
    An `exclusive` task has plain updates in place of atomics, so one worker must run all of it, unless each
    can be given the `copies`.
  }];
  let arguments = (ins FlatSymbolRefAttr:$run, OptionalAttr<FlatSymbolRefAttr>:$count, OptionalAttr<I64Attr>:$cost,
                       UnitAttr:$disjoint, UnitAttr:$exclusive, OptionalAttr<Qd_BlocksAttr>:$blocks,
                       Copies:$copies);
  let assemblyFormat = [{
    $run oilist(`count` $count | `cost` $cost | `disjoint` $disjoint | `exclusive` $exclusive)
    (`blocks` $blocks^)? attr-dict
  }];
}

def Qd_LaunchOp : Qd_Op<"launch", [InSchedule, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "A task that has become a function for a GPU";
  let description = [{
    `function` is in the `gpu.module` named `container`. Its parameters are these `slots` of the argument block or, if
    they are too many to pass (`indirect`), the address of a table of them.
  }];
  let arguments = (ins FlatSymbolRefAttr:$container, StrAttr:$function, Qd_GridAttr:$grid, DenseI64ArrayAttr:$slots,
                       DefaultValuedOptionalAttr<I64Attr, "0">:$shared_bytes, UnitAttr:$indirect);
  let assemblyFormat = [{
    $function `in` $container `grid` $grid `slots` $slots oilist(`shared` $shared_bytes | `indirect` $indirect)
    attr-dict
  }];
}

#endif
