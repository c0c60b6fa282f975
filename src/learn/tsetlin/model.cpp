#include "learn/tsetlin/model.hpp"

#include <fmt/core.h>

#include <bit>

#include "core/files.hpp"
#include "kernels/tsetlin/voter.hpp"
#include "learn/tsetlin/motif.hpp"
#include "store/damage.hpp"

namespace tessera::tsetlin {
namespace {

// A rule about a column says whether it may be missing, so the bits that tell that are kept.
Voting read_voting(const store::Reader& file, const std::string& path, const Machine& machine) {
  std::vector<kernel::Clauses> banks(machine.banks());
  store::check_intact(path, [&] {
    for (std::size_t bank = 0; bank < banks.size(); ++bank)
      banks[bank] = read_clauses(file, "", machine.shape(), bank);
  });
  std::vector<std::uint32_t> kept;
  for (std::uint32_t bit = 0; bit < machine.binarizer.bits().size(); ++bit) {
    if (machine.binarizer.bits()[bit].test == Bit::Test::is_missing) kept.push_back(bit);
  }
  return {machine.shape(), std::move(banks), machine.binarizer.zeros(), kept};
}

class TsetlinModel final : public Model {
 public:
  TsetlinModel(const store::Reader& file, const std::filesystem::path& path,
               const kernels::Device& device)
      : device_(device),
        name_(file_name_of(path)),
        machine_(read_machine(file, path)),
        voting_(read_voting(file, path, machine_)),
        classes_(voting_.classes),
        coverage_(read_coverage(file, classes_.size() * machine_.settings.clauses)) {}

  [[nodiscard]] const datasets::Schema& schema() const override { return machine_.schema; }
  [[nodiscard]] const datasets::Target& target() const override { return machine_.target; }
  [[nodiscard]] ScoreKind score_kind() const override { return ScoreKind::votes; }

  // A core takes a literal for 512 rows in about a nanosecond.
  [[nodiscard]] double cpu_seconds_per_row() const override {
    double literals = 0;
    for (const kernel::Clauses& clauses : classes_) {
      for (const kernel::Word word : clauses.actions) literals += std::popcount(word);
      literals += 16 * static_cast<double>(clauses.weights.size());
    }
    const kernel::Shape& shape = voting_.shape;
    const double filtering = machine_.image.filters.empty() ? 0 : 5e-8 * shape.row_words;
    return filtering + 2e-12 * literals * (shape.fuzzy > 0 ? 4 : 1 + shape.patches.count() / 8);
  }

  BatchPredictions infer(const datasets::Batch& batch, bool with_scores) override {
    if (batch.rows == 0) return {};
    const kernel::Shape& shape = voting_.shape;
    if (!voter_) voter_ = std::make_unique<kernel::Voter>(device_, shape, classes_, 0);
    const std::size_t words = shape.row_words;
    std::vector<kernel::Word> bits(shape.sparse ? 0 : batch.rows * words);
    SparseRows lists;
    if (shape.sparse) {
      lists = machine_.encode(batch, surprises_);
    } else {
      machine_.encode(device_, batch, bits.data(), surprises_);
    }

    // In parts, so that the votes of many classes and the bits of sparse rows take little room.
    BatchPredictions predictions;
    const std::size_t most = std::max<std::size_t>(
        (std::size_t{1} << 24U) / std::max(classes_.size(), shape.sparse ? 8 * words : 0), 1024);
    for (std::size_t first = 0; first < batch.rows; first += most) {
      const std::size_t count = std::min(most, batch.rows - first);
      if (shape.sparse) voting_.narrow(lists, first, count, 1, bits);
      upload_to(rows_, device_,
                std::span(bits).subspan(shape.sparse ? 0 : first * words, count * words));
      machine_.append_predictions(
          device_.download(voter_->vote({rows_.data(), count * words, device_.place()})),
          with_scores, predictions);
    }
    return predictions;
  }

  std::vector<std::string> notices(Cluster& cluster, const datasets::Table& table) override {
    return tell_surprises(cluster, table, std::exchange(surprises_, {}));
  }

  [[nodiscard]] std::shared_ptr<const Enclosure> enclosure(
      const Domain& columns, const std::vector<int>& places) const override {
    require_provable();
    return enclose(narrowed(), classes_, columns, places);
  }
  // So that nobody is asked for a domain, only to be refused afterwards.
  [[nodiscard]] std::vector<std::array<double, 2>> ranges() const override {
    require_provable();
    return {};
  }

  [[nodiscard]] std::optional<ClauseSet> clauses() const override {
    return clause_set_of(narrowed(), classes_);
  }

  [[nodiscard]] Report explain(const Question& question) const override {
    return tsetlin::explain(narrowed(), classes_, coverage_, question);
  }

  [[nodiscard]] std::optional<Chart> learning_curve() const override {
    Chart::Series specificity;
    for (const Epoch& epoch : machine_.history.epochs)
      specificity.points.push_back(
          {static_cast<double>(specificity.points.size() + 1), epoch.specificity.value_or(0)});
    std::vector panels{machine_.history.score_panel()};
    if (std::ranges::any_of(specificity.points, [&](const std::array<double, 2>& point) {
          return point[1] != specificity.points[0][1];
        }))
      panels.push_back({"specificity s", {specificity}});
    return Chart{fmt::format("{}: {} clauses, T = {}", name_, machine_.settings.clauses,
                             machine_.settings.threshold),
                 "epoch", machine_.history.with_monitored(panels)};
  }

  [[nodiscard]] std::optional<Gallery> gallery() const override {
    if (!machine_.image.is_given()) return std::nullopt;
    Gallery gallery = gallery_of(machine_, classes_);
    gallery.title = name_ + ": " + gallery.title;
    return gallery;
  }

 private:
  void require_provable() const {
    const Image& image = machine_.image;
    const char* option = machine_.vocabulary.size() > 0 ? "--text"
                         : image.patches().count() > 1  ? "--patch"
                         : image.window > 0             ? "--local"
                         : !image.filters.empty()       ? "--edges"
                                                        : nullptr;
    if (option == nullptr) return;
    throw InputError(fmt::format(
        "{} was trained with {}, and proofs take only a Tsetlin machine whose bits each test one "
        "number or category",
        name_, option));
  }

  // The machine that the voting clauses are of.
  [[nodiscard]] const Machine& narrowed() const {
    if (!machine_.settings.sparse) return machine_;
    if (!narrowed_) narrowed_ = machine_.keeping(voting_.bits);
    return *narrowed_;
  }

  const kernels::Device& device_;
  std::string name_;
  Machine machine_;
  Voting voting_;
  const std::vector<kernel::Clauses>& classes_;
  mutable std::optional<Machine> narrowed_;
  Coverage coverage_;
  std::unique_ptr<kernel::Voter> voter_;
  kernels::Buffer<kernel::Word> rows_;
  Surprises surprises_;
};

}  // namespace

std::unique_ptr<Model> load_model(const std::filesystem::path& path,
                                  const kernels::Device& device) {
  return std::make_unique<TsetlinModel>(store::Reader(path, model_format), path, device);
}

}  // namespace tessera::tsetlin
