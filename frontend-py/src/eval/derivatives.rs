//! What a kernel that is differentiated needs besides its own IR: the partner of each array, and `stop_grad`.

use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::PyString;
use qd_dialect::Attr;
use qd_passes::{Derivation, PARTNER, TAPE_SLOT};
use rustc_hash::FxHashMap;

use super::Evaluator;
use super::arrays::{ArrayRef, Owner};
use super::value::Val;

/// Each way to derive a kernel, by the name of the partner that it gives to an array.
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
                b.emit("qd.stop_grad", &[ArrayRef { window: None, ..array }.get(b)]);
            }
            return Ok(self.none());
        }
        let tensor = self.tensor(value)?;
        if !tensor.dtype.is_float() {
            return Ok(Val::Tensor(tensor));
        }
        Ok(Val::Tensor(tensor.map(tensor.dtype, |entry| b.op("qd.detach").operands(&[entry]).value(entry.ty()))))
    }

    /// Declares the partner of each real array that the kernel has used, if it has one.
    pub fn declare_partners(&self) -> PyResult<()> {
        let Some((name, _)) = DERIVATIONS.into_iter().find(|&(_, known)| Some(known) == self.derivation) else {
            return Ok(());
        };
        let (name, module) = (PyString::intern(self.py, name), self.kernel.parent().expect("a module"));
        let (arrays, fields) = (self.inputs.borrow().arrays.clone(), self.inputs.borrow().field_objects.clone());
        let mut partners: FxHashMap<Attr, Rc<_>> = FxHashMap::default();
        for array in arrays.iter().filter(|array| array.dtype.is_float()) {
            let Owner::Argument { node, annotation, .. } = &array.owner else { continue };
            if self.helper("declines_partner", (annotation,))?.is_truthy()? {
                continue;
            }
            let partner = self.partner(array, &name)?;
            self.helper("check_partner", (self.label(*node), annotation, &name, partner.is_some()))?;
            partners.extend(partner.map(|partner| (array.symbol, partner.info)));
        }
        for (field, symbol) in fields {
            let found = self.helper("partner", (&field, &name))?;
            self.note("read_partner", (field, &name, &found))?;
            let partner = self.as_array(&Val::Static(found))?;
            partners.extend(partner.map(|partner| (symbol, partner.info)));
        }
        for declaration in [module.children("qd.param"), module.children("qd.field")].concat() {
            if let Some(partner) = partners.get(&self.context.symbol(declaration.str("sym_name"))) {
                declaration.set_attr(PARTNER, partner.symbol);
                partner.written.set(true);
            }
        }
        if self.derivation == Some(Derivation::Reverse) {
            module.set_attr(TAPE_SLOT, self.context.i64_attr(self.inputs.borrow_mut().reserve(2) as i64));
        }
        Ok(())
    }
}
