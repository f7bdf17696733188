// The dialects and passes that the compiler links, and passes written in Rust.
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

/// These mirror `RawOption` and `RawPass` in ../src/sys/ffi.rs. They live as long as the process.
struct QdOption {
  MlirStringRef name, initial, summary;
};

struct QdPass {
  MlirStringRef name, summary, dialect;
  intptr_t optionCount;
  const QdOption *options;
  /// `values` has the text of each option.
  bool (*run)(const QdPass *pass, MlirOperation module, const MlirStringRef *values);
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
  explicit RustPass(const QdPass *pass) : OperationPass(TypeID::getFromOpaquePointer(pass)), pass(pass) {
    for (const QdOption &option : ArrayRef(pass->options, pass->optionCount))
      options.push_back(std::make_unique<Option<std::string>>(*this, unwrap(option.name),
                                                              llvm::cl::desc(unwrap(option.summary)),
                                                              llvm::cl::init(unwrap(option.initial).str())));
  }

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
    auto values = llvm::map_to_vector(options, [](auto &option) { return wrap(StringRef(option->getValue())); });
    if (!pass->run(pass, wrap(getOperation().getOperation()), values.data()))
      signalPassFailure();
  }

private:
  const QdPass *pass;
  SmallVector<std::unique_ptr<Option<std::string>>> options;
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
}
