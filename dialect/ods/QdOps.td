// Everything that TableGen generates the dialect from.

include "QdAutodiffOps.td"
include "QdControlOps.td"
include "QdDataOps.td"
include "QdHostOps.td"
include "QdMemoryOps.td"
include "QdScheduleOps.td"
include "QdSimtOps.td"
include "QdSparseOps.td"
