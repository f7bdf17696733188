// RUN: qd-opt %s --qd-collect-blocks --canonicalize --split-input-file | FileCheck %s

// The pointer's blocks come first, as emptying them retires those of the lists. Words 18 and 258 count the retired
// blocks of the two pools. The loops are inside the qd.repeat, so that each round can reuse the blocks of the last.
// CHECK-LABEL: qd.kernel @nested
// CHECK:         qd.repeat
// CHECK:           qd.deactivate
// CHECK:           qd.load %{{.*}}[%c18_i32 : i32]
// CHECK:           qd.parallel
// CHECK:             qd.atomic add %c1_i32, %{{.*}}[%c258_i32 : i32]
// CHECK:           qd.store %c0_i32, %{{.*}}[%c18_i32 : i32]
// CHECK:           qd.load %{{.*}}[%c258_i32 : i32]
// CHECK:           qd.store %c0_i32, %{{.*}}[%c258_i32 : i32]
// CHECK-NEXT:      qd.yield %{{.*}} : i1
qd.field @rows origin [0] : !qd.field<4xi8>
qd.tree slot 3 bytes 4096 {
  qd.pointer axes [0] sizes [4] offset 0 cell 24 pool [64, 8, 1] {
    qd.dynamic axes [1] sizes [32] offset 0 cell 4 chunk 8 pool [1024, 32, 2] {
    }
    qd.place @rows[0] offset 24
  }
}
qd.kernel @nested {
  %zero = arith.constant 0 : i32
  %n = arith.constant 4 : i32
  %again = qd.slot 4 : i1
  %rows = qd.get @rows : !qd.field<4xi8>
  qd.repeat {
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.deactivate %rows[%i : i32] : !qd.field<4xi8>
    }
    qd.yield %again : i1
  }
}

// -----

// A call may deactivate.
// CHECK-LABEL: qd.kernel @calls
// CHECK:         func.call @empty
// CHECK-COUNT-2: qd.parallel
// CHECK:         qd.print "after"
// CHECK-NOT:     qd.parallel
qd.field @x origin [0] : !qd.field<32xi32>
qd.tree slot 3 bytes 544 {
  qd.dynamic axes [0] sizes [32] offset 0 cell 4 chunk 8 pool [64, 8, 1] {
    qd.place @x[0] offset 0
  }
}
func.func private @empty(%i: i32) {
  %x = qd.get @x : !qd.field<32xi32>
  qd.deactivate %x[%i : i32] : !qd.field<32xi32>
  return
}
qd.kernel @calls {
  %i = qd.slot 4 : i32
  func.call @empty(%i) : (i32) -> ()
  qd.print "after"
}

// -----

// A node with no pool has nothing to collect.
// CHECK-LABEL: qd.kernel @no_pool
// CHECK:         qd.deactivate
// CHECK-NEXT:  }
qd.field @x origin [0] : !qd.field<64xi32>
qd.tree slot 3 bytes 272 {
  qd.bitmasked axes [0] sizes [64] offset 0 cell 4 {
    qd.place @x[0] offset 0
  }
}
qd.kernel @no_pool {
  %i = qd.slot 4 : i32
  %x = qd.get @x : !qd.field<64xi32>
  qd.deactivate %x[%i : i32] : !qd.field<64xi32>
}
