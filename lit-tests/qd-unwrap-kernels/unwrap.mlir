// RUN: qd-opt --qd-unwrap-kernels %s | FileCheck %s

// CHECK: module {
// CHECK-NEXT: llvm.func @sine
// CHECK-NEXT: llvm.func @first
// CHECK-NOT: {{gpu.module|qd.kernel}}
gpu.module @tasks {
  llvm.func @sine(f32) -> f32
  llvm.func @first() {
    llvm.return
  }
}

qd.kernel @k {
  qd.launch "first" in @tasks grid <size = single> slots []
}
