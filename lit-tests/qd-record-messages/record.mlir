// RUN: qd-opt %s --qd-record-messages | FileCheck %s

// CHECK-LABEL: qd.kernel @k scratch 8 attributes {messages = [
// CHECK-SAME:    #qd.message<text = "first", values = 1>,
// CHECK-SAME:    #qd.message<text = "second", values = 1, site = <frames = [#qd.frame<{{.*}}file = "k.py", line = 7>]>>]}
qd.kernel @k scratch 8 {
  // A task before the first message is left alone.
  // CHECK-NEXT: qd.task
  // CHECK-NEXT:   qd.fence block
  // CHECK-NEXT: }
  qd.task {
    qd.fence block
  }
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
    qd.assert %holds, "second" (%x : f32) loc("k.py":7:1)
  }
  // CHECK:      qd.repeat
  // CHECK-NEXT:   qd.task
  // CHECK:          qd.load
  // CHECK:          scf.if
  // CHECK-NEXT:       qd.exit
  // CHECK:          qd.fence device
  qd.repeat while scratch 0 {
    qd.task {
      qd.fence device
    }
  }
}
