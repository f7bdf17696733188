//! What the kernel takes from its caller. Each argument becomes a node of the plan, and slots of the argument block.

use std::collections::BTreeMap;
use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::PyString;
use qd_abi::{Scalar, arguments};
use qd_dialect::{Attr, MemoryKind, Type, qd};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Evaluator;
use super::arrays::{ArrayInfo, ArrayRef, Owner};
use super::frame::Callee;
use super::trees::UsedTree;
use super::value::Val;
use crate::annotation::{Annotation, Kind};
use crate::binding::plan::{Node, NodeId, Plan, Role, Source};
use crate::binding::view::View;
use crate::bridge::{Class, public_name, raise};
use crate::key::{Key, Named};
use crate::storage::Array;

/// How a node reads in the kernel. Numbers are fetched anew at each use, which may be in another function.
#[derive(Clone)]
pub enum Input<'a> {
    Object(Val<'a>),
    Numbers(Annotation<'a>, Vec<Attr<'a>>),
    /// Numbers that are read from a flat array of their type, so that they can have derivatives.
    Loaded(Annotation<'a>, Rc<ArrayInfo<'a>>),
    /// An array, and the offset and the size of a view of it.
    View(ArrayRef<'a>, [Attr<'a>; 2]),
}

/// The address of a field's layout, and the component.
type FieldKey = (usize, Option<usize>);

#[derive(Default)]
pub struct Inputs<'a> {
    pub plan: Plan,
    /// What each node of the plan was during the evaluation.
    pub objects: Vec<Bound<'a, PyAny>>,
    /// Each member that has been read, and what it was then.
    pub members: FxHashMap<(NodeId, String), (Bound<'a, PyAny>, Input<'a>)>,
    /// The nodes whose objects plain Python has been given, and those whose lengths are checked.
    pub exposed: FxHashSet<NodeId>,
    pub measured: FxHashSet<NodeId>,
    /// The arrays that have come from Python, by address.
    pub loose_arrays: BTreeMap<usize, Bound<'a, PyAny>>,
    /// The ndarrays whose shapes plain Python has read, once for each time.
    pub measured_arrays: Vec<Bound<'a, PyAny>>,
    /// Whether plain Python has put arrays in other places, so that a member no longer says where one was at first.
    pub arrays_have_moved: bool,
    /// Whether it has done so unseen, so that it is not known if they end up where they were.
    pub has_lost_track: bool,
    pub fields: FxHashMap<FieldKey, (Bound<'a, Array>, Rc<ArrayInfo<'a>>)>,
    /// Each field as Python knows it, and its symbol.
    pub field_objects: Vec<(Bound<'a, PyAny>, Attr<'a>)>,
    pub arrays: Vec<Rc<ArrayInfo<'a>>>,
    /// The objects whose addresses the plan holds.
    pub fixed_objects: Vec<Bound<'a, PyAny>>,
    /// The nodes whose numbers are run-time values.
    pub lifting: FxHashSet<NodeId>,
    /// For each tree of the plan, the fields that the kernel uses of it.
    pub used_trees: Vec<UsedTree<'a>>,
}

impl<'a> Inputs<'a> {
    pub fn reserve(&mut self, slots: usize) -> usize {
        let first = self.plan.slots.max(arguments::FIRST_FREE);
        self.plan.slots = first + slots;
        first
    }

    pub fn add(&mut self, source: Source, role: Role, label: String, object: &Bound<'a, PyAny>) -> NodeId {
        self.objects.push(object.clone());
        self.plan.nodes.push(Node { source, role, label });
        self.plan.nodes.len() - 1
    }

    /// The plan, with what the kernel turned out to write.
    pub fn finish(&mut self) -> Plan {
        self.reserve(0);
        let mut plan = std::mem::take(&mut self.plan);
        plan.find_holders_of_arrays();
        for array in
            self.arrays.iter().chain(self.fields.values().map(|field| &field.1)).filter(|array| array.written.get())
        {
            match &array.owner {
                Owner::Block { .. } => {}
                Owner::Field { tree, .. } => plan.trees[*tree].written = true,
                Owner::Argument { node, .. } => {
                    if let Role::Array { written, .. } = &mut plan.nodes[*node].role {
                        *written = true;
                    }
                }
            }
        }
        plan
    }
}

