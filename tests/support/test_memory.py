import pytest

from tubefit.support import memory

GROUPS = {
    "version 2": ("0::/job/step", "", "memory.max", "memory.current", "inactive_file"),
    "version 1": (
        "4:memory:/job/step",
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
    ),
}


@pytest.mark.parametrize("version", GROUPS)
@pytest.mark.parametrize("level", ["", "job", "job/step"])
def test_a_containers_limit_is_heeded_at_any_level(version, level, tmp_path, monkeypatch):
    line, controller, limit, used, reclaimable = GROUPS[version]
    (tmp_path / controller / "job/step").mkdir(parents=True)
    (tmp_path / controller / "job/step" / limit).write_text("max\n")
    folder = tmp_path / controller / level
    (folder / limit).write_text("500000000\n")
    (folder / used).write_text("400000000\n")
    (folder / "memory.stat").write_text(f"anon 7\n{reclaimable} 100000000\n")
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{line}\n")
    monkeypatch.setattr(memory, "_PROCESS_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_GROUPS_ROOT", tmp_path)
    memory.require_memory(1.9e8, "this")
    with pytest.raises(MemoryError, match=r"0\.3 GB of memory, and 0\.2 GB is available"):
        memory.require_memory(3e8, "this")
