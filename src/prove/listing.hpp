// The largest inner boxes of a set, for --list.
#pragma once

#include <span>

#include "core/document.hpp"
#include "ir/domain.hpp"

namespace tessera::prove {

struct ListedBox {
  struct Side {
    void fields(Archive& a) { a("name", name)("lower", lower)("upper", upper); }
    std::string name;
    double lower, upper;
  };

  void fields(Archive& a) { a("share", share)("sides", sides)("text", text); }

  double share;
  std::vector<Side> sides = {};
  std::string text = {};
};

// The box's share of the domain, which is approximate on a model's own grid.
double share_of(const Domain& domain, std::span<const std::uint64_t> box);

// Makes `kept` the `most` largest of its own boxes and `more`, in an order that only they decide.
void keep_largest(const Domain& domain, std::size_t most, std::span<const std::uint64_t> more,
                  std::vector<std::uint64_t>& kept);

// The `most` largest, after joining those that make a larger box. One that holds no double is left
// out.
std::vector<ListedBox> list_boxes(const Domain& domain, const std::vector<std::uint64_t>& codes,
                                  std::size_t most);

}  // namespace tessera::prove
