// GPU code that is compiled while a job runs, and the cache that keeps it between jobs. NVRTC and
// the driver are loaded on first use.
#pragma once

#include <string>
#include <vector>

#include "kernels/device/gpu.hpp"

namespace tessera::kernels {

struct SourceFile {
  const char* name;
  const char* text;
};

struct ModuleRecipe {
  std::string source;
  std::vector<SourceFile> headers;  // beside these, parts of <cstddef>, <cstdint> and <type_traits>
  int capability;
};

// Needs no GPU. Also leaves the image in the cache, if that can be written. Throws Error.
std::string compile_image(const ModuleRecipe& recipe);
// Empty if the cache has no whole image of it.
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
  void* module_ = nullptr;
  void* function_ = nullptr;
};

}  // namespace tessera::kernels
