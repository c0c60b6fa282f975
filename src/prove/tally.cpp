#include "prove/tally.hpp"

#include "core/error.hpp"
#include "kernels/interval/elementary.hpp"
#include "kernels/sivia/region.hpp"
#include "prove/paving.hpp"

namespace tessera::prove {

using kernels::point;
using kernels::TallyWord;

namespace {

Enclosed enclose_count(std::uint64_t count) {
  return point(static_cast<double>(count >> 32U) * 0x1p32) +
         point(static_cast<double>(count & 0xffffffffU));
}

}  // namespace

bool have_same_volume(Counts first, Counts second) {
  first.resize(std::max(first.size(), second.size()));
  second.resize(first.size());
  std::int64_t excess = 0;
  for (std::size_t depth = first.size(); depth-- > 0; excess /= 2) {
    excess += static_cast<std::int64_t>(first[depth] - second[depth]);
    if (depth == 0 ? excess != 0 : excess % 2 != 0) return false;
  }
  return true;
}

Tally::Tally(std::vector<std::uint64_t> words) : words_(std::move(words)) {
  if (words_.size() < kernels::TallyTail::count ||
      words_.size() % TallyWord::count !=
          std::size_t{kernels::TallyTail::count} % TallyWord::count ||
      depth() < 0 || depth() > kernels::deepest_box) {
    throw InputError("a stored tally has the wrong length");
  }
}

// The digits of probabilities are left out where they are all 0, which its length shows.
void Tally::fields(Archive& a) {
  using kernels::TallyTail;
  Counts words = words_;
  const auto digits = words.end() - TallyTail::count, others = words.end() - TallyTail::maybe;
  if (std::all_of(digits, others, std::logical_not())) words.erase(digits, others);
  a.value(words);
  if (!a.reads()) return;
  if (words.size() % TallyWord::count == TallyTail::maybe)
    words.insert(words.end() - TallyTail::maybe, TallyTail::count - TallyTail::maybe, 0);
  *this = Tally(std::move(words));  // The constructor checks the length.
}

void Tally::resize(int depth) {
  const std::vector tail(words_.end() - kernels::TallyTail::count, words_.end());
  words_.resize(words_.size() - tail.size());
  words_.resize(std::size_t{1} * (depth + 1) * TallyWord::count);
  words_.insert(words_.end(), tail.begin(), tail.end());
}

// The arithmetic is modulo 2^64, so a low word that falls below 0 borrows from its high one.
Tally& Tally::add(const Tally& other, std::uint64_t factor) {
  resize(std::max(depth(), other.depth()));
  const std::size_t rows = other.words_.size() - kernels::TallyTail::count;
  for (std::size_t word = 0; word < other.words_.size(); ++word)
    words_[word < rows ? word : word + words_.size() - other.words_.size()] +=
        factor * other.words_[word];
  int used = 0;
  for (int d = 0; d <= depth(); ++d) {
    std::uint64_t* row = &words_[std::size_t{1} * d * TallyWord::count];
    for (const int low : {TallyWord::surely_low, TallyWord::maybe_low}) {
      row[low + 1] += static_cast<std::uint64_t>(static_cast<std::int64_t>(row[low]) >> 32);
      row[low] &= 0xffffffffU;
    }
    if (row[TallyWord::inner] + row[TallyWord::outer] + row[TallyWord::boundary] > 0) used = d;
  }
  kernels::carry_masses(words_.data() + words_.size());
  resize(used);
  return *this;
}

Tally& Tally::operator+=(const Tally& other) { return add(other, 1); }
Tally& Tally::operator-=(const Tally& other) { return add(other, UINT64_MAX); }

void Tally::all_reduce(Cluster& cluster, int deepest, std::span<Tally* const> tallies) {
  for (Tally* tally : tallies) *tally += Tally();
  if (cluster.size() == 1) return;
  std::vector<std::uint64_t> all;
  for (Tally* tally : tallies) {
    tally->resize(deepest);
    all.insert(all.end(), tally->words_.begin(), tally->words_.end());
  }
  cluster.all_reduce(host_view(all), Reduction::sum);
  auto next = all.begin();
  for (Tally* tally : tallies) {
    for (std::uint64_t& word : tally->words_) word = *next++;
    *tally += Tally();
  }
}

std::uint64_t* Tally::add_leaf(std::span<const std::uint64_t> box, kernels::BoxStatus status) {
  std::uint64_t* row = &words_[std::size_t{1} * depth_of(box) * TallyWord::count];
  ++row[static_cast<int>(status)];
  words_.back() += hash_of(box, status);
  return row;
}

void Tally::add_outer(std::span<const std::uint64_t> box) {
  add_leaf(box, kernels::BoxStatus::outer);
}

void Tally::add_region(std::span<const std::uint64_t> box, Weighing weighing) {
  const kernels::RegionWords region{box.data() + box.size()};
  std::uint64_t* row = add_leaf(box, kernels::BoxStatus::boundary);
  ++row[TallyWord::open];
  row[TallyWord::surely_low] += region.surely();
  row[TallyWord::maybe_low] += region.maybe();
  kernels::carry_shares(row, 0);
  const std::uint64_t* weights = region.words + kernels::RegionWords::count;
  for (int word = kernels::TallyTail::surely_mass;
       weighing == Weighing::probability && word <= kernels::TallyTail::count; ++word)
    words_[words_.size() - word] += kernels::mass_digit(
        word, {std::bit_cast<double>(weights[0]), std::bit_cast<double>(weights[1])});
  for (int k = 0; weighing == Weighing::volume && k < 3; ++k)
    words_[words_.size() - kernels::TallyTail::boundary - k] += weights[k];
}

std::uint64_t Tally::total(int word) const {
  std::uint64_t sum = 0;
  for (int d = 0; d <= depth(); ++d) sum += at(d, word);
  return sum;
}

std::uint64_t Tally::total_leaves() const {
  return total(TallyWord::inner) + total(TallyWord::outer) + total(TallyWord::boundary);
}

Counts Tally::leaves() const {
  Counts counts(depth() + 1);
  for (int d = 0; d <= depth(); ++d) {
    counts[d] = at(d, TallyWord::inner) + at(d, TallyWord::outer) + at(d, TallyWord::boundary);
  }
  return counts;
}

std::optional<int> Tally::first_inner_depth() const {
  for (int d = 0; d <= depth(); ++d) {
    if (at(d, TallyWord::inner) > 0) return d;
  }
  return std::nullopt;
}

// On a model's own grid, a share may count in the volume that is too small to count by its depth.
std::optional<int> Tally::first_proved_depth(const Domain& domain) const {
  for (int d = 0; d <= depth(); ++d) {
    if (at(d, TallyWord::inner) + at(d, TallyWord::surely_low) + at(d, TallyWord::surely_high) > 0)
      return d;
  }
  return share_of_set(domain).lo > 0 ? std::optional(depth()) : std::nullopt;
}

// Cutting off one depth higher replaces each pair of boxes by their parent.
Counts Tally::leaves_if_cut_off() const {
  const Counts counts = leaves();
  Counts totals(counts.size(), total_leaves());
  std::uint64_t parents = 0;
  for (int d = depth(); d > 0; --d) {
    parents = (counts[d] + parents) / 2;
    totals[d - 1] = totals[d] - parents;
  }
  return totals;
}

// The sum over depths of word * 2^(-depth - shift), from the smallest terms up.
Enclosed Tally::weigh(int word, int shift) const {
  Enclosed sum{0, 0};
  for (int d = depth(); d >= 0; --d) {
    sum = sum + enclose_count(at(d, word)) * point(kernels::power_of_two<double>(-d - shift));
  }
  return sum;
}

Enclosed Tally::weight(int word) const {
  return enclose_count(words_[words_.size() - word]) *
         point(kernels::power_of_two<double>(-kernels::weight_bits));
}

Enclosed Tally::share_of(kernels::BoxStatus status, const Domain& domain) const {
  return has_own_grid(domain) ? weight(kernels::TallyTail::inner + static_cast<int>(status))
                              : weigh(static_cast<int>(status), 0);
}

Enclosed Tally::mass(int first_word) const {
  Enclosed sum{0, 0};
  for (int digit = kernels::mass_digits - 1; digit >= 0; --digit)
    sum = sum + enclose_count(words_[words_.size() - first_word - digit]) *
                    point(kernels::power_of_two<double>(-kernels::first_mass_bits - 32 * digit));
  return sum;
}

Enclosed Tally::share_of_set(const Domain& domain) const {
  if (has_distribution(domain))
    return {mass(kernels::TallyTail::surely_mass).lo,
            std::min(mass(kernels::TallyTail::maybe_mass).hi, 1.0)};
  if (has_own_grid(domain))
    return {weight(kernels::TallyTail::surely).lo,
            std::min(weight(kernels::TallyTail::maybe).hi, 1.0)};
  const Enclosed inner = share_of(kernels::BoxStatus::inner, domain);
  const Enclosed surely =
      weigh(TallyWord::surely_low, kernels::share_bits) + weigh(TallyWord::surely_high, 0);
  const Enclosed maybe =
      weigh(TallyWord::maybe_low, kernels::share_bits) + weigh(TallyWord::maybe_high, 0);
  return intersect(Enclosed{(inner + surely).lo, (inner + maybe).hi}, Enclosed{0, 1});
}

Enclosed Tally::share_of_set_so_far(const Domain& domain) const {
  Enclosed rest = point(1.0);
  for (int status = 0; status < kernels::leaf_statuses; ++status) rest = rest - weigh(status, 0);
  return share_of_set(domain) + Enclosed{0, rest.hi};
}

}  // namespace tessera::prove
