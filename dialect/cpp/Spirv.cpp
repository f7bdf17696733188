// The binary form of the SPIR-V dialect. ../src/sys/ffi.rs declares the same function.

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Target/SPIRV/Serialization.h"

using namespace mlir;

extern "C" bool qdSerialiseSpirv(MlirOperation handle, MlirStringCallback write, void *output) {
  auto module = dyn_cast<spirv::ModuleOp>(unwrap(handle));
  SmallVector<uint32_t> words;
  if (!module || failed(spirv::serialize(module, words)))
    return false;
  write(mlirStringRefCreate(reinterpret_cast<const char *>(words.data()), words.size() * sizeof(uint32_t)), output);
  return true;
}
