// `tessera query`.
#include "commands/stored.hpp"

#include <fmt/core.h>

#include <cmath>

#include "commands/output_sink.hpp"
#include "commands/points.hpp"
#include "mpi/node.hpp"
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
  const auto problem = problem_in(paving);
  Points points(paving.domain(), problem);
  for (const std::string& text : given.points) points.add_typed(text);
  if (!given.table.empty()) frontend.tell(points.add_table(given.table, given.reading));
  Cluster alone;
  auto places = prove::locate(paving, problem, points.values(), fair_threads(alone));
  for (const std::size_t row : points.strays()) places[row] = prove::Place::outside;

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
