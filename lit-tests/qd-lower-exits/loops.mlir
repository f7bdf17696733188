// RUN: qd-opt %s --qd-lower-exits | FileCheck %s --implicit-check-not=qd.break --implicit-check-not=qd.continue

// CHECK-LABEL: @plain_loop_needs_no_flag
// CHECK-NOT: qd.local
// CHECK: scf.for %[[I:.*]] = %arg0 to %arg1
// CHECK-NEXT: qd.print "at"(%[[I]] : i64)
func.func @plain_loop_needs_no_flag(%a: i64, %b: i64) {
  qd.for %i: i64 = %a to %b {
    qd.print "at" (%i : i64)
  }
  return
}

// CHECK-LABEL: @continue_keeps_the_trip_count
// CHECK: scf.for
// CHECK-NEXT: %[[SKIP:.*]] = qd.local
// CHECK: scf.if %arg2
// CHECK: qd.store %true{{.*}}, %[[SKIP]][]
// CHECK: %[[SET:.*]] = qd.load %[[SKIP]][]
// CHECK: %[[UNSET:.*]] = arith.xori %[[SET]], %true
// CHECK-NEXT: scf.if %[[UNSET]]
// CHECK-NEXT: qd.print "rest"
func.func @continue_keeps_the_trip_count(%a: i32, %b: i32, %c: i1) {
  qd.for %i: i32 = %a to %b {
    scf.if %c {
      qd.continue
    }
    qd.print "rest"
  }
  return
}

// CHECK-LABEL: @condition_does_not_run_after_a_break
// CHECK: %[[STOP:.*]] = qd.local
// CHECK-NEXT: scf.while
// CHECK: qd.load %[[STOP]][]
// CHECK: scf.if
// CHECK-NEXT: qd.print "testing"
// CHECK: } do {
// CHECK: qd.store %{{.*}}, %[[STOP]][]
func.func @condition_does_not_run_after_a_break(%c: i1) {
  qd.while {
    qd.print "testing"
    qd.yield %c : i1
  } do {
    qd.break
  }
  return
}

// CHECK-LABEL: @break_leaves_only_its_depth
// CHECK: scf.for
// CHECK: scf.while
// CHECK: } do {
// CHECK-NEXT: ^bb0
// CHECK-NEXT: %[[SKIP:.*]] = qd.local
// CHECK: scf.while
// CHECK: qd.load %[[SKIP]][]
// CHECK: scf.if
// CHECK-NEXT: qd.print "skipped"
// CHECK: scf.yield
// CHECK-NEXT: }
// CHECK-NEXT: qd.print "reached"
func.func @break_leaves_only_its_depth(%a: i32, %b: i32) {
  qd.for %i: i32 = %a to %b {
    qd.for %j: i32 = %a to %b {
      qd.for %k: i32 = %a to %b {
        qd.break depth 2
      }
      qd.print "skipped"
    }
    qd.print "reached"
  }
  return
}
