// The exact counts of a pass, by depth, and the bounds that follow from them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/document.hpp"
#include "ir/domain.hpp"
#include "kernels/sivia/pass.hpp"

namespace tessera::prove {

using Counts = std::vector<std::uint64_t>;  // of boxes, by depth

// Whether boxes of these depths have exactly the volume of the domain.
bool fills_domain(const Counts& counts);

class Tally {
 public:
  explicit Tally(int depth = 0) : words_(kernels::tally_words(depth)) {}
  // In the layout of kernels::TallyWord.
  explicit Tally(std::vector<std::uint64_t> words);

  void fields(Archive& a);
  void add(const Tally& other);

  [[nodiscard]] const std::vector<std::uint64_t>& words() const { return words_; }
  [[nodiscard]] int depth() const {
    return static_cast<int>(words_.size()) / kernels::TallyWord::count - 1;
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

 private:
  [[nodiscard]] std::uint64_t at(int depth, int word) const {
    return words_[depth * kernels::TallyWord::count + word];
  }
  [[nodiscard]] Enclosed weight(int word) const;
  [[nodiscard]] Enclosed weigh(int word, int shift) const;

  std::vector<std::uint64_t> words_;
};

}  // namespace tessera::prove
