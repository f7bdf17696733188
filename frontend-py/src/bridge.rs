//! What Rust uses of the Python package: the names in `quadrants._frontend.bridge`, and the exception classes.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList, PyTuple, PyType};
use qd_abi::Scalar;
use rustc_hash::FxHashMap;

pub mod errors {
    pyo3::import_exception!(quadrants._base.errors, NeedsContentsError);
    pyo3::import_exception!(quadrants._base.errors, OutOfBoundError);
    pyo3::import_exception!(quadrants._base.errors, QuadrantsCompilationError);
    pyo3::import_exception!(quadrants._base.errors, QuadrantsIndexError);
    pyo3::import_exception!(quadrants._base.errors, QuadrantsNameError);
    pyo3::import_exception!(quadrants._base.errors, QuadrantsRuntimeError);
    pyo3::import_exception!(quadrants._base.errors, QuadrantsRuntimeTypeError);
    pyo3::import_exception!(quadrants._base.errors, QuadrantsSyntaxError);
    pyo3::import_exception!(quadrants._base.errors, QuadrantsTypeError);
}

/// Returns one of the package's exceptions, with a formatted message.
macro_rules! raise {
    ($class:ident, $($message:tt)*) => {
        return Err($crate::bridge::errors::$class::new_err(format!($($message)*)))
    };
}
pub(crate) use raise;

#[derive(Clone, Copy)]
pub enum Class {
    BufferView,
    Enum,
    Field,
    Func,
    Grouped,
    Keyed,
    Matrix,
    MethodType,
    NdRange,
    Ndarray,
    NumpyArray,
    Property,
    Range,
    SNode,
    Struct,
    StructField,
    Tensor,
}

const CLASSES: [&str; 17] = [
    "BufferView",
    "Enum",
    "Field",
    "Func",
    "Grouped",
    "Keyed",
    "Matrix",
    "MethodType",
    "NdRange",
    "Ndarray",
    "NumpyArray",
    "Property",
    "Range",
    "SNode",
    "Struct",
    "StructField",
    "Tensor",
];

/// The builtins that can take an array or its holder out of an argument.
const INTERCEPTED_BUILTINS: [&str; 11] =
    ["enumerate", "getattr", "hasattr", "isinstance", "len", "list", "reversed", "super", "tuple", "type", "zip"];

pub struct Bridge {
    module: Py<PyModule>,
    classes: Vec<Py<PyType>>,
    /// The classes that `qd.ndarray` makes.
    plain_ndarrays: [Py<PyType>; 3],
    dtypes: Vec<Py<PyAny>>,
    static_function: Py<PyAny>,
    operator: Py<PyAny>,
    /// The names in [`INTERCEPTED_BUILTINS`], by the builtin's address.
    builtins: FxHashMap<usize, &'static str>,
    /// What a kernel calls in place of a builtin, by the builtin's address.
    substitutes: FxHashMap<usize, Py<PyAny>>,
}

