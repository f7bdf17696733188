// The rules that types and traits cannot state.

#include "Dialect.h"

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
  if (isa<FloatType>(type) && update >= Update::umin && update <= Update::bit_xor)
    return op->emitOpError("cannot apply ") << stringifyUpdate(update) << " to a float";
  return success();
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
    if (!update || update == Update::exchange)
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

LogicalResult qd::verifyGrid(Operation *node, ArrayRef<int64_t> axes, ArrayRef<int64_t> sizes) {
  if (axes.size() != sizes.size() || llvm::any_of(sizes, [](int64_t size) { return size < 0; }))
    return node->emitOpError("needs one size, not negative, for each axis");
  if (!isa<DenseOp>(node) && (axes.empty() || llvm::is_contained(sizes, 0) || (isa<DynamicOp>(node) && axes.size() > 1)))
    return node->emitOpError("needs at least one cell and one axis, and just one axis for a list");
  return success();
}

LogicalResult PlaceOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto field = symbols.lookupNearestSymbolFrom<FieldOp>(*this, getFieldAttr());
  if (!field)
    return emitOpError("names no field: ") << getFieldAttr();
  ArrayRef<int64_t> shape = field.getType().getShape();
  size_t axes = field.getOrigin().size();
  if (getComponent() >= uint64_t(ShapedType::getNumElements(shape.drop_front(axes))))
    return emitOpError("names a component that the field lacks");
  SmallVector<int64_t> spanned(axes, 1);
  auto list = [](Operation *node, StringRef name) { return node->getAttrOfType<DenseI64ArrayAttr>(name).asArrayRef(); };
  for (Operation *node = (*this)->getParentOp(); !isa<TreeOp>(node); node = node->getParentOp())
    for (auto [axis, size] : llvm::zip(list(node, "axes"), list(node, "sizes"))) {
      if (size_t(axis) >= axes)
        return emitOpError("is under an axis that the field lacks");
      spanned[axis] *= size;
    }
  return llvm::equal(spanned, shape.take_front(axes)) ? success() : emitOpError("is under nodes of another shape");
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
