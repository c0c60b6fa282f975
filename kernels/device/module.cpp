#include "kernels/device/module.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/core.h>
#include <nvrtc.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <random>

#include "core/digest.hpp"
#include "core/error.hpp"
#include "core/files.hpp"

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

void* nvrtc() {
  static void* const handle = [] {
    void* found = dlopen(fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000).c_str(), RTLD_NOW);
    return found != nullptr ? found : dlopen(TESSERA_NVRTC_LIBRARY, RTLD_NOW);
  }();
  return handle;
}

void* driver() {
  static void* const handle = dlopen("libcuda.so.1", RTLD_NOW);
  return handle;
}

template <class Function>
Function* symbol(void* library, const char* name) {
  void* found = library != nullptr ? dlsym(library, name) : nullptr;
  if (found == nullptr)
    throw Error(
        fmt::format("the library with {} was not found; load the CUDA toolkit, or use "
                    "--compile never",
                    name));
  return reinterpret_cast<Function*>(found);
}

#define TESSERA_CALL(library, name) symbol<decltype(name)>(library(), #name)

void check(CUresult status, const char* doing) {
  if (status == CUDA_SUCCESS) return;
  const char* why = "an unknown error";
  TESSERA_CALL(driver, cuGetErrorString)(status, &why);
  throw Error(fmt::format("CUDA failed while {}: {}", doing, why));
}

// Empty if the user has no folder for caches.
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
void keep(const fs::path& path, const std::string& image) {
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
  const auto require = [](nvrtcResult status, const std::string& log = {}) {
    if (status != NVRTC_SUCCESS)
      throw Error(fmt::format("NVRTC failed: {}\n{}",
                              TESSERA_CALL(nvrtc, nvrtcGetErrorString)(status), log));
  };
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
  const std::string target = fmt::format("--gpu-architecture=sm_{}", recipe.capability);
  const std::array flags{target.c_str(), "--std=c++20", "--fmad=false", "-default-device"};
  const nvrtcResult status =
      TESSERA_CALL(nvrtc, nvrtcCompileProgram)(program, flags.size(), flags.data());
  require(status, fetch(TESSERA_CALL(nvrtc, nvrtcGetProgramLogSize),
                        TESSERA_CALL(nvrtc, nvrtcGetProgramLog)));
  std::string image =
      fetch(TESSERA_CALL(nvrtc, nvrtcGetCUBINSize), TESSERA_CALL(nvrtc, nvrtcGetCUBIN));
  keep(cache_path(recipe), image);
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
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  check(TESSERA_CALL(driver, cuModuleLoadData)(&module, image.data()),
        "loading a compiled formula");
  check(TESSERA_CALL(driver, cuModuleGetFunction)(&function, module, kernel), "finding its kernel");
  module_ = module;
  function_ = function;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the driver was found when the module was loaded
Module::~Module() { TESSERA_CALL(driver, cuModuleUnload)(static_cast<CUmodule>(module_)); }

void Module::launch(const Gpu& gpu, int threads, int block, const void* argument) const {
  static auto* const start = TESSERA_CALL(driver, cuLaunchKernel);
  void* arguments = const_cast<void*>(argument);
  check(start(static_cast<CUfunction>(function_), (threads + block - 1) / block, 1, 1, block, 1, 1,
              0, gpu.stream(), &arguments, nullptr),
        "launching a compiled formula");
}

}  // namespace tessera::kernels
