// Declarations of the qd dialect, generated from ../ods.

#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "QdDialect.h.inc"
#include "QdEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "QdAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "QdTypes.h.inc"
#define GET_OP_CLASSES
#include "QdOps.h.inc"

namespace qd {
/// Checks that an access has one index for each dimension of its memory.
llvm::LogicalResult verifyAccess(mlir::Operation *op, mlir::Value memory, mlir::ValueRange indices);
mlir::LogicalResult verifyGrid(mlir::Operation *node, llvm::ArrayRef<int64_t> axes, llvm::ArrayRef<int64_t> sizes);
} // namespace qd
