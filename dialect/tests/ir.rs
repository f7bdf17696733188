//! Building, cloning, moving, erasing and dropping IR. `make test-memory` runs these under valgrind.

use std::panic::{AssertUnwindSafe, catch_unwind};

use qd_dialect::OpKind::{self, *};
use qd_dialect::{Builder, Frame, Mapping, MemoryKind, Module, Op, Pass, PassResult, Type, func, panic_message};

const SUM: &str = "
    func.func @sum(%n: i32) -> i32 {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %total = scf.for %i = %zero to %n step %one iter_args(%so_far = %zero) -> i32 : i32 {
        %square = arith.muli %n, %n : i32
        %next = arith.addi %so_far, %square : i32
        scf.yield %next : i32
      }
      return %total : i32
    }";

fn sum() -> Module {
    Module::parse(SUM).unwrap()
}

fn only(module: &Module, kind: OpKind) -> Op<'_> {
    let found: Vec<_> = module.top().descendants().into_iter().filter(|op| op.is(kind)).collect();
    let [op] = found[..] else { panic!("not one {kind:?} in {}", module.top()) };
    op
}

fn kinds(ops: Vec<Op>) -> Vec<OpKind> {
    ops.into_iter().map(Op::kind).collect()
}

#[track_caller]
fn assert_panics<T>(expected: &str, misuse: impl FnOnce() -> T) {
    let panic = catch_unwind(AssertUnwindSafe(misuse)).err().expect("a panic");
    assert!(panic_message(&*panic).contains(expected), "{}", panic_message(&*panic));
}

#[test]
fn built_ir_is_what_the_parser_makes() {
    let module = Module::empty();
    let (top, int) = (module.top(), module.top().context().int(32));
    let b = Builder::at_end(top.body(0), top.location());
    let body = b.function("sum", &[int], &[int], true).entry();
    let (b, n) = (b.append_to(body), body.argument(0));
    let (zero, one) = (b.i32(0), b.i32(1));
    let total = b.for_loop([zero, n, one], &[zero], |b, _, so_far| vec![b.add(so_far[0], b.mul(n, n))]);
    func::ReturnOp::create(b, &total);
    module.verify().unwrap();
    assert_eq!(module.print(false), sum().print(false));
}

#[test]
fn types_and_attributes_are_read_only_as_what_they_are() {
    let module = Module::empty();
    let context = module.top().context();
    let (byte, float) = (context.int(8), context.float(32));
    let array = float.memory(MemoryKind::Ndarray, &[Type::DYNAMIC, 3]);
    assert_eq!(array, context.parse_type("!qd.ndarray<?x3xf32>"));
    assert_eq!((array.memory_kind(), array.element(), array.lanes()), (Some(MemoryKind::Ndarray), float, None));
    assert_eq!((byte.memory_kind(), byte.shape(), byte.vector(4).shape()), (None, vec![], vec![4]));
    assert!(context.function(&[byte], &[float, array]).results() == [float, array]);
    assert_eq!(context.pointer().to_string(), "!llvm.ptr");

    let attributes = [
        byte.vector(4).int_attr(255),
        float.float_attr(0.5),
        context.symbol("name"),
        array.attr(),
        context.i32s(&[1, -2]),
        context.i64s(&[]),
        byte.vector(2).lanes_attr(|lane| lane),
    ];
    fn found<A: Copy, T>(attributes: &[A], read: impl Fn(A) -> Option<T>) -> Vec<T> {
        attributes.iter().copied().filter_map(read).collect()
    }
    assert_eq!(found(&attributes, |attribute| attribute.as_int()), [-1]);
    assert_eq!(found(&attributes, |attribute| attribute.as_float()), [0.5]);
    assert_eq!(found(&attributes, |attribute| attribute.as_str()), ["name"]);
    assert_eq!(found(&attributes, |attribute| attribute.as_type()), [array]);
    assert_eq!(found(&attributes, |attribute| attribute.as_ints()), [vec![1, -2], vec![]]);
}

#[test]
fn a_clone_uses_mapped_values_and_outlives_its_original() {
    let module = sum();
    let (original, context) = (only(&module, ScfFor), module.top().context());
    let frames = ["caller", "callee"].map(|function| Frame { function, file: "sim.py", line: 3, column: 4 });
    original.set_location(context.location(frames[1]));
    let b = Builder::before(original);
    let (mut mapping, seven) = (Mapping::inlining_at(context.location(frames[0])), b.i32(7));
    mapping.insert(original.operand(1), seven);
    let clone = mapping.clone_op(b, original);
    original.replace_with(&mapping.get_all(&original.results()));
    module.verify().unwrap();
    assert_eq!(only(&module, ScfFor), clone);
    assert_eq!(only(&module, ArithMulI).operands(), [seven, seven]);
    assert_eq!(clone.location().frames(), frames);
}

