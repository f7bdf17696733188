// RUN: qd-opt %s --qd-trim-loops | FileCheck %s

qd.field @counts origin [0] : !qd.field<64xi32>
qd.field @out origin [0] : !qd.field<64xi32>

// CHECK-LABEL: qd.kernel @trimmed
// CHECK:         %[[END:.*]] = scf.if
// CHECK:           qd.load %counts
// CHECK:           arith.minsi
// CHECK:         scf.for {{.*}} to %[[END]]
qd.kernel @trimmed {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %capacity = arith.constant 64 : i32
  %counts = qd.get @counts : !qd.field<64xi32>
  %out = qd.get @out : !qd.field<64xi32>
  scf.for %i = %zero to %capacity step %one : i32 {
    %count = qd.load %counts[%zero : i32] : !qd.field<64xi32>
    %is_live = arith.cmpi slt, %i, %count : i32
    scf.if %is_live {
      qd.store %i, %out[%i : i32] : !qd.field<64xi32>
    }
  }
}

// CHECK-LABEL: qd.kernel @limit_is_written
// CHECK-NOT:     arith.minsi
qd.kernel @limit_is_written {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %capacity = arith.constant 64 : i32
  %counts = qd.get @counts : !qd.field<64xi32>
  %out = qd.get @out : !qd.field<64xi32>
  scf.for %i = %zero to %capacity step %one : i32 {
    %count = qd.load %counts[%zero : i32] : !qd.field<64xi32>
    %is_live = arith.cmpi slt, %i, %count : i32
    scf.if %is_live {
      qd.store %i, %counts[%i : i32] : !qd.field<64xi32>
    }
  }
}

// CHECK-LABEL: qd.kernel @limit_varies
// CHECK-NOT:     arith.minsi
qd.kernel @limit_varies {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %capacity = arith.constant 64 : i32
  %counts = qd.get @counts : !qd.field<64xi32>
  %out = qd.get @out : !qd.field<64xi32>
  scf.for %i = %zero to %capacity step %one : i32 {
    %count = qd.load %counts[%i : i32] : !qd.field<64xi32>
    %is_live = arith.cmpi slt, %i, %count : i32
    scf.if %is_live {
      qd.store %i, %out[%i : i32] : !qd.field<64xi32>
    }
  }
}

// CHECK-LABEL: qd.kernel @effect_outside_guard
// CHECK-NOT:     arith.minsi
qd.kernel @effect_outside_guard {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %capacity = arith.constant 64 : i32
  %counts = qd.get @counts : !qd.field<64xi32>
  %out = qd.get @out : !qd.field<64xi32>
  scf.for %i = %zero to %capacity step %one : i32 {
    %count = qd.load %counts[%zero : i32] : !qd.field<64xi32>
    %is_live = arith.cmpi slt, %i, %count : i32
    qd.store %i, %out[%zero : i32] : !qd.field<64xi32>
    scf.if %is_live {
      qd.store %i, %out[%i : i32] : !qd.field<64xi32>
    }
  }
}
