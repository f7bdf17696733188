// RUN: sed s/WORKERS/2/ %s | qd-opt --qd-outline-tasks --qd-serialise | FileCheck %s --check-prefixes=CHECK,FEW
// RUN: sed s/WORKERS/64/ %s | qd-opt --qd-outline-tasks --qd-serialise | FileCheck %s --check-prefixes=CHECK,MANY

// One worker with plain updates beats two with atomics, but not sixty-four.
// CHECK-LABEL: func.func @tally.0(
// FEW-NOT:     qd.atomic
// MANY:        qd.atomic
// An atomic under a branch may be rare, so its loop stays shared.
// CHECK-LABEL: func.func @tally.1.count
// CHECK:       qd.atomic
// FEW:         qd.dispatch @tally.0 {{.*}} exclusive
// MANY-NOT:    exclusive
// CHECK:       qd.dispatch @tally.1
// CHECK-NOT:   exclusive
module attributes {qd.target = #qd.cpu<workers = WORKERS>} {
  qd.kernel @tally {
    qd.task {
      %zero = arith.constant 0 : i32
      %n = qd.slot 3 : i32
      %bins = qd.slot 4 : !qd.buffer<?xi32>
      qd.parallel (%i: i32) = (%zero) to (%n) {
        %bin = arith.andi %i, %n : i32
        %old = qd.atomic add %i, %bins[%bin : i32] : !qd.buffer<?xi32>
      }
    }
    qd.task {
      %first = qd.slot 3 : i32
      %end = qd.slot 5 : i32
      %hits = qd.slot 4 : !qd.buffer<?xi32>
      qd.parallel (%j: i32) = (%first) to (%end) {
        %is_first = arith.cmpi eq, %j, %first : i32
        scf.if %is_first {
          %seen = qd.atomic max %j, %hits[%j : i32] : !qd.buffer<?xi32>
        }
      }
    }
  }
}
