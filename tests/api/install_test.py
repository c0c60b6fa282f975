"""What `cmake --install` gives."""

import re
import shutil


def test_the_example_builds_against_a_moved_install_and_runs_on_its_own_ranks(
    shell, source, build_folder, tmp_path
):
    shell("cmake", "--install", build_folder, "--prefix", "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    assert shell(prefix / "bin/tessera", "--version").startswith("tessera ")
    for header in (prefix / "include/tessera").iterdir():
        assert not re.search(r'#include ["<](\w+/|mpi|cuda|hdf5)', header.read_text())

    shutil.copytree(source / "src/api/example", "disc")
    shell("cmake", "-S", "disc", "-B", "disc/build", f"-DCMAKE_PREFIX_PATH={prefix}")
    shell("cmake", "--build", "disc/build")
    assert str(build_folder) not in shell("ldd", "disc/build/disc")

    alone, teams = (
        sorted(shell("mpirun", "-n", ranks, "disc/build/disc").splitlines()) for ranks in "25"
    )
    assert alone == teams
    assert len(alone) == 2
    assert "depth 12" in alone[0] and "centre inside" in alone[0]
    assert abs(float(alone[0].split()[-1]) - 3.1416) < 0.03
