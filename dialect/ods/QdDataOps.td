// What a kernel works on: parameters, fields, trees and variables.

#ifndef QD_DATA_OPS_TD
#define QD_DATA_OPS_TD

include "QdAttrs.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

defvar NamesResult = DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>;

def Qd_ParamOp : Qd_Op<"param", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "Declares a scalar or an array that each launch supplies";
  let description = [{
    The value starts at `slot` of the argument block. An array takes one slot for its address and one for each
    run-time extent. It is packed, with its axes in memory in the given `order` (row-major by default), unless it is
    `strided`: then a stride for every dimension follows. Offsets into a `wide` array need 64 bits. The last axis of
    a `thin` array has the extent 1, as in a batch of one.

    Two flags are for exported libraries, and no pass reads them. Integer types have no sign, so `unsigned` says which
    C type to use. `view` says that the two slots after the array's hold the offset and the size of a range of it,
    which the library checks.

    An array takes part in differentiation if it has a `shadow`: an array of the same type for its adjoints or tangents.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<AnyTypeOf<[Qd_Scalar, Qd_NdarrayType]>>:$type,
                       I64Attr:$slot, OptionalAttr<DenseI64ArrayAttr>:$order, UnitAttr:$strided, UnitAttr:$wide,
                       UnitAttr:$thin, UnitAttr:$is_unsigned, UnitAttr:$is_view,
                       OptionalAttr<FlatSymbolRefAttr>:$shadow);
  let assemblyFormat = [{
    $sym_name `slot` $slot (`order` $order^)?
    oilist(`strided` $strided | `wide` $wide | `thin` $thin | `unsigned` $is_unsigned | `view` $is_view |
           `shadow` $shadow)
    attr-dict `:` $type
  }];
  let hasVerifier = 1;
}

def Qd_FieldOp : Qd_Op<"field", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "Declares a field";
  let description = [{
    `origin` has the first index of each axis. The dimensions of the type beyond those are an element's components.
    `unsigned` and `shadow` are as for `qd.param`.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<Qd_FieldType>:$type, DenseI64ArrayAttr:$origin,
                       UnitAttr:$is_unsigned, OptionalAttr<FlatSymbolRefAttr>:$shadow);
  let assemblyFormat = "$sym_name `origin` $origin (`unsigned` $is_unsigned^)? (`shadow` $shadow^)? attr-dict `:` $type";
  let hasVerifier = 1;
}

def Qd_TreeOp : Qd_Op<"tree", [NoTerminator, SingleBlock, HasParent<"::mlir::ModuleOp">,
                               DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "One allocation, and the layout of the fields in it";
  let description = [{
    Its address is in `slot` of the argument block. Only the nodes that the kernel uses need appear. The children
    of the tree, and those of each node, must fit in their parent without overlapping.

    Kernels that are exported together share the trees that have the same `id`. The front end gives one only in IR
    that it shows, so that kernels which differ in nothing else share their code.

    ```mlir
    qd.tree slot 3 bytes 512 {
      qd.dense axes [0, 1] sizes [8, 8] offset 0 cell 8 {
        qd.place @velocity[0] offset 0
        qd.place @velocity[1] offset 4
      }
    }
    ```
  }];
  let arguments = (ins I64Attr:$slot, I64Attr:$bytes, OptionalAttr<I64Attr>:$id);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "`slot` $slot `bytes` $bytes (`id` $id^)? attr-dict-with-keyword $body";
}

defvar HoldersOfNodes = ["TreeOp", "DenseOp", "BitmaskedOp", "PointerOp", "DynamicOp"];
defvar InTree = ParentOneOf<HoldersOfNodes>;
defvar Qd_Pool = ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<3>]>;

class Qd_NodeOp<string mnemonic, dag more = (ins), string syntax = "">
    : Qd_Op<mnemonic, [NoTerminator, SingleBlock, InTree]> {
  let arguments = !con((ins DenseI64ArrayAttr:$axes, DenseI64ArrayAttr:$sizes, I64Attr:$offset, I64Attr:$cell), more);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "`axes` $axes `sizes` $sizes `offset` $offset `cell` $cell " # syntax
                       # " attr-dict-with-keyword $body";
  let hasVerifier = 1;
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::verify() { return verifyGrid(*this, getAxes(), getSizes()); }
  }];
}

def Qd_DenseOp : Qd_NodeOp<"dense"> {
  let summary = "A node of a tree: a row-major grid of cells";
  let description = [{
    The grid starts `offset` bytes into a cell of its parent, and its own cells are `cell` bytes apart. An axis that
    several nodes span is delinearised over their sizes, with the outermost node most significant.
  }];
}

def Qd_PackedOp : Qd_NodeOp<"packed", (ins I64Attr:$word, OptionalAttr<FlatSymbolRefAttr>:$words),
                            "`word` $word (`as` $words^)?"> {
  let summary = "A node of a tree: one word, whose bits hold quantised scalars";
  let description = [{
    The word has `word` bits. It is a row-major grid of cells of `cell` bits, which starts at the least significant bit.
    Its children are places with `digits`.

    `qd-lower-quantised` declares a field of the whole words, and names it in `words`. That field has the axes of the
    others, and one element for each copy of this node.

    ```mlir
    qd.packed axes [0] sizes [4] offset 0 cell 8 word 32 {
      qd.place @heat[0] offset 0 digits <count = 8, is_signed = true> scale 0.25
    }
    ```
  }];
}

