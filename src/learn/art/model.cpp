#include "learn/art/model.hpp"

#include <fmt/core.h>

#include <numeric>

#include "core/files.hpp"
#include "core/text.hpp"

namespace tessera::art {
namespace {

using kernel::one;

constexpr std::size_t pairs_at_a_time = 1 << 24;
constexpr std::size_t max_curve_points = 500;

// The shortest decimal that has this level.
double in_units(const Encoder::Feature& feature, unsigned level) {
  const double step = (feature.most - feature.least) / one;
  const double exact = level == one ? feature.most : feature.least + step * level;
  for (int digits = 1; digits < 17; ++digits) {
    const double rounded = parse_real(fmt::format("{:.{}g}", exact, digits)).value_or(exact);
    if (std::abs(rounded - exact) <= 0.501 * step) return rounded + 0.0;
  }
  return exact;
}

// A category's box. Its words leave out the sides that span their column.
struct Box {
  struct Side {
    void fields(Archive& a) {
      a("column", column).optional("categories", categories);
      if (!categories) a("lower", lower)("upper", upper);
    }
    std::string column;
    double lower, upper;
    std::optional<std::vector<std::string>> categories = {};
  };

  std::vector<Side> sides;
  std::vector<std::string> words;
};

struct CategorySummary {
  void fields(Archive& a) {
    a("category", number)("rows", rows).optional("class", predicted_class);
    if (wins) a.at("wins")("rows", wins)("right", right_wins);
    if (commonest_label) a.at("commonest_label")("name", commonest_label)("rows", commonest_rows);
    a("box", box.sides);
  }

  int number;
  std::uint64_t rows, right_wins, commonest_rows;
  Box box;
  std::optional<std::string> predicted_class = {}, commonest_label = {};
  std::optional<std::uint64_t> wins = {};
};

struct Explanation {
  void fields(Archive& a) { a("categories", categories).optional("match", match); }
  std::vector<CategorySummary> categories;
  std::optional<double> match;
};

Box box_of(const Network& network, std::size_t category) {
  const Encoder& encoder = network.encoder;
  const kernel::Pair* pairs = &network.learnt.templates.pairs[category * encoder.width()];
  const auto lower = [&](int i) {
    return encoder.complements ? kernel::component(pairs[i], 0)
                               : kernel::component(pairs[i / 2], i % 2);
  };
  const auto upper = [&](int i) {
    return encoder.complements ? one - kernel::component(pairs[i], 1) : one;
  };
  Box box;
  int input = 0;
  for (std::size_t k = 0; k < encoder.features.size(); ++k) {
    const Encoder::Feature& feature = encoder.features[k];
    const datasets::Column& column = network.schema.features[k];
    if (feature.categories.empty()) {
      const double from = in_units(feature, lower(input));
      const double to = in_units(feature, upper(input));
      box.sides.push_back({column.name, from, to});
      if (feature.least < feature.most && (lower(input) > 0 || upper(input) < one))
        box.words.push_back(from == to ? fmt::format("{} = {}", column.name, column.spell(from))
                                       : fmt::format("{} in [{}, {}]", column.name,
                                                     column.spell(from), column.spell(to)));
      ++input;
      continue;
    }
    std::vector<std::string> possible, certain;
    for (const double value : feature.categories) {
      if (upper(input) > 0) possible.push_back(column.spell(value));
      if (lower(input++) == one) certain.push_back(column.spell(value));
    }
    if (!certain.empty()) possible = certain;
    box.sides.push_back({column.name, 0, 0, possible});
    if (possible.size() == feature.categories.size()) continue;
    box.words.push_back(
        possible.size() > 1
            ? fmt::format("{} in {{{}}}", column.name, join(possible, ", "))
            : fmt::format("{} is {}", column.name, possible.empty() ? "missing" : possible[0]));
  }
  return box;
}

class ArtModel final : public Model {
 public:
  ArtModel(Network network, std::string name, const kernels::Device& device)
      : own_(std::move(network)),
        name_(std::move(name)),
        device_(device),
        uses_(own_.learnt.founded.size()),
        predicted_(own_.predicted_classes()) {
    for (const auto& [key, rows] : own_.wins) {
      uses_[key.first].wins += rows;
      if (key.second == predicted_[key.first]) uses_[key.first].right_wins = rows;
    }
    if (own_.supervised) target_.classes = own_.classes;
    for (std::size_t category = 0; !own_.supervised && category < uses_.size(); ++category)
      target_.classes.push_back(std::to_string(category + 1));
    for (const auto& [key, rows] : own_.learnt.rows) {
      Use& use = uses_.at(key.first);
      use.rows += rows;
      if (key.second < 0 || rows <= use.commonest_rows) continue;
      use.commonest = key.second;
      use.commonest_rows = rows;
    }
  }

