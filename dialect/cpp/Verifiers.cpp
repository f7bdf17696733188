// The rules that types and traits cannot state.

#include "Dialect.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace qd;

using EmitError = function_ref<InFlightDiagnostic()>;

static LogicalResult verifyElement(EmitError error, Type element) {
  return element.isSignlessIntOrFloat() ? success() : error() << "the element type must be an integer or a float";
}

static LogicalResult verifyStatic(EmitError error, ArrayRef<int64_t> shape, Type element) {
  return ShapedType::isDynamicShape(shape) ? error() << "the shape must be static" : verifyElement(error, element);
}

LogicalResult NdarrayType::verify(EmitError error, ArrayRef<int64_t> shape, Type element) {
  if (ShapedType::isDynamicShape(shape.drop_while(ShapedType::isDynamic)))
    return error() << "run-time extents must come before the components";
  return verifyElement(error, element);
}

LogicalResult ViewType::verify(EmitError error, ArrayRef<int64_t> shape, Type element) {
  return NdarrayType::verify(error, shape, element);
}

LogicalResult FieldType::verify(EmitError error, ArrayRef<int64_t> shape, Type element) {
  return verifyStatic(error, shape, element);
}

LogicalResult LocalType::verify(EmitError error, ArrayRef<int64_t> shape, Type element) {
  return verifyStatic(error, shape, element);
}

LogicalResult BufferType::verify(EmitError error, ArrayRef<int64_t> shape, Type element) {
  return shape.size() == 1 ? verifyElement(error, element) : error() << "a buffer has one dimension";
}

static LogicalResult verifyYields(Operation *op, Region &region, TypeRange expected) {
  Block &block = region.front();
  if (block.empty() || !llvm::equal(block.back().getOperandTypes(), expected))
    return op->emitOpError("must yield (") << expected << ")";
  return success();
}

static LogicalResult verifyUpdate(Operation *op, Update update, Type type) {
  if (isa<FloatType>(type) && update >= Update::UnsignedMin && update <= Update::Xor)
    return op->emitOpError("cannot apply ") << stringifyUpdate(update) << " to a float";
  return success();
}

/// These ops order parallel loops, so they can only be where such a loop can. A function is inlined there.
static LogicalResult verifyAtTopLevel(Operation *op) {
  if (!isa<KernelOp, RepeatOp, ConcurrentOp, FunctionOpInterface>(op->getParentOp()))
    return op->emitOpError("must be at the top level of a kernel or a function");
  return success();
}

LogicalResult RepeatOp::verify() {
  if (failed(verifyAtTopLevel(*this)))
    return failure();
  if (!getFlag())
    return verifyYields(*this, getBody(), IntegerType::get(getContext(), 1));
  auto kernel = (*this)->getParentOfType<KernelOp>();
  if (*getFlag() % 8 || !kernel || *getFlag() >= kernel.getScratchBytes())
    return emitOpError("needs a flag at a multiple of 8 bytes in the kernel's scratch memory");
  return verifyYields(*this, getBody(), {});
}

LogicalResult ConcurrentOp::verify() {
  for (Region &branch : getBranches())
    if (failed(verifyYields(*this, branch, {})))
      return failure();
  return verifyAtTopLevel(*this);
}

LogicalResult TaskOp::verify() {
  auto loops = getBody().getOps<ParallelOp>();
  if (llvm::hasNItemsOrMore(loops, 2))
    return emitOpError("holds more than one parallel loop");
  if (!loops.empty())
    for (Operation *op = (*loops.begin())->getPrevNode(); op; op = op->getPrevNode())
      if (!isMemoryEffectFree(op) && !isa<LoadOp>(op))
        return op->emitOpError("has effects, so it cannot precede the parallel loop of a task");
  return verifyYields(*this, getBody(), {});
}

LogicalResult DispatchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  for (FlatSymbolRefAttr name : {getRunAttr(), getCountAttr()})
    if (name && !symbols.lookupNearestSymbolFrom(*this, name))
      return emitOpError("names no function: ") << name;
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  Operation *container = symbols.lookupNearestSymbolFrom(*this, getContainerAttr());
  if (!container || !container->hasTrait<OpTrait::SymbolTable>() || !symbols.lookupSymbolIn(container, getFunctionAttr()))
    return emitOpError("names no function: ") << getFunctionAttr() << " in " << getContainerAttr();
  return success();
}

LogicalResult ParallelOp::verify() {
  TypeRange indices = getBody().getArgumentTypes();
  if (indices.empty() || !llvm::equal(getLower().getTypes(), indices) || !llvm::equal(getUpper().getTypes(), indices))
    return emitOpError("needs at least one index, and two bounds of the type of each");
  if ((*this)->getParentOfType<ParallelOp>())
    return emitOpError("cannot be inside another parallel loop");
  ArrayRef<int32_t> updates = getUpdates().value_or(ArrayRef<int32_t>());
  if (updates.size() != getNumResults())
    return emitOpError("needs one update for each result");
  for (auto [number, type] : llvm::zip(updates, getResultTypes())) {
    std::optional<Update> update = symbolizeUpdate(number);
    if (!update || update == Update::Exchange)
      return emitOpError("can only reduce with an update whose order does not matter");
    if (failed(verifyUpdate(*this, *update, type)))
      return failure();
  }
  return verifyYields(*this, getBody(), getResultTypes());
}

