// RUN: qd-opt %s --qd-insert-polls | FileCheck %s --implicit-check-not=qd.poll

// CHECK-LABEL: @unbounded
// CHECK: } do {
// CHECK-NEXT: qd.poll{{$}}
// CHECK: scf.for
// CHECK-NEXT: qd.poll{{$}}
func.func @unbounded(%c: i1, %n: i64) {
  scf.while : () -> () {
    scf.condition(%c)
  } do {
    scf.yield
  }
  scf.for %i = %n to %n step %n : i64 {
  }
  return
}

// A small innermost loop has no poll, so that LLVM can vectorise it.
// CHECK-LABEL: @nest
// CHECK-NEXT: scf.for
// CHECK-NEXT: qd.poll
// CHECK-NEXT: scf.for
func.func @nest(%n: i32, %x: !qd.buffer<?xi32>) {
  scf.for %i = %n to %n step %n : i32 {
    scf.for %j = %n to %n step %n : i32 {
      qd.store %i, %x[%j : i32] : !qd.buffer<?xi32>
    }
  }
  return
}

// CHECK-LABEL: @short
func.func @short() {
  %c1 = arith.constant 1 : i64
  %c9 = arith.constant 9 : i64
  scf.for %i = %c1 to %c9 step %c1 : i64 {
    qd.print "few"
  }
  return
}

// CHECK-LABEL: func.func @recursive
// CHECK-NEXT: qd.poll stack
// CHECK-NEXT: call @recursive
// CHECK-NEXT: qd.poll{{$}}
func.func @recursive() {
  func.call @recursive() : () -> ()
  return
}
