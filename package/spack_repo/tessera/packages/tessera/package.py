"""A recipe for Spack 1.0 or later. docs/install.md says how to use it."""

from pathlib import Path

from spack.package import conflicts, depends_on, license, resource, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Tessera(CMakePackage, CudaPackage):
    """Interpretable models, and proofs about them, on MPI and CUDA clusters."""

    git = Path(__file__).resolve().parents[5].as_uri()  # the clone that holds this recipe

    license("MIT")

    version("main", branch="main")

    variant("arrow", default=True, description="Read Parquet and Feather")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.25:", type="build")
    depends_on("cli11", type="build")
    depends_on("nlohmann-json", type="build")
    depends_on("mpi")
    depends_on("hdf5@1.10.3:")
    depends_on("onnx")
    depends_on("protobuf")
    depends_on("fmt@9:")
    depends_on("tomlplusplus@3:")
    depends_on("xxhash")
    depends_on("utf8proc")
    depends_on("zlib-api")
    depends_on("libdeflate")
    depends_on("libzip")
    depends_on("libpng")
    depends_on("freetype")
    depends_on("arrow+parquet+snappy+zstd+lz4+zlib", when="+arrow")
    depends_on("cuda@12:", when="+cuda")
    depends_on("nccl@2.14:", when="+cuda")

    conflicts("%gcc@:11")

    # Spack has no packages of these two.
    resource(
        name="date", git="https://github.com/HowardHinnant/date.git", tag="v3.0.1", placement="date"
    )
    resource(
        name="font",
        url="https://github.com/dejavu-fonts/dejavu-fonts/releases/download/version_2_37/"
        "dejavu-fonts-ttf-2.37.tar.bz2",
        sha256="fa9ca4d13871dd122f61258a80d01751d603b4d3ee14095d65453b4e846e17d7",
        placement="font",
    )

    def cmake_args(self) -> list[str]:
        source = Path(self.stage.source_path)
        arguments = [
            self.define("TESSERA_TESTS", False),
            self.define_from_variant("TESSERA_CUDA", "cuda"),
            self.define("DATE_INCLUDE_DIR", str(source / "date/include")),
            self.define("TESSERA_FONT_FILE", str(source / "font/ttf/DejaVuSansMono.ttf")),
        ]
        if self.spec.satisfies("+cuda") and not self.spec.satisfies("cuda_arch=none"):
            architectures = self.spec.variants["cuda_arch"].value
            arguments.append(self.define("CMAKE_CUDA_ARCHITECTURES", architectures))
        return arguments
