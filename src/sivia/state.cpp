#include "sivia/state.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include "store/damage.hpp"

namespace tessera::sivia {
namespace {

const std::array<std::string, 4> phase_names{"search", "pave", "write", "witness"};

// A tally's tail may be its hash alone.
Tally tally_from(const Json& json) {
  auto words = json.get<std::vector<std::uint64_t>>();
  if (const std::size_t tail = words.size() % kernels::TallyWord::count; tail > 0)
    words.insert(words.end() - static_cast<std::ptrdiff_t>(tail), kernels::TallyTail::count - tail,
                 0);
  return Tally(std::move(words));
}

}  // namespace

Json to_json(const State& state, const Tally& settled) {
  Json rounds = Json::array();
  for (const Round& round : state.rounds) {
    rounds.push_back({{"level", round.level},
                      {"evaluated", round.evaluated},
                      {"open", round.open},
                      {"gap", round.gap},
                      {"relative_gap", round.relative_gap},
                      {"spared", round.spared},
                      {"decided", round.decided}});
  }
  return {{"phase", phase_names.at(static_cast<std::size_t>(state.phase))},
          {"rounds", rounds},
          {"best", state.best.words()},
          {"level", state.level},
          {"depth", state.depth},
          {"keeps_boxes", state.keeps_boxes},
          {"settled", settled.words()},
          {"witness", state.largest},
          {"unwitnessed", state.unwitnessed ? Json(state.unwitnessed->words()) : Json()},
          {"witness_point", state.witness},
          {"walked_again", state.walked_again},
          {"quadratic", state.quadratic},
          {"stored_boxes", state.stored_boxes},
          {"stored_depth", state.stored_depth ? Json(*state.stored_depth) : Json()}};
}

std::pair<State, Tally> state_from(const Json& json) {
  const auto* const phase = std::ranges::find(phase_names, json.at("phase").get<std::string>());
  store::expect(phase != phase_names.end(), "it is in an unknown phase");
  State state{static_cast<State::Phase>(phase - phase_names.begin()),
              {},
              tally_from(json.at("best")),
              json.at("level"),
              json.at("depth"),
              json.at("keeps_boxes"),
              std::nullopt};
  for (const Json& round : json.at("rounds")) {
    state.rounds.push_back({round.at("level"), round.at("evaluated"), round.at("open"),
                            round.at("gap"), round.at("relative_gap"),
                            round.value("spared", std::uint64_t{0}),
                            round.value("decided", false)});
  }
  if (!json.at("stored_depth").is_null()) state.stored_depth = json.at("stored_depth").get<int>();
  const auto is_depth = [](int depth) { return depth >= 0 && depth <= kernels::deepest_box; };
  store::expect(state.level >= 0 && is_depth(state.depth) &&
                is_depth(state.stored_depth.value_or(0)));
  state.largest = json.value("witness", state.largest);
  if (!json.value("unwitnessed", Json()).is_null())
    state.unwitnessed = tally_from(json["unwitnessed"]);
  state.witness = json.value("witness_point", Json());
  state.walked_again = json.value("walked_again", std::uint64_t{0});
  state.quadratic = json.value("quadratic", false);
  if (const auto depth = state.stored_depth)
    state.stored_boxes = json.contains("stored_boxes") ? json["stored_boxes"].get<std::uint64_t>()
                                                       : state.best.leaves_if_cut_off().at(*depth);
  return {state, tally_from(json.at("settled"))};
}

}  // namespace tessera::sivia
