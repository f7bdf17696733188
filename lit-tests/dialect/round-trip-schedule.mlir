// Kernels, their schedules and their targets print as they were written.
//
// RUN: qd-opt %s | qd-opt | FileCheck %s
// RUN: qd-opt %s --mlir-print-op-generic | qd-opt | FileCheck %s
// RUN: qd-opt %s --emit-bytecode | qd-opt | FileCheck %s

// CHECK: module attributes {qd.graph, qd.target = #qd.cpu<vector_bits = 256, fma = true, workers = 8>}
module attributes {qd.target = #qd.cpu<workers = 8, fma = true, vector_bits = 256>, qd.graph} {
  func.func private @run(i64, i64)
  func.func private @count() -> i64
  gpu.module @device {
    gpu.func @step() kernel {
      gpu.return
    }
  }

  // CHECK-LABEL: qd.kernel @whole {
  // CHECK:         qd.repeat {
  // CHECK-NEXT:      qd.concurrent {
  // CHECK-NEXT:        qd.parallel
  // CHECK:           }, {
  // CHECK-NEXT:      }
  // CHECK-NEXT:      qd.yield %false : i1
  qd.kernel @whole {
    %n = arith.constant 4 : i32
    %false = arith.constant false
    qd.repeat {
      qd.concurrent {
        qd.parallel (%row: i32) = (%n) to (%n) {
        }
      }, {
      }
      qd.yield %false : i1
    }
  }

  // CHECK-LABEL: qd.kernel @split scratch 24 {
  // CHECK-NEXT:    qd.task disjoint blocks <threads = 64, subgroup = 8, sites = [#qd.site<frames = [#qd.frame<function = "f", line = 3>]>]> {
  // CHECK:         qd.repeat while scratch 8 {
  // CHECK-NEXT:      qd.dispatch @run count @count cost 7 disjoint exclusive
  // CHECK-NEXT:      qd.launch "step" in @device grid <size = each, count_slot = 5, block_dim = 128> slots [3, 4] shared 16 indirect
  qd.kernel @split scratch 24 {
    qd.task disjoint blocks <threads = 64, subgroup = 8, sites = [#qd.site<frames = [#qd.frame<function = "f", line = 3>]>]> {
    }
    qd.repeat while scratch 8 {
      qd.dispatch @run count @count cost 7 disjoint exclusive
      qd.launch "step" in @device grid <size = each, count_slot = 5, block_dim = 128> slots [3, 4] shared 16 indirect
    }
  }
}
