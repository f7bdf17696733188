//! The keys of the latest records whose attributes are all immutable, such as a simulator's settings.
//!
//! Each launch needs the key of such an argument again. While its dict holds the very same objects, the key is the same.

use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyWeakrefReference};

use super::{Contents, Named};
use crate::sys::cpython::GilCell;

/// A smaller record is walked about as quickly as it is remembered. Each attribute is two parts.
pub const FEWEST_PARTS: usize = 8;
/// The oldest goes first. A step of a simulator has a few such records.
const MOST_RECORDS: usize = 16;

/// It keeps the attributes alive, and neither the record nor its class.
struct Remembered {
    address: usize,
    class: Py<PyWeakrefReference>,
    /// The other objects that its key names. Each is an attribute, or the class of one.
    named: Vec<Py<PyAny>>,
    attributes: Vec<[Py<PyAny>; 2]>,
    contents: Arc<Contents>,
}

static RECORDS: GilCell<Vec<Arc<Remembered>>> = GilCell::new(Vec::new());

fn attributes_of<'py>(record: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
    Ok(record.getattr(intern!(record.py(), "__dict__"))?.cast_into()?)
}

/// Another object may be at a record's address by now. With the same class and attributes, it has the same key.
pub fn recall<'py>(object: &Bound<'py, PyAny>, named: &mut Named<'py>) -> PyResult<Option<Arc<Contents>>> {
    let (py, address) = (object.py(), object.as_ptr() as usize);
    let found = RECORDS.with(py, |records| records.iter().rfind(|record| record.address == address).cloned());
    let Some(record) = found else { return Ok(None) };
    let Some(class) = record.class.bind(py).upgrade().filter(|class| class.is(object.get_type())) else {
        return Ok(None);
    };
    let attributes = attributes_of(object)?;
    let is_unchanged = attributes.len() == record.attributes.len()
        && attributes.iter().zip(&record.attributes).all(|((name, value), old)| name.is(&old[0]) && value.is(&old[1]));
    Ok(is_unchanged.then(|| {
        named.push(class);
        named.extend(record.named.iter().map(|object| object.bind(py).clone()));
        Arc::clone(&record.contents)
    }))
}

/// `named` has the objects that the key names, the record's class first.
pub fn remember(record: &Bound<PyAny>, contents: &Arc<Contents>, named: &[Bound<PyAny>]) -> PyResult<()> {
    let address = record.as_ptr() as usize;
    let class = PyWeakrefReference::new(&named[0])?.unbind();
    let named = named[1..].iter().map(|object| object.clone().unbind()).collect();
    let attributes = attributes_of(record)?.iter().map(|(name, value)| [name.unbind(), value.unbind()]).collect();
    let new = Arc::new(Remembered { address, class, named, attributes, contents: Arc::clone(contents) });
    // The old entry is dropped outside the borrow, as that may run Python code.
    let _old = RECORDS.with(record.py(), |records| {
        let outdated = records.iter().position(|old| old.address == address);
        let old = outdated.or((records.len() == MOST_RECORDS).then_some(0)).map(|at| records.remove(at));
        records.push(new);
        old
    });
    Ok(())
}
