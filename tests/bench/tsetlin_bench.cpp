// The Tsetlin machine on Fashion-MNIST, whose IDX files are in the folder FASHION_MNIST, or where
// Debian's dataset-fashion-mnist puts them, and on MNIST's bits, which are in TESSERA_TEST_DATA.
#include "kernels/tsetlin/voter.hpp"
#include "learn/tsetlin/data.hpp"
#include "tests/bench/bench.hpp"

namespace tessera::bench {
namespace {

using namespace tsetlin;

std::string fashion(const std::string& set) {
  const char* folder = std::getenv("FASHION_MNIST");
  return std::string(folder != nullptr ? folder : "/usr/share/datasets/fashion-mnist") + "/" + set +
         "-images-idx3-ubyte.gz";
}

Json train(const std::string& device, Flags flags = {}) {
  flags.insert(flags.end(), {{"data", fashion("train")},
                             {"test", fashion("t10k")},
                             {"binarize", "75"},
                             {"clauses", "2000"},
                             {"threshold", "50"},
                             {"specificity", "10"},
                             {"epochs", "2"}});
  return run_command("train tsetlin", flags, device);
}

// The mean of the first two epochs, which are the slowest.
double epoch(benchmark::State& state, const std::string& device) {
  const Json result = train(device);
  state.counters["accuracy"] = result["accuracy"].get<double>();
  return result["seconds"]["train"].get<double>() / 2;
}

// The 10,000 test rows, from bits in host memory to classes in host memory.
double predict_with(benchmark::State& state, const std::string& device_name,
                    const std::string& path, const std::string& test) {
  Cluster alone;
  Context context(alone, {.device = Resources::Device::cpu});
  Parameters given;
  given.data = {test};
  given.start_model = path;
  const Data data = load_data(context, given, std::nullopt);
  const tsetlin::Rows& rows = data.rows(Set::training);
  std::vector<kernel::Clauses> classes(data.machine.classes());
  for (std::size_t i = 0; i < classes.size(); ++i)
    classes[i] = read_clauses(store::Reader(path), "", data.machine.shape(), i);

  const kernels::Device device = open_device(device_name);
  kernel::Voter voter(device, data.machine.shape(), classes, 0);
  const kernels::Buffer<kernel::Word> bits(device, rows.bits.size());
  const kernels::Buffer<std::int64_t> winners(device, rows.size());
  std::vector<std::int64_t> found;
  const auto predict = [&] {
    device.copy(bits.view(), host_view(rows.bits));
    voter.pick({bits.data(), bits.size(), device.place()}, winners.view());
    found = device.download(winners.view());
  };
  constexpr int repeats = 20;
  predict();
  const Stopwatch taken;
  for (int i = 0; i < repeats; ++i) predict();
  const double seconds = taken.seconds() / repeats;

  double right = 0;
  for (std::size_t row = 0; row < rows.size(); ++row)
    right += kernel::class_of(found[row]) == rows.truths[row] ? 1 : 0;
  state.counters["accuracy"] = right / static_cast<double>(rows.size());
  for (const kernel::Clauses& clauses : classes)
    state.counters["literals"] += kernel::size_of(clauses.actions);
  state.counters["rows_a_second"] = static_cast<double>(rows.size()) / seconds;
  return seconds;
}

double prediction(benchmark::State& state, const std::string& device) {
  const std::string path = scratch_file("fashion.h5");
  if (!std::filesystem::exists(path)) train(device, {{"output", path}});
  return predict_with(state, device, path, fashion("t10k"));
}

// The machine is that of jobs/examples/mnist-fuzzy.toml.
double fuzzy_prediction(benchmark::State& state, const std::string& device) {
  const char* folder = std::getenv("TESSERA_TEST_DATA");
  const std::string bits = std::string(folder != nullptr ? folder : ".") + "/tsetlin/mnist-binary-";
  const std::string path = scratch_file("fuzzy.h5");
  if (!std::filesystem::exists(path))
    run_command("train tsetlin",
                {{"data", bits + "train.h5"},
                 {"fuzzy", "40"},
                 {"clauses", "20"},
                 {"threshold", "20"},
                 {"specificity", "200"},
                 {"max-literals", "120"},
                 {"epochs", "35"},
                 {"output", path}},
                device);
  return predict_with(state, device, path, bits + "test.h5");
}

}  // namespace

void add_tsetlin() {
  add_timed("tsetlin/epoch", {"cpu", "cuda"}, epoch);
  add_timed("tsetlin/prediction", {"cpu", "cuda"}, prediction);
  add_timed("tsetlin/fuzzy_prediction", {"cpu", "cuda"}, fuzzy_prediction);
}

}  // namespace tessera::bench
