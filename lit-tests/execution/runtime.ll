; A stand-in for the runtime: one thread, and values printed as 64-bit integers.

@text = private constant [5 x i8] c"%.*s\00"
@value = private constant [6 x i8] c" %lld\00"

declare i32 @printf(ptr, ...)
declare i32 @putchar(i32)
declare void @exit(i32)

define i32 @qd_poll(ptr %control) {
  ret i32 0
}

define i32 @qd_poll_stack(ptr %control) {
  ret i32 0
}

define void @qd_print(ptr %control, ptr %text, i64 %bytes, ptr %values, i64 %count) {
start:
  %length = trunc i64 %bytes to i32
  call i32 (ptr, ...) @printf(ptr @text, i32 %length, ptr %text)
  br label %test
test:
  %at = phi i64 [0, %start], [%next, %print]
  %more = icmp slt i64 %at, %count
  br i1 %more, label %print, label %done
print:
  %place = getelementptr i64, ptr %values, i64 %at
  %value = load i64, ptr %place
  call i32 (ptr, ...) @printf(ptr @value, i64 %value)
  %next = add i64 %at, 1
  br label %test
done:
  call i32 @putchar(i32 10)
  ret void
}

define void @qd_fail(ptr %control, ptr %text, i64 %bytes, ptr %values, i64 %count) {
  call void @qd_print(ptr %control, ptr %text, i64 %bytes, ptr %values, i64 %count)
  call void @exit(i32 1)
  unreachable
}

; Runs a parallel task in ranges of 21 iterations, so that ranges start inside rows and end inside vectors.
define void @share(ptr %arguments, ptr %run, ptr %counter) {
start:
  %count = call i64 %counter(ptr %arguments)
  br label %range
range:
  %begin = phi i64 [0, %start], [%end, %range]
  %beyond = add i64 %begin, 21
  %end = call i64 @llvm.smin.i64(i64 %beyond, i64 %count)
  call void %run(ptr %arguments, i64 %begin, i64 %end)
  %more = icmp slt i64 %end, %count
  br i1 %more, label %range, label %done
done:
  ret void
}
