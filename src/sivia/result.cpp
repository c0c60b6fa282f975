#include "sivia/result.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "core/digest.hpp"
#include "sivia/paving.hpp"

namespace tessera::sivia {
namespace {

using kernels::Fate;

// The domain, the counts and shares of each depth in use, and the hash of the leaves.
std::string digest_of(const Domain& domain, const Tally& tally) {
  Digest digest;
  digest.add("paving");
  for (const Variable& v : domain) {
    const std::array ends{v.lower.lo + 0.0, v.lower.hi + 0.0, v.upper.lo + 0.0,
                          v.upper.hi + 0.0};  // no -0
    digest.add<double>(ends);
    if (!v.faces.empty()) digest.add<double>(v.faces);
  }
  const Counts leaves = tally.leaves();
  const std::span<const std::uint64_t> words(tally.words());
  for (std::uint64_t depth = 0; depth < leaves.size(); ++depth) {
    if (leaves[depth] == 0) continue;
    const auto row = words.subspan(depth * kernels::TallyWord::count, kernels::TallyWord::count);
    digest.add<std::uint64_t>({&depth, 1})
        .add(row.first(kernels::leaf_fates))
        .add(row.subspan(kernels::TallyWord::surely_low));
  }
  return digest.add(words.last(1)).hex();
}

void describe_estimate(const Json& estimate, Report& report) {
  if (estimate.is_null()) return report.say("estimate", "none: the gap is not shrinking yet");
  report.say("estimate", fmt::format("about {} here, for {:.2g} boxes evaluated",
                                     format_duration(estimate.at("seconds")),
                                     estimate.at("boxes_evaluated").get<double>()));
  report.say(
      "disk",
      fmt::format("about {} for -o ({} with --store all), and as much again while it is written",
                  format_size(estimate.at("bytes")), format_size(estimate.at("bytes_all"))));
}

// As in "x = 0.5", or "signup = 2024-03-15".
std::string assignment(const Json& result, const std::string& name, const Json& value) {
  Variable variable;
  variable.calendar = calendar_named(result.value("types", Json::object()).value(name, "number"));
  return fmt::format("{} = {}", name,
                     variable.calendar == Calendar::none ? value.dump() : variable.spell(value));
}

void describe_verdict(const Json& result, Report& report) {
  const std::string verdict = result.at("verdict");
  report.say("verdict", verdict == "undecided" ? verdict : "the condition holds " + verdict);
  const Json witness = result.value("witness", Json());
  if (witness.is_null()) return;
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < witness.at("point").size(); ++i)
    parts.push_back(assignment(result, witness["names"][i], witness["point"][i]));
  report.say("at", join(parts, ", "));
  parts.clear();
  for (const Json& ends : witness.value("outputs", Json::array()))
    parts.push_back(
        fmt::format("y{} = {}", parts.size(),
                    ends[0].is_null() ? "?" : fmt::format("{:.7g}", ends[0].get<double>())));
  if (!parts.empty()) report.say("where", join(parts, ", "));
}

}  // namespace

Bounds::Bounds(const Tally& tally, const Domain& domain) {
  const Enclosed whole = volume_of(domain);
  volume = (tally.total_leaves() > 0 ? tally.share_of_set(domain) : Enclosed{0, 1}) * whole;
  volume = {volume.lo + 0.0, volume.hi + 0.0};  // no -0
  const double width = kernels::sub_up(volume.hi, volume.lo);
  gap = std::min(kernels::div_up(width, whole.lo), 1.0);
  relative_gap = width > 0 ? kernels::div_up(width, volume.hi) : 0;
}