  [[nodiscard]] const datasets::Schema& schema() const override { return own_.schema; }
  [[nodiscard]] const datasets::Target& target() const override { return target_; }
  [[nodiscard]] ScoreKind score_kind() const override { return ScoreKind::match; }
  [[nodiscard]] bool scores_each_class() const override { return false; }
  [[nodiscard]] bool is_clustering() const override { return !own_.supervised; }
  [[nodiscard]] double cpu_seconds_per_row() const override {
    return 4e-11 * static_cast<double>(uses_.size()) * (own_.encoder.width() + 40);
  }

  BatchPredictions infer(const datasets::Batch& batch, bool with_scores) override {
    if (!categories_) categories_.emplace(open(device_));
    BatchPredictions predictions;
    const std::size_t step = pairs_at_a_time / own_.encoder.width();
    for (std::size_t first = 0; first < batch.rows; first += step) {
      std::vector<std::uint32_t> rows(std::min(step, batch.rows - first));
      std::iota(rows.begin(), rows.end(), first);
      kernel::RowStore inputs;
      warnings_ += own_.encoder.append(batch, rows, device_.threads, inputs);
      const std::vector<kernel::Candidate> found = categories_->predict(inputs.rows());
      for (std::size_t i = 0; i < found.size(); ++i) {
        predictions.values.push_back(class_of(found[i].category));
        if (with_scores) predictions.scores.push_back(match(found[i], inputs.sizes[i]));
      }
    }
    return predictions;
  }

  std::vector<std::string> notices(Cluster& cluster, const datasets::Table& table) override {
    std::array counts{warnings_.missing, warnings_.clamped, warnings_.unseen};
    warnings_ = {};
    cluster.all_reduce(host_view(counts), Reduction::sum);
    return CellWarnings{counts[0], counts[1], counts[2]}.notices(table.path(),
                                                                 "the range of training");
  }

  [[nodiscard]] std::vector<std::array<double, 2>> ranges() const override {
    std::vector<std::array<double, 2>> found;
    found.reserve(own_.encoder.features.size());
    for (const Encoder::Feature& feature : own_.encoder.features)
      found.push_back({feature.least, feature.most});
    return found;
  }

  [[nodiscard]] std::shared_ptr<const Enclosure> enclosure(
      const Domain& /*columns*/, const std::vector<int>& /*places*/) const override {
    throw InputError(fmt::format(
        "{0} is an ART network, which cannot be inverted; tessera explain {0} gives its boxes",
        name_));
  }