impl<'a> Evaluator<'a> {
    pub fn argument(&self, kernel: &Callee<'a>, position: usize, object: Bound<'a, PyAny>) -> PyResult<Val<'a>> {
        let (name, annotation) = (kernel.parameter_names[position].as_str(), &kernel.annotations[position]);
        let (source, object) = (Source::Argument(position), self.bridge.unwrapped(object)?);
        if matches!(annotation.kind, Kind::Any) {
            return self.unannotated_argument(position, name, object);
        } else if !matches!(annotation.kind, Kind::Template) {
            return self.read_input(&self.declared_input(source, name.into(), annotation, object)?);
        }
        let object = self.helper("template_value", (&kernel.object, name, &object))?;
        Ok(self.rooted(source, Role::Path, name.into(), object))
    }

    /// An argument whose class, and some attributes of which, decide how it is taken. Each launch checks those first.
    fn unannotated_argument(&self, position: usize, name: &str, object: Bound<'a, PyAny>) -> PyResult<Val<'a>> {
        let (annotation, deciding): (Bound<'a, PyAny>, Vec<Bound<'a, PyString>>) =
            self.helper("inferred_annotation", (&object,))?.extract()?;
        let class = Role::Record(object.get_type().into_any().unbind());
        let node = self.inputs.borrow_mut().add(Source::Argument(position), class, name.into(), &object);
        for attribute in deciding {
            let (found, mut named) = (object.getattr(&attribute)?, Named::new());
            let (role, label) = (Role::Fixed(Key::of(&found, &mut named)?), format!("{name}.{attribute}"));
            let inputs = &mut *self.inputs.borrow_mut();
            inputs.fixed_objects.extend(named);
            inputs.add(Source::Attribute(node, attribute.unbind()), role, label, &found);
        }
        let annotation = Annotation::of(&annotation)?;
        self.read_input(&self.declared_input(Source::Argument(position), name.into(), &annotation, object)?)
    }

    /// Adds a node for an object. A field leads to no other array but its own parts, so it is a plain static value.
    pub fn rooted(&self, source: Source, role: Role, label: String, object: Bound<'a, PyAny>) -> Val<'a> {
        let node = self.inputs.borrow_mut().add(source, role, label, &object);
        if self.bridge.is(&object, Class::Field) { Val::Static(object) } else { Val::Rooted(object, node) }
    }

    pub fn declared_input(
        &self,
        source: Source,
        label: String,
        annotation: &Annotation<'a>,
        object: Bound<'a, PyAny>,
    ) -> PyResult<Input<'a>> {
        let is_array = match annotation.kind {
            Kind::Array => true,
            Kind::Container => !self.bridge.is(&object, Class::Field) && !object.is_none(),
            Kind::Any | Kind::Template => self.bridge.is(&object, Class::Ndarray),
            _ => false,
        };
        let role = match &annotation.kind {
            _ if is_array => return self.array_input(source, label, &annotation.object, object),
            Kind::Numbers(..) if self.derivation.is_some() && self.helper("is_operand", (&object,))?.is_truthy()? => {
                let array = self.whole_array(source, label, &self.py.None().into_bound(self.py), object, false)?;
                return Ok(Input::Loaded(annotation.clone(), array));
            }
            Kind::Numbers(..) | Kind::Struct(..) | Kind::Tuple(_) => {
                return Ok(Input::Numbers(
                    annotation.clone(),
                    self.declare_numbers(source, label, annotation, &object)?,
                ));
            }
            Kind::Record => {
                self.helper("check_record", (&label, &annotation.object, &object))?;
                Role::Record(object.get_type().into_any().unbind())
            }
            _ => {
                let mut objects = Named::new();
                let key = Key::of(&object, &mut objects)?;
                self.inputs.borrow_mut().fixed_objects.extend(objects);
                Role::Fixed(key)
            }
        };
        Ok(Input::Object(self.rooted(source, role, label, object)))
    }

    fn declare_numbers(
        &self,
        source: Source,
        label: String,
        annotation: &Annotation<'a>,
        object: &Bound<'a, PyAny>,
    ) -> PyResult<Vec<Attr<'a>>> {
        let dtypes = annotation.scalars();
        if matches!(annotation.kind, Kind::Numbers(None, _)) {
            raise!(QuadrantsSyntaxError, "The annotation of {label} needs a size and a scalar type");
        }
        let slot = self.inputs.borrow_mut().reserve(dtypes.len());
        let declare = |(position, &dtype): (usize, &Scalar)| self.declare_scalar(&label, dtype, slot + position);
        let symbols = dtypes.iter().enumerate().map(declare).collect();
        let role = match &annotation.kind {
            Kind::Numbers(_, shape) if shape.is_empty() => Role::Scalar { slot, dtype: dtypes[0] },
            _ => Role::Compound { slot, annotation: annotation.object.clone().unbind(), dtypes },
        };
        self.inputs.borrow_mut().add(source, role, label, object);
        Ok(symbols)
    }

    fn declare_scalar(&self, label: &str, dtype: Scalar, slot: usize) -> Attr<'a> {
        let name = self.unique_symbol(label);
        qd::ParamOp::create(self.outside(), &name, self.ty(dtype), slot as i64).set_is_unsigned(dtype.is_unsigned());
        self.context.symbol(&name)
    }

    pub fn read_input(&self, input: &Input<'a>) -> PyResult<Val<'a>> {
        match input {
            Input::Object(value) => Ok(value.clone()),
            Input::View(array, symbols) => {
                let window = symbols.map(|symbol| self.b().get(symbol, self.context.int(32)));
                Ok(Val::Array(ArrayRef { window: Some(window), ..array.clone() }))
            }
            Input::Loaded(annotation, array) => {
                let (b, mut positions) = (self.b(), 0..);
                self.assemble(annotation, &mut |_| {
                    b.load(b.get(array.symbol, array.ty), &[b.i32(positions.next().expect("it has no end"))])
                })
            }
            Input::Numbers(annotation, symbols) => {
                let mut symbols = symbols.iter().copied();
                self.assemble(annotation, &mut |dtype| {
                    self.b().get(symbols.next().expect("a symbol for each scalar"), self.ty(dtype))
                })
            }
        }
    }

    pub fn array_input(
        &self,
        source: Source,
        label: String,
        annotation: &Bound<'a, PyAny>,
        object: Bound<'a, PyAny>,
    ) -> PyResult<Input<'a>> {
        let is_view = self.bridge.is(&object, Class::BufferView);
        let is_const = self.helper("check_view", (&label, annotation, is_view))?.is_truthy()?;
        if !is_view {
            return Ok(Input::Object(Val::Array(self.whole_array(source, label, annotation, object, is_view)?.into())));
        }
        // Const views have a class of their own, so the guard on the class tells them from the others.
        let node = self.inputs.borrow_mut().add(
            source,
            Role::Record(object.get_type().into_any().unbind()),
            label.clone(),
            &object,
        );
        let part = |name: &str| Source::Attribute(node, PyString::intern(self.py, name).unbind());
        let info = self.whole_array(part("_base"), label.clone(), annotation, object.getattr("_base")?, is_view)?;
        let integer = Annotation {
            object: self.bridge.dtype(self.py, Scalar::I32),
            kind: Kind::Numbers(Some(Scalar::I32), Vec::new()),
        };
        let symbol = |name: &str| {
            PyResult::Ok(
                self.declare_numbers(part(name), format!("{label}.{name}"), &integer, &object.getattr(name)?)?[0],
            )
        };
        let array = ArrayRef { is_const: is_const || object.getattr("is_const")?.is_truthy()?, ..info.into() };
        Ok(Input::View(array, [symbol("offset")?, symbol("size")?]))
    }

    fn whole_array(
        &self,
        source: Source,
        label: String,
        annotation: &Bound<'a, PyAny>,
        object: Bound<'a, PyAny>,
        is_view: bool,
    ) -> PyResult<Rc<ArrayInfo<'a>>> {
        let Some(view) = View::of(&object, self.bridge)? else {
            raise!(
                QuadrantsRuntimeTypeError,
                "Invalid type for argument {label}, got {}: it must be an ndarray, a NumPy array, a torch tensor or another DLPack array. A field needs the annotation qd.template(), and a list np.array(...) around it.",
                public_name(&object)
            );
        };
        let (shape, element) = view.shape();
        let checked =
            self.helper("check_array", (&label, annotation, self.bridge.dtype(self.py, view.dtype()), shape, element))?;
        let (element_rank, clamps): (usize, bool) = checked.extract()?;
        let array_type = view.array_type(element_rank);
        let ty = self
            .ty(array_type.dtype)
            .memory(MemoryKind::Ndarray, &[&vec![Type::DYNAMIC; array_type.axes][..], &array_type.element].concat());
        let (name, slot) = (self.unique_symbol(&label), self.inputs.borrow_mut().reserve(array_type.slot_count()));
        let unusual_order = array_type.order.as_deref().filter(|order| !order.is_sorted());
        let param = qd::ParamOp::create(self.outside(), &name, ty, slot as i64);
        param.set_order(unusual_order).set_strided(array_type.order.is_none()).set_wide(array_type.wide);
        param.set_is_unsigned(array_type.dtype.is_unsigned()).set_is_view(is_view);
        let order = unusual_order
            .map_or_else(|| (0..array_type.axes).collect(), |order| order.iter().map(|&axis| axis as usize).collect());
        let (dtype, element) = (array_type.dtype, array_type.element.iter().map(|&size| size as usize).collect());
        let inputs = &mut *self.inputs.borrow_mut();
        let node = inputs.add(source, Role::Array { slot, ty: array_type, written: false }, label, &object);
        let owner = Owner::Argument { node, object, annotation: annotation.clone(), clamps };
        let array = Rc::new(ArrayInfo {
            symbol: self.context.symbol(&name),
            ty,
            dtype,
            element,
            order,
            owner,
            written: false.into(),
        });
        inputs.arrays.push(Rc::clone(&array));
        Ok(array)
    }
}