Json result_values(const Domain& domain, const Settings& settings, const std::vector<Round>& rounds,
                   const Tally& best, std::optional<Ending> ending, bool has_witness) {
  const Bounds bounds(best, domain);
  const Enclosed whole = volume_of(domain);
  std::uint64_t evaluated = 0;
  for (const Round& round : rounds) evaluated += round.evaluated - round.spared;
  Json values{
      {"digest", digest_of(domain, best)},
      {"volume",
       {{"lower", bounds.volume.lo}, {"upper", bounds.volume.hi}, {"domain", midpoint(whole)}}},
      {"gap", bounds.gap},
      {"relative_gap", bounds.relative_gap},
      {"reached", ending == Ending::gap ||
                      (ending == Ending::exact && best.total(kernels::TallyWord::boundary) == 0) ||
                      (ending == Ending::eps && !settings.seeks_gap())},
      {"ending", nullptr},
      {"boxes_evaluated", evaluated},
      {"rounds", rounds.size()},
      {"precision", settings.precision()}};
  if (ending)
    values["ending"] =
        std::array{"gap", "eps", "depth", "stalled", "exact"}.at(static_cast<std::size_t>(*ending));
  const Enclosed share = best.total_leaves() > 0 ? best.share_of_set(domain) : Enclosed{0, 1};
  values["share"] = {{"lower", share.lo + 0.0}, {"upper", share.hi + 0.0}};
  if (settings.seeks_verdict) {
    const bool is_empty =
        !rounds.empty() && best.total(kernels::TallyWord::outer) == best.total_leaves();
    values["verdict"] = has_witness ? "somewhere" : is_empty ? "nowhere" : "undecided";
  }
  for (int fate = 0; fate < kernels::leaf_fates; ++fate) {
    const Enclosed volume = best.share_of(static_cast<Fate>(fate), domain) * whole;
    values["boxes"][fate_names.at(fate)] = best.total(fate);
    values["box_volume"][fate_names.at(fate)] =
        (static_cast<Fate>(fate) == Fate::boundary ? volume.hi : volume.lo) + 0.0;
  }
  return values;
}

std::string bracket(const Json& ends, int digits) {
  return fmt::format("[{}, {}]", format_rounded(ends.at("lower"), digits, Rounding::down),
                     format_rounded(ends.at("upper"), digits, Rounding::up));
}

std::string shortfall(const Json& result) {
  const Json& ending = result.at("ending");
  if (result.at("reached") || ending.is_null()) return {};
  const std::string why =
      ending == "stalled" && result.value("verdict", "") == "undecided"
          ? "there is no verdict yet (raise --patience to go further)"
      : ending == "stalled" ? "the gap has stopped shrinking (raise --patience to go further)"
      : ending == "exact"   ? "on some cells, a value is within rounding of its limit"
      : ending == "eps"     ? "no undecided box is wider than --eps"
      : result.at("precision") != "double"
          ? "no undecided box may be split again (see --max-depth and --precision)"
          : "no undecided box may be split again (see --max-depth)";
  return "the goal was not reached: " + why + "; these are the best bounds";
}

void describe_result(const Json& result, Report& report) {
  const Json& volume = result.at("volume");
  const Json& boxes = result.at("boxes");
  const double domain = volume.at("domain");
  if (result.contains("verdict")) describe_verdict(result, report);
  if (result.contains("parameters")) {
    std::vector<std::string> fixed;
    for (const auto& one : result.at("parameters").items())
      fixed.push_back(assignment(result, one.key(), one.value()));
    report.say("fixed", some_of(fixed));
  }
  report.say("volume", fmt::format("{} of {:.12g}", bracket(volume, 12), domain));
  if (result.contains("share") && result.contains("largest"))
    report.say("share", bracket(result.at("share"), 12) + " of the domain");
  report.say("gap",
             fmt::format("{} of the domain", format_rounded(result.at("gap"), 3, Rounding::up)));
  if (const std::string missed = shortfall(result); !missed.empty()) report.say("note", missed);
  report.say("boxes", fmt::format("{} inner, {} outer, {} boundary; {} evaluated",
                                  format_count(boxes.at("inner")), format_count(boxes.at("outer")),
                                  format_count(boxes.at("boundary")),
                                  format_count(result.at("boxes_evaluated"))));
  if (result.contains("largest") && result.at("largest").empty() && volume.at("lower") > 0)
    report.say("largest", "no whole box is in the set yet; a smaller --eps may find some");
  std::string label = "largest";
  for (const Json& box : result.value("largest", Json::array()))
    report.say(std::exchange(label, ""),
               fmt::format("{:.3g}%: {}", 100 * box.at("share").get<double>(),
                           box.at("text").get<std::string>()));
  if (result.contains("stored")) {
    const Json& stored = result.at("stored");
    report.say("stored",
               fmt::format("{} boxes{}", format_count(stored.at("boxes")),
                           stored.at("whole")        ? ", the whole paving"
                           : stored.at("boxes") == 0 ? ""
                                                     : fmt::format(", to depth {} (see --store)",
                                                                   stored.at("depth").get<int>())));
  }
  if (result.contains("estimate")) describe_estimate(result.at("estimate"), report);
  report.say("digest", result.at("digest"));
}

void describe_comparison(const Json& result, Report& report) {
  const std::size_t first = report.lines.size();
  describe_result(result, report);
  const std::string verdict = result.value("verdict", "undecided");
  if (verdict != "undecided") report.lines.at(first).second = "the models disagree " + verdict;
}

}  // namespace tessera::sivia
