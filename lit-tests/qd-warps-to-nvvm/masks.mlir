// RUN: qd-opt --qd-warps-to-nvvm %s | FileCheck %s

gpu.module @tasks {
  // CHECK-LABEL: @straight
  // CHECK: %[[ALL:.*]] = arith.constant -1 : i32
  // CHECK: nvvm.shfl.sync idx %[[ALL]], %arg0, %arg1
  // CHECK: %[[BITS:.*]] = nvvm.vote.sync ballot %[[ALL]], %arg2
  // CHECK: arith.extui %[[BITS]] : i32 to i64
  // CHECK: nvvm.bar.warp.sync %[[ALL]]
  gpu.func @straight(%value: i32, %lane: i32, %flag: i1) kernel {
    %0 = qd.shuffle %value from %lane
    %1 = qd.ballot %flag
    qd.barrier subgroup
    gpu.return
  }

  // Only a branch that holds a subgroup op gets a vote.
  // CHECK-LABEL: @branches
  // CHECK: %[[ALL:.*]] = arith.constant -1 : i32
  // CHECK-NEXT: scf.if
  // CHECK: %[[THEN:.*]] = nvvm.vote.sync ballot %[[ALL]], %arg0
  // CHECK: %[[ELSE:.*]] = arith.xori %[[ALL]], %[[THEN]]
  // CHECK: nvvm.bar.warp.sync %[[THEN]]
  // CHECK: nvvm.bar.warp.sync %[[ELSE]]
  gpu.func @branches(%flag: i1) kernel {
    scf.if %flag {
      qd.fence block
    }
    scf.if %flag {
      qd.barrier subgroup
    } else {
      qd.barrier subgroup
    }
    gpu.return
  }

  // CHECK-LABEL: @counted
  // CHECK: %[[FIRST:.*]] = nvvm.vote.sync
  // CHECK: scf.for {{.*}} iter_args(%[[MASK:.*]] = %[[FIRST]])
  // CHECK: nvvm.bar.warp.sync %[[MASK]]
  // CHECK: %[[NEXT:.*]] = nvvm.vote.sync ballot %[[MASK]]
  // CHECK: scf.yield %[[NEXT]]
  gpu.func @counted(%from: i32, %to: i32, %step: i32) kernel {
    scf.for %i = %from to %to step %step : i32 {
      qd.barrier subgroup
    }
    gpu.return
  }

  // CHECK-LABEL: @conditional
  // CHECK: scf.while (%[[TESTING:.*]] = %c-1_i32)
  // CHECK: %[[STAYING:.*]] = nvvm.vote.sync ballot %[[TESTING]], %arg0
  // CHECK: scf.condition(%arg0) %[[STAYING]]
  // CHECK: ^bb0(%[[MASK:.*]]: i32)
  // CHECK: nvvm.bar.warp.sync %[[MASK]]
  // CHECK: scf.yield %[[MASK]]
  gpu.func @conditional(%flag: i1) kernel {
    scf.while : () -> () {
      scf.condition(%flag)
    } do {
      qd.barrier subgroup
      scf.yield
    }
    gpu.return
  }
}
