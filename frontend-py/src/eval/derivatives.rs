//! What a kernel that is differentiated needs besides its own IR: the shadow of each array, and `stop_grad`.

use pyo3::prelude::*;
use pyo3::types::{PyString, PyWeakrefReference};
use qd_dialect::{keys, qd};
use qd_passes::{Derivation, LOG_AFTER_TAPE};
use rustc_hash::FxHashMap;

use super::Evaluator;
use super::arrays::{ArrayRef, Owner};
use super::names::without_number;
use super::value::Val;
use crate::binding::plan::{NodeId, Role, Source};
use crate::key::{Key, Named};

/// Each way to derive a kernel that needs one shadow of each array, by the name of that.
pub const DERIVATIONS: [(&str, Derivation); 3] =
    [("grad", Derivation::Reverse), ("dual", Derivation::Forward), ("marks", Derivation::Validated)];

/// What is compiled in place of a kernel.
#[derive(Clone, Debug)]
pub struct Derived {
    pub derivation: Derivation,
    /// The names by which Python finds the shadows of an array. It takes part only if it has them all.
    pub shadows: Vec<String>,
    /// Whether it must be, whatever the session is.
    pub is_deterministic: bool,
}

impl<'a> Evaluator<'a> {
    /// The order of the derivatives that are being taken.
    pub fn derivative_order(&self) -> u32 {
        self.derivation.map_or(0, Derivation::order)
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

    /// Declares the shadows of each real array that the kernel has used, each as that of the one before.
    pub fn declare_shadows(&self, names: &[String]) -> PyResult<()> {
        let names: Vec<_> = names.iter().map(|name| PyString::intern(self.py, name)).collect();
        let (arrays, fields) = (self.inputs.borrow().arrays.clone(), self.inputs.borrow().field_objects.clone());
        let mut chains = Vec::new();
        for array in arrays.iter().filter(|array| array.dtype.is_float() && !names.is_empty()) {
            let Owner::Argument { node, annotation, .. } = &array.owner else { continue };
            if self.helper("declines_shadow", (annotation,))?.is_truthy()? {
                continue;
            }
            let find = |name| {
                let shadow = self.shadow(array, name)?;
                self.helper("check_shadow", (self.label(*node), annotation, name, shadow.is_some()))?;
                Ok(shadow)
            };
            chains.push((array.name(), names.iter().map(find).collect::<PyResult<Option<Vec<_>>>>()?));
        }
        for (field, symbol) in fields {
            let symbol = symbol.as_str().expect("a symbol");
            let find = |name| {
                let found = self.helper("shadow", (&field, name))?;
                self.note("read_shadow", (&field, name, &found))?;
                self.name_array(&found, || format!("{}.{name}", without_number(symbol)))?;
                self.as_array(&Val::Static(found))
            };
            chains.push((symbol, names.iter().map(find).collect::<PyResult<Option<Vec<_>>>>()?));
        }
        let mut links = FxHashMap::default();
        for (mut symbol, chain) in chains {
            for shadow in chain.unwrap_or_default() {
                shadow.info.written.set(true);
                links.insert(std::mem::replace(&mut symbol, shadow.info.name()), shadow.info.name());
            }
        }
        let module = self.kernel.module();
        for param in module.children_of_type::<qd::ParamOp>() {
            param.set_shadow(links.get(param.sym_name()).copied());
        }
        for field in module.children_of_type::<qd::FieldOp>() {
            field.set_shadow(links.get(field.sym_name()).copied());
        }
        let slots = match self.derivation {
            Some(Derivation::Reverse) => 2,
            Some(Derivation::Recorded(_)) => LOG_AFTER_TAPE + 2,
            _ => return Ok(()),
        };
        module.set(keys::TAPE_SLOT, &(self.inputs.borrow_mut().reserve(slots) as i64));
        Ok(())
    }

    /// For a launch that is recorded, the node of each array by its symbol. Each field gets one.
    pub fn name_nodes(&self) -> PyResult<FxHashMap<String, NodeId>> {
        let mut nodes = FxHashMap::default();
        if !matches!(self.derivation, Some(Derivation::Recorded(_))) {
            return Ok(nodes);
        }
        let mut fields: Vec<_> = self.inputs.borrow().fields.values().cloned().collect();
        fields.sort_by_key(|(array, info)| (info.name(), std::cmp::Reverse(array.get().placements.len())));
        fields.dedup_by_key(|(_, info)| info.name());
        for (array, info) in fields {
            let (mut named, reference) = (Named::new(), PyWeakrefReference::new(&array)?.unbind());
            let (role, inputs) = (Role::Fixed(Key::of(&array, &mut named)?), &mut *self.inputs.borrow_mut());
            inputs.fixed_objects.extend(named);
            let node = inputs.add(Source::Pinned(reference), role, without_number(info.name()).to_owned(), &array);
            nodes.insert(info.name().to_owned(), node);
        }
        for array in &self.inputs.borrow().arrays {
            if let Owner::Argument { node, .. } = array.owner {
                nodes.insert(array.name().to_owned(), node);
            }
        }
        Ok(nodes)
    }
}
