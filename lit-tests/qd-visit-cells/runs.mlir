// A loop over runs and the loop inside it share one snapshot, which is taken only in active blocks.
//
// RUN: qd-opt %s --qd-visit-cells | FileCheck %s

qd.field @x origin [0] : !qd.field<1024xi32>
qd.tree slot 3 bytes 16384 {
  qd.pointer axes [0] sizes [16] offset 0 cell 272 pool [128, 32, 1] {
    qd.bitmasked axes [0] sizes [64] offset 0 cell 4 {
      qd.place @x[0] offset 0
    }
  }
}

// CHECK-LABEL: qd.kernel @k
// CHECK:         scf.for
// CHECK:           %[[HAS_BLOCK:.*]] = arith.cmpi sgt
// CHECK:           scf.if %[[HAS_BLOCK]]
// CHECK:             scf.for
// CHECK:               qd.store
// CHECK:         scf.while
// CHECK:           qd.active_run
// CHECK-NEXT:      scf.for
// CHECK-NEXT:        qd.is_active {{.*}}was_active
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %n = arith.constant 1024 : i32
  %x = qd.get @x : !qd.field<1024xi32>
  %last = scf.while (%next = %zero) : (i32) -> i32 {
    %more = arith.cmpi slt, %next, %n : i32
    scf.condition(%more) %next : i32
  } do {
  ^bb0(%start: i32):
    %first, %end = qd.active_run %x[%start : i32] {axis = 0 : i64} : !qd.field<1024xi32>
    scf.for %i = %first to %end step %one : i32 {
      %active = qd.is_active %x[%i : i32] {visits} : !qd.field<1024xi32>
      scf.if %active {
        qd.store %i, %x[%one : i32] : !qd.field<1024xi32>
      }
    }
    scf.yield %end : i32
  }
}
