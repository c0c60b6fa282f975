#include "prove/audit/audit.hpp"

#include <fmt/core.h>

#include "core/require.hpp"
#include "formats/ranges.hpp"

namespace tessera::prove::audit {
namespace {

Kind kind_of(const AuditParameters& given) {
  const std::array is_given{!given.where.empty(), !given.increasing.empty(),
                            !given.decreasing.empty(), !given.ignores.empty(),
                            !given.robust.empty()};
  require(std::ranges::count(is_given, true) <= 1,
          "--where, --increasing, --decreasing, --ignores and --robust are separate questions; ask "
          "one, and restrict its inputs with --domain, --fix and --allow");
  const auto* found = std::ranges::find(is_given, true);
  require(found != is_given.end() || given.class_name,
          "ask a question about the model: --increasing, --decreasing or --ignores COLUMN, "
          "--robust ROWS, --where or --class");
  return found == is_given.end() ? Kind::where : static_cast<Kind>(found - is_given.begin());
}

}  // namespace

void AuditParameters::declare(Declarer& d) {
  d.group("Questions about a model");
  d("increasing", increasing, "COLUMN",
    "Prove that raising only this column never lowers the score.");
  d("decreasing", decreasing, "COLUMN",
    "Prove that raising only this column never raises the score.");
  d("ignores", ignores, "COLUMN",
    "Prove that changing only this column never changes the class, or with --margin never moves "
    "the score by more than that.");
  d("robust", robust, "ROWS",
    "Prove for each row of this table that its class is the same at every point within --radius, "
    "or find the nearest point at which it is not. With labels, it gives the certified accuracy.")
      .input();
  d("where", where, "CONSTRAINT",
    "Seek an input that meets this constraint on the outputs y0, y1, ... and the columns. If it is "
    "repeated, all the constraints must hold.");
  d("class", class_name, "NAME",
    "Seek an input for which the model predicts this class. With --increasing, --decreasing or "
    "--margin, it names the class whose score counts, which by default is the second of two.");
  d("margin", margin, "M",
    "The change of the score that --ignores allows, or of a regression's prediction that --robust "
    "allows. The score is a predicted value, a forest's or a tree's probability, or else what "
    "comes before the probability: log-odds or votes.")
      .at_least(0);
  d("radius", radius, "[NAME=]R[,...]",
    "How far each numeric column may move for --robust: one distance for all, one for each, or "
    "distances by name. A distance may be a fraction, such as 8/255. A categorical column that is "
    "named may take any category.");
  d.flag("relative", is_relative, "Take each radius as a fraction of its column's range.");
  d.choice("nearest", seeks_nearest, {{"on", true}, {"off", false}},
           "Whether --robust goes on from any counterexample to the nearest one.");
  d("labels", labels, "FILE",
    "The labels of the rows of --robust, if those are an .npy array or IDX images.")
      .input();
  d("pictures", pictures, "DIR",
    "Draw each counterexample of --robust as an image beside its row, as row-N.png in this folder.")
      .as(OptionType::path)
      .may_change();
  d("image", image, "WxH[x3]",
    "The size of the images for --pictures, in which the colours of a pixel follow one another. "
    "The default is the shape of the network's input, or else a square.")
      .may_change();
  d.group("Inputs of a model");
  columns.declare(d, true);
}

Audit::Audit(const AuditParameters& given, NamedModel named)
    : kind(kind_of(given)),
      model(std::move(named.model)),
      schema(model->schema()),
      margin(given.margin) {
  notices = model->remarks();
  if (model->is_clustering())
    static_cast<void>(model->enclosure({}, {}));  // which says that it has none
  require(!margin || kind == Kind::ignores || (kind == Kind::robust && target().is_regression()),
          "--margin goes with --ignores, or with --robust on a regression");
  require(
      kind == Kind::robust || (given.radius.empty() && !given.is_relative && given.seeks_nearest &&
                               given.labels.empty() && given.pictures.empty()),
      "--radius, --relative, --nearest, --labels and --pictures go with --robust");
  if (kind == Kind::where ? given.class_name.has_value() : !compares_scores())
    refuse_threshold(*model, kind == Kind::where    ? "--class"
                             : kind == Kind::robust ? "--robust"
                                                    : "--ignores without --margin");
  require(given.image.empty() || !given.pictures.empty(), "--image goes with --pictures");
  columns = choose_columns(schema, facts_about({model.get()}, schema, given.columns), given.columns,
                           Ranging::may_be_unbounded);
  Domain open = columns;
  if (kind == Kind::robust) {
    read_rows(given);
    choose_radii(given);
    for (Variable& variable : open) variable.may_be_missing = true;
  }
  function = model->enclosure(open, in_order(open.size()));
  require(
      kind != Kind::ignores || margin.value_or(0) == 0 || function->link() != Activation::exp,
      "a Poisson model's trees add up to the logarithm of its prediction, so --ignores takes no "
      "--margin on it; ask without one, or give the margin to --robust");
  if (function->graph() != nullptr) {
    require(given.columns.missing.empty(),
            "--allow-missing is for trees and Tsetlin machines; a network takes a missing number "
            "for its column's usual value");
    if (kind != Kind::robust) require_ranges(columns);
  }
  if (kind == Kind::where) {
    problem = model_question(function, columns,
                             given.class_name
                                 ? std::optional(target().class_named(*given.class_name, "--class"))
                                 : std::nullopt,
                             {given.where});
    notices.insert(notices.end(), problem->notices.begin(), problem->notices.end());
    require(
        problem->trees || problem->statement,
        "verify takes limits on a model's numeric columns that cannot be missing, on its outputs "
        "and on their differences, and on probabilities from a softmax only for two classes; for "
        "other "
        "conditions, use tessera invert with --verdict");
    return;
  }
  if (kind != Kind::robust) choose_column(given);
  choose_score(given);
}

void Audit::choose_column(const AuditParameters& given) {
  const std::string name = given.increasing + given.decreasing + given.ignores;
  const char* flag = kind == Kind::ignores      ? "--ignores"
                     : kind == Kind::increasing ? "--increasing"
                                                : "--decreasing";
  column = static_cast<int>(column_named(schema, name, flag));
  require(kind == Kind::ignores || schema.features[column].kind == datasets::Column::Kind::number,
          fmt::format("{}: {} holds categories, which have no order; use --ignores", flag,
                      quoted_text(name)));
  require(!columns[column].is_fixed(),
          fmt::format("{}: {} has one value here, so it cannot change; give it a range", flag,
                      quoted_text(name)));
  if (kind != Kind::ignores) columns[column].may_be_missing = false;
}

void Audit::choose_score(const AuditParameters& given) {
  const bool has_score = compares_scores() && !target().is_regression();
  require(has_score || !given.class_name,
          "--class names the class whose score counts, so it goes with --increasing, --decreasing "
          "or --margin on a classifier");
  if (!has_score) return;
  const bool has_two = target().classes.size() == 2;
  require(has_two || given.class_name,
          "say with --class whose score counts: one of " + some_of(target().classes));
  score = given.class_name ? target().class_named(*given.class_name, "--class") : 1;
  if (has_two &&
      (function->link() == Activation::softmax || model->score_kind() == ScoreKind::votes))
    score_minus = 1 - score;
}

std::string Audit::score_name() const {
  if (target().is_regression()) return "the prediction";
  const bool is_soft = function->link() == Activation::softmax;
  const char* what = model->score_kind() == ScoreKind::votes
                         ? (score_minus < 0 ? "votes" : "lead in votes")
                     : score_minus >= 0 || function->link() == Activation::logistic ? "log-odds"
                     : !is_soft && model->score_kind() == ScoreKind::probability    ? "probability"
                                                                                    : "raw score";
  return fmt::format("the {} of {}", what, target().classes[score]);
}

void Audit::read_rows(const AuditParameters& given) {
  require(!given.radius.empty(), "--robust needs --radius, such as --radius 0.05");
  require(margin || !target().is_regression(),
          "this model predicts numbers; say with --margin how far a prediction may move");
  require(
      given.columns.fixed.empty() && given.columns.missing.empty(),
      "with --robust, the rows give the values, so --fix and --allow-missing do not apply; name "
      "the columns that may move in --radius");
  Cluster alone;
  datasets::Reading reading;
  reading.borrowed_inputs = given.columns.inputs.borrowed_inputs;
  reading.labels_file = given.labels;
  reading.drops_label = target().is_regression();
  const datasets::Table table({alone}, given.robust, reading, &schema);
  require_same_axes(*model, table);
  std::ranges::copy(table.notices(), std::back_inserter(notices));
  std::ranges::copy(model->name_classes({alone}, table), std::back_inserter(notices));
  schema = table.schema();
  std::optional<datasets::Truth> truth;
  if (table.has_labels() && !reading.drops_label) truth.emplace(target(), table);
  table.read_all([&](const datasets::Batch& batch) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      Row& cells = rows.emplace_back(batch.width, model->absent_cell());
      batch.visit(row, [&](std::size_t place, double cell) { cells[place] = cell; });
      if (std::ranges::any_of(rows.back(), [](double cell) { return std::isinf(cell); }))
        throw InputError(table.where(batch.places[row]) +
                         ": a cell is infinite, and so has no neighbourhood");
      if (truth) labels.push_back((*truth)(batch.labels[row], batch.places[row]));
    }
  });
  if (truth) std::ranges::copy(truth->notices(), std::back_inserter(notices));
  require(!rows.empty(), given.robust + " has no rows");
  predictions = predict(rows).values;
}

