// Every op and type prints as it was written, also after a trip through the generic form or bytecode.
//
// RUN: qd-opt %s | qd-opt | FileCheck %s
// RUN: qd-opt %s --mlir-print-op-generic | qd-opt | FileCheck %s
// RUN: qd-opt %s --emit-bytecode | qd-opt | FileCheck %s

// CHECK: qd.param @dt slot 3 : f32
qd.param @dt slot 3 : f32
// CHECK: qd.param @grid slot 4 order [1, 0] strided wide : !qd.ndarray<?x?x3xf16>
qd.param @grid slot 4 order [1, 0] wide strided : !qd.ndarray<?x?x3xf16>
// CHECK: qd.field @mass origin [-4] : !qd.field<8x2xf64>
qd.field @mass origin [-4] : !qd.field<8x2xf64>
// CHECK-NEXT: qd.tree slot 10 bytes 128 {
// CHECK-NEXT:   qd.dense axes [0] sizes [8] offset 0 cell 16 {
// CHECK-NEXT:     qd.place @mass[1] offset 8
qd.tree slot 10 bytes 128 {
  qd.dense axes [0] sizes [8] offset 0 cell 16 {
    qd.place @mass[1] offset 8
  }
}

// CHECK-LABEL: @data
func.func @data() {
  // CHECK: %grid = qd.get @grid : !qd.ndarray<?x?x3xf16>
  %0 = qd.get @grid : !qd.ndarray<?x?x3xf16>
  // CHECK: qd.extent %grid[1] : !qd.ndarray<?x?x3xf16>
  %1 = qd.extent %0[1] : !qd.ndarray<?x?x3xf16>
  // CHECK: qd.local : !qd.local<i1>
  %2 = qd.local : !qd.local<i1>
  // CHECK: qd.scratch 16 : !qd.local<2x3xi8>
  %3 = qd.scratch 16 : !qd.local<2x3xi8>
  // CHECK: qd.slot 4 : !qd.buffer<?xf16>
  %4 = qd.slot 4 : !qd.buffer<?xf16>
  // CHECK: %speed = qd.local "speed" : !qd.local<f32>
  %5 = qd.local "speed" : !qd.local<f32>
  return
}

// CHECK-LABEL: @ranges
func.func @ranges(%arg0: !qd.ndarray<?x3xf32>, %arg1: i32, %arg2: i64) {
  // CHECK: qd.view %arg0 from %arg1 size %arg1 : !qd.ndarray<?x3xf32>
  %0 = qd.view %arg0 from %arg1 size %arg1 : !qd.ndarray<?x3xf32>
  // CHECK: qd.at_address %arg2 : !qd.buffer<?xi8>
  %1 = qd.at_address %arg2 : !qd.buffer<?xi8>
  // CHECK: qd.private_copy 1 : !qd.buffer<?xf32>
  %2 = qd.private_copy 1 : !qd.buffer<?xf32>
  return
}

// CHECK-LABEL: @derivatives
func.func @derivatives(%arg0: !qd.field<4xf32>, %arg1: f32) {
  // CHECK: qd.detach %arg1 : f32
  %0 = qd.detach %arg1 : f32
  // CHECK: qd.stop_grad %arg0 : !qd.field<4xf32>
  qd.stop_grad %arg0 : !qd.field<4xf32>
  return
}

// CHECK-LABEL: @threads
func.func @threads(%arg0: i1) {
  // CHECK-NEXT: %0 = qd.thread_index subgroup
  // CHECK-NEXT: qd.shared at 64 : !qd.local<8xf32>
  // CHECK-NEXT: qd.barrier block
  // CHECK-NEXT: qd.fence device
  // CHECK-NEXT: qd.shuffle %0 from %0
  // CHECK-NEXT: qd.ballot %arg0
  // CHECK-NEXT: qd.exit
  %0 = qd.thread_index subgroup
  %1 = qd.shared at 64 : !qd.local<8xf32>
  qd.barrier block
  qd.fence device
  %2 = qd.shuffle %0 from %0
  %3 = qd.ballot %arg0
  qd.exit
  return
}

