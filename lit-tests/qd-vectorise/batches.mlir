// A batch takes wide steps, so that it visits each row less often.
//
// RUN: qd-opt %s --qd-vectorise | FileCheck %s

module attributes {qd.target = #qd.cpu<vector_bits = 256, cheap_masks = true>} {
  // CHECK-LABEL: @in_place
  // CHECK:         vector<64xi32>
  func.func @in_place(%n: i32, %x: !qd.buffer<?xi32>) {
    %one = arith.constant 1 : i32
    scf.for %env = %one to %n step %one : i32 {
      scf.for %row = %one to %n step %one : i32 {
        %start = arith.muli %row, %n : i32
        %at = arith.addi %start, %env : i32
        %old = qd.load %x[%at : i32] : !qd.buffer<?xi32>
        %new = arith.addi %old, %row : i32
        qd.store %new, %x[%at : i32] : !qd.buffer<?xi32>
      }
    } {qd.independent}
    return
  }

  // CHECK-LABEL: @two_chains_share_the_registers
  // CHECK-NOT:     vector<64xi32>
  // CHECK:         -> (vector<32xi32>, vector<32xi32>)
  func.func @two_chains_share_the_registers(%n: i32, %x: !qd.buffer<?xi32>) {
    %one = arith.constant 1 : i32
    scf.for %env = %one to %n step %one : i32 {
      %sums:2 = scf.for %row = %one to %n step %one iter_args(%sum0 = %one, %sum1 = %one) -> (i32, i32) : i32 {
        %start = arith.muli %row, %n : i32
        %at = arith.addi %start, %env : i32
        %old = qd.load %x[%at : i32] : !qd.buffer<?xi32>
        %first = arith.addi %sum0, %old : i32
        %second = arith.addi %sum1, %first : i32
        qd.store %second, %x[%at : i32] : !qd.buffer<?xi32>
        scf.yield %first, %second : i32, i32
      }
    } {qd.independent}
    return
  }

  // CHECK-LABEL: @lanes_leave_at_different_rows
  // CHECK-NOT:     vector<{{32|64}}xi32>
  // CHECK:         vector<8xi32>
  // CHECK-NOT:     vector<{{32|64}}xi32>
  func.func @lanes_leave_at_different_rows(%n: i32, %x: !qd.buffer<?xi32>) {
    %one = arith.constant 1 : i32
    scf.for %env = %one to %n step %one : i32 {
      %count = qd.load %x[%env : i32] : !qd.buffer<?xi32>
      scf.for %row = %one to %count step %one : i32 {
        %start = arith.muli %row, %n : i32
        %at = arith.addi %start, %env : i32
        %old = qd.load %x[%at : i32] : !qd.buffer<?xi32>
        %new = arith.addi %old, %row : i32
        qd.store %new, %x[%at : i32] : !qd.buffer<?xi32>
      }
    } {qd.independent}
    return
  }
}
