//! One call in progress: its variables, its position, and the constructs around that position.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::type_object::PyTypeCheck;
use pyo3::types::{PyDict, PyFloat, PyIterator, PyString};

use super::Evaluator;
use super::exits::Exits;
use super::joins::{Offer, SharedOffer};
use super::plain::WiderTypes;
use super::value::Val;
use crate::annotation::{Annotation, Kind};
use crate::bridge::raise;
use crate::syntax::{Definition, Name, Nested, Span};

pub const PLAIN: &str = "plain";

/// What the evaluator needs of a Python `Kernel` or `Func`.
#[derive(Clone)]
pub struct Callee<'a> {
    pub object: Bound<'a, PyAny>,
    pub definition: Bound<'a, Definition>,
    pub name: String,
    pub file: String,
    /// The decorator: `kernel`, `func`, `pyfunc` or `real_func`. It is [`PLAIN`] for a function that has none.
    pub decorator: String,
    pub parameter_names: Vec<String>,
    pub annotations: Vec<Annotation<'a>>,
    pub result: Annotation<'a>,
    pub defaults: Bound<'a, PyDict>,
    /// The closure, the globals and the builtins, in the order that a name is sought in them.
    namespaces: Vec<Bound<'a, PyDict>>,
    /// The cells of the closure, which plain Python may assign to meanwhile.
    cells: Bound<'a, PyDict>,
    /// Whether the first parameter is a `self` in a class.
    has_self: bool,
    pub is_library: bool,
    pub requires_top_level: bool,
}

impl<'a> Callee<'a> {
    pub fn of(object: &Bound<'a, PyAny>) -> PyResult<Self> {
        let annotations = object.getattr("annotations")?.try_iter()?.map(|annotation| Annotation::of(&annotation?));
        Ok(Self {
            object: object.clone(),
            definition: crate::stack::with_room_to_parse(object, |object| object.getattr("definition"))?.cast_into()?,
            name: object.getattr("name")?.extract()?,
            file: object.getattr("file")?.str()?.to_string_lossy().into_owned(),
            decorator: object.getattr("decorator")?.extract()?,
            parameter_names: object.getattr("parameter_names")?.extract()?,
            annotations: annotations.collect::<PyResult<_>>()?,
            result: Annotation::of(&object.getattr("result_annotation")?)?,
            defaults: object.getattr("defaults")?.cast_into()?,
            namespaces: object.call_method0("namespaces")?.extract()?,
            cells: object.call_method0("cells")?.cast_into()?,
            has_self: object.getattr("receiver_name")?.eq("self")?,
            is_library: object.getattr("is_library")?.is_truthy()?,
            requires_top_level: object.getattr("requires_top_level")?.is_truthy()?,
        })
    }

    /// A function that is defined inside this one, and has its source file and its globals.
    pub fn nested(&self, nested: &Nested) -> PyResult<Self> {
        let (py, definition) = (self.object.py(), nested.definition.get());
        let unannotated = Annotation { object: py.None().into_bound(py), kind: Kind::Any };
        let name_of = |&parameter: &Name| definition.names[parameter].extract(py);
        Ok(Self {
            definition: nested.definition.bind(py).clone(),
            name: nested.name.clone(),
            decorator: PLAIN.into(),
            parameter_names: definition.parameters.iter().map(name_of).collect::<PyResult<_>>()?,
            annotations: vec![unannotated.clone(); definition.parameters.len()],
            result: unannotated,
            defaults: PyDict::new(py),
            has_self: false,
            requires_top_level: false,
            ..self.clone()
        })
    }

    pub fn syntax(&self) -> &Definition {
        self.definition.get()
    }

    /// Whether a parameter is the caller's own variable or object, and not a copy.
    pub fn takes_reference(&self, position: usize) -> bool {
        let is_self = position == 0 && self.has_self && !self.is_library;
        let kind = self.annotations.get(position).map(|annotation| &annotation.kind);
        is_self || matches!(kind, Some(Kind::Template | Kind::Container | Kind::Array | Kind::Record))
    }

    pub fn is_kernel(&self) -> bool {
        self.decorator == "kernel"
    }