// A list without names has a radius for each numeric column.
void Audit::choose_radii(const AuditParameters& given) {
  const auto is_number = [&](std::size_t i) {
    return schema.features[i].kind == datasets::Column::Kind::number;
  };
  radii.assign(columns.size(), 0);
  std::vector<double> unnamed;
  for (const auto& [name, radius] : given.radius) {
    if (name.empty()) unnamed.push_back(radius);
  }
  std::size_t numbers = 0;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (is_number(i) && !unnamed.empty()) radii[i] = unnamed[numbers++ % unnamed.size()];
  }
  require(unnamed.size() <= 1 || unnamed.size() == numbers,
          fmt::format("--radius has {} distances, and the model {}", unnamed.size(),
                      counted(numbers, "numeric column")));
  for (const auto& [name, radius] : given.radius) {
    if (!name.empty()) radii[column_named(schema, name, "--radius")] = radius;
  }
  require(std::ranges::max(radii) > 0,
          "the model has no numeric column; name in --radius the categorical ones that may change");
  std::vector<std::string> stiff;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (radii[i] == 0 || !is_number(i)) continue;
    if (given.is_relative) {
      require_ranges({columns[i]});
      radii[i] *= columns[i].greatest_value() - columns[i].least_value();
    }
    if (columns[i].is_integer && radii[i] < 1) stiff.push_back(columns[i].name);
  }
  const auto outside = std::ranges::count_if(rows, [&](const Row& row) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (is_number(i) &&
          (row[i] < columns[i].least_value() || row[i] > columns[i].greatest_value()))
        return true;
    }
    return false;
  });
  if (outside > 0)
    notices.push_back(fmt::format(
        "for {} outside the columns' ranges, those are widened to hold the row{}",
        counted(outside, "row"),
        2 * outside > std::ssize(rows)
            ? "; as that is most of them, check that they are scaled as the model expects"
            : ""));
  if (!stiff.empty())
    notices.push_back(
        "these columns hold integers, which a radius below 1 does not move (see --real): " +
        some_of(stiff));
}

