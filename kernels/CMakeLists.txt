tessera_library(device SOURCES device/isa.cpp CUDA device/gpu.cu USES core)
target_compile_definitions(tessera_device PUBLIC TESSERA_HAS_CUDA=$<BOOL:${TESSERA_HAS_CUDA}>)
if(NOT TESSERA_HAS_CUDA)
  target_sources(tessera_device PRIVATE device/no_gpu.cpp)
endif()

tessera_library(enclosure_kernels SOURCES enclosure/network.cpp enclosure/program.cpp
                CUDA enclosure/cuda.cu USES device)
tessera_cpu_kernel(tessera_enclosure_kernels enclosure/cpu.cpp)

tessera_library(sivia_kernels SOURCES sivia/frontier.cpp sivia/cpu_frontier.cpp
                CUDA sivia/cuda_frontier.cu USES enclosure_kernels LINKS OpenMP::OpenMP_CXX)
tessera_cpu_kernel(tessera_sivia_kernels sivia/cpu.cpp)

tessera_library(tsetlin_kernels SOURCES tsetlin/cpu_trainer.cpp tsetlin/trainer.cpp tsetlin/voter.cpp
                CUDA tsetlin/cuda_trainer.cu tsetlin/cuda_vote.cu USES device LINKS OpenMP::OpenMP_CXX)
tessera_cpu_kernel(tessera_tsetlin_kernels "tsetlin/cpu_train.cpp;tsetlin/cpu_vote.cpp")

tessera_library(tree_kernels SOURCES tree/cpu_backend.cpp CUDA tree/cuda_backend.cu USES device
                LINKS OpenMP::OpenMP_CXX)
tessera_cpu_kernel(tessera_tree_kernels tree/cpu_bin.cpp)
