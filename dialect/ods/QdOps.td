// Everything that TableGen generates the dialect from.

include "QdControlOps.td"
include "QdDataOps.td"
include "QdHostOps.td"
include "QdMemoryOps.td"
include "QdSimtOps.td"
include "QdSparseOps.td"
