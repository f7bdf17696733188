// Generated definitions, and the syntax that ODS cannot describe.

#include "Dialect.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qd;

#include "QdDialect.cpp.inc"
#include "QdEnums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "QdTypes.cpp.inc"
#define GET_OP_CLASSES
#include "QdOps.cpp.inc"

void QdDialect::initialize() {
  registerAttributes();
  addTypes<
#define GET_TYPEDEF_LIST
#include "QdTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "QdOps.cpp.inc"
      >();
}

template <typename MemoryType> static Type parseMemory(AsmParser &parser) {
  SMLoc start = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type element;
  if (parser.parseLess() || parser.parseDimensionList(shape) || parser.parseType(element) || parser.parseGreater())
    return {};
  return parser.getChecked<MemoryType>(start, parser.getContext(), ArrayRef(shape), element);
}

static void printMemory(AsmPrinter &printer, ShapedType type) {
  printer << '<';
  printer.printDimensionList(type.getShape());
  printer << (type.getRank() ? "x" : "") << type.getElementType() << '>';
}

#define MEMORY_SYNTAX(MemoryType)                                                                                      \
  Type MemoryType::parse(AsmParser &parser) { return parseMemory<MemoryType>(parser); }                                \
  void MemoryType::print(AsmPrinter &printer) const { printMemory(printer, *this); }

MEMORY_SYNTAX(NdarrayType)
MEMORY_SYNTAX(ViewType)
MEMORY_SYNTAX(FieldType)
MEMORY_SYNTAX(LocalType)
MEMORY_SYNTAX(BufferType)

/// Puts the name that the text gave each index into its location, from where the printer takes it again.
static void keepNames(Region &body, ArrayRef<OpAsmParser::Argument> indices) {
  for (auto [parsed, index] : llvm::zip(indices, body.getArguments())) {
    StringRef name = parsed.ssaName.name.drop_front();
    bool isMadeUp = name.starts_with("arg") || llvm::isDigit(name.front());
    if (!isMadeUp && !parsed.sourceLoc)
      index.setLoc(NameLoc::get(StringAttr::get(index.getContext(), name), index.getLoc()));
  }
}

template <typename Loop>
static ParseResult parseLoopBody(OpAsmParser &parser, OperationState &state, ArrayRef<OpAsmParser::Argument> indices) {
  Region &body = *state.addRegion();
  if (parser.parseOptionalAttrDictWithKeyword(state.attributes) || parser.parseRegion(body, indices))
    return failure();
  keepNames(body, indices);
  Loop::ensureTerminator(body, parser.getBuilder(), state.location);
  return success();
}

static void printLoopBody(OpAsmPrinter &printer, Operation *loop) {
  printer.printOptionalAttrDictWithKeyword(loop->getAttrs(), {"updates"});
  printer << ' ';
  printer.printRegion(loop->getRegion(0), /*printEntryBlockArgs=*/false, loop->getNumResults() > 0);
}

ParseResult ForOp::parse(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::Argument index;
  OpAsmParser::UnresolvedOperand lower, upper;
  return failure(parser.parseArgument(index, /*allowType=*/true) || parser.parseEqual() || parser.parseOperand(lower) ||
                 parser.parseKeyword("to") || parser.parseOperand(upper) ||
                 parser.resolveOperands(ArrayRef{lower, upper}, index.type, state.operands) ||
                 parseLoopBody<ForOp>(parser, state, index));
}

void ForOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printer.printRegionArgument(getBody().getArgument(0));
  printer << " = " << getLower() << " to " << getUpper();
  printLoopBody(printer, *this);
}

static ParseResult parseReductions(OpAsmParser &parser, OperationState &state) {
  SmallVector<int32_t> updates;
  auto parseUpdate = [&]() -> ParseResult {
    SMLoc start = parser.getCurrentLocation();
    StringRef word;
    if (parser.parseKeyword(&word))
      return failure();
    std::optional<Update> update = symbolizeUpdate(word);
    if (!update)
      return parser.emitError(start, "unknown update '") << word << "'";
    updates.push_back(static_cast<int32_t>(*update));
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseUpdate))
    return failure();
  state.addAttribute("updates", parser.getBuilder().getDenseI32ArrayAttr(updates));
  return parser.parseArrowTypeList(state.types);
}

ParseResult ParallelOp::parse(OpAsmParser &parser, OperationState &state) {
  constexpr auto parens = AsmParser::Delimiter::Paren;
  SmallVector<OpAsmParser::Argument> indices;
  if (parser.parseArgumentList(indices, parens, /*allowType=*/true))
    return failure();
  auto types = llvm::map_to_vector(indices, [](const OpAsmParser::Argument &index) { return index.type; });
  auto parseBounds = [&]() -> ParseResult {
    SMLoc start = parser.getCurrentLocation();
    SmallVector<OpAsmParser::UnresolvedOperand> bounds;
    return failure(parser.parseOperandList(bounds, parens) ||
                   parser.resolveOperands(bounds, types, start, state.operands));
  };
  if (parser.parseEqual() || parseBounds() || parser.parseKeyword("to") || parseBounds())
    return failure();
  if (succeeded(parser.parseOptionalKeyword("reduce")) && parseReductions(parser, state))
    return failure();
  return parseLoopBody<ParallelOp>(parser, state, indices);
}

void ParallelOp::print(OpAsmPrinter &printer) {
  printer << " (";
  llvm::interleaveComma(getBody().getArguments(), printer, [&](BlockArgument i) { printer.printRegionArgument(i); });
  printer << ") = (" << getLower() << ") to (" << getUpper() << ")";
  if (getNumResults()) {
    printer << " reduce [";
    llvm::interleaveComma(*getUpdates(), printer, [&](int32_t update) { printer << stringifyUpdate(Update(update)); });
    printer << ']';
    printer.printArrowTypeList(getResultTypes());
  }
  printLoopBody(printer, *this);
}
