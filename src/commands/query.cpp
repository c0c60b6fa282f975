// `tessera query`.
#include "commands/stored.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "commands/output_sink.hpp"
#include "core/column_names.hpp"
#include "datasets/table.hpp"
#include "mpi/node.hpp"
#include "prove/matching.hpp"
#include "prove/query.hpp"

namespace tessera {
namespace {

struct QueryParameters {
  void declare(Declarer& d) {
    d.group("Files");
    d("paving", paving, "PAVING", "A paving that tessera invert or compare wrote with -o.")
        .input()
        .argument();
    d("points", table, "[POINTS]", "A table of points, with a column for each variable.")
        .input()
        .argument();
    d("point", points, "X,Y,...", "One point, with a value for each variable. It may be repeated.");
    d("output", output, "FILE",
      "Write the points' places to this CSV file, and not to standard output.")
        .output();
    reading.declare_format(d,
                           "This has no effect here, as a table of points has no target column.");
  }

  std::string paving, table, output;
  std::vector<std::string> points;
  datasets::Reading reading;
};

struct Places {
  void fields(Archive& a) { a.optional("places", listed)("digest", digest)("points", counts); }

  std::vector<std::string> listed;
  std::string digest;
  std::vector<std::pair<std::string, std::uint64_t>> counts;
};

struct HullResult {
  void fields(Archive& a) { a("names", names).at("hull")("inner", sides[0])("outer", sides[1]); }

  std::vector<std::string> names;
  std::array<std::optional<std::vector<std::array<double, 2>>>, 2> sides = {};
};

using datasets::Column;

// Returns each variable as the column that the paving's model reads, with all of its categories.
datasets::Schema schema_of(const Domain& domain, const std::optional<prove::Problem>& problem) {
  datasets::Schema schema = problem ? problem->schema : datasets::Schema();
  const std::vector<Column> inputs = std::exchange(schema.features, {});
  const auto places = ColumnNames(names_of(inputs)).pair_with(names_of(domain), "the paving");
  for (const Variable& variable : domain) {
    Column own{variable.name,
               variable.is_categorical() ? Column::Kind::text : Column::Kind::number};
    own.calendar = variable.calendar;
    if (const int place = places[schema.features.size()]; place >= 0) own = inputs[place];
    const std::set known(own.categories.begin(), own.categories.end());
    for (const std::string& category : variable.categories) {
      if (own.kind == Column::Kind::text && !known.contains(category))
        own.categories.push_back(category);
    }
    schema.features.push_back(std::move(own));
  }
  return schema;
}

// A category that the paving lacks lies outside its domain.
double place_of(const Variable& variable, const Column& column, double cell) {
  const auto& own = variable.categories;
  const bool is_unknown =
      column.kind == Column::Kind::text && cell >= static_cast<double>(column.categories.size());
  return static_cast<double>((is_unknown ? own.end() : std::ranges::find(own, column.spell(cell))) -
                             own.begin());
}

void add_typed_point(const std::string& text, const Domain& domain,
                     const std::vector<Column>& columns, std::vector<double>& points) {
  const auto parts = split(text, ',');
  for (const std::string& part : parts) {
    const std::size_t i = points.size() % domain.size();
    const double value =
        domain[i].is_categorical()
            ? place_of(domain[i], columns[i], prove::codes_as_read(columns[i], {part}).front())
            : parse_value(part, domain[i].calendar).value_or(NAN);
    if (std::isnan(value) || parts.size() != domain.size())
      throw InputError(fmt::format("--point takes a value for each of {}, not {}",
                                   some_of(names_of(domain)), quoted_text(text)));
    points.push_back(value);
  }
}

// By name if the table has every variable's, and otherwise in order.
std::vector<int> places_in(const datasets::Table& table, const Domain& domain,
                           const Frontend& frontend) {
  const datasets::Schema& schema = table.schema();
  std::vector<int> places =
      ColumnNames(schema.named ? names_of(schema.features) : std::vector<std::string>())
          .pair_with(names_of(domain), table.path());
  const auto absent = std::ranges::count(places, -1);
  if (absent == 0) return places;
  // LightGBM's `_a` may be a text file's `a`, so such names do not go in order either.
  const auto bare = [](const auto& named) {
    return replaced(replaced(named.name, "_", ""), " ", "");
  };
  if (schema.features.size() != domain.size() || absent != std::ssize(places) ||
      (schema.named && !std::ranges::equal(domain, schema.features, {}, bare, bare) &&
       std::ranges::find_first_of(domain, schema.features, {}, bare, bare) != domain.end()))
    throw InputError(fmt::format(
        "{} must have a column named for each of {}, or just so many columns in that order",
        table.path(), some_of(names_of(domain))));
  if (schema.named)
    frontend.tell(
        {fmt::format("{}: no column is named for a variable, so they are taken in order as {}",
                     table.path(), some_of(names_of(domain)))});
  std::iota(places.begin(), places.end(), 0);
  return places;
}

void add_table_points(const Frontend& frontend, const QueryParameters& given, const Domain& domain,
                      const datasets::Schema& model, std::vector<double>& points) {
  const std::vector<Column>& columns = model.features;
  Cluster alone;
  const datasets::Readers readers{alone, fair_threads(alone)};
  datasets::Reading reading = given.reading;
  reading.label = "none";
  reading.keeps_empty_rows = reading.keeps_identifiers = true;
  std::optional<datasets::Table> table(std::in_place, readers, given.table, reading);
  frontend.tell(table->notices());
  const std::vector<int> places = places_in(*table, domain, frontend);
  // Words mean what they do to the model, so a table with any is read again as its columns.
  datasets::Schema known = table->schema();
  known.label = model.label;  // These two show the reader whether NA may be a category.
  known.label_position = model.label_position;
  bool has_words = false;
  for (std::size_t i = 0; i < places.size(); ++i) {
    Column& column = known.features[places[i]];
    if (column.kind != Column::Kind::number || domain[i].is_categorical()) {
      const std::string name = std::exchange(column, columns[i]).name;
      column.name = name;
      has_words = true;
    } else if (column.calendar != Calendar::none &&
               !have_one_unit(column.calendar, domain[i].calendar)) {
      throw InputError(fmt::format("{}: column {} holds {}s, and the paving's {} does not",
                                   table->path(), quoted_text(column.name), column.type_name(),
                                   quoted_text(domain[i].name)));
    }
  }
  if (has_words) table.emplace(readers, given.table, reading, &known);
  table->read_share([&](const datasets::Batch& batch) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      for (std::size_t i = 0; i < places.size(); ++i) {
        const double cell = batch.cell(row, places[i]);
        if (std::isnan(cell))
          throw InputError(table->where(batch.places[row]) + ": a coordinate is missing");
        points.push_back(domain[i].is_categorical() ? place_of(domain[i], columns[i], cell) : cell);
      }
    }
  });
}

