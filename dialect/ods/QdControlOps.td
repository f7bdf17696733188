// Kernels, tasks and loops.

#ifndef QD_CONTROL_OPS_TD
#define QD_CONTROL_OPS_TD

include "QdDialect.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

defvar EndsInYield = SingleBlockImplicitTerminator<"YieldOp">;

def Qd_KernelOp : Qd_Op<"kernel", [Symbol, IsolatedFromAbove, EndsInYield, NoRegionArguments,
                                   HasParent<"::mlir::ModuleOp">]> {
  let summary = "What one call from Python runs";
  let description = [{
    The body runs once, and yields the kernel's results. After it is split into tasks it holds nothing but tasks,
    and result *k* is in the scratch memory at byte 8*k*.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, DefaultValuedOptionalAttr<I64Attr, "0">:$scratch_bytes);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$sym_name (`scratch` $scratch_bytes^)? attr-dict-with-keyword $body";
}

def Qd_TaskOp : Qd_Op<"task", [IsolatedFromAbove, EndsInYield, NoRegionArguments, HasParent<"KernelOp">]> {
  let summary = "A part of a kernel that ends before the next begins";
  let description = [{
    A task is serial, or holds one `qd.parallel`. A device may give each worker a share of that loop and have every
    worker run the rest of the task too, so the ops before the loop write nothing, and the ops after it only merge
    its results into memory.

    A `disjoint` task may be shared between workers only if no array that the kernel writes overlaps another.
  }];
  let arguments = (ins UnitAttr:$disjoint);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "(`disjoint` $disjoint^)? attr-dict-with-keyword $body";
  let hasVerifier = 1;
}

def Qd_DispatchOp : Qd_Op<"dispatch", [HasParent<"KernelOp">, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "A task that has become functions for the CPU";
  let description = [{
    `run(begin, end)` runs a range of the task's iterations, and `count()` says how many there are. A serial task has
    no `count`. `cost` estimates the instructions in one iteration, where the code alone bounds them.
    An `exclusive` task has plain updates in place of atomics, so one worker must run all of it.
  }];
  let arguments = (ins FlatSymbolRefAttr:$run, OptionalAttr<FlatSymbolRefAttr>:$count, OptionalAttr<I64Attr>:$cost,
                       UnitAttr:$disjoint, UnitAttr:$exclusive);
  let assemblyFormat = [{
    $run oilist(`count` $count | `cost` $cost | `disjoint` $disjoint | `exclusive` $exclusive) attr-dict
  }];
}

def Qd_ParallelOp : Qd_Op<"parallel", [RecursiveMemoryEffects, SameVariadicOperandSize, EndsInYield]> {
  let summary = "A loop whose iterations have no order";
  let description = [{
    Runs the body at each point of a box; the last index is the one that neighbours in memory should differ in.
    Each result combines what the iterations yield, in any order.
    `block_dim` is the number of threads in a block, 128 by default.

    ```mlir
    %sum = qd.parallel (%i: i32) = (%zero) to (%n) reduce [add] -> f32 {
      %x = qd.load %a[%i : i32] : !qd.ndarray<?xf32>
      qd.yield %x : f32
    }
    ```
  }];
  let arguments = (ins Variadic<Qd_Index>:$lower, Variadic<Qd_Index>:$upper,
                       OptionalAttr<DenseI32ArrayAttr>:$updates,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$block_dim);
  let results = (outs Variadic<Qd_Scalar>:$results);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Qd_ForOp : Qd_Op<"for", [AllTypesMatch<["lower", "upper"]>, EndsInYield]> {
  let summary = "A counted loop that can be left early";
  let description = [{
    ```mlir
    qd.for %i: i32 = %zero to %n {
      scf.if %found {
        qd.break
      }
    }
    ```
  }];
  let arguments = (ins Qd_Index:$lower, Qd_Index:$upper);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Qd_WhileOp : Qd_Op<"while", [EndsInYield, NoRegionArguments]> {
  let summary = "A conditional loop that can be left early";
  let description = [{ Runs `body` for as long as `condition` yields true. }];
  let regions = (region SizedRegion<1>:$condition, SizedRegion<1>:$body);
  let assemblyFormat = "attr-dict-with-keyword $condition `do` $body";
  let hasVerifier = 1;
}

def Qd_BreakOp : Qd_Op<"break"> {
  let summary = "Leaves the innermost `depth` loops";
  let description = [{ It is the last op before its block's terminator, and never leaves a `qd.parallel`. }];
  let arguments = (ins DefaultValuedOptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$depth);
  let assemblyFormat = "(`depth` $depth^)? attr-dict";
  let hasVerifier = 1;
}

def Qd_ContinueOp : Qd_Op<"continue"> {
  let summary = "Ends this iteration of the innermost loop";
  let description = [{ It is the last op before its block's terminator. }];
  let assemblyFormat = "attr-dict";
  let hasVerifier = 1;
}

def Qd_YieldOp : Qd_Op<"yield", [Pure, Terminator,
                                 ParentOneOf<["KernelOp", "TaskOp", "ParallelOp", "ForOp", "WhileOp"]>]> {
  let summary = "Ends a region of a `qd` op";
  let arguments = (ins Variadic<Qd_Scalar>:$values);
  let builders = [OpBuilder<(ins), [{ build($_builder, $_state, ::mlir::ValueRange()); }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif
