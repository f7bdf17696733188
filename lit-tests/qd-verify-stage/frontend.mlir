// The front end emits only structured control flow, in five dialects.
//
// RUN: qd-opt %s --qd-verify-stage=stage=frontend --split-input-file --verify-diagnostics

qd.kernel @k {
  // expected-error @+1 {{'llvm.mlir.poison' is illegal here: the stage 'frontend' requires that all ops are of the dialects qd, arith, math, scf and func}}
  %poison = llvm.mlir.poison : i32
}

// -----

// expected-error @+1 {{control flow is structured, with one block in each region}}
func.func @f() {
  return
^unreached:
  return
}

// -----

qd.kernel @k {
  %bits = qd.random
}
