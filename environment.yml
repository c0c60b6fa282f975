# All that Tessera needs to build and pass its tests without root, on the CPU:
#
#   conda env create -f environment.yml && conda activate tessera && ./bootstrap test
#
# It brings its own MPI. On a cluster use ./bootstrap --prefix DIR, which keeps the site's.
name: tessera
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake >=3.25
  - ninja
  - openmpi >=5
  - hdf5 * nompi*
  - libonnx
  - libprotobuf
  - cli11
  - fmt
  - nlohmann_json
  - tomlplusplus
  - xxhash
  - howardhinnant_date
  - libpng
  - freetype
  - font-ttf-dejavu-sans-mono
  - libutf8proc
  - zlib
  - libdeflate
  - libzip
  - libparquet
  # The Python package
  - python >=3.11
  - pip
  - nanobind
  - scikit-build-core
  - numpy
  - scipy
  - scikit-learn >=1.6
  # Tests
  - gtest
  - gmock
  - mpfr
  - benchmark
  - pytest
  - pandas
  - polars
  - pyarrow
  - mpi4py
  - h5py
  - onnx
  - onnxruntime
