// Loads, stores and atomics.

#ifndef QD_MEMORY_OPS_TD
#define QD_MEMORY_OPS_TD

include "QdDialect.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class IsElement<string name> : TypesMatchWith<name # " has the element type of the memory", "memory", name,
                                              "::llvm::cast<::mlir::ShapedType>($_self).getElementType()">;

defvar Element = "$memory `[` ($indices^ `:` type($indices))? `]`";
defvar MemoryType = " attr-dict `:` type($memory)";

// An op on one scalar of some memory. It has an index for each dimension, components included.
class Qd_AccessOp<string mnemonic, list<Trait> traits> : Qd_Op<mnemonic, traits> {
  let hasVerifier = 1;
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::verify() { return verifyAccess(*this, getMemory(), getIndices()); }
  }];
}

def Qd_LoadOp : Qd_AccessOp<"load", [IsElement<"result">]> {
  let summary = "Reads a scalar";
  let arguments = (ins Arg<Qd_Memory, "", [MemRead]>:$memory, Variadic<Qd_Index>:$indices);
  let results = (outs Qd_Scalar:$result);
  let assemblyFormat = !strconcat(Element, MemoryType);
}

def Qd_VolatileLoadOp : Qd_AccessOp<"volatile_load", [IsElement<"result">]> {
  let summary = "Reads a scalar that another iteration may be writing; never merged, moved or dropped";
  let arguments = (ins Arg<Qd_Memory, "", [MemRead, MemWrite]>:$memory, Variadic<Qd_Index>:$indices);
  let results = (outs Qd_Scalar:$result);
  let assemblyFormat = !strconcat(Element, MemoryType);
}

def Qd_StoreOp : Qd_AccessOp<"store", [IsElement<"value">]> {
  let summary = "Writes a scalar";
  let arguments = (ins Qd_Scalar:$value, Arg<Qd_Memory, "", [MemWrite]>:$memory, Variadic<Qd_Index>:$indices);
  let assemblyFormat = !strconcat("$value `,` ", Element, MemoryType);
}

def Qd_AtomicOp : Qd_AccessOp<"atomic", [IsElement<"value">, IsElement<"result">]> {
  let summary = "Updates a scalar in one step, and returns what it was";
  let description = [{
    `min` and `max` are signed on integers, and on floats ignore a NaN. `fast` gives the flags of fast math to a float
    update that becomes plain before rounding is decided. One that has `any_order` only hands out room: no result of the
    kernel depends on what it returns to whom.
  }];
  let arguments = (ins Qd_Update:$update, Qd_Scalar:$value, Arg<Qd_Memory, "", [MemRead, MemWrite]>:$memory,
                       Variadic<Qd_Index>:$indices, UnitAttr:$fast, UnitAttr:$any_order);
  let results = (outs Qd_Scalar:$result);
  let assemblyFormat = !strconcat("$update $value `,` ", Element, " (`fast` $fast^)?", MemoryType);
  let extraClassDefinition = "";
}

def Qd_CompareSwapOp : Qd_AccessOp<"compare_swap", [IsElement<"expected">, IsElement<"value">, IsElement<"result">]> {
  let summary = "Writes an integer if it equals `expected`, in one step, and returns what it was";
  let arguments = (ins AnySignlessInteger:$expected, AnySignlessInteger:$value,
                       Arg<Qd_Memory, "", [MemRead, MemWrite]>:$memory, Variadic<Qd_Index>:$indices);
  let results = (outs AnySignlessInteger:$result);
  let assemblyFormat = !strconcat("$expected `,` $value `,` ", Element, MemoryType);
}

def Qd_Lanes : FixedVectorOfRankAndType<[1], [AnySignlessInteger, AnyFloat]>;
def Qd_Mask : FixedVectorOfRankAndType<[1], [I1]>;
def Qd_LaneOffsets : AnyTypeOf<[Qd_Index, FixedVectorOfRankAndType<[1], [I32, I64]>]>;

class MaskFits<string name> : TypesMatchWith<"the mask has one bit for each lane", name, "mask",
    "::llvm::cast<::mlir::VectorType>($_self).clone(::mlir::IntegerType::get($_self.getContext(), 1))">;

defvar Lanes = "$memory `[` $offset `:` type($offset) `]` (`stride` $stride^)? `if` $mask attr-dict `:` "
               # "qualified(type($memory)) `,` ";

def Qd_MaskedLoadOp : Qd_Op<"masked_load", [MaskFits<"result">]> {
  let summary = "Reads a scalar for each active lane";
  let description = [{
    Lane *l* reads at `offset + l * stride`, or at `offset[l]` when that is a vector. Inactive lanes touch no memory
    and get an arbitrary value. `prefetch` fetches into the cache what the op would read that many vectors further on.
  }];
  let arguments = (ins Arg<Qd_BufferType, "", [MemRead]>:$memory, Qd_LaneOffsets:$offset, Qd_Mask:$mask,
                       OptionalAttr<I64Attr>:$stride, OptionalAttr<I64Attr>:$prefetch);
  let results = (outs Qd_Lanes:$result);
  let assemblyFormat = !strconcat(Lanes, "type($result)");
  let hasVerifier = 1;
}

def Qd_MaskedStoreOp : Qd_Op<"masked_store", [MaskFits<"value">]> {
  let summary = "Writes a scalar for each active lane";
  let description = [{ Addresses are those of `qd.masked_load`. Where lanes collide, the last one wins. }];
  let arguments = (ins Qd_Lanes:$value, Arg<Qd_BufferType, "", [MemWrite]>:$memory, Qd_LaneOffsets:$offset,
                       Qd_Mask:$mask, OptionalAttr<I64Attr>:$stride,
                       OptionalAttr<I64Attr>:$prefetch);
  let assemblyFormat = !strconcat("$value `,` ", Lanes, "type($value)");
  let hasVerifier = 1;
}

#endif
