// Ops by which the threads of a block work together.
//
// The iterations of a `qd.parallel`, in row-major order, form blocks of `block_dim` threads, and those form subgroups of
// the target's width. The last block may be short.

#ifndef QD_SIMT_OPS_TD
#define QD_SIMT_OPS_TD

include "QdDialect.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Qd_Scope : I32EnumAttr<"Scope", "a set of threads", [
    I32EnumAttrCase<"subgroup", 0>, I32EnumAttrCase<"block", 1>, I32EnumAttrCase<"device", 2>]> {
  let cppNamespace = "::qd";
}

def Qd_ThreadIndexOp : Qd_Op<"thread_index", [NoMemoryEffect]> {
  let summary = "The position of this thread in its subgroup, in its block, or in the whole loop";
  let arguments = (ins Qd_Scope:$scope);
  let results = (outs I32:$result);
  let assemblyFormat = "$scope attr-dict";
}

def Qd_SharedOp : Qd_Op<"shared"> {
  let summary = "Memory that the threads of a block share";
  let description = [{
    Each such op stands for one array for each block, however often it runs. What it holds at first is undefined.
    `offset` is its position in the block's memory, in bytes, once that is laid out.
  }];
  let arguments = (ins OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$offset);
  let results = (outs Res<AnyTypeOf<[Qd_LocalType, Qd_BufferType]>, "", [MemAlloc]>:$result);
  let assemblyFormat = "(`at` $offset^)? attr-dict `:` type($result)";
}

def Qd_BarrierOp : Qd_Op<"barrier"> {
  let summary = "Waits for the subgroup or the block, and makes the writes of each thread visible to the others";
  let arguments = (ins ConfinedAttr<Qd_Scope, [IntMaxValue<1>]>:$scope);
  let assemblyFormat = "$scope attr-dict";
}

def Qd_FenceOp : Qd_Op<"fence"> {
  let summary = "Orders this thread's accesses as the threads in a scope see them, without waiting";
  let arguments = (ins Qd_Scope:$scope);
  let assemblyFormat = "$scope attr-dict";
}

def Qd_ShuffleOp : Qd_Op<"shuffle"> {
  let summary = "The value that another lane of the subgroup has";
  let description = [{
    The lane is taken modulo the width. One that does not run the op gives an arbitrary value. The front end sends other
    types as one or two words.
  }];
  let arguments = (ins I32:$value, I32:$lane);
  let results = (outs I32:$result);
  let assemblyFormat = "$value `from` $lane attr-dict";
}

def Qd_BallotOp : Qd_Op<"ballot"> {
  let summary = "A bit for each lane of the subgroup that runs the op with a true flag";
  let arguments = (ins I1:$flag);
  let results = (outs I64:$result);
  let assemblyFormat = "$flag attr-dict";
}

#endif
