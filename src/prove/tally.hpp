// The exact counts of some boxes, by depth, and the bounds that follow from them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include <span>
#include "core/document.hpp"
#include "ir/domain.hpp"
#include "kernels/sivia/pass.hpp"
#include "mpi/cluster.hpp"

namespace tessera::prove {

using Counts = std::vector<std::uint64_t>;  // of boxes, by depth

// Whether the two sets of boxes have exactly the same volume.
bool have_same_volume(Counts first, Counts second);
inline bool fills_domain(const Counts& counts) { return have_same_volume(counts, {1}); }

// Where a box's share of the domain comes from.
enum class Weighing : std::uint8_t { depth, volume, probability };

inline Weighing weighing_of(const Domain& domain) {
  return has_distribution(domain) ? Weighing::probability
         : has_own_grid(domain)   ? Weighing::volume
                                  : Weighing::depth;
}

class Tally {
 public:
  Tally() : Tally(0) {}
  explicit Tally(int depth) : words_(kernels::tally_words(depth)) {}
  // In the layout of kernels::TallyWord.
  explicit Tally(std::vector<std::uint64_t> words);

  void fields(Archive& a);
  // Afterwards it is no deeper than its deepest box.
  Tally& operator+=(const Tally& other);
  Tally& operator-=(const Tally& other);
  // Collective. Sums the ranks' tallies, which are at most so deep.
  void all_reduce(Cluster& cluster, int deepest) { all_reduce(cluster, deepest, std::array{this}); }
  // The same for several, in one exchange.
  static void all_reduce(Cluster& cluster, int deepest, std::span<Tally* const> tallies);

  // These take a box that the tally is deep enough for. A region's words (region.hpp) follow its
  // box.
  void add_outer(std::span<const std::uint64_t> box);
  void add_region(std::span<const std::uint64_t> box, Weighing weighing);
  void add_spared(int count) { words_[words_.size() - kernels::TallyTail::spared] += count; }

  [[nodiscard]] const std::vector<std::uint64_t>& words() const { return words_; }
  [[nodiscard]] int depth() const {
    return (static_cast<int>(words_.size()) - kernels::TallyTail::count) /
               kernels::TallyWord::count -
           1;
  }
  [[nodiscard]] std::uint64_t total(int word) const;
  [[nodiscard]] std::uint64_t total_leaves() const;
  [[nodiscard]] std::uint64_t spared() const {
    return words_[words_.size() - kernels::TallyTail::spared];
  }
  [[nodiscard]] Counts leaves() const;
  [[nodiscard]] std::optional<int> first_inner_depth() const;
  // The least depth at which any share of a box is proved to be in the set.
  [[nodiscard]] std::optional<int> first_proved_depth(const Domain& domain) const;
  // For each depth, the leaves that the pass would have had if cut off there.
  [[nodiscard]] Counts leaves_if_cut_off() const;

  // Shares of the domain: that of the boxes of one status, and that of the set. On a model's own
  // grid, only the upper end holds for boundary boxes, and the lower for the others.
  [[nodiscard]] Enclosed share_of(kernels::BoxStatus status, const Domain& domain) const;
  [[nodiscard]] Enclosed share_of_set(const Domain& domain) const;
  // On a regular grid: the bounds that hold if nothing is known of the rest of the domain.
  [[nodiscard]] Enclosed share_of_set_so_far(const Domain& domain) const;

 private:
  [[nodiscard]] std::uint64_t at(int depth, int word) const {
    return words_[depth * kernels::TallyWord::count + word];
  }
  Tally& add(const Tally& other, std::uint64_t factor);
  void resize(int depth);
  std::uint64_t* add_leaf(std::span<const std::uint64_t> box, kernels::BoxStatus status);
  [[nodiscard]] Enclosed weight(int word) const;
  [[nodiscard]] Enclosed mass(int first_word) const;
  [[nodiscard]] Enclosed weigh(int word, int shift) const;

  std::vector<std::uint64_t> words_;
};

}  // namespace tessera::prove
