// RUN: not qd-opt %s 2>&1 | FileCheck %s

qd.kernel @k {
  %zero = arith.constant 0 : i32
  // CHECK: malformed.mlir:[[@LINE+1]]:26: error: custom op 'qd.for' expected 'to'
  qd.for %i: i32 = %zero until %zero {
  }
}
