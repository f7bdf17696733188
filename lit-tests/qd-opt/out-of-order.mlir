// A pass that is run before those that it needs says so, or leaves the IR alone.
//
// RUN: not qd-opt %s --qd-to-llvm 2>&1 | FileCheck %s --check-prefix=OUTLINE
// OUTLINE: out-of-order.mlir:{{[0-9]+}}:{{[0-9]+}}: error: tasks must be outlined before they are lowered to LLVM

// RUN: not qd-opt %s --qd-split-tasks --qd-outline-tasks --qd-serialise --convert-scf-to-cf --qd-to-llvm 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LAYOUTS
// LAYOUTS: error: layouts must be lowered before accesses are lowered to LLVM

// RUN: not qd-opt %s --qd-split-tasks --qd-lower-layouts --qd-outline-tasks --qd-to-llvm 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LOOPS
// LOOPS: error: loops and branches must be lowered before qd-to-llvm

// RUN: qd-opt %s --qd-vectorise 2>&1 | FileCheck %s --check-prefix=VECTORISE
// VECTORISE: remark: not vectorised: its layouts are not lowered

module attributes {qd.target = #qd.cpu<vector_bits = 256>} {
  qd.kernel @k {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %x = qd.local : !qd.local<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %x[%i : i32] : !qd.local<64xi32>
    }
  }
}
