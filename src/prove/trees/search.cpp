#include "prove/trees/search.hpp"

#include <cstring>
#include <numeric>

#include "core/digest.hpp"
#include "core/parallel.hpp"
#include "store/damage.hpp"

namespace tessera::prove::trees {
namespace {

using kernels::cells::Head;
using kernels::cells::levels;

constexpr const char* boxes_table = "tree_boxes";
// In a checkpoint, this is added to the level of a box that its round has chosen.
constexpr std::uint64_t chosen = 2 * levels;

// The most boxes of a round, for questions of so many variables.
std::uint64_t round_size(std::size_t variables) {
  return std::clamp<std::uint64_t>((1 << 21) / (variables + Head::size), 1 << 8, 1 << 15);
}

// A task may visit so many nodes. It starts small, so that a question soon has boxes for many
// teams.
std::int64_t budget_of(const Standing& standing) {
  return static_cast<std::int64_t>(std::clamp<std::uint64_t>(8 * standing.tasks, 1 << 17, 1 << 19));
}

// Calls `take` for each of the boxes that follow one another in `words`.
template <class Take>
void each_box(std::span<const std::uint64_t> words, const Take& take) {
  while (!words.empty()) {
    const std::uint64_t width = words[Head::width];
    store::expect(width >= Head::size && width <= words.size());
    take(Words(words.begin(), words.begin() + static_cast<std::ptrdiff_t>(width)));
    words = words.subspan(width);
  }
}

void keep_least(Words& witness, const Words& other) {
  if (!other.empty() && (witness.empty() || other < witness)) witness = other;
}

}  // namespace

std::vector<Pick> Standing::picks() const {
  std::vector<Pick> all;
  for (std::size_t at = 1; at + 2 < witness.size(); at += 3)
    all.push_back({static_cast<int>(witness[at]), std::bit_cast<double>(witness[at + 1]),
                   std::bit_cast<double>(witness[at + 2])});
  return all;
}

std::string Standing::digest() const {
  Digest digest;
  if (!witness.empty()) return digest.add("witness").add(std::span(witness).subspan(1)).hex();
  return digest.add("cells").add(std::span<const std::uint64_t>(counts)).hex();
}

Search::Search(const Context& context)
    : context_(context), cluster_(context.cluster()), stealing_(cluster_) {}

// A root has no sides until its question is compiled.
void Search::ask(std::uint64_t number, std::shared_ptr<const Question> question, double tolerance) {
  Slot& slot = slots_[number] = {{number, tolerance}, std::move(question)};
  slot.open[0] = slot.question->clauses.size();
  open_ += slot.open[0];
  if (std::cmp_not_equal(number % cluster_.size(), cluster_.rank())) return;
  const auto whole = std::bit_cast<std::uint64_t>(1.0);
  for (std::uint64_t clause = 0; clause < slot.open[0]; ++clause)
    slot.pool[0].push_back(
        {Head::size, number, kernels::cells::mixed(0, clause), clause, 0, 0, whole, whole});
}

// A question's rounds double, so an early witness wastes little. The boxes that left the promising
// path least often come first, as in Harvey and Ginsberg, "Limited Discrepancy Search". Once the
// pool is crowded, the others do, which end sooner.
void Search::begin_round() {
  for (auto& [number, slot] : slots_) {
    const std::uint64_t size = round_size(slot.question->variables.size());
    const std::uint64_t share = std::max<std::uint64_t>(size / slots_.size(), 1);
    const std::uint64_t open = std::reduce(slot.open.begin(), slot.open.end());
    const std::uint64_t so_far =
        std::max<std::uint64_t>(slot.standing.tasks, slot.question->clauses.size());
    select(slot, slot.standing.tolerance < 0 ? std::min(share, so_far) : share,
           open > 8 * share + 1024);
  }
  selected_ = round_.size();
}

// Hashes are spread evenly, so a share of their range has about that share of a level's boxes.
void Search::select(Slot& slot, std::uint64_t allowed, bool is_crowded) {
  for (int turn = 0; turn < levels && allowed > 0; ++turn) {
    const int level = is_crowded ? levels - 1 - turn : turn;
    const std::uint64_t open = slot.open.at(level), taken = std::min(open, allowed);
    if (open == 0) continue;
    const std::uint64_t limit = taken == open ? UINT64_MAX : UINT64_MAX / open * taken;
    std::vector<Words>& pool = slot.pool.at(level);
    const auto rest = std::ranges::partition(pool, [&](const Words& box) {
      return kernels::cells::mixed(box[Head::id], slot.standing.tasks) > limit;
    });
    std::ranges::move(rest, std::back_inserter(round_));
    pool.erase(rest.begin(), rest.end());
    allowed -= taken;
    slot.standing.tasks += taken;
  }
}

void Search::resume(
    const SearchState& state, const std::vector<store::Location>& shards,
    const std::function<std::shared_ptr<const Question>(std::uint64_t)>& question_of) {
  open_ = state.open;
  for (const Standing& standing : state.questions)
    slots_[standing.number] = {standing, question_of(standing.number)};
  std::array<std::uint64_t, 1> loaded{};
  for (std::size_t place = cluster_.rank(); place < shards.size(); place += cluster_.size()) {
    const store::Reader shard(shards[place], shard_format);
    if (!shard.has(boxes_table)) continue;
    each_box(shard.rows(boxes_table, 0, shard.shape(boxes_table).rows), [&](Words box) {
      const bool is_chosen = box[Head::level] >= chosen;
      box[Head::level] %= chosen;
      store::expect(slots_.contains(box[Head::query]) && box[Head::level] < levels);
      Slot& slot = slots_.at(box[Head::query]);
      (is_chosen ? round_ : slot.pool.at(box[Head::level])).push_back(std::move(box));
      ++loaded[0];
    });
  }
  cluster_.all_reduce(host_view(loaded), Reduction::sum);
  store::expect(loaded[0] == state.open, "it lacks some of its boxes");
  selected_ = round_.size();
}

Words Search::give() {
  constexpr std::size_t max_words = 1 << 22;
  Words given;
  for (const std::size_t kept = (round_.size() + 1) / 2;
       round_.size() > kept && given.size() < max_words; round_.pop_back())
    given.insert(given.end(), round_.back().begin(), round_.back().end());
  return given;
}

void Search::receive(const Words& boxes) {
  each_box(boxes, [&](Words box) { round_.push_back(std::move(box)); });
}

// A step takes a fraction of a second. Each question that is yet to be compiled counts for much.
std::size_t Search::batch_size() const {
  const kernels::Device& device = context_.device();
  const std::size_t most = device.gpu ? 1 << 15 : (cluster_.size() > 1 ? 8 : 64) * device.threads;
  const std::size_t room =
      std::min<std::size_t>(context_.memory() / 4, 1 << 29) / sizeof(std::uint64_t);
  std::size_t count = 0, words = 0, new_questions = 0;
  for (const Slot* last = nullptr; count < std::min(most, round_.size()); ++count) {
    const Words& box = round_[round_.size() - 1 - count];
    const Slot* slot = &slots_.at(box[Head::query]);
    if (std::exchange(last, slot) != slot && !slot->compiled) ++new_questions;
    words +=
        kernels::cells::Searcher::words_for(std::max(box.size(), slot->question->variables.size()));
    if (count > 0 && (words > room || std::cmp_greater(new_questions, 32 * device.threads))) break;
  }
  return count;
}

void Search::prepare(std::span<Words> boxes) {
  const kernels::Device& device = context_.device();
  if (std::exchange(is_on_gpu_, device.gpu != nullptr) != is_on_gpu_) {
    searcher_ = {};
    for (auto& [number, slot] : slots_) slot.placed.reset();
  }
  std::vector<Slot*> slots;
  for (const Words& box : boxes) {
    Slot* slot = &slots_.at(box[Head::query]);
    if (!slot->placed && std::ranges::count(slots, slot) == 0) slots.push_back(slot);
  }
  parallel_for(device.threads, slots.size(), [&](std::size_t i) {
    if (!slots[i]->compiled) slots[i]->compiled = std::make_unique<Compiled>(*slots[i]->question);
  });
  for (Slot* slot : slots)
    slot->placed = std::make_unique<kernels::cells::PlacedQuery>(device, slot->compiled->tables);
  for (Words& box : boxes) {
    const kernels::cells::Tables& tables = slots_.at(box[Head::query]).compiled->tables;
    if (box.size() == Head::size) tables.append_domain(box);
    box[Head::width] = box.size();
    store::expect(tables.fits(box), "one of its boxes is not of this question");
  }
}

void Search::take(Words box) {
  Slot& slot = slots_.at(box[Head::query]);
  if (box[Head::level] < levels) return slot.pool.at(box[Head::level]).push_back(std::move(box));
  Words witness{box[Head::id]};
  for (const Pick& pick : slot.compiled->picks_in(box))
    witness.insert(witness.end(),
                   {static_cast<std::uint64_t>(pick.variable),
                    std::bit_cast<std::uint64_t>(pick.lo), std::bit_cast<std::uint64_t>(pick.hi)});
  keep_least(slot.standing.witness, witness);
  has_new_witness_ = true;
}

void Search::step() {
  receive(stealing_.exchange(round_.empty(), [&] { return give(); }));
  if (round_.empty()) return;
  const std::span batch = std::span(round_).last(batch_size());
  prepare(batch);
  std::vector<kernels::cells::Searcher::Job> jobs;
  jobs.reserve(batch.size());
  for (const Words& box : batch) {
    const Slot& slot = slots_.at(box[Head::query]);
    jobs.push_back({slot.placed.get(), &box, budget_of(slot.standing), slot.standing.tolerance});
  }
  const kernels::cells::Searcher::Found found = searcher_.run(context_.device(), jobs);
  for (std::size_t i = 0; i < batch.size(); ++i) {
    auto& counts = slots_.at(batch[i][Head::query]).counts;
    for (std::size_t k = 0; k < counts.size(); ++k)
      counts.at(k) += found.counts[i * Count::size + k];
    evaluated_ += found.counts[i * Count::size + Count::evaluated];
  }
  done_ += batch.size();
  round_.resize(round_.size() - batch.size());
  each_box(found.open, [&](Words box) { take(std::move(box)); });
}

// Moves what the ranks have counted and found into the standings.
void Search::gather() {
  Words sums{round_.size(), has_new_witness_ ? 1U : 0U};
  for (auto& [number, slot] : slots_) {
    for (const std::vector<Words>& level : slot.pool) sums.push_back(level.size());
    std::ranges::copy(std::exchange(slot.counts, {}), std::back_inserter(sums));
  }
  cluster_.all_reduce(host_view(sums), Reduction::sum);
  open_ = sums[0];
  auto next = sums.begin() + 2;
  Words witnesses;
  for (auto& [number, slot] : slots_) {
    for (std::uint64_t& open : slot.open) open_ += open = *next++;
    for (std::uint64_t& count : slot.standing.counts) count += *next++;
    if (const Words& own = slot.standing.witness; !own.empty()) {
      witnesses.insert(witnesses.end(), {number, own.size()});
      witnesses.insert(witnesses.end(), own.begin(), own.end());
    }
  }
  if (sums[1] > 0) {
    for (const std::string& bytes :
         cluster_.all_gather({reinterpret_cast<const char*>(witnesses.data()),
                              witnesses.size() * sizeof(witnesses[0])})) {
      Words all(bytes.size() / sizeof(witnesses[0]));
      std::ranges::copy(bytes, reinterpret_cast<char*>(all.data()));
      for (const std::uint64_t* at = all.data(); at < all.data() + all.size(); at += 2 + at[1])
        keep_least(slots_.at(at[0]).standing.witness, {at + 2, at + 2 + at[1]});
    }
  }
  selected_ = round_.size();
  done_ = evaluated_ = evaluated_by_all_ = 0;
  has_new_witness_ = false;
}

// Once all of a round's boxes are done, no rank has counted anything since it gave its numbers.
std::optional<std::vector<Standing>> Search::advance(std::span<const std::uint64_t> sums) {
  evaluated_by_all_ = sums[2];
  if (sums[0] != sums[1]) return std::nullopt;
  gather();
  std::vector<Standing> ended;
  std::erase_if(slots_, [&](const auto& entry) {
    const Slot& slot = entry.second;
    const std::uint64_t open = std::reduce(slot.open.begin(), slot.open.end());
    if (open > 0 && slot.standing.witness.empty()) return false;
    open_ -= open;
    ended.push_back(slot.standing);
    return true;
  });
  if (slots_.empty()) stealing_.land();
  return ended;
}

void Search::pause() {
  receive(stealing_.land());
  gather();
}

SearchState Search::save(store::Writer& shard) {
  pause();
  SearchState state{{}, open_};
  Words all;
  const auto append = [&](const Words& box, std::uint64_t mark) {
    all.insert(all.end(), box.begin(), box.end());
    all[all.size() - box.size() + Head::level] += mark;
  };
  for (const Words& box : round_) append(box, chosen);
  for (const auto& [number, slot] : slots_) {
    state.questions.push_back(slot.standing);
    for (const std::vector<Words>& level : slot.pool) {
      for (const Words& box : level) append(box, 0);
    }
  }
  if (all.empty()) return state;
  shard.add_table(boxes_table, 1, 64);
  shard.keep_uncompressed(boxes_table);
  shard.append(boxes_table, all);
  return state;
}

std::uint64_t Search::evaluated() const {
  std::uint64_t all = evaluated_by_all_;
  for (const auto& [number, slot] : slots_) all += slot.standing.counts[Count::evaluated];
  return all;
}

}  // namespace tessera::prove::trees
