// RUN: qd-opt %s --qd-lower-exits | FileCheck %s --strict-whitespace

// The guards of the first eight exits form one nest, and the ninth starts another beside it. A value of the first nest
// reaches the second through a variable.
// CHECK-LABEL: @nine_exits
// CHECK:       %[[VARIABLE:.*]] = qd.local : !qd.local<i32>
// CHECK:       %[[EARLY:.*]] = arith.muli
// CHECK-NEXT:  qd.store %[[EARLY]], %[[VARIABLE]][]
// CHECK:       {{^      }}%[[LATE:.*]] = qd.load %[[VARIABLE]][]
// CHECK:       {{^        }}qd.print "rest"(%[[LATE]]
func.func @nine_exits(%a: i32, %b: i32, %c: i1) {
  qd.for %i: i32 = %a to %b {
    scf.if %c {
      qd.continue
    }
    %early = arith.muli %i, %i : i32
    scf.if %c {
      qd.continue
    }
    scf.if %c {
      qd.continue
    }
    scf.if %c {
      qd.continue
    }
    scf.if %c {
      qd.continue
    }
    scf.if %c {
      qd.continue
    }
    scf.if %c {
      qd.continue
    }
    scf.if %c {
      qd.continue
    }
    scf.if %c {
      qd.continue
    }
    qd.print "rest" (%early : i32)
  }
  return
}
