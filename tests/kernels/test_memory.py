from pathlib import Path

import hsitune


def test_only_the_command_and_the_workers_change_their_allocator():
    root = Path(hsitune.__file__).parent
    users = [path for path in root.rglob("*.py") if "kernels.memory" in path.read_text(encoding="utf-8")]
    assert {path.relative_to(root).parts[0] for path in users} <= {"cli", "cluster"}
