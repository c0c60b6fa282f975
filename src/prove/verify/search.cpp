#include "prove/verify/search.hpp"

#include <cstring>
#include <numeric>
#include <utility>

#include "core/digest.hpp"
#include "ir/graph_builder.hpp"
#include "store/damage.hpp"

namespace tessera::prove::verify {
namespace {

// A probe is a copy of a box that is to be attacked, and has this for its depth.
constexpr std::uint64_t probe_depth = UINT64_MAX;

// The first attack takes about this many multiplications, and later ones this share of the
// bounding.
constexpr double first_attack_cost = 1e9, attack_share = 0.1;
constexpr double min_probes = 8, max_first_probes = 64, max_probes = 2048;

// With an undecided box there can be no proof. A counterexample is then sought for as long again,
// and so many boxes more.
constexpr std::uint64_t last_hope = 1 << 16;

// The search is breadth-first until a level outgrows a round, and from then on takes the deepest
// boxes first. Rounds shrink as boxes pile up, which keeps them within a few hundred megabytes.
std::uint64_t round_size(std::size_t width, std::uint64_t open) {
  const std::uint64_t full = std::clamp<std::uint64_t>((1 << 22) / width, 256, 1 << 18);
  return std::clamp((8 * full - std::min(open, 8 * full)) / 4, full / 16, full);
}

// The boxes whose centres are nearest to being counterexamples, the nearest first.
Words worst_of(Boxes boxes, std::size_t count) {
  std::vector<std::tuple<double, std::uint64_t, std::size_t>> order(boxes.size());
  for (std::size_t i = 0; i < order.size(); ++i)
    order[i] = {boxes[i].miss(), boxes[i][BoxWord::id], i};
  count = std::min(count, order.size());
  std::ranges::partial_sort(order, order.begin() + static_cast<std::ptrdiff_t>(count));
  Words worst;
  for (std::size_t i = 0; i < count; ++i) boxes.copy(std::get<2>(order[i]), worst);
  return worst;
}

void append_root(const Query& query, std::uint64_t origin, std::uint64_t id, std::uint64_t depth,
                 Words& to) {
  to.insert(to.end(), {id, origin, depth, 0, 0});
  for (const Side& side : query.cases[origin].sides) append_ends({&side.outer, 1}, to);
}

}  // namespace

std::vector<Words> all_gather(Cluster& cluster, const Words& own) {
  std::vector<Words> all;
  for (const std::string& bytes : cluster.all_gather(
           {reinterpret_cast<const char*>(own.data()), own.size() * sizeof(own[0])})) {
    Words& words = all.emplace_back(bytes.size() / sizeof(own[0]));
    if (!words.empty()) std::memcpy(words.data(), bytes.data(), bytes.size());
  }
  return all;
}

void SearchState::fields(Archive& a) {
  a.word("verdict", verdict, verdict_words)("levels", levels)("depth", depth)("probes", probes)(
      "attacking", is_attacking);
  a("rounds", rounds)("evaluated", evaluated)("attacked", attacked)("leaves", leaves)("undecided",
                                                                                      undecided);
  a("hashes", hashes)("evaluated_at_undecided", evaluated_at_undecided)("witness", witness);
}

std::uint64_t SearchState::open() const {
  return std::transform_reduce(levels.begin(), levels.end(), std::uint64_t{0}, std::plus(),
                               [](const Level& level) { return level.open; });
}

std::string SearchState::digest() const {
  Digest digest;
  digest.add(verdict_words.at(static_cast<std::size_t>(verdict.value_or(Verdict::unknown))));
  if (verdict == Verdict::sat) return digest.add(std::span(witness).subspan(1)).hex();
  return digest.add<std::uint64_t>(std::array{leaves, undecided, hashes[0], hashes[1]}).hex();
}

Search::Search(Cluster& cluster, const Context& context, Query query, std::uint64_t max_boxes)
    : cluster_(cluster),
      query_(std::move(query)),
      workers_(context, query_),
      stealing_(cluster),
      max_boxes_(max_boxes) {}

void Search::start() {
  const std::uint64_t cases = query_.cases.size(), ranks = cluster_.size();
  state_.levels = {{cases}};
  levels_.resize(1);
  if (cases == 0) return end(Verdict::unsat);
  for (std::uint64_t origin = cluster_.rank(); origin < cases; origin += ranks)
    append_root(query_, origin, mixed(0, origin), 0, levels_[0]);
  state_.probes = static_cast<std::uint64_t>(
      std::clamp(first_attack_cost / workers_.attack_cost(), min_probes, max_first_probes));
  for (std::uint64_t probe = cluster_.rank(); probe < state_.probes; probe += ranks)
    append_root(query_, probe * cases / state_.probes, mixed(1, probe), probe_depth, round_);
  selected_ = view(round_).size();
}

void Search::resume(SearchState state, const Words& boxes) {
  state_ = std::move(state);
  const int inputs = query_.graph.inputs();
  const Boxes all = view(boxes);
  store::expect(boxes.size() % all.width == 0 &&
                (state_.witness.empty() || std::ssize(state_.witness) == 1 + 2 * inputs) &&
                (state_.verdict != Verdict::sat || !state_.witness.empty()));
  if (state_.verdict) return;
  levels_.resize(state_.levels.size());
  Words counts(levels_.size() + 1);
  for (std::size_t place = 0; place < all.size(); ++place) {
    const Box box = all[place];
    const std::uint64_t depth = box[BoxWord::depth];
    const bool is_probe = depth == probe_depth;
    store::expect((is_probe ? state_.is_attacking : depth < levels_.size()) &&
                  box[BoxWord::origin] < query_.cases.size() && !std::isnan(box.miss()));
    for (int i = 0; i < inputs; ++i) {
      const Enclosed side = box.side(i), whole = query_.cases[box[BoxWord::origin]].sides[i].outer;
      store::expect(whole.lo <= side.lo && side.lo <= side.hi && side.hi <= whole.hi);
    }
    ++counts[is_probe ? levels_.size() : depth];
    all.copy(place, is_probe ? round_ : levels_[depth]);
  }
  cluster_.all_reduce(host_view(counts), Reduction::sum);
  store::expect(counts.back() == state_.probes && state_.depth < levels_.size(),
                "it lacks some of its boxes");
  for (std::size_t depth = 0; depth < levels_.size(); ++depth)
    store::expect(counts[depth] == state_.levels[depth].open, "it lacks some of its boxes");
  if (!state_.is_attacking) take_round();
  selected_ = view(round_).size();
}

void Search::step() {
  if (state_.verdict) return;
  const std::size_t width = view(round_).width;
  const Words stolen = stealing_.exchange(round_.empty(), [&] {
    constexpr std::size_t max_words = 1 << 22;
    const std::size_t count = std::min(round_.size() / 2, max_words) / width /
                              kernels::column_block * kernels::column_block;
    const auto first = round_.end() - static_cast<std::ptrdiff_t>(count * width);
    Words given(first, round_.end());
    round_.erase(first, round_.end());
    return given;
  });
  round_.insert(round_.end(), stolen.begin(), stolen.end());
  if (round_.empty()) return;

  std::size_t count = 0;
  if (state_.is_attacking) {
    std::vector<Candidate> candidates;
    count = workers_.attack(view(round_), candidates);
    consider(candidates);
  } else {
    std::vector<Outcome> outcomes;
    count = workers_.bound(view(round_), outcomes);
    for (const Outcome& outcome : outcomes) {
      Words& next = levels_[state_.depth + 1];
      next.insert(next.end(), outcome.children.begin(), outcome.children.end());
      children_ += view(outcome.children).size();
      closed_.leaves += outcome.leaves;
      closed_.undecided += outcome.undecided;
      for (const int i : {0, 1}) closed_.hashes.at(i) += outcome.hashes.at(i);
    }
  }
  round_.resize(round_.size() - count * width);
  done_ += count;
}

void Search::consider(std::vector<Candidate>& candidates) {
  std::ranges::sort(candidates, {}, &Candidate::id);
  for (const Candidate& candidate : candidates) {
    if (!state_.witness.empty() && state_.witness[0] <= candidate.id) return;
    if (const auto point = proved_point(query_, candidate)) {
      state_.witness = {candidate.id};
      append_ends(*point, state_.witness);
    }
  }
}

// Moves what the ranks have counted into the state.
void Search::gather() {
  std::array sums{done_,
                  children_,
                  closed_.leaves,
                  closed_.undecided,
                  closed_.hashes[0],
                  closed_.hashes[1],
                  state_.witness.size()};
  cluster_.all_reduce(host_view(sums), Reduction::sum);
  if (state_.is_attacking) {
    state_.probes -= sums[0];
    state_.attacked += sums[0];
  } else {
    state_.levels[state_.depth].open -= sums[0];
    state_.levels[state_.depth + 1].open += sums[1];
    state_.evaluated += sums[0];
  }
  state_.leaves += sums[2];
  state_.undecided += sums[3];
  for (const int i : {0, 1}) state_.hashes.at(i) += sums.at(4 + i);
  for (const Words& other :
       sums[6] > 0 ? all_gather(cluster_, state_.witness) : std::vector<Words>()) {
    if (!other.empty() && (state_.witness.empty() || other < state_.witness))
      state_.witness = other;
  }
  selected_ = view(round_).size();
  done_ = children_ = done_by_all_ = 0;
  closed_ = {};
}

// Once all of a round's boxes are done, no rank has counted anything since it gave its numbers.
void Search::advance(std::span<const std::uint64_t> sums) {
  if (state_.verdict) return;
  done_by_all_ = sums[1];
  if (sums[0] != sums[1]) return;
  gather();
  ++state_.rounds;
  if (state_.undecided > 0 && state_.evaluated_at_undecided == 0)
    state_.evaluated_at_undecided = state_.evaluated;
  if (!state_.witness.empty()) return end(Verdict::sat);
  if (state_.open() == 0) return end(state_.undecided == 0 ? Verdict::unsat : Verdict::unknown);
  if (!state_.is_attacking && state_.levels[state_.depth + 1].open > 0)
    return begin_attack(state_.levels[state_.depth + 1].open);
  if (state_.evaluated >= max_boxes_ ||
      (state_.undecided > 0 && state_.evaluated >= 2 * state_.evaluated_at_undecided + last_hope))
    return end(Verdict::unknown);
  begin_bounding();
}

// It attacks the worst of the `count` boxes that the last round has made. A counterexample beside a
// plateau makes no box look worse, so a quarter of the probes are fresh starts from the roots.
void Search::begin_attack(std::uint64_t count) {
  const double affordable =
      attack_share * static_cast<double>(count) * workers_.bound_cost() / workers_.attack_cost();
  const auto wanted = static_cast<std::size_t>(std::clamp(affordable, min_probes, max_probes));
  Words offered;
  for (const Words& own : all_gather(cluster_, worst_of(view(levels_[state_.depth + 1]), wanted)))
    offered.insert(offered.end(), own.begin(), own.end());
  Words worst = worst_of(view(offered), wanted - wanted / 4);
  for (std::uint64_t probe = 0; probe < wanted / 4; ++probe) {
    const std::uint64_t id = mixed(mixed(2, state_.rounds), probe);
    append_root(query_, id % query_.cases.size(), id, probe_depth, worst);
  }
  const Boxes probes = view(worst);
  for (std::size_t place = 0; place < probes.size(); ++place) {
    if (std::cmp_not_equal(place / kernels::column_block % cluster_.size(), cluster_.rank()))
      continue;
    probes.copy(place, round_);
    round_[round_.size() - probes.width + BoxWord::depth] = probe_depth;
  }
  state_.is_attacking = true;
  state_.probes = probes.size();
  selected_ = view(round_).size();
}

// Ids are spread evenly, so a share of their range has about that share of a level's boxes.
void Search::begin_bounding() {
  while (state_.levels.back().open == 0) state_.levels.pop_back();
  state_.is_attacking = false;
  state_.depth = state_.levels.size() - 1;
  SearchState::Level& level = state_.levels.back();
  const std::uint64_t size = round_size(view(round_).width, state_.open());
  level.last_id = level.open <= size
                      ? UINT64_MAX
                      : level.last_id + (UINT64_MAX - level.last_id) / level.open * size;
  state_.levels.emplace_back();
  levels_.resize(state_.levels.size());
  take_round();
  selected_ = view(round_).size();
}

void Search::take_round() {
  store::expect(state_.depth + 1 < levels_.size());
  const Words level = std::exchange(levels_[state_.depth], {});
  const Boxes boxes = view(level);
  for (std::size_t place = 0; place < boxes.size(); ++place)
    boxes.copy(place, boxes[place][BoxWord::id] <= state_.levels[state_.depth].last_id
                          ? round_
                          : levels_[state_.depth]);
}

void Search::end(Verdict verdict) {
  stealing_.land();
  state_.verdict = verdict;
  levels_ = {};
}

Words Search::save() {
  if (state_.verdict) return {};
  const Words stolen = stealing_.land();
  round_.insert(round_.end(), stolen.begin(), stolen.end());
  gather();
  Words all = round_;
  for (const Words& level : levels_) all.insert(all.end(), level.begin(), level.end());
  return all;
}

std::array<std::vector<Enclosed>, 2> Search::witness() const {
  Constants free;
  for (std::size_t at = 1; at < state_.witness.size(); at += 2)
    free.push_back(
        {std::bit_cast<double>(state_.witness[at]), std::bit_cast<double>(state_.witness[at + 1])});
  const Constants inputs = evaluate(query_.inputs, std::move(free));
  std::array<std::vector<Enclosed>, 2> found;
  for (const Graph& network : query_.networks) {
    Constants own;
    for (int i = 0; i < network.inputs(); ++i)
      own.push_back(found[0].emplace_back(inputs[found[0].size()]));
    const Constants outputs = evaluate(with_link_applied(network), std::move(own));
    for (std::size_t j = 0; j < outputs.size(); ++j) found[1].push_back(outputs[j]);
  }
  return found;
}

}  // namespace tessera::prove::verify
