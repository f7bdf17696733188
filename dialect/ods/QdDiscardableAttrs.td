// The `qd.*` attributes that ops of other dialects may carry.
//
// This one list gives the verifier in ../cpp/Attributes.cpp, the typed keys in Rust, and the table in the reference.

#ifndef QD_DISCARDABLE_ATTRS_TD
#define QD_DISCARDABLE_ATTRS_TD

class Qd_Discardable<string name_, string holder_, string cppType_, string summary_> {
  string name = "qd." # name_;
  // The op that may carry it.
  string holder = holder_;
  string cppType = cppType_;
  string summary = summary_;

  string macroCall = "X(\"" # name # "\", \"" # holder # "\", " # cppType # ")";
  string tableRow = "    | `" # name # "` | `" # holder # "` | `" # cppType # "` | " # summary # " |\n";
}

class Qd_ModuleAttr<string name, string cppType, string summary>
    : Qd_Discardable<name, "builtin.module", cppType, summary>;

// A spelling that an earlier release printed. `qd-upgrade` rewrites it, so no other pass sees it.
class Qd_Former<string name, string holder, string cppType, string now>
    : Qd_Discardable<name, holder, cppType, "Upgraded to " # now>;

class Qd_FormerCpuAttr<string name, string cppType> : Qd_Former<name, "builtin.module", cppType, "`#qd.cpu`">;

// The name of each record, without its prefix, is that of the key in Rust.
def Qd_CPU : Qd_ModuleAttr<"target", "CpuAttr", "The processor to compile for">;
def Qd_GPU : Qd_ModuleAttr<"target", "GpuAttr", "The GPU to compile for">;
def Qd_DEBUG : Qd_ModuleAttr<"debug", "UnitAttr", "Keep the assertions that are marked `debug`, and detect races">;
def Qd_CHECK_BOUNDS : Qd_ModuleAttr<"check_bounds", "UnitAttr", "Check every index">;
def Qd_FAST_MATH : Qd_ModuleAttr<"fast_math", "UnitAttr", "The ops had fast-math flags before rounding was decided">;
def Qd_DETERMINISTIC : Qd_ModuleAttr<"deterministic", "UnitAttr", "Results must not depend on threads or on the target">;
def Qd_SHARED_LIMIT : Qd_ModuleAttr<"shared_limit", "IntegerAttr", "The bytes of shared memory that a block may have">;
def Qd_GRAPH : Qd_ModuleAttr<"graph", "UnitAttr", "A GPU is to record the tasks, for launches that come again">;
def Qd_ROUNDS_PER_WAIT : Qd_ModuleAttr<"rounds_per_wait", "IntegerAttr",
    "How many rounds of a `qd.repeat` the host should queue on a GPU before it waits for the condition">;
def Qd_TEAMS : Qd_ModuleAttr<"teams", "UnitAttr",
    "On CUDA and AMD, the lanes of a subgroup may share the inner loops of one iteration">;
def Qd_WIDE_ACCESSES : Qd_ModuleAttr<"wide_accesses", "UnitAttr",
    "On CUDA and AMD, a thread is to take adjacent elements where one access can move them">;
def Qd_DISJOINT : Qd_ModuleAttr<"disjoint", "UnitAttr", "No array or tree that the kernel writes overlaps another">;
def Qd_PROFILE : Qd_ModuleAttr<"profile", "StringAttr", "The name under which the profiler lists the tasks">;
def Qd_TAPE_SLOT : Qd_ModuleAttr<"tape_slot", "IntegerAttr",
    "The slot with the address of a gradient kernel's tape. The next slot has its capacity in 4-byte words.">;

def Qd_COUNTED : Qd_Discardable<"counted", "scf.while", "UnitAttr",
    "It was a counted loop, and the first argument of its body is the index">;
def Qd_INDEPENDENT : Qd_Discardable<"independent", "scf.for", "UnitAttr",
    "No iteration touches memory that another writes">;
def Qd_UNLIKELY : Qd_Discardable<"unlikely", "scf.if", "UnitAttr", "Its first branch almost never runs">;
def Qd_EXCLUSIVE : Qd_Discardable<"exclusive", "func.func", "UnitAttr", "Only one worker thread ever runs it">;

def Qd_FORMER_GPU : Qd_Former<"gpu", "builtin.module", "StringAttr",
    "the `#qd.gpu` of a typical device of this name: `vulkan`, `metal`, or a chip such as `sm_90` or `gfx1100`">;
def Qd_FORMER_VECTOR_BITS : Qd_FormerCpuAttr<"vector_bits", "IntegerAttr">;
def Qd_FORMER_WORKERS : Qd_FormerCpuAttr<"workers", "IntegerAttr">;
def Qd_FORMER_SUBGROUP : Qd_FormerCpuAttr<"subgroup", "IntegerAttr">;
def Qd_FORMER_HAS_FMA : Qd_FormerCpuAttr<"has_fma", "UnitAttr">;
def Qd_FORMER_CHEAP_MASKS : Qd_FormerCpuAttr<"cheap_masks", "UnitAttr">;
def Qd_FORMER_VECTOR_MATH : Qd_FormerCpuAttr<"vector_math", "StringAttr">;
def Qd_FORMER_VECTOR_MATH_BITS : Qd_FormerCpuAttr<"vector_math_bits", "IntegerAttr">;
def Qd_FORMER_PARAM_PARTNER : Qd_Former<"partner", "qd.param", "FlatSymbolRefAttr", "`shadow`">;
def Qd_FORMER_FIELD_PARTNER : Qd_Former<"partner", "qd.field", "FlatSymbolRefAttr", "`shadow`">;
def Qd_FORMER_CELLS : Qd_Former<"cells", "qd.parallel", "FlatSymbolRefAttr", "`cells`">;
def Qd_FORMER_VISITS : Qd_Former<"visits", "qd.is_active", "UnitAttr", "`visits`">;

defvar Qd_Discardables = !listconcat(!filter(attr, !instances<Qd_Discardable>(), !not(!isa<Qd_Former>(attr))),
                                     !foreach(attr, !instances<Qd_Former>(), !cast<Qd_Discardable>(attr)));

#endif