// A side that twelve digits would blur is given in full.
std::string rounded_side(const Variable& variable, Enclosed side, bool inward) {
  if (variable.is_integer) return variable.spell_integers(side);
  if (variable.calendar != Calendar::none)
    return fmt::format("[{}, {}]", variable.spell(side.lo), variable.spell(side.hi));
  if (side.hi - side.lo < 1e-9 * abs(side).hi) return fmt::format("[{}, {}]", side.lo, side.hi);
  return fmt::format("[{}, {}]",
                     format_rounded(side.lo, 12, inward ? Rounding::up : Rounding::down),
                     format_rounded(side.hi, 12, inward ? Rounding::down : Rounding::up));
}

Report query(const Frontend& frontend, const QueryParameters& given) {
  frontend.check_output(given.output, Written::csv);
  const prove::PavingReader paving(given.paving);
  if (given.table.empty())
    frontend.tell(idle_notices(changed_flags(given.reading), "without a table"));
  if (given.points.empty() && given.table.empty()) {
    if (!given.output.empty())
      throw InputError("-o takes the places of points, and there are none");
    return describe_hulls(paving);
  }
  std::vector<double> points;
  const auto problem = problem_in(paving);
  const datasets::Schema schema = schema_of(paving.domain(), problem);
  for (const std::string& text : given.points)
    add_typed_point(text, paving.domain(), schema.features, points);
  if (!given.table.empty()) add_table_points(frontend, given, paving.domain(), schema, points);
  Cluster alone;
  const auto places = prove::locate(paving, problem, points, fair_threads(alone));

  OutputSink sink(frontend, given.output);
  Places result;
  Lines lines;
  std::string text = "place\n";
  for (const prove::Place place : places) {
    const char* name = prove::place_names.at(static_cast<std::size_t>(place));
    text.append(name).push_back('\n');
    if (!sink.is_open()) result.listed.emplace_back(name);
  }
  result.digest = Digest().add(text).hex();
  for (std::size_t place = 0; place < prove::place_names.size(); ++place) {
    const auto& [name, count] = result.counts.emplace_back(
        prove::place_names.at(place), std::ranges::count(places, static_cast<prove::Place>(place)));
    lines.say(name, format_count(count));
  }
  if (sink.is_open()) sink.write(text);
  return {Document::of(result), sink.commit() ? lines : Lines{}};
}

}  // namespace

Report describe_hulls(const prove::PavingReader& paving) {
  const prove::Hulls hulls = prove::hulls_of(paving);
  HullResult result{names_of(paving.domain())};
  Lines lines;
  for (const bool inner : {true, false}) {
    std::vector<std::array<double, 2>> sides;
    std::vector<std::string> parts;
    for (const Enclosed& side : inner ? hulls.inner : hulls.outer) {
      sides.push_back({side.lo, side.hi});
      const Variable& variable = paving.domain()[parts.size()];
      parts.push_back(variable.name + " in " + rounded_side(variable, side, inner));
    }
    if (!sides.empty()) result.sides.at(inner ? 0 : 1) = sides;
    lines.say(inner ? "inner hull" : "outer hull", parts.empty() ? "empty" : join(parts, ", "));
  }
  return {Document::of(result), lines};
}

Command query_command() {
  return plain_command(
      {"query",
       "Say whether points lie in a paving's set, or without points give the set's bounding box.",
       "tessera query ring.h5 --point 1,0.5"},
      Runs::on_stored_file, query);
}

}  // namespace tessera
