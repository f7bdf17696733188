// RUN: qd-opt %s --split-input-file --qd-order-updates=log-bytes=4096 --canonicalize --cse | FileCheck %s

// The work stays parallel. The cell and the term pass through the log, and the neighbour's index is computed again.
// CHECK-LABEL: qd.kernel @scatter scratch 64 workspace
// CHECK:         qd.repeat while scratch 0
// CHECK:           qd.parallel
// CHECK:             %[[TERM:.*]] = math.sqrt
// CHECK:             qd.store %[[TERM]], %{{.*}} : !qd.local<1x528xf32>
// CHECK:             %[[CELL:.*]] = arith.fptosi
// CHECK:             qd.store %[[CELL]], %{{.*}} : !qd.local<1x528xi32>
// CHECK-NOT:         qd.atomic
// CHECK:           qd.task
// CHECK:             scf.for
// CHECK:               %[[LOGGED:.*]] = qd.load {{.*}} : !qd.local<1x528xi32>
// CHECK:               %[[NEXT:.*]] = arith.addi %[[LOGGED]]
// CHECK:               qd.store %{{.*}}, %grid[%[[LOGGED]] :
// CHECK:               qd.store %{{.*}}, %grid[%[[NEXT]] :
// CHECK:           qd.task
// CHECK:             qd.scratch 0 : !qd.local<i32>
module attributes {qd.deterministic, qd.disjoint} {
  qd.param @x slot 3 : !qd.ndarray<?xf32>
  qd.param @grid slot 5 : !qd.ndarray<?xf32>
  qd.kernel @scatter {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %x = qd.get @x : !qd.ndarray<?xf32>
      %grid = qd.get @grid : !qd.ndarray<?xf32>
      %n = qd.extent %x[0] : !qd.ndarray<?xf32>
      qd.parallel (%i: i32) = (%zero) to (%n) {
        %value = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
        %term = math.sqrt %value : f32
        %cell = arith.fptosi %value : f32 to i32
        %next = arith.addi %cell, %one : i32
        %0 = qd.atomic add %term, %grid[%cell : i32] : !qd.ndarray<?xf32>
        %1 = qd.atomic add %term, %grid[%next : i32] : !qd.ndarray<?xf32>
      }
    }
  }
}

// -----

// What uses a counter's result moves with it, under its branch. One batch is enough here.
// CHECK-LABEL: qd.kernel @counter
// CHECK-NOT:     qd.repeat
// CHECK:         qd.parallel
// CHECK:           %[[WANTED:.*]] = arith.cmpi sgt
// CHECK:           qd.store %[[WANTED]]
// CHECK-NOT:       %found[
// CHECK:         scf.for
// CHECK:           %[[LOGGED:.*]] = qd.load {{.*}}xi1>
// CHECK:           scf.if %[[LOGGED]]
// CHECK:             %[[SLOT:.*]] = qd.load %count
// CHECK:             qd.store %{{.*}}, %found[%[[SLOT]] :
module attributes {qd.deterministic, qd.disjoint} {
  qd.param @x slot 3 : !qd.ndarray<?xi32>
  qd.param @found slot 5 : !qd.ndarray<?xi32>
  qd.param @count slot 7 : !qd.ndarray<?xi32>
  qd.kernel @counter {
    qd.task {
      %zero = arith.constant 0 : i32
      %n = arith.constant 100 : i32
      %x = qd.get @x : !qd.ndarray<?xi32>
      %found = qd.get @found : !qd.ndarray<?xi32>
      %count = qd.get @count : !qd.ndarray<?xi32>
      qd.parallel (%i: i32) = (%zero) to (%n) {
        %value = qd.load %x[%i : i32] : !qd.ndarray<?xi32>
        %wanted = arith.cmpi sgt, %value, %zero : i32
        scf.if %wanted {
          %slot = qd.atomic add %n, %count[%zero : i32] : !qd.ndarray<?xi32>
          qd.store %i, %found[%slot : i32] : !qd.ndarray<?xi32>
        }
      }
    }
  }
}

// -----

// If the arguments overlap, a load may see an update, and so moves too.
// CHECK-LABEL: qd.kernel @overlap {{.*}}depends_on_overlap
// CHECK-NOT:     qd.load %x
// CHECK:         scf.for
// CHECK:           qd.load %x
module attributes {qd.deterministic} {
  qd.param @x slot 3 : !qd.ndarray<?xf32>
  qd.param @y slot 5 : !qd.ndarray<?xf32>
  qd.kernel @overlap {
    qd.task {
      %zero = arith.constant 0 : i32
      %n = arith.constant 100 : i32
      %x = qd.get @x : !qd.ndarray<?xf32>
      %y = qd.get @y : !qd.ndarray<?xf32>
      qd.parallel (%i: i32) = (%zero) to (%n) {
        %value = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
        %0 = qd.atomic add %value, %y[%zero : i32] : !qd.ndarray<?xf32>
      }
    }
  }
}
