// RUN: qd-opt %s --qd-vectorise=min-gain=0 2>/dev/null | FileCheck %s

module attributes {qd.target = #qd.cpu<vector_bits = 256>} {
  // The nest only collects the members. The loop after it gathers their values.
  // CHECK-LABEL: @queued
  // CHECK:       %[[QUEUE:.*]] = qd.local : !qd.buffer<1024xi32>
  // CHECK:       scf.for
  // CHECK:         scf.if
  // CHECK:           %[[MEMBERS:.*]] = qd.masked_load %arg2{{.*}} vector<16xi32>
  // CHECK:           qd.masked_store %[[MEMBERS]], %[[QUEUE]]
  // CHECK:         } else {
  // CHECK:           qd.masked_load %arg3
  // CHECK:       %[[ENTRIES:.*]] = qd.masked_load %[[QUEUE]]
  // CHECK:       qd.masked_load %arg3[%[[ENTRIES]]
  func.func @queued(%cells: i32, %starts: !qd.buffer<?xi32>, %members: !qd.buffer<?xi32>, %values: !qd.buffer<?xi32>) -> i32 {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %total = scf.for %cell = %zero to %cells step %one iter_args(%before = %zero) -> i32 : i32 {
      %next = arith.addi %cell, %one : i32
      %first = qd.load %starts[%cell : i32] : !qd.buffer<?xi32>
      %end = qd.load %starts[%next : i32] : !qd.buffer<?xi32>
      %after = scf.for %k = %first to %end step %one iter_args(%sum = %before) -> i32 : i32 {
        %member = qd.load %members[%k : i32] : !qd.buffer<?xi32>
        %value = qd.load %values[%member : i32] : !qd.buffer<?xi32>
        %more = arith.addi %sum, %value : i32
        scf.yield %more : i32
      } {qd.independent}
      scf.yield %after : i32
    }
    return %total : i32
  }

  // A range depends on the total so far.
  // CHECK-LABEL: @observed
  // CHECK-NOT:   qd.local
  // CHECK:       qd.masked_load %arg3
  func.func @observed(%cells: i32, %starts: !qd.buffer<?xi32>, %members: !qd.buffer<?xi32>, %values: !qd.buffer<?xi32>) -> i32 {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %total = scf.for %cell = %zero to %cells step %one iter_args(%before = %zero) -> i32 : i32 {
      %next = arith.addi %cell, %one : i32
      %first = qd.load %starts[%before : i32] : !qd.buffer<?xi32>
      %end = qd.load %starts[%next : i32] : !qd.buffer<?xi32>
      %after = scf.for %k = %first to %end step %one iter_args(%sum = %before) -> i32 : i32 {
        %member = qd.load %members[%k : i32] : !qd.buffer<?xi32>
        %value = qd.load %values[%member : i32] : !qd.buffer<?xi32>
        %more = arith.addi %sum, %value : i32
        scf.yield %more : i32
      } {qd.independent}
      scf.yield %after : i32
    }
    return %total : i32
  }

  // A value may change before the end of the nest.
  // CHECK-LABEL: @written
  // CHECK-NOT:   qd.local
  // CHECK:       qd.masked_load %arg3
  func.func @written(%cells: i32, %starts: !qd.buffer<?xi32>, %members: !qd.buffer<?xi32>, %values: !qd.buffer<?xi32>) -> i32 {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %total = scf.for %cell = %zero to %cells step %one iter_args(%before = %zero) -> i32 : i32 {
      %next = arith.addi %cell, %one : i32
      %first = qd.load %starts[%cell : i32] : !qd.buffer<?xi32>
      %end = qd.load %starts[%next : i32] : !qd.buffer<?xi32>
      qd.store %cell, %values[%cell : i32] : !qd.buffer<?xi32>
      %after = scf.for %k = %first to %end step %one iter_args(%sum = %before) -> i32 : i32 {
        %member = qd.load %members[%k : i32] : !qd.buffer<?xi32>
        %value = qd.load %values[%member : i32] : !qd.buffer<?xi32>
        %more = arith.addi %sum, %value : i32
        scf.yield %more : i32
      } {qd.independent}
      scf.yield %after : i32
    }
    return %total : i32
  }
}
