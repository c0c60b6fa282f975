#include "prove/optimum/search.hpp"

#include <utility>

#include "prove/verify/search.hpp"
#include "store/damage.hpp"

namespace tessera::prove::optimum {
namespace {

using Key = std::pair<double, std::uint64_t>;

// Beyond so many words of open boxes, the deepest go first, which keeps them from growing.
constexpr std::uint64_t crowded_words = 1 << 25;
constexpr std::uint64_t sampled_boxes = 512, local_starts = 8, starts_in_boxes = 4;

std::uint64_t word_of(double value) { return std::bit_cast<std::uint64_t>(value + 0.0); }
double number_in(std::uint64_t word) { return std::bit_cast<double>(word); }

void append_box(std::uint64_t id, const std::vector<Enclosed>& sides, Words& to) {
  to.insert(to.end(), {id, 0, 0, 0, word_of(-HUGE_VAL)});
  verify::append_ends(sides, to);
}

std::vector<Enclosed> whole_box(const Block& block) {
  std::vector<Enclosed> sides(block.sides.size());
  std::ranges::transform(block.sides, sides.begin(), &Side::outer);
  return sides;
}

}  // namespace

void bits_field(Archive& a, const std::string& key, double& member) {
  std::uint64_t word = word_of(member);
  a(key, word);
  if (a.reads()) store::expect(!std::isnan(member = number_in(word)));
}

void Standing::fields(Archive& a) {
  bits_field(a, "lower", bounds.lo);
  bits_field(a, "upper", bounds.hi);
  a("point", point);
}

void SearchState::fields(Archive& a) {
  a("standing", standing)("ended", has_ended)("stalled", has_stalled)("local", is_local);
  a("open", open)("in_round", in_round)("evaluated", evaluated)("rounds", rounds)("starts", starts)(
      "next_local", next_local);
  a("mark", mark)("hash", so_far.hash)("id", so_far.id)("point", so_far.point);
  bits_field(a, "cutoff", cutoff);
  bits_field(a, "gap_at_mark", gap_at_mark);
  bits_field(a, "floor", so_far.floor);
  bits_field(a, "value", so_far.value);
}

Search::Search(const Context& context, const Block& block,
               std::function<double(Enclosed)> tolerance, std::uint64_t patience)
    : cluster_(context.cluster()),
      block_(block),
      tolerance_(std::move(tolerance)),
      patience_(patience),
      workers_(context, block),
      stealing_(cluster_) {}

void Search::start() {
  if (cluster_.is_root()) append_box(1, whole_box(block_), round_);
  state_.in_round = 1;
}

// A box of the round has 1 for its word `origin`.
void Search::resume(SearchState state, const Words& boxes) {
  state_ = std::move(state);
  const Boxes all = view(boxes);
  for (const Numbers& point : {state_.standing.point, state_.so_far.point})
    store::expect(point.empty() || point.size() == block_.sides.size());
  for (std::size_t place = 0; place < all.size(); ++place) {
    for (int i = 0; i < block_.variables(); ++i) {
      const Enclosed side = all[place].side(i), whole = block_.sides[i].outer;
      store::expect(whole.lo <= side.lo && side.lo <= side.hi && side.hi <= whole.hi &&
                    !std::isnan(all[place].miss()));
    }
    Words& to = all[place][BoxWord::origin] == 1 ? round_ : pool_;
    all.copy(place, to);
    to[to.size() - all.width + BoxWord::origin] = 0;
  }
  std::array<std::uint64_t, 2> counts{view(pool_).size(), view(round_).size()};
  cluster_.all_reduce(host_view(counts), Reduction::sum);
  store::expect(counts[0] == state_.open && counts[1] == state_.in_round,
                "it lacks some of its boxes");
}

void Search::step() {
  if (state_.has_ended) return;
  const Words stolen = stealing_.exchange(round_.empty(), [&] {
    const std::size_t each = state_.is_local ? 1 : lanes;
    const auto first =
        round_.end() - static_cast<std::ptrdiff_t>(view(round_).size() / 2 / each * each * width());
    Words given(first, round_.end());
    round_.erase(first, round_.end());
    return given;
  });
  round_.insert(round_.end(), stolen.begin(), stolen.end());
  if (round_.empty()) return;
  const std::size_t count = state_.is_local ? workers_.search_from(view(round_), outcome_)
                                            : workers_.bound(view(round_), state_.cutoff, outcome_);
  round_.resize(round_.size() - count * width());
  done_ += count;
}

// Moves what the ranks have found into the state.
void Search::gather() {
  enum : std::uint8_t { done, children, hash, floor, value, id, point };
  Words own{std::exchange(done_, 0), view(outcome_.children).size(), outcome_.hash,
            word_of(outcome_.floor), word_of(outcome_.value),        outcome_.id};
  if (outcome_.value < state_.standing.bounds.hi)
    std::ranges::transform(outcome_.point, std::back_inserter(own), word_of);
  pool_.insert(pool_.end(), outcome_.children.begin(), outcome_.children.end());
  outcome_ = {};
  for (const Words& other : verify::all_gather(cluster_, own)) {
    state_.in_round -= other[done];
    (state_.is_local ? state_.starts : state_.evaluated) += other[done];
    state_.open += other[children];
    Numbers place(other.size() - point);
    std::transform(other.begin() + point, other.end(), place.begin(), number_in);
    state_.so_far.add({{},
                       other[hash],
                       number_in(other[floor]),
                       place.empty() ? HUGE_VAL : number_in(other[value]),
                       other[id],
                       place});
  }
}

// Local rounds follow one another while they gain more than the tolerance, and otherwise come each
// time that the boxes have trebled.
void Search::take_point() {
  Standing& standing = state_.standing;
  const Numbers point = std::exchange(state_.so_far.point, {});
  const double value = point.empty() ? HUGE_VAL : workers_.on_cpu().proved_value(point),
               before = standing.bounds.hi;
  state_.so_far.value = HUGE_VAL;
  if (value < before) standing = {{standing.bounds.lo, value}, point};
  const double tolerance = tolerance_(standing.bounds);
  if (state_.is_local)
    state_.next_local = value < before - tolerance && state_.starts < 64 + state_.evaluated / 64
                            ? 0
                            : 3 * state_.evaluated + 100;
  if (standing.bounds.hi < HUGE_VAL) state_.cutoff = standing.bounds.hi - tolerance;
}

std::pair<double, std::uint64_t> Search::key_of(verify::Box box) const {
  return {is_crowded_ ? -static_cast<double>(box[BoxWord::depth]) : box.miss(), box[BoxWord::id]};
}

bool Search::is_crowded() const { return state_.open * width() > crowded_words; }

std::uint64_t Search::round_size() const {
  const std::uint64_t full = std::clamp<std::uint64_t>(crowded_words / 8 / width(), 64, 1 << 17);
  return is_crowded_ ? full / 8 : std::clamp<std::uint64_t>(state_.open / 3, 32, full);
}

// Drops the boxes beyond the cutoff, and returns the keys of a sample of the rest, in order. Ids
// are spread evenly, so those below a limit are such a sample.
std::vector<Key> Search::prune() {
  enum : std::uint8_t { open, least, floor, keys };
  is_crowded_ = is_crowded();
  const std::uint64_t last_id =
      state_.open <= sampled_boxes ? UINT64_MAX : UINT64_MAX / state_.open * sampled_boxes;
  Words own(keys);
  std::array<double, 2> lowest{HUGE_VAL, HUGE_VAL};  // of those that are kept, and dropped
  const Boxes boxes = view(pool_);
  for (std::size_t place = 0; place < boxes.size(); ++place) {
    const verify::Box box = boxes[place];
    const bool is_dropped = box.miss() >= state_.cutoff;
    lowest.at(is_dropped ? 1 : 0) = std::min(lowest.at(is_dropped ? 1 : 0), box.miss());
    if (is_dropped) continue;
    if (box[BoxWord::id] <= last_id)
      own.insert(own.end(), {word_of(key_of(box).first), box[BoxWord::id]});
    if (own[open] < place) std::copy_n(box.words, boxes.width, &pool_[own[open] * boxes.width]);
    ++own[open];
  }
  pool_.resize(own[open] * boxes.width);
  own[least] = word_of(lowest[0]);
  own[floor] = word_of(lowest[1]);
  std::vector<Key> sample;
  double lower = state_.standing.bounds.hi;
  state_.open = 0;
  for (const Words& other : verify::all_gather(cluster_, own)) {
    state_.open += other[open];
    state_.so_far.floor = std::min(state_.so_far.floor, number_in(other[floor]));
    lower = std::min({lower, number_in(other[least]), state_.so_far.floor});
    for (std::size_t at = keys; at < other.size(); at += 2)
      sample.emplace_back(number_in(other[at]), other[at + 1]);
  }
  state_.standing.bounds.lo = std::max(state_.standing.bounds.lo, lower);
  std::ranges::sort(sample);
  return sample;
}

// Overflow can leave endless boxes without any bound, so that gets less patience.
bool Search::has_stalled() {
  const Enclosed bounds = state_.standing.bounds;
  if (bounds.hi - bounds.lo < 0.99 * state_.gap_at_mark) {
    state_.gap_at_mark = bounds.hi - bounds.lo;
    state_.mark = state_.evaluated;
  }
  return bounds.hi < -1e300 ||
         (state_.evaluated >= (std::isinf(bounds.lo) ? patience_ / 16 : patience_) &&
          state_.evaluated / 4 >= state_.mark);
}

void Search::advance(std::span<const std::uint64_t> sums) {
  if (state_.has_ended || sums[0] != state_.in_round) return;
  gather();
  ++state_.rounds;
  take_point();
  const std::vector<Key> sample = prune();
  state_.has_stalled = state_.open > 0 && has_stalled();
  state_.has_ended = state_.open == 0 || state_.has_stalled;
  if (!state_.has_ended)
    return state_.evaluated >= state_.next_local ? begin_local_round() : begin_bounding(sample);
  stealing_.land();
  pool_.clear();
  state_.open = 0;
}

// It starts from the best point, from the boxes with the least bounds, and from anywhere.
void Search::begin_local_round() {
  const auto first_of = [&](Boxes boxes) {
    std::vector<std::tuple<double, std::uint64_t, std::size_t>> order(boxes.size());
    for (std::size_t i = 0; i < order.size(); ++i)
      order[i] = {boxes[i].miss(), boxes[i][BoxWord::id], i};
    const auto count = static_cast<std::ptrdiff_t>(std::min(starts_in_boxes, order.size()));
    std::ranges::partial_sort(order, order.begin() + count);
    Words first;
    for (const auto& one : std::span(order).first(count)) boxes.copy(std::get<2>(one), first);
    return first;
  };
  Words offered;
  for (const Words& own : verify::all_gather(cluster_, first_of(view(pool_))))
    offered.insert(offered.end(), own.begin(), own.end());
  Words starts = first_of(view(offered));
  std::vector<Enclosed> best(state_.standing.point.size());
  std::ranges::transform(state_.standing.point, best.begin(), kernels::point<double>);
  if (!best.empty()) append_box(0, best, starts);
  while (view(starts).size() < local_starts) append_box(0, whole_box(block_), starts);
  for (std::size_t place = cluster_.rank(); place < local_starts; place += cluster_.size()) {
    view(starts).copy(place, round_);
    round_[round_.size() - width() + BoxWord::id] = verify::mixed(2, state_.starts + place);
  }
  state_.is_local = true;
  state_.in_round = local_starts;
}

void Search::begin_bounding(const std::vector<Key>& sample) {
  const std::uint64_t size = round_size();
  const Key last = size >= state_.open || sample.empty()
                       ? Key{HUGE_VAL, UINT64_MAX}
                       : sample[sample.size() * size / state_.open];
  const Boxes boxes = view(pool_);
  std::size_t kept = boxes.size();
  for (std::size_t place = kept; place-- > 0;) {
    if (key_of(boxes[place]) > last) continue;
    boxes.copy(place, round_);
    if (place < --kept) std::copy_n(boxes[kept].words, boxes.width, &pool_[place * boxes.width]);
  }
  pool_.resize(kept * boxes.width);
  std::array<std::uint64_t, 1> count{view(round_).size()};
  cluster_.all_reduce(host_view(count), Reduction::sum);
  state_.is_local = false;
  state_.open -= state_.in_round = count[0];
}

Words Search::save() {
  if (state_.has_ended) return {};
  const Words stolen = stealing_.land();
  round_.insert(round_.end(), stolen.begin(), stolen.end());
  gather();
  Words all = round_;
  for (std::size_t at = 0; at < all.size(); at += width()) all[at + BoxWord::origin] = 1;
  all.insert(all.end(), pool_.begin(), pool_.end());
  return all;
}

}  // namespace tessera::prove::optimum
