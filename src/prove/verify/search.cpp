// How a search works through a round. rounds.cpp chooses the next one.
#include "prove/verify/search.hpp"

#include <cstring>
#include <numeric>
#include <utility>

#include "ir/graph_builder.hpp"
#include "store/damage.hpp"

namespace tessera::prove::verify {

std::vector<Words> all_gather(Cluster& cluster, const Words& own) {
  std::vector<Words> all;
  for (const std::string& bytes : cluster.all_gather(
           {reinterpret_cast<const char*>(own.data()), own.size() * sizeof(own[0])})) {
    Words& words = all.emplace_back(bytes.size() / sizeof(own[0]));
    if (!words.empty()) std::memcpy(words.data(), bytes.data(), bytes.size());
  }
  return all;
}

// The rows that ranks have beyond their shares stand in one line, and so do those that ranks lack.
void even_out(Cluster& cluster, Words& rows, std::size_t width) {
  std::vector<std::int64_t> excess(cluster.size());
  excess[cluster.rank()] = static_cast<std::int64_t>(rows.size() / width);
  cluster.all_reduce(host_view(excess), Reduction::sum);
  const std::size_t total = std::reduce(excess.begin(), excess.end());
  for (int rank = 0; rank < cluster.size(); ++rank)
    excess[rank] -= static_cast<std::int64_t>(cluster.slice_start(total, rank + 1) -
                                              cluster.slice_start(total, rank));
  std::vector<int> targets, sources;
  std::vector<std::string> outgoing;
  for (int from = 0, to = 0; from < cluster.size(); ++from) {
    while (excess[from] > 0) {
      while (excess[to] >= 0) ++to;
      const std::int64_t count = std::min(excess[from], -excess[to]);
      excess[from] -= count;
      excess[to] += count;
      if (to == cluster.rank()) sources.push_back(from);
      if (from != cluster.rank()) continue;
      const std::size_t kept = rows.size() - count * width;
      targets.push_back(to);
      outgoing.emplace_back(reinterpret_cast<const char*>(&rows[kept]),
                            count * width * sizeof(rows[0]));
      rows.resize(kept);
    }
  }
  if (targets.empty() && sources.empty()) return;
  std::vector<std::string> incoming(sources.size());
  cluster.exchange(targets, outgoing, sources, incoming);
  for (const std::string& bytes : incoming) {
    const std::size_t kept = rows.size();
    rows.resize(kept + bytes.size() / sizeof(rows[0]));
    std::memcpy(&rows[kept], bytes.data(), bytes.size());
  }
}

Search::Search(Cluster& cluster, const Context& context, Query query, std::uint64_t max_boxes)
    : cluster_(cluster),
      query_(std::move(query)),
      workers_(context, query_),
      root_(query_, workers_.graph(), state_.root),
      splitter_(context, query_, root_, workers_.graph()),
      stealing_(cluster),
      max_boxes_(max_boxes) {}

void Search::resume(SearchState state, const SavedSearch& saved) {
  state_ = std::move(state);
  const int inputs = query_.graph.inputs();
  store::expect((state_.witness.empty() || std::ssize(state_.witness) == 1 + 2 * inputs) &&
                (state_.verdict != Verdict::sat || !state_.witness.empty()));
  if (state_.verdict) return;
  const Boxes boxes(saved.boxes, inputs);
  const bool is_begun = state_.stage == SearchState::Stage::begun;
  store::expect(state_.boxes.width == boxes.width && (is_begun || state_.is_for_boxes()) &&
                state_.root.origin < query_.cases.size());
  for (std::size_t place = 0; place < boxes.size(); ++place) {
    const Box box = boxes[place];
    store::expect(box[BoxWord::origin] < query_.cases.size());
    for (int i = 0; i < inputs; ++i) {
      const Enclosed side = box.side(i), whole = query_.cases[box[BoxWord::origin]].sides[i].outer;
      store::expect(whole.lo <= side.lo && side.lo <= side.hi && side.hi <= whole.hi);
    }
  }
  if (is_begun) root_.restore(saved.root);
  const bool has_splits = is_begun && root_.is_ready();
  store::expect(has_splits ? state_.splits.width == root_.width() && state_.round != Round::tighten
                           : state_.splits.open() == 0 &&
                                 (state_.is_for_boxes() || state_.round == Round::tighten));
  const auto restore = [&](Tree& own, const Words& rows, Round attack) {
    Words probes = own.restore(cluster_, rows, state_.round == attack ? state_.probes : 0);
    if (state_.round == attack) round_ = std::move(probes);
  };
  restore(boxes_, saved.boxes, Round::attack_boxes);
  restore(splits_, saved.splits, Round::attack_splits);
  const Boxes splits = splits_.view(saved.splits);
  for (std::size_t place = 0; place < splits.size(); ++place)
    store::expect(has_splits && splits[place][BoxWord::origin] < root_.terms());
  if (state_.is_bounding()) round_ = tree().take_round();
  if (state_.round == Round::tighten) round_ = own_targets();
  if (!state_.is_for_boxes() && has_splits) splitter_.group(round_);
  selected_ = rows().size();
}

Boxes Search::rows() const {
  return Boxes::of_width(round_, state_.round == Round::tighten ? 1
                                 : state_.is_for_boxes()        ? state_.boxes.width
                                                                : state_.splits.width);
}

void Search::step() {
  if (state_.verdict) return;
  const std::size_t width = rows().width;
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
  const std::size_t count = state_.round == Round::tighten ? splitter_.tighten(round_, bounds_)
                            : state_.is_bounding()         ? bound()
                                                           : attack();
  round_.resize(round_.size() - count * width);
  done_ += count;
}

std::size_t Search::bound() {
  std::vector<Outcome> outcomes;
  const std::size_t count = state_.is_for_boxes()
                                ? workers_.bound(rows(), outcomes)
                                : splitter_.bound(rows(), split_iterations(), outcomes);
  if (state_.is_for_boxes()) closed_.evaluated += count;
  for (const Outcome& outcome : outcomes) {
    tree().add(outcome.children);
    children_ += tree().view(outcome.children).size();
    closed_.leaves += outcome.leaves;
    closed_.undecided += outcome.undecided;
    closed_.suspects += outcome.suspects;
    closed_.evaluated += outcome.evaluated;
    for (const int i : {0, 1}) closed_.hashes.at(i) += outcome.hashes.at(i);
  }
  return count;
}

std::size_t Search::attack() {
  std::vector<Candidate> candidates;
  std::size_t count = 0;
  if (state_.is_for_boxes()) {
    count = workers_.attack(rows(), Attacker::Start::samples, candidates);
  } else {
    Words points;
    count = splitter_.solve(rows(), split_iterations(), points);
    while (!points.empty()) {
      const Boxes left(points, query_.graph.inputs());
      points.resize(points.size() -
                    left.width * workers_.attack(left, Attacker::Start::point, candidates));
    }
  }
  std::ranges::sort(candidates, {}, &Candidate::id);
  for (const Candidate& candidate : candidates) {
    if (!state_.witness.empty() && state_.witness[0] <= candidate.id) break;
    if (const auto point = proved_point(query_, candidate)) {
      state_.witness = {candidate.id};
      append_ends(*point, state_.witness);
    }
  }
  return count;
}

// Moves what the ranks have counted into the state.
void Search::gather() {
  std::array sums{done_,
                  children_,
                  closed_.evaluated,
                  closed_.leaves,
                  closed_.undecided,
                  closed_.suspects,
                  closed_.hashes[0],
                  closed_.hashes[1],
                  state_.witness.size()};
  cluster_.all_reduce(host_view(sums), Reduction::sum);
  const auto [done, children, evaluated, leaves, undecided, suspects, hash, other_hash, witnesses] =
      sums;
  state_.done += done;
  state_.suspects += suspects;
  if (state_.is_bounding()) {
    TreeState& own = state_.is_for_boxes() ? state_.boxes : state_.splits;
    own.levels[own.depth].open -= done;
    own.levels[own.depth + 1].open += children;
    own.evaluated += evaluated;
    own.leaves += leaves;
    own.undecided += undecided;
    own.hashes = {own.hashes[0] + hash, own.hashes[1] + other_hash};
  } else if (state_.round == Round::tighten) {
    for (const Words& own : all_gather(cluster_, std::exchange(bounds_, {}))) root_.record(own);
    state_.tightened += done;
  } else {
    state_.probes -= done;
    state_.attacked += done;
  }
  for (const Words& other :
       witnesses > 0 ? all_gather(cluster_, state_.witness) : std::vector<Words>()) {
    if (!other.empty() && (state_.witness.empty() || other < state_.witness))
      state_.witness = other;
  }
  selected_ = rows().size();
  done_ = children_ = done_by_all_ = 0;
  closed_ = {};
}

void Search::pause() {
  if (state_.verdict) return;
  const Words stolen = stealing_.land();
  round_.insert(round_.end(), stolen.begin(), stolen.end());
  gather();
}

SavedSearch Search::save() {
  if (state_.verdict) return {};
  pause();
  const bool has_root = state_.stage == SearchState::Stage::begun && cluster_.is_root();
  return {boxes_.save(state_.is_for_boxes() ? round_ : Words()),
          splits_.save(state_.is_for_boxes() || state_.round == Round::tighten ? Words() : round_),
          has_root ? root_.save() : Words()};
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