    /// Whether it is a nested function or an undecorated one, whose variables follow Python's rules.
    pub fn is_plain(&self) -> bool {
        self.decorator == PLAIN
    }

    pub fn is_real(&self) -> bool {
        self.decorator == "real_func"
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Construct {
    Branch,
    /// An `if` without `qd.static`, whose condition is known all the same.
    KnownBranch,
    StaticLoop,
    /// A loop without `qd.static` over a vector or a compile-time sequence.
    Unrolled,
    /// A serial loop, which is this many nested ops.
    Loop(usize),
    Parallel,
    Section(super::graphs::Section),
}

impl Construct {
    pub fn is_branch(self) -> bool {
        matches!(self, Self::Branch | Self::KnownBranch)
    }

    /// Whether its body may run never, or more than once.
    fn is_decided_at_run_time(self) -> bool {
        matches!(self, Self::Branch | Self::Loop(_) | Self::Parallel | Self::Section(super::graphs::Section::DoWhile))
    }
}

#[derive(Clone)]
pub struct Binding<'a> {
    pub value: Val<'a>,
    pub is_kernel_argument: bool,
    /// How many constructs of its function were around the declaration.
    pub depth: usize,
    /// The line of the declaration. A variable of an outer function has none.
    pub line: Option<u32>,
    pub offer: Option<SharedOffer>,
}

impl Binding<'_> {
    fn is_only_offered(&self) -> bool {
        self.offer.as_ref().is_some_and(|offer| *offer.borrow() != Offer::Taken)
    }
}

pub struct Frame<'a> {
    pub callee: Rc<Callee<'a>>,
    pub span: Cell<Span>,
    bindings: RefCell<Vec<Option<Binding<'a>>>>,
    /// What each declaration so far replaced, so that leaving a scope can put it back.
    hidden: RefCell<Vec<(Name, Option<Binding<'a>>)>>,
    pub constructs: RefCell<Vec<Construct>>,
    /// Whether the call is outside every run-time construct of the kernel.
    called_at_top: bool,
    /// The number of `Expr`s that existed before the call, and whether it has used one of them.
    pub older_exprs: usize,
    pub uses_outer_values: Cell<bool>,
    /// The positions of the references that this call has made a plain store to, and the same for its latest callee.
    pub stored_parameters: RefCell<BTreeSet<usize>>,
    pub stored_by_callee: RefCell<BTreeSet<usize>>,
    pub exits: Exits<'a>,
    /// For each name, the line of its latest declaration in a block that has ended.
    ended: RefCell<Vec<Option<u32>>>,
    /// For a nested function, the call that defined it.
    pub parent: Option<Rc<Frame<'a>>>,
    pub wider: Rc<WiderTypes>,
}

impl<'a> Frame<'a> {
    pub fn new(callee: Rc<Callee<'a>>, called_at_top: bool, older_exprs: usize) -> Self {
        Self {
            span: callee.syntax().span.into(),
            bindings: vec![None; callee.syntax().names.len()].into(),
            hidden: RefCell::default(),
            constructs: RefCell::default(),
            uses_outer_values: false.into(),
            stored_parameters: RefCell::default(),
            stored_by_callee: RefCell::default(),
            exits: Exits::default(),
            ended: vec![None; callee.syntax().names.len()].into(),
            parent: None,
            wider: Rc::default(),
            callee,
            called_at_top,
            older_exprs,
        }
    }

    pub fn text(&self, name: Name) -> String {
        self.callee.syntax().names[name].bind(self.callee.object.py()).to_string_lossy().into_owned()
    }

