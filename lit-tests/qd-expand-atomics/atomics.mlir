// RUN: qd-opt %s --qd-expand-atomics | FileCheck %s

gpu.module @tasks {
  // CHECK-LABEL: @native
  // CHECK-NOT:     scf.while
  gpu.func @native(%at: i64, %x: f32) {
    %reals = qd.at_address %at : !qd.buffer<?xf32>
    %words = qd.at_address %at : !qd.buffer<?xi64>
    %0 = qd.atomic add %x, %reals[%at : i64] : !qd.buffer<?xf32>
    %1 = qd.atomic umax %at, %words[%at : i64] : !qd.buffer<?xi64>
    gpu.return
  }

  // CHECK-LABEL: @variable
  // CHECK-NEXT:    qd.local
  // CHECK-NEXT:    qd.load
  // CHECK-NEXT:    arith.mulf
  // CHECK-NEXT:    qd.store
  // CHECK-NEXT:    gpu.return
  gpu.func @variable(%i: i32, %x: f32) {
    %table = qd.local : !qd.buffer<8xf32>
    %0 = qd.atomic mul %x, %table[%i : i32] : !qd.buffer<8xf32>
    gpu.return
  }

  // CHECK-LABEL: @byte
  // CHECK:         arith.constant -4 : i64
  // CHECK:         scf.while
  // CHECK:           arith.shrui
  // CHECK:           arith.addi {{.*}} : i8
  // CHECK:           arith.constant 255
  // CHECK:           qd.compare_swap {{.*}} !qd.buffer<?xi32>
  gpu.func @byte(%at: i64, %x: i8) {
    %bytes = qd.at_address %at : !qd.buffer<?xi8>
    %0 = qd.atomic add %x, %bytes[%at : i64] : !qd.buffer<?xi8>
    gpu.return
  }

  // CHECK-LABEL: @shared
  // CHECK-NEXT:    qd.shared : !qd.buffer<8xi32>
  // CHECK-NEXT:    %[[BITS:.*]] = arith.bitcast
  // CHECK-NEXT:    qd.store %[[BITS]]
  // CHECK:         scf.while
  // CHECK:           arith.minnumf
  // CHECK:           qd.compare_swap
  gpu.func @shared(%i: i32, %x: f32) {
    %table = qd.shared : !qd.buffer<8xf32>
    qd.store %x, %table[%i : i32] : !qd.buffer<8xf32>
    %0 = qd.atomic min %x, %table[%i : i32] : !qd.buffer<8xf32>
    gpu.return
  }
}
