// Two fields in one node share a walk, and a test of one shows that the other is active. That holds whether one
// qd.tree describes the allocation, or one for each field.
//
// RUN: qd-opt %s --qd-lower-sparse --split-input-file | FileCheck %s --implicit-check-not=qd.compare_swap

// CHECK-LABEL: qd.kernel @k
// CHECK:         qd.task
// CHECK:           qd.load {{.*}} !qd.buffer<?xi32>
// CHECK-NOT:       qd.load {{.*}} !qd.buffer<?xi32>
// CHECK:           qd.print "both"
// CHECK:         qd.task
// CHECK:           scf.if
// CHECK:             qd.store {{.*}} !qd.buffer<?xf32>
qd.field @x origin [0] : !qd.field<16xf32>
qd.field @y origin [0] : !qd.field<16xf32>
qd.tree slot 3 bytes 1024 {
  qd.pointer axes [0] sizes [16] offset 0 cell 8 pool [64, 32, 1] {
    qd.place @x[0] offset 0
    qd.place @y[0] offset 4
  }
}
qd.kernel @k {
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<16xf32>
    %y = qd.get @y : !qd.field<16xf32>
    %a = qd.load %x[%i : i32] : !qd.field<16xf32>
    %b = qd.load %y[%i : i32] : !qd.field<16xf32>
    qd.print "both"(%a, %b : f32, f32)
  }
  qd.task {
    %i = qd.slot 4 : i32
    %a = qd.slot 5 : f32
    %x = qd.get @x : !qd.field<16xf32>
    %y = qd.get @y : !qd.field<16xf32>
    %active = qd.is_active %x[%i : i32] : !qd.field<16xf32>
    scf.if %active {
      qd.store %a, %y[%i : i32] : !qd.field<16xf32>
    }
  }
}

// -----

// CHECK-LABEL: qd.kernel @k
// CHECK:         qd.task
// CHECK:           qd.load {{.*}} !qd.buffer<?xi32>
// CHECK-NOT:       qd.load {{.*}} !qd.buffer<?xi32>
// CHECK:           qd.print "both"
// CHECK:         qd.task
// CHECK:           scf.if
// CHECK:             qd.store {{.*}} !qd.buffer<?xf32>
qd.field @x origin [0] : !qd.field<16xf32>
qd.field @y origin [0] : !qd.field<16xf32>
qd.tree slot 3 bytes 1024 {
  qd.pointer axes [0] sizes [16] offset 0 cell 8 pool [64, 32, 1] {
    qd.place @x[0] offset 0
  }
}
qd.tree slot 3 bytes 1024 {
  qd.pointer axes [0] sizes [16] offset 0 cell 8 pool [64, 32, 1] {
    qd.place @y[0] offset 4
  }
}
qd.kernel @k {
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<16xf32>
    %y = qd.get @y : !qd.field<16xf32>
    %a = qd.load %x[%i : i32] : !qd.field<16xf32>
    %b = qd.load %y[%i : i32] : !qd.field<16xf32>
    qd.print "both"(%a, %b : f32, f32)
  }
  qd.task {
    %i = qd.slot 4 : i32
    %a = qd.slot 5 : f32
    %x = qd.get @x : !qd.field<16xf32>
    %y = qd.get @y : !qd.field<16xf32>
    %active = qd.is_active %x[%i : i32] : !qd.field<16xf32>
    scf.if %active {
      qd.store %a, %y[%i : i32] : !qd.field<16xf32>
    }
  }
}
