#include "api/pavings.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/digest.hpp"
#include "core/idle.hpp"
#include "datasets/write.hpp"
#include "mpi/node.hpp"
#include "sivia/query.hpp"

namespace tessera {
namespace {

void add_typed_point(const std::string& text, const Domain& domain, std::vector<double>& points) {
  const auto parts = split(text, ',');
  for (const std::string& part : parts) {
    const Calendar calendar = domain[points.size() % domain.size()].calendar;
    const double value = parse_value(part, calendar).value_or(NAN);
    if (std::isnan(value) || parts.size() != domain.size())
      throw InputError(fmt::format("--point takes a value for each of {}, not {}",
                                   some_of(names_of(domain)), quoted_text(text)));
    points.push_back(value);
  }
}

// By name if the table has every variable's, and otherwise in order.
std::vector<std::size_t> columns_for(const Domain& domain, const datasets::Table& table) {
  const auto& columns = table.schema().features;
  std::vector<std::size_t> found;
  for (const Variable& variable : domain) {
    const auto named = std::ranges::find(columns, variable.name, &datasets::Column::name);
    if (named != columns.end()) found.push_back(named - columns.begin());
  }
  if (found.size() != domain.size()) {
    if (columns.size() != domain.size() || !found.empty())
      throw InputError(fmt::format(
          "{} must have a column named for each of {}, or just so many columns in that order",
          table.path(), some_of(names_of(domain))));
    found.resize(domain.size());
    std::iota(found.begin(), found.end(), 0);
  }
  for (std::size_t i = 0; i < found.size(); ++i) {
    const datasets::Column& column = columns[found[i]];
    if (column.kind != datasets::Column::Kind::number)
      throw InputError(
          fmt::format("{}: column {} holds text", table.path(), quoted_text(column.name)));
    if (column.calendar != Calendar::none && !have_one_unit(column.calendar, domain[i].calendar))
      throw InputError(fmt::format("{}: column {} holds {}s, and the paving's {} does not",
                                   table.path(), quoted_text(column.name), column.type_name(),
                                   quoted_text(domain[i].name)));
  }
  return found;
}

void add_table_points(const Frontend& frontend, const Options& options, const Domain& domain,
                      std::vector<double>& points) {
  Cluster alone;
  datasets::Reading reading(options);
  reading.label = "none";
  reading.keeps_empty_rows = reading.keeps_identifiers = true;
  const datasets::Table table({alone, fair_threads(alone)}, options.text("points"), reading);
  frontend.tell(table.notices());
  const auto columns = columns_for(domain, table);
  if (const datasets::Schema& schema = table.schema();
      schema.named && schema.features[columns[0]].name != domain[0].name)
    frontend.tell(
        {fmt::format("{}: no column is named for a variable, so they are taken in order as {}",
                     table.path(), some_of(names_of(domain)))});
  table.read_share([&](const datasets::Batch& batch) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      for (const std::size_t column : columns) {
        points.push_back(batch.cell(row, column));
        if (std::isnan(points.back()))
          throw InputError(table.where(batch.places[row]) + ": a coordinate is missing");
      }
    }
  });
}

// A side that twelve digits would blur is given in full.
std::string rounded_side(const Variable& variable, Enclosed side, bool inward) {
  if (variable.calendar != Calendar::none)
    return fmt::format("[{}, {}]", variable.spell(side.lo), variable.spell(side.hi));
  if (side.hi - side.lo < 1e-9 * abs(side).hi) return fmt::format("[{}, {}]", side.lo, side.hi);
  return fmt::format("[{}, {}]",
                     format_rounded(side.lo, 12, inward ? Rounding::up : Rounding::down),
                     format_rounded(side.hi, 12, inward ? Rounding::down : Rounding::up));
}

