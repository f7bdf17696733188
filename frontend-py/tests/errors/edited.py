"""Edited IR that does not fit its launch."""

import quadrants as qd

qd.init(arch=qd.cpu)


@qd.kernel
def double(x: qd.f32) -> qd.f32:
    return x + x


inspection = double.inspect(1.0)


try:
    inspection.compile(inspection.ir().replace("f32", "f64"))
except qd.QuadrantsTypeError as error:
    print(f"{type(error).__name__}: {error}")
