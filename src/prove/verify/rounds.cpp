// How a search chooses its next round, and when it ends. All that it goes by is in the state.
#include <utility>

#include "prove/verify/search.hpp"

namespace tessera::prove::verify {
namespace {

using Stage = SearchState::Stage;

// The first attack takes about this many multiplications, and later ones this share of the
// bounding.
constexpr double first_attack_cost = 1e9, attack_share = 0.1;
constexpr double min_probes = 8, max_first_probes = 64, max_probes = 2048, max_split_probes = 256;
// The tree that splits neurons is attacked whenever its work has grown by this factor.
constexpr double attack_interval = 1.5;

// With an undecided box there can be no proof. A counterexample is then sought for as long again,
// and so many boxes more.
constexpr std::uint64_t last_hope = 1 << 16;

// However few rows a round has, it counts as this many multiplications.
constexpr double round_cost = 3e7;
// A root is tightened once its tree has had this share of the work that that would take.
constexpr double effort_share = 0.125;

// The work of splitting neurons for each unit of splitting inputs. Halving every input once takes
// 2^n boxes, so the balance tips quickly.
double split_ratio(int variables) {
  const double share = variables / 16.0;
  return std::clamp(share * share * share * share * share, 1.0 / 32, 16384.0);
}
// From this ratio on, boxes are not expected to settle what splitting neurons cannot.
constexpr double decisive_ratio = 32;

// The search is breadth-first until a level outgrows a round, and from then on takes the deepest
// rows first. Rounds shrink as rows pile up, which keeps them within a few hundred megabytes.
std::uint64_t round_size(const TreeState& tree, std::uint64_t least_share) {
  const std::uint64_t full = std::clamp<std::uint64_t>((1 << 22) / tree.width, 256, 1 << 18);
  return std::clamp((8 * full - std::min(tree.open(), 8 * full)) / 4, full / least_share, full);
}
constexpr std::uint64_t least_share_of_boxes = 16, least_share_of_splits = 4;

// The rows that are nearest to holding a counterexample, the nearest first.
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

// This rank's part of the worst rows of all ranks, which compare only their beginnings.
Words worst_of_all(Cluster& cluster, Boxes boxes, std::size_t count) {
  Words own = worst_of(boxes, count), heads, all;
  for (std::size_t at = 0; at < own.size(); at += boxes.width) {
    heads.insert(heads.end(), &own[at], &own[at] + BoxWord::ends);
    heads[heads.size() - BoxWord::ends + BoxWord::origin] = cluster.rank();
  }
  for (const Words& other : all_gather(cluster, heads))
    all.insert(all.end(), other.begin(), other.end());
  const Words worst = worst_of(Boxes(all, 0), count);
  std::size_t kept = 0;
  for (std::size_t at = 0; at < worst.size(); at += BoxWord::ends)
    kept += std::cmp_equal(worst[at + BoxWord::origin], cluster.rank()) ? boxes.width : 0;
  own.resize(kept);
  return own;
}

void append_box(const Query& query, std::uint64_t origin, std::uint64_t id, std::uint64_t depth,
                Words& to) {
  to.insert(to.end(), {id, origin, depth, 0, 0});
  for (const Side& side : query.cases[origin].sides) append_ends({&side.outer, 1}, to);
}

}  // namespace

void Search::start() {
  const std::uint64_t cases = query_.cases.size(), ranks = cluster_.size();
  Words roots, probes;
  for (std::uint64_t origin = cluster_.rank(); origin < cases; origin += ranks)
    append_box(query_, origin, mixed(0, origin), 0, roots);
  boxes_.plant(std::move(roots), Boxes({}, query_.graph.inputs()).width, cases);
  if (cases == 0) return end(Verdict::unsat);
  state_.probes = static_cast<std::uint64_t>(
      std::clamp(first_attack_cost / workers_.attack_cost(), min_probes, max_first_probes));
  for (std::uint64_t probe = cluster_.rank(); probe < state_.probes; probe += ranks)
    append_box(query_, probe * cases / state_.probes, mixed(1, probe), probe_depth, probes);
  begin(Round::attack_boxes, std::move(probes));
}

void Search::begin(Round round, Words own) {
  state_.round = round;
  state_.done = state_.suspects = 0;
  round_ = std::move(own);
  stealing_.end_round();
  // Stealing alone is slow for long rows, as a victim sends them only between its steps.
  if (round != Round::tighten) even_out(cluster_, round_, rows().width);
  if (round == Round::bound_splits || round == Round::attack_splits) splitter_.group(round_);
  selected_ = rows().size();
}

Words Search::own_targets() const {
  const Words all = root_.targets();
  Words own;
  for (std::size_t place = 0; place < all.size(); ++place) {
    if (std::cmp_equal(place / kernels::dual::block % cluster_.size(), cluster_.rank()))
      own.push_back(all[place]);
  }
  return own;
}

// Children start from their parent's dual variables, and so need fewer steps than a root.
int Search::split_iterations() const { return state_.rounds_since_root == 0 ? 40 : 10; }

double Search::row_cost() const {
  switch (state_.round) {
    case Round::bound_boxes: return workers_.bound_cost();
    case Round::bound_splits: return 2 * root_.cost(root_.relaxed().last(), split_iterations());
    case Round::tighten: return root_.cost(state_.root.node, root_.iterations());
    default: return workers_.attack_cost();
  }
}

// Once all of a round's rows are done, no rank has counted anything since it gave its numbers.
void Search::advance(std::span<const std::uint64_t> sums) {
  if (state_.verdict) return;
  done_by_all_ = sums[1];
  if (sums[0] != sums[1]) return;
  const InterruptScope together([] { return false; });
  gather();
  ++state_.rounds;
  if (state_.is_bounding() || state_.round == Round::tighten)
    (state_.is_for_boxes() ? state_.boxes : state_.splits).work +=
        round_cost + static_cast<double>(state_.done) * row_cost();
  if (state_.round == Round::bound_splits) ++state_.rounds_since_root;
  if (!state_.witness.empty()) return end(Verdict::sat);
  if (state_.boxes.open() + state_.boxes.undecided == 0) return end(Verdict::unsat);
  if (state_.is_bounding() && begin_attack(state_.suspects)) return;
  if (state_.round == Round::tighten) {
    root_.next_node();
    if (root_.is_ready()) plant_splits();
  }
  if (!state_.is_for_boxes()) settle_splits();
  begin_next();
}

// It attacks the worst of the rows that the last round has made. A counterexample beside a plateau
// makes no box look worse, so a quarter of the boxes' probes are fresh starts from the roots.
bool Search::begin_attack(std::uint64_t suspects) {
  const bool is_for_boxes = state_.is_for_boxes();
  const TreeState& own = is_for_boxes ? state_.boxes : state_.splits;
  const auto count = static_cast<double>(own.levels[own.depth + 1].open);
  if (count == 0 ||
      (!is_for_boxes && suspects == 0 && own.work < attack_interval * state_.work_at_attack))
    return false;
  const double work = is_for_boxes ? count * workers_.bound_cost()
                                   : own.work - std::exchange(state_.work_at_attack, own.work);
  const auto wanted =
      static_cast<std::size_t>(std::clamp(attack_share * work / workers_.attack_cost(), min_probes,
                                          is_for_boxes ? max_probes : max_split_probes));
  const std::size_t fresh = is_for_boxes ? wanted / 4 : 0;
  Words worst = worst_of_all(cluster_, tree().children(), wanted - fresh);
  for (std::uint64_t probe = cluster_.rank(); probe < fresh; probe += cluster_.size()) {
    const std::uint64_t id = mixed(mixed(2, state_.rounds), probe);
    append_box(query_, id % query_.cases.size(), id, probe_depth, worst);
  }
  for (std::size_t at = 0; at < worst.size(); at += own.width)
    worst[at + BoxWord::depth] = probe_depth;
  state_.probes = std::min<std::uint64_t>(own.levels[own.depth + 1].open, wanted - fresh) + fresh;
  begin(is_for_boxes ? Round::attack_boxes : Round::attack_splits, std::move(worst));
  return true;
}

// A round of boxes must be earned beforehand, as a large network's may take long.
bool Search::is_turn_of_boxes() const {
  const TreeState& boxes = state_.boxes;
  if (state_.stage == Stage::retired || boxes.open() == 0) return boxes.open() > 0;
  const auto next =
      std::ranges::find_if(boxes.levels.rbegin(), boxes.levels.rend(),
                           [](const TreeState::Level& level) { return level.open > 0; });
  const auto count =
      static_cast<double>(std::min(next->open, round_size(boxes, least_share_of_boxes)));
  return (boxes.work + count * workers_.bound_cost()) * split_ratio(query_.variables) <=
         state_.splits.work + round_cost;
}

void Search::begin_next() {
  const bool splits_decide = split_ratio(query_.variables) >= decisive_ratio;
  while (!state_.verdict) {
    const bool is_stuck = state_.stage == Stage::begun && state_.splits.undecided > 0;
    if ((state_.boxes.undecided > 0 || is_stuck) && state_.evaluated_at_undecided == 0)
      state_.evaluated_at_undecided = state_.evaluated();
    const std::uint64_t since = state_.evaluated_at_undecided;
    if (state_.evaluated() >= max_boxes_ ||
        (since > 0 && state_.evaluated() >= 2 * since + last_hope) ||
        (is_stuck && state_.splits.open() == 0) ||
        (state_.boxes.open() == 0 && (!splits_decide || state_.stage == Stage::retired)))
      return end(Verdict::unknown);
    if (is_turn_of_boxes())
      return begin(Round::bound_boxes,
                   boxes_.begin_round(round_size(state_.boxes, least_share_of_boxes), false));
    if (state_.stage == Stage::begun && root_.is_ready())
      return begin(Round::bound_splits,
                   splits_.begin_round(round_size(state_.splits, least_share_of_splits), true));
    if (state_.stage == Stage::begun) return begin(Round::tighten, own_targets());
    state_.stage = Stage::begun;
    state_.splits.work += round_cost + 8 * query_.graph.cost();
    root_.begin();
    root_.next_node();
    plant_splits();
    settle_splits();
  }
}

// A root whose ranges are too wide for any bound counts as undecided.
void Search::plant_splits() {
  const bool is_bounded = root_.relaxed().is_bounded();
  const std::uint64_t count = is_bounded ? root_.terms() : 0;
  Words own;
  for (std::uint64_t term = cluster_.rank(); term < count; term += cluster_.size())
    splitter_.append_root(term, own);
  splits_.plant(std::move(own), root_.width(), count);
  state_.splits.undecided = root_.terms() - count;
  state_.splits.leaves += root_.terms() == 0 ? 1 : 0;
  state_.rounds_since_root = 0;
  state_.work_at_root = state_.splits.work;
}

// Goes on to the next case, or to a greater effort, or gives up splitting neurons.
void Search::settle_splits() {
  const TreeState& tree = state_.splits;
  while (root_.is_ready()) {
    if (tree.open() + tree.undecided == 0) {
      if (state_.root.origin + 1 == query_.cases.size()) return end(Verdict::unsat);
      ++state_.root.origin;
      state_.stage = Stage::due;
      return;
    }
    const double cost = root_.next_effort_cost();
    if (cost > 0 && (tree.undecided > 0 || tree.work - state_.work_at_root > effort_share * cost)) {
      splits_.plant({}, tree.width, 0);
      root_.raise_effort();
      root_.next_node();
      if (root_.is_ready()) plant_splits();
      continue;
    }
    if (tree.undecided > 0 && !(root_.is_complete() && root_.relaxed().is_bounded() &&
                                split_ratio(query_.variables) >= decisive_ratio)) {
      splits_.plant({}, tree.width, 0);
      state_.stage = Stage::retired;
    }
    return;
  }
}

void Search::end(Verdict verdict) {
  stealing_.land();
  state_.verdict = verdict;
  round_ = {};
  boxes_.release();
  splits_.release();
}

}  // namespace tessera::prove::verify
