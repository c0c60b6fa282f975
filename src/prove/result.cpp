#include "prove/result.hpp"

#include <fmt/core.h>
#include <utility>
#include "core/digest.hpp"
#include "core/text.hpp"
#include "prove/paving.hpp"
#include "prove/verify/search.hpp"

namespace tessera::prove {
namespace {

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
        .add(row.first(kernels::leaf_statuses))
        .add(row.subspan(kernels::TallyWord::surely_low));
  }
  return digest.add(words.last(1)).hex();
}

void describe_estimate(const std::optional<Estimate>& estimate, Lines& lines) {
  if (!estimate) return lines.say("estimate", "none: the gap is not shrinking yet");
  lines.say("estimate", fmt::format("about {} here, for {:.2g} boxes evaluated",
                                    format_duration(estimate->seconds), estimate->boxes_evaluated));
  lines.say(
      "disk",
      fmt::format("about {} for -o ({} with --store all), and as much again while it is written",
                  format_size(estimate->bytes), format_size(estimate->bytes_all)));
}

// Returns words such as "x = 0.5", or "signup = 2024-03-15".
std::string assignment(const InversionResult& result, const std::string& name,
                       const InputValue& value) {
  if (!result.calendars.contains(name)) return name + " = " + Document::of(value).dump();
  Variable variable;
  variable.calendar = calendar_named(result.calendars.at(name));
  return name + " = " + variable.spell(value.number);
}

void describe_witness(const InversionResult& result, const Witness& witness, Lines& lines) {
  std::vector<std::string> parts;
  parts.reserve(witness.point.size());
  for (std::size_t i = 0; i < witness.point.size(); ++i)
    parts.push_back(assignment(result, witness.names.at(i), witness.point[i]));
  lines.say("at", join(parts, ", "));
  parts.clear();
  for (const auto& ends : witness.outputs)
    parts.push_back(
        fmt::format("y{} = {}", parts.size(), ends[0] ? fmt::format("{:.7g}", *ends[0]) : "?"));
  if (!parts.empty()) lines.say("where", join(parts, ", "));
}

void describe_probability(const InversionResult& result, const InversionResult::Probability& about,
                          Lines& lines) {
  std::string label = "distribution";
  for (const std::string& line : about.statement) lines.say(std::exchange(label, ""), line);
  lines.say("probability", result.share.text(12));
  if (about.condition)
    lines.item("given", "a condition with a probability of " + about.condition->text(4));
  lines.say("gap", fmt::format("{}, which is {} of the upper bound",
                               format_rounded(result.gap, 3, Rounding::up),
                               format_rounded(result.relative_gap, 3, Rounding::up)));
  if (const auto& other = about.versus) {
    lines.say("versus", other->probability.text(12));
    lines.item("given", "a condition with a probability of " + other->condition.text(4));
    lines.say("ratio", other->ratio.text(6));
    lines.say("difference", other->difference.text(6));
  }
  if (result.reached && result.relative_gap > 0.5 && result.gap > 1e-30)
    lines.say("note", "for a rare event, give --relative-gap");
}

constexpr std::array verdict_names{"undecided", "somewhere", "nowhere"};

}  // namespace

Bounds::Bounds(Enclosed part, const Domain& domain) {
  const Enclosed whole = volume_of(domain);
  if (const double tails = tails_of(domain); tails > 0)
    part = {kernels::mul_down(part.lo, kernels::sub_down(1.0, tails)),
            std::min(kernels::add_up(part.hi, tails), 1.0)};
  share = range_of(part);
  volume = range_of(part * whole);
  const double width = kernels::sub_up(volume.hi, volume.lo);
  gap = std::min(kernels::div_up(width, whole.lo), 1.0);
  relative_gap = width > 0 ? kernels::div_up(width, volume.hi) : 0;
}

OpenRange OpenRange::of(Enclosed x) {
  const auto finite = [](double end) {
    return std::isfinite(end) ? std::optional(end + 0.0) : std::nullopt;
  };
  return {finite(x.lo), finite(x.hi)};
}

