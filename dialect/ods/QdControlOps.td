// Loops, and the ops that leave them early.
//
// `qd.break` and `qd.continue` are not terminators, so no loop here has `RegionBranchOpInterface`: it would tell
// upstream's analyses that a body always runs to its end.

#ifndef QD_CONTROL_OPS_TD
#define QD_CONTROL_OPS_TD

include "QdDialect.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/LoopLikeInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

defvar EndsInYield = SingleBlockImplicitTerminator<"YieldOp">;

defvar CountedLoop = DeclareOpInterfaceMethods<LoopLikeOpInterface,
                                               ["getLoopInductionVars", "getLoopLowerBounds", "getLoopUpperBounds"]>;

// A loop's index prints under the name that its location gives it.
defvar NamesIndices = DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>;

def Qd_ParallelOp : Qd_Op<"parallel", [RecursiveMemoryEffects, SameVariadicOperandSize, EndsInYield, CountedLoop,
                                       NamesIndices]> {
  let summary = "A loop whose iterations have no order";
  let description = [{
    Runs the body at each point of a rectangular iteration space. The last index is the one that neighbours in memory
    should differ in. Each result combines what the iterations yield, in any order.

    | Attribute | Meaning |
    | --- | --- |
    | `block_dim` | The threads in a block, 128 by default |
    | `cells` | The loop is over the indices of this field, and visits only its active cells |
    | `by_block` | The first index is over the small blocks of a tree, so a CPU's worker should take whole ones |
    | `max_trips` | The loop is known to have at most this many iterations |

    ```mlir
    %sum = qd.parallel (%i: i32) = (%zero) to (%n) reduce [add] -> f32 {
      %x = qd.load %a[%i : i32] : !qd.ndarray<?xf32>
      qd.yield %x : f32
    }
    ```
  }];
  let arguments = (ins Variadic<Qd_Index>:$lower, Variadic<Qd_Index>:$upper,
                       OptionalAttr<DenseI32ArrayAttr>:$updates,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$block_dim,
                       OptionalAttr<FlatSymbolRefAttr>:$cells, UnitAttr:$by_block,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$max_trips);
  let results = (outs Variadic<Qd_Scalar>:$results);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Qd_ForOp : Qd_Op<"for", [AllTypesMatch<["lower", "upper"]>, EndsInYield, CountedLoop, NamesIndices]> {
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

def Qd_WhileOp : Qd_Op<"while", [EndsInYield, NoRegionArguments, DeclareOpInterfaceMethods<LoopLikeOpInterface>]> {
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

def Qd_YieldOp : Qd_Op<"yield", [
    Pure, Terminator, DeclareOpInterfaceMethods<RegionBranchTerminatorOpInterface, ["getSuccessorRegions"]>,
    ParentOneOf<["KernelOp", "RepeatOp", "ConcurrentOp", "TaskOp", "ParallelOp", "ForOp", "WhileOp"]>]> {
  let summary = "Ends a region of a `qd` op";
  let arguments = (ins Variadic<Qd_Scalar>:$values);
  let builders = [OpBuilder<(ins), [{ build($_builder, $_state, ::mlir::ValueRange()); }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif
