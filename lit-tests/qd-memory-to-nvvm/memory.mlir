// RUN: qd-opt --qd-memory-to-nvvm %s | FileCheck %s

// CHECK: llvm.mlir.global external @shared_memory() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<0 x i8>
gpu.module @tasks {
  // CHECK-LABEL: @spaces
  // CHECK: llvm.inttoptr %arg0 : i64 to !llvm.ptr<1>
  // CHECK: llvm.mlir.addressof @shared_memory : !llvm.ptr<3>
  // CHECK: arith.constant 64 : i32
  // CHECK: llvm.atomicrmw fadd {{.*}} syncscope("device") monotonic
  // CHECK: llvm.fence syncscope("block") seq_cst
  // CHECK: llvm.store
  gpu.func @spaces(%address: i64, %i: i32, %x: f32) kernel {
    %global = qd.at_address %address : !qd.buffer<?xf32>
    %shared = qd.shared at 64 : !qd.buffer<8xf32>
    %old = qd.atomic add %x, %global[%i : i32] : !qd.buffer<?xf32>
    qd.fence block
    qd.store %old, %shared[%i : i32] : !qd.buffer<8xf32>
    gpu.return
  }

  // CHECK-LABEL: @exit
  // CHECK: cf.cond_br %true, ^[[END:bb[0-9]]]
  // CHECK: ^[[END]]:
  // CHECK-NEXT: gpu.return
  gpu.func @exit() kernel {
    qd.exit
    gpu.return
  }

  // CHECK-LABEL: @exact
  // CHECK: llvm.call_intrinsic "llvm.sqrt"
  // CHECK: math.powf %arg0, %arg0 : f32
  // CHECK: llvm.call_intrinsic "llvm.fma"
  gpu.func @exact(%x: f32) kernel {
    %0 = math.sqrt %x : f32
    %1 = math.powf %x, %x fastmath<afn> : f32
    %2 = math.fma %x, %x, %x : f32
    gpu.return
  }
}
