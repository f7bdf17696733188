//! Streams and events of the current session's device.

use std::sync::Arc;

use pyo3::prelude::*;

use super::session::current;
use crate::session::device_error;
use crate::session::streams::{Event, Stream};
use crate::sys::stream::foreign_stream;

#[pyfunction]
#[pyo3(signature = (foreign, /))]
pub fn open_stream(py: Python, foreign: Option<usize>) -> PyResult<Option<Stream>> {
    let default = &current(py)?.queue;
    let queue =
        foreign.map_or_else(|| default.on_new_stream(), |handle| default.on_foreign_stream(foreign_stream(handle)));
    Ok(queue.map_err(device_error)?.map(|queue| Stream(Arc::new(queue))))
}

#[pyfunction]
pub fn new_event(py: Python) -> PyResult<Option<Event>> {
    Ok(current(py)?.queue.new_event().map_err(device_error)?.map(Event))
}

#[pyfunction]
#[pyo3(signature = (event, stream, /))]
pub fn record_event(py: Python, event: &Event, stream: Option<Stream>) -> PyResult<()> {
    let session = current(py)?;
    stream.as_ref().map_or(&session.queue, |stream| &stream.0).record(&event.0).map_err(device_error)
}

#[pyfunction]
#[pyo3(signature = (event, stream, /))]
pub fn wait_for_event(py: Python, event: &Event, stream: Option<Stream>) -> PyResult<()> {
    let session = current(py)?;
    stream.as_ref().map_or(&session.queue, |stream| &stream.0).wait_for(&event.0).map_err(device_error)
}
