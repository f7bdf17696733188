// Structured attributes: what a target can do, where bits are, and what the host must know to launch a task.
//
// Rust gets a plain struct for each. So that one template in ../cpp/Attributes.cpp can convert them all, a parameter is
// one of the kinds below, or an enum.

#ifndef QD_ATTRS_TD
#define QD_ATTRS_TD

include "QdDialect.td"

class Qd_IntParameter<string summary, int default = 0>
    : DefaultValuedParameter<"int64_t", !cast<string>(default), summary>;
class Qd_FlagParameter<string summary, string default = "false"> : DefaultValuedParameter<"bool", default, summary>;
class Qd_TextParameter<string summary> : StringRefParameter<summary, "\"\"">;
class Qd_IntsParameter<string summary> : OptionalParameter<"::mlir::DenseI64ArrayAttr", summary>;
class Qd_NestedParameter<AttrDef inner, string summary> : OptionalParameter<inner.cppClassName, summary> {
  AttrDef nested = inner;
}
class Qd_ListParameter<AttrDef inner, string summary> : OptionalParameter<"::mlir::ArrayAttr", summary> {
  AttrDef element = inner;
}
class Qd_EnumParameter<EnumInfo info, string about> : EnumParameter<info> {
  EnumInfo enum = info;
  let summary = about;
}

class Qd_Attr<string name, string keyword> : AttrDef<Qd_Dialect, name> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
}

class Qd_Enum<string name, string summary, list<string> keywords>
    : I32Enum<name, summary, !foreach(at, !range(keywords), I32EnumCase<keywords[at] # "_", at, keywords[at]>)> {
  let cppNamespace = "::qd";
}

//===----------------------------------------------------------------------===//
// Targets
//===----------------------------------------------------------------------===//

def Qd_CpuAttr : Qd_Attr<"Cpu", "cpu"> {
  let summary = "What code for a processor may use";
  let description = [{
    With the defaults, code stays scalar and calls the C library for functions.

    ```mlir
    module attributes {qd.target = #qd.cpu<vector_bits = 256, fma = true, workers = 8>} { ... }
    ```
  }];
  let parameters = (ins
    Qd_IntParameter<"the width of a vector register">:$vector_bits,
    Qd_FlagParameter<"whether loops may be vectorised", "true">:$vectorise,
    Qd_FlagParameter<"whether it has a fused multiply-add">:$fma,
    Qd_FlagParameter<"whether masked stores and gathers cost about what their lanes would unmasked">:$cheap_masks,
    Qd_TextParameter<"the letter for its vectors in the names of the C library's vector functions">:$vector_math,
    Qd_IntParameter<"how many threads may share a task, or 0 if that is unknown">:$workers,
    Qd_IntParameter<"the lanes in a subgroup, for kernels that are written for GPUs", 32>:$subgroup);
  let genVerifyDecl = 1;
}

def Qd_SpirvFeaturesAttr : Qd_Attr<"SpirvFeatures", "spirv_features"> {
  let summary = "What SPIR-V may use beyond 32-bit floats, 32- and 64-bit integers and device addresses";
  let description = [{ Each list has widths in bits. }];
  let parameters = (ins
    Qd_IntsParameter<"further integers">:$narrow_ints,
    Qd_IntsParameter<"further floats">:$other_floats,
    Qd_IntsParameter<"integers with atomics in device memory">:$int_atomics,
    Qd_IntsParameter<"integers with atomics in shared memory">:$shared_int_atomics,
    Qd_IntsParameter<"floats with an atomic addition in device memory">:$float_additions,
    Qd_IntsParameter<"floats with an atomic addition in shared memory">:$shared_float_additions,
    Qd_IntsParameter<"floats for which the driver can respect NaN, infinity and the sign of zero">:$exact_specials,
    Qd_IntsParameter<"floats for which the driver can flush denormals to zero">:$flushes_denormals,
    Qd_IntsParameter<"floats for which the driver can be told to round to nearest">:$rounds_to_nearest,
    Qd_FlagParameter<"whether the driver loads from a uniform address even when no lane is active">:$loads_when_idle);
}

def Qd_Isa : Qd_Enum<"Isa", "the form of code that a GPU's driver takes", ["spirv", "ptx", "amdgcn"]>;

def Qd_GpuAttr : Qd_Attr<"Gpu", "gpu"> {
  let summary = "What a GPU can do";
  let description = [{ In IR that is written by hand, `qd.gpu = "sm_90"` stands for a typical device of that name. }];
  let parameters = (ins
    Qd_EnumParameter<Qd_Isa, "the form of its code">:$isa,
    Qd_TextParameter<"the chip, as LLVM spells it, for PTX and AMDGCN">:$chip,
    Qd_IntParameter<"the lanes in a subgroup", 32>:$subgroup,
    Qd_IntParameter<"the most threads in a block", 1024>:$max_block_dim,
    Qd_IntParameter<"the most bytes of shared memory in a block", 32768>:$shared_bytes,
    Qd_FlagParameter<"whether its threads are in hardware, so that barriers are cheap", "true">:$lockstep,
    Qd_IntParameter<"the most blocks in a grid", 65535>:$max_blocks,
    Qd_IntParameter<"about how many threads keep all of it busy", 131072>:$resident_threads,
    Qd_IntParameter<"the most 8-byte parameters that a launch can pass directly", 16>:$max_parameters,
    Qd_NestedParameter<Qd_SpirvFeaturesAttr, "what SPIR-V may use">:$features);
  let genVerifyDecl = 1;
}

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

