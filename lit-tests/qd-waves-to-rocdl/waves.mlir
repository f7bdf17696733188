// RUN: qd-opt --qd-waves-to-rocdl %s | FileCheck %s -DMASK=i64
// RUN: sed s/gfx90a/gfx1100/ %s | qd-opt --qd-waves-to-rocdl | FileCheck %s -DMASK=i32

module attributes {qd.gpu = "gfx90a"} {
  gpu.module @tasks {
    // CHECK: %[[BYTE:.*]] = arith.shli %arg1, %c2_i32
    // CHECK: rocdl.ds_bpermute %[[BYTE]], %arg0
    // CHECK: rocdl.ballot %arg2 : [[MASK]]
    // CHECK: llvm.fence syncscope("wavefront")
    // CHECK-NEXT: "llvm.amdgcn.wave.barrier"
    // CHECK-NEXT: llvm.fence syncscope("wavefront")
    // CHECK-NEXT: llvm.fence syncscope("workgroup")
    // CHECK-NEXT: "llvm.amdgcn.s.barrier"
    // CHECK-NEXT: llvm.fence syncscope("workgroup")
    // CHECK-NEXT: "llvm.amdgcn.implicitarg.ptr"
    gpu.func @together(%value: i32, %lane: i32, %flag: i1) kernel {
      %0 = qd.shuffle %value from %lane
      %1 = qd.ballot %flag
      qd.barrier subgroup
      gpu.barrier
      %2 = gpu.grid_dim x
      gpu.return
    }
  }
}