// A row outside the columns' ranges keeps its own values.
Instance Audit::instance(std::size_t row, double reach, bool only_refines) const {
  if (kind != Kind::robust) return {columns};
  Instance made{{}, rows[row], predictions[row], only_refines};
  made.region.reserve(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const double cell = rows[row][i];
    const Variable& whole = columns[i];
    Variable& own =
        made.region.emplace_back(Variable{whole.name, kernels::point(cell), kernels::point(cell)});
    if (std::isnan(cell)) {
      own = own.fixed_at(cell);
    } else if (radii[i] > 0 && schema.features[i].kind != datasets::Column::Kind::number) {
      std::vector<double> codes =
          whole.is_categorical() ? whole.codes : std::vector{whole.lower.lo};
      if (std::ranges::count(codes, cell) == 0) codes.push_back(cell);
      made.centre[i] = static_cast<double>(std::ranges::find(codes, cell) - codes.begin());
      own.set_categories(std::move(codes), {});
    } else if (radii[i] > 0) {
      const double lo = std::min(cell, std::max(cell - reach * radii[i], whole.least_value()));
      const double hi = std::max(cell, std::min(cell + reach * radii[i], whole.greatest_value()));
      own = {whole.name, kernels::point(lo), kernels::point(hi)};
      if (whole.is_integer && cell == std::floor(cell)) own.keep_integers();
    }
  }
  return made;
}

Constants Audit::hull_of_rows() const {
  Constants all;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    Enclosed range = kernels::empty<double>();
    for (const Row& row : rows) {
      if (std::isnan(row[i]) || schema.features[i].kind != datasets::Column::Kind::number)
        throw InputError("--float32 takes rows of numbers, but " + quoted_text(columns[i].name) +
                         " has categories or missing cells");
      range = hull(range, kernels::point(row[i]));
    }
    all.push_back(range + Enclosed{-radii[i], radii[i]});
  }
  return all;
}

double Audit::distance(std::size_t row, std::span<const double> point) const {
  double farthest = 0;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (radii[i] > 0 && schema.features[i].kind == datasets::Column::Kind::number &&
        !std::isnan(rows[row][i]))
      farthest = std::max(farthest, std::abs(point[i] - rows[row][i]) / radii[i]);
  }
  return farthest;
}

BatchPredictions Audit::predict(const std::vector<Row>& some) const {
  datasets::Batch batch{0, some.size(), columns.size()};
  for (const Row& row : some) batch.values.insert(batch.values.end(), row.begin(), row.end());
  batch.places.resize(some.size());
  return model->predict(batch, !target().is_regression());
}

Row row_at(const Domain& region, std::span<const double> point) {
  Row row;
  for (std::size_t i = 0; i < region.size(); ++i)
    row.push_back(region[i].cell_at(region[i].is_fixed() ? region[i].nearest_value() : point[i]));
  return row;
}

}  // namespace tessera::prove::audit
