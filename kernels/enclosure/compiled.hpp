// A program as a GPU kernel of its own. NVRTC compiles the interpreter's own headers with each
// instruction as a constant, so the slots become registers and the bits stay the same.
#pragma once

#include <future>
#include <optional>
#include <string>

#include "core/stopwatch.hpp"
#include "kernels/device/module.hpp"
#include "kernels/enclosure/program.hpp"

namespace tessera::kernels {

// Its kernel is named `enclose`, and takes a Batch.
template <class T>
std::string source_of(const Program<T>& program, Method method);

// Returns the headers that such a source includes. The build generates this function.
std::vector<SourceFile> rule_headers();

class CompiledProgram {
 public:
  // With Compile::at_once, waits for the kernel, and throws Error if there can be none.
  CompiledProgram(std::shared_ptr<Gpu> gpu, std::string source, Compile when);

  // Queues the kernel and returns true, if it is ready. Once a job has run for about twice as long
  // as compiling takes, that begins in the background.
  bool launch(const void* batch, int threads);

 private:
  std::shared_ptr<Gpu> gpu_;
  ModuleRecipe recipe_;
  double compile_delay_;  // in seconds
  std::optional<Stopwatch> running_;
  bool begun_ = false;
  std::future<std::string> compiling_;
  std::unique_ptr<Module> module_;
};

}  // namespace tessera::kernels
