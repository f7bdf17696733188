// RUN: qd-opt %s --pass-pipeline='builtin.module(qd-lower-exits,cse)' | FileCheck %s --check-prefix=NAMED
// NAMED: scf.for

// RUN: qd-opt %s --qd-lower-exits --qd-inline --mlir-print-ir-after-all 2>&1 | FileCheck %s --check-prefix=AFTER
// AFTER: IR Dump After qd-lower-exits
// AFTER: scf.for
// AFTER: IR Dump After qd-inline

// RUN: qd-opt %s --qd-cpu-pipeline --mlir-timing -o %t.whole 2>&1 | FileCheck %s --check-prefix=TIMING
// TIMING: Execution time report
// TIMING: %){{ +}}qd-split-tasks
// TIMING: %){{ +}}qd-to-llvm

// The stages, one after another, are the pipeline.
// RUN: qd-opt %s --qd-stage-simplified | qd-opt --qd-stage-tasks | qd-opt --qd-stage-layouts \
// RUN:   | qd-opt --qd-stage-vectorised | qd-opt --qd-stage-llvm -o %t.staged
// RUN: diff %t.whole %t.staged
// RUN: FileCheck %s --check-prefix=LLVM < %t.whole
// LLVM: llvm.func @k.0(

// RUN: not qd-opt %s --pass-pipeline='builtin.module(qd-absent)' 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: 'qd-absent' does not refer to a registered pass

qd.param @n slot 3 : i32
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %n = qd.get @n : i32
  qd.for %i: i32 = %zero to %n {
    qd.print "at" (%i : i32)
  }
}
