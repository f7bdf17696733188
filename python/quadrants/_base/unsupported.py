"""Public names whose features do not exist yet. Each says so when it is used."""

from typing import Any, NoReturn

from quadrants._base.errors import not_supported_yet


class Unsupported:
    """Stands for a missing function, class or namespace: calling it, or anything in it, raises an error."""

    def __init__(self, feature: str) -> None:
        self._feature = feature

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        not_supported_yet(self._feature)

    def __getattr__(self, name: str) -> "Unsupported":
        if name.startswith("_"):
            raise AttributeError(name)
        return self


Mesh = MeshInstance = mesh_local = mesh_patch_idx = Unsupported("Meshes")
