"""How a worker of the embedded Ray starts: as Ray's own does, but faster, and never outliving its raylet."""

if __name__ == "__main__":
    import gc
    import os
    import runpy
    import sys

    del sys.path[0]  # this folder, whose files would hide modules of the same names
    gc.set_threshold(100_000)  # at the default of 700, collecting takes a third of the time that imports do

    from ray._private import utils

    if sys.platform == "linux":
        utils.set_kill_on_parent_death_linux()
        if os.getppid() != int(os.environ["RAY_RAYLET_PID"]):  # it ended before that took effect
            sys.exit(1)
    runpy.run_module("ray._private.workers.default_worker", run_name="__main__")
