"""The Python half of the front end. `bridge` lists what the native half uses.

Only `annotations`, which the decorators need, is imported with the package. The rest waits for `qd.init`.
"""

from quadrants._base import upcalls
from quadrants._frontend import annotations


@upcalls.load_frontend.register
def _load() -> None:
    from quadrants._frontend import bridge  # noqa: F401


upcalls.checked_annotation.register(annotations.checked)
upcalls.is_template.register(annotations.is_template)
upcalls.record_annotations.register(annotations.record_annotations)
