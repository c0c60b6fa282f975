// GPU code that is compiled while a job runs, and the cache that keeps it between jobs. NVRTC and
// the driver are loaded on first use.
#pragma once

#include <string>
#include <vector>

#include "kernels/device/gpu.hpp"

struct CUmod_st;
struct CUfunc_st;

namespace tessera::kernels {

struct SourceFile {
  const char* name;
  const char* text;
};

struct ModuleRecipe {
  std::string source;
  std::vector<SourceFile> headers;  // parts of <cstddef>, <cstdint> and <type_traits> are added
  int capability;
};

// Needs no GPU. Also leaves the image in the cache, if that can be written. Throws Error.
std::string compile_image(const ModuleRecipe& recipe);
// Returns an empty string if the cache has no intact image of the recipe.
std::string cached_image(const ModuleRecipe& recipe);

// One kernel of one argument, on the calling thread's GPU.
class Module {
 public:
  Module(const std::string& image, const char* kernel);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  void launch(const Gpu& gpu, int threads, int block, const void* argument) const;

 private:
  CUmod_st* module_ = nullptr;
  CUfunc_st* function_ = nullptr;
};

}  // namespace tessera::kernels
