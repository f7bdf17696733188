//! Creating ops and putting them into blocks.

use smallvec::SmallVec;

use super::ffi::*;
use super::{Argument, Attr, Block, Location, Op, Type, Value};

/// All that an op is made from.
pub struct OpState<'c, 'n> {
    pub name: &'n str,
    pub location: Location<'c>,
    pub operands: SmallVec<[Value<'c>; 4]>,
    pub results: SmallVec<[Type<'c>; 2]>,
    pub attributes: SmallVec<[(&'n str, Attr<'c>); 2]>,
    pub successors: Vec<Block<'c>>,
    /// How many empty regions it has.
    pub regions: usize,
}

fn raw_types(types: &[Type]) -> SmallVec<[MlirType; 2]> {
    types.iter().map(|ty| ty.into_raw()).collect()
}

/// Each of these inserts before `next`, or at the end if that is `None`.
impl<'c> Block<'c> {
    pub(crate) fn insert_new(self, next: Option<Op<'c>>, op: &OpState<'c, '_>) -> Op<'c> {
        let (context, results) = (op.location.context().into_raw(), raw_types(&op.results));
        // SAFETY: values and blocks have the layout of the C handles, each list comes with its length, and names are
        // copied. The regions are new, so the op can own them. The state is used once, which frees its lists.
        self.insert(next, || unsafe {
            let state = &mut mlirOperationStateGet(string_ref(op.name), op.location.into_raw());
            if !op.operands.is_empty() {
                mlirOperationStateAddOperands(state, op.operands.len() as isize, op.operands.as_ptr().cast());
            }
            if !results.is_empty() {
                mlirOperationStateAddResults(state, results.len() as isize, results.as_ptr());
            }
            for &(name, value) in &op.attributes {
                let name = mlirIdentifierGet(context, string_ref(name));
                mlirOperationStateAddAttributes(state, 1, &MlirNamedAttribute { name, attribute: value.into_raw() });
            }
            if !op.successors.is_empty() {
                mlirOperationStateAddSuccessors(state, op.successors.len() as isize, op.successors.as_ptr().cast());
            }
            for _ in 0..op.regions {
                mlirOperationStateAddOwnedRegions(state, 1, &mlirRegionCreate());
            }
            mlirOperationCreate(state)
        })
    }

    /// An op with the name and attributes of `op`, other operands and result types, and empty regions.
    pub(crate) fn insert_copy(
        self,
        next: Option<Op<'c>>,
        op: Op<'c>,
        location: Location<'c>,
        operands: &[Value<'c>],
        results: &[Type<'c>],
    ) -> Op<'c> {
        let (count, operands, results) = (operands.len() as isize, operands.as_ptr().cast(), raw_types(results));
        // SAFETY: values have the layout of the C handle, and the lists have the lengths given.
        self.insert(next, || unsafe {
            qdOperationCopy(op.0, location.into_raw(), count, operands, results.len() as isize, results.as_ptr())
        })
    }

    pub(crate) fn insert_existing(self, next: Option<Op<'c>>, op: Op<'c>) {
        assert!(next != Some(op), "moving {} before itself", op.name());
        let is_around = |holder: Op<'c>| holder.self_and_ancestors().any(|outer| outer == op);
        assert!(op.region_count() == 0 || !self.parent().is_some_and(is_around), "moving an op into itself");
        op.block();
        self.insert(next, || {
            // SAFETY: the op is in a block, or the line above has panicked.
            unsafe { mlirOperationRemoveFromParent(op.0) };
            op.0
        });
    }

    /// `detached` makes an op that is in no block. It runs after the check, so that a panic leaks none.
    fn insert(self, next: Option<Op<'c>>, detached: impl FnOnce() -> MlirOperation) -> Op<'c> {
        assert!(next.is_none_or(|next| next.block() == self), "the insertion point has moved");
        let next = next.map_or(MlirOperation { ptr: std::ptr::null_mut() }, |next| next.0);
        let op = Op::wrap(detached());
        // SAFETY: `op` is in no block, and `next` is null or in this one.
        unsafe { mlirBlockInsertOwnedOperationBefore(self.0, next, op.0) };
        op
    }
}
