tessera_library(mpi SOURCES async_allreduce.cpp cluster.cpp context.cpp launch.cpp link.cpp loader.cpp network.cpp
                node.cpp relay.cpp self_test.cpp stealing.cpp teams.cpp
                USES core device LINKS ${CMAKE_DL_LIBS})

# Compiles the binding to one MPI, whose headers' folders follow its library's path.
function(tessera_mpi_binding name library)
  add_library(tessera_${name} OBJECT binding.cpp)
  target_link_libraries(tessera_${name} PRIVATE tessera_core)
  target_include_directories(tessera_${name} SYSTEM PRIVATE ${ARGN})
  target_compile_definitions(tessera_${name} PRIVATE TESSERA_BINDING=${name} TESSERA_MPI_LIBRARY="${library}"
                                                     MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
  target_sources(tessera_mpi PRIVATE $<TARGET_OBJECTS:tessera_${name}>)
endfunction()

set(libraries ${MPI_CXX_LIBRARIES})
list(FILTER libraries INCLUDE REGEX "/libmpi[^/]*$")
list(FILTER libraries EXCLUDE REGEX "(cxx|\\+\\+|fort)[^/]*$")
if(NOT libraries) # The compiler itself links MPI, as on a Cray, and must not drop it as unused.
  target_link_options(tessera_mpi INTERFACE LINKER:--undefined=MPI_Init)
elseif(NOT TESSERA_PORTABLE)
  list(GET libraries 0 library)
endif()
tessera_mpi_binding(first_binding "${library}" ${MPI_CXX_INCLUDE_DIRS})

find_path(TESSERA_SECOND_MPI mpi.h PATHS /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}/mpich NO_DEFAULT_PATH
          DOC "The folder with the mpi.h of a second MPI, under whose launcher the program also runs")
if(TESSERA_SECOND_MPI)
  tessera_mpi_binding(second_binding "" ${TESSERA_SECOND_MPI})
  target_compile_definitions(tessera_mpi PRIVATE TESSERA_HAS_SECOND_MPI)
endif()

if(TESSERA_HAS_CUDA)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ENV NCCL_ROOT ENV NCCL_HOME ${CUDAToolkit_LIBRARY_ROOT}
            ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include)
  find_library(NCCL_LIBRARY nccl HINTS ENV NCCL_ROOT ENV NCCL_HOME ${CUDAToolkit_LIBRARY_DIR}
               PATH_SUFFIXES lib lib64)
endif()
if(TESSERA_HAS_CUDA AND NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
  message(STATUS "Building with NCCL: ${NCCL_LIBRARY}")
  target_sources(tessera_mpi PRIVATE nccl.cpp)
  target_include_directories(tessera_mpi SYSTEM PRIVATE ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
  tessera_loads(tessera_mpi TESSERA_NCCL_LIBRARY ${NCCL_LIBRARY})
else()
  message(STATUS "Building without NCCL")
  target_sources(tessera_mpi PRIVATE no_nccl.cpp)
endif()