def Qd_BitsAttr : Qd_Attr<"Bits", "bits"> {
  let summary = "Some neighbouring bits in a cell of a `qd.packed`";
  let parameters = (ins
    Qd_IntParameter<"the least significant of them">:$first,
    Qd_IntParameter<"how many there are">:$count,
    Qd_FlagParameter<"whether they hold negative numbers too">:$is_signed);
  let genVerifyDecl = 1;
}

//===----------------------------------------------------------------------===//
// Launching
//===----------------------------------------------------------------------===//

def Qd_FrameAttr : Qd_Attr<"Frame", "frame"> {
  let summary = "One call in the user's source";
  let parameters = (ins Qd_TextParameter<"the function">:$function, Qd_TextParameter<"its file">:$file,
                        Qd_IntParameter<"the line">:$line);
}

def Qd_SiteAttr : Qd_Attr<"Site", "site"> {
  let summary = "A place in the user's source that the runtime may have to report";
  let parameters = (ins Qd_ListParameter<Qd_FrameAttr, "the calls that lead there, outermost first">:$frames);
  let genVerifyDecl = 1;
}

def Qd_BlocksAttr : Qd_Attr<"Blocks", "blocks"> {
  let summary = "How a CPU runs a task whose iterations are threads that work together";
  let parameters = (ins
    Qd_IntParameter<"the threads in a block">:$threads,
    Qd_IntParameter<"the lanes in a subgroup">:$subgroup,
    Qd_IntParameter<"the shared memory of a block">:$shared_bytes,
    Qd_FlagParameter<"whether races and divergent barriers are errors">:$checked,
    Qd_ListParameter<Qd_SiteAttr, "each call into the runtime, which names itself by its position here">:$sites);
  let genVerifyDecl = 1;
}

def Qd_CopyAttr : Qd_Attr<"Copy", "copy"> {
  let summary = "Memory that a task only adds to, so that each worker thread of a CPU can add to a copy of its own";
  let parameters = (ins
    Qd_IntParameter<"the slot with the address of the array or the tree">:$slot,
    Qd_IntParameter<"the first byte from there on">:$offset,
    Qd_IntParameter<"how many bytes, or 0 for all of an array">:$bytes,
    Qd_IntParameter<"the width of a scalar", 32>:$bits,
    Qd_FlagParameter<"whether the scalars are floats">:$is_float);
  let genVerifyDecl = 1;
}

def Qd_GridSize : Qd_Enum<"GridSize", "how many threads a task has on a GPU",
                          ["single", "each", "exact", "bounded", "resident"]>;

def Qd_GridAttr : Qd_Attr<"Grid", "grid"> {
  let summary = "The threads that run a task on a GPU";
  let description = [{
    | `size` | Threads |
    | --- | --- |
    | `single` | One, for a serial task |
    | `each` | One for each iteration. The loop strides over the grid, so fewer are right too. |
    | `exact` | One for each iteration, and the task has no loop left |
    | `bounded` | As `each`, but no more than fill the device, as each block ends with an atomic |
    | `resident` | As many as fill the device, as only the device knows the loop's bounds |
  }];
  let parameters = (ins
    Qd_EnumParameter<Qd_GridSize, "how the host chooses their number">:$size,
    Qd_IntParameter<"the slot with the number of iterations, for `each`, `exact` and `bounded`">:$count_slot,
    Qd_IntParameter<"the threads in a block", 1>:$block_dim);
}

def Qd_HostOperation : Qd_Enum<"HostOperation", "integer arithmetic that the host does before a launch", [
    "constant", "overlap", "signed", "unsigned", "add", "sub", "mul", "div", "min", "max", "unsigned_min",
    "unsigned_max", "shift_right", "and", "or", "xor", "less", "differs", "select", "product", "reciprocal"]>;

def Qd_HostStepAttr : Qd_Attr<"HostStep", "host_step"> {
  let summary = "One instruction that the host runs on the argument block, whose result becomes a further slot";
  let parameters = (ins
    Qd_EnumParameter<Qd_HostOperation, "what it computes">:$operation,
    Qd_IntParameter<"the width of the operands", 64>:$bits,
    Qd_IntsParameter<"the slots of the operands">:$operands,
    Qd_IntParameter<"the value of a `constant`">:$value);
}

def Qd_MessageAttr : Qd_Attr<"Message", "message"> {
  let summary = "A print or a check that a GPU's threads report by its number";
  let parameters = (ins
    Qd_TextParameter<"the message of the op">:$text,
    Qd_IntParameter<"how many values come with it">:$values,
    Qd_NestedParameter<Qd_SiteAttr, "where a check is; a print has none">:$site);
}

#endif
