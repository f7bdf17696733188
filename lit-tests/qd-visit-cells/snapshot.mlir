// RUN: qd-opt %s --qd-visit-cells | FileCheck %s --implicit-check-not=was_active

qd.field @x origin [0] : !qd.field<64xi32>
qd.tree slot 3 bytes 272 {
  qd.bitmasked axes [0] sizes [64] offset 0 cell 4 {
    qd.place @x[0] offset 0
  }
}

// CHECK-LABEL: qd.kernel @k
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %n = arith.constant 64 : i32
  %x = qd.get @x : !qd.field<64xi32>

  // A loop that writes to its own cell alone needs no snapshot.
  // CHECK: qd.parallel
  // CHECK-NOT: qd.parallel
  // CHECK: qd.is_active
  qd.parallel (%i: i32) = (%zero) to (%n) attributes {cells = @x} {
    qd.store %one, %x[%i : i32] : !qd.field<64xi32>
  }

  // CHECK: qd.parallel
  // CHECK: %[[MASK:.*]] = qd.load
  // CHECK: qd.store %[[MASK]]
  // CHECK: qd.parallel
  // CHECK: qd.is_active {{.*}}was_active
  qd.parallel (%i: i32) = (%zero) to (%n) attributes {cells = @x} {
    qd.store %i, %x[%one : i32] : !qd.field<64xi32>
  }

  // CHECK: scf.for
  // CHECK: %[[MASK:.*]] = qd.load
  // CHECK: qd.store %[[MASK]]
  // CHECK: scf.for
  // CHECK-NEXT: qd.is_active {{.*}}was_active
  scf.for %i = %zero to %n step %one : i32 {
    %active = qd.is_active %x[%i : i32] {visits} : !qd.field<64xi32>
    scf.if %active {
      qd.store %i, %x[%one : i32] : !qd.field<64xi32>
    }
  }
}
