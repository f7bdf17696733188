// Ops that only steer differentiation. The passes that differentiate remove them, or else `qd-strip-autodiff-ops` does.

#ifndef QD_AUTODIFF_OPS_TD
#define QD_AUTODIFF_OPS_TD

include "QdDialect.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Qd_DetachOp : Qd_Op<"detach", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "The same number, with a derivative of zero";
  let arguments = (ins AnyFloat:$value);
  let results = (outs AnyFloat:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Qd_StopGradOp : Qd_Op<"stop_grad"> {
  let summary = "Gives a derivative of zero to every load from an array in this op's block, and in the blocks inside";
  let arguments = (ins AnyTypeOf<[Qd_NdarrayType, Qd_FieldType]>:$memory);
  let assemblyFormat = "$memory attr-dict `:` type($memory)";
}

#endif
