#include "kernels/device/module.hpp"

#include <cuda.h>
#include <fmt/core.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <random>

#include "core/digest.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/library.hpp"

namespace tessera::kernels {
namespace {

namespace fs = std::filesystem;

// NVRTC has no standard library, and few of g++'s built-in functions.
constexpr std::array<SourceFile, 3> standard_headers{{
    {"cstddef", "#pragma once\nnamespace std { using ptrdiff_t = long; }"},
    {"cstdint", R"(#pragma once
#define __builtin_huge_valf() __builtin_bit_cast(float, 0x7f800000)
#define __builtin_huge_val() __builtin_bit_cast(double, 0x7ff0000000000000)
#define __builtin_fabs fabs
#define __builtin_fabsf fabsf
#define __builtin_fma fma
#define __builtin_fmaf fmaf
#define __builtin_sqrt sqrt
#define __builtin_sqrtf sqrtf
namespace std {
using uint8_t = unsigned char;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long;
using uint64_t = unsigned long;
})"},
    {"type_traits", R"(#pragma once
namespace std {
template <class A, class B> inline constexpr bool is_same_v = false;
template <class A> inline constexpr bool is_same_v<A, A> = true;
template <class A> inline constexpr bool is_floating_point_v = is_same_v<A, float> || is_same_v<A, double>;
template <class A> inline constexpr bool is_arithmetic_v = true;
template <class A> using remove_cvref_t = A;
})"},
}};

const Library& nvrtc() {
  static const Library library(
      TESSERA_NVRTC_LIBRARY,
      "load the CUDA toolkit, or pip install 'tessera-hpc[gpu]', or use --compile never");
  return library;
}

const Library& driver() {
  static const Library library("libcuda.so.1", "", "use --compile never");
  return library;
}

#define TESSERA_CALL(library, name) library().find<decltype(name)>(#name)

void require(nvrtcResult status, const std::string& log = {}) {
  if (status != NVRTC_SUCCESS)
    throw Error(
        fmt::format("NVRTC failed: {}\n{}", TESSERA_CALL(nvrtc, nvrtcGetErrorString)(status), log));
}

// Returns the newest architecture that NVRTC knows, up to `capability`.
int known_architecture(int capability) {
  int count = 0;
  require(TESSERA_CALL(nvrtc, nvrtcGetNumSupportedArchs)(&count));
  std::vector<int> known(count);
  require(TESSERA_CALL(nvrtc, nvrtcGetSupportedArchs)(known.data()));
  const auto later = std::ranges::upper_bound(known, capability);
  return later == known.begin() ? capability : later[-1];
}

void check(CUresult status, const char* doing) {
  if (status == CUDA_SUCCESS) return;
  const char* why = "an unknown error";
  TESSERA_CALL(driver, cuGetErrorString)(status, &why);
  throw Error(fmt::format("CUDA failed while {}: {}", doing, why));
}

// The path is empty if the user has no folder for caches.
fs::path cache_path(const ModuleRecipe& recipe) {
  const char* caches = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (caches == nullptr && home == nullptr) return {};
  Digest digest;
  digest.add(recipe.source).add(fmt::format("{} {}", CUDA_VERSION, recipe.capability));
  for (const SourceFile& header : recipe.headers) digest.add(header.text);
  return (caches != nullptr ? fs::path(caches) : fs::path(home) / ".cache") / "tessera" /
         (digest.hex() + ".kernel");
}

// A file is the image's digest and then the image. Ranks may write it at once.
void write_cache(const fs::path& path, const std::string& image) {
  if (path.empty()) return;
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  const fs::path draft = fmt::format("{}.{:x}", path.string(), std::random_device()());
  std::ofstream(draft, std::ios::binary) << Digest().add(image).hex() << image;
  fs::rename(draft, path, ignored);
}

}  // namespace

std::string compile_image(const ModuleRecipe& recipe) {
  std::vector<SourceFile> headers = recipe.headers;
  headers.insert(headers.end(), standard_headers.begin(), standard_headers.end());
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const SourceFile& header : headers) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  require(TESSERA_CALL(nvrtc, nvrtcCreateProgram)(&program, recipe.source.c_str(), "formula.cu",
                                                  static_cast<int>(names.size()), texts.data(),
                                                  names.data()));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(
      &program, TESSERA_CALL(nvrtc, nvrtcDestroyProgram));
  const auto fetch = [&](auto* get_size, auto* get) {
    std::size_t size = 0;
    require(get_size(program, &size));
    std::string bytes(size, '\0');
    require(get(program, bytes.data()));
    return bytes;
  };
  // For a card that is newer than the toolkit, the driver finishes the work from PTX.
  const int known = known_architecture(recipe.capability);
  const bool is_native = known == recipe.capability;
  const std::string target =
      fmt::format("--gpu-architecture={}_{}", is_native ? "sm" : "compute", known);
  const std::array flags{target.c_str(), "--std=c++20", "--fmad=false", "-default-device"};
  const nvrtcResult status =
      TESSERA_CALL(nvrtc, nvrtcCompileProgram)(program, flags.size(), flags.data());
  require(status, fetch(TESSERA_CALL(nvrtc, nvrtcGetProgramLogSize),
                        TESSERA_CALL(nvrtc, nvrtcGetProgramLog)));
  std::string image =
      is_native ? fetch(TESSERA_CALL(nvrtc, nvrtcGetCUBINSize), TESSERA_CALL(nvrtc, nvrtcGetCUBIN))
                : fetch(TESSERA_CALL(nvrtc, nvrtcGetPTXSize), TESSERA_CALL(nvrtc, nvrtcGetPTX));
  write_cache(cache_path(recipe), image);
  return image;
}

std::string cached_image(const ModuleRecipe& recipe) {
  constexpr std::size_t digest_size = 32;
  const fs::path path = cache_path(recipe);
  if (!std::ifstream(path).good()) return {};
  const std::string bytes = read_file(path);
  const std::string image = bytes.substr(std::min(digest_size, bytes.size()));
  return bytes.starts_with(Digest().add(image).hex()) ? image : "";
}

Module::Module(const std::string& image, const char* kernel) {
  check(TESSERA_CALL(driver, cuModuleLoadData)(&module_, image.data()),
        "loading a compiled formula");
  check(TESSERA_CALL(driver, cuModuleGetFunction)(&function_, module_, kernel),
        "finding its kernel");
}

// NOLINTNEXTLINE(bugprone-exception-escape): the driver was found when the module was loaded
Module::~Module() { TESSERA_CALL(driver, cuModuleUnload)(module_); }

void Module::launch(const Gpu& gpu, int threads, int block, const void* argument) const {
  static auto* const start = TESSERA_CALL(driver, cuLaunchKernel);
  void* arguments = const_cast<void*>(argument);
  check(start(function_, (threads + block - 1) / block, 1, 1, block, 1, 1, 0, gpu.stream(),
              &arguments, nullptr),
        "launching a compiled formula");
}

}  // namespace tessera::kernels
