cmake_minimum_required(VERSION 3.25)
project(tessera VERSION 0.2.0 LANGUAGES C CXX) # FindHDF5 needs C

option(TESSERA_CUDA "Use CUDA and NCCL if they are installed" ON)
option(TESSERA_TESTS "Build the tests and benchmarks" ON)
option(TESSERA_PYTHON "Build the Python package" OFF)
option(TESSERA_PORTABLE "Record no library's path, and put those that are loaded later into the wheel" OFF)
option(TESSERA_UNITY "Compile each folder as one unit: faster from cold, slower after a small edit" ON)
option(TESSERA_WERROR "Treat warnings as errors" OFF)
option(TESSERA_SANITIZE "Check addresses and undefined behaviour; with clang, build the fuzzer too" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}") # -O3 only builds slower
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON) # what is installed keeps the libraries that it was built with
include(GNUInstallDirs)
# Libraries that are loaded on first use are found by the run path: ours, and those in NVIDIA's wheels.
set(CMAKE_BUILD_RPATH $ORIGIN ${PROJECT_BINARY_DIR})
if(SKBUILD)
  set(CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/../nvidia/cu13/lib $ORIGIN/../nvidia/nccl/lib)
else()
  file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  list(APPEND CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/${libraries})
endif()

# conda's compiler goes with conda's libraries, and not the system's.
set(conda "$ENV{CONDA_PREFIX}")
cmake_path(IS_PREFIX conda ${CMAKE_CXX_COMPILER} is_condas)
if(conda AND is_condas)
  list(APPEND CMAKE_PREFIX_PATH ${conda})
  list(APPEND CMAKE_SYSTEM_IGNORE_PREFIX_PATH /usr /)
endif()

set(TESSERA_HAS_CUDA OFF)
if(TESSERA_CUDA)
  set(ENV{PATH} "$ENV{PATH}:$ENV{CUDA_HOME}/bin:/usr/local/cuda/bin") # where nvcc usually is
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    find_package(CUDAToolkit 12 QUIET)
    set(TESSERA_HAS_CUDA ${CUDAToolkit_FOUND})
  endif()
endif()
if(TESSERA_HAS_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    include(kernels/device/architectures.cmake)
  endif()
  enable_language(CUDA)
  # CMake 3.25 does not know nvcc's flag for C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  message(STATUS "Building with CUDA ${CUDAToolkit_VERSION}, for the architectures ${CMAKE_CUDA_ARCHITECTURES}")
else()
  message(STATUS "Building without CUDA (it needs nvcc 12 or later, on the PATH or in CUDA_HOME)")
endif()

# Results must not depend on the compiler, so it may not fuse a multiply with an add.
set(cxx_flags -ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wno-psabi)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  list(APPEND cxx_flags -Wno-restrict) # g++ 12 sees overlaps in ordinary std::string code
endif()
set(cuda_flags --fmad=false --expt-relaxed-constexpr -Xcompiler=-ffp-contract=off,-Wall,-Wextra)
if(TESSERA_WERROR)
  list(APPEND cxx_flags -Werror)
  list(APPEND cuda_flags --Werror=all-warnings -Xcompiler=-Werror)
endif()
if(TESSERA_SANITIZE)
  list(APPEND cxx_flags -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
                        -DTESSERA_SANITIZED)
  add_link_options(-fsanitize=address,undefined)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    set(TESSERA_FUZZ ON)
  endif()
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_flags}>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)

# Most of a source's compile time goes into headers and templates that its neighbours need too. So the
# sources of one folder are compiled together, and their private names must differ. clang's analyser
# looks into the included files only if the unit's name has UnifiedSource in it.
function(tessera_unite target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    get_filename_component(folder ${source} DIRECTORY)
    get_filename_component(folder "${folder}" NAME)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "UnifiedSource_${folder}")
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TESSERA_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

# A folder's library, tessera_NAME. It has every source in and below the folder, unless SOURCES lists
# some. USES lists the other folders that it may include.
function(tessera_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;CUDA;USES;LINKS")
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(tessera_${name} STATIC ${arg_SOURCES})
  tessera_unite(tessera_${name})
  if(TESSERA_HAS_CUDA)
    target_sources(tessera_${name} PRIVATE ${arg_CUDA})
  endif()
  if(TESSERA_FUZZ AND NOT name MATCHES "kernels|test") # coverage would only slow those
    target_compile_options(tessera_${name} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
  list(TRANSFORM arg_USES PREPEND tessera_)
  target_link_libraries(tessera_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
endfunction()

# Defines `macro` as the name and the path by which core/library.hpp loads a library on first use. A
# portable wheel holds a copy of one that is BUNDLED.
function(tessera_loads target macro library)
  file(REAL_PATH ${library} file)
  string(REGEX MATCH "[^/]+\\.so(\\.[0-9]+)?" name ${file})
  if(TESSERA_PORTABLE)
    set(library "")
  endif()
  if(TESSERA_PORTABLE AND BUNDLED IN_LIST ARGN)
    install(FILES ${file} DESTINATION tessera RENAME ${name})
  endif()
  target_compile_definitions(${target} PRIVATE
                             "$<$<COMPILE_LANGUAGE:CXX>:${macro}=\"${name}\"$<COMMA>\"${library}\">")
endfunction()

# Builds CPU kernel files into `target` once for each instruction set, named by TESSERA_ISA.
# Further arguments are compiler flags.
function(tessera_cpu_kernel target sources)
  set(isas baseline)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND isas avx2 avx512)
    set(baseline -march=x86-64)
    set(avx2 -march=x86-64-v3)
    set(avx512 -march=x86-64-v4)
  endif()
  foreach(isa IN LISTS isas)
    add_library(${target}_${isa} OBJECT ${sources})
    target_compile_options(${target}_${isa} PRIVATE ${${isa}} ${ARGN})
    target_compile_definitions(${target}_${isa} PRIVATE TESSERA_ISA=${isa})
    target_link_libraries(${target}_${isa} PRIVATE tessera_device)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_${isa}>)
  endforeach()
endfunction()

find_package(OpenMP REQUIRED COMPONENTS CXX)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

foreach(folder IN ITEMS src/core src/store kernels mpi datasets jobs slurm src/ir src/formats src/bounds
                        src/prove src/learn src/report src/commands src/api src/cli)
  add_subdirectory(${folder})
endforeach()
# These have no hot loops, and optimising for size takes a third less time.
foreach(target IN ITEMS tessera_jobs tessera_slurm tessera_formats tessera_commands tessera_api tessera)
  target_compile_options(${target} PRIVATE -Os)
endforeach()
if(TESSERA_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  add_subdirectory(src/python)
endif()
if(TESSERA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
