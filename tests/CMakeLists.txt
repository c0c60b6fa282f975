find_package(GTest REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_library(MPFR_LIBRARY mpfr REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_subdirectory(bench)

# The tests' own code is slow to optimise, and is not where their time goes.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

add_subdirectory(fuzz)

tessera_library(test_support SOURCES reference/functions.cpp reference/graphs.cpp reference/tree.cpp reference/tsetlin.cpp
                        support/drill.cpp support/invert.cpp support/process.cpp
                CUDA kernels/probe_cuda.cu USES api)
set_source_files_properties(reference/tree.cpp reference/tsetlin.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_link_libraries(tessera_test_support PUBLIC GTest::gmock GTest::gtest_main onnx_schema ${MPFR_LIBRARY})
tessera_cpu_kernel(tessera_test_support kernels/probe_cpu.cpp -O2)

add_executable(counting_job jobs/counting_job.cpp)
target_link_libraries(counting_job PRIVATE tessera_jobs)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(tessera_tests ${test_sources})
tessera_unite(tessera_tests)
target_link_libraries(tessera_tests PRIVATE tessera_test_support tessera_fuzz_test PNG::PNG ZLIB::ZLIB)
add_dependencies(tessera_tests tessera counting_job)
gtest_discover_tests(tessera_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                     WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTIES TIMEOUT 900
                     ENVIRONMENT ASAN_OPTIONS=detect_leaks=0) # MPI and HDF5 leak

# It is built here for the warnings and the linter, and against an install by api/install_test.py.
add_executable(disc ../src/api/example/disc.cpp)
target_link_libraries(disc PRIVATE tessera_shared MPI::MPI_CXX)

# Without the package and what its tests need, these say that they were skipped.
function(python_test name)
  if(TESSERA_PYTHON)
    add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -B ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  else()
    add_test(NAME ${name} COMMAND sh -c "exit 77")
  endif()
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1800
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;TESSERA_BUILD=${PROJECT_BINARY_DIR}")
endfunction()

python_test(Drill.OfSeededFaultsLosesNothing tests/jobs/drill.py --faults 48 --no-allocations
            --tessera $<TARGET_FILE:tessera>)
python_test(Drill.OfShortAllocationsFinishesEachJob tests/jobs/drill.py --faults 0 --tessera $<TARGET_FILE:tessera>)
python_test(Jobs.KeepTheirPromises -m pytest tests/jobs)
python_test(Defaults.GiveGoodModels -m pytest tests/defaults)
python_test(Sweeps.TuneAndMeasureEveryLearner -m pytest tests/tuning)
python_test(Proofs.AreOfWhatTheFileMeans -m pytest tests/sivia)
python_test(Questions.OfProbabilitiesOptimaAndProjections -m pytest tests/questions)
python_test(Verify.DecidesPropertiesOfAnyNetwork -m pytest tests/verify)
python_test(Audits.AgreeWithTheLibrariesAndBruteForce -m pytest tests/audit)
python_test(Predict.KeepsCellsAndAgreesWithOtherLibrariesShap -m pytest tests/predict)
python_test(Hosts.ThatTalkByTcpGiveOneDigest -m pytest tests/mpi)
python_test(Slurm.WithABusyController -m pytest tests/slurm)
python_test(PublicProblems.HaveNoPointOnTheWrongSide tests/sivia/points.py --tessera $<TARGET_FILE:tessera>)
python_test(Export.RunsInOnnxruntime tests/onnx/runtime.py $<TARGET_FILE:tessera>)
python_test(Export.GivesTheAnswersOfPredictInCAndOnnx -m pytest tests/export)
python_test(Python.Package -m pytest tests/python)
python_test(Install.ServesAnotherProject -m pytest tests/api)
python_test(Manual.HasCommandsThatRun -m pytest tests/docs)
# The longest start first.
set_tests_properties(Drill.OfSeededFaultsLosesNothing Drill.OfShortAllocationsFinishesEachJob Jobs.KeepTheirPromises
                     PROPERTIES COST 1000)
