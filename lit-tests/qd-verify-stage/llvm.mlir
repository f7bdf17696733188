// Nothing but the llvm dialect remains.
//
// RUN: qd-opt %s --qd-verify-stage=stage=llvm --split-input-file --verify-diagnostics

// expected-error @+1 {{all ops are of the llvm dialect}}
func.func private @f()

// -----

llvm.func @f()
