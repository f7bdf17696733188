// Words of quantised scalars print as they were written.
//
// RUN: qd-opt %s | qd-opt | FileCheck %s
// RUN: qd-opt %s --mlir-print-op-generic | qd-opt | FileCheck %s
// RUN: qd-opt %s --emit-bytecode | qd-opt | FileCheck %s

qd.field @heat origin [0] : !qd.field<4xf32>
qd.field @words origin [0] : !qd.field<1xi32>
qd.field @speed origin [] : !qd.field<f32>

// CHECK: qd.packed axes [0] sizes [4] offset 0 cell 8 word 32 as @words {
// CHECK-NEXT: qd.place @heat[0] offset 0 digits <count = 8, is_signed = true> scale 2.500000e-01
// CHECK: qd.packed axes [] sizes [] offset 4 cell 16 word 16 {
// CHECK-NEXT: qd.place @speed[0] offset 0 digits <first = 4, count = 6> exponent <count = 4>
// CHECK-SAME: sharers [#qd.bits<first = 4, count = 6>, #qd.bits<first = 10, count = 6>]
qd.tree slot 3 bytes 8 {
  qd.packed axes [0] sizes [4] offset 0 cell 8 word 32 as @words {
    qd.place @heat[0] offset 0 digits <count = 8, is_signed = true> scale 0.25
  }
  qd.packed axes [] sizes [] offset 4 cell 16 word 16 {
    qd.place @speed[0] offset 0 digits <first = 4, count = 6> exponent <count = 4>
        sharers [#qd.bits<first = 4, count = 6>, #qd.bits<first = 10, count = 6>]
  }
}
