#include "art/model.hpp"

#include <fmt/core.h>

#include <numeric>

#include "core/text.hpp"

namespace tessera::art {
namespace {

using kernel::one;

constexpr std::size_t pairs_at_a_time = 1 << 24;
constexpr std::size_t most_curve_points = 500;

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

// A category's sides, as data and in words. The words leave out those that span their column.
struct Box {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
  Json sides = Json::array();
  std::vector<std::string> words;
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
      box.sides.push_back({{"column", column.name}, {"lower", from}, {"upper", to}});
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
    box.sides.push_back({{"column", column.name}, {"categories", possible}});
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
    for (const auto& entry : own_.learnt.rows) {
      Use& use = uses_.at(entry.first.first);
      use.rows += entry.second;
      if (entry.first.second < 0 || entry.second <= use.commonest_rows) continue;
      use.commonest = entry.first.second;
      use.commonest_rows = entry.second;
    }
  }

  [[nodiscard]] const datasets::Schema& schema() const override { return own_.schema; }
  [[nodiscard]] const datasets::Target& target() const override { return target_; }
  [[nodiscard]] std::string score_name() const override { return "match"; }
  [[nodiscard]] bool scores_each_class() const override { return false; }
  [[nodiscard]] bool is_clustering() const override { return !own_.supervised; }
  [[nodiscard]] double cpu_seconds_per_row() const override {
    return 4e-11 * static_cast<double>(uses_.size()) * (own_.encoder.width() + 40);
  }

  Answers predict(const datasets::Batch& batch, bool with_scores) override {
    if (!categories_) categories_ = std::make_unique<kernel::Categories>(open(device_));
    Answers answers;
    const std::size_t step = pairs_at_a_time / own_.encoder.width();
    for (std::size_t first = 0; first < batch.rows; first += step) {
      std::vector<std::uint32_t> rows(std::min(step, batch.rows - first));
      std::iota(rows.begin(), rows.end(), first);
      kernel::RowStore inputs;
      doubts_ += own_.encoder.append(batch, rows, device_.threads, inputs);
      const std::vector<kernel::Candidate> found = categories_->predict(inputs.rows());
      for (std::size_t i = 0; i < found.size(); ++i) {
        answers.values.push_back(class_of(found[i].category));
        if (with_scores) answers.scores.push_back(match(found[i], inputs.sizes[i]));
      }
    }
    return answers;
  }

  std::vector<std::string> notices(Cluster& cluster, const datasets::Table& table) override {
    std::array counts{doubts_.missing, doubts_.clamped, doubts_.unseen};
    doubts_ = {};
    cluster.all_reduce(host_view(counts), Reduction::sum);
    return Doubts{counts[0], counts[1], counts[2]}.notices(table.path(), "the range of training");
  }

  [[nodiscard]] std::vector<std::array<double, 2>> ranges() const override {
    std::vector<std::array<double, 2>> found;
    found.reserve(own_.encoder.features.size());
    for (const Encoder::Feature& feature : own_.encoder.features)
      found.push_back({feature.least, feature.most});
    return found;
  }

  [[nodiscard]] std::shared_ptr<const Enclosure> enclosure(
      const Domain& /*columns*/) const override {
    throw InputError(fmt::format(
        "{0} is an ART network, which cannot be inverted; tessera explain {0} gives its boxes",
        name_));
  }

  [[nodiscard]] Report explain(const Question& question) const override {
    Report report{{{"categories", Json::array()}}, {}};
    if (question.batch != nullptr) {
      kernel::RowStore input;
      const Doubts doubts = own_.encoder.append(
          *question.batch, std::array{static_cast<std::uint32_t>(question.row)}, 1, input);
      const kernel::Candidate found = open({}).predict(input.rows()).at(0);
      report.values["match"] = match(found, input.sizes[0]);
      report.say(
          "match",
          fmt::format("{:.4g}, at a vigilance of {}{}", match(found, input.sizes[0]),
                      own_.law.vigilance,
                      doubts.clamped > 0 ? ", with values held to the range of training" : ""));
      describe(found.category, report);
      return report;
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
      shows ? describe(category, report) : static_cast<void>(++left_out);
    }
    if (left_out > 0)
      report.say("left out", counted(left_out, "smaller category", "smaller categories") +
                                 "; --top 0 shows all");
    return report;
  }

  [[nodiscard]] std::optional<Chart> learning_curve() const override {
    const std::vector<std::uint64_t>& founded = own_.learnt.founded;
    Chart::Series curve;
    for (std::size_t i = 0; i < founded.size(); i += founded.size() / most_curve_points + 1)
      curve.points.push_back({static_cast<double>(founded[i]), static_cast<double>(i + 1)});
    curve.points.push_back(
        {static_cast<double>(own_.rows_seen), static_cast<double>(founded.size())});
    return Chart{fmt::format("{}, at a vigilance of {}", name_, own_.law.vigilance),
                 "rows seen",
                 {{"categories", {curve}}}};
  }

 private:
  struct Use {
    std::uint64_t rows = 0, commonest_rows = 0;  // in training's last epoch
    int commonest = -1;
    std::uint64_t wins = 0, right_wins = 0;  // after it
  };

  static double match(const kernel::Candidate& found, int size) {
    return static_cast<double>(found.overlap) / std::max(size, 1);
  }

  [[nodiscard]] kernel::Categories open(const kernels::Device& device) const {
    return {device, own_.encoder.width(), own_.law, own_.learnt.templates.rows()};
  }

  [[nodiscard]] int class_of(int category) const {
    return own_.supervised ? predicted_[category] : category;
  }

  void describe(int category, Report& report) const {
    const Use& use = uses_[category];
    Box box = box_of(own_, category);
    Json facts{{"category", category + 1}, {"rows", use.rows}};
    std::string text = counted(use.rows, "row");
    if (own_.supervised) {
      facts["class"] = own_.classes.at(class_of(category));
      text = fmt::format("{}, {}", own_.classes[class_of(category)], text);
      if (!own_.wins.empty()) {
        facts["wins"] = {{"rows", use.wins}, {"right", use.right_wins}};
        if (use.wins != use.rows || use.right_wins != use.rows)
          text += fmt::format(" (in the end chosen by {}, and right on {})", format_count(use.wins),
                              format_count(use.right_wins));
      }
    } else if (use.commonest >= 0) {
      facts["commonest_label"] = {{"name", own_.classes.at(use.commonest)},
                                  {"rows", use.commonest_rows}};
      text += fmt::format(
          ", {} {}",
          use.commonest_rows == use.rows ? "all" : format_count(use.commonest_rows) + " of them",
          own_.classes[use.commonest]);
    }
    facts["box"] = std::move(box.sides);
    report.values["categories"].push_back(std::move(facts));
    report.say(
        fmt::format("category {}", category + 1),
        fmt::format("{}: {}", text, box.words.empty() ? "any row" : join(box.words, " and ")));
  }

  Network own_;
  std::string name_;
  const kernels::Device& device_;
  std::vector<Use> uses_;
  std::vector<int> predicted_;
  datasets::Target target_;
  std::unique_ptr<kernel::Categories> categories_;
  Doubts doubts_;
};

}  // namespace

std::unique_ptr<Model> make_model(Network network, std::string name,
                                  const kernels::Device& device) {
  return std::make_unique<ArtModel>(std::move(network), std::move(name), device);
}

std::unique_ptr<Model> load_model(const std::filesystem::path& path,
                                  const kernels::Device& device) {
  return make_model(read_network(path), path.filename(), device);
}

}  // namespace tessera::art
