find_package(HDF5 REQUIRED COMPONENTS C)

tessera_library(fuzz_test SOURCES edit.cpp stored.cpp targets.cpp USES api LINKS HDF5::HDF5 ZLIB::ZLIB MPI::MPI_CXX GTest::gmock)
add_library(tessera_fuzz_entry OBJECT fuzzer.cpp) # always compiled, for the warnings and the linter
target_link_libraries(tessera_fuzz_entry PUBLIC tessera_fuzz_test)
if(TESSERA_FUZZ)
  add_executable(tessera_fuzz)
  target_link_libraries(tessera_fuzz PRIVATE tessera_fuzz_entry)
  target_link_options(tessera_fuzz PRIVATE -fsanitize=fuzzer)
endif()
