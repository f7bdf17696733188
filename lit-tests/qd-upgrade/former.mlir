// RUN: qd-opt %s --qd-upgrade --split-input-file | FileCheck %s

// CHECK: module attributes {qd.target = #qd.cpu<vector_bits = 256, fma = true, vector_math = "d", workers = 4>}
module attributes {qd.vector_bits = 256, qd.has_fma, qd.vector_math = "d", qd.vector_math_bits = 256, qd.workers = 4} {}

// -----

// CHECK: module attributes {qd.target = #qd.gpu<isa = ptx, chip = "sm_90"
module attributes {qd.gpu = "sm_90"} {}

// -----

// CHECK: qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
// CHECK: qd.field @f origin [0] shadow @f : !qd.field<4xf32>
qd.param @x slot 3 {qd.partner = @dx} : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.field @f origin [0] {qd.partner = @f} : !qd.field<4xf32>

// CHECK-LABEL: qd.kernel @do_while
// CHECK:         qd.repeat {
// CHECK-NEXT:      qd.parallel {{.*}} {cells = @f}
// CHECK:           qd.yield %false : i1
qd.kernel @do_while {
  %n = arith.constant 4 : i32
  %false = arith.constant false
  qd.while {
    qd.parallel (%i: i32) = (%n) to (%n) attributes {qd.cells = @f} {
    }
    qd.yield %false : i1
  } do {
  }
}

// An ordinary loop stays, and so does a module with no target.
// CHECK-LABEL: qd.kernel @serial
// CHECK:         qd.while
// CHECK-NOT:     qd.repeat
qd.kernel @serial {
  %false = arith.constant false
  qd.while {
    qd.yield %false : i1
  } do {
  }
}

// What an scf.while carried becomes variables.
// CHECK-LABEL: qd.kernel @carries
// CHECK:         %[[CARRIED:.*]] = qd.local
// CHECK-NEXT:    %[[RESULT:.*]] = qd.local
// CHECK:         qd.repeat {
// CHECK-NEXT:      %[[END:.*]] = qd.load %[[CARRIED]]
// CHECK-NEXT:      qd.parallel {{.*}} to (%[[END]])
// CHECK:           qd.store %{{.*}}, %[[RESULT]]
// CHECK:             qd.store %{{.*}}, %[[CARRIED]]
// CHECK:         %[[LAST:.*]] = qd.load %[[RESULT]]
// CHECK-NEXT:    qd.yield %[[LAST]]
qd.kernel @carries {
  %n = arith.constant 4 : i32
  %last = scf.while (%end = %n) : (i32) -> i32 {
    qd.parallel (%i: i32) = (%n) to (%end) {
    }
    %next = arith.subi %end, %n : i32
    %again = arith.cmpi sgt, %next, %n : i32
    scf.condition(%again) %next : i32
  } do {
  ^bb0(%next: i32):
    scf.yield %next : i32
  }
  qd.yield %last : i32
}
