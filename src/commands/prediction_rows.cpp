#include "commands/prediction_rows.hpp"

#include <fmt/compile.h>

#include <numeric>
#include <set>

#include "commands/inference.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "datasets/write.hpp"

namespace tessera {
namespace {

using datasets::KeptCell;

template <class T>
void move_to_end(std::vector<T>& all, std::vector<T>& more) {
  all.insert(all.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

// One of `count` equal parts.
template <class T>
std::span<const T> part_of(const std::vector<T>& all, std::size_t part, std::size_t count) {
  return std::span(all).subspan(all.size() / count * part, all.size() / count);
}

struct PredictionsJson {
  void fields(Archive& a) {
    std::vector<std::string> classes = model.target().classes;
    a("rows", count).optional("classes", classes);
    std::vector<std::size_t> numbers(rows.predictions.values.size());
    std::iota(numbers.begin(), numbers.end(), 0);
    if (numbers.empty() || count == 0) return;
    for (std::size_t i = 0; i < kept_names.size(); ++i) {
      std::vector<std::optional<std::string>> cells(count);
      for (std::size_t row = 0; row < count; ++row) {
        const KeptCell& cell = part_of(rows.kept, row, count)[i];
        if (cell.kind != KeptCell::null) cells[row] = cell.text;
      }
      a.at("kept")(kept_names[i], cells);
    }
    a.at("predictions").elements(numbers, [&](Archive& own, std::size_t row) {
      write_prediction(own, model.target(), prediction_at(model.target(), rows.predictions, row));
    });
    std::vector<std::vector<Number>> scores(rows.scores.empty() ? 0 : count);
    for (std::size_t row = 0; row < scores.size(); ++row) {
      for (const double score : part_of(rows.scores, row, count)) scores[row].push_back({score});
    }
    if (!scores.empty()) a(score_name, scores);
    if (shap_outputs > 0) write_shap(a.at("shap"));
  }

  // Several outputs add a level to the lists.
  void write_shap(Archive a) const {
    std::vector<std::string> features = names_of(model.schema().features);
    std::vector<double> bases(shap_outputs);
    std::vector<std::vector<std::vector<double>>> values(count);
    for (std::size_t at = 0; at < count * shap_outputs; ++at) {
      const std::span own = part_of(rows.shap_values, at, count * shap_outputs);
      values[at / shap_outputs].emplace_back(own.begin(), own.end() - 1);
      bases[at % shap_outputs] = own.back();
    }
    const auto write = [&](Archive own, auto& by_output) {
      shap_outputs > 1 ? own.value(by_output) : own.value(by_output[0]);
    };
    write(a("features", features).at("base_value"), bases);
    a.at("values").elements(values, write);
  }

  const Model& model;
  const std::string& score_name;
  const std::vector<std::string>& kept_names;
  std::size_t shap_outputs;
  std::uint64_t count;
  const PredictionRows& rows;
};

}  // namespace

void PredictionRows::append(PredictionRows more) {
  move_to_end(predictions.values, more.predictions.values);
  move_to_end(predictions.scores, more.predictions.scores);
  move_to_end(scores, more.scores);
  move_to_end(shap_values, more.shap_values);
  move_to_end(kept, more.kept);
}

void hand_over_cells(Cluster& cluster, std::vector<KeptCell>& cells, int from) {
  std::vector<std::uint64_t> lengths;
  std::vector<char> bytes;  // each cell's kind, and then its text
  for (const KeptCell& cell : cells) {
    lengths.push_back(cell.text.size());
    bytes.push_back(static_cast<char>(cell.kind));
    bytes.insert(bytes.end(), cell.text.begin(), cell.text.end());
  }
  hand_over(cluster, lengths, from);
  hand_over(cluster, bytes, from);
  cells.clear();
  const char* next = bytes.data();
  for (const std::uint64_t length : lengths) {
    cells.push_back({{next + 1, length}, static_cast<KeptCell::Kind>(*next)});
    next += 1 + length;
  }
}

PredictionColumns::PredictionColumns(const Model& model, const datasets::Table& table,
                                     const std::string& score_name, std::size_t shap_outputs)
    : model_(model),
      score_name_(score_name),
      shap_outputs_(shap_outputs),
      kept_names_(names_of(table.kept_columns())),
      names_{"prediction"} {
  const std::vector<std::string>& classes = model.target().classes;
  const bool with_scores = !score_name.empty();
  if (with_scores && !model.scores_each_class()) names_.push_back(score_name);
  for (const std::string& name : classes) {
    class_cells_.push_back(datasets::csv_cell(name));
    if (with_scores && model.scores_each_class())
      names_.push_back(fmt::format("{}_{}", score_name, name));
  }
  for (std::size_t output = 0; output < shap_outputs; ++output) {
    const std::string of_class = shap_outputs > 1 ? "_" + classes[output] : "";
    for (const datasets::Column& feature : model.schema().features)
      names_.push_back(fmt::format("shap{}_{}", of_class, feature.name));
    names_.push_back("base_value" + of_class);
  }
  std::set<std::string> seen;
  for (const std::string& name : kept_names_) {
    if (!seen.insert(name).second)
      throw InputError(fmt::format("--keep names {} twice", quoted_text(name)));
    if (std::ranges::count(names_, name) > 0)
      throw InputError(
          fmt::format("--keep: the output has a column {} of its own; rename that column in {}",
                      quoted_text(name), table.path()));
  }
  names_.insert(names_.begin(), kept_names_.begin(), kept_names_.end());
}

std::string PredictionColumns::csv_header() const {
  std::vector<std::string> cells(names_.size());
  std::ranges::transform(names_, cells.begin(), datasets::csv_cell);
  return join(cells, ",") + '\n';
}

void PredictionColumns::add_line(const PredictionRows& rows, std::size_t row,
                                 std::string& text) const {
  const auto add_number = [&](double value) {
    std::array<char, 32> digits{};
    text.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{},"), value));
  };
  const std::size_t count = rows.predictions.values.size();
  for (const KeptCell& cell : part_of(rows.kept, row, count)) {
    // Quotes would turn the mark of a missing value into a text.
    text += cell.kind == KeptCell::mark ? cell.text : datasets::csv_cell(cell.text);
    text += ',';
  }
  if (const double value = rows.predictions.values[row]; model_.target().is_regression()) {
    add_number(value);
  } else if (const datasets::Target& target = model_.target(); target.is_multi_label()) {
    const std::string list =
        join(labels_for(target, prediction_at(target, rows.predictions, row)), target.separator);
    text += (list.empty() ? "\"\"" : datasets::csv_cell(list)) + ',';
  } else {
    text += class_cells_[static_cast<std::size_t>(value)];
    text += ',';
  }
  std::ranges::for_each(part_of(rows.scores, row, count), add_number);
  std::ranges::for_each(part_of(rows.shap_values, row, count), add_number);
  text.back() = '\n';
}

std::string PredictionColumns::csv_lines(const PredictionRows& rows, int threads) const {
  const std::size_t count = rows.predictions.values.size();
  std::vector<std::string> parts(threads);
  parallel_for(threads, parts.size(), [&](std::size_t part) {
    std::string text;
    for (std::size_t row = count * part / threads; row < count * (part + 1) / threads; ++row)
      add_line(rows, row, text);
    parts[part] = std::move(text);
  });
  return join(parts, "");
}

Document PredictionColumns::json(std::uint64_t count, const PredictionRows& rows) const {
  return Document::of(
      PredictionsJson{model_, score_name_, kept_names_, shap_outputs_, count, rows});
}

}  // namespace tessera
