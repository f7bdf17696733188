// RUN: qd-opt %s --qd-mark-independent --split-input-file --verify-diagnostics | FileCheck %s

module attributes {qd.target = #qd.cpu<vector_bits = 256>} {
  qd.param @n slot 3 : i32
  qd.param @a slot 4 : !qd.ndarray<?x?xf32>
  qd.param @b slot 7 : !qd.ndarray<?x?xf32>
  qd.param @strided slot 10 strided : !qd.ndarray<?x?xf32>
  qd.param @thin slot 15 thin : !qd.ndarray<?x?xf32>

  // CHECK-LABEL: qd.kernel @batch
  // CHECK:         } {qd.independent}
  qd.kernel @batch {
    %n = qd.get @n : i32
    %one = arith.constant 1 : i32
    %a = qd.get @a : !qd.ndarray<?x?xf32>
    scf.for %i = %n to %n step %one : i32 {
      %x = qd.load %a[%one, %i : i32, i32] : !qd.ndarray<?x?xf32>
      qd.store %x, %a[%n, %i : i32, i32] : !qd.ndarray<?x?xf32>
    }
  }

  // CHECK-LABEL: qd.kernel @shifted_alike
  // CHECK:         } {qd.independent}
  qd.kernel @shifted_alike {
    %n = qd.get @n : i32
    %one = arith.constant 1 : i32
    %a = qd.get @a : !qd.ndarray<?x?xf32>
    scf.for %i = %n to %n step %one : i32 {
      %j = arith.addi %i, %one : i32
      %k = arith.addi %one, %i : i32
      %x = qd.load %a[%one, %j : i32, i32] : !qd.ndarray<?x?xf32>
      qd.store %x, %a[%n, %k : i32, i32] : !qd.ndarray<?x?xf32>
    }
  }

  // CHECK-LABEL: qd.kernel @neighbour
  // CHECK-NOT:     qd.independent
  qd.kernel @neighbour {
    %n = qd.get @n : i32
    %one = arith.constant 1 : i32
    %a = qd.get @a : !qd.ndarray<?x?xf32>
    // expected-remark @below {{its iterations may depend on each other through a}}
    scf.for %i = %n to %n step %one : i32 {
      %j = arith.subi %i, %one : i32
      %x = qd.load %a[%n, %j : i32, i32] : !qd.ndarray<?x?xf32>
      qd.store %x, %a[%n, %i : i32, i32] : !qd.ndarray<?x?xf32>
    }
  }

  // CHECK-LABEL: qd.kernel @other_axis
  // CHECK-NOT:     qd.independent
  qd.kernel @other_axis {
    %n = qd.get @n : i32
    %one = arith.constant 1 : i32
    %a = qd.get @a : !qd.ndarray<?x?xf32>
    // expected-remark @below {{through a}}
    scf.for %i = %n to %n step %one : i32 {
      %x = qd.load %a[%i, %n : i32, i32] : !qd.ndarray<?x?xf32>
      qd.store %x, %a[%n, %i : i32, i32] : !qd.ndarray<?x?xf32>
    }
  }

  // CHECK-LABEL: qd.kernel @halved
  // CHECK-NOT:     qd.independent
  qd.kernel @halved {
    %n = qd.get @n : i32
    %one = arith.constant 1 : i32
    %a = qd.get @a : !qd.ndarray<?x?xf32>
    // expected-remark @below {{through a}}
    scf.for %i = %n to %n step %one : i32 {
      %j = arith.shrsi %i, %one : i32
      %x = qd.load %a[%n, %j : i32, i32] : !qd.ndarray<?x?xf32>
      qd.store %x, %a[%n, %j : i32, i32] : !qd.ndarray<?x?xf32>
    }
  }

  // CHECK-LABEL: qd.kernel @cancelled
  // CHECK-NOT:     qd.independent
  qd.kernel @cancelled {
    %n = qd.get @n : i32
    %one = arith.constant 1 : i32
    %a = qd.get @a : !qd.ndarray<?x?xf32>
    // expected-remark @below {{through a}}
    scf.for %i = %n to %n step %one : i32 {
      %j = arith.subi %i, %i : i32
      %x = qd.load %a[%n, %j : i32, i32] : !qd.ndarray<?x?xf32>
      qd.store %x, %a[%n, %j : i32, i32] : !qd.ndarray<?x?xf32>
    }
  }

  // A stride may be zero.
  // CHECK-LABEL: qd.kernel @strided_array
  // CHECK-NOT:     qd.independent
  qd.kernel @strided_array {
    %n = qd.get @n : i32
    %one = arith.constant 1 : i32
    %a = qd.get @a : !qd.ndarray<?x?xf32>
    // expected-remark @below {{through strided}}
    scf.for %i = %n to %n step %one : i32 {
      %strided = qd.get @strided : !qd.ndarray<?x?xf32>
      %x = qd.load %strided[%n, %i : i32, i32] : !qd.ndarray<?x?xf32>
      qd.store %x, %strided[%n, %i : i32, i32] : !qd.ndarray<?x?xf32>
    }
  }

