// The dialects and passes that the compiler links, passes written in Rust, and the driver of qd-opt.
//
// Each is named singly: registering all of MLIR would nearly double the size of the wheel.

#include "Dialect.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

#include "mlir-c/Dialect/Arith.h"
#include "mlir-c/Dialect/ControlFlow.h"
#include "mlir-c/Dialect/Func.h"
#include "mlir-c/Dialect/GPU.h"
#include "mlir-c/Dialect/LLVM.h"
#include "mlir-c/Dialect/Math.h"
#include "mlir-c/Dialect/NVVM.h"
#include "mlir-c/Dialect/ROCDL.h"
#include "mlir-c/Dialect/SCF.h"
#include "mlir-c/Dialect/SPIRV.h"
#include "mlir-c/Dialect/Vector.h"

using namespace mlir;

// In Compute.cpp.
void registerComputeTranslations(DialectRegistry &registry);
void registerComputePasses();

/// Mirrors `RawPass` in ../src/ffi.rs. All of it lives as long as the process.
struct QdPass {
  MlirStringRef name, summary, dialect;
  bool (*run)(const QdPass *pass, MlirOperation module);
};

static void insertDialects(DialectRegistry &registry) {
  registry.insert<qd::QdDialect>();
  for (MlirDialectHandle dialect :
       {mlirGetDialectHandle__arith__(), mlirGetDialectHandle__cf__(), mlirGetDialectHandle__func__(),
        mlirGetDialectHandle__llvm__(), mlirGetDialectHandle__math__(), mlirGetDialectHandle__scf__(),
        mlirGetDialectHandle__vector__()})
    mlirDialectHandleInsertDialect(dialect, wrap(&registry));
}

/// Dialects that are slow to load, and that only GPUs need. A pass names the one that it makes ops of.
static SmallVector<MlirDialectHandle> gpuDialects() {
  return {mlirGetDialectHandle__gpu__(), mlirGetDialectHandle__nvvm__(), mlirGetDialectHandle__rocdl__(),
          mlirGetDialectHandle__spirv__()};
}

namespace {
class RustPass : public OperationPass<ModuleOp> {
public:
  explicit RustPass(const QdPass *pass) : OperationPass(TypeID::getFromOpaquePointer(pass)), pass(pass) {}

  StringRef getName() const override { return getArgument(); }
  StringRef getArgument() const override { return unwrap(pass->name); }
  StringRef getDescription() const override { return unwrap(pass->summary); }
  std::unique_ptr<Pass> clonePass() const override { return std::make_unique<RustPass>(pass); }

  void getDependentDialects(DialectRegistry &registry) const override {
    insertDialects(registry);
    for (MlirDialectHandle dialect : gpuDialects())
      if (mlirStringRefEqual(mlirDialectHandleGetNamespace(dialect), pass->dialect))
        mlirDialectHandleInsertDialect(dialect, wrap(&registry));
  }

  void runOnOperation() override {
    if (!pass->run(pass, wrap(getOperation().getOperation())))
      signalPassFailure();
  }

private:
  const QdPass *pass;
};
} // namespace

extern "C" {

void qdRegisterDialects(MlirDialectRegistry handle) {
  DialectRegistry &registry = *unwrap(handle);
  insertDialects(registry);
  for (MlirDialectHandle dialect : gpuDialects())
    mlirDialectHandleInsertDialect(dialect, handle);
  arith::registerConvertArithToLLVMInterface(registry);
  cf::registerConvertControlFlowToLLVMInterface(registry);
  ub::registerConvertUBToLLVMInterface(registry);
  vector::registerConvertVectorToLLVMInterface(registry);
  registerConvertFuncToLLVMInterface(registry);
  registerConvertMathToLLVMInterface(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerComputeTranslations(registry);
}

void qdRegisterUpstreamPasses() {
  registerCanonicalizerPass();
  registerCSEPass();
  registerLoopInvariantCodeMotionPass();
  registerSymbolDCEPass();
  registerComputePasses();
  registerPass([] { return createSCFToControlFlowPass(); });
  registerPass([] { return createConvertToLLVMPass(); });
  registerPass([] { return createReconcileUnrealizedCastsPass(); });
}

void qdRegisterPass(const QdPass *pass) {
  registerPass([pass] { return std::make_unique<RustPass>(pass); });
}

void qdRegisterPipeline(MlirStringRef name, MlirStringRef summary, MlirStringRef text) {
  PassPipelineRegistration<>(unwrap(name), unwrap(summary), [passes = unwrap(text).str()](OpPassManager &manager) {
    (void)parsePassPipeline(passes, manager);
  });
}

int qdOptMain(int count, char **arguments) {
  DialectRegistry registry;
  qdRegisterDialects(wrap(&registry));
  LogicalResult result = MlirOptMain(count, arguments, "Runs passes on qd IR\n", registry);
  llvm::outs().flush();
  return asMainReturnCode(result);
}
}
