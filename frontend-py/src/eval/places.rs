//! Places: variables and elements of arrays, and reading and writing them.

use std::rc::Rc;

use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_dialect::{Builder, Compare, MemoryKind, Update, Value, qd};
use smallvec::SmallVec;

use super::arrays::{ArrayRef, Owner};
use super::value::{Shape, Tensor, Val, type_text};
use super::{Evaluator, Unary};
use crate::bridge::{Class, is_sequence, raise};

/// A variable with more entries than this is a table in memory. A smaller one is a variable for each entry.
pub const LARGEST_SPLIT_VARIABLE: usize = 16;
/// Variables live on the stack.
const LARGEST_VARIABLE: usize = 1 << 16;

#[derive(Clone)]
pub enum Memory<'a> {
    Local(Value<'a>),
    Array(ArrayRef<'a>),
}

/// Some memory, and the indices so far.
#[derive(Clone)]
pub struct Address<'a> {
    pub memory: Memory<'a>,
    pub indices: SmallVec<[Value<'a>; 4]>,
}

/// Where one scalar of a place is.
#[derive(Clone)]
pub enum Cell<'a> {
    At(Address<'a>),
    /// One of several, by a run-time number.
    Choice(Value<'a>, Rc<[Cell<'a>]>),
}

#[derive(Clone)]
pub enum Cells<'a> {
    /// An address that still lacks the indices of the entries.
    Whole(Address<'a>),
    Each(Rc<[Cell<'a>]>),
}

#[derive(Clone)]
pub struct Place<'a> {
    pub dtype: Scalar,
    pub shape: Shape,
    pub cells: Cells<'a>,
}

impl<'a> Place<'a> {
    /// The array that it is in, unless it is a variable. All its cells are in the same, so the first tells.
    pub fn array(&self) -> Option<&ArrayRef<'a>> {
        fn first<'c, 'a>(cells: &'c [Cell<'a>]) -> Option<&'c Address<'a>> {
            match cells.first()? {
                Cell::At(address) => Some(address),
                Cell::Choice(_, options) => first(options),
            }
        }
        let address = match &self.cells {
            Cells::Whole(address) => Some(address),
            Cells::Each(cells) => first(cells),
        };
        match &address?.memory {
            Memory::Array(array) => Some(array),
            Memory::Local(_) => None,
        }
    }

    /// Whether it is an element of an ndarray whose indices move to the nearest edge.
    pub fn clamps(&self) -> bool {
        matches!(&self.cells, Cells::Whole(Address { memory: Memory::Array(array), .. })
            if matches!(array.info.owner, Owner::Argument { clamps: true, .. }))
    }
}

impl<'a> Address<'a> {
    pub fn with(&self, more: impl IntoIterator<Item = Value<'a>>) -> Self {
        Self { memory: self.memory.clone(), indices: self.indices.iter().copied().chain(more).collect() }
    }

    fn memory(&self, b: Builder<'a>) -> Value<'a> {
        match &self.memory {
            Memory::Local(variable) => *variable,
            Memory::Array(array) => array.get(b),
        }
    }
}

/// The option that a run-time number picks. A number that is out of range picks the first.
pub fn choose<'a>(b: Builder<'a>, number: Value<'a>, options: impl IntoIterator<Item = Value<'a>>) -> Value<'a> {
    let mut options = options.into_iter();
    let first = options.next().expect("an option");
    options.zip(1..).fold(first, |chosen, (option, position)| {
        b.select(b.compare_int(Compare::Eq, number, position), option, chosen)
    })
}

impl<'a> Evaluator<'a> {
    pub fn cells(&self, place: &Place<'a>) -> Rc<[Cell<'a>]> {
        match &place.cells {
            Cells::Each(cells) => Rc::clone(cells),
            Cells::Whole(address) => {
                let numbers: Vec<_> =
                    (0..place.shape.iter().max().map_or(0, |&most| most as i64)).map(|at| self.b().i32(at)).collect();
                let cell = |flat: usize| match place.shape[..] {
                    [_, columns] => address.with([numbers[flat / columns], numbers[flat % columns]]),
                    [_] => address.with([numbers[flat]]),
                    _ => address.clone(),
                };
                (0..place.shape.iter().product()).map(|flat| Cell::At(cell(flat))).collect()
            }
        }
    }