  // A variable of the iteration is its own, and one from outside the loop is not.
  // CHECK-LABEL: qd.kernel @variables
  // CHECK:         } {qd.independent}
  // CHECK-NOT:     qd.independent
  qd.kernel @variables {
    %n = qd.get @n : i32
    %one = arith.constant 1 : i32
    scf.for %i = %n to %n step %one : i32 {
      %own = qd.local : !qd.local<4xi32>
      qd.store %i, %own[%n : i32] : !qd.local<4xi32>
    }
    %table = qd.local "table" : !qd.local<4xi32>
    // expected-remark @below {{through table}}
    scf.for %i = %n to %n step %one : i32 {
      qd.store %i, %table[%n : i32] : !qd.local<4xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @prints
  // CHECK-NOT:     qd.independent
  qd.kernel @prints {
    %n = qd.get @n : i32
    %one = arith.constant 1 : i32
    %a = qd.get @a : !qd.ndarray<?x?xf32>
    // expected-remark @below {{it holds a qd.print, which must stay in order}}
    scf.for %i = %n to %n step %one : i32 {
      qd.print "at" (%i : i32)
    }
  }

  // CHECK-LABEL: qd.kernel @batch_of_one
  // CHECK-NOT:     qd.independent
  qd.kernel @batch_of_one {
    %n = qd.get @n : i32
    %one = arith.constant 1 : i32
    %a = qd.get @a : !qd.ndarray<?x?xf32>
    scf.for %i = %n to %n step %one : i32 {
      %thin = qd.get @thin : !qd.ndarray<?x?xf32>
      %x = qd.load %thin[%one, %i : i32, i32] : !qd.ndarray<?x?xf32>
      qd.store %x, %thin[%n, %i : i32, i32] : !qd.ndarray<?x?xf32>
    }
  }

  // CHECK-LABEL: qd.kernel @may_overlap attributes {depends_on_overlap}
  // CHECK-NOT:     qd.independent
  qd.kernel @may_overlap {
    %n = qd.get @n : i32
    %one = arith.constant 1 : i32
    %a = qd.get @a : !qd.ndarray<?x?xf32>
    // expected-remark @below {{its arguments may overlap}}
    scf.for %i = %n to %n step %one : i32 {
      %b = qd.get @b : !qd.ndarray<?x?xf32>
      %x = qd.load %b[%i, %n : i32, i32] : !qd.ndarray<?x?xf32>
      qd.store %x, %a[%n, %i : i32, i32] : !qd.ndarray<?x?xf32>
    }
  }
}

// -----

module attributes {qd.disjoint, qd.target = #qd.cpu<vector_bits = 256>} {
  qd.param @n slot 3 : i32
  qd.param @a slot 4 : !qd.ndarray<?x?xf32>
  qd.param @b slot 7 : !qd.ndarray<?x?xf32>

  // CHECK-LABEL: qd.kernel @disjoint attributes {depends_on_overlap}
  // CHECK:         } {qd.independent}
  qd.kernel @disjoint {
    %n = qd.get @n : i32
    %one = arith.constant 1 : i32
    %a = qd.get @a : !qd.ndarray<?x?xf32>
    scf.for %i = %n to %n step %one : i32 {
      %b = qd.get @b : !qd.ndarray<?x?xf32>
      %x = qd.load %b[%i, %n : i32, i32] : !qd.ndarray<?x?xf32>
      qd.store %x, %a[%n, %i : i32, i32] : !qd.ndarray<?x?xf32>
    }
  }
}

// -----

module attributes {qd.disjoint, qd.teams, qd.gpu = "sm_90"} {
  qd.param @n slot 3 : i32
  qd.param @a slot 4 : !qd.ndarray<?x?xf32>
  qd.param @b slot 7 : !qd.ndarray<?x?xf32>

  // For teams, the loops right inside a parallel one are marked.
  // CHECK-LABEL: qd.kernel @inside_a_parallel_loop
  // CHECK-SAME:    depends_on_overlap
  // CHECK:         qd.store
  // CHECK-NEXT:    } {qd.independent}
  // CHECK-NOT:     qd.independent
  qd.kernel @inside_a_parallel_loop {
    %n = qd.get @n : i32
    %one = arith.constant 1 : i32
    %a = qd.get @a : !qd.ndarray<?x?xf32>
    %b = qd.get @b : !qd.ndarray<?x?xf32>
    qd.parallel (%i: i32) = (%one) to (%n) {
      scf.for %j = %one to %n step %one : i32 {
        %x = qd.load %a[%i, %j : i32, i32] : !qd.ndarray<?x?xf32>
        qd.store %x, %b[%i, %j : i32, i32] : !qd.ndarray<?x?xf32>
      }
      scf.for %j = %one to %n step %one : i32 {
        %x = qd.load %a[%i, %j : i32, i32] : !qd.ndarray<?x?xf32>
        qd.store %x, %a[%i, %one : i32, i32] : !qd.ndarray<?x?xf32>
      }
    }
  }
}
