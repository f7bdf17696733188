// The rules of `qd.tree`, its nodes and its leaves.

#include "Dialect.h"

#include "llvm/Support/MathExtras.h"

#include <map>

using namespace mlir;
using namespace qd;

using llvm::SaturatingAdd;
using llvm::SaturatingMultiply;

/// Masks, tables and lengths are 32-bit words.
constexpr uint64_t WORD = 4;

/// A negative number becomes one too large to fit anywhere.
static uint64_t number(Operation *op, StringRef name) { return op->getAttrOfType<IntegerAttr>(name).getInt(); }

static ArrayRef<int64_t> list(Operation *op, StringRef name) {
  return op->getAttrOfType<DenseI64ArrayAttr>(name).asArrayRef();
}

static uint64_t cellsOf(Operation *node) {
  uint64_t cells = 1;
  for (uint64_t size : list(node, "sizes"))
    cells = SaturatingMultiply(cells, size);
  return cells;
}

/// The bytes that a child takes in a cell of its parent, at least. runtime/abi/src/sparse.rs has the exact layout.
static uint64_t footprint(Operation *child, SymbolTableCollection &symbols) {
  if (auto place = dyn_cast<PlaceOp>(child)) {
    auto field = symbols.lookupNearestSymbolFrom<FieldOp>(place, place.getFieldAttr());
    Type element = field ? field.getType().getElementType() : Type();
    return element ? llvm::divideCeil(element.getIntOrFloatBitWidth(), 8) : 0;
  }
  if (auto packed = dyn_cast<PackedOp>(child))
    return packed.getWord() / 8;
  uint64_t cells = cellsOf(child);
  if (isa<PointerOp>(child))
    return SaturatingMultiply(cells, WORD);
  if (auto dynamic = dyn_cast<DynamicOp>(child))
    return SaturatingAdd(WORD, SaturatingMultiply(llvm::divideCeil(cells, dynamic.getChunk()), WORD));
  uint64_t mask = isa<BitmaskedOp>(child) ? llvm::divideCeil(cells, 32) * WORD : 0;
  return SaturatingAdd(SaturatingMultiply(cells, number(child, "cell")), mask);
}

/// Whether a child is a field that only names its node: a byte just past the end of the cell, which no op accesses.
static bool onlyNamesNode(Operation *child, uint64_t bytes, uint64_t room) {
  auto place = dyn_cast<PlaceOp>(child);
  if (!place || bytes != 1 || place.getOffset() != room)
    return false;
  auto findAccess = [&](GetOp get) {
    auto isAccess = llvm::IsaPred<LoadOp, VolatileLoadOp, StoreOp, AtomicOp, CompareSwapOp>;
    bool isAccessed = get.getSymbolAttr() == place.getFieldAttr() && llvm::any_of(get->getUsers(), isAccess);
    return isAccessed ? WalkResult::interrupt() : WalkResult::advance();
  };
  return !place->getParentOfType<TreeOp>()->getParentOp()->walk(findAccess).wasInterrupted();
}

/// Whether every number that a place can store is one of this type too.
static bool formatFits(PlaceOp place, Type computed) {
  BitsAttr digits = place.getDigitsAttr(), exponent = place.getExponentAttr();
  ArrayAttr sharers = place.getSharersAttr();
  if (auto integer = dyn_cast<IntegerType>(computed))
    return !place.getScaleAttr() && !exponent && !sharers && digits.getCount() <= integer.getWidth();
  if (!computed.isF32() && !computed.isF64())
    return false;
  if (auto scale = place.getScale())
    return !exponent && !sharers && digits.getCount() <= 32 && scale->isNormal() && !scale->isNegative();
  int64_t fraction = computed.isF32() ? 23 : 52, mostExponent = computed.isF32() ? 8 : 11;
  auto fits = [&](Attribute bits) { return cast<BitsAttr>(bits).getCount() - cast<BitsAttr>(bits).getIsSigned() <= fraction; };
  return exponent && exponent.getCount() <= mostExponent && fits(digits) &&
         (!sharers || (llvm::is_contained(sharers, digits) && llvm::all_of(sharers, fits)));
}

static uint64_t maskOf(BitsAttr bits) { return llvm::maskTrailingOnes<uint64_t>(bits.getCount()) << bits.getFirst(); }

/// All the bits that a write to a place may change.
static uint64_t reachOf(PlaceOp place) {
  uint64_t mask = maskOf(place.getDigitsAttr()) | (place.getExponentAttr() ? maskOf(place.getExponentAttr()) : 0);
  if (ArrayAttr sharers = place.getSharersAttr())
    for (BitsAttr sharer : sharers.getAsRange<BitsAttr>())
      mask |= maskOf(sharer);
  return mask;
}

