// Upstream's passes see what each op reads and writes.
//
// RUN: qd-opt %s --cse | FileCheck %s --check-prefix=CSE
// RUN: qd-opt %s --canonicalize | FileCheck %s --check-prefix=DEAD
// RUN: qd-opt %s --loop-invariant-code-motion | FileCheck %s --check-prefix=LICM

qd.param @x slot 3 : !qd.ndarray<?xi32>

// CSE-LABEL: @loads_merge_until_a_write
// CSE: %[[A:.*]] = qd.load
// CSE-NEXT: qd.store
// CSE-NEXT: %[[B:.*]] = qd.load
// CSE-NEXT: return %[[A]], %[[A]], %[[B]]
func.func @loads_merge_until_a_write(%x: !qd.local<i32>, %y: !qd.local<i32>, %v: i32) -> (i32, i32, i32) {
  %a = qd.load %x[] : !qd.local<i32>
  %b = qd.load %x[] : !qd.local<i32>
  qd.store %v, %y[] : !qd.local<i32>
  %c = qd.load %x[] : !qd.local<i32>
  return %a, %b, %c : i32, i32, i32
}

// CSE-LABEL: @never_merged
// CSE-COUNT-2: qd.local :
// CSE-COUNT-2: qd.volatile_load
// CSE-COUNT-2: qd.random
func.func @never_merged() -> (i64, i64, i64, i64, !qd.local<i64>) {
  %x = qd.local : !qd.local<i64>
  %y = qd.local : !qd.local<i64>
  %a = qd.volatile_load %x[] : !qd.local<i64>
  %b = qd.volatile_load %x[] : !qd.local<i64>
  %c = qd.random
  %d = qd.random
  return %a, %b, %c, %d, %y : i64, i64, i64, i64, !qd.local<i64>
}

// DEAD-LABEL: @unused_results
// DEAD-NEXT: qd.volatile_load
// DEAD-NEXT: qd.atomic
// DEAD-NEXT: qd.compare_swap
// DEAD-NEXT: qd.parallel
// DEAD-NEXT: qd.store
// DEAD-NEXT: }
// DEAD-NEXT: return
func.func @unused_results(%x: !qd.local<i32>, %v: i32) {
  %0 = qd.local : !qd.local<i32>
  %1 = qd.load %x[] : !qd.local<i32>
  %2 = qd.volatile_load %x[] : !qd.local<i32>
  %3 = qd.atomic add %v, %x[] : !qd.local<i32>
  %4 = qd.compare_swap %v, %v, %x[] : !qd.local<i32>
  qd.parallel (%i: i32) = (%v) to (%v) {
    qd.store %i, %x[] : !qd.local<i32>
  }
  qd.parallel (%i: i32) = (%v) to (%v) {
    %5 = qd.load %x[] : !qd.local<i32>
  }
  return
}

// LICM-LABEL: @only_parameters_move
// LICM-NEXT: qd.get
// LICM-NEXT: qd.extent
// LICM-NEXT: scf.for
// LICM-NEXT: qd.local
// LICM-NEXT: qd.load
func.func @only_parameters_move(%n: i32) {
  scf.for %i = %n to %n step %n : i32 {
    %x = qd.get @x : !qd.ndarray<?xi32>
    %last = qd.extent %x[0] : !qd.ndarray<?xi32>
    %fresh = qd.local : !qd.local<i32>
    %v = qd.load %x[%last : i32] : !qd.ndarray<?xi32>
    qd.store %v, %fresh[] : !qd.local<i32>
  }
  return
}
