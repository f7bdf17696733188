//! What a kernel that is differentiated needs besides its own IR: the shadow of each array, and `stop_grad`.

use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::PyString;
use qd_dialect::{keys, qd};
use qd_passes::Derivation;
use rustc_hash::FxHashMap;

use super::Evaluator;
use super::arrays::{ArrayRef, Owner};
use super::names::without_number;
use super::value::Val;

/// Each way to derive a kernel, by the name of the shadow that it gives to an array.
pub const DERIVATIONS: [(&str, Derivation); 3] =
    [("grad", Derivation::Reverse), ("dual", Derivation::Forward), ("marks", Derivation::Validated)];

impl<'a> Evaluator<'a> {
    pub fn is_differentiating(&self) -> bool {
        matches!(self.derivation, Some(Derivation::Reverse | Derivation::Forward))
    }

    /// For numbers, the same with no derivative. For an array, it makes the loads in this block so.
    pub fn stop_grad(&self, value: &Val<'a>) -> PyResult<Val<'a>> {
        let b = self.b();
        if let Some(array) = self.as_array(value)? {
            if array.shared.is_none() {
                qd::StopGradOp::create(b, ArrayRef { window: None, ..array }.get(b));
            }
            return Ok(self.none());
        }
        let tensor = self.tensor(value)?;
        if !tensor.dtype.is_float() {
            return Ok(Val::Tensor(tensor));
        }
        Ok(Val::Tensor(tensor.map(tensor.dtype, |entry| qd::DetachOp::create(b, entry.ty(), entry).result())))
    }

    /// Declares the shadow of each real array that the kernel has used, if it has one.
    pub fn declare_shadows(&self) -> PyResult<()> {
        let Some((name, _)) = DERIVATIONS.into_iter().find(|&(_, known)| Some(known) == self.derivation) else {
            return Ok(());
        };
        let (name, module) = (PyString::intern(self.py, name), self.kernel.parent().expect("a module"));
        let (arrays, fields) = (self.inputs.borrow().arrays.clone(), self.inputs.borrow().field_objects.clone());
        let mut shadows: FxHashMap<&str, Rc<_>> = FxHashMap::default();
        for array in arrays.iter().filter(|array| array.dtype.is_float()) {
            let Owner::Argument { node, annotation, .. } = &array.owner else { continue };
            if self.helper("declines_shadow", (annotation,))?.is_truthy()? {
                continue;
            }
            let shadow = self.shadow(array, &name)?;
            self.helper("check_shadow", (self.label(*node), annotation, &name, shadow.is_some()))?;
            shadows.extend(shadow.map(|shadow| (array.name(), shadow.info)));
        }
        for (field, symbol) in fields {
            let found = self.helper("shadow", (&field, &name))?;
            self.note("read_shadow", (field, &name, &found))?;
            let symbol = symbol.as_str().expect("a symbol");
            self.name_array(&found, || format!("{}.{name}", without_number(symbol)))?;
            let shadow = self.as_array(&Val::Static(found))?;
            shadows.extend(shadow.map(|shadow| (symbol, shadow.info)));
        }
        let shadow_of = |symbol| shadows.get(symbol).map(|shadow| shadow.name());
        for param in module.children_of_type::<qd::ParamOp>() {
            param.set_shadow(shadow_of(param.sym_name()));
        }
        for field in module.children_of_type::<qd::FieldOp>() {
            field.set_shadow(shadow_of(field.sym_name()));
        }
        shadows.values().for_each(|shadow| shadow.written.set(true));
        if self.derivation == Some(Derivation::Reverse) {
            module.set(keys::TAPE_SLOT, &(self.inputs.borrow_mut().reserve(2) as i64));
        }
        Ok(())
    }
}
