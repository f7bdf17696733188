// RUN: qd-opt --qd-memory-to-rocdl %s | FileCheck %s

// CHECK-NOT: llvm.mlir.global
gpu.module @tasks {
  // CHECK: llvm.alloca {{.*}} -> !llvm.ptr<5>
  // CHECK: llvm.intr.memset
  // CHECK: llvm.atomicrmw fadd {{.*}} syncscope("agent") monotonic {{.*}}rocdl.no_fine_grained_memory
  // CHECK: llvm.fence syncscope("agent") seq_cst
  gpu.func @spaces(%address: i64, %i: i32) kernel {
    %global = qd.at_address %address : !qd.buffer<?xf32>
    %local = qd.local : !qd.buffer<8xf32>
    %x = qd.load %local[%i : i32] : !qd.buffer<8xf32>
    %old = qd.atomic add %x, %global[%i : i32] : !qd.buffer<?xf32>
    qd.fence device
    gpu.return
  }
}
