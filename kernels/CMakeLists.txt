tessera_library(device SOURCES device/device.cpp device/isa.cpp device/tasks.cpp CUDA device/gpu.cu USES core
                LINKS OpenMP::OpenMP_CXX)
target_compile_definitions(tessera_device PUBLIC TESSERA_HAS_CUDA=$<BOOL:${TESSERA_HAS_CUDA}>)
if(TESSERA_HAS_CUDA)
  target_sources(tessera_device PRIVATE device/module.cpp)
  target_include_directories(tessera_device SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  tessera_loads(tessera_device TESSERA_NVRTC_LIBRARY ${CUDA_nvrtc_LIBRARY})
else()
  target_sources(tessera_device PRIVATE device/no_gpu.cpp)
endif()

tessera_library(enclosure_kernels SOURCES enclosure/grid.cpp enclosure/network.cpp enclosure/program.cpp
                                          enclosure/steps.cpp
                CUDA enclosure/cuda_grid.cu enclosure/cuda_network.cu enclosure/cuda_program.cu USES device)
tessera_cpu_kernel(tessera_enclosure_kernels
                   "enclosure/cpu_contract.cpp;enclosure/cpu_grid.cpp;enclosure/cpu_network.cpp;enclosure/cpu_program.cpp")
if(TESSERA_HAS_CUDA)
  # All that enclosure/program_rule.hpp includes.
  set(headers device/intrinsics enclosure/batch enclosure/cell enclosure/instruction
              enclosure/program_rule enclosure/relation interval/angles interval/elementary
              interval/half interval/interval interval/lanes interval/powers interval/rounding
              interval/special)
  list(TRANSFORM headers REPLACE "(.+)" "kernels/\\1.hpp")
  list(APPEND headers src/core/rule.hpp)
  list(TRANSFORM headers PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE header_paths)
  add_custom_command(OUTPUT rule_headers.cpp
                     COMMAND ${CMAKE_COMMAND} "-DHEADERS=${headers}" -DROOT=${PROJECT_SOURCE_DIR}
                             -DOUTPUT=rule_headers.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/enclosure/embed.cmake
                     DEPENDS enclosure/embed.cmake ${header_paths} VERBATIM)
  target_sources(tessera_enclosure_kernels PRIVATE enclosure/compiled.cpp rule_headers.cpp)
endif()

tessera_library(linalg_kernels SOURCES linalg/product.cpp CUDA linalg/cuda.cu USES device)
tessera_cpu_kernel(tessera_linalg_kernels linalg/cpu.cpp)

tessera_library(graph_kernels SOURCES graph/matrix.cpp CUDA graph/cuda.cu USES linalg_kernels)
tessera_cpu_kernel(tessera_graph_kernels graph/cpu.cpp)

tessera_library(dual_kernels SOURCES dual/columns.hpp CUDA dual/cuda.cu USES linalg_kernels)
tessera_cpu_kernel(tessera_dual_kernels dual/cpu.cpp)

tessera_library(sivia_kernels SOURCES sivia/frontier.cpp sivia/cpu_frontier.cpp sivia/projection.cpp
                CUDA sivia/cuda_frontier.cu sivia/cuda_projection.cu USES enclosure_kernels LINKS OpenMP::OpenMP_CXX)
tessera_cpu_kernel(tessera_sivia_kernels "sivia/cpu.cpp;sivia/cpu_projection.cpp")
tessera_library(optimum_kernels SOURCES optimum/batch.hpp CUDA optimum/cuda_decide.cu optimum/cuda_passes.cu USES device)
tessera_cpu_kernel(tessera_optimum_kernels "optimum/cpu_decide.cpp;optimum/cpu_passes.cpp")
if(TARGET tessera_sivia_kernels_avx2)
  # Only processors without AVX2 run these, and they are the slowest of all files to optimise.
  target_compile_options(tessera_dual_kernels_baseline PRIVATE -O1)
  target_compile_options(tessera_enclosure_kernels_baseline PRIVATE -O1)
  target_compile_options(tessera_graph_kernels_baseline PRIVATE -O1)
  target_compile_options(tessera_optimum_kernels_baseline PRIVATE -O1)
  target_compile_options(tessera_sivia_kernels_baseline PRIVATE -O1)
endif()

tessera_library(cells_kernels SOURCES cells/searcher.cpp CUDA cells/cuda.cu USES device)
tessera_cpu_kernel(tessera_cells_kernels cells/cpu.cpp -O3) # so that the convolution is vectorised

tessera_library(tsetlin_kernels SOURCES tsetlin/cpu_trainer.cpp tsetlin/images.cpp tsetlin/sparse_automata.cpp
                                        tsetlin/sparse_trainer.cpp tsetlin/trainer.cpp tsetlin/voter.cpp
                CUDA tsetlin/cuda_images.cu tsetlin/cuda_trainer.cu tsetlin/cuda_vote.cu
                USES device LINKS OpenMP::OpenMP_CXX)
tessera_cpu_kernel(tessera_tsetlin_kernels "tsetlin/cpu_filters.cpp;tsetlin/cpu_train.cpp;tsetlin/cpu_vote.cpp")

tessera_library(tree_kernels SOURCES tree/cpu_backend.cpp tree/cpu_count.cpp tree/cpu_route.cpp tree/cpu_small.cpp
                CUDA tree/cuda_backend.cu tree/cuda_count.cu tree/cuda_ensemble.cu tree/cuda_whole.cu
                USES device LINKS OpenMP::OpenMP_CXX)
tessera_cpu_kernel(tessera_tree_kernels "tree/cpu_bin.cpp;tree/cpu_ensemble.cpp;tree/cpu_search.cpp;tree/cpu_softmax.cpp"
                   -O3 -fno-trapping-math)

tessera_library(shap_kernels SOURCES shap/rule.hpp CUDA shap/cuda.cu USES device)
tessera_cpu_kernel(tessera_shap_kernels shap/cpu.cpp)

tessera_library(mlp_kernels SOURCES mlp/backend.cpp mlp/net.cpp CUDA mlp/cuda.cu USES linalg_kernels
                LINKS OpenMP::OpenMP_CXX)
tessera_cpu_kernel(tessera_mlp_kernels mlp/cpu.cpp -O3 -fno-trapping-math) # so that it is vectorised

tessera_library(clique_kernels SOURCES clique/network.cpp CUDA clique/cuda.cu USES device)
tessera_cpu_kernel(tessera_clique_kernels clique/cpu.cpp)

tessera_library(hopfield_kernels SOURCES hopfield/binary.cpp hopfield/learner.cpp hopfield/modern.cpp
                CUDA hopfield/cuda.cu hopfield/cuda_tensor.cu USES device)
tessera_cpu_kernel(tessera_hopfield_kernels hopfield/cpu.cpp)

tessera_library(art_kernels SOURCES art/categories.cpp art/cpu_backend.cpp CUDA art/cuda_backend.cu USES device
                LINKS OpenMP::OpenMP_CXX)
tessera_cpu_kernel(tessera_art_kernels art/cpu_overlap.cpp -O3) # so that learning is vectorised
