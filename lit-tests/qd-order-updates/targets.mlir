// RUN: qd-opt %s --qd-order-updates --canonicalize --cse | FileCheck %s --check-prefix=CPU
// RUN: sed 's/qd.disjoint}/qd.disjoint, qd.gpu = "sm_90"}/' %s | qd-opt --qd-order-updates --canonicalize --cse | FileCheck %s --check-prefix=GPU

module attributes {qd.deterministic, qd.disjoint} {
  qd.param @x slot 3 : !qd.ndarray<?xf32>
  qd.param @y slot 5 : !qd.ndarray<?xf32>

  // A CPU runs a light body in the first level of the tree. A GPU logs the terms first. The tree is the same.
  // CPU-LABEL: qd.kernel @sum
  // CPU:         qd.parallel (%{{.*}}, %{{.*}}) = (%c0_i32, %c0_i32) to (%c1_i32, %c32_i32)
  // CPU:           scf.for
  // CPU:             qd.load %x
  // CPU:         qd.task
  // CPU:           scf.for %{{.*}} = %c0_i32 to %c32_i32
  // CPU:           qd.store %{{.*}}, %y
  // GPU-LABEL: qd.kernel @sum
  // GPU:         qd.parallel (%{{[^,]*}}) =
  // GPU-NOT:       scf.for
  // GPU:           qd.load %x
  // GPU:           qd.store
  // GPU:         qd.parallel (%{{.*}}, %{{.*}}) = (%c0_i32, %c0_i32) to (%c1_i32, %c32_i32)
  // GPU:         qd.task
  // GPU:           scf.for %{{.*}} = %c0_i32 to %c32_i32
  // GPU:           qd.store %{{.*}}, %y
  qd.kernel @sum {
    qd.task {
      %zero = arith.constant 0 : i32
      %n = arith.constant 1000 : i32
      %x = qd.get @x : !qd.ndarray<?xf32>
      %y = qd.get @y : !qd.ndarray<?xf32>
      %sum = qd.parallel (%i: i32) = (%zero) to (%n) reduce [add] -> f32 {
        %value = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
        qd.yield %value : f32
      }
      %0 = qd.atomic add %sum, %y[%zero : i32] : !qd.ndarray<?xf32>
    }
  }

  // A CPU applies the updates on one thread. A GPU clears lists, fills them, and walks those of each bucket.
  // CPU-LABEL: qd.kernel @scatter
  // CPU:         qd.parallel
  // CPU-NOT:     qd.parallel
  // CPU:         qd.store %{{.*}}, %y
  // GPU-LABEL: qd.kernel @scatter
  // GPU-COUNT-4: qd.parallel
  // GPU:           scf.for
  // GPU:             scf.while
  // GPU:               qd.store %{{.*}}, %y
  qd.kernel @scatter {
    qd.task {
      %zero = arith.constant 0 : i32
      %n = arith.constant 1000 : i32
      %x = qd.get @x : !qd.ndarray<?xf32>
      %y = qd.get @y : !qd.ndarray<?xf32>
      qd.parallel (%i: i32) = (%zero) to (%n) {
        %value = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
        %cell = arith.fptosi %value : f32 to i32
        %0 = qd.atomic add %value, %y[%cell : i32] : !qd.ndarray<?xf32>
      }
    }
  }
}
