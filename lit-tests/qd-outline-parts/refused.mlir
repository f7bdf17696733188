// RUN: qd-opt %s --qd-outline-parts=limit=2 --verify-diagnostics

func.func private @find() -> !qd.buffer<?xi32>

func.func @found.0(%begin: i64, %end: i64) {
  %n = qd.slot 3 : i32
  %x = func.call @find() : () -> !qd.buffer<?xi32>
  // expected-error@+1 {{this memory cannot be passed to a part}}
  qd.store %n, %x[%n : i32] : !qd.buffer<?xi32>
  return
}
qd.kernel @found {
  qd.dispatch @found.0
}
