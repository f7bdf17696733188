// RUN: qd-opt %s --qd-map-to-grid --qd-outline-gpu-kernels | FileCheck %s
// RUN: qd-opt %s --qd-spread-loops --qd-outline-grids | FileCheck %s

// CHECK: gpu.module @tasks
qd.kernel @a.b scratch 16 {
  // CHECK:      gpu.func @a_b_0(%[[SCRATCH:.*]]: i64, %[[X:.*]]: i64) kernel {{.*}}known_block_size = array<i32: 1, 1, 1>
  // CHECK-NEXT:   %[[BITS:.*]] = arith.trunci %[[X]]
  // CHECK-NEXT:   arith.bitcast %[[BITS]] : i32 to f32
  // CHECK:        %[[AT:.*]] = arith.addi %[[SCRATCH]], %c8
  // CHECK-NEXT:   qd.at_address %[[AT]] : !qd.buffer<?xf32>
  // CHECK-NEXT:   qd.shared at 0 :
  // CHECK-NEXT:   qd.shared at 16 :
  qd.task {
    %x = qd.slot 40 : f32
    %place = qd.scratch 8 : !qd.buffer<1xf32>
    %odd = qd.shared : !qd.buffer<3xf32>
    %next = qd.shared : !qd.buffer<3xf32>
  }
  // One slot more than the 16 parameters that the default target has.
  // CHECK:          gpu.func @a_b_1(%{{[^,]*}}: i64) kernel
  // CHECK-COUNT-17:   qd.load
  qd.task {
    %3 = qd.slot 3 : i64
    %4 = qd.slot 4 : i64
    %5 = qd.slot 5 : i64
    %6 = qd.slot 6 : i64
    %7 = qd.slot 7 : i64
    %8 = qd.slot 8 : i64
    %9 = qd.slot 9 : i64
    %10 = qd.slot 10 : i64
    %11 = qd.slot 11 : i64
    %12 = qd.slot 12 : i64
    %13 = qd.slot 13 : i64
    %14 = qd.slot 14 : i64
    %15 = qd.slot 15 : i64
    %16 = qd.slot 16 : i64
    %17 = qd.slot 17 : i64
    %18 = qd.slot 18 : i64
    %19 = qd.slot 19 : i64
  }
}

// CHECK:      qd.kernel @a.b scratch 16
// CHECK-NEXT:   qd.launch "a_b_0" in @tasks grid <size = single> slots [{{[0-9]}}, 40] shared 32{{$}}
// CHECK-NEXT:   qd.launch "a_b_1" in @tasks grid <size = single> slots [3, 4, {{.*}}, 19] indirect{{$}}
