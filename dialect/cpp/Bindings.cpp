// What Rust needs and MLIR's C API lacks. ../src/sys/ffi.rs declares the same functions.

#include "Dialect.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

extern "C" {

/// `kind` counts as `MemoryKind` does.
MlirType qdMemoryTypeGet(int kind, intptr_t rank, const int64_t *sizes, MlirType elementType) {
  Type element = unwrap(elementType);
  ArrayRef shape(sizes, rank);
  switch (kind) {
  case 0:
    return wrap(qd::NdarrayType::get(element.getContext(), shape, element));
  case 1:
    return wrap(qd::FieldType::get(element.getContext(), shape, element));
  case 2:
    return wrap(qd::LocalType::get(element.getContext(), shape, element));
  case 3:
    return wrap(qd::BufferType::get(element.getContext(), shape, element));
  default:
    return wrap(qd::ViewType::get(element.getContext(), shape, element));
  }
}

int qdMemoryTypeKind(MlirType handle) {
  Type type = unwrap(handle);
  return isa<qd::NdarrayType>(type)  ? 0
         : isa<qd::FieldType>(type)  ? 1
         : isa<qd::LocalType>(type)  ? 2
         : isa<qd::BufferType>(type) ? 3
         : isa<qd::ViewType>(type)   ? 4
                                     : -1;
}

MlirAttribute qdFastMathAttrGet(MlirContext context, uint32_t flags) {
  return wrap(arith::FastMathFlagsAttr::get(unwrap(context), arith::FastMathFlags(flags)));
}

/// No flags, for an op that cannot have any.
uint32_t qdOperationGetFastMath(MlirOperation handle) {
  auto op = dyn_cast<arith::ArithFastMathInterface>(unwrap(handle));
  arith::FastMathFlagsAttr flags = op ? op.getFastMathFlagsAttr() : nullptr;
  return flags ? uint32_t(flags.getValue()) : 0;
}

MlirAttribute qdNoSignedWrapAttrGet(MlirContext context) {
  return wrap(arith::IntegerOverflowFlagsAttr::get(unwrap(context), arith::IntegerOverflowFlags::nsw));
}

bool qdOperationIsLoop(MlirOperation op) { return isa<LoopLikeOpInterface>(unwrap(op)); }

/// Writes the index and the two bounds of one dimension of a counted loop, and returns whether there is such a one.
bool qdLoopGetDimension(MlirOperation op, intptr_t dimension, MlirValue *values) {
  auto loop = dyn_cast<LoopLikeOpInterface>(unwrap(op));
  auto indices = loop ? loop.getLoopInductionVars() : std::nullopt;
  if (!indices || size_t(dimension) >= indices->size())
    return false;
  auto lower = loop.getLoopLowerBounds(), upper = loop.getLoopUpperBounds();
  if (!lower || !upper || !isa<Value>((*lower)[dimension]) || !isa<Value>((*upper)[dimension]))
    return false;
  values[0] = wrap((*indices)[dimension]);
  values[1] = wrap(cast<Value>((*lower)[dimension]));
  values[2] = wrap(cast<Value>((*upper)[dimension]));
  return true;
}

bool qdOperationIsPure(MlirOperation op) { return isMemoryEffectFree(unwrap(op)); }

bool qdOperationIsSpeculatable(MlirOperation op) { return isSpeculatable(unwrap(op)); }

/// Takes an op out of its block and lets go of its operands. It stays allocated until `qdContextFreeRetired`.
void qdOperationRetire(MlirOperation handle) {
  Operation *op = unwrap(handle);
  op->dropAllReferences();
  op->remove();
  op->getContext()->getLoadedDialect<qd::QdDialect>()->retired.push_back(op);
}

void qdContextFreeRetired(MlirContext context) {
  for (Operation *op : std::exchange(unwrap(context)->getLoadedDialect<qd::QdDialect>()->retired, {})) {
    op->dropAllDefinedValueUses();
    op->destroy();
  }
}

/// A copy with other operands and result types, and empty regions. Properties are copied as they are, which is much
/// cheaper than passing attributes through `mlirOperationCreate`.
MlirOperation qdOperationCopy(MlirOperation handle, MlirLocation location, intptr_t operandCount,
                              const MlirValue *operandHandles, intptr_t resultCount, const MlirType *typeHandles) {
  Operation *op = unwrap(handle);
  SmallVector<Value> operands;
  SmallVector<Type> types;
  return wrap(Operation::create(unwrap(location), op->getName(), unwrapList(resultCount, typeHandles, types),
                                unwrapList(operandCount, operandHandles, operands), op->getRawDictionaryAttrs(),
                                op->getPropertiesStorage(), op->getSuccessors(), op->getNumRegions()));
}

/// Moves `first` and the ops after it into a new block, which follows theirs.
MlirBlock qdBlockSplit(MlirOperation first) { return wrap(unwrap(first)->getBlock()->splitBlock(unwrap(first))); }

MlirOperation qdBlockLastOperation(MlirBlock handle) {
  Block *block = unwrap(handle);
  return wrap(block->empty() ? nullptr : &block->back());
}

void qdEmitRemark(MlirLocation location, MlirStringRef message) { emitRemark(unwrap(location), unwrap(message)); }
}
