// Ops that involve the runtime: printing, failing, stopping and random numbers.

#ifndef QD_HOST_OPS_TD
#define QD_HOST_OPS_TD

include "QdDialect.td"

def Qd_PrintOp : Qd_Op<"print"> {
  let summary = "Hands a message and some values to the host";
  let description = [{ The message is data for the front end, which formats it. No pass looks inside. }];
  let arguments = (ins StrAttr:$message, Variadic<Qd_Scalar>:$values);
  let assemblyFormat = "$message (`(` $values^ `:` type($values) `)`)? attr-dict";
}

def Qd_AssertOp : Qd_Op<"assert"> {
  let summary = "Ends the launch unless a condition holds";
  let description = [{
    On failure the message, the values and the op's chain of locations go into the launch's error record. Nothing
    after the op runs on that worker, and the others stop at their next `qd.poll`. A `debug` check is dropped
    unless the module has the attribute `qd.debug`.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message, Variadic<Qd_Scalar>:$values, UnitAttr:$debug);
  let assemblyFormat = "(`debug` $debug^)? $condition `,` $message (`(` $values^ `:` type($values) `)`)? attr-dict";
}

def Qd_PollOp : Qd_Op<"poll"> {
  let summary = "Returns from the function if the launch has been cancelled";
  let description = [{ With `stack`, it first fails the launch if the thread's stack is nearly full. }];
  let arguments = (ins UnitAttr:$stack);
  let assemblyFormat = "(`stack` $stack^)? attr-dict";
}

def Qd_RandomOp : Qd_Op<"random"> {
  let summary = "64 random bits";
  let description = [{
    They depend only on the launch's seed, the iteration, and the draws that the iteration has made, so threads and
    vector widths do not change them.
  }];
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Qd_ClockOp : Qd_Op<"clock"> {
  let summary = "The ticks of the device's clock, from any start";
  let description = [{
    It keeps its order with accesses to memory, but arithmetic may move across it. SPIR-V has no clock, and gives 0.
  }];
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Qd_ExitOp : Qd_Op<"exit"> {
  let summary = "Ends this thread of a GPU, after a check has failed";
  let description = [{
    It is the last op before its block's terminator.
  }];
  let assemblyFormat = "attr-dict";
}

#endif
