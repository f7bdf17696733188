// The driver of qd-opt: upstream's, with a pass of ours before those that the command line names.

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

// In Registration.cpp.
extern "C" void qdRegisterDialects(MlirDialectRegistry handle);

/// Puts `first` before the passes of a manager. It cannot be added first, as `--pass-pipeline` replaces the manager.
static LogicalResult prepend(PassManager &manager, StringRef first) {
  std::string named;
  llvm::raw_string_ostream text(named);
  for (Pass &pass : manager.getPasses())
    pass.printAsTextualPipeline(text << ',');
  manager.clear();
  return parsePassPipeline((first + named).str(), manager);
}

extern "C" int qdOptMain(int count, char **arguments, MlirStringRef firstPass) {
  DialectRegistry registry;
  qdRegisterDialects(wrap(&registry));
  auto [inputName, outputName] = registerAndParseCLIOptions(count, arguments, "Runs passes on qd IR\n", registry);
  const MlirOptMainConfig asked = MlirOptMainConfig::createFromCLOptions();
  if (asked.shouldShowDialects() || asked.shouldListPasses()) {
    LogicalResult listed = MlirOptMain(count, arguments, inputName, outputName, registry);
    llvm::outs().flush();
    return asMainReturnCode(listed);
  }

  std::string error;
  auto input = openInputFile(inputName, &error);
  auto output = input ? openOutputFile(outputName, &error) : nullptr;
  if (!output) {
    llvm::errs() << error << '\n';
    return EXIT_FAILURE;
  }
  MlirOptMainConfig config = asked;
  config.setPassPipelineSetupFn([&](PassManager &manager) {
    return failure(failed(asked.setupPassPipeline(manager)) || failed(prepend(manager, unwrap(firstPass))));
  });
  LogicalResult result = MlirOptMain(output->os(), std::move(input), registry, config);
  if (succeeded(result))
    output->keep();
  output->os().flush();
  return asMainReturnCode(result);
}
