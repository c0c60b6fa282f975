#include "kernels/enclosure/compiled.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "kernels/enclosure/backend.hpp"
#include "kernels/enclosure/program_rule.hpp"

namespace tessera::kernels {
namespace {

// Compiling takes about 0.1 s for each line of the source, and a job that ends waits for it.
constexpr double delay_per_line = 0.2;

std::string text_of(Source source) {
  return fmt::format("{{{}, {}, {}U}}", source.slot, source.step, source.uses);
}

template <class T>
std::string text_of(Interval<T> x) {
  return fmt::format("{{from_bits<T>(Code<T>({:#x}ULL)), from_bits<T>(Code<T>({:#x}ULL))}}",
                     static_cast<std::uint64_t>(bits_of(x.lo)),
                     static_cast<std::uint64_t>(bits_of(x.hi)));
}

}  // namespace

template <class T>
std::string source_of(const Program<T>& program, Method method) {
  std::string steps;
  int serves = 0;
  for (const Instruction<T>& step : program.instructions) {
    if (step.serves != serves)
      steps += fmt::format("  }}\n  if (rule.needs({})) {{\n", serves = step.serves);
    steps += fmt::format("    rule.perform({{Op({0}), {1}, {2}, {3}, {4}, 0, false, {5}, {6}}});\n",
                         static_cast<int>(step.op), text_of(step.to), text_of(step.a),
                         text_of(step.b), step.number, text_of(step.value), text_of(step.radius));
  }
  return fmt::format(R"(#include "kernels/enclosure/program_rule.hpp"
using namespace tessera::kernels;
using T = {};
extern "C" __global__ void __launch_bounds__({}) enclose(const Batch<T> batch) {{
  const int box = blockIdx.x * blockDim.x + threadIdx.x;
  if (box >= *batch.count) return;
  T slots[{}];
  const Interpreter<T> rule({}, {{{}, {}, {}}}, {{batch.sides_at<T>(box), batch.held_at<T>(box),
      {{batch.scratch + box, batch.capacity}}, {{slots, 1}}, {{batch.bounds + box, batch.capacity}}}});
  {{
{}  }}
}}
)",
                     is_single<T> ? "float" : "double", cuda::program_block,
                     program.slots * rows_per_slot(program.variables), program.variables,
                     method.linear, method.effects, method.half, steps);
}

template std::string source_of(const Program<float>&, Method);
template std::string source_of(const Program<double>&, Method);

CompiledProgram::CompiledProgram(std::shared_ptr<Gpu> gpu, std::string source, Compile when)
    : gpu_(std::move(gpu)),
      recipe_{std::move(source), rule_headers(), gpu_->info().capability},
      compile_delay_(delay_per_line *
                     static_cast<double>(std::ranges::count(recipe_.source, '\n'))) {
  try {
    if (const std::string image = cached_image(recipe_); !image.empty())
      module_ = std::make_unique<Module>(image, "enclose");
  } catch (const Error&) {
    // Another toolkit or driver may have left it. Compiling it again replaces it in the cache.
    compile_delay_ = 0;
  }
  if (!module_ && when == Compile::at_once)
    module_ = std::make_unique<Module>(compile_image(recipe_), "enclose");
}

bool CompiledProgram::launch(const void* batch, int threads) {
  if (!running_) running_.emplace();
  if (!module_ && !begun_ && running_->seconds() > compile_delay_) {
    begun_ = true;
    compiling_ = std::async(std::launch::async, [this] { return compile_image(recipe_); });
  }
  if (compiling_.valid() &&
      compiling_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    try {
      module_ = std::make_unique<Module>(compiling_.get(), "enclose");
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the interpreter goes on
    }
  }
  if (module_) module_->launch(*gpu_, threads, cuda::program_block, batch);
  return module_ != nullptr;
}

}  // namespace tessera::kernels
