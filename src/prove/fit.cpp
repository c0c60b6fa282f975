#include "prove/fit.hpp"

#include <fmt/core.h>

#include <numeric>
#include <set>

#include "core/files.hpp"
#include "core/require.hpp"
#include "formats/distribution.hpp"
#include "prove/column_facts.hpp"

namespace tessera::prove {
namespace {

constexpr std::size_t max_components = 32, rows_per_component = 8, max_listed_integers = 32;
constexpr double max_sample_cells = 1e5, min_sample_rows = 1000, max_rounded_range = 1000;
constexpr int iterations = 20;
// The mixture doubles while that improves its BIC, or a correlation is missed by more than this.
constexpr double max_correlation_error = 0.03;

using Numbers = std::vector<double>;

struct SampledColumn {
  std::string name;
  std::size_t place = 0;
  Enclosed range{};
  bool is_integer = false, holds_numbers = true;
  Numbers cells = {};   // NaN where missing; for a discrete one, places in `values`
  Numbers values = {};  // only of a discrete one, with their
  std::vector<std::string> labels = {};  // names and their
  Numbers shares = {};                   // frequencies
  double mean = 0, variance = 0;

  [[nodiscard]] double number(std::size_t row) const {
    return values.empty() || std::isnan(cells[row]) ? cells[row]
                                                    : values[static_cast<std::size_t>(cells[row])];
  }
};

// One column in one component.
struct Factor {
  double mean = 0, variance = 0;
  Numbers shares = {};
};

// Each count starts from half a row with the whole table's values.
Factor estimate_factor(const SampledColumn& column, const Numbers& weights) {
  constexpr double prior = 0.5;
  Factor own{0, 0, column.shares};
  for (double& share : own.shares) share *= prior;
  double total = 1e-9, first = 0, second = 0;
  for (std::size_t row = 0; row < weights.size(); ++row) {
    const double x = column.number(row) - column.mean;
    if (std::isnan(x)) continue;
    total += weights[row];
    first += weights[row] * x;
    second += weights[row] * x * x;
    if (!own.shares.empty())
      own.shares[static_cast<std::size_t>(column.cells[row])] += weights[row];
  }
  for (double& share : own.shares) share /= total + prior;
  own.mean = column.mean + first / total;
  own.variance = std::max({second / total - first / total * (first / total), 4e-4 * column.variance,
                           column.is_integer ? 0.02 : 0});
  return own;
}

// Expectation-maximisation, from one component that is split again and again.
class Mixture {
 public:
  explicit Mixture(const std::vector<SampledColumn>& columns)
      : columns_(&columns), rows_(columns[0].cells.size()), memberships_{Numbers(rows_, 1)} {
    maximise();
    expect();
  }

  [[nodiscard]] std::size_t size() const { return weights.size(); }

  // Each component's rows part along the line from its mean to one of them, turned by power
  // iteration toward their principal axis.
  void split() {
    for (std::size_t k = 0, count = size(); k < count; ++k) {
      Numbers sides(rows_);
      for (std::size_t row = 0; row < rows_; ++row)
        sides[row] = static_cast<double>((row + 1) * 2654435761U % 1024) / 512 - 1;
      for (int turn = 0; turn < 8; ++turn) sides = projected(k, sides);
      Numbers other = memberships_[k];
      for (std::size_t row = 0; row < rows_; ++row)
        (sides[row] > 0 ? other : memberships_[k])[row] = 0;
      memberships_.push_back(std::move(other));
    }
    for (int turn = 0; turn < iterations; ++turn) {
      maximise();
      expect();
    }
  }

  [[nodiscard]] double information_criterion() const {
    double parameters = 1;
    for (const SampledColumn& column : *columns_)
      parameters += column.values.empty() ? 2 : static_cast<double>(column.values.size()) - 1;
    return static_cast<double>(size()) * parameters *
               kernels::log_nearly(static_cast<double>(rows_)) -
           2 * likelihood_;
  }

  // The most by which a correlation of two numeric columns differs from the table's.
  [[nodiscard]] double correlation_error() const {
    constexpr std::size_t max_compared = 200;
    const std::vector<SampledColumn>& columns = *columns_;
    double worst = 0;
    for (std::size_t i = 0; i < std::min(columns.size(), max_compared); ++i) {
      for (std::size_t j = 0; j < i && columns[i].holds_numbers; ++j) {
        if (!columns[j].holds_numbers) continue;
        double fitted = 0, seen = 0, pairs = 0;
        for (std::size_t k = 0; k < size(); ++k)
          fitted += weights[k] * (factors[k][i].mean - columns[i].mean) *
                    (factors[k][j].mean - columns[j].mean);
        for (std::size_t row = 0; row < rows_; ++row) {
          const double product = (columns[i].number(row) - columns[i].mean) *
                                 (columns[j].number(row) - columns[j].mean);
          seen += std::isnan(product) ? 0 : product;
          pairs += std::isnan(product) ? 0 : 1;
        }
        const double error =
            std::abs(fitted - seen / pairs) / std::sqrt(columns[i].variance * columns[j].variance);
        if (error > worst) worst = error;
      }
    }
    return worst;
  }

