//! Branches and loops. Their results pass through variables, which every driver turns back into values.
//!
//! A loop is entered under a test, and tests again at its end. Lavapipe runs whatever follows a loop's test once more,
//! with no lane active, and then still loads from an address that is the same for all lanes.

use qd_dialect::OpKind::QdExit;
use qd_dialect::{Block, Builder, PassResult, Type, TypedOp, Value, scf};

use super::arithmetic::{apply, constant};
use super::translate::{Translator, keyword};

fn jump<'c>(b: Builder<'c>, target: Block<'c>) {
    b.op("spirv.Branch").successors(&[target]).build();
}

fn branch<'c>(b: Builder<'c>, condition: Value<'c>, targets: [Block<'c>; 2]) {
    let sizes = b.context().i32s(&[1, 0, 0]);
    b.op("spirv.BranchConditional")
        .operands(&[condition])
        .attr("operandSegmentSizes", sizes)
        .successors(&targets)
        .build();
}

/// A `spirv.mlir.selection` or a `spirv.mlir.loop`, and its blocks. The last is the one where it merges.
fn construct<'c, const BLOCKS: usize>(b: Builder<'c>, kind: &str) -> [Block<'c>; BLOCKS] {
    let control = format!("{kind}_control");
    let op = b.op(&format!("spirv.mlir.{kind}")).attr(&control, keyword(b, &control, "None")).regions(1).build();
    let blocks = std::array::from_fn(|_| op.region(0).add_block(&[]));
    b.append_to(blocks[BLOCKS - 1]).emit("spirv.mlir.merge", &[]);
    blocks
}

/// A loop. `body` returns whether to go round again, or `None` if it has ended its block with an exit.
fn repeat<'c>(b: Builder<'c>, body: impl FnOnce(Builder<'c>) -> PassResult<'c, Option<Value<'c>>>) -> PassResult<'c> {
    let [entry, header, inside, next, merge] = construct(b, "loop");
    for (from, to) in [(entry, header), (header, inside), (next, header)] {
        jump(b.append_to(from), to);
    }
    if let Some(again) = body(b.append_to(inside))? {
        branch(b.append_to(inside), again, [next, merge]);
    }
    Ok(())
}

/// The same, entered only under a condition.
fn repeat_if<'c>(
    b: Builder<'c>,
    condition: Value<'c>,
    body: impl FnOnce(Builder<'c>) -> PassResult<'c, Option<Value<'c>>>,
) -> PassResult<'c> {
    let [header, then, merge] = construct(b, "selection");
    branch(b.append_to(header), condition, [then, merge]);
    repeat(b.append_to(then), body)?;
    jump(b.append_to(then), merge);
    Ok(())
}

struct Variables<'c>(Vec<(Value<'c>, Type<'c>)>);

impl<'c> Variables<'c> {
    fn store(&self, b: Builder<'c>, values: &[Value<'c>]) {
        self.0.iter().zip(values).for_each(|(&(place, _), &value)| _ = b.emit("spirv.Store", &[place, value]));
    }

    fn load(&self, b: Builder<'c>) -> Vec<Value<'c>> {
        self.0.iter().map(|&(place, ty)| b.op("spirv.Load").operands(&[place]).value(ty)).collect()
    }
}

