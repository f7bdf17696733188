// Each target reads its own clock, as often as the kernel does.
//
// RUN: qd-opt %s --qd-cpu-pipeline | FileCheck %s --check-prefix=CPU
// RUN: sed 's/^module/& attributes {qd.gpu = "sm_90"}/' %s | qd-opt --qd-nvvm-pipeline | FileCheck %s --check-prefix=CUDA
// RUN: sed 's/^module/& attributes {qd.gpu = "gfx1100"}/' %s | qd-opt --qd-rocdl-pipeline | FileCheck %s --check-prefix=AMD
// RUN: qd-opt %s --qd-spirv-pipeline | FileCheck %s --check-prefix=SPIRV

// CPU-COUNT-2:  llvm.call @qd_clock()
// CUDA-COUNT-2: "llvm.readcyclecounter"
// AMD-COUNT-2:  "llvm.readsteadycounter"
// SPIRV:        %[[START:.*]] = spirv.Constant 0 : i64
// SPIRV-NEXT:   %[[END:.*]] = spirv.Constant 0 : i64
// SPIRV-NEXT:   spirv.ISub %[[END]], %[[START]]
module {
  qd.kernel @k {
    %start = qd.clock
    %end = qd.clock
    %ticks = arith.subi %end, %start : i64
    qd.yield %ticks : i64
  }
}
