# A project of its own, to copy:
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && mpirun -n 4 build/disc
cmake_minimum_required(VERSION 3.25)
project(disc LANGUAGES CXX)

find_package(tessera REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

add_executable(disc disc.cpp)
target_link_libraries(disc PRIVATE tessera::tessera MPI::MPI_CXX)
