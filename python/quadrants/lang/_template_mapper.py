"""Genesis writes to this module's `__builtins__` when it starts. Nothing here reads them."""

import builtins

globals()["__builtins__"] = dict(vars(builtins))
