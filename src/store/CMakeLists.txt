find_package(HDF5 1.10.3 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)
find_path(DEFLATE_INCLUDE_DIR libdeflate.h REQUIRED)
find_library(DEFLATE_LIBRARY deflate REQUIRED)

tessera_library(store USES core LINKS HDF5::HDF5 ZLIB::ZLIB OpenMP::OpenMP_CXX ${DEFLATE_LIBRARY})
target_include_directories(tessera_store SYSTEM PRIVATE ${DEFLATE_INCLUDE_DIR})
if(HDF5_IS_PARALLEL) # its header includes mpi.h
  target_link_libraries(tessera_store PRIVATE MPI::MPI_CXX)
endif()
