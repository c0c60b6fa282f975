find_package(benchmark REQUIRED)

tessera_library(bench_kernels SOURCES ceilings_bench.cpp counting_bench.cpp
                CUDA ceilings_cuda.cu counting_cuda.cu USES api LINKS benchmark::benchmark)
tessera_cpu_kernel(tessera_bench_kernels "ceilings_cpu.cpp;counting_cpu.cpp")

add_executable(tessera_bench bench.cpp memory_bench.cpp mlp_bench.cpp product_bench.cpp read_bench.cpp
                             sivia_bench.cpp tree_bench.cpp tsetlin_bench.cpp)
tessera_unite(tessera_bench)
target_link_libraries(tessera_bench PRIVATE tessera_bench_kernels tessera_spinning benchmark::benchmark)