// CHECK-LABEL: @accesses
func.func @accesses(%arg0: !qd.field<4x4xi32>, %arg1: i32, %arg2: i64, %arg3: !qd.local<f32>) {
  // CHECK: %0 = qd.load %arg3[] : !qd.local<f32>
  %0 = qd.load %arg3[] : !qd.local<f32>
  // CHECK: qd.volatile_load %arg0[%arg1, %arg2 : i32, i64] : !qd.field<4x4xi32>
  %1 = qd.volatile_load %arg0[%arg1, %arg2 : i32, i64] : !qd.field<4x4xi32>
  // CHECK: qd.store %0, %arg3[] : !qd.local<f32>
  qd.store %0, %arg3[] : !qd.local<f32>
  // CHECK: qd.atomic max %0, %arg3[] fast : !qd.local<f32>
  %2 = qd.atomic max %0, %arg3[] fast : !qd.local<f32>
  // CHECK: qd.compare_swap %1, %arg1, %arg0[%arg2, %arg2 : i64, i64] : !qd.field<4x4xi32>
  %3 = qd.compare_swap %1, %arg1, %arg0[%arg2, %arg2 : i64, i64] : !qd.field<4x4xi32>
  return
}

// CHECK-LABEL: @lanes
func.func @lanes(%arg0: !qd.buffer<?xf32>, %arg1: i32, %arg2: vector<4xi64>, %arg3: vector<4xi1>) {
  // CHECK: qd.masked_load %arg0[%arg1 : i32] stride -2 if %arg3 : !qd.buffer<?xf32>, vector<4xf32>
  %0 = qd.masked_load %arg0[%arg1 : i32] stride -2 if %arg3 : !qd.buffer<?xf32>, vector<4xf32>
  // CHECK: qd.masked_store %0, %arg0[%arg2 : vector<4xi64>] if %arg3 : !qd.buffer<?xf32>, vector<4xf32>
  qd.masked_store %0, %arg0[%arg2 : vector<4xi64>] if %arg3 : !qd.buffer<?xf32>, vector<4xf32>
  return
}

// CHECK-LABEL: @host
func.func @host(%arg0: i1) {
  // CHECK-NEXT: %0 = qd.random
  // CHECK-NEXT: qd.print "a \22word\22"{{$}}
  // CHECK-NEXT: qd.assert %arg0, "drew"(%0, %arg0 : i64, i1)
  // CHECK-NEXT: qd.poll{{$}}
  // CHECK-NEXT: qd.poll stack
  // CHECK-NEXT: %1 = qd.clock
  %0 = qd.random
  qd.print "a \"word\""
  qd.assert %arg0, "drew" (%0, %arg0 : i64, i1)
  qd.poll
  qd.poll stack
  %1 = qd.clock
  return
}

// CHECK-LABEL: @loops
func.func @loops(%arg0: i32, %arg1: i64, %arg2: i1, %arg3: f32) {
  // CHECK-NEXT: qd.while {
  // CHECK-NEXT:   qd.yield %arg2 : i1
  // CHECK-NEXT: } do {
  // CHECK-NEXT:   qd.for %{{.*}}: i64 = %arg1 to %arg1 {
  // CHECK-NEXT:     qd.break depth 2
  // CHECK-NEXT:   }
  // CHECK-NEXT:   qd.continue
  qd.while {
    qd.yield %arg2 : i1
  } do {
    qd.for %i: i64 = %arg1 to %arg1 {
      qd.break depth 2
    }
    qd.continue
  }
  // CHECK: qd.parallel (%{{.*}}: i32, %[[J:.*]]: i64) = (%arg0, %arg1) to (%arg0, %arg1)
  // CHECK-SAME: reduce [add, umax] -> (f32, i64) {
  // CHECK-NEXT: qd.yield %arg3, %[[J]] : f32, i64
  %0:2 = qd.parallel (%i: i32, %j: i64) = (%arg0, %arg1) to (%arg0, %arg1) reduce [add, umax] -> (f32, i64) {
    qd.yield %arg3, %j : f32, i64
  }
  return
}
