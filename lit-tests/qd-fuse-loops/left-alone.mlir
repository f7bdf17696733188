// RUN: qd-opt %s --qd-fuse-loops --split-input-file --verify-diagnostics | FileCheck %s

module attributes {qd.disjoint, qd.target = #qd.cpu<vector_bits = 256>} {
  qd.param @count slot 3 : i32
  qd.param @x slot 4 : !qd.ndarray<?xi32>
  qd.param @y slot 6 : !qd.ndarray<?xi32>
  qd.param @strided slot 12 strided : !qd.ndarray<?xi32>
  qd.field @a origin [0] : !qd.field<64xi32>
  qd.field @b origin [0] : !qd.field<64xi32>
  qd.field @total origin [] : !qd.field<i32>
  qd.field @grid origin [0, 0] : !qd.field<64x64xi32>
  qd.field @packed origin [0] : !qd.field<64xi32>
  qd.field @sparse origin [0] : !qd.field<64xi32>
  qd.tree slot 10 bytes 4096 {
    qd.dense axes [0] sizes [2] offset 0 cell 4 {
      qd.packed axes [0] sizes [32] offset 0 cell 1 word 32 {
        qd.place @packed[0] offset 0 digits <count = 1>
      }
    }
    qd.bitmasked axes [0] sizes [64] offset 8 cell 4 {
      qd.place @sparse[0] offset 0
    }
  }

