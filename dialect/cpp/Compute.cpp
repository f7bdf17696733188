// Upstream's conversions and translations for CUDA and AMD. Registration.cpp calls these.

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"

using namespace mlir;

void registerComputeTranslations(DialectRegistry &registry) {
  registerNVVMDialectTranslation(registry);
  registerROCDLDialectTranslation(registry);
}

void registerComputePasses() {
  registerPass([] { return createConvertGpuOpsToNVVMOps(); });
  registerPass([] { return createConvertGpuOpsToROCDLOps(); });
}
