// One core's pass over a text file in the page cache, from bytes to batches of numbers.
#include <fmt/core.h>

#include <fstream>

#include "core/text.hpp"
#include "datasets/table.hpp"
#include "tests/bench/bench.hpp"

namespace tessera::bench {
namespace {

// Rewrites each row of a generated table, whose label is last.
using Rewrite = std::function<std::string(const std::vector<std::string>& cells)>;

std::string make_file(const std::string& name, const std::string& kind, const Rewrite& rewrite) {
  std::string path = scratch_file(name + ".csv");
  if (std::filesystem::exists(path)) return path;
  const std::string plain = rewrite ? scratch_file("plain.csv") : path;
  run_command("generate",
              {{"kind", kind}, {"rows", "200000"}, {"features", "50"}, {"output", plain}}, "");
  if (!rewrite) return path;
  std::ifstream in(plain);
  std::ofstream out(path);
  std::string line;
  for (std::getline(in, line); std::getline(in, line);) out << rewrite(split(line, ',')) << '\n';
  return path;
}

void add(const std::string& name, const std::string& kind, const Rewrite& rewrite = nullptr) {
  add_timed("read/" + name, {"cpu"}, [=](benchmark::State& state, const std::string& /*device*/) {
    const std::string path = make_file(name, kind, rewrite);
    const double megabytes = 1e-6 * static_cast<double>(std::filesystem::file_size(path));
    Cluster alone;
    Stopwatch taken;
    const datasets::Table table({alone}, path, {});
    state.counters["survey_MB/s"] = megabytes / taken.lap();
    table.read_share(
        [](const datasets::Batch& batch) { benchmark::DoNotOptimize(batch.values.data()); });
    state.counters["MB/s"] = megabytes / taken.seconds();
    return taken.seconds();
  });
}

}  // namespace

void add_reading() {
  add("decimals", "classification");
  add("bits", "xor");
  add("words", "classification", [](std::vector<std::string> cells) {
    for (std::size_t i = 0; i < cells.size(); i += 2) cells[i] = "category" + cells[i].substr(0, 2);
    return join(cells, ", ");
  });
  add("libsvm", "classification", [](const std::vector<std::string>& cells) {
    std::string line = cells.back();
    for (std::size_t i = 1; i < cells.size(); ++i) line += fmt::format(" {}:{}", i, cells[i - 1]);
    return line;
  });
}

}  // namespace tessera::bench