    pub fn read(&self, place: &Place<'a>) -> Tensor<'a> {
        self.read_with(place, Builder::load)
    }

    pub fn read_with(&self, place: &Place<'a>, load: Load<'a>) -> Tensor<'a> {
        fn read_cell<'a>(b: Builder<'a>, cell: &Cell<'a>, load: Load<'a>) -> Value<'a> {
            match cell {
                Cell::At(address) => load(b, address.memory(b), &address.indices),
                Cell::Choice(number, options) => {
                    choose(b, *number, options.iter().map(|option| read_cell(b, option, load)))
                }
            }
        }
        let entries = self.cells(place).iter().map(|cell| read_cell(self.b(), cell, load)).collect();
        Tensor { dtype: place.dtype, shape: place.shape.clone(), entries }
    }

    /// Emits a write to each scalar of a place. `write` gets the entry's number, the memory and the indices.
    ///
    /// Returns the old values, if `write` does.
    fn write(&self, place: &Place<'a>, returns: bool, write: &WriteEntry<'a, '_>) -> Tensor<'a> {
        let unchanged: Vec<_> = returns.then(|| self.b().int(self.ty(place.dtype), 0)).into_iter().collect();
        let cells = self.cells(place);
        let entries =
            cells.iter().enumerate().flat_map(|(entry, cell)| write_cell(self.b(), cell, entry, &unchanged, write));
        Tensor { dtype: place.dtype, shape: place.shape.clone(), entries: entries.collect() }
    }

    /// The place that a value is, and another value converted to suit it.
    fn destination<'v>(&self, target: &'v Val<'a>, value: &Val<'a>) -> PyResult<(&'v Place<'a>, Tensor<'a>)> {
        if let Val::Array(array) = target {
            raise!(
                QuadrantsIndexError,
                "This is a whole {} and no element, so it cannot be assigned. Give {} more of its indices, or call .fill(...) on it.",
                target.describe(),
                array.rank()
            );
        }
        let Val::Place(place) = target else {
            let what = target.describe();
            let advice = match what.as_ref() {
                "field" | "ndarray" => "index it first, with [None] if it has no axes",
                _ => "copy it to a variable first, or use a field or an array argument for what Python is to see",
            };
            raise!(
                QuadrantsSyntaxError,
                "This {what} cannot be written to: kernel arguments, loop indices and compile-time values are immutable; {advice}"
            );
        };
        if place.array().is_some_and(|array| array.is_const) {
            raise!(QuadrantsTypeError, "This writes through a const BufferView");
        }
        let operand = self.operand(value)?;
        let is_same_vector = place.shape.first() == operand.shape.first()
            && place.shape.iter().product::<usize>() == operand.shape.iter().product::<usize>();
        if !operand.shape.is_empty() && !is_same_vector {
            let (from, to) = (type_text(operand.dtype, &operand.shape), type_text(place.dtype, &place.shape));
            raise!(
                QuadrantsTypeError,
                "cannot assign '{from}' to '{to}': a variable or an element keeps its shape. Assign one entry, or start from a value of the right shape."
            );
        }
        self.caution_if_truncated(&operand, place.dtype)?;
        self.writes.set(self.writes.get() + 1);
        Ok((place, self.spread(&operand, place.dtype, &place.shape)?))
    }

    /// Assigns to a place, or to each part of a struct or of a sequence of places.
    pub fn store(&self, target: &Val<'a>, value: Val<'a>) -> PyResult<()> {
        if let Some(pairs) = self.pair_parts(target, &value)? {
            let loaded =
                pairs.into_iter().map(|(part, value)| Ok((part, self.load(value)?))).collect::<PyResult<Vec<_>>>()?;
            return loaded.into_iter().try_for_each(|(part, value)| self.store(&part, value));
        }
        let (place, tensor) = self.destination(target, &value)?;
        self.write(place, false, &|b, entry, memory, indices| {
            b.store(tensor.entries[entry], memory, indices);
            vec![]
        });
        Ok(())
    }

    /// If the target has parts, each of them with the part of the value that goes there.
    pub fn pair_parts(&self, target: &Val<'a>, value: &Val<'a>) -> PyResult<Option<Vec<(Val<'a>, Val<'a>)>>> {
        self.visit_part()?;
        let mismatch = || raise!(QuadrantsTypeError, "cannot assign '{}' to '{}'", value.describe(), target.describe());
        if let Val::Struct(whole) = target {
            let source = match value.as_static().filter(|object| object.is_instance_of::<pyo3::types::PyDict>()) {
                Some(dict) => Some(self.struct_from(dict, whole.methods.clone(), Ok)?),
                None => self.as_struct(value)?,
            };
            let Some(source) = source.filter(|source| source.members.len() == whole.members.len()) else {
                return mismatch();
            };
            let pair = |(name, part): &(String, Val<'a>)| Some((part.clone(), source.member(name)?.clone()));
            return whole
                .members
                .iter()
                .map(pair)
                .collect::<Option<_>>()
                .map_or_else(mismatch, |pairs| Ok(Some(pairs)));
        }
        if !target.as_static().is_some_and(is_sequence) {
            return Ok(None);
        }
        let (parts, values) = (self.unpack(target.clone())?, self.unpack(value.clone())?);
        if parts.len() == values.len() { Ok(Some(parts.into_iter().zip(values).collect())) } else { mismatch() }
    }

    /// An atomic update of each entry. Returns the old values.
    pub fn update(&self, update: Update, target: &Val<'a>, value: &Val<'a>) -> PyResult<Val<'a>> {
        let (place, tensor) = self.destination(target, value)?;
        let update = match (update, place.dtype) {
            (Update::And | Update::Or | Update::Xor, dtype) if dtype.is_float() => {
                raise!(QuadrantsTypeError, "A bitwise update takes integral inputs only, but got '{dtype}'")
            }
            (Update::Add, Scalar::U1) => Update::Or,
            (Update::Min, dtype) if !dtype.is_float() && !dtype.is_signed() => Update::UnsignedMin,
            (Update::Max, dtype) if !dtype.is_float() && !dtype.is_signed() => Update::UnsignedMax,
            _ => update,
        };
        let atomic = |b: Builder<'a>, entry: usize, memory, indices: &[Value<'a>]| {
            vec![b.atomic(update, tensor.entries[entry], memory, indices)]
        };
        Ok(Val::Tensor(self.write(place, true, &atomic)))
    }

    pub fn subtract(&self, target: &Val<'a>, value: &Val<'a>) -> PyResult<Val<'a>> {
        let (place, tensor) = self.destination(target, value)?;
        let negated = tensor.map(place.dtype, |entry| self.emitter(place.dtype).unary(Unary::Negate, entry));
        self.update(if place.dtype == Scalar::U1 { Update::Xor } else { Update::Add }, target, &Val::Tensor(negated))
    }

    pub fn compare_swap(&self, target: &Val<'a>, expected: &Val<'a>, desired: &Val<'a>) -> PyResult<Val<'a>> {
        let ((place, expected), (_, desired)) =
            (self.destination(target, expected)?, self.destination(target, desired)?);
        if place.dtype.is_float() {
            raise!(QuadrantsTypeError, "'atomic_cas' takes integral inputs only, but got '{}'", place.dtype);
        }
        Ok(Val::Tensor(self.write(place, true, &|b, entry, memory, indices| {
            let (expected, desired) = (expected.entries[entry], desired.entries[entry]);
            vec![qd::CompareSwapOp::create(b, expected.ty(), expected, desired, memory, indices).result()]
        })))
    }

    /// The present value of a place, or of each place in a struct. Anything else is returned as it is.
    pub fn load(&self, value: Val<'a>) -> PyResult<Val<'a>> {
        match &value {
            Val::Place(place) => Ok(Val::Tensor(self.read(place))),
            Val::Struct(_) => Ok(self.map_parts(&value, &mut |member| self.load(member))?.unwrap_or(value)),
            _ => Ok(value),
        }
    }

    /// As [`Self::load`], also inside tuples, lists and dicts, which are copied.
    pub fn snapshot(&self, value: Val<'a>) -> PyResult<Val<'a>> {
        self.map_parts(&value, &mut |part| self.snapshot(part))?.map_or_else(|| self.load(value), Ok)
    }

    /// Applies `convert` to all the numbers in a value, static ones too. Other objects are left alone.
    fn map_numbers(&self, value: Val<'a>, convert: &dyn Fn(Tensor<'a>) -> PyResult<Val<'a>>) -> PyResult<Val<'a>> {
        let value = self.as_struct(&value)?.map_or(value, Val::Struct);
        if let Some(copy) = self.map_parts(&value, &mut |part| self.map_numbers(part, convert))? {
            return Ok(copy);
        }
        let is_numpy = value.as_static().is_some_and(|object| self.bridge.is(object, Class::NumpyArray));
        if is_numpy || self.is_numeric(&value)? { convert(self.tensor(&value)?) } else { Ok(value) }
    }

    /// A copy of a value in which all numbers are run-time values that nothing can change.
    pub fn tensors(&self, value: Val<'a>) -> PyResult<Val<'a>> {
        self.map_numbers(value, &|tensor| Ok(Val::Tensor(tensor)))
    }

    /// A copy of a value in which all numbers are new variables.
    pub fn variables(&self, value: Val<'a>) -> PyResult<Val<'a>> {
        self.map_numbers(value, &|tensor| self.variable(&tensor).map(Val::Place))
    }

    pub fn variable(&self, initial: &Tensor<'a>) -> PyResult<Place<'a>> {
        let (b, ty, count) = (self.b(), self.ty(initial.dtype), initial.entries.len());
        if count > LARGEST_VARIABLE {
            raise!(
                QuadrantsTypeError,
                "A variable can have at most {LARGEST_VARIABLE} entries, and this has {count}; use a field"
            );
        }
        let address = |variable| Address { memory: Memory::Local(variable), indices: SmallVec::new() };
        let cells = if count <= LARGEST_SPLIT_VARIABLE {
            Cells::Each((0..count).map(|_| Cell::At(address(b.variable(ty)))).collect())
        } else {
            let shape: Vec<_> = initial.shape.iter().map(|&size| size as i64).collect();
            Cells::Whole(address(b.local(ty.memory(MemoryKind::Local, &shape))))
        };
        let place = Place { dtype: initial.dtype, shape: initial.shape.clone(), cells };
        self.write(&place, false, &|b, entry, memory, indices| {
            let value = initial.entries[entry];
            if value.as_int() != Some(0) && value.as_float().map(f64::to_bits) != Some(0) {
                b.store(value, memory, indices);
            }
            vec![]
        });
        Ok(place)
    }
}

type Load<'a> = fn(Builder<'a>, Value<'a>, &[Value<'a>]) -> Value<'a>;
type WriteEntry<'a, 'f> = dyn Fn(Builder<'a>, usize, Value<'a>, &[Value<'a>]) -> Vec<Value<'a>> + 'f;

fn write_cell<'a>(
    b: Builder<'a>,
    cell: &Cell<'a>,
    entry: usize,
    unchanged: &[Value<'a>],
    write: &WriteEntry<'a, '_>,
) -> Vec<Value<'a>> {
    match cell {
        Cell::At(address) => {
            if let Memory::Array(array) = &address.memory {
                array.info.written.set(true);
            }
            write(b, entry, address.memory(b), &address.indices)
        }
        Cell::Choice(number, options) => options.iter().zip(0..).fold(unchanged.to_vec(), |old, (option, position)| {
            b.when(b.compare_int(Compare::Eq, *number, position), &old, |b| {
                write_cell(b, option, entry, unchanged, write)
            })
        }),
    }
}