LogicalResult ForOp::verify() {
  if (getBody().getNumArguments() != 1 || getBody().getArgument(0).getType() != getLower().getType())
    return emitOpError("needs one index of the type of its bounds");
  return verifyYields(*this, getBody(), {});
}

LogicalResult WhileOp::verify() {
  Type flag = IntegerType::get(getContext(), 1);
  return failure(failed(verifyYields(*this, getCondition(), flag)) || failed(verifyYields(*this, getBody(), {})));
}

/// Checks that only `scf.if` ops without results lie between an exit and each of the loops that it ends.
static LogicalResult verifyExit(Operation *exit, uint64_t loops) {
  if (!exit->getNextNode() || !exit->getNextNode()->hasTrait<OpTrait::IsTerminator>())
    return exit->emitOpError("must be the last op before the terminator");
  for (Operation *inner = exit; loops > 0; inner = inner->getParentOp()) {
    Operation *outer = inner->getParentOp();
    if (isa<ParallelOp>(outer) && isa<BreakOp>(exit))
      return exit->emitOpError("cannot leave a parallel loop");
    bool inLoopBody = isa<ForOp, WhileOp, ParallelOp>(outer) && inner->getParentRegion() == &outer->getRegions().back();
    if (outer->getNumResults() || (!inLoopBody && outer->getName().getStringRef() != "scf.if"))
      return exit->emitOpError("is not inside enough loops");
    loops -= inLoopBody;
  }
  return success();
}

LogicalResult BreakOp::verify() { return verifyExit(*this, getDepth()); }

LogicalResult ContinueOp::verify() { return verifyExit(*this, 1); }

LogicalResult ParamOp::verify() {
  auto array = dyn_cast<NdarrayType>(getType());
  if (!array && (getOrder() || getStrided() || getWide()))
    return emitOpError("is a scalar, which has no layout");
  if (getThin() && (!array || !ShapedType::isDynamicShape(array.getShape())))
    return emitOpError("has no axis that could be thin");
  if (getIsView() && (!array || llvm::count_if(array.getShape(), ShapedType::isDynamic) != 1))
    return emitOpError("is a view, which needs an array with one axis");
  if (!getOrder())
    return success();
  auto axes = llvm::to_vector(llvm::seq<int64_t>(llvm::count_if(array.getShape(), ShapedType::isDynamic)));
  if (!std::is_permutation(axes.begin(), axes.end(), getOrder()->begin(), getOrder()->end()))
    return emitOpError("has an order that is no permutation of its axes");
  return success();
}

LogicalResult FieldOp::verify() {
  return getOrigin().size() <= getType().getShape().size() ? success() : emitOpError("has more origins than axes");
}

LogicalResult GetOp::verifySymbolUses(SymbolTableCollection &symbols) {
  Operation *declaration = symbols.lookupNearestSymbolFrom(*this, getSymbolAttr());
  if (!isa_and_nonnull<ParamOp, FieldOp>(declaration))
    return emitOpError("names no parameter or field: ") << getSymbolAttr();
  Type declared = declaration->getAttrOfType<TypeAttr>("type").getValue();
  return declared == getType() ? success() : emitOpError("must have the declared type ") << declared;
}

LogicalResult ExtentOp::verify() {
  ArrayRef<int64_t> shape = getArray().getType().getShape();
  if (getAxis() >= shape.size() || !ShapedType::isDynamic(shape[getAxis()]))
    return emitOpError("names no run-time axis of the array");
  return success();
}

LogicalResult ViewOp::verify() {
  bool hasOneAxis = llvm::count_if(getArray().getType().getShape(), ShapedType::isDynamic) == 1;
  return hasOneAxis ? success() : emitOpError("needs an array with one axis");
}

LogicalResult LocalOp::verify() {
  return cast<ShapedType>(getType()).hasStaticShape() ? success() : emitOpError("needs a static size");
}

LogicalResult qd::verifyAccess(Operation *op, Value memory, ValueRange indices) {
  int64_t rank = cast<ShapedType>(memory.getType()).getRank();
  if (int64_t(indices.size()) != rank)
    return op->emitOpError("has ") << indices.size() << " indices for " << rank << " dimensions";
  return success();
}

LogicalResult AtomicOp::verify() {
  return failure(failed(verifyAccess(*this, getMemory(), getIndices())) ||
                 failed(verifyUpdate(*this, getUpdate(), getType())));
}

template <typename Access> static LogicalResult verifyLanes(Access op, VectorType lanes) {
  if (lanes.getElementType() != op.getMemory().getType().getElementType())
    return op.emitOpError("needs lanes of the buffer's element type");
  auto offsets = dyn_cast<VectorType>(op.getOffset().getType());
  if (offsets ? op.getStride() || offsets.getShape() != lanes.getShape() : !op.getStride())
    return op.emitOpError("needs either one offset and a stride, or an offset for each lane");
  return success();
}

LogicalResult MaskedLoadOp::verify() { return verifyLanes(*this, getType()); }

LogicalResult MaskedStoreOp::verify() { return verifyLanes(*this, getValue().getType()); }
