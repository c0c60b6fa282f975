// A network's operations on the CPU. Our threads share out each product, and OpenBLAS has none of
// its own to compete with them.
#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "core/library.hpp"
#include "kernels/mlp/backend.hpp"

namespace tessera::kernels::mlp {
namespace cpu {
namespace {

constexpr int row_major = 101, as_stored = 111, transposed = 112;

template <class T>
using Gemm = void(int, int, int, int, int, int, T, const T*, int, const T*, int, T, T*, int);

const Library& openblas() {
  static const Library library = [] {
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    return Library("libopenblas.so.0", TESSERA_BLAS_LIBRARY,
                   "networks on the CPU need OpenBLAS, so install it, or load its module");
  }();
  return library;
}

// OpenBLAS comes in three builds. The serial one has no locks around its buffers, so only one
// thread may be in it. The OpenMP one ignores OPENBLAS_NUM_THREADS, and takes as many threads as
// its own OpenMP runtime, which need not be ours, allows the calling thread.
class SingleThreadedCall {
 public:
  SingleThreadedCall() {
    static std::mutex serial;
    if (build() == Build::serial) turn_ = std::unique_lock(serial);
    if (build() != Build::openmp) return;
    static auto* const get_threads = openblas().find<int()>("omp_get_max_threads");
    static auto* const set_threads = openblas().find<void(int)>("omp_set_num_threads");
    threads_before_ = get_threads();
    set_threads_ = set_threads;
    set_threads_(1);
  }
  ~SingleThreadedCall() {
    if (set_threads_ != nullptr) set_threads_(threads_before_);
  }
  SingleThreadedCall(const SingleThreadedCall&) = delete;
  SingleThreadedCall& operator=(const SingleThreadedCall&) = delete;

 private:
  enum class Build : std::uint8_t { serial, pthreads, openmp };

  static Build build() {
    static const auto found = static_cast<Build>(openblas().find<int()>("openblas_get_parallel")());
    return found;
  }

  std::unique_lock<std::mutex> turn_;
  void (*set_threads_)(int) = nullptr;
  int threads_before_ = 1;
};

class OpenBlas final : public Blas {
 public:
  explicit OpenBlas(int threads) : threads_(threads) {
    const SingleThreadedCall trial;  // which may throw here, as it must not within a team
  }

  void multiply(const Product<float>& product) const override { share_out(single_, product); }
  void multiply(const Product<double>& product) const override { share_out(double_, product); }

 private:
  template <class T>
  void share_out(Gemm<T>* gemm, const Product<T>& p) const {
    const int parts =
        static_cast<int>(std::clamp(1e-6 * p.rows * p.columns * p.inner, 1.0, 1.0 * threads_));
    const bool by_rows = p.rows >= p.columns;
    const std::int64_t size = by_rows ? p.rows : p.columns;
    // A team of another size would have its threads made anew.
#pragma omp parallel for num_threads(threads_) if (parts > 1)
    for (int part = 0; part < parts; ++part) {
      const auto first = static_cast<int>(size * part / parts);
      const auto count = static_cast<int>(size * (part + 1) / parts) - first;
      const int row = by_rows ? first : 0;
      const int column = by_rows ? 0 : first;
      const SingleThreadedCall call;
      gemm(row_major, p.a_transposed ? transposed : as_stored,
           p.b_transposed ? transposed : as_stored, by_rows ? count : p.rows,
           by_rows ? p.columns : count, p.inner, 1, p.a_transposed ? &p.a(0, row) : &p.a(row, 0),
           static_cast<int>(p.a.stride), p.b_transposed ? &p.b(column, 0) : &p.b(0, column),
           static_cast<int>(p.b.stride), p.keep, &p.to(row, column), static_cast<int>(p.to.stride));
    }
  }

  int threads_;
  Gemm<float>* single_ = openblas().find<Gemm<float>>("cblas_sgemm");
  Gemm<double>* double_ = openblas().find<Gemm<double>>("cblas_dgemm");
};

}  // namespace

template <class Step>
void for_each(int threads, int rows, int columns, const Step& step) {
  constexpr int span = 4096;
  const int spans = (columns + span - 1) / span;
#pragma omp parallel for num_threads(threads) if (threads > 1 && 1.0 * rows * columns > 2e5)
  for (int piece = 0; piece < rows * spans; ++piece) {
    const Step own = step;
    const int first = piece % spans * span;
    const int end = std::min(first + span, columns);
#pragma omp simd
    for (int column = first; column < end; ++column) own(piece / spans, column);
  }
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a type
#define TESSERA_INSTANTIATE(Step) template void for_each(int, int, int, const Step&);
TESSERA_MLP_STEPS(TESSERA_INSTANTIATE)

}  // namespace cpu

std::unique_ptr<Blas> Blas::on(const Device& device) {
  if constexpr (has_cuda) {
    if (device.gpu) return cuda::make_blas(device);
  }
  return std::make_unique<cpu::OpenBlas>(device.threads);
}

}  // namespace tessera::kernels::mlp
