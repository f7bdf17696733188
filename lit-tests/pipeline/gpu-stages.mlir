// The stages of each GPU compose to its pipeline. The kernel repeats a loop until a sum is large enough.
//
// RUN: qd-opt %s --qd-stage-simplified --qd-stage-tasks --qd-stage-layouts --qd-stage-gpu -o %t.vulkan
// RUN: FileCheck %s --check-prefix=GPU < %t.vulkan
// RUN: qd-opt %t.vulkan --qd-stage-spirv -o %t.spirv
// RUN: qd-opt %s --qd-spirv-pipeline | diff - %t.spirv
// RUN: FileCheck %s --check-prefix=SPIRV --implicit-check-not=qd.launch < %t.spirv
//
// RUN: sed 's/"vulkan"/"sm_90"/' %s > %t.cuda
// RUN: qd-opt %t.cuda --qd-stage-simplified --qd-stage-tasks --qd-stage-layouts --qd-stage-gpu --qd-stage-nvvm -o %t.nvvm
// RUN: qd-opt %t.cuda --qd-nvvm-pipeline | diff - %t.nvvm
// RUN: FileCheck %s --check-prefix=NVVM --implicit-check-not=qd.launch < %t.nvvm
//
// RUN: sed 's/"vulkan"/"gfx90a"/' %s > %t.amd
// RUN: qd-opt %t.amd --qd-stage-simplified --qd-stage-tasks --qd-stage-layouts --qd-stage-gpu --qd-stage-rocdl -o %t.rocdl
// RUN: qd-opt %t.amd --qd-rocdl-pipeline | diff - %t.rocdl
// RUN: FileCheck %s --check-prefix=ROCDL --implicit-check-not=qd.launch < %t.rocdl
//
// RUN: not qd-opt %t.cuda --qd-spirv-pipeline 2>&1 | FileCheck %s --check-prefix=OTHER

// GPU:      gpu.module @tasks
// GPU:      qd.kernel @grow
// GPU:        qd.repeat while scratch
// GPU:          qd.launch "grow_{{[0-9]}}" in @tasks grid <size = bounded, count_slot = {{[0-9]+}}, block_dim = 128>
// GPU-NEXT:     qd.launch "grow_{{[0-9]}}" in @tasks grid <size = single>
// GPU-NEXT:   }

// SPIRV: spirv.GroupNonUniformShuffle
// SPIRV: spirv.ControlBarrier
// SPIRV: spirv.EXT.AtomicFAdd
// SPIRV: spirv.ExecutionMode @grow_{{[0-9]}} "LocalSize", 128, 1, 1
// SPIRV: spirv.ExecutionMode @grow_{{[0-9]}} "LocalSize", 1, 1, 1

// NVVM: llvm.func @grow_{{[0-9]}}({{.*}}nvvm.kernel
// NVVM: nvvm.shfl.sync
// NVVM: llvm.atomicrmw fadd {{.*}} syncscope("device")

// ROCDL: llvm.func @grow_{{[0-9]}}({{.*}}rocdl.kernel
// ROCDL: rocdl.ds_bpermute
// ROCDL: llvm.atomicrmw fadd {{.*}} syncscope("agent")

// OTHER: error: {{.*}} requires that the target takes SPIR-V
module attributes {qd.gpu = "vulkan"} {
  qd.param @x slot 3 : !qd.ndarray<?xf32>

  qd.kernel @grow {
    %zero = arith.constant 0 : i32
    %limit = arith.constant 1000.0 : f32
    %x = qd.get @x : !qd.ndarray<?xf32>
    %n = qd.extent %x[0] : !qd.ndarray<?xf32>
    %total = qd.local : !qd.local<f32>
    qd.repeat {
      qd.parallel (%i: i32) = (%zero) to (%n) {
        %v = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
        %old = qd.atomic add %v, %total[] fast : !qd.local<f32>
      }
      %so_far = qd.load %total[] : !qd.local<f32>
      %goes_on = arith.cmpf olt, %so_far, %limit : f32
      qd.yield %goes_on : i1
    }
  }
}