#[test]
fn a_moved_op_keeps_its_users() {
    let module = sum();
    let (repeat, square) = (only(&module, ScfFor), only(&module, ArithMulI));
    Builder::before(repeat).take(square);
    module.verify().unwrap();
    assert_eq!((square.next(), square.is_inside(repeat)), (Some(repeat), false));
    assert_eq!(square.result(0).uses(), [(only(&module, ArithAddI), 1)]);
}

#[test]
fn an_extended_op_takes_over_its_body() {
    let module = sum();
    let (old, sum) = (only(&module, ScfFor), only(&module, ArithAddI));
    let start = Builder::before(old).i64(5);
    let new = old.extend(&[start], &[start.ty()]);
    new.body(0).terminator().add_operands(&[new.body(0).add_argument(start.ty())]);
    module.verify().unwrap();
    assert_eq!((sum.parent(), old.blocks().count()), (Some(new), 0));
    assert_eq!(only(&module, FuncReturn).operands(), [new.result(0)]);
}

#[test]
fn a_split_block_ends_where_the_new_one_starts() {
    let module = sum();
    let first = only(&module, FuncFunc).body(0);
    let rest = only(&module, ScfFor).split_block();
    func::ReturnOp::create(Builder::at_end(first, module.top().location()), &[first.argument(0)]);
    assert_eq!(kinds(first.ops()), [ArithConstant, ArithConstant, FuncReturn]);
    assert_eq!(kinds(rest.ops()), [ScfFor, FuncReturn]);
    assert!(first.region().blocks().eq([first, rest]));
}

#[test]
fn handles_into_an_erased_op_stay_valid() {
    let mut module = sum();
    let (repeat, square) = (only(&module, ScfFor), only(&module, ArithMulI));
    let n = repeat.operand(1);
    repeat.replace_with(&[n]);
    assert_eq!((repeat.kind(), repeat.parent(), square.parent()), (ScfFor, None, Some(repeat)));
    assert_eq!(n.uses(), [(only(&module, FuncReturn), 0)]);
    square.erase();
    module.run("cse", true).unwrap();
    assert_eq!(kinds(module.top().descendants()), [FuncFunc, FuncReturn]);
}

#[test]
fn a_module_that_still_uses_an_erased_op_fails_to_verify_and_can_be_dropped() {
    let mut module = sum();
    let (repeat, end) = (only(&module, ScfFor), only(&module, FuncReturn));
    end.set_operand(0, only(&module, ArithMulI).result(0));
    repeat.erase();
    module.run("", false).unwrap();
    assert!(module.verify().unwrap_err().to_string().contains("null operand"));
}

#[test]
fn modules_free_only_their_own_erased_ops() {
    let (kept, dropped) = (sum(), sum());
    let erased = only(&kept, FuncFunc);
    erased.erase();
    only(&dropped, FuncFunc).erase();
    drop(dropped);
    assert_eq!((erased.dyn_cast().map(func::FuncOp::sym_name), erased.descendants().len()), (Some("sum"), 7));
}

#[test]
fn misuse_panics_and_leaves_the_module_whole() {
    let module = sum();
    let (repeat, square) = (only(&module, ScfFor), only(&module, ArithMulI));
    let (b, int) = (Builder::before(repeat), square.result(0).ty());
    assert_panics("no item 2 among 2", || square.operand(2));
    assert_panics("erasing a used", || square.erase());
    assert_panics("a null Block", || module.top().erase());
    assert_panics("into itself", || Builder::before(square).take(repeat));
    assert_panics("before itself", || b.take(repeat));
    assert_panics("no vector", || int.vector(0));
    assert_panics("cannot have operands", || repeat.operand(0).definition().unwrap().set_operands(&repeat.results()));
    let gone = b.i32(9).definition().unwrap();
    let stale = Builder::before(gone);
    gone.erase();
    assert_panics("a null Block", || gone.erase());
    assert_panics("a null Block", || stale.take(square));
    assert_panics("a null Block", || stale.copy(square, &square.operands(), &[int]));
    assert_panics("a null Block", || stale.add(square.operand(0), square.operand(1)));
    module.verify().unwrap();
    assert_eq!(module.print(false), sum().print(false));
}

#[test]
fn a_pass_that_panics_after_erasing_is_an_error() {
    fn run(module: Op) -> PassResult {
        module.body(0).terminator().erase();
        panic!("on purpose")
    }
    Pass::new("give-up", "", run).register();
    let mut module = sum();
    assert!(module.run("give-up", true).unwrap_err().to_string().contains("internal error in give-up: on purpose"));
    assert!(module.top().descendants().is_empty());
}

#[test]
fn bad_text_is_an_error() {
    assert!(Module::parse("qd.nothing").err().unwrap().to_string().contains("qd.nothing"));
    assert!(sum().run("no-such-pass", true).is_err());
}

#[test]
fn a_failure_leaves_out_earlier_remarks() {
    let module = sum();
    let square = only(&module, ArithMulI);
    square.remark("worth knowing");
    square.result(0).set_type(square.context().int(64));
    let failure = module.verify().unwrap_err().to_string();
    assert!(failure.contains("same type") && !failure.contains("worth knowing"), "{failure}");
}
