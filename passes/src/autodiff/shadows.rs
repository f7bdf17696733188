//! The arrays that take part in differentiation, and the shadow of each.

use qd_dialect::{Access, Builder, Op, PassResult, Type, TypedOp, Value, qd};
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
            TypedOp::QdParam(param) => (param.sym_name(), param.shadow(), (param.ty(), Vec::new())),
            TypedOp::QdField(field) => (field.sym_name(), field.shadow(), (field.ty(), field.origin())),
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

/// Whether a module has any array that takes part, and its kernel does anything.
pub fn has_effects(module: Op) -> bool {
    has_shadows(module) && Access::all_in(module).into_iter().any(|access| access.writes())
}

/// The symbol of the shadow of each array that has one.
pub fn links<'c>(module: Op<'c>) -> FxHashMap<&'c str, &'c str> {
    declarations(module).into_iter().filter_map(|array| Some((array.name, array.shadow?))).collect()
}

/// For each array that takes part in several derivations, its symbol and those of all its shadows.
pub struct Chains(Vec<Vec<String>>);

impl Chains {
    /// Each shadow is declared as that of the one before.
    pub fn of(module: Op) -> Self {
        let links = links(module);
        let shadows: FxHashSet<_> = links.values().collect();
        let chain =
            |head| std::iter::successors(Some(head), |name| links.get(name).copied()).map(String::from).collect();
        Self(links.keys().filter(|name| !shadows.contains(name)).map(|&head| chain(head)).collect())
    }

    pub fn drop_first_shadows(&mut self) {
        self.0.iter_mut().for_each(|chain| _ = chain.remove(1));
    }

    /// Declares the next `count` arrays of each chain as the shadows of its first `count`, and no other shadows.
    pub fn link(&self, module: Op, count: usize) {
        let pairs = self.0.iter().flat_map(|chain| chain.iter().zip(chain.iter().skip(count)).take(count));
        let links: FxHashMap<&str, &str> = pairs.map(|(array, shadow)| (&**array, &**shadow)).collect();
        for param in module.children_of_type::<qd::ParamOp>() {
            param.set_shadow(links.get(param.sym_name()).copied());
        }
        for field in module.children_of_type::<qd::FieldOp>() {
            field.set_shadow(links.get(field.sym_name()).copied());
        }
    }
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