impl Bridge {
    #[inline]
    pub fn get(py: Python) -> PyResult<&'static Self> {
        static BRIDGE: PyOnceLock<Bridge> = PyOnceLock::new();
        BRIDGE.get_or_try_init(py, || {
            let module = py.import("quadrants._frontend.bridge")?;
            let class = |name: &&str| Ok(module.getattr(*name)?.cast_into::<PyType>()?.unbind());
            let dtype = |scalar: &Scalar| Ok(module.getattr("BY_NAME")?.get_item(scalar.name())?.unbind());
            let substitutes = module.getattr("SUBSTITUTES")?.cast_into::<PyDict>()?;
            let builtin = |name| Ok((py.import("builtins")?.getattr(name)?.as_ptr() as usize, name));
            Ok(Self {
                operator: module.getattr("OPERATORS")?.unbind(),
                builtins: INTERCEPTED_BUILTINS.into_iter().map(builtin).collect::<PyResult<_>>()?,
                classes: CLASSES.iter().map(class).collect::<PyResult<_>>()?,
                plain_ndarrays: [class(&"ScalarNdarray")?, class(&"VectorNdarray")?, class(&"MatrixNdarray")?],
                dtypes: Scalar::ALL.iter().map(dtype).collect::<PyResult<_>>()?,
                static_function: module.getattr("static")?.unbind(),
                substitutes: substitutes.iter().map(|(old, new)| (old.as_ptr() as usize, new.unbind())).collect(),
                module: module.unbind(),
            })
        })
    }

    pub fn call<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        arguments: impl PyCallArgs<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.module.bind(py).call_method1(name, arguments)
    }

    #[inline]
    pub fn class<'py>(&self, py: Python<'py>, class: Class) -> &Bound<'py, PyType> {
        self.classes[class as usize].bind(py)
    }

    /// `isinstance`, without the hooks that make a miss slow.
    #[inline]
    pub fn is(&self, object: &Bound<PyAny>, class: Class) -> bool {
        crate::sys::cpython::is_instance(object, self.class(object.py(), class))
    }

    /// A quick test for the usual array argument, which is neither a view nor of a user's subclass.
    #[inline]
    pub fn is_plain_ndarray(&self, object: &Bound<PyAny>) -> bool {
        self.plain_ndarrays.iter().any(|class| class.as_ptr() == object.get_type_ptr().cast())
    }

    /// Whether it is a field, an ndarray or a `qd.Tensor`.
    pub fn is_array(&self, object: &Bound<PyAny>) -> bool {
        [Class::Field, Class::Ndarray, Class::Tensor].into_iter().any(|class| self.is(object, class))
    }

    /// The field or ndarray inside a `qd.Tensor`; anything else as it is.
    #[inline(always)]
    pub fn unwrapped<'py>(&self, object: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let is_tensor = !self.is_plain_ndarray(&object) && self.is(&object, Class::Tensor);
        if is_tensor { object.getattr(pyo3::intern!(object.py(), "_impl")) } else { Ok(object) }
    }

    pub fn dtype<'py>(&self, py: Python<'py>, scalar: Scalar) -> Bound<'py, PyAny> {
        self.dtypes[scalar as usize].bind(py).clone()
    }

    /// The scalar type that a `DataType` or a name stands for.
    pub fn scalar(&self, object: &Bound<PyAny>) -> PyResult<Scalar> {
        match self.dtypes.iter().position(|dtype| dtype.is(object)) {
            Some(position) => Ok(Scalar::ALL[position]),
            None => scalar_named(&object.str()?.to_cow()?),
        }
    }

    pub fn is_static_function(&self, object: &Bound<PyAny>) -> bool {
        self.static_function.is(object)
    }

    pub fn operator<'py>(&self, py: Python<'py>) -> &Bound<'py, PyAny> {
        self.operator.bind(py)
    }

    pub fn builtin_name(&self, callee: &Bound<PyAny>) -> Option<&'static str> {
        self.builtins.get(&(callee.as_ptr() as usize)).copied()
    }

    pub fn substitute<'py>(&self, callee: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
        self.substitutes.get(&(callee.as_ptr() as usize)).map(|function| function.bind(callee.py()).clone())
    }
}

pub fn scalar_named(name: &str) -> PyResult<Scalar> {
    Scalar::from_name(name).ok_or_else(|| pyo3::exceptions::PyValueError::new_err(format!("Invalid data type {name}")))
}

pub fn is_sequence(object: &Bound<PyAny>) -> bool {
    object.is_instance_of::<PyTuple>() || object.is_instance_of::<PyList>()
}

/// What a message calls the class of an object.
pub fn public_name(object: &Bound<PyAny>) -> String {
    let name = Bridge::get(object.py()).and_then(|bridge| bridge.call(object.py(), "public_name", (object,)));
    name.and_then(|name| name.extract()).unwrap_or_else(|_| type_name(object))
}

/// The name of an object's class. `Display` would not do: it runs signal handlers, and swallows what they raise.
pub fn type_name(object: &Bound<PyAny>) -> String {
    object.get_type().name().map_or_else(|_| "object".into(), |name| name.to_string_lossy().into_owned())
}
