// RUN: qd-opt %s --qd-to-llvm --split-input-file --verify-diagnostics | FileCheck %s

// A failed check reports its chain of calls, and leaves the function.
// CHECK-LABEL: @check
// CHECK: cf.cond_br %{{.*}} weights([1, 100000]), ^[[FAILED:.*]], ^[[REST:.*]]
// CHECK: ^[[REST]]:
// CHECK-NEXT: return %arg2
// CHECK: ^[[FAILED]]:
// CHECK: arith.bitcast %arg2 : f32 to i32
// CHECK: call @qd_fail
// CHECK-NEXT: cf.br ^[[EXIT:.*]]
// CHECK: ^[[EXIT]]:
// CHECK: return
// CHECK: llvm.mlir.global private constant {{.*}}"2\00outer\00a.py\009\00inner\00a.py\002\00bad"
func.func @check(%c: i1, %v: f32) -> f32 {
  qd.assert %c, "bad" (%v : f32) loc(callsite("inner"("a.py":2:0) at "outer"("a.py":9:0)))
  return %v : f32
}

// -----

// A poll calls the runtime only when that has asked for attention.
// CHECK-LABEL: @poll
// CHECK: %[[WORD:.*]] = llvm.load volatile
// CHECK: %[[WANTED:.*]] = arith.cmpi ne, %[[WORD]]
// CHECK: cf.cond_br %[[WANTED]]
// CHECK: call @qd_poll(
func.func @poll() {
  qd.poll
  return
}

// -----

func.func @too_early() {
  // expected-error @below {{qd.random must be lowered earlier}}
  %0 = qd.random
  return
}
