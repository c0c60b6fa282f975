tessera_library(mpi SOURCES async_allreduce.cpp cluster.cpp context.cpp launch.cpp link.cpp network.cpp
                node.cpp relay.cpp self_test.cpp stealing.cpp teams.cpp
                USES core device LINKS MPI::MPI_CXX)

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
  target_compile_definitions(tessera_mpi PRIVATE TESSERA_NCCL_LIBRARY="${NCCL_LIBRARY}")
else()
  message(STATUS "Building without NCCL")
  target_sources(tessera_mpi PRIVATE no_nccl.cpp)
endif()
