//! The arrays that take part in differentiation, and the shadow of each.

use qd_dialect::{Builder, Op, PassResult, Type, TypedOp, Value, qd};
use rustc_hash::{FxHashMap, FxHashSet};

/// A `qd.param` or a `qd.field`.
struct Declaration<'c> {
    op: Op<'c>,
    name: &'c str,
    shadow: Option<&'c str>,
    /// The type and the origin. One index is the same element in two arrays only if these are equal.
    form: (Type<'c>, Vec<i64>),
}

fn declarations(module: Op) -> Vec<Declaration> {
    let declare = |op| {
        let (name, shadow, form) = match Op::typed(op) {
            TypedOp::QdParam(param) => (param.sym_name(), param.shadow(), (param.r#type(), Vec::new())),
            TypedOp::QdField(field) => (field.sym_name(), field.shadow(), (field.r#type(), field.origin())),
            _ => return None,
        };
        Some(Declaration { op, name, shadow, form })
    };
    module.body(0).ops().into_iter().filter_map(declare).collect()
}

/// Whether any array takes part. If none does, there is nothing to differentiate, and so nothing to refuse.
pub fn has_shadows(module: Op) -> bool {
    declarations(module).iter().any(|declaration| declaration.shadow.is_some())
}

/// For the one value that a prepared kernel has for each array that takes part, the symbol of its shadow.
pub struct Shadows<'c>(FxHashMap<Value<'c>, &'c str>);

impl<'c> Shadows<'c> {
    pub fn of(kernel: qd::KernelOp<'c>) -> PassResult<'c, Self> {
        let by_name = shadows_by_name(kernel.module())?;
        let shadow_names: FxHashSet<_> = by_name.values().copied().collect();
        let mut shadows = FxHashMap::default();
        for get in kernel.children_of_type::<qd::GetOp>() {
            // The derived kernel changes the shadows, so the original's values must not depend on them.
            if shadow_names.contains(get.symbol())
                && let Some((user, _)) = get.result().uses().pop()
            {
                return Err(user.failure(
                    "Cannot automatically differentiate through a grad tensor: this uses the derivative of an array \
                     that the kernel also uses",
                ));
            }
            shadows.extend(by_name.get(get.symbol()).map(|&shadow| (get.result(), shadow)));
        }
        Ok(Self(shadows))
    }

    pub fn arrays(&self) -> Vec<Value<'c>> {
        self.0.keys().copied().collect()
    }

    pub fn takes_part(&self, array: Value<'c>) -> bool {
        self.0.contains_key(&array)
    }

    /// Builds a `qd.get` of an array's shadow, if it has one.
    pub fn get(&self, b: Builder<'c>, array: Value<'c>) -> Option<Value<'c>> {
        self.0.get(&array).map(|shadow| qd::GetOp::create(b, array.ty(), shadow).result())
    }
}

fn shadows_by_name<'c>(module: Op<'c>) -> PassResult<'c, FxHashMap<&'c str, &'c str>> {
    let declarations = declarations(module);
    let forms: FxHashMap<_, _> = declarations.iter().map(|array| (array.name, &array.form)).collect();
    let mut shadows = FxHashMap::default();
    for array in &declarations {
        let Some(shadow) = array.shadow else { continue };
        if forms.get(shadow) != Some(&&array.form) {
            return Err(array.op.failure("an array and its derivative must have one type, shape and offset"));
        }
        shadows.insert(array.name, shadow);
    }
    Ok(shadows)
}
