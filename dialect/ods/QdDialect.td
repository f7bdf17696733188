// The dialect, its types and its enums.

#ifndef QD_DIALECT_TD
#define QD_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinTypeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

include "QdDiscardableAttrs.td"

def Qd_Dialect : Dialect {
  let name = "qd";
  let cppNamespace = "::qd";
  let summary = "Kernels, their loops and their memory";
  let description = [{
    A module holds one `qd.kernel`, the functions that it calls, and declarations of the parameters, fields and
    trees that they use. Arithmetic is `arith` and `math`; branching is `scf`.

    Facts about the module and about upstream's ops are the attributes below. Any other `qd.*` attribute is an error.

    | Name | On | Value | Meaning |
    | --- | --- | --- | --- |
}] # !interleave(!foreach(attr, Qd_Discardables, attr.tableRow), "") # "  ";
  let extraClassDeclaration = [{
    /// Ops that Rust has erased, and that its handles may still point to. See `qdOperationRetire`.
    std::vector<::mlir::Operation *> retired;

    void registerAttributes();

#define QD_FOR_EACH_DISCARDABLE(X) }] # !interleave(!foreach(attr, Qd_Discardables, attr.macroCall), " ") # "\n";
  let hasOperationAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

class Qd_MemoryType<string name, string keyword> : TypeDef<Qd_Dialect, name, [ShapedTypeInterface]> {
  let mnemonic = keyword;
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "::mlir::Type":$elementType);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static }] # name # [{Type of(::mlir::ShapedType like) {
      return get(like.getContext(), like.getShape(), like.getElementType());
    }
    bool hasRank() const { return true; }
    ::mlir::ShapedType cloneWith(std::optional<::llvm::ArrayRef<int64_t>> shape, ::mlir::Type element) const {
      return get(getContext(), shape.value_or(getShape()), element);
    }
  }];
}

def Qd_NdarrayType : Qd_MemoryType<"Ndarray", "ndarray"> {
  let summary = "An array that the caller passes";
  let description = [{
    Extents are run-time values. The trailing static dimensions are the components of an element:
    `!qd.ndarray<?x?x3xf32>` is a two-dimensional array of 3-vectors.
  }];
}

def Qd_ViewType : Qd_MemoryType<"View", "view"> {
  let summary = "A range of the elements of a one-dimensional array";
  let description = [{ `!qd.view<?x3xf32>` is a range of 3-vectors. Its indices count from the start of the range. }];
}

def Qd_FieldType : Qd_MemoryType<"Field", "field"> {
  let summary = "An array whose shape and layout are known when compiling";
  let description = [{ A `qd.tree` says where each component lives. }];
}

def Qd_LocalType : Qd_MemoryType<"Local", "local"> {
  let summary = "A variable, or a row-major table of them";
}

def Qd_BufferType : Qd_MemoryType<"Buffer", "buffer"> {
  let summary = "Flat memory, indexed in units of its element type";
  let description = [{ The only memory type that remains once layouts are lowered: `!qd.buffer<?xf32>`. }];
}

def Qd_Memory : AnyTypeOf<[Qd_NdarrayType, Qd_ViewType, Qd_FieldType, Qd_LocalType, Qd_BufferType], "qd memory",
                          "::mlir::ShapedType">;
def Qd_Scalar : AnyTypeOf<[AnySignlessInteger, AnyFloat], "integer or float">;
def Qd_Index : AnyTypeOf<[I32, I64], "i32 or i64">;

def Qd_Update : I32EnumAttr<"Update", "how a new value is combined with an old one", [
    I32EnumAttrCase<"Add", 0, "add">, I32EnumAttrCase<"Mul", 1, "mul">, I32EnumAttrCase<"Min", 2, "min">,
    I32EnumAttrCase<"Max", 3, "max">, I32EnumAttrCase<"UnsignedMin", 4, "umin">,
    I32EnumAttrCase<"UnsignedMax", 5, "umax">, I32EnumAttrCase<"And", 6, "bit_and">, I32EnumAttrCase<"Or", 7, "bit_or">,
    I32EnumAttrCase<"Xor", 8, "bit_xor">, I32EnumAttrCase<"Exchange", 9, "exchange">]> {
  let cppNamespace = "::qd";
}

class Qd_Op<string mnemonic, list<Trait> traits = []> : Op<Qd_Dialect, mnemonic, traits>;

#endif
