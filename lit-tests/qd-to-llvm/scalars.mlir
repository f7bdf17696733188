// RUN: qd-opt %s --qd-to-llvm | FileCheck %s

// CHECK-LABEL: @memory(%arg0: !llvm.ptr, %arg1: i64)
// CHECK: %[[ROOM:.*]] = llvm.alloca %c3_i64 x f32
// CHECK: llvm.getelementptr %arg0[%c5_i32]
// CHECK-NEXT: %[[X:.*]] = llvm.load %{{.*}} invariant
// CHECK: "llvm.intr.memset"(%[[ROOM]], %c0_i8, %c12_i64)
// CHECK: llvm.getelementptr %[[X]][%arg1] : (!llvm.ptr, i64) -> !llvm.ptr, f32
// CHECK-NEXT: llvm.load volatile
func.func @memory(%i: i64) {
  %x = qd.slot 5 : !qd.buffer<?xf32>
  %t = qd.local : !qd.buffer<3xf32>
  %v = qd.volatile_load %x[%i : i64] : !qd.buffer<?xf32>
  qd.store %v, %t[%i : i64] : !qd.buffer<3xf32>
  return
}

// Only an update that may be taking or giving up a lock orders other accesses.
// CHECK-LABEL: @atomics
// CHECK: llvm.atomicrmw add {{.*}} monotonic
// CHECK: llvm.atomicrmw _and
// CHECK: llvm.atomicrmw _or
// CHECK: llvm.atomicrmw _xor
// CHECK: llvm.atomicrmw min
// CHECK: llvm.atomicrmw max
// CHECK: llvm.atomicrmw umin
// CHECK: llvm.atomicrmw fadd
// CHECK: llvm.atomicrmw fmin
// CHECK: llvm.atomicrmw fmax
// CHECK: llvm.atomicrmw xchg {{.*}} seq_cst
// CHECK: llvm.atomicrmw umax {{.*}} seq_cst
func.func @atomics(%x: !qd.buffer<?xi32>, %y: !qd.buffer<?xf32>, %i: i32, %v: f32) -> i32 {
  %0 = qd.atomic add %i, %x[%i : i32] : !qd.buffer<?xi32>
  %1 = qd.atomic bit_and %i, %x[%i : i32] : !qd.buffer<?xi32>
  %2 = qd.atomic bit_or %i, %x[%i : i32] : !qd.buffer<?xi32>
  %3 = qd.atomic bit_xor %i, %x[%i : i32] : !qd.buffer<?xi32>
  %4 = qd.atomic min %i, %x[%i : i32] : !qd.buffer<?xi32>
  %5 = qd.atomic max %i, %x[%i : i32] : !qd.buffer<?xi32>
  %6 = qd.atomic umin %i, %x[%i : i32] : !qd.buffer<?xi32>
  %7 = qd.atomic add %v, %y[%i : i32] : !qd.buffer<?xf32>
  %8 = qd.atomic min %v, %y[%i : i32] : !qd.buffer<?xf32>
  %9 = qd.atomic max %v, %y[%i : i32] : !qd.buffer<?xf32>
  %10 = qd.atomic exchange %v, %y[%i : i32] : !qd.buffer<?xf32>
  %11 = qd.atomic umax %i, %x[%i : i32] : !qd.buffer<?xi32>
  return %11 : i32
}

// CHECK-LABEL: @multiplication_retries
// CHECK: cf.br ^[[TRY:.*]](
// CHECK: ^[[TRY]](%[[BITS:.*]]: i32):
// CHECK: arith.mulf
// CHECK: llvm.cmpxchg %{{.*}}, %[[BITS]]
// CHECK: cf.cond_br {{.*}}, ^[[TRY]](
func.func @multiplication_retries(%x: !qd.buffer<?xf32>, %i: i32, %v: f32) -> f32 {
  %0 = qd.atomic mul %v, %x[%i : i32] : !qd.buffer<?xf32>
  return %0 : f32
}
