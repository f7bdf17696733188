//! Types, thread states and the end of the process.

use std::cell::RefCell;

use pyo3::exceptions::PyImportError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyType};

/// `isinstance`, without the hooks that make a miss slow. A launch asks so often that even a call would count.
#[inline]
pub fn is_instance(object: &Bound<PyAny>, class: &Bound<PyType>) -> bool {
    // SAFETY: both are live type objects. A type has a tuple as its MRO, except while it is being made or freed.
    unsafe {
        let mro = (*object.get_type_ptr()).tp_mro;
        if mro.is_null() {
            return ffi::PyType_IsSubtype(object.get_type_ptr(), class.as_type_ptr()) != 0;
        }
        (0..ffi::PyTuple_GET_SIZE(mro)).any(|at| ffi::PyTuple_GET_ITEM(mro, at) == class.as_ptr())
    }
}

/// `getattr` for a name that the class is known not to define, so that the instance's `__dict__` can come first.
#[inline]
pub fn instance_attribute<'py>(object: &Bound<'py, PyAny>, name: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the object is alive. The first call returns a new reference to a dict, or raises. The second borrows a
    // value from that dict, or returns null.
    let found = unsafe {
        let dict = ffi::PyObject_GenericGetDict(object.as_ptr(), std::ptr::null_mut());
        let dict = Bound::from_owned_ptr_or_err(object.py(), dict)?;
        Bound::from_borrowed_ptr_or_opt(object.py(), ffi::PyDict_GetItemWithError(dict.as_ptr(), name.as_ptr()))
    };
    match found {
        Some(value) => Ok(value),
        None => PyErr::take(object.py()).map_or_else(|| object.getattr(name), Err),
    }
}

/// Whether its class has the comparisons of `object`.
#[inline]
pub fn compares_by_identity(object: &Bound<PyAny>) -> bool {
    // SAFETY: both are live type objects.
    let (own, default) = unsafe { ((*object.get_type_ptr()).tp_richcompare, ffi::PyBaseObject_Type.tp_richcompare) };
    own.map(|function| function as usize) == default.map(|function| function as usize)
}

/// Data that the GIL guards, which spares a launch the atomic instructions of a mutex.
#[derive(Default)]
pub struct GilCell<T>(RefCell<T>);

// SAFETY: it is reached only with the GIL, which this module declares that it needs. A thread that gives the GIL up in
// the middle of a borrow makes others panic, as in one thread.
unsafe impl<T: Send> Sync for GilCell<T> {}

impl<T> GilCell<T> {
    pub const fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    /// `action` must run no Python code, nor drop what may.
    #[inline]
    pub fn with<R>(&self, _attached: Python, action: impl FnOnce(&mut T) -> R) -> R {
        action(&mut self.0.borrow_mut())
    }
}

/// Has `function` called once the interpreter has gone.
pub fn after_finalisation(_attached: Python, function: extern "C" fn()) -> PyResult<()> {
    // SAFETY: the thread is attached. The function gets no token, so it cannot use Python without attaching, which pyo3
    // refuses by then.
    match unsafe { ffi::Py_AtExit(Some(function)) } {
        0 => Ok(()),
        _ => Err(PyImportError::new_err("Python has no room for another function to call at exit")),
    }
}

/// The state that this thread has given up. It cannot leave the thread.
pub struct Detached(*mut ffi::PyThreadState);

/// As [`Python::detach`], for work that calls back into Python.
#[inline]
pub fn detach<T: Send>(py: Python, work: impl FnOnce(&mut Detached) -> T + Send) -> T {
    // SAFETY: the thread is attached.
    let state = unsafe { ffi::PyThreadState_Get() }.expose_provenance();
    py.detach(|| work(&mut Detached(std::ptr::with_exposed_provenance_mut(state))))
}

impl Detached {
    /// [`Python::attach`] would look the state up, which crashes once the interpreter has shut down under this thread.
    pub fn attach<T>(&mut self, action: impl FnOnce(Python) -> T) -> T {
        // SAFETY: it is this thread's state, which `detach` has given up. After the first call the thread has the GIL,
        // so the interpreter is still there.
        unsafe {
            ffi::PyEval_RestoreThread(self.0);
            let outcome = Python::attach_unchecked(action);
            ffi::PyEval_SaveThread();
            outcome
        }
    }
}
