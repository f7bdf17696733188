// RUN: qd-opt %s --qd-record-messages | FileCheck %s

// CHECK:       qd.interface = {{.*}}first{{.*}}second
// CHECK-LABEL: qd.kernel @k
qd.kernel @k {
  // CHECK:      qd.task
  // CHECK-NOT:    qd.exit
  // CHECK:        qd.volatile_load
  // CHECK:          qd.atomic add
  // CHECK-COUNT-2:    qd.store
  // CHECK:        qd.compare_swap
  // CHECK:          qd.store
  // CHECK:        qd.exit
  qd.task {
    %x = qd.slot 3 : f32
    %holds = qd.slot 4 : i1
    qd.print "first" (%x : f32)
    qd.assert %holds, "second" (%x : f32)
  }
  // CHECK:      qd.task
  // CHECK:        qd.load
  // CHECK:        scf.if
  // CHECK-NEXT:     qd.exit
  // CHECK:        qd.fence
  qd.task {
    qd.fence device
  }
}
