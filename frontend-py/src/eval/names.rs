//! The user's names in IR: those of symbols, fields, variables and the indices of loops.
//!
//! The disk cache finds code by the text of its IR. So a name that cannot reach the code is given only to IR that a
//! person will read, and renaming a field or a variable compiles nothing again. A bounds check has its field's name in
//! its message, so where there are checks, fields always have their names.

use std::cell::RefCell;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use qd_dialect::{Value, qd};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Evaluator;
use super::places::{Address, Cell, Cells, Memory};
use super::value::Val;
use crate::bridge::{Class, is_sequence};
use crate::syntax::{Expr, Expression, Name};

/// Whom the IR is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Compiler,
    Person,
}

pub struct Names<'a> {
    pub reader: Reader,
    symbols: RefCell<FxHashSet<String>>,
    /// How the source first spelled each field or ndarray, by its address. The object keeps that from being reused.
    arrays: RefCell<FxHashMap<usize, (Bound<'a, PyAny>, String)>>,
}

impl Names<'_> {
    pub fn new(reader: Reader, kernel: &str) -> Self {
        Self { reader, symbols: FxHashSet::from_iter([kernel.to_owned()]).into(), arrays: RefCell::default() }
    }

    pub fn of_array(&self, array: &Bound<PyAny>) -> Option<String> {
        self.arrays.borrow().get(&(array.as_ptr() as usize)).map(|known| known.1.clone())
    }
}

/// A symbol without what makes it unique.
pub fn without_number(symbol: &str) -> &str {
    symbol.split_once('$').map_or(symbol, |(name, _)| name)
}

impl<'a> Evaluator<'a> {
    /// A name that nothing else in the module has.
    pub fn unique_symbol(&self, wanted: &str) -> String {
        let symbols = &mut *self.names.symbols.borrow_mut();
        let numbered = (symbols.len()..).map(|number| format!("{wanted}${number}"));
        let mut candidates = std::iter::once(wanted.to_owned()).chain(numbered);
        candidates.find(|name| symbols.insert(name.clone())).expect("an unused number")
    }

    fn names_arrays(&self) -> bool {
        self.names.reader == Reader::Person || self.checks_bounds()
    }

    /// The `name=` of a field, or else what the source calls it.
    pub fn field_name(&self, field: &Bound<'a, PyAny>) -> PyResult<String> {
        let given = match self.names_arrays() {
            true => self.trace.call_method1("read_name", (field,))?.str()?.to_string_lossy().into_owned(),
            false => String::new(),
        };
        let name = Some(given).filter(|name| !name.is_empty()).or_else(|| self.names.of_array(field));
        Ok(name.unwrap_or_else(|| "field".into()))
    }

    /// Passes on the value of an expression. If that is an array, it notes how the source spells it.
    #[inline]
    pub fn spelled(&self, expression: &Expr, value: Val<'a>) -> PyResult<Val<'a>> {
        if self.names_arrays()
            && let Some(object) = value.as_static()
        {
            self.name_array(object, || self.spelling(expression))?;
        }
        Ok(value)
    }

    /// Names a field with its members, or an ndarray, unless it has a name. Any other object is left alone.
    pub fn name_array(&self, object: &Bound<'a, PyAny>, name: impl FnOnce() -> String) -> PyResult<()> {
        if !self.names_arrays() || !self.bridge.is_array(object) {
            return Ok(());
        }
        let array = self.bridge.unwrapped(object.clone())?;
        if self.names.arrays.borrow().contains_key(&(array.as_ptr() as usize)) {
            return Ok(());
        }
        self.name_new_array(array, &name())
    }

    fn name_new_array(&self, array: Bound<'a, PyAny>, name: &str) -> PyResult<()> {
        if self.bridge.is(&array, Class::StructField) {
            for (key, member) in array.getattr("_members")?.cast_into::<PyDict>()? {
                self.name_new_array(member, &format!("{name}.{key}"))?;
            }
        }
        self.names.arrays.borrow_mut().entry(array.as_ptr() as usize).or_insert_with(|| (array, name.to_owned()));
        Ok(())
    }

    /// A chain of attributes and subscripts as the source has it, with `...` for any other expression.
    fn spelling(&self, expression: &Expr) -> String {
        match expression {
            Expr::Name(name) => self.frame().text(*name),
            Expr::Attribute(whole, name) => format!("{}.{name}", self.spelling(&whole.kind)),
            Expr::Subscript(whole, key) => format!("{}[{}]", self.spelling(&whole.kind), self.spelling(&key.kind)),
            Expr::Call { callee, .. } => format!("{}(...)", self.spelling(&callee.kind)),
            Expr::Constant(object) => format!("{:?}", object.bind(self.py)),
            _ => "...".into(),
        }
    }

    /// Binds a name to new variables that hold a value.
    pub fn declare_variable(&self, name: Name, value: Val<'a>) -> PyResult<()> {
        let (frame, variables) = (self.frame(), self.variables(self.widened(name, value)?)?);
        if self.names.reader == Reader::Person {
            self.name_variables(&frame.text(name), &variables)?;
        }
        frame.bind(name, variables);
        Ok(())
    }

    fn name_variables(&self, name: &str, variables: &Val<'a>) -> PyResult<()> {
        match variables {
            Val::Place(place) => match &place.cells {
                Cells::Whole(address) => name_local(address, name),
                Cells::Each(cells) => {
                    for (cell, name) in cells.iter().zip(entry_names(name, cells.len())) {
                        if let Cell::At(address) = cell {
                            name_local(address, &name);
                        }
                    }
                }
            },
            Val::Struct(whole) => {
                for (key, member) in &whole.members {
                    self.name_variables(&format!("{name}.{key}"), member)?;
                }
            }
            Val::Static(sequence) if is_sequence(sequence) => {
                for (position, item) in sequence.try_iter()?.enumerate() {
                    if let Ok(expr) = item?.cast_exact::<super::Expr>() {
                        self.name_variables(&format!("{name}.{position}"), &self.resolve(expr.get())?)?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Names the block arguments that a loop's variable stands for.
    pub fn name_indices(&self, target: &Expression, indices: &[Value<'a>]) {
        let (Expr::Name(name), Reader::Person) = (&target.kind, self.names.reader) else { return };
        for (index, name) in indices.iter().zip(entry_names(&self.frame().text(*name), indices.len())) {
            index.set_argument_location(self.b().location().named(&name));
        }
    }
}

/// `v` for a single scalar, and otherwise `v.0`, `v.1` and so on.
fn entry_names(name: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |entry| if count == 1 { name.to_owned() } else { format!("{name}.{entry}") })
}

fn name_local(address: &Address, name: &str) {
    if let Memory::Local(variable) = address.memory
        && let Some(local) = variable.defining_op::<qd::LocalOp>()
    {
        local.set_variable(Some(name));
    }
}