  [[nodiscard]] Report explain(const Question& question) const override {
    Explanation result;
    Lines lines;
    if (question.batch != nullptr) {
      kernel::RowStore input;
      const CellWarnings warnings = own_.encoder.append(
          *question.batch, std::array{static_cast<std::uint32_t>(question.row)}, 1, input);
      const kernel::Candidate found = open({}).predict(input.rows()).at(0);
      result.match = match(found, input.sizes[0]);
      lines.say(
          "match",
          fmt::format("{:.4g}, at a vigilance of {}{}", match(found, input.sizes[0]),
                      own_.parameters.vigilance,
                      warnings.clamped > 0 ? ", with values held to the range of training" : ""));
      describe(found.category, result, lines);
      return {Document::of(result), lines};
    }
    std::vector<int> order(uses_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int category) {
      return std::pair(class_of(category), ~uses_[category].rows);
    });
    std::vector<std::size_t> shown(target_.classes.size());
    std::size_t left_out = 0;
    for (const int category : order) {
      if (question.class_number.value_or(class_of(category)) != class_of(category)) continue;
      const bool shows = question.most == 0 || shown.at(class_of(category))++ < question.most;
      shows ? describe(category, result, lines) : static_cast<void>(++left_out);
    }
    if (left_out > 0)
      lines.say("left out", counted(left_out, "smaller category", "smaller categories") +
                                "; --top 0 shows all");
    return {Document::of(result), lines};
  }

  [[nodiscard]] std::optional<Chart> learning_curve() const override {
    const std::vector<std::uint64_t>& founded = own_.learnt.founded;
    Chart::Series curve;
    for (std::size_t i = 0; i < founded.size(); i += founded.size() / max_curve_points + 1)
      curve.points.push_back({static_cast<double>(founded[i]), static_cast<double>(i + 1)});
    curve.points.push_back(
        {static_cast<double>(own_.rows_seen), static_cast<double>(founded.size())});
    return Chart{fmt::format("{}, at a vigilance of {}", name_, own_.parameters.vigilance),
                 "rows seen",
                 {{"categories", {curve}}}};
  }

 private:
  struct Use {
    std::uint64_t rows = 0, commonest_rows = 0;  // These count training's last epoch.
    int commonest = -1;
    std::uint64_t wins = 0, right_wins = 0;  // These are counted after training.
  };

  static double match(const kernel::Candidate& found, int size) {
    return static_cast<double>(found.overlap) / std::max(size, 1);
  }

  [[nodiscard]] kernel::Categories open(const kernels::Device& device) const {
    return {device, own_.encoder.width(), own_.parameters, own_.learnt.templates.rows()};
  }

  [[nodiscard]] int class_of(int category) const {
    return own_.supervised ? predicted_[category] : category;
  }

  void describe(int category, Explanation& result, Lines& lines) const {
    const Use& use = uses_[category];
    CategorySummary& facts = result.categories.emplace_back(CategorySummary{
        category + 1, use.rows, use.right_wins, use.commonest_rows, box_of(own_, category)});
    const std::vector<std::string>& words = facts.box.words;
    std::string text = counted(use.rows, "row");
    if (own_.supervised) {
      facts.predicted_class = own_.classes.at(class_of(category));
      text = fmt::format("{}, {}", own_.classes[class_of(category)], text);
      if (!own_.wins.empty()) {
        facts.wins = use.wins;
        if (use.wins != use.rows || use.right_wins != use.rows)
          text += fmt::format(" (in the end chosen by {}, and right on {})", format_count(use.wins),
                              format_count(use.right_wins));
      }
    } else if (use.commonest >= 0) {
      facts.commonest_label = own_.classes.at(use.commonest);
      text += fmt::format(
          ", {} {}",
          use.commonest_rows == use.rows ? "all" : format_count(use.commonest_rows) + " of them",
          own_.classes[use.commonest]);
    }
    lines.say(fmt::format("category {}", category + 1),
              fmt::format("{}: {}", text, words.empty() ? "any row" : join(words, " and ")));
  }

  Network own_;
  std::string name_;
  const kernels::Device& device_;
  std::vector<Use> uses_;
  std::vector<int> predicted_;
  datasets::Target target_;
  std::optional<kernel::Categories> categories_;
  CellWarnings warnings_;
};

}  // namespace

std::unique_ptr<Model> make_model(Network network, std::string name,
                                  const kernels::Device& device) {
  return std::make_unique<ArtModel>(std::move(network), std::move(name), device);
}

std::unique_ptr<Model> load_model(const std::filesystem::path& path,
                                  const kernels::Device& device) {
  return make_model(read_network(path), file_name_of(path), device);
}

}  // namespace tessera::art
