// Accesses go to the word that holds a scalar. A write swaps it in a loop only if another iteration may write it too.
//
// RUN: qd-opt %s --qd-lower-quantised --cse | FileCheck %s

// CHECK: qd.field @flag.words0 origin [0] : !qd.field<2xi32>
// CHECK: qd.field @low.words0 origin [-4] : !qd.field<8xi16>
// CHECK-NOT: qd.field @high.words
// CHECK: qd.packed axes [0] sizes [32] offset 0 cell 1 word 32 as @flag.words0
// CHECK: qd.packed axes [] sizes [] offset 0 cell 12 word 16 as @low.words0
qd.field @flag origin [0] : !qd.field<64xi32>
qd.field @low origin [-4] : !qd.field<8xi32>
qd.field @high origin [-4] : !qd.field<8xi32>
qd.field @plain origin [0] : !qd.field<8xi32>
qd.tree slot 3 bytes 56 {
  qd.dense axes [0] sizes [2] offset 0 cell 4 {
    qd.packed axes [0] sizes [32] offset 0 cell 1 word 32 {
      qd.place @flag[0] offset 0 digits <count = 1>
    }
  }
  qd.dense axes [0] sizes [8] offset 8 cell 2 {
    qd.packed axes [] sizes [] offset 0 cell 12 word 16 {
      qd.place @low[0] offset 0 digits <count = 5>
      qd.place @high[0] offset 0 digits <first = 5, count = 7, is_signed = true>
    }
  }
  qd.dense axes [0] sizes [8] offset 24 cell 4 {
    qd.place @plain[0] offset 0
  }
}

// CHECK-LABEL: @read
// CHECK-DAG: %[[C32:.*]] = arith.constant 32
// CHECK-DAG: %[[BIT:.*]] = arith.remui %arg0, %[[C32]]
// CHECK-DAG: %[[AT:.*]] = arith.divui %arg0, %[[C32]]
// CHECK: %[[WORD:.*]] = qd.load %{{.*}}[%[[AT]] : i32] : !qd.field<2xi32>
// CHECK: arith.shrui %[[WORD]], %[[BIT]]
// CHECK: qd.load %{{.*}}[%arg0 : i32] : !qd.field<8xi16>
// CHECK: arith.shrsi
// CHECK: arith.extsi
// CHECK: qd.load %{{.*}}[%arg0 : i32] : !qd.field<8xi32>
func.func @read(%i: i32) -> (i32, i32, i32) {
  %flag = qd.get @flag : !qd.field<64xi32>
  %high = qd.get @high : !qd.field<8xi32>
  %plain = qd.get @plain : !qd.field<8xi32>
  %0 = qd.load %flag[%i : i32] : !qd.field<64xi32>
  %1 = qd.load %high[%i : i32] : !qd.field<8xi32>
  %2 = qd.load %plain[%i : i32] : !qd.field<8xi32>
  return %0, %1, %2 : i32, i32, i32
}

// Two writes that follow each other replace the whole word.
// CHECK-LABEL: @both
// CHECK-NOT: qd.load
// CHECK: qd.store {{.*}} : !qd.field<8xi16>
// CHECK-NEXT: return
func.func @both(%i: i32) {
  %low = qd.get @low : !qd.field<8xi32>
  %high = qd.get @high : !qd.field<8xi32>
  qd.store %i, %low[%i : i32] : !qd.field<8xi32>
  qd.store %i, %high[%i : i32] : !qd.field<8xi32>
  return
}

// They stay apart if the word is read between them, or if they may be to different words.
// CHECK-LABEL: @apart
// CHECK-COUNT-3: qd.compare_swap
// CHECK: return
func.func @apart(%i: i32, %j: i32) {
  %low = qd.get @low : !qd.field<8xi32>
  %high = qd.get @high : !qd.field<8xi32>
  qd.store %i, %low[%i : i32] : !qd.field<8xi32>
  %0 = qd.load %low[%j : i32] : !qd.field<8xi32>
  qd.store %0, %high[%i : i32] : !qd.field<8xi32>
  qd.store %0, %low[%j : i32] : !qd.field<8xi32>
  return
}

// CHECK-LABEL: qd.kernel @loops
qd.kernel @loops {
  // Each iteration has a word of `low` to itself, but shares one of `flag`.
  // CHECK: qd.parallel
  // CHECK-NOT: scf.while
  // CHECK: qd.store {{.*}} : !qd.field<8xi16>
  // CHECK: scf.while
  // CHECK: qd.compare_swap {{.*}} : !qd.field<2xi32>
  qd.task {
    %zero = arith.constant 0 : i32
    %four = arith.constant 4 : i32
    %low = qd.get @low : !qd.field<8xi32>
    %flag = qd.get @flag : !qd.field<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%four) {
      %old = qd.atomic add %i, %low[%i : i32] : !qd.field<8xi32>
      qd.store %old, %flag[%i : i32] : !qd.field<64xi32>
    }
  }
  // Different fields at different indices may be one word.
  // CHECK: qd.parallel
  // CHECK-COUNT-2: qd.compare_swap {{.*}} : !qd.field<8xi16>
  qd.task {
    %zero = arith.constant 0 : i32
    %four = arith.constant 4 : i32
    %low = qd.get @low : !qd.field<8xi32>
    %high = qd.get @high : !qd.field<8xi32>
    qd.parallel (%i: i32) = (%zero) to (%four) {
      qd.store %i, %low[%i : i32] : !qd.field<8xi32>
      qd.store %i, %high[%zero : i32] : !qd.field<8xi32>
    }
  }
  // CHECK: qd.task
  // CHECK-NOT: scf.while
  // CHECK: qd.store {{.*}} : !qd.field<2xi32>
  qd.task {
    %one = arith.constant 1 : i32
    %flag = qd.get @flag : !qd.field<64xi32>
    qd.store %one, %flag[%one : i32] : !qd.field<64xi32>
  }
}