impl<'c> Translator<'c> {
    fn variables(&self, b: Builder<'c>, like: &[Value<'c>]) -> Variables<'c> {
        Variables(like.iter().map(|value| (self.variable(b, value.ty()), value.ty())).collect())
    }

    /// The body of a function.
    ///
    /// One that may exit is put in a loop that runs once. Mesa makes each return outside a loop a further level of
    /// nesting for all that follows, and has only so many levels.
    pub fn body(&mut self, b: Builder<'c>, block: Block<'c>, may_exit: bool) -> PassResult<'c> {
        if may_exit {
            repeat(b, |b| Ok(self.block(b, block)?.map(|_| constant(b, 0, 1))))?;
        } else {
            self.block(b, block)?;
        }
        b.emit("spirv.Return", &[]);
        Ok(())
    }

    /// Translates the statements of a block, and returns what it yields. If the thread exits first, it ends the block.
    fn block(&mut self, b: Builder<'c>, block: Block<'c>) -> PassResult<'c, Option<Vec<Value<'c>>>> {
        for op in block.statements() {
            let b = b.located(op.location());
            let results = match op.typed() {
                TypedOp::QdExit(_) => {
                    b.emit("spirv.Return", &[]);
                    return Ok(None);
                }
                TypedOp::ScfIf(op) => self.selection(b, op)?,
                TypedOp::ScfFor(op) => self.counted_loop(b, op)?,
                TypedOp::ScfWhile(op) => self.conditional_loop(b, op)?,
                _ => {
                    self.plain(b, op)?;
                    continue;
                }
            };
            self.values.insert_all(&op.results(), &results);
        }
        Ok(Some(self.values.get_all(&block.terminator().operands())))
    }

    fn selection(&mut self, b: Builder<'c>, op: scf::IfOp<'c>) -> PassResult<'c, Vec<Value<'c>>> {
        let outcome = self.variables(b, &op.results());
        let [header, then, otherwise, merge] = construct(b, "selection");
        branch(b.append_to(header), self.values.get(op.condition()), [then, otherwise]);
        for (region, b) in [then, otherwise].map(|arm| b.append_to(arm)).into_iter().enumerate() {
            let arm = op.region(region).entry();
            if let Some(yielded) = arm.map_or(Ok(Some(Vec::new())), |arm| self.block(b, arm))? {
                outcome.store(b, &yielded);
                jump(b, merge);
            }
        }
        Ok(outcome.load(b))
    }

    /// Translates a block with these arguments, as [`Self::block`] does.
    fn enter(
        &mut self,
        b: Builder<'c>,
        block: Block<'c>,
        arguments: &[Value<'c>],
    ) -> PassResult<'c, Option<Vec<Value<'c>>>> {
        self.values.insert_all(&block.arguments(), arguments);
        self.block(b, block)
    }

    fn counted_loop(&mut self, b: Builder<'c>, op: scf::ForOp<'c>) -> PassResult<'c, Vec<Value<'c>>> {
        let [lower, upper, step] = [op.lower_bound(), op.upper_bound(), op.step()].map(|bound| self.values.get(bound));
        let (initial, carried) = (self.values.get_all(&op.init_args()), self.variables(b, &op.body().arguments()));
        let store_and_test = |b: Builder<'c>, index, others: &[Value<'c>]| {
            carried.store(b, &[&[index], others].concat());
            b.op("spirv.SLessThan").operands(&[index, upper]).value(b.context().int(1))
        };
        repeat_if(b, store_and_test(b, lower, &initial), |b| {
            let arguments = carried.load(b);
            let next = apply(b, "spirv.IAdd", &[arguments[0], step]);
            Ok(self.enter(b, op.body(), &arguments)?.map(|yielded| store_and_test(b, next, &yielded)))
        })?;
        Ok(carried.load(b).split_off(1))
    }

    fn conditional_loop(&mut self, b: Builder<'c>, op: scf::WhileOp<'c>) -> PassResult<'c, Vec<Value<'c>>> {
        let (initial, passed) = (self.values.get_all(&op.operands()), self.variables(b, &op.results()));
        let test = |this: &mut Self, b: Builder<'c>, arguments: &[Value<'c>]| {
            let tested = this.enter(b, op.before(), arguments)?;
            Ok(tested.inspect(|tested| passed.store(b, &tested[1..])).map(|tested| tested[0]))
        };
        // A do-while already tests at its end. Any other loop gets two copies of its test, unless that always exits.
        if op.after().statements().is_empty() || op.before().ops().into_iter().any(|inner| inner.is(QdExit)) {
            let carried = self.variables(b, &initial);
            carried.store(b, &initial);
            repeat(b, |b| {
                let Some(again) = test(self, b, &carried.load(b))? else { return Ok(None) };
                carried.store(b, &self.enter(b, op.after(), &passed.load(b))?.unwrap_or_default());
                Ok(Some(again))
            })?;
        } else {
            let entered = test(self, b, &initial)?.expect("a test that does not always exit");
            repeat_if(b, entered, |b| {
                self.enter(b, op.after(), &passed.load(b))?.map_or(Ok(None), |yielded| test(self, b, &yielded))
            })?;
        }
        Ok(passed.load(b))
    }
}
