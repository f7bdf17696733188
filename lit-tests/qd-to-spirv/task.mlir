// RUN: qd-opt %s --qd-to-spirv | FileCheck %s

// CHECK:      spirv.module PhysicalStorageBuffer64 GLSL450 requires
// CHECK-SAME:   Int8
// CHECK-SAME:   StorageBuffer8BitAccess
// CHECK:        spirv.GlobalVariable @parameters : !spirv.ptr<!spirv.struct<(i64 [0], i64 [8])>, PushConstant>
// CHECK:        spirv.func @k
// A loop is tested before it is entered, and again at its end.
// CHECK:          spirv.SLessThan
// CHECK:          spirv.mlir.selection
// CHECK:            spirv.mlir.loop
// CHECK:              spirv.ConvertUToPtr {{.*}}Coherent
// CHECK-NEXT:         spirv.Constant
// CHECK-NEXT:         spirv.AccessChain
// CHECK-NEXT:         spirv.Load "PhysicalStorageBuffer" {{.*}} ["Volatile|Aligned", 1]
// CHECK:              spirv.FAdd {{.*}} {no_contraction}
// CHECK:              spirv.SLessThan
// CHECK:        spirv.EntryPoint "GLCompute" @k, @parameters
// CHECK:        spirv.ExecutionMode @k "LocalSize", 64, 1, 1
// CHECK:        spirv.ExecutionMode @k "SignedZeroInfNanPreserve", 32
gpu.module @tasks {
  gpu.func @k(%at: i64, %n: i64) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %one = arith.constant 1 : i64
    %zero = arith.constant 0.0 : f32
    %bytes = qd.at_address %at : !qd.buffer<?xi8>
    %sum = scf.for %i = %one to %n step %one iter_args(%so_far = %zero) -> f32 : i64 {
      %byte = qd.volatile_load %bytes[%i : i64] : !qd.buffer<?xi8>
      %real = arith.uitofp %byte : i8 to f32
      %next = arith.addf %so_far, %real : f32
      scf.yield %next : f32
    }
    gpu.return
  }
}

// CHECK-NOT: qd.kernel
qd.kernel @host {
  qd.launch "k" in @tasks grid <size = single> slots [3, 4]
}
