#include "learn/tsetlin/model.hpp"

#include <fmt/core.h>

#include <bit>

#include "core/files.hpp"
#include "kernels/tsetlin/voter.hpp"
#include "learn/tsetlin/motif.hpp"

namespace tessera::tsetlin {
namespace {

class TsetlinModel final : public Model {
 public:
  TsetlinModel(const std::filesystem::path& path, const kernels::Device& device)
      : device_(device), name_(file_name_of(path)) {
    const store::Reader file(path, model_format);
    machine_ = read_machine(file, path);
    for (int number = 0; number < machine_.classes(); ++number)
      classes_.push_back(read_clauses(file, "", machine_.shape(), number));
    coverage_ = read_coverage(file, classes_.size() * machine_.settings.clauses);
  }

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
    const kernel::Shape shape = machine_.shape();
    return 2e-12 * literals * (shape.fuzzy > 0 ? 4 : 1 + shape.patches.count() / 8);
  }

  BatchPredictions infer(const datasets::Batch& batch, bool with_scores) override {
    if (batch.rows == 0) return {};
    if (!voter_) voter_ = std::make_unique<kernel::Voter>(device_, machine_.shape(), classes_, 0);
    const std::size_t words = machine_.shape().row_words;
    std::vector<kernel::Word> bits(batch.rows * words);
    machine_.encode(batch, bits.data(), surprises_);
    upload_to(rows_, device_, bits);

    // In parts, so that the votes of many classes take little room.
    BatchPredictions predictions;
    const std::size_t most = std::max<std::size_t>((std::size_t{1} << 24U) / classes_.size(), 1024);
    for (std::size_t first = 0; first < batch.rows; first += most) {
      const std::size_t count = std::min(most, batch.rows - first);
      const std::vector<std::int32_t> votes = device_.download(
          voter_->vote({rows_.data() + first * words, count * words, device_.place()}));
      machine_.append_predictions(votes, with_scores, predictions);
    }
    return predictions;
  }

  std::vector<std::string> notices(Cluster& cluster, const datasets::Table& table) override {
    return tell_surprises(cluster, table, std::exchange(surprises_, {}));
  }

  [[nodiscard]] std::shared_ptr<const Enclosure> enclosure(
      const Domain& columns, const std::vector<int>& places) const override {
    require_plain();
    return enclose(machine_, classes_, columns, places);
  }
  // So that nobody is asked for a domain, only to be refused afterwards.
  [[nodiscard]] std::vector<std::array<double, 2>> ranges() const override {
    require_plain();
    return {};
  }

  [[nodiscard]] std::optional<ClauseSet> clauses() const override {
    return clause_set_of(machine_, classes_);
  }

  [[nodiscard]] Report explain(const Question& question) const override {
    return tsetlin::explain(machine_, classes_, coverage_, question);
  }

  [[nodiscard]] std::optional<Chart> learning_curve() const override {
    Chart::Series specificity;
    for (const Epoch& epoch : machine_.history.epochs)
      specificity.points.push_back(
          {static_cast<double>(specificity.points.size() + 1), epoch.specificity.value_or(0)});
    return Chart{fmt::format("{}: {} clauses, T = {}", name_, machine_.settings.clauses,
                             machine_.settings.threshold),
                 "epoch",
                 machine_.history.with_monitored(
                     {machine_.history.score_panel(), {"specificity s", {specificity}}})};
  }

  [[nodiscard]] std::optional<Gallery> gallery() const override {
    if (!machine_.image.is_given()) return std::nullopt;
    Gallery gallery = gallery_of(machine_, classes_);
    gallery.title = name_ + ": " + gallery.title;
    return gallery;
  }

 private:
  void require_plain() const {
    if (machine_.is_plain()) return;
    throw InputError(
        fmt::format("{} was trained with {}, and proofs take only a Tsetlin machine trained "
                    "without --image and --fuzzy",
                    name_, machine_.image.is_given() ? "--image" : "--fuzzy"));
  }

  const kernels::Device& device_;
  std::string name_;
  Machine machine_;
  std::vector<kernel::Clauses> classes_;
  Coverage coverage_;
  std::unique_ptr<kernel::Voter> voter_;
  kernels::Buffer<kernel::Word> rows_;
  Surprises surprises_;
};

}  // namespace

std::unique_ptr<Model> load_model(const std::filesystem::path& path,
                                  const kernels::Device& device) {
  return std::make_unique<TsetlinModel>(path, device);
}

}  // namespace tessera::tsetlin