static LogicalResult verifyPacked(PackedOp packed, SymbolTableCollection &symbols) {
  uint64_t word = packed.getWord(), cells = cellsOf(packed);
  if (!llvm::is_contained({8u, 16u, 32u, 64u}, word) || SaturatingMultiply(cells, packed.getCell()) > word)
    return packed.emitOpError("needs a word of 8, 16, 32 or 64 bits that holds all of its cells");
  if (FlatSymbolRefAttr name = packed.getWordsAttr()) {
    auto words = symbols.lookupNearestSymbolFrom<FieldOp>(packed, name);
    if (!words || !words.getType().getElementType().isInteger(word))
      return packed.emitOpError("names no field of words of its width");
  }
  uint64_t used = 0, room = llvm::maskTrailingOnes<uint64_t>(packed.getCell());
  for (Operation &child : packed.getBody().front()) {
    auto place = dyn_cast<PlaceOp>(child);
    if (place && !place.getDigitsAttr() && onlyNamesNode(place, footprint(place, symbols), 0))
      continue;
    if (!place || !place.getDigitsAttr() || place.getOffset() != 0)
      return child.emitOpError("cannot be in a word, which holds only places with digits at offset 0");
    if ((reachOf(place) & ~room) || (maskOf(place.getDigitsAttr()) & used))
      return place.emitOpError("has bits outside its cell, or in those of a sibling");
    used |= maskOf(place.getDigitsAttr());
    auto field = symbols.lookupNearestSymbolFrom<FieldOp>(place, place.getFieldAttr());
    if (field && !formatFits(place, field.getType().getElementType()))
      return place.emitOpError("has a format that does not suit the type of its field");
  }
  return success();
}

/// Checks the children of a tree or a node, which have `room` bytes between them, and then theirs.
static LogicalResult verifyChildren(Operation *parent, uint64_t room, uint64_t treeBytes, SymbolTableCollection &symbols) {
  SmallVector<Operation *> children;
  for (Operation &child : parent->getRegion(0).front()) {
    if (!isa<DenseOp, BitmaskedOp, PointerOp, DynamicOp, PackedOp, PlaceOp>(child))
      return child.emitOpError("cannot be in a tree, which holds only nodes and places");
    if (child.hasAttr("digits"))
      return child.emitOpError("has digits, so it must be in a qd.packed");
    children.push_back(&child);
  }
  llvm::stable_sort(children, [](Operation *a, Operation *b) { return number(a, "offset") < number(b, "offset"); });

  uint64_t used = 0;
  for (Operation *child : children) {
    uint64_t start = number(child, "offset"), bytes = footprint(child, symbols), end = SaturatingAdd(start, bytes);
    if (onlyNamesNode(child, bytes, room))
      continue;
    if (end > room)
      return child->emitOpError("ends at byte ") << end << " of a parent that has " << room;
    if (bytes > 0 && start < used)
      return child->emitOpError("starts at byte ") << start << ", inside a sibling that ends at byte " << used;
    used = std::max(used, end);
    if (child->hasAttr("pool") && uint64_t(list(child, "pool").front()) >= treeBytes)
      return child->emitOpError("has a pool outside the tree");
    if (isa<PlaceOp>(child))
      continue;
    auto packed = dyn_cast<PackedOp>(child);
    if (failed(packed ? verifyPacked(packed, symbols) : verifyChildren(child, number(child, "cell"), treeBytes, symbols)))
      return failure();
  }
  return success();
}

/// The size of a leaf is in its field's declaration, so the whole layout is checked when symbols can be looked up.
LogicalResult TreeOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyChildren(*this, getBytes(), getBytes(), symbols);
}

LogicalResult qd::verifyGrid(Operation *node, ArrayRef<int64_t> axes, ArrayRef<int64_t> sizes) {
  if (axes.size() != sizes.size() || llvm::any_of(sizes, [](int64_t size) { return size < 0; }))
    return node->emitOpError("needs one size, not negative, for each axis");
  bool lacksAxes = axes.empty() && !isa<PackedOp>(node);
  if (!isa<DenseOp>(node) && (lacksAxes || llvm::is_contained(sizes, 0) || (isa<DynamicOp>(node) && axes.size() > 1)))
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
  std::map<uint64_t, int64_t> extents;
  for (Operation *node = (*this)->getParentOp(); !isa<TreeOp>(node); node = node->getParentOp())
    for (auto [axis, size] : llvm::zip(list(node, "axes"), list(node, "sizes")))
      extents.try_emplace(axis, 1).first->second *= size;
  // Nodes may skip axes, as they number them alike for all fields. The field then has those that they span, in order.
  bool skipsAxes = !extents.empty() && extents.rbegin()->first >= axes;
  if (skipsAxes && extents.size() != axes)
    return emitOpError("is under an axis that the field lacks");
  SmallVector<int64_t> spanned(axes, 1);
  for (auto [position, extent] : llvm::enumerate(extents))
    spanned[skipsAxes ? position : extent.first] = extent.second;
  return llvm::equal(spanned, shape.take_front(axes)) ? success() : emitOpError("is under nodes of another shape");
}
