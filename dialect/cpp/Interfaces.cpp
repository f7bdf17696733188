// The methods of upstream's op interfaces.

#include "Dialect.h"

using namespace mlir;
using namespace qd;

//===----------------------------------------------------------------------===//
// LoopLikeOpInterface
//===----------------------------------------------------------------------===//

using Indices = std::optional<SmallVector<Value>>;
using Bounds = std::optional<SmallVector<OpFoldResult>>;

static Indices indicesOf(Region &body) { return SmallVector<Value>(body.getArguments()); }
static Bounds boundsOf(ValueRange values) { return SmallVector<OpFoldResult>(values.begin(), values.end()); }

SmallVector<Region *> ParallelOp::getLoopRegions() { return {&getBody()}; }
Indices ParallelOp::getLoopInductionVars() { return indicesOf(getBody()); }
Bounds ParallelOp::getLoopLowerBounds() { return boundsOf(getLower()); }
Bounds ParallelOp::getLoopUpperBounds() { return boundsOf(getUpper()); }

SmallVector<Region *> ForOp::getLoopRegions() { return {&getBody()}; }
Indices ForOp::getLoopInductionVars() { return indicesOf(getBody()); }
Bounds ForOp::getLoopLowerBounds() { return boundsOf(getLower()); }
Bounds ForOp::getLoopUpperBounds() { return boundsOf(getUpper()); }

SmallVector<Region *> WhileOp::getLoopRegions() { return {&getCondition(), &getBody()}; }

SmallVector<Region *> RepeatOp::getLoopRegions() { return {&getBody()}; }

//===----------------------------------------------------------------------===//
// RegionBranchOpInterface
//===----------------------------------------------------------------------===//

static RegionSuccessor leaving(Operation *op) { return RegionSuccessor(op, op->getResults()); }

void TaskOp::getSuccessorRegions(RegionBranchPoint point, SmallVectorImpl<RegionSuccessor> &next) {
  next.push_back(point.isParent() ? RegionSuccessor(&getBody()) : leaving(*this));
}

void RepeatOp::getSuccessorRegions(RegionBranchPoint point, SmallVectorImpl<RegionSuccessor> &next) {
  next.emplace_back(&getBody());
  if (!point.isParent())
    next.push_back(leaving(*this));
}

/// The branches have no order, so any may come first, last, or after another.
void ConcurrentOp::getSuccessorRegions(RegionBranchPoint point, SmallVectorImpl<RegionSuccessor> &next) {
  for (Region &branch : getBranches())
    next.emplace_back(&branch);
  if (!point.isParent() || getBranches().empty())
    next.push_back(leaving(*this));
}

/// No op with the interface has results or block arguments, so nothing is passed on.
MutableOperandRange YieldOp::getMutableSuccessorOperands(RegionSuccessor) { return {*this, 0, 0}; }

void YieldOp::getSuccessorRegions(ArrayRef<Attribute>, SmallVectorImpl<RegionSuccessor> &next) {
  if (auto parent = dyn_cast<RegionBranchOpInterface>((*this)->getParentOp()))
    parent.getSuccessorRegions(cast<RegionBranchTerminatorOpInterface>(getOperation()), next);
}

//===----------------------------------------------------------------------===//
// OpAsmOpInterface
//===----------------------------------------------------------------------===//

static void nameIndices(Region &body, OpAsmSetValueNameFn setName) {
  for (BlockArgument index : body.getArguments())
    if (auto named = dyn_cast<NameLoc>(index.getLoc()))
      setName(index, named.getName());
}

void ParallelOp::getAsmBlockArgumentNames(Region &body, OpAsmSetValueNameFn setName) { nameIndices(body, setName); }

void ForOp::getAsmBlockArgumentNames(Region &body, OpAsmSetValueNameFn setName) { nameIndices(body, setName); }

void GetOp::getAsmResultNames(OpAsmSetValueNameFn setName) { setName(getResult(), getSymbol()); }

void LocalOp::getAsmResultNames(OpAsmSetValueNameFn setName) { setName(getResult(), getVariable().value_or("")); }