    pub fn binding(&self, name: Name) -> Option<Binding<'a>> {
        self.bindings.borrow()[name].clone().filter(|binding| !binding.is_only_offered())
    }

    pub fn open_offer(&self, name: Name) -> Option<Binding<'a>> {
        let is_open = |offer: &SharedOffer| *offer.borrow() == Offer::Open;
        self.bindings.borrow()[name].clone().filter(|binding| binding.offer.as_ref().is_some_and(is_open))
    }

    /// Turns the binding that has just been made into an offer.
    pub fn make_offer(&self, name: Name, offer: Offer) {
        self.bindings.borrow_mut()[name].as_mut().expect("a binding").offer = Some(Rc::new(offer.into()));
    }

    /// What a name stands for, if this call has bound it. It takes an offer.
    fn read(&self, name: Name) -> PyResult<Option<Val<'a>>> {
        let Some(Binding { value, offer, .. }) = self.bindings.borrow()[name].clone() else { return Ok(None) };
        if let Some(offer) = offer {
            if let Offer::Void(reason) = &*offer.borrow() {
                raise!(QuadrantsTypeError, "'{}' cannot be read here, as {reason}", self.text(name));
            }
            offer.replace(Offer::Taken);
        }
        Ok(Some(value))
    }

    /// How many constructs of the function are around this point.
    pub fn depth(&self) -> usize {
        self.constructs.borrow().len()
    }

    /// How many declarations are in force.
    pub fn declarations(&self) -> usize {
        self.hidden.borrow().len()
    }

    pub fn declared_since(&self, declarations: usize) -> Vec<Name> {
        self.hidden.borrow()[declarations..].iter().map(|declared| declared.0).collect()
    }

    /// Makes a name stand for a variable of an outer function.
    pub fn share(&self, name: Name, variable: Val<'a>) {
        self.bind(name, variable);
        self.bindings.borrow_mut()[name].as_mut().expect("a binding").line = None;
    }

    pub fn bind(&self, name: Name, value: Val<'a>) {
        self.declare(name, value, false);
    }

    pub fn declare(&self, name: Name, value: Val<'a>, is_kernel_argument: bool) {
        let line = self.span.get().line;
        let binding = Binding { value, is_kernel_argument, depth: self.depth(), line: Some(line), offer: None };
        let old = self.bindings.borrow_mut()[name].replace(binding);
        if let Some(offer) = old.as_ref().filter(|old| old.is_only_offered()).and_then(|old| old.offer.as_ref()) {
            offer.replace(Offer::Void(format!(
                "line {line} gives it another type than the branches before did, or assigns it in a parallel loop; \
                 give it a first value before those branches"
            )));
        }
        self.hidden.borrow_mut().push((name, old));
    }

    /// Runs `work` in a scope of its own, and inside a construct if one is given.
    pub fn scoped<T>(&self, construct: Option<Construct>, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        let (declared, depth) = (self.hidden.borrow().len(), self.constructs.borrow().len());
        self.constructs.borrow_mut().extend(construct);
        let outcome = work();
        self.constructs.borrow_mut().truncate(depth);
        let undone = self.hidden.borrow_mut().split_off(declared);
        for (name, old) in undone.into_iter().rev() {
            let ended = std::mem::replace(&mut self.bindings.borrow_mut()[name], old);
            self.ended.borrow_mut()[name] = ended.and_then(|binding| binding.line);
        }
        outcome
    }

    /// Runs `work` inside a construct, and keeps what it declares.
    pub fn within<T>(&self, construct: Construct, work: impl FnOnce() -> T) -> T {
        self.constructs.borrow_mut().push(construct);
        let outcome = work();
        self.constructs.borrow_mut().pop();
        outcome
    }

    /// Whether every call of the function gets here.
    pub fn is_unconditional(&self) -> bool {
        let is_unrolled = |construct: &Construct| matches!(construct, Construct::StaticLoop | Construct::Unrolled);
        self.constructs.borrow().iter().all(is_unrolled) && !self.exits.may_have_returned()
    }

    /// Whether a loop here would be a top-level loop of the kernel.
    pub fn is_at_top(&self) -> bool {
        let keeps_top = |construct: &Construct| matches!(construct, Construct::StaticLoop | Construct::Section(_));
        self.called_at_top && self.constructs.borrow().iter().all(keeps_top)
    }
}

