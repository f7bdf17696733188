// The dialect's attributes: their definitions, their verifiers, and their conversion for Rust.

#include "Dialect.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qd;

#define GET_ATTRDEF_CLASSES
#include "QdAttrs.cpp.inc"

void QdDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "QdAttrs.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// Verifiers
//===----------------------------------------------------------------------===//

using EmitError = function_ref<InFlightDiagnostic()>;

LogicalResult QdDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  bool isDeclared = false, isOnHolder = false;
#define ACCEPT(name, holder, Kind)                                                                                     \
  if (attribute.getName() == name) {                                                                                   \
    isDeclared = true;                                                                                                 \
    if (op->getName().getStringRef() == holder) {                                                                      \
      isOnHolder = true;                                                                                               \
      if (isa<Kind>(attribute.getValue()))                                                                             \
        return success();                                                                                              \
    }                                                                                                                  \
  }
  QD_FOR_EACH_DISCARDABLE(ACCEPT)
#undef ACCEPT
  if (!isDeclared)
    return op->emitOpError("has the unknown attribute ") << attribute.getName();
  if (!isOnHolder)
    return op->emitOpError("cannot have the attribute ") << attribute.getName();
  return op->emitOpError("has a value of the wrong kind for ") << attribute.getName() << ": " << attribute.getValue();
}

static LogicalResult verifySubgroup(EmitError error, int64_t lanes) {
  // A ballot has 64 bits.
  if (lanes < 1 || lanes > 64 || !llvm::isPowerOf2_64(lanes))
    return error() << "a subgroup must have a power of two of lanes, at most 64";
  return success();
}

template <typename Element> static LogicalResult verifyElements(EmitError error, ArrayAttr list) {
  if (list && !llvm::all_of(list, llvm::IsaPred<Element>))
    return error() << "expected a list of #" << Element::name;
  return success();
}

LogicalResult CpuAttr::verify(EmitError error, int64_t vectorBits, bool, bool, bool, StringRef vectorMath,
                              int64_t workers, int64_t subgroup) {
  if (!llvm::is_contained({0, 128, 256, 512}, vectorBits))
    return error() << "vector_bits must be 128, 256 or 512, or 0 for none";
  if (!vectorMath.empty() && (vectorMath.size() > 1 || !vectorBits))
    return error() << "vector_math must be one letter, and needs vector_bits";
  if (workers < 0)
    return error() << "workers cannot be negative";
  return verifySubgroup(error, subgroup);
}

LogicalResult GpuAttr::verify(EmitError error, Isa isa, StringRef chip, int64_t subgroup, int64_t maxBlockDim,
                              int64_t sharedBytes, bool, int64_t maxBlocks, int64_t residentThreads,
                              int64_t maxParameters, SpirvFeaturesAttr features) {
  if (isa == Isa::spirv_ ? !chip.empty() : chip.empty() || features)
    return error() << "PTX and AMDGCN need a chip, and only SPIR-V has features";
  for (int64_t limit : {maxBlockDim, sharedBytes, maxBlocks, residentThreads, maxParameters})
    if (limit < 1 || !llvm::isUInt<32>(limit))
      return error() << "a limit of a GPU must be positive, and fit in 32 bits";
  return verifySubgroup(error, subgroup);
}

LogicalResult BitsAttr::verify(EmitError error, int64_t first, int64_t count, bool) {
  if (first < 0 || count < 1 || count > 64 - first)
    return error() << "expected one or more of the bits from 0 to 63";
  return success();
}

LogicalResult CopyAttr::verify(EmitError error, int64_t slot, int64_t offset, int64_t bytes, int64_t bits, bool) {
  if ((bits != 32 && bits != 64) || slot < 0 || offset < 0 || bytes < 0 || (offset | bytes) % (bits / 8))
    return error() << "a copy holds whole scalars of 32 or 64 bits";
  return success();
}

LogicalResult SiteAttr::verify(EmitError error, ArrayAttr frames) { return verifyElements<FrameAttr>(error, frames); }

LogicalResult BlocksAttr::verify(EmitError error, int64_t threads, int64_t subgroup, int64_t sharedBytes, bool,
                                 ArrayAttr sites) {
  if (threads < 1 || sharedBytes < 0)
    return error() << "a block needs a thread, and its shared memory cannot be negative";
  return failure(failed(verifySubgroup(error, subgroup)) || failed(verifyElements<SiteAttr>(error, sites)));
}

//===----------------------------------------------------------------------===//
// Conversion for Rust
//
// Rust sees the parameters of an attribute as an array of builtin attributes, in which `unit` stands for an absent one.
//===----------------------------------------------------------------------===//

template <typename Parameter> static Attribute box(Builder builder, Parameter parameter) {
  if constexpr (std::is_base_of_v<Attribute, Parameter>)
    return parameter ? Attribute(parameter) : builder.getUnitAttr();
  else if constexpr (std::is_same_v<Parameter, StringRef>)
    return builder.getStringAttr(parameter);
  else
    return builder.getI64IntegerAttr(static_cast<int64_t>(parameter));
}

template <typename Parameter> static Parameter unbox(Attribute boxed) {
  if constexpr (std::is_base_of_v<Attribute, Parameter>)
    return dyn_cast<Parameter>(boxed);
  else if constexpr (std::is_same_v<Parameter, StringRef>)
    return cast<StringAttr>(boxed).getValue();
  else
    return static_cast<Parameter>(cast<IntegerAttr>(boxed).getInt());
}

template <typename Attr> static Attribute parametersOf(Attr attribute) {
  Builder builder(attribute.getContext());
  auto boxAll = [&](auto... parameters) { return builder.getArrayAttr({box(builder, parameters)...}); };
  return std::apply(boxAll, attribute.getImpl()->getAsKey());
}

template <typename Attr, size_t... Positions>
static Attribute fromParameters(ArrayAttr boxed, std::index_sequence<Positions...>) {
  using Key = typename Attr::ImplType::KeyTy;
  return Attr::get(boxed.getContext(), unbox<std::tuple_element_t<Positions, Key>>(boxed[Positions])...);
}

/// Calls `visit` with a null attribute of the class that has this name.
template <typename... Attrs, typename Visit> static Attribute withClassAmong(StringRef name, Visit visit) {
  Attribute result;
  ((name == Attrs::name ? void(result = visit(Attrs())) : void()), ...);
  return result;
}

template <typename Visit> static MlirAttribute withClass(MlirStringRef name, Visit visit) {
  return wrap(withClassAmong<
#define GET_ATTRDEF_LIST
#include "QdAttrs.cpp.inc"
              >(unwrap(name), visit));
}

extern "C" {

/// Null unless the attribute is of the class that has this name.
MlirAttribute qdAttrGetParameters(MlirStringRef name, MlirAttribute handle) {
  return withClass(name, [&](auto none) {
    auto attribute = dyn_cast<decltype(none)>(unwrap(handle));
    return attribute ? parametersOf(attribute) : Attribute();
  });
}

MlirAttribute qdAttrFromParameters(MlirStringRef name, MlirAttribute parameters) {
  return withClass(name, [&](auto none) {
    using Attr = decltype(none);
    constexpr size_t count = std::tuple_size_v<typename Attr::ImplType::KeyTy>;
    return fromParameters<Attr>(cast<ArrayAttr>(unwrap(parameters)), std::make_index_sequence<count>());
  });
}
}