  Numbers weights;
  std::vector<std::vector<Factor>> factors;

 private:
  [[nodiscard]] Numbers projected(std::size_t k, const Numbers& sides) const {
    Numbers next(rows_);
    for (std::size_t i = 0; i < columns_->size(); ++i) {
      const SampledColumn& column = (*columns_)[i];
      const Factor& own = factors[k][i];
      const bool is_numeric = column.holds_numbers;
      Numbers axis(is_numeric ? 1 : own.shares.size());
      const auto each = [&](const auto& visit) {
        for (std::size_t row = 0; row < rows_; ++row) {
          if (std::isnan(column.cells[row])) continue;
          visit(row, is_numeric ? 0 : static_cast<std::size_t>(column.cells[row]),
                is_numeric ? (column.number(row) - own.mean) / std::sqrt(column.variance + 1e-300)
                           : 1.0);
        }
      };
      each([&](std::size_t row, std::size_t at, double x) {
        axis[at] += memberships_[k][row] * sides[row] * x / static_cast<double>(rows_);
      });
      const double middle =
          is_numeric ? 0 : std::inner_product(axis.begin(), axis.end(), own.shares.begin(), 0.0);
      each([&](std::size_t row, std::size_t at, double x) { next[row] += axis[at] * x - middle; });
    }
    return next;
  }

  void maximise() {
    std::erase_if(memberships_, [](const Numbers& own) {
      return std::accumulate(own.begin(), own.end(), 0.0) < 0.5;
    });
    weights.clear();
    factors.clear();
    for (const Numbers& own : memberships_) {
      weights.push_back(std::accumulate(own.begin(), own.end(), 0.0) / static_cast<double>(rows_));
      std::vector<Factor>& made = factors.emplace_back();
      for (const SampledColumn& column : *columns_) made.push_back(estimate_factor(column, own));
    }
  }

  void expect() {
    for (std::size_t k = 0; k < size(); ++k) {
      Numbers& logs = memberships_[k] = Numbers(rows_, kernels::log_nearly(weights[k]));
      for (std::size_t i = 0; i < columns_->size(); ++i) {
        const Factor& own = factors[k][i];
        Numbers terms = own.shares.empty() ? Numbers{1 / std::sqrt(own.variance)} : own.shares;
        for (double& term : terms) term = kernels::log_nearly(term + 1e-300);
        const double scale = 0.5 / own.variance;
        for (std::size_t row = 0; row < rows_; ++row) {
          const double x = (*columns_)[i].cells[row];
          if (std::isnan(x)) continue;
          logs[row] += own.shares.empty() ? terms[0] - (x - own.mean) * (x - own.mean) * scale
                                          : terms[static_cast<std::size_t>(x)];
        }
      }
    }
    likelihood_ = 0;
    for (std::size_t row = 0; row < rows_; ++row) {
      double most = -HUGE_VAL, sum = 0;
      for (const Numbers& own : memberships_) most = std::max(most, own[row]);
      for (Numbers& own : memberships_)
        sum += own[row] = own[row] < most - 20 ? 0 : kernels::exp_at(own[row] - most).lo;
      for (Numbers& own : memberships_) own[row] /= sum;
      likelihood_ += most + kernels::log_nearly(sum);
    }
  }

