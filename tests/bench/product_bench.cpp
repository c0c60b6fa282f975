// The deterministic matrix product beside OpenBLAS on one thread, or cuBLAS. The shapes are those
// of bounds on networks: a layer's weights times a batch of columns.
#include <fmt/core.h>

#include <cstdlib>

#include "core/error.hpp"
#include "core/library.hpp"
#include "core/random.hpp"
#include "core/stopwatch.hpp"
#include "kernels/linalg/product.hpp"
#include "tests/bench/bench.hpp"

namespace tessera::bench {
namespace {

template <class T>
kernels::Buffer<T> random_numbers(const kernels::Device& device, int rows, int columns) {
  std::vector<T> values(std::size_t{1} * rows * columns);
  for (std::uint32_t at = 0; at < values.size(); ++at)
    values[at] = static_cast<T>(spread(1, at) * 0x1p-32 - 0.5);
  return {device, values};
}

// Tessera needs neither library, so they are opened only here. Both are given C^T = B^T A^T, as
// they store columns.
template <class T>
std::function<void()> blas_product(const kernels::Device& device, const T* a, const T* b, T* c,
                                   int m, int k, int n) {
  constexpr bool is_single = sizeof(T) == sizeof(float);
  if (!device.gpu) {
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    static const Library openblas("libopenblas.so.0", "", "install OpenBLAS for this benchmark");
    constexpr int column_major = 102, as_stored = 111;
    auto* const gemm =
        openblas
            .find<void(int, int, int, int, int, int, T, const T*, int, const T*, int, T, T*, int)>(
                is_single ? "cblas_sgemm" : "cblas_dgemm");
    return [=] { gemm(column_major, as_stored, as_stored, n, m, k, 1, b, n, a, k, 0, c, n); };
  }
  static const Library cublas("libcublas.so", "/usr/local/cuda/lib64/libcublas.so",
                              "this benchmark needs cuBLAS");
  void* made = nullptr;
  if (cublas.find<int(void**)>("cublasCreate_v2")(&made) != 0) throw Error("cuBLAS did not start");
  const std::shared_ptr<void> handle(made, cublas.find<int(void*)>("cublasDestroy_v2"));
  cublas.find<int(void*, void*)>("cublasSetStream_v2")(made, device.gpu->stream());
  auto* const gemm =
      cublas.find<int(void*, int, int, int, int, int, const T*, const T*, int, const T*, int,
                      const T*, T*, int)>(is_single ? "cublasSgemm_v2" : "cublasDgemm_v2");
  return [=] {
    const T one = 1, zero = 0;
    if (gemm(handle.get(), 0, 0, n, m, k, &one, b, n, a, k, &zero, c, n) != 0)
      throw Error("cuBLAS failed");
  };
}

// The two take turns, and each one's best counts. No row is zero, so none is skipped.
template <class T>
double compare_products(benchmark::State& state, const std::string& name, int m, int k, int n) {
  const kernels::Device device = open_device(name);
  const auto a = random_numbers<T>(device, m, k), b = random_numbers<T>(device, k, n),
             c = random_numbers<T>(device, m, n);
  const auto blas = blas_product<T>(device, a.data(), b.data(), c.data(), m, k, n);
  const double operations = 2.0 * m * k * n;
  const int repeats = static_cast<int>((device.gpu ? 5e10 : 2e8) / operations) + 1;
  const auto time = [&](const std::function<void()>& run) {
    const Stopwatch taken;
    for (int i = 0; i < repeats; ++i) run();
    benchmark::DoNotOptimize(device.download(c.view().slice(0, 1)));
    return taken.seconds() / repeats;
  };
  double own = HUGE_VAL, peer = HUGE_VAL;
  for (int turn = 0; turn < 5; ++turn) {
    own =
        std::min(own, time([&] {
                   kernels::multiply<T>(device, {a.data(), {b.data(), n}, {c.data(), n}, m, k, n});
                 }));
    peer = std::min(peer, time(blas));
  }
  state.counters["GFLOP/s"] = operations / own * 1e-9;
  state.counters["of_blas"] = peer / own;
  return own;
}

}  // namespace

void add_products() {
  for (const auto& [m, k] :
       std::vector<std::pair<int, int>>{{50, 50}, {128, 128}, {256, 256}, {784, 200}, {64, 512}}) {
    for (const auto& [device, n] : std::vector<std::pair<std::string, int>>{
             {"cpu", 32}, {"cpu", 256}, {"cuda", 8192}, {"cuda", 131072}}) {
      const auto add = [&, m = m, k = k, n = n, device = device](const char* type, auto compare) {
        add_timed(
            fmt::format("product/{}/{}x{}x{}", type, m, k, n), {device},
            [=](auto& state, const std::string& name) { return compare(state, name, m, k, n); });
      };
      add("single", compare_products<float>);
      add("double", compare_products<double>);
    }
  }
}

}  // namespace tessera::bench
