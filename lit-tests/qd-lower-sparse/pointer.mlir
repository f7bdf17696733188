// RUN: qd-opt %s --qd-lower-sparse --cse | FileCheck %s

qd.field @x origin [0] : !qd.field<128xf32>
qd.field @blocks origin [0] : !qd.field<16xi8>
qd.tree slot 3 bytes 4096 {
  qd.pointer axes [0] sizes [16] offset 0 cell 32 pool [64, 32, 1] {
    qd.dense axes [0] sizes [8] offset 0 cell 4 {
      qd.place @x[0] offset 0
    }
    qd.place @blocks[0] offset 32
  }
}

qd.kernel @k {
  // A read follows the table with no branch.
  // CHECK:      qd.task
  // CHECK-NOT:    scf.if
  // CHECK:        %[[ENTRY:.*]] = qd.load %{{.*}} : !qd.buffer<?xi32>
  // CHECK:        arith.maxsi %[[ENTRY]]
  // CHECK-NOT:    scf.if
  // CHECK:        qd.load %{{.*}} : !qd.buffer<?xf32>
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<128xf32>
    %value = qd.load %x[%i : i32] : !qd.field<128xf32>
    qd.print "x"(%value : f32)
  }
  // A write takes a block if its entry has none.
  // CHECK:      qd.task
  // CHECK:        qd.volatile_load
  // CHECK:        scf.if
  // CHECK:          qd.compare_swap
  // CHECK:          qd.assert {{.*}}run out of memory
  // CHECK:        qd.store %cst, %{{.*}} : !qd.buffer<?xf32>
  qd.task {
    %i = qd.slot 4 : i32
    %one = arith.constant 1.0 : f32
    %x = qd.get @x : !qd.field<128xf32>
    qd.store %one, %x[%i : i32] : !qd.field<128xf32>
  }
  // Unless the cell is known to be active.
  // CHECK:      qd.task
  // CHECK-NOT:    qd.compare_swap
  // CHECK:        qd.store %cst, %{{.*}} : !qd.buffer<?xf32>
  qd.task {
    %i = qd.slot 4 : i32
    %one = arith.constant 1.0 : f32
    %x = qd.get @x : !qd.field<128xf32>
    %active = qd.is_active %x[%i : i32] : !qd.field<128xf32>
    scf.if %active {
      qd.store %one, %x[%i : i32] : !qd.field<128xf32>
    }
  }
}