// Neighbours with one distribution share a line.
InversionResult::Probability statement_of(const Domain& domain) {
  InversionResult::Probability about;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < domain.size(); ++i) {
    names.push_back(domain[i].name);
    const std::string& text = domain[i].distribution->text;
    if (i + 1 == domain.size() || domain[i + 1].distribution->text != text)
      about.statement.push_back(some_of(std::exchange(names, {})) + ": " + text);
  }
  return about;
}

std::string Range::text(int digits) const {
  return fmt::format("[{}, {}]", format_rounded(lo, digits, Rounding::down),
                     format_rounded(hi, digits, Rounding::up));
}

// Once the search has ended, the bounds are those of its last paving alone, and so deterministic.
InversionResult::InversionResult(const Problem& problem, const Settings& settings,
                                 const State& state)
    : ending(state.has_ended() ? Goal(settings).ending(state.schedule.rounds) : std::nullopt),
      boxes_evaluated(state.evaluated),
      rounds(state.schedule.rounds.size()),
      precision(settings.precision()),
      witness(state.witness) {
  const Domain& domain = problem.domain;
  const Tally best = state.schedule.total();
  digest = digest_of(domain, best);
  if (!state.verification.is_null()) {
    const auto verification = state.verification.as<verify::SearchState>();
    boxes_evaluated += verification.evaluated();
    if (problem.is_refuted) digest = Digest().add(digest).add(verification.digest()).hex();
  }
  const Bounds bounds(
      state.has_ended() && !state.is_migrated ? best.share_of_set(domain) : state.anytime.bounds(),
      domain);
  const Enclosed whole = volume_of(domain);
  volume = bounds.volume;
  share = bounds.share;
  domain_volume = midpoint(whole);
  gap = bounds.gap;
  relative_gap = bounds.relative_gap;
  reached = ending == Ending::gap ||
            (ending == Ending::exact && best.total(kernels::TallyWord::boundary) == 0) ||
            (ending == Ending::eps && !settings.seeks_gap());
  const bool is_empty =
      best.total_leaves() > 0 && best.total(kernels::TallyWord::outer) == best.total_leaves();
  if (settings.seeks_verdict || settings.verifies)
    verdict = witness                          ? Verdict::somewhere
              : is_empty || problem.is_refuted ? Verdict::nowhere
                                               : Verdict::undecided;
  if (settings.verifies && verdict == Verdict::undecided) reached = false;
  for (int number = 0; number < kernels::leaf_statuses; ++number) {
    const auto status = static_cast<kernels::BoxStatus>(number);
    const Enclosed own = best.share_of(status, domain) * whole;
    boxes.at(number) = best.total(number);
    box_volume.at(number) = (status == kernels::BoxStatus::boundary ? own.hi : own.lo) + 0.0;
  }
  name_inputs(problem.inputs);
  if (has_distribution(domain)) probability = statement_of(domain);
  if (settings.listed > 0)
    largest =
        list_boxes(domain, state.phase > State::Phase::list ? state.largest : kernels::Cells{},
                   settings.listed);
  if (state.phase == State::Phase::write && !settings.output.empty())
    stored = {state.stored.boxes, state.schedule.rounds.back().level, state.stored.depth,
              state.stored.is_whole};
  if (problem.amend) problem.amend(*this);
}

void InversionResult::name_inputs(const Domain& inputs) {
  for (const Variable& variable : inputs) {
    if (variable.is_fixed())
      fixed.emplace_back(variable.name, InputValue{variable.nearest_value(), variable.category});
    if (variable.calendar != Calendar::none)
      calendars[variable.name] = calendar_names.at(static_cast<std::size_t>(variable.calendar));
  }
}

