//! `value[key]`

use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PySlice, PyString};
use qd_abi::Scalar;
use qd_dialect::OpKind::{ArithAddI, ArithDivUI, ArithMulI, ArithRemUI};
use qd_dialect::{Compare, Value};
use smallvec::{SmallVec, smallvec};

use super::Evaluator;
use super::arrays::clamp;
use super::places::{Cell, Cells, LARGEST_SPLIT_VARIABLE, Place, choose};
use super::value::{Shape, Tensor, Val};
use crate::bridge::{Class, is_sequence, raise};

/// Each access at a run-time index fills a table with all the items, so a long sequence belongs in an array.
const LONGEST_INDEXED_SEQUENCE: usize = 256;

/// What an index selects on one axis of a vector or matrix.
enum Pick<'a> {
    One(Position<'a>),
    /// The axis stays, with these positions.
    Several(Vec<usize>),
}

#[derive(Clone, Copy)]
enum Position<'a> {
    Fixed(usize),
    Runtime(Value<'a>),
}

/// The position of one entry.
type Coordinates<'a> = SmallVec<[Position<'a>; 2]>;

impl<'a> Evaluator<'a> {
    /// `keys` holds the items between the brackets.
    pub fn subscript(&self, value: Val<'a>, keys: Vec<Val<'a>>) -> PyResult<Val<'a>> {
        if let Some(array) = self.as_array(&value)? {
            let keys = self.flatten_keys(keys)?;
            return self.list_in(&value, &array, &keys)?.map_or_else(|| self.element(&array, &keys), Ok);
        } else if value.numeric_type().is_some() {
            return self.index_numbers(&value, &self.flatten_keys(keys)?);
        }
        if let Some(hook) = self.item_hook(&value, "__getitem__")? {
            return self.call(hook, vec![self.one_key(keys)?].into());
        }
        match (&value, value.as_static()) {
            (Val::Struct(_), _)
                if let [Val::Static(name)] = &keys[..]
                    && let Ok(name) = name.cast::<PyString>() =>
            {
                self.attribute(value.clone(), name)
            }
            (_, Some(object)) => self.index_object(&value, self.bridge.unwrapped(object.clone())?, keys),
            _ => raise!(QuadrantsTypeError, "'{}' cannot be indexed", value.describe()),
        }
    }

    /// A method such as `__setitem__` of a struct, or of an object of the user's own class if it is a func.
    pub fn item_hook(&self, value: &Val<'a>, name: &str) -> PyResult<Option<Val<'a>>> {
        if let Val::Struct(whole) = value {
            return whole.methods.get_item(name).ok().map(|method| self.bound(method, value)).transpose();
        }
        let is_builtin = |object: &Bound<PyAny>| {
            is_sequence(object) || object.is_instance_of::<PyDict>() || self.bridge.is(object, Class::Field)
        };
        let Some(object) = value.as_static().filter(|object| !is_builtin(object)) else { return Ok(None) };
        let hook = self.helper("item_hook", (object, name))?;
        Ok((!hook.is_none()).then(|| Val::Method(hook, value.clone().into())))
    }

    /// The items between the brackets, as Python passes them.
    pub fn one_key(&self, mut keys: Vec<Val<'a>>) -> PyResult<Val<'a>> {
        if keys.len() == 1 { Ok(keys.remove(0)) } else { self.tuple(keys) }
    }

    fn index_object(&self, value: &Val<'a>, object: Bound<'a, PyAny>, keys: Vec<Val<'a>>) -> PyResult<Val<'a>> {
        if self.bridge.is(&object, Class::StructField) {
            let keys = self.flatten_keys(keys)?;
            if let Some(first) = self.as_array(&Val::Static(self.helper("first_leaf", (&object,))?))?
                && let Some(list) = self.list_in(value, &first, &keys)?
            {
                return Ok(list);
            }
            let member = |field| self.subscript(field, keys.clone());
            return self
                .struct_from(&object.getattr("_members")?, object.getattr("_methods")?, member)
                .map(Val::Struct);
        }
        let key = self.one_key(keys)?;
        if is_sequence(&object) && key.as_static().is_none() {
            return self.item_at_run_time(self.unpack(value.clone())?, &key);
        } else if !self.contents([key.clone()])?.scalars.is_empty() {
            self.helper("check_run_time_key", (&object,))?;
        }
        match value {
            Val::Rooted(_, node) if is_sequence(&object) || object.is_instance_of::<PyDict>() => {
                self.rooted_item(&object, *node, &self.export(key)?)
            }
            _ => self.operate("getitem", &[value, &key]),
        }
    }

    /// An item of a tuple or a list of numbers or vectors. That of a list of variables can be written to.
    fn item_at_run_time(&self, items: Vec<Val<'a>>, key: &Val<'a>) -> PyResult<Val<'a>> {
        let (b, count) = (self.b(), items.len());
        let is_number = |item: &Val<'a>| self.is_numeric(item).unwrap_or(false);
        if !(1..=LONGEST_INDEXED_SEQUENCE).contains(&count) || !items.iter().all(is_number) {
            raise!(
                QuadrantsTypeError,
                "The index of a list or tuple must be a compile-time constant, unless it holds at most \
                 {LONGEST_INDEXED_SEQUENCE} numbers or vectors. Unroll the loop with qd.static(...), or pass the data as an array."
            );
        }
        let index = self.index(key, "indices")?;
        let from_end = b.apply_int(ArithAddI, index, count as i64);
        let index = b.select(b.compare_int(Compare::Lt, index, 0), from_end, index);
        let dtype = if index.ty().bits() == 64 { Scalar::I64 } else { Scalar::I32 };
        let pick = self.pick(&Val::scalar(dtype, index), count, false)?;

        let is_like_first = |item: &&Val<'a>| item.numeric_type() == items[0].numeric_type();
        let cells_of = |item: &Val<'a>| if let Val::Place(place) = item { Some(self.cells(place)) } else { None };
        let places: Vec<_> = items.iter().filter(is_like_first).filter_map(cells_of).collect();
        if let (Val::Place(first), true) = (&items[0], places.len() == count) {
            let choice = |at: usize| Cell::Choice(index, places.iter().map(|cells| cells[at].clone()).collect());
            return Ok(Val::Place(Place {
                cells: Cells::Each((0..places[0].len()).map(choice).collect()),
                ..first.clone()
            }));
        }
        let table = self.tensor(&self.list(items)?)?;
        let columns = table.shape.get(1).map(|&size| Pick::Several((0..size).collect()));
        self.part(&Val::Tensor(table), &std::iter::once(pick).chain(columns).collect::<Vec<_>>())
    }

    /// One value for each axis: vectors and tuples are spread out, and `None` stands for no index at all.
    fn flatten_keys(&self, keys: Vec<Val<'a>>) -> PyResult<Vec<Val<'a>>> {
        let mut flat = Vec::with_capacity(keys.len());
        for key in keys {
            let is_group = match key.as_static() {
                Some(object) if object.is_none() => continue,
                Some(object) => is_sequence(object) || self.bridge.is(object, Class::Matrix),
                None => key.numeric_type().is_some_and(|(_, shape)| !shape.is_empty()),
            };
            if is_group { flat.extend(self.flatten_keys(self.unpack(key)?)?) } else { flat.push(self.load(key)?) }
        }
        Ok(flat)
    }

    fn index_numbers(&self, value: &Val<'a>, keys: &[Val<'a>]) -> PyResult<Val<'a>> {
        let (_, shape) = value.numeric_type().expect("numbers");
        if shape.is_empty() {
            raise!(QuadrantsTypeError, "A scalar cannot be indexed; leave out the last index");
        } else if keys.len() != shape.len() {
            let form =
                if shape.len() == 1 { "a vector takes v[i]" } else { "a matrix takes m[i, j], or m[i, :] for a row" };
            raise!(QuadrantsIndexError, "Expected {} indices, got {}: {form}", shape.len(), keys.len());
        }
        let clamps = matches!(value, Val::Place(place) if place.clamps());
        if let ([row, column], &[rows, columns]) = (keys, &shape[..])
            && clamps
            && !keys.iter().any(Val::is_slice)
        {
            // An entry of a matrix is clamped by its position in row-major order.
            let (b, columns) = (self.b(), columns as i64);
            let wide = |key| PyResult::Ok(b.resize(self.index(key, "indices")?, 64, true));
            let flat = b.add(b.apply_int(ArithMulI, wide(row)?, columns), wide(column)?);
            let flat = b.resize(clamp(b, flat, b.i32(rows as i64 * columns)), 32, true);
            let pick = |kind| Pick::One(Position::Runtime(b.apply_int(kind, flat, columns)));
            return self.part(value, &[ArithDivUI, ArithRemUI].map(pick));
        }
        let picks = keys.iter().zip(shape).map(|(key, &size)| self.pick(key, size, clamps));
        self.part(value, &picks.collect::<PyResult<Vec<_>>>()?)
    }

    fn pick(&self, key: &Val<'a>, size: usize, clamps: bool) -> PyResult<Pick<'a>> {
        if let Some(slice) = key.as_static().and_then(|key| key.cast::<PySlice>().ok()) {
            let Ok(range) = slice.indices(size as isize) else {
                raise!(
                    QuadrantsCompilationError,
                    "Quadrants does not support variables in slice now: its bounds must be compile-time integers. Take the entries one by one."
                );
            };
            if range.slicelength == 0 {
                raise!(QuadrantsIndexError, "This slice of an axis of {size} is empty");
            }
            return Ok(Pick::Several(
                (0..range.slicelength as isize).map(|step| (range.start + step * range.step) as usize).collect(),
            ));
        }
        let index = self.index(key, "indices")?;
        if clamps {
            return Ok(Pick::One(Position::Runtime(clamp(self.b(), index, self.b().i32(size as i64)))));
        }
        match index.as_int() {
            Some(fixed) if key.as_static().is_some() && (-(size as i64)..0).contains(&fixed) => {
                return Ok(Pick::One(Position::Fixed((size as i64 + fixed) as usize)));
            }
            Some(fixed) if (0..size as i64).contains(&fixed) => return Ok(Pick::One(Position::Fixed(fixed as usize))),
            Some(fixed) if !self.checks_bounds() => {
                let problem = format!(
                    "Index {fixed} is out of bounds for an axis of {size}, whose last index is {}",
                    size as i64 - 1
                );
                if self.frame().is_unconditional() {
                    raise!(QuadrantsIndexError, "{problem}")
                }
                // In a loop or a branch it may never be reached.
                qd_passes::check(self.b(), self.b().bool(false), "Out of bound access", &problem, &[]);
            }
            _ => {}
        }
        // The entries of a small variable are not memory that a pass could check.
        if self.checks_bounds() {
            qd_passes::check_indices(
                self.b(),
                "a vector or matrix",
                &[index],
                &[(self.b().i32(0), self.b().i32(size as i64))],
            );
        }
        Ok(Pick::One(Position::Runtime(index)))
    }

    /// An entry of a vector, or a row of a matrix.
    pub fn row(&self, value: &Val<'a>, row: usize) -> PyResult<Val<'a>> {
        let columns =
            value.numeric_type().and_then(|(_, shape)| shape.get(1)).map(|&size| Pick::Several((0..size).collect()));
        self.part(value, &std::iter::once(Pick::One(Position::Fixed(row))).chain(columns).collect::<Vec<_>>())
    }

    /// Some entries of a vector, or of a matrix of one column. A single entry is a scalar.
    pub fn entries_at(&self, vector: &Val<'a>, positions: Vec<usize>) -> PyResult<Val<'a>> {
        let rows = if let [only] = positions[..] { Pick::One(Position::Fixed(only)) } else { Pick::Several(positions) };
        let column = vector.numeric_type().and_then(|(_, shape)| shape.get(1)).map(|_| Pick::One(Position::Fixed(0)));
        self.part(vector, &std::iter::once(rows).chain(column).collect::<Vec<_>>())
    }

    /// The part of a vector or matrix that some picks select. Part of a place is a place.
    fn part(&self, value: &Val<'a>, picks: &[Pick<'a>]) -> PyResult<Val<'a>> {
        let (b, mut shape, mut selected) = (self.b(), Shape::new(), vec![Coordinates::new()]);
        for pick in picks {
            let positions: SmallVec<[_; 4]> = match pick {
                Pick::One(position) => smallvec![*position],
                Pick::Several(positions) => {
                    shape.push(positions.len());
                    positions.iter().map(|&position| Position::Fixed(position)).collect()
                }
            };
            let extend = |outer: &Coordinates<'a>, position| outer.iter().copied().chain([position]).collect();
            selected = selected
                .iter()
                .flat_map(|outer| positions.iter().map(move |&position| extend(outer, position)))
                .collect();
        }
        let is_dynamic = picks.iter().any(|pick| matches!(pick, Pick::One(Position::Runtime(_))));
        Ok(match value {
            Val::Tensor(tensor) if is_dynamic && tensor.entries.len() > LARGEST_SPLIT_VARIABLE => {
                return self.load(self.part(&Val::Place(self.variable(tensor)?), picks)?);
            }
            Val::Tensor(tensor) => {
                let entry = |at: &Coordinates<'a>| {
                    find(&tensor.entries, &tensor.shape, at, &|index, options| choose(b, index, options))
                };
                Val::Tensor(Tensor { dtype: tensor.dtype, entries: selected.iter().map(entry).collect(), shape })
            }
            Val::Place(place) => {
                let index = |position: &Position<'a>| match *position {
                    Position::Fixed(fixed) => b.i32(fixed as i64),
                    Position::Runtime(index) => index,
                };
                let cell = |at: &Coordinates<'a>| match &place.cells {
                    Cells::Whole(address) => Cell::At(address.with(at.iter().map(index))),
                    Cells::Each(cells) => {
                        find(cells, &place.shape, at, &|index, options| Cell::Choice(index, options.into()))
                    }
                };
                Val::Place(Place {
                    dtype: place.dtype,
                    cells: Cells::Each(selected.iter().map(cell).collect::<Rc<_>>()),
                    shape,
                })
            }
            _ => unreachable!("only numbers have entries"),
        })
    }
}

/// One of the entries, which are in row-major order. `among` combines those that a run-time index chooses between.
fn find<'a, T: Clone>(
    entries: &[T],
    shape: &[usize],
    at: &[Position<'a>],
    among: &dyn Fn(Value<'a>, Vec<T>) -> T,
) -> T {
    let Some((position, rest)) = at.split_first() else { return entries[0].clone() };
    let size = entries.len() / shape[0];
    let inside = |row: usize| find(&entries[row * size..][..size], &shape[1..], rest, among);
    match *position {
        Position::Fixed(row) => inside(row),
        Position::Runtime(index) => among(index, (0..shape[0]).map(inside).collect()),
    }
}