impl<'a> Evaluator<'a> {
    pub fn frame(&self) -> Rc<Frame<'a>> {
        Rc::clone(self.frames.borrow().last().expect("a kernel is being evaluated"))
    }

    /// Runs `work` at a position in the source. If it fails, the frame stays there.
    pub fn at<T>(&self, span: Span, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        let frame = self.frame();
        let (outer, location) = (frame.span.replace(span), self.builder.get().location());
        if span.line != outer.line {
            self.locate(&frame);
        }
        self.step()?;
        let result = work()?;
        frame.span.set(outer);
        self.builder.set(self.builder.get().located(location));
        Ok(result)
    }

    /// Gives new ops the frame's position.
    pub fn locate(&self, frame: &Frame<'a>) {
        let (Span { line, column, .. }, Callee { name, file, .. }) = (frame.span.get(), &*frame.callee);
        let location = self.context.location(qd_dialect::Frame { function: name, file, line, column: column + 1 });
        self.builder.set(self.builder.get().located(location));
    }

    /// Under a run-time branch or loop, the objects that the variables from outside it stand for.
    pub fn values_from_outside(&self) -> Option<Vec<Bound<'a, PyAny>>> {
        let frames = self.frames.borrow();
        // After a `return` that may have run, everything but the function's own variables is outside.
        let innermost = |frame: &Frame| {
            let construct = frame.constructs.borrow().iter().rposition(|each| each.is_decided_at_run_time());
            (construct.is_some() || frame.exits.may_have_returned()).then_some(construct)
        };
        let (last, depth) = frames.iter().enumerate().rev().find_map(|(at, frame)| Some((at, innermost(frame)?)))?;
        let mut objects = Vec::new();
        for (at, frame) in frames[..=last].iter().enumerate() {
            let bindings = frame.bindings.borrow();
            let outside = bindings.iter().flatten().filter(|binding| at < last || Some(binding.depth) <= depth);
            objects.extend(outside.filter_map(|binding| binding.value.as_static().cloned()));
        }
        Some(objects)
    }

    /// What a name stands for in the closure, the globals or the builtins.
    pub fn outer_name(&self, name: &Bound<'a, PyString>) -> PyResult<Option<Bound<'a, PyAny>>> {
        let callee = &self.frame().callee;
        let mut found = callee.cells.get_item(name)?.and_then(|cell| cell.getattr("cell_contents").ok());
        for namespace in &callee.namespaces {
            if found.is_none() {
                found = namespace.get_item(name)?;
            }
        }
        let Some(object) = found else { return Ok(None) };
        if object.is_instance_of::<PyFloat>() || PyIterator::type_check(&object) {
            self.helper("check_global", (&callee.object, name, &object))?;
        }
        self.note("read_global", (&callee.object, name, &object))?;
        Ok(Some(object))
    }

    pub fn look_up(&self, name: Name) -> PyResult<Val<'a>> {
        let frame = self.frame();
        let (mut owner, mut own_name) = (Rc::clone(&frame), name);
        loop {
            if let Some(value) = owner.read(own_name)? {
                return Ok(value);
            }
            let (Some(parent), Some(outer)) = (owner.parent.clone(), owner.callee.syntax().usage[own_name].outer)
            else {
                break;
            };
            (owner, own_name) = (parent, outer);
        }
        let (names, ended) = (&frame.callee.syntax().names, owner.ended.borrow()[own_name]);
        if let Some(object) = self.outer_name(names[name].bind(self.py))? {
            if ended.is_some() {
                self.caution("ended_variable", &frame.text(name))?;
            }
            return self.import(object);
        } else if let Some(line) = ended {
            raise!(
                QuadrantsNameError,
                "Name \"{}\" is not defined here: line {line} assigns it inside a loop, or on only some paths through a \
                 branch. Give it a first value before that; to keep a loop's index, copy it to such a variable.",
                frame.text(name)
            );
        }
        // Python would not find `__helper` from inside a class, as it renames it. Existing programs expect to.
        if let Some(written) = frame.callee.syntax().unmangled(&frame.text(name))
            && let Some(object) = self.outer_name(&PyString::intern(self.py, written))?
        {
            return self.import(object);
        }
        let locals: Vec<_> =
            (0..names.len()).filter(|&other| frame.binding(other).is_some()).map(|other| &names[other]).collect();
        let hint = self.helper("advice_for_name", (&names[name], locals, &frame.callee.namespaces))?;
        raise!(QuadrantsNameError, "Name \"{}\" is not defined{hint}", frame.text(name))
    }
}