def Qd_PlaceOp : Qd_Op<"place", [ParentOneOf<HoldersOfNodes # ["PackedOp"]>,
                                 DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "A leaf of a tree: one component of a field, `offset` bytes into each cell";
  let description = [{
    The field's axes are those that the nodes above it span, in increasing order.

    A field of bytes that no op reads or writes may be placed at the very end of the cell, where it takes no room.
    It only names its node, for ops such as `qd.deactivate`.

    In a `qd.packed` the offset is 0, and the scalar is stored in `digits`. The field's type is the one that accesses
    compute with.

    | With | The digits are |
    | --- | --- |
    | Nothing else | An integer, which wraps |
    | `scale` | An integer that counts multiples of the scale |
    | `exponent` | The fraction of a float after its leading one, below the sign if there is one |
    | `exponent` and `sharers` | The same with the leading digit. `sharers` has the digits of all who use the exponent. |
  }];
  let arguments = (ins FlatSymbolRefAttr:$field, I64Attr:$component, I64Attr:$offset, OptionalAttr<Qd_BitsAttr>:$digits,
                       OptionalAttr<F64Attr>:$scale, OptionalAttr<Qd_BitsAttr>:$exponent,
                       OptionalAttr<TypedArrayAttrBase<Qd_BitsAttr, "bits">>:$sharers);
  let assemblyFormat = [{
    $field `[` $component `]` `offset` $offset (`digits` $digits^)? (`scale` $scale^)? (`exponent` $exponent^)?
    (`sharers` $sharers^)? attr-dict
  }];
}

def Qd_GetOp : Qd_Op<"get", [Pure, NamesResult, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "The value of a parameter or a field";
  let description = [{ With `copy`, it becomes a `qd.private_copy` of that number when layouts are lowered. }];
  let arguments = (ins FlatSymbolRefAttr:$symbol, OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$copy);
  let results = (outs AnyTypeOf<[Qd_Scalar, Qd_NdarrayType, Qd_FieldType]>:$result);
  let assemblyFormat = "$symbol (`copy` $copy^)? attr-dict `:` type($result)";
}

def Qd_ExtentOp : Qd_Op<"extent", [Pure]> {
  let summary = "The length of one axis of an array";
  let arguments = (ins Qd_NdarrayType:$array, I64Attr:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$array `[` $axis `]` attr-dict `:` qualified(type($array))";
  let hasVerifier = 1;
}

def Qd_ViewOp : Qd_Op<"view", [Pure, TypesMatchWith<"the view has the elements of the array", "array", "result",
    "::qd::ViewType::of(::llvm::cast<::mlir::ShapedType>($_self))">]> {
  let summary = "The `size` elements of an array from `offset` on";
  let description = [{
    A view is not passed between functions: its array, offset and size are, and the callee makes it again. A view of a
    view is a view of the array, with the offsets added.
  }];
  let arguments = (ins Qd_NdarrayType:$array, I32:$offset, I32:$size);
  let results = (outs Qd_ViewType:$result);
  let assemblyFormat = "$array `from` $offset `size` $size attr-dict `:` qualified(type($array))";
  let hasVerifier = 1;
}

def Qd_LocalOp : Qd_Op<"local", [NamesResult]> {
  let summary = "A new variable, filled with zeros";
  let description = [{ `variable` is what the user called it. Only the printer reads that. }];
  let arguments = (ins OptionalAttr<StrAttr>:$variable);
  let results = (outs Res<AnyTypeOf<[Qd_LocalType, Qd_BufferType]>, "", [MemAlloc]>:$result);
  let assemblyFormat = "($variable^)? attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Qd_ScratchOp : Qd_Op<"scratch", [Pure]> {
  let summary = "Memory that the tasks of one launch share. All but the kernel's workspace is zero when it starts";
  let arguments = (ins I64Attr:$offset);
  let results = (outs AnyTypeOf<[Qd_LocalType, Qd_BufferType]>:$result);
  let assemblyFormat = "$offset attr-dict `:` type($result)";
}

def Qd_SlotOp : Qd_Op<"slot", [Pure]> {
  let summary = "Reads the argument block, whose slots are 8 bytes each";
  let arguments = (ins I64Attr:$slot);
  let results = (outs AnyTypeOf<[Qd_Scalar, Qd_BufferType]>:$result);
  let assemblyFormat = "$slot attr-dict `:` type($result)";
}

def Qd_PrivateCopyOp : Qd_Op<"private_copy", [Pure]> {
  let summary = "This worker thread's copy of the memory that is at `number` among its task's `copies`";
  let description = [{
    It has the offsets of the original. One worker gets the original itself. The others get zeros, which the runtime adds
    to the original when the task has ended.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$number);
  let results = (outs Qd_BufferType:$result);
  let assemblyFormat = "$number attr-dict `:` qualified(type($result))";
}

def Qd_AtAddressOp : Qd_Op<"at_address", [Pure]> {
  let summary = "The device memory that starts at an address";
  let arguments = (ins I64:$address);
  let results = (outs Qd_BufferType:$result);
  let assemblyFormat = "$address attr-dict `:` qualified(type($result))";
}

#endif
