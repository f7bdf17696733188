//! TEMPORARY: the methods that name ops and attributes by strings. Do not use; this file goes once all callers have.

use crate::*;

pub trait Named: Copy {
    fn spelling(&self) -> &str;
}
impl Named for &str {
    fn spelling(&self) -> &str { self }
}
impl Named for OpKind {
    fn spelling(&self) -> &str { self.name() }
}
pub trait Probe {
    fn is_on(self, op: Op) -> bool;
}
impl Probe for &str {
    fn is_on(self, op: Op) -> bool { op.attr(self).is_some() }
}

impl<'c> Op<'c> {
    #[deprecated] pub fn find(self, name: &str) -> Vec<Self> { self.find_foreign(name) }
    #[deprecated] pub fn children(self, name: &str) -> Vec<Self> { self.body(0).ops().into_iter().filter(|op| op.is(name)).collect() }
    #[deprecated] pub fn int(self, name: &str) -> i64 { self.attr(name).and_then(Attr::as_int).unwrap() }
    #[deprecated] pub fn int_or(self, name: &str, default: i64) -> i64 { self.attr(name).and_then(Attr::as_int).unwrap_or(default) }
    #[deprecated] pub fn ints(self, name: &str) -> Vec<i64> { self.attr(name).and_then(Attr::as_ints).unwrap() }
    #[deprecated] pub fn str(self, name: &str) -> &'c str { self.attr(name).and_then(Attr::as_str).unwrap() }
    #[deprecated] pub fn type_attr(self, name: &str) -> Type<'c> { self.attr(name).and_then(Attr::as_type).unwrap() }
    #[deprecated] pub fn scope(self) -> Scope { Scope::from_attr(self.attr("scope").unwrap()).unwrap() }
    #[deprecated] pub fn block_dim(self) -> i64 { self.dyn_cast::<qd::ParallelOp>().unwrap().threads_per_block() }
    #[deprecated] pub fn reductions(self) -> Vec<(Update, Type<'c>)> { self.dyn_cast::<qd::ParallelOp>().unwrap().reductions() }
    #[deprecated] pub fn set_signature(self, results: &[Type<'c>]) {
        let inputs: Vec<_> = self.body(0).arguments().into_iter().map(Value::ty).collect();
        self.set_attr("function_type", self.context().function(&inputs, results).attr());
    }
    #[deprecated] pub fn remove_attr(self, name: &str) -> bool { let had = self.has(name); self.replace_attr(name, None); had }
}
impl<'c> Value<'c> {
    #[deprecated] pub fn defined_by(self, name: &str) -> Option<Op<'c>> { self.definition().filter(|op| op.is(name)) }
}
impl<'c> Context<'c> {
    #[deprecated] pub fn fast_math(self) -> Attr<'c> { self.fast_math_attr(FastMath::RELAXED) }
}
impl<'c> Builder<'c> {
    #[deprecated] pub fn scoped(self, name: &str, scope: Scope) -> OpBuilder<'c, '_> { self.op(name).attr("scope", scope.to_attr(self.context())) }
    #[deprecated] pub fn nest(self, name: &str, operands: &[Value<'c>], arguments: &[&[Type<'c>]], results: &[Type<'c>]) -> Op<'c> {
        let op = self.op(name).operands(operands).results(results).regions(arguments.len()).build();
        for (position, arguments) in arguments.iter().enumerate() {
            op.region(position).add_block(arguments);
        }
        op
    }
}