  const std::vector<SampledColumn>* columns_;
  std::size_t rows_;
  std::vector<Numbers> memberships_;  // by component and row
  double likelihood_ = 0;
};

// The rows that are taken are spread evenly over the table, by the golden ratio.
std::vector<SampledColumn> sample_columns(const datasets::Table& table, const Domain& variables) {
  const std::vector<datasets::Column>& features = table.schema().features;
  const Facts facts = facts_in(table);
  std::vector<SampledColumn> columns;
  for (const Variable& variable : variables) {
    const auto feature = std::ranges::find(features, variable.name, &datasets::Column::name);
    if (variable.is_fixed() || feature == features.end()) continue;
    const auto place = static_cast<std::size_t>(feature - features.begin());
    const auto range = facts[place].range.value_or(std::array{0.0, 0.0});
    const bool holds_numbers = feature->kind == datasets::Column::Kind::number;
    require(
        holds_numbers || variable.is_categorical(),
        fmt::format(
            "{}: {} holds text, but a formula's variable is a number; only a model has categories",
            table.path(), quoted_text(variable.name)));
    require(!holds_numbers || (range[0] < range[1] && range[1] - range[0] < 1e150),
            fmt::format("{}: {} has one value, or no finite range, so no distribution fits it; fix "
                        "it, as in --domain {}",
                        table.path(), quoted_text(variable.name),
                        shell_word(fmt::format("{}={}", variable.name, range[0]))));
    columns.push_back({variable.name,
                       place,
                       {range[0], range[1]},
                       variable.is_integer && facts[place].is_integer,
                       holds_numbers});
  }
  require(!columns.empty() && table.rows() > 0,
          fmt::format("{} has no column for any of the variables {}", table.path(),
                      some_of(names_of(variables))));
  const double share =
      std::max(max_sample_cells / static_cast<double>(columns.size()), min_sample_rows) /
      static_cast<double>(table.rows());
  table.read_all([&](const datasets::Batch& batch) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      if (static_cast<double>((batch.first_row + row) * 0x9e3779b97f4a7c15U) * 0x1p-64 > share)
        continue;
      for (SampledColumn& column : columns) column.cells.push_back(batch.cell(row, column.place));
    }
  });
  for (SampledColumn& column : columns) {
    std::set<double> values;
    for (const double cell : column.cells) {
      if (!std::isnan(cell)) values.insert(cell);
    }
    require(!values.empty(), fmt::format("{}: {} has too few values to fit", table.path(),
                                         quoted_text(column.name)));
    if (!column.holds_numbers || (column.is_integer && values.size() <= max_listed_integers)) {
      column.values.assign(values.begin(), values.end());
      for (const double value : values)
        column.labels.push_back(column.holds_numbers
                                    ? format_value(value, features[column.place].calendar)
                                    : features[column.place].spell(value));
      for (double& cell : column.cells)
        cell = std::isnan(cell)
                   ? cell
                   : static_cast<double>(std::ranges::lower_bound(column.values, cell) -
                                         column.values.begin());
      column.shares.resize(values.size());
    }
    column.mean = *values.begin();
    const Factor all = estimate_factor(column, Numbers(column.cells.size(), 1));
    column.mean = all.mean;
    column.variance = std::max(all.variance, 1e-12 * (column.range.hi - column.range.lo) *
                                                 (column.range.hi - column.range.lo));
    column.shares = all.shares;
  }
  return columns;
}

// A formula's variable is real, so the normal is put on the column's integers here.
void list_integers(SampledColumn& column, Factor& factor) {
  if (!column.is_integer || !factor.shares.empty() ||
      column.range.hi - column.range.lo > max_rounded_range)
    return;
  for (int step = 0; step <= column.range.hi - column.range.lo; ++step) {
    const double value = column.range.lo + step, distance = value - factor.mean;
    column.labels.push_back(fmt::format("{:.0f}", value));
    factor.shares.push_back(
        kernels::exp_at(std::max(-distance * distance / (2 * factor.variance), -40.0)).lo);
  }
}

// Its numbers are exactly those of its text.
Marginal marginal_for(SampledColumn column, Factor factor, bool is_for_formula) {
  if (is_for_formula) list_integers(column, factor);
  if (factor.shares.empty()) {
    const double deviation = std::sqrt(factor.variance);
    int digits = 4;
    for (double size = std::abs(factor.mean); size > 10 * deviation && digits < 17; size /= 10)
      ++digits;
    return parse_marginals(fmt::format("normal({:.{}g}, {:.4g}) in [{}, {}]", factor.mean, digits,
                                       deviation, column.range.lo, column.range.hi))[0]
        .second;
  }
  Marginal marginal{Marginal::Kind::categorical};
  std::vector<std::string> items;
  for (std::size_t i = 0; i < factor.shares.size(); ++i) {
    const std::string share = fmt::format("{:.4g}", factor.shares[i]);
    marginal.bins.push_back({0, 0, enclose_decimal(share), column.labels[i]});
    items.push_back(column.labels[i] + "=" + share);
  }
  marginal.text = "categorical(" + join(items, ", ") + ")";
  return marginal;
}

}  // namespace

Fit fit_distribution(const datasets::Table& table, const Domain& variables, bool is_for_formula) {
  const std::vector<SampledColumn> columns = sample_columns(table, variables);
  const std::size_t rows = columns[0].cells.size();
  Mixture best(columns), next = best;
  for (std::size_t size = 2; size <= std::min(max_components, rows / rows_per_component);
       size *= 2) {
    next.split();
    const double error = best.correlation_error();
    if (next.information_criterion() < best.information_criterion() ||
        (error > max_correlation_error && next.correlation_error() < error)) {
      best = next;
    } else if (error <= max_correlation_error) {
      break;
    }
  }
  Fit fit;
  for (std::size_t k = 0; k < best.size(); ++k) {
    Component& component = fit.distribution.emplace_back(
        Component{enclose_decimal(fmt::format("{:.4g}", best.weights[k]))});
    for (std::size_t i = 0; i < columns.size(); ++i)
      component.marginals.emplace_back(
          columns[i].name, marginal_for(columns[i], best.factors[k][i], is_for_formula));
  }
  fit.summary = fmt::format(
      "a mixture of {}, each with independent truncated normal or categorical columns, fitted to "
      "{} of {}; its "
      "correlations are within about {:.2f} of theirs",
      counted(best.size(), "component"), counted(rows, "row"), file_name_of(table.path()),
      best.correlation_error() + 0.005);
  return fit;
}

}  // namespace tessera::prove