  // CHECK-LABEL: qd.kernel @reads_a_neighbour
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @reads_a_neighbour {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %n = arith.constant 64 : i32
    %a = qd.get @a : !qd.field<64xi32>
    %b = qd.get @b : !qd.field<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %a[%i : i32] : !qd.field<64xi32>
    }
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %next = arith.addi %i, %one : i32
      %v = qd.load %a[%next : i32] : !qd.field<64xi32>
      qd.store %v, %b[%i : i32] : !qd.field<64xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @overwrites_a_neighbour
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @overwrites_a_neighbour {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %n = arith.constant 64 : i32
    %a = qd.get @a : !qd.field<64xi32>
    %b = qd.get @b : !qd.field<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %next = arith.addi %i, %one : i32
      %v = qd.load %a[%next : i32] : !qd.field<64xi32>
      qd.store %v, %b[%i : i32] : !qd.field<64xi32>
    }
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %a[%i : i32] : !qd.field<64xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @reads_one_element
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @reads_one_element {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %n = arith.constant 64 : i32
    %a = qd.get @a : !qd.field<64xi32>
    %b = qd.get @b : !qd.field<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %a[%i : i32] : !qd.field<64xi32>
    }
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %own = qd.load %a[%i : i32] : !qd.field<64xi32>
      %v = qd.load %a[%one : i32] : !qd.field<64xi32>
      qd.store %v, %b[%i : i32] : !qd.field<64xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @reads_what_is_summed
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @reads_what_is_summed {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %a = qd.get @a : !qd.field<64xi32>
    %total = qd.get @total : !qd.field<i32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %v = qd.load %total[] : !qd.field<i32>
      qd.store %v, %a[%i : i32] : !qd.field<64xi32>
    }
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %v = qd.load %a[%i : i32] : !qd.field<64xi32>
      %old = qd.atomic add %v, %total[] : !qd.field<i32>
    }
  }

  // CHECK-LABEL: qd.kernel @after_a_sum
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @after_a_sum {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %a = qd.get @a : !qd.field<64xi32>
    %b = qd.get @b : !qd.field<64xi32>
    %total = qd.get @total : !qd.field<i32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %v = qd.load %a[%i : i32] : !qd.field<64xi32>
      %old = qd.atomic add %v, %total[] : !qd.field<i32>
    }
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %v = qd.load %a[%i : i32] : !qd.field<64xi32>
      qd.store %v, %b[%i : i32] : !qd.field<64xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @transposed
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @transposed {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %grid = qd.get @grid : !qd.field<64x64xi32>
    qd.parallel (%i: i32, %j: i32) = (%zero, %zero) to (%n, %n) {
      qd.store %i, %grid[%i, %j : i32, i32] : !qd.field<64x64xi32>
    }
    qd.parallel (%i: i32, %j: i32) = (%zero, %zero) to (%n, %n) {
      qd.store %i, %grid[%j, %i : i32, i32] : !qd.field<64x64xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @gathers
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @gathers {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %a = qd.get @a : !qd.field<64xi32>
    %b = qd.get @b : !qd.field<64xi32>
    %x = qd.get @x : !qd.ndarray<?xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %a[%i : i32] : !qd.field<64xi32>
    }
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %place = qd.load %a[%i : i32] : !qd.field<64xi32>
      %v = qd.load %x[%place : i32] : !qd.ndarray<?xi32>
      qd.store %v, %b[%i : i32] : !qd.field<64xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @nothing_shared
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @nothing_shared {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %a = qd.get @a : !qd.field<64xi32>
    %b = qd.get @b : !qd.field<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %a[%i : i32] : !qd.field<64xi32>
    }
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %b[%i : i32] : !qd.field<64xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @far_bounds
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @far_bounds {
    %zero = arith.constant 0 : i32
    %few = arith.constant 8 : i32
    %n = arith.constant 64 : i32
    %a = qd.get @a : !qd.field<64xi32>
    %b = qd.get @b : !qd.field<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %a[%i : i32] : !qd.field<64xi32>
    }
    qd.parallel (%i: i32) = (%zero) to (%few) {
      %v = qd.load %a[%i : i32] : !qd.field<64xi32>
      qd.store %v, %b[%i : i32] : !qd.field<64xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @unknown_bound
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @unknown_bound {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %count = qd.get @count : i32
    %a = qd.get @a : !qd.field<64xi32>
    %b = qd.get @b : !qd.field<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %a[%i : i32] : !qd.field<64xi32>
    }
    qd.parallel (%i: i32) = (%zero) to (%count) {
      %v = qd.load %a[%i : i32] : !qd.field<64xi32>
      qd.store %v, %b[%i : i32] : !qd.field<64xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @store_between
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @store_between {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %a = qd.get @a : !qd.field<64xi32>
    %b = qd.get @b : !qd.field<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %a[%i : i32] : !qd.field<64xi32>
    }
    qd.store %zero, %a[%zero : i32] : !qd.field<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %v = qd.load %a[%i : i32] : !qd.field<64xi32>
      qd.store %v, %b[%i : i32] : !qd.field<64xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @strided_array
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @strided_array {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %b = qd.get @b : !qd.field<64xi32>
    %strided = qd.get @strided : !qd.ndarray<?xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %strided[%i : i32] : !qd.ndarray<?xi32>
    }
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %v = qd.load %strided[%i : i32] : !qd.ndarray<?xi32>
      qd.store %v, %b[%i : i32] : !qd.field<64xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @quantised_field
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @quantised_field {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %b = qd.get @b : !qd.field<64xi32>
    %packed = qd.get @packed : !qd.field<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %packed[%i : i32] : !qd.field<64xi32>
    }
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %v = qd.load %packed[%i : i32] : !qd.field<64xi32>
      qd.store %v, %b[%i : i32] : !qd.field<64xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @sparse_field
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @sparse_field {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %b = qd.get @b : !qd.field<64xi32>
    %sparse = qd.get @sparse : !qd.field<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %sparse[%i : i32] : !qd.field<64xi32>
    }
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %v = qd.load %sparse[%i : i32] : !qd.field<64xi32>
      qd.store %v, %b[%i : i32] : !qd.field<64xi32>
    }
  }
}

// -----

module attributes {qd.target = #qd.cpu<vector_bits = 256>} {
  qd.param @count slot 3 : i32
  qd.param @x slot 4 : !qd.ndarray<?xi32>
  qd.param @y slot 6 : !qd.ndarray<?xi32>

  // CHECK-LABEL: qd.kernel @arguments_may_overlap
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @arguments_may_overlap {
    %zero = arith.constant 0 : i32
    %count = qd.get @count : i32
    %x = qd.get @x : !qd.ndarray<?xi32>
    %y = qd.get @y : !qd.ndarray<?xi32>
    qd.parallel (%i: i32) = (%zero) to (%count) {
      qd.store %i, %x[%i : i32] : !qd.ndarray<?xi32>
    }
    qd.parallel (%i: i32) = (%zero) to (%count) {
      %v = qd.load %x[%i : i32] : !qd.ndarray<?xi32>
      qd.store %v, %y[%i : i32] : !qd.ndarray<?xi32>
    }
  }
}

// -----

module attributes {qd.deterministic, qd.target = #qd.cpu<vector_bits = 256>} {
  qd.field @a origin [0] : !qd.field<64xi32>
  qd.field @b origin [0] : !qd.field<64xi32>

  // CHECK-LABEL: qd.kernel @deterministic
  // CHECK-COUNT-2: qd.parallel
  qd.kernel @deterministic {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %a = qd.get @a : !qd.field<64xi32>
    %b = qd.get @b : !qd.field<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %a[%i : i32] : !qd.field<64xi32>
    }
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %v = qd.load %a[%i : i32] : !qd.field<64xi32>
      qd.store %v, %b[%i : i32] : !qd.field<64xi32>
    }
  }
}
