// RUN: qd-opt %s --qd-privatise-scatters --verify-diagnostics | FileCheck %s
// RUN: qd-opt %s --qd-privatise-scatters --qd-lower-layouts --qd-outline-tasks | FileCheck %s --check-prefix=OUTLINED

// OUTLINED: qd.private_copy 0 : !qd.buffer<?xf32>
// OUTLINED: qd.dispatch @sums.0 {{.*}} exclusive {copies =
module attributes {qd.target = #qd.cpu<workers = 64>} {
  qd.field @cells origin [0] : !qd.field<64xi32>
  qd.field @grid origin [0] : !qd.field<64xf32>
  qd.tree slot 3 bytes 512 {
    qd.dense axes [0] sizes [64] offset 0 cell 4 {
      qd.place @cells[0] offset 0
    }
    qd.dense axes [0] sizes [64] offset 256 cell 4 {
      qd.place @grid[0] offset 0
    }
  }

  // CHECK-LABEL: qd.kernel @sums
  // CHECK:         qd.task attributes {copies = [#qd.copy<slot = 3, offset = 256, bytes = 256, is_float = true>]}
  // CHECK:           qd.get @grid copy 0
  qd.kernel @sums {
    qd.task {
      %zero = arith.constant 0 : i32
      %n = arith.constant 64 : i32
      %mass = arith.constant 1.0 : f32
      %cells = qd.get @cells : !qd.field<64xi32>
      %grid = qd.get @grid : !qd.field<64xf32>
      // expected-remark @below {{each thread adds to a copy of its own}}
      qd.parallel (%p: i32) = (%zero) to (%n) {
        %cell = qd.load %cells[%p : i32] : !qd.field<64xi32>
        %old = qd.atomic add %mass, %grid[%cell : i32] : !qd.field<64xf32>
      }
    }
  }

  // CHECK-LABEL: qd.kernel @also_read
  // CHECK-NOT:     cop{{y|ies}}
  qd.kernel @also_read {
    qd.task {
      %zero = arith.constant 0 : i32
      %n = arith.constant 64 : i32
      %mass = arith.constant 1.0 : f32
      %cells = qd.get @cells : !qd.field<64xi32>
      %grid = qd.get @grid : !qd.field<64xf32>
      qd.parallel (%p: i32) = (%zero) to (%n) {
        %cell = qd.load %cells[%p : i32] : !qd.field<64xi32>
        %old = qd.atomic add %mass, %grid[%cell : i32] : !qd.field<64xf32>
        %seen = qd.load %grid[%p : i32] : !qd.field<64xf32>
      }
    }
  }

  // CHECK-LABEL: qd.kernel @old_value_is_used
  // CHECK-NOT:     cop{{y|ies}}
  qd.kernel @old_value_is_used {
    qd.task {
      %zero = arith.constant 0 : i32
      %n = arith.constant 64 : i32
      %mass = arith.constant 1.0 : f32
      %cells = qd.get @cells : !qd.field<64xi32>
      %grid = qd.get @grid : !qd.field<64xf32>
      qd.parallel (%p: i32) = (%zero) to (%n) {
        %cell = qd.load %cells[%p : i32] : !qd.field<64xi32>
        %old = qd.atomic add %mass, %grid[%cell : i32] : !qd.field<64xf32>
        qd.print "was" (%old : f32)
      }
    }
  }

  // CHECK-LABEL: qd.kernel @maxima
  // CHECK-NOT:     cop{{y|ies}}
  qd.kernel @maxima {
    qd.task {
      %zero = arith.constant 0 : i32
      %n = arith.constant 64 : i32
      %mass = arith.constant 1.0 : f32
      %cells = qd.get @cells : !qd.field<64xi32>
      %grid = qd.get @grid : !qd.field<64xf32>
      qd.parallel (%p: i32) = (%zero) to (%n) {
        %cell = qd.load %cells[%p : i32] : !qd.field<64xi32>
        %old = qd.atomic max %mass, %grid[%cell : i32] : !qd.field<64xf32>
      }
    }
  }

  // CHECK-LABEL: qd.kernel @another_atomic
  // CHECK-NOT:     cop{{y|ies}}
  qd.kernel @another_atomic {
    qd.task {
      %zero = arith.constant 0 : i32
      %n = arith.constant 64 : i32
      %mass = arith.constant 1.0 : f32
      %cells = qd.get @cells : !qd.field<64xi32>
      %grid = qd.get @grid : !qd.field<64xf32>
      qd.parallel (%p: i32) = (%zero) to (%n) {
        %cell = qd.load %cells[%p : i32] : !qd.field<64xi32>
        %old = qd.atomic add %mass, %grid[%cell : i32] : !qd.field<64xf32>
        %most = qd.atomic max %cell, %cells[%cell : i32] : !qd.field<64xi32>
      }
    }
  }
}
