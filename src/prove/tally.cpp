#include "prove/tally.hpp"

#include "core/error.hpp"
#include "kernels/interval/elementary.hpp"

namespace tessera::prove {

using kernels::point;
using kernels::TallyWord;

namespace {

Enclosed enclose_count(std::uint64_t count) {
  return point(static_cast<double>(count >> 32U) * 0x1p32) +
         point(static_cast<double>(count & 0xffffffffU));
}

}  // namespace

bool fills_domain(const Counts& counts) {
  std::uint64_t carried = 0;
  for (std::size_t depth = counts.size() - 1; depth > 0; --depth) {
    carried += counts[depth];
    if (carried % 2 != 0) return false;
    carried /= 2;
  }
  return carried + counts[0] == 1;
}

Tally::Tally(std::vector<std::uint64_t> words) : words_(std::move(words)) {
  if (words_.size() % TallyWord::count != kernels::TallyTail::count || depth() < 0 ||
      depth() > kernels::deepest_box) {
    throw InputError("a stored tally has the wrong length");
  }
}

void Tally::fields(Archive& a) {
  a.value(words_);
  if (a.reads()) *this = Tally(std::move(words_));  // The constructor checks the length.
}

void Tally::add(const Tally& other) {
  for (std::size_t word = 0; word < words_.size(); ++word) words_[word] += other.words_.at(word);
  for (int d = 0; d <= depth(); ++d) kernels::carry_shares(words_.data(), d);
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

Enclosed Tally::share_of_set(const Domain& domain) const {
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

}  // namespace tessera::prove
