from tests.monitor.conftest import _own_folder, configure, hook

__all__ = ["_own_folder", "configure", "hook"]
