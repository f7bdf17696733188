// Sparse nodes of trees, and the ops on their cells.
//
// An inactive cell reads as zero, and a write activates its cell. An op names a node by a field that is placed in it.

#ifndef QD_SPARSE_OPS_TD
#define QD_SPARSE_OPS_TD

include "QdDataOps.td"

def Qd_BitmaskedOp : Qd_NodeOp<"bitmasked"> {
  let summary = "A node of a tree: a grid of cells, and after it a bit for each that says if it is active";
}

def Qd_PointerOp : Qd_NodeOp<"pointer", (ins Qd_Pool:$pool), "`pool` $pool"> {
  let summary = "A node of a tree: a table with the number of each active cell's block";
  let description = [{
    `pool` says where the blocks are: a byte offset in the tree, how many there are, and the number of axes that this
    node and those above it span.
  }];
}

def Qd_DynamicOp : Qd_NodeOp<"dynamic", (ins ConfinedAttr<I64Attr, [IntPositive]>:$chunk, Qd_Pool:$pool),
                             "`chunk` $chunk `pool` $pool"> {
  let summary = "A node of a tree: a list, as its length and a table of blocks of `chunk` cells";
}

class Qd_CellOp<string mnemonic, list<OpVariableDecorator> effects, dag result = (outs), dag more = (ins)>
    : Qd_Op<mnemonic> {
  let arguments = !con((ins Arg<Qd_FieldType, "", effects>:$memory, Variadic<Qd_Index>:$indices), more);
  let results = result;
  let assemblyFormat = "$memory `[` ($indices^ `:` type($indices))? `]` attr-dict `:` qualified(type($memory))";
  let hasVerifier = 1;
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::verify() { return verifyAccess(*this, getMemory(), getIndices()); }
  }];
}

def Qd_IsActiveOp : Qd_CellOp<"is_active", [MemRead], (outs I1:$result),
    (ins UnitAttr:$visits, OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$guard_rank, UnitAttr:$was_active)> {
  let summary = "Whether a cell is active";
  let description = [{
    | Attribute | Meaning |
    | --- | --- |
    | `visits` | It starts each iteration of a serial loop over the indices of the field |
    | `guard_rank` | It guards a parallel loop over cells, and no two iterations share this many leading indices |
    | `was_active` | The cell must also have been active when its node's snapshot was taken |
  }];
}

def Qd_ActiveRunOp : Qd_CellOp<"active_run", [MemRead], (outs I32:$first, I32:$end),
    (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$axis)> {
  let summary = "The next range of indices on one axis that may have active cells";
  let description = [{
    The indices on the earlier axes are fixed, that on `axis` is where the search starts, and those on the later axes
    are ignored. No cell is active from the start up to `first`. The range from `first` up to `end` may hold inactive
    cells too. It is empty only if nothing is left, and then both are the end of the axis.
  }];
}

def Qd_ActivateOp : Qd_CellOp<"activate", [MemRead, MemWrite]> {
  let summary = "Activates a cell and those that hold it";
}

def Qd_DeactivateOp : Qd_CellOp<"deactivate", [MemRead, MemWrite]> {
  let summary = "Deactivates a cell of a sparse node with all that it holds, or empties a list";
}

def Qd_LengthOp : Qd_CellOp<"length", [MemRead], (outs I32:$result)> {
  let summary = "The length of the list that a cell is in";
}

def Qd_AppendOp : Qd_CellOp<"append", [MemRead, MemWrite], (outs I32:$result)> {
  let summary = "Lengthens the list that a cell is in by one, and returns the old length";
}

def Qd_AddressOp : Qd_CellOp<"address", [MemRead], (outs I64:$result)> {
  let summary = "The address of a scalar of any field, or 0 if it is inactive";
}

#endif
