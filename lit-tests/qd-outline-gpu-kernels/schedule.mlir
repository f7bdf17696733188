// Each launch takes the place of its task in the schedule. The container avoids the name of the kernel.
//
// RUN: qd-opt %s --qd-outline-gpu-kernels | FileCheck %s

// CHECK:      gpu.module @tasks_ {
// CHECK-NEXT:   gpu.func @tasks_0() kernel attributes {known_block_size = array<i32: 64, 1, 1>}
// CHECK-NEXT:     qd.fence subgroup
// CHECK:        gpu.func @tasks_1()
// CHECK-NEXT:     qd.fence block
// CHECK:        gpu.func @tasks_2()
// CHECK-NEXT:     qd.fence device
// CHECK:      qd.kernel @tasks scratch 8 {
// CHECK-NEXT:   qd.repeat while scratch 0 {
// CHECK-NEXT:     qd.concurrent {
// CHECK-NEXT:       qd.launch "tasks_0" in @tasks_ grid <size = resident, block_dim = 64> slots []
// CHECK-NEXT:     }, {
// CHECK-NEXT:       qd.launch "tasks_1" in @tasks_
// CHECK-NEXT:     }
// CHECK-NEXT:     qd.launch "tasks_2" in @tasks_
// CHECK-NEXT:   }
qd.kernel @tasks scratch 8 {
  qd.repeat while scratch 0 {
    qd.concurrent {
      qd.task grid <size = resident, block_dim = 64> {
        qd.fence subgroup
      }
    }, {
      qd.task grid <size = single> {
        qd.fence block
      }
    }
    qd.task grid <size = single> {
      qd.fence device
    }
  }
}