void InversionResult::fields(Archive& a) {
  a("digest", digest);
  if (a.has("probability")) probability.emplace(Probability{}).has_boxes = a.has("boxes");
  if (probability) {
    a("probability", share)
        .optional("condition", probability->condition)
        .optional("versus", probability->versus);
    a("distribution", probability->statement).optional("fitted", probability->fitted);
  } else {
    a("volume", volume).at("volume")("domain", domain_volume);
  }
  a("gap", gap)("relative_gap", relative_gap)("reached", reached)
      .word("ending", ending, std::array{"gap", "eps", "depth", "stalled", "exact"});
  a("boxes_evaluated", boxes_evaluated)("rounds", rounds)("precision", precision);
  if (!probability) a("share", share);
  if (a.has("verdict") || verdict) a.word("verdict", verdict, verdict_names);
  for (std::size_t status = 0; status < status_names.size(); ++status) {
    if (!probability || probability->has_boxes)
      a.at("boxes")(status_names.at(status), boxes.at(status));
    if (!probability) a.at("box_volume")(status_names.at(status), box_volume.at(status));
  }
  a.optional("parameters", fixed)
      .optional("types", calendars)
      .optional("witness", witness)
      .optional("largest", largest);
  if (a.has("estimate")) estimate.emplace();
  if (estimate) a("estimate", *estimate);
  a.optional("stored", stored);
}

std::string InversionResult::shortfall() const {
  if (reached || !ending) return {};
  const std::string why =
      probability && share.lo == 0 && share.hi < 1e-30
          ? "the probability is 0, or too small to tell from 0"
      : probability && probability->condition && probability->condition->lo == 0
          ? "what is given may have the probability 0, as any one value of a continuous variable "
            "has; give a range"
      : probability && !probability->has_boxes
          ? "a search could not be made tighter (see --patience and --max-depth)"
      : verdict == Verdict::undecided && (ending == Ending::stalled || ending == Ending::gap)
          ? "there is no verdict yet (raise --patience to go further)"
      : ending == Ending::stalled && precision != "double"
          ? "the gap has stopped shrinking (raise --patience to go further, or if rounding is the "
            "limit, start again with --precision double)"
      : ending == Ending::stalled ? "the gap has stopped shrinking (raise --patience to go further)"
      : ending == Ending::exact   ? "on some cells, a value is within rounding of its limit"
      : ending == Ending::eps     ? "no undecided box is wider than --eps"
      : precision != "double"
          ? "no undecided box may be split again (see --max-depth and --precision)"
          : "no undecided box may be split again (see --max-depth)";
  return "the goal was not reached: " + why + "; these are the best bounds";
}

Lines InversionResult::describe(bool is_comparison) const {
  Lines lines;
  if (verdict)
    lines.say("verdict", std::string(verdict == Verdict::undecided ? ""
                                     : is_comparison               ? "the models disagree "
                                                                   : "the condition holds ") +
                             verdict_names.at(static_cast<std::size_t>(*verdict)));
  if (witness) describe_witness(*this, *witness, lines);
  std::vector<std::string> values;
  values.reserve(fixed.size());
  for (const auto& [name, value] : fixed) values.push_back(assignment(*this, name, value));
  if (!values.empty()) lines.say("fixed", some_of(values));
  if (probability) {
    describe_probability(*this, *probability, lines);
  } else {
    lines.say("volume", fmt::format("{} of {:.12g}", volume.text(12), domain_volume));
    if (largest) lines.say("share", share.text(12) + " of the domain");
    lines.say("gap", format_rounded(gap, 3, Rounding::up) + " of the domain");
  }
  if (const std::string missed = shortfall(); !missed.empty()) lines.say("note", missed);
  lines.say("boxes", probability && !probability->has_boxes
                         ? format_count(boxes_evaluated) + " evaluated"
                         : fmt::format("{} inner, {} outer, {} boundary; {} evaluated",
                                       format_count(boxes[0]), format_count(boxes[1]),
                                       format_count(boxes[2]), format_count(boxes_evaluated)));
  if (largest && largest->empty() && share.lo > 0)
    lines.say("largest", "no whole box is in the set yet; a smaller --eps may find some");
  std::string label = "largest";
  for (const ListedBox& box : largest.value_or(std::vector<ListedBox>()))
    lines.say(std::exchange(label, ""), fmt::format("{:.3g}%: {}", 100 * box.share, box.text));
  if (stored)
    lines.say("stored",
              fmt::format("{} boxes{}", format_count(stored->boxes),
                          stored->is_whole ? ", the whole paving"
                          : stored->boxes == 0
                              ? ""
                              : fmt::format(", to depth {} (see --store)", stored->depth)));
  if (estimate) describe_estimate(*estimate, lines);
  lines.say("digest", digest);
  return lines;
}

}  // namespace tessera::prove