Report query(const Frontend& frontend, const Options& options) {
  if (!frontend.cluster.is_root()) return {};
  frontend.tell(require_new_output(options, Written::csv));
  const sivia::PavingReader paving(options.text("paving"));
  if (!options.has("points"))
    frontend.tell(
        idle_options(options, option_names(datasets::format_options()), "without a table"));
  if (!options.has("point") && !options.has("points")) {
    if (options.has("output"))
      throw InputError("-o takes the places of points, and there are none");
    return describe_hulls(paving);
  }
  std::vector<double> points;
  for (const std::string& text : options.texts("point"))
    add_typed_point(text, paving.domain(), points);
  if (options.has("points")) add_table_points(frontend, options, paving.domain(), points);

  const auto places = sivia::locate(paving, points);
  Report report;
  std::string text = "place\n";
  const bool writes = options.has("output") || frontend.write;
  for (const sivia::Place place : places) {
    const char* name = sivia::place_names.at(static_cast<std::size_t>(place));
    text.append(name).push_back('\n');
    if (!writes) report.values["places"].push_back(name);
  }
  report.values["digest"] = Digest().add(text).hex();
  for (std::size_t place = 0; place < sivia::place_names.size(); ++place) {
    const std::uint64_t count = std::ranges::count(places, static_cast<sivia::Place>(place));
    report.values["points"][sivia::place_names.at(place)] = count;
    if (options.has("output")) report.say(sivia::place_names.at(place), format_count(count));
  }
  if (writes)
    options.has("output") ? store::write_file(options.text("output"), text) : frontend.write(text);
  return report;
}

}  // namespace

Report describe_hulls(const sivia::PavingReader& paving) {
  const sivia::Hulls hulls = sivia::hulls_of(paving);
  Report report{{{"names", names_of(paving.domain())}}, {}};
  for (const bool inner : {true, false}) {
    const sivia::Hull& hull = inner ? hulls.inner : hulls.outer;
    Json& sides = report.values["hull"][inner ? "inner" : "outer"];
    std::vector<std::string> parts;
    for (const Enclosed& side : hull.value_or(std::vector<Enclosed>{})) {
      sides.push_back(std::array{side.lo, side.hi});
      const Variable& variable = paving.domain()[parts.size()];
      parts.push_back(variable.name + " in " + rounded_side(variable, side, inner));
    }
    report.say(inner ? "inner hull" : "outer hull", parts.empty() ? "empty" : join(parts, ", "));
  }
  return report;
}

void write_boxes(const std::filesystem::path& paving, const std::filesystem::path& csv) {
  const sivia::PavingReader reader(paving);
  reader.require_boxes();
  store::TextFile file(csv);
  std::string line = "fate";
  for (const Variable& variable : reader.domain())
    line += fmt::format(",{},{}", datasets::csv_cell(variable.name + "_lower"),
                        datasets::csv_cell(variable.name + "_upper"));
  file.write(line + '\n');
  for (std::size_t number = 0; number < sivia::fate_names.size(); ++number) {
    const auto fate = static_cast<kernels::Fate>(number);
    sivia::visit_in_doubles(reader, fate, [&](std::span<const Enclosed> box) {
      line = sivia::fate_names.at(number);
      for (const Enclosed& side : box) line += fmt::format(",{},{}", side.lo, side.hi);
      file.write(line += '\n');
    });
  }
  file.commit();
}

Command query_command() {
  const std::vector<Option> own{
      positional("paving", OptionType::input, "PAVING", "from tessera invert -o"),
      positional("points", OptionType::input, "[POINTS]",
                 "a table with a column for each variable"),
      {"point", OptionType::texts, "X,Y,...", "one point; may repeat"},
      {"output", OptionType::path, "FILE", "write the points' places as CSV (default: print them)",
       "", 'o'}};
  return {"query",
          "Say whether points are in a paving's set, or without points, give its hull",
          "tessera query ring.h5 --point 1,0.5",
          {{"Files", own}, {"Reading a table", datasets::format_options()}},
          false,
          blaming("paving", query)};
}

}  // namespace tessera
